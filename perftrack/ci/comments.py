"""Keeping one comment on a GitHub pull request up to date."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from perftrack.errors import PerftrackError

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 90
_PAUSE_SECONDS = 1.0
_ADVICE = {
    401: "GITHUB_TOKEN is not valid",
    403: "the job needs `pull-requests: write`, which a fork's pull request never gets",
    404: "the token cannot see this pull request",
}


@dataclass(frozen=True)
class CommentThread:
    """The comments of one pull request."""

    api: str
    repository: str
    number: int
    token: str = field(repr=False)


class _RetryableError(PerftrackError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def take_thread(number: int | None) -> CommentThread:
    """Takes the token out of the environment, which the measured code is about to inherit."""
    token = os.environ.pop("GITHUB_TOKEN", "").strip()
    api, repository = os.environ.get("GITHUB_API_URL"), os.environ.get("GITHUB_REPOSITORY")
    if not (api and repository and number):
        raise PerftrackError("this is not a pull request's job on GitHub Actions")
    if not token or not (token.isascii() and token.isprintable()):
        raise PerftrackError("GITHUB_TOKEN holds no token; give it to the step with `env:`")
    return CommentThread(api.rstrip("/"), repository, number, token)


def keep_comment(thread: CommentThread, key: str, markdown: str) -> None:
    """Write the comment that belongs to `key`, in place of its earlier text."""
    marker = f"<!-- perftrack {hashlib.sha256(key.encode()).hexdigest()[:12]} -->"
    # Each attempt lists the comments again: a write whose response was lost may have succeeded.
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            _write(thread, marker, f"{marker}\n{markdown}")
        except _RetryableError as delay:
            if attempt == _ATTEMPTS or delay.seconds > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(delay.seconds)
        else:
            return


def _write(thread: CommentThread, marker: str, text: str) -> None:
    issues = f"{thread.api}/repos/{thread.repository}/issues"
    comments = f"{issues}/{thread.number}/comments"
    marked = [c for c in _pages(thread, comments) if str(c.get("body")).startswith(marker)]
    # Anybody can write the marker, and could then edit the verdict that was put there.
    ours = next((comment for comment in marked if _is_ours(thread, comment)), None)
    if ours is None:
        _call(thread, "POST", comments, text)
    elif ours["body"] != text:
        _call(thread, "PATCH", f"{issues}/comments/{ours['id']}", text)


def _is_ours(thread: CommentThread, comment: dict[str, Any]) -> bool:
    author = comment.get("user") or {}
    if author.get("type") == "Bot":
        return True
    try:
        return bool(_call(thread, "GET", f"{thread.api}/user")[0]["login"] == author.get("login"))
    except _RetryableError:
        raise
    except PerftrackError:  # a job's own token stands for no user
        return False


def _pages(thread: CommentThread, url: str) -> Iterator[dict[str, Any]]:
    following: str | None = f"{url}?per_page=100"
    while following:
        page, links = _call(thread, "GET", following)
        if not isinstance(page, list):
            raise PerftrackError(f"{thread.api} does not answer as GitHub does")
        yield from page
        found = re.search(rf'<({re.escape(thread.api)}/[^>]*)>;\s*rel="next"', links)
        following = found[1] if found else None


def _call(thread: CommentThread, method: str, url: str, text: str | None = None) -> tuple[Any, str]:
    """The answer, and its Link header."""
    headers = {
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/json",
        "User-Agent": "perftrack",
    }
    data = None if text is None else json.dumps({"body": text}).encode()
    try:
        request = Request(url, data, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {thread.token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return json.load(response), response.headers.get("Link", "")
    except HTTPError as error:
        with error:
            raise _refusal(error, thread.token) from None
    except (OSError, HTTPException, ValueError) as error:
        raise _RetryableError(f"no answer from {thread.api} ({error})", _PAUSE_SECONDS) from None


def _refusal(error: HTTPError, token: str) -> PerftrackError:
    try:
        cause = str(json.load(error)["message"]).replace(token, "***")
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        cause = error.reason
    message = f"GitHub answered {error.code} ({cause})"
    if error.code >= 500:
        return _RetryableError(message, _PAUSE_SECONDS)
    if error.code in (403, 429):
        after, reset = (error.headers.get(h, "") for h in ("Retry-After", "X-RateLimit-Reset"))
        if after.isdecimal():
            return _RetryableError(message, int(after))
        if error.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
            return _RetryableError(message, max(0, int(reset) - time.time()) + _PAUSE_SECONDS)
        if error.code == 429 or "rate limit" in cause:
            return _RetryableError(message, 60)
    return PerftrackError("; ".join(filter(None, [message, _ADVICE.get(error.code)])))
