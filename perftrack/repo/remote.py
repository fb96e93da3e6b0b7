"""Fetch from and push to a remote. The index, working tree and branches are not touched."""

import re
from contextlib import suppress
from pathlib import Path

from perftrack.repo.command import (
    GitError,
    git_answer,
    git_bytes,
    git_text,
    job_credentials,
    with_settings,
)
from perftrack.repo.repository import Repository

_ONLY_OBJECTS = ("--no-tags", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head")


class Remote:
    def __init__(self, repo: Repository, name: str = "origin") -> None:
        self.repo, self.name = repo, name
        names = git_text(repo.root, "remote").split()
        if name not in names:
            advice = (
                f"choose one of {', '.join(names)} with --remote"
                if names
                else "add one with: git remote add origin URL"
            )
            raise GitError(f"{repo.root} has no remote named {name!r}; {advice}")
        on_disk = not re.match(r"(?!file:)[^/]+:", repo.remote_url(name) or "")
        # A git that is killed with us leaves its lock files, here or in a remote on this disk.
        # In a session of its own it finishes instead, but cannot ask for a password.
        self._detach = on_disk or not _has_terminal()

    def tip(self, branch: str) -> str | None:
        """None if the remote has no such branch."""
        ref = f"refs/heads/{branch}"
        lines = self._git("ls-remote", "--", self.name, ref).splitlines()
        return next((line.split()[0] for line in lines if line.split()[1:] == [ref]), None)

    def fetch(self, *wanted: str, unshallow: bool = False) -> None:
        """Bring the objects of some commits or refs, and move no ref."""
        depth = ["--unshallow"] if unshallow else []
        self._git("fetch", "--quiet", *_ONLY_OBJECTS, "--refmap=", *depth, "--", self.name, *wanted)

    def push(self, commit: str, branch: str) -> None:
        """Fails unless it is a fast-forward. The user's pre-push hook is for their source."""
        flags = ["--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"]
        self._git("push", *flags, "--", self.name, f"{commit}:refs/heads/{branch}")

    def tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    def remember(self, commit: str, branch: str) -> None:
        """Update the remote-tracking ref, so that the next fetch is smaller. It may fail."""
        ref = self.tracking_ref(branch)
        if git_answer(self.repo.root, "rev-parse", "--verify", "--quiet", ref) == commit:
            return
        for _ in range(2):
            with suppress(GitError):
                self._git("update-ref", ref, commit)
                return
            # git has waited for the lock, so its holder is dead.
            with suppress(OSError):
                (self.repo.common_dir / f"{ref}.lock").unlink()

    def _git(self, *args: str) -> str:
        env = with_settings("core.filesRefLockTimeout=1000", *job_credentials())
        return git_bytes(self.repo.root, *args, env=env, detach=self._detach).decode(
            errors="replace"
        )


def _has_terminal() -> bool:
    try:
        Path("/dev/tty").open("rb").close()
    except OSError:
        return False
    return True
