"""Temporary checkouts that leave nothing behind, even when their owner is killed.

Each has a claim: a file in the .git folder that names it, locked while its owner lives. The
kernel drops the lock with the process, so an unlocked claim marks a checkout to remove.
`git worktree prune` is never used, since it would also forget the user's own absent worktrees.
"""

import fcntl
import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from perftrack.repo import lfs
from perftrack.repo.command import GitError, git_answer, git_bytes, git_paths, with_settings

_PREFIX = "perftrack-worktree-"

# The user's hooks are for their own checkouts, and a sparse one may lack what a build needs.
PLAIN_CHECKOUT = (
    f"core.hooksPath={os.devnull}",
    "core.sparseCheckout=false",
    "submodule.recurse=false",
    *lfs.NO_FILTER,
)


@contextmanager
def temporary(root: Path, common_dir: Path, commit: str) -> Iterator[Path]:
    sweep(common_dir)
    try:
        folder, claim, held = _claim(common_dir, commit)
    except OSError as error:
        raise GitError(f"cannot check out {commit[:7]}: {error}") from None
    with held:
        try:
            try:
                fcntl.flock(held, fcntl.LOCK_EX)
                held.write(os.fsencode(folder))
                folder.mkdir(mode=0o700)
            except OSError as error:
                raise GitError(f"cannot check out {commit[:7]}: {error}") from None
            with _worktree_lock(common_dir):
                git_bytes(root, "worktree", "add", "--detach", "--no-checkout", str(folder), commit)
            git_bytes(
                folder, "reset", "--quiet", "--hard", commit, env=with_settings(*PLAIN_CHECKOUT)
            )
            lfs.fill(folder, commit, common_dir)
            _fill_submodules(folder, root, common_dir)
            yield folder
        finally:
            _remove(claim, folder)


def _claim(common_dir: Path, commit: str) -> tuple[Path, Path, IO[bytes]]:
    """A commit gets the same folder whenever that is free, so that its build can be kept."""
    for attempt in itertools.count():
        key = hashlib.sha256(os.fsencode(f"{common_dir} {commit} {attempt}")).hexdigest()
        folder = Path(tempfile.gettempdir()).resolve() / f"{_PREFIX}{key[:12]}"
        claim = common_dir / f"{folder.name}.claim"
        with suppress(FileExistsError):
            if not os.path.lexists(folder):
                return folder, claim, claim.open("xb", buffering=0)
    raise AssertionError


def sweep(common_dir: Path) -> None:
    for claim in common_dir.glob(f"{_PREFIX}*.claim"):
        with suppress(OSError), claim.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:  # else the name may have a new owner by now
                _remove(claim, Path(os.fsdecode(file.read())))


def _remove(claim: Path, folder: Path) -> None:
    if folder.name == claim.stem:
        shutil.rmtree(folder, ignore_errors=True)
    with _worktree_lock(claim.parent):
        shutil.rmtree(claim.parent / "worktrees" / claim.stem, ignore_errors=True)
    claim.unlink(missing_ok=True)


@contextmanager
def _worktree_lock(common_dir: Path) -> Iterator[None]:
    """Serialise adding and removing worktrees: git fails if it finds one half made."""
    descriptor = os.open(common_dir, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _fill_submodules(folder: Path, checkout: Path, git_dir: Path) -> None:
    """Check out each submodule from the objects that `checkout` has, so no network is needed."""
    if not (folder / ".gitmodules").exists():
        return
    names = _submodule_names(folder)
    for entry in git_paths(folder, "ls-tree", "-r", "-z", "HEAD"):
        facts, path = entry.split("\t", 1)
        _, kind, commit = facts.split()
        if kind != "commit" or path not in names:
            continue
        origin = git_dir / "modules" / names[path]
        if (checkout / path / ".git").exists():
            found = git_answer(checkout / path, "rev-parse", "--git-common-dir")
            origin = checkout / path / found if found else origin
        if (origin / "objects").is_dir():
            _checkout_from(folder / path, origin.resolve(), commit)
            lfs.fill(folder / path, commit, origin.resolve())
            _fill_submodules(folder / path, checkout / path, origin)
        elif not (checkout / path).is_dir():
            # Removed since this commit. One that the user merely left empty stays empty.
            git_bytes(folder, "submodule", "update", "--init", "--recursive", "--", path)


def _submodule_names(folder: Path) -> dict[str, str]:
    listed = git_answer(folder, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$")
    pairs = (entry.split("\n", 1) for entry in (listed or "").split("\0") if "\n" in entry)
    return {path: key.removeprefix("submodule.").removesuffix(".path") for key, path in pairs}


def _checkout_from(folder: Path, origin: Path, commit: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    algorithm = "sha256" if len(commit) == 64 else "sha1"
    git_bytes(folder, "init", "--quiet", "--template=", env={"GIT_DEFAULT_HASH": algorithm})
    (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(origin / "objects") + b"\n")
    if (origin / "shallow").exists():
        shutil.copy(origin / "shallow", folder / ".git")
    if not git_answer(folder, "cat-file", "-t", commit):
        url = git_answer(folder, "config", "-f", str(origin / "config"), "remote.origin.url")
        git_bytes(folder, "fetch", "--quiet", "--depth=1", "--", url or "origin", commit)
    git_bytes(folder, "checkout", "--quiet", "--detach", commit, env=with_settings(*PLAIN_CHECKOUT))
