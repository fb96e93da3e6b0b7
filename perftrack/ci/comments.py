"""Keeping one comment on a GitHub pull request up to date."""

import hashlib
from dataclasses import dataclass

from perftrack.ci.github import GitHub, retrying, take_token
from perftrack.errors import PerftrackError


@dataclass(frozen=True)
class CommentThread:
    """The comments of one pull request."""

    github: GitHub
    number: int


def take_thread(number: int | None) -> CommentThread:
    token = take_token()
    if not number:
        raise PerftrackError("this is not a pull request's job on GitHub Actions")
    return CommentThread(GitHub.of_job(token, "pull-requests"), number)


def keep_comment(thread: CommentThread, key: str, markdown: str) -> None:
    """Write the comment that belongs to `key`, in place of its earlier text."""
    marker = f"<!-- perftrack {hashlib.sha256(key.encode()).hexdigest()[:12]} -->"
    retrying(lambda: _write(thread, marker, f"{marker}\n{markdown}"))


def _write(thread: CommentThread, marker: str, text: str) -> None:
    github = thread.github
    issues = f"{github.api}/repos/{github.repository}/issues"
    comments = f"{issues}/{thread.number}/comments"
    marked = [c for c in github.pages(comments) if str(c.get("body")).startswith(marker)]
    # Anybody can write the marker, and could then edit the verdict that was put there.
    ours = next(filter(github.is_author, marked), None)
    if ours is None:
        github.call("POST", comments, {"body": text})
    elif ours["body"] != text:
        github.call("PATCH", f"{issues}/comments/{ours['id']}", {"body": text})
