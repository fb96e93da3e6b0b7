"""Create a throwaway repository, such as the demo's, ignoring the user's git settings."""

import os
from pathlib import Path

from perftrack.repo.command import git_bytes, git_text

# No identity is needed, and no hook, signing key or filter of the user's takes part.
_ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "perftrack",
    "GIT_AUTHOR_EMAIL": "perftrack@localhost",
    "GIT_COMMITTER_NAME": "perftrack",
    "GIT_COMMITTER_EMAIL": "perftrack@localhost",
}


def create(folder: Path) -> None:
    git_bytes(folder, "init", "--quiet", "--template=", "--initial-branch=main", env=_ISOLATED)


def commit_all(folder: Path, subject: str) -> str:
    """The new commit's hash."""
    git_bytes(folder, "add", "--all", env=_ISOLATED)
    git_bytes(folder, "commit", "--quiet", "--allow-empty", "--message", subject, env=_ISOLATED)
    return git_text(folder, "rev-parse", "HEAD")
