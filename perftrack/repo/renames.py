"""Find where a file or a folder was renamed. `git log --follow` takes only a file."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from perftrack.repo.command import git_bytes, git_paths


def last_rename(root: Path, commits: Sequence[str], path: str) -> tuple[int, str | None]:
    """The index of the newest commit that moved something to `path`, and the earlier path.

    `commits` are those that changed the path, oldest first. With no rename it is `(0, None)`.
    """
    if path == "." or "\n" in path:
        return 0, None
    asked = os.fsencode("".join(f"{commit}^:{path}\n" for commit in commits))
    answers = git_bytes(root, "cat-file", "--batch-check", stdin=asked).splitlines()
    for index in reversed(range(len(commits))):
        if answers[index].endswith(b" missing") and (
            earlier := _source(root, commits[index], path)
        ):
            return index, earlier
    return 0, None


def _source(root: Path, commit: str, path: str) -> str | None:
    """The path that most of the files at or under `path` were moved from."""
    flags = ["-z", "--format=", "--name-status", "--find-renames", "--diff-filter=R"]
    fields = git_paths(root, "log", "-1", "--first-parent", "-m", *flags, commit, "--")
    sources: Counter[str] = Counter()
    for old, new in zip(fields[1::3], fields[2::3], strict=False):
        inner = new.removeprefix(path)
        if new.startswith(path) and inner[:1] in ("", "/") and old.endswith(inner):
            sources[old.removesuffix(inner)] += 1
    return max(sources, key=sources.__getitem__, default=None)
