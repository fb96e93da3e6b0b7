"""GitHub's REST API: calls, paging, rate limits, and refusals in a user's words."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, Literal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from perftrack.errors import PerftrackError

_ATTEMPTS = 3
_TIMEOUT_SECONDS = 30
_LONGEST_WAIT_SECONDS = 90
_PAUSE_SECONDS = 1.0
_ADVICE = {
    "pull-requests": {
        403: "the job needs `pull-requests: write`, which a fork's pull request never gets",
        404: "the token cannot see this pull request",
    },
    "issues": {
        403: "the job needs `issues: write`",
        404: "the token cannot see this repository's issues",
        410: "turn issues on in the repository's settings",
    },
}

Scope = Literal["pull-requests", "issues"]


class _RetryableError(PerftrackError):
    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def take_token() -> str:
    """Takes it out of the environment, which the measured code is about to inherit."""
    return os.environ.pop("GITHUB_TOKEN", "").strip()


@dataclass(frozen=True)
class GitHub:
    api: str
    repository: str
    scope: Scope  # the permission that the calls need
    token: str = field(repr=False)

    @classmethod
    def of_job(cls, token: str, scope: Scope) -> "GitHub":
        api, repository = os.environ.get("GITHUB_API_URL"), os.environ.get("GITHUB_REPOSITORY")
        if not (api and repository):
            raise PerftrackError(
                "this is not a job on GitHub Actions; elsewhere, set GITHUB_API_URL, "
                "GITHUB_REPOSITORY and GITHUB_TOKEN"
            )
        if not token or not (token.isascii() and token.isprintable()):
            raise PerftrackError("GITHUB_TOKEN holds no token; give it to the step with `env:`")
        return cls(api.rstrip("/"), repository, scope, token)

    def call(self, method: str, url: str, body: Mapping[str, Any] | None = None) -> tuple[Any, str]:
        """The answer, and its Link header."""
        headers = {
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "perftrack",
        }
        data = None if body is None else json.dumps(body).encode()
        try:
            request = Request(url, data, headers, method=method)
            request.add_unredirected_header("Authorization", f"Bearer {self.token}")
            with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
                return json.load(response), response.headers.get("Link", "")
        except HTTPError as error:
            with error:
                advice = {401: "GITHUB_TOKEN is not valid", **_ADVICE[self.scope]}
                raise _refusal(error, self.token, advice) from None
        except (OSError, HTTPException, ValueError) as error:
            raise _RetryableError(f"no answer from {self.api} ({error})", _PAUSE_SECONDS) from None

    def pages(self, url: str) -> Iterator[dict[str, Any]]:
        following: str | None = f"{url}{'&' if '?' in url else '?'}per_page=100"
        while following:
            page, links = self.call("GET", following)
            if not isinstance(page, list):
                raise PerftrackError(f"{self.api} does not answer as GitHub does")
            yield from page
            found = re.search(rf'<({re.escape(self.api)}/[^>]*)>;\s*rel="next"', links)
            following = found[1] if found else None

    def is_author(self, item: Mapping[str, Any]) -> bool:
        """Whether a job, or the token's user, wrote a comment or an issue."""
        author = item.get("user") or {}
        if author.get("type") == "Bot":
            return True
        try:
            return bool(self.call("GET", f"{self.api}/user")[0]["login"] == author.get("login"))
        except _RetryableError:
            raise
        except PerftrackError:  # a job's own token stands for no user
            return False


def retrying(attempt: Callable[[], None]) -> None:
    """Each attempt must read before it writes: a write whose answer was lost may have succeeded."""
    for number in range(1, _ATTEMPTS + 1):
        try:
            return attempt()
        except _RetryableError as delay:
            if number == _ATTEMPTS or delay.seconds > _LONGEST_WAIT_SECONDS:
                raise
            time.sleep(delay.seconds)
    return None


def _refusal(error: HTTPError, token: str, advice: Mapping[int, str]) -> PerftrackError:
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
    return PerftrackError("; ".join(filter(None, [message, advice.get(error.code)])))
