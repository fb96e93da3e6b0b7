"""Pack a checkout for a cluster worker, which can reach neither this disk nor the remote."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from perftrack.repo import lfs
from perftrack.repo.command import git_bytes, git_paths, with_settings
from perftrack.repo.repository import Repository
from perftrack.repo.worktrees import PLAIN_CHECKOUT


@dataclass(frozen=True)
class _PackedCommit:
    """One commit without its history: that of the repository, or of a submodule."""

    path: str
    commit: str
    pack: bytes
    large_files: dict[str, bytes]  # the content of what Git LFS stores, by path


@dataclass(frozen=True)
class _Edit:
    path: str
    content: bytes | None
    modified: float = 0.0
    mode: int = 0


@dataclass(frozen=True)
class Snapshot:
    parts: tuple[_PackedCommit, ...]
    edits: tuple[_Edit, ...] = ()

    @property
    def commit(self) -> str:
        return self.parts[0].commit

    def unpack(self, root: Path) -> None:
        """As a clone of depth 1, so that builds and digests find git as in the original."""
        for part in self.parts:
            folder = root / part.path
            folder.mkdir(parents=True, exist_ok=True)
            algorithm = {"GIT_DEFAULT_HASH": "sha256" if len(part.commit) == 64 else "sha1"}
            git_bytes(folder, "init", "--quiet", "--template=", env=algorithm)
            (folder / ".git/shallow").write_text(f"{part.commit}\n")
            git_bytes(folder, "index-pack", "--stdin", stdin=part.pack)
            git_bytes(
                folder,
                "checkout",
                "--quiet",
                "--detach",
                part.commit,
                env=with_settings(*PLAIN_CHECKOUT),
            )
            for name, content in part.large_files.items():
                (folder / name).write_bytes(content)
            lfs.mark_unchanged(folder, list(part.large_files))
        for edit in self.edits:
            path = root / edit.path
            path.unlink(missing_ok=True)
            if edit.content is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(edit.content)
                path.chmod(edit.mode)
                os.utime(path, (edit.modified, edit.modified))


def of_commit(repo: Repository, commit: str) -> Snapshot:
    if not (repo.read_files(commit, ".gitmodules") or lfs.is_used(repo.root, commit)):
        return Snapshot((_part(repo.root, ".", commit, []),))
    with repo.worktree(commit) as root:
        return Snapshot(tuple(_parts(root, ".", commit)))


def of_checkout(repo: Repository, head: str) -> Snapshot:
    """With its uncommitted changes."""
    edits = []
    for name in repo.uncommitted():
        path = repo.root / name
        if path.is_file():
            facts = path.stat()
            edits.append(_Edit(name, path.read_bytes(), facts.st_mtime, facts.st_mode & 0o777))
        elif not path.exists():
            edits.append(_Edit(name, None))
    return Snapshot(of_commit(repo, head).parts, tuple(edits))


def _parts(root: Path, path: str, commit: str) -> Iterator[_PackedCommit]:
    yield _part(root, path, commit, lfs.tracked(root / path))
    for entry in git_paths(root / path, "ls-tree", "-r", "-z", commit):
        facts, name = entry.split("\t", 1)
        _, kind, inner = facts.split()
        if kind == "commit" and (root / path / name / ".git").exists():
            yield from _parts(root, f"{path}/{name}", inner)


def _part(root: Path, path: str, commit: str, large: list[str]) -> _PackedCommit:
    objects = git_bytes(root / path, "rev-list", "--objects", "--no-walk", commit, "--")
    pack = git_bytes(root / path, "pack-objects", "--quiet", "--stdout", stdin=objects)
    files = {name: root / path / name for name in large}
    contents = {name: file.read_bytes() for name, file in files.items() if not file.is_symlink()}
    return _PackedCommit(path, commit, pack, contents)
