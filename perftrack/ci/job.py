"""The job that perftrack is running in, as its environment describes it."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class Job:
    """Every commit is a full hash, so none can pass for an option or a revision."""

    branch: str | None = None
    head: str | None = None
    """The tip of the pull request or the push. What is checked out may be a merge of it."""
    base: str | None = None
    """A commit of the pull request's target, or where the branch stood before the push."""
    target: str | None = None
    """The branch that the pull request asks to join."""
    pull_request: int | None = None
    pushed: tuple[str, ...] = ()
    queued: bool = False
    """Whether it checks a group of GitHub's merge queue."""


def current_job() -> Job | None:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return _github()
    if os.environ.get("GITLAB_CI") == "true":
        return _gitlab()
    return None


def _github() -> Job:
    env = os.environ
    try:
        event = json.loads(Path(env.get("GITHUB_EVENT_PATH", "")).read_bytes())
    except (OSError, ValueError):
        event = None
    if request := _field(event, "pull_request"):
        return Job(
            branch=env.get("GITHUB_HEAD_REF") or _field(request, "head", "ref"),
            head=_commit(_field(request, "head", "sha")),
            base=_commit(_field(request, "base", "sha")),
            target=env.get("GITHUB_BASE_REF") or _field(request, "base", "ref"),
            pull_request=_number(_field(request, "number") or _field(event, "number")),
        )
    ref = env.get("GITHUB_REF", "")
    commits = _field(event, "commits")
    pushed = [_commit(_field(each, "id")) for each in commits] if isinstance(commits, list) else []
    return Job(
        branch=ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None,
        head=_commit(env.get("GITHUB_SHA")),
        base=_commit(_field(event, "before") or _field(event, "merge_group", "base_sha")),
        pushed=tuple(filter(None, pushed)),
        queued=bool(_field(event, "merge_group")),
    )


def _gitlab() -> Job:
    def first(*names: str) -> str | None:
        return next(filter(None, (os.environ.get(f"CI_{name}") for name in names)), None)

    # Only a pipeline for merged results has the hashes of the two branches.
    bases = ("MERGE_REQUEST_TARGET_BRANCH_SHA", "MERGE_REQUEST_DIFF_BASE_SHA", "COMMIT_BEFORE_SHA")
    return Job(
        branch=first("MERGE_REQUEST_SOURCE_BRANCH_NAME", "COMMIT_BRANCH"),
        head=_commit(first("MERGE_REQUEST_SOURCE_BRANCH_SHA", "COMMIT_SHA")),
        base=_commit(first(*bases)),
        pull_request=_number(first("MERGE_REQUEST_IID")),
    )


def _field(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _commit(text: object) -> str | None:
    """Zeros stand for no commit, as before a branch's first push."""
    return text if isinstance(text, str) and _HASH.fullmatch(text) and text.strip("0") else None


def _number(value: object) -> int | None:
    return int(str(value)) if str(value).isdecimal() else None
