"""Keep a repository's issues in step with a list of regressions.

A marker in each issue's body is the only state, so any clone and any job finds the same issues.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from perftrack.ci.github import GitHub, retrying

_MARKER = re.compile(r"<!-- perftrack regression (\w+)\.\.(\w+) (\w+)( resolved)? -->")
_LABELS = ["perftrack"]
_TEAM = ("OWNER", "MEMBER", "COLLABORATOR")
_RESOLVED = "**No regression at this commit is open any more.**"


class IssueMark(NamedTuple):
    previous: str  # the commits between which the regression happened
    commit: str
    testbed: str  # a digest, since a name could end the marker

    @classmethod
    def of(cls, previous: str, commit: str, testbed: str) -> "IssueMark":
        digest = hashlib.sha256(testbed.encode(errors="backslashreplace")).hexdigest()[:8]
        return cls(previous, commit, digest)

    def is_of(self, testbed: str) -> bool:
        return self == self.of(self.previous, self.commit, testbed)

    def marker(self, resolved: bool = False) -> str:
        state = " resolved" if resolved else ""
        return f"<!-- perftrack regression {self.previous}..{self.commit} {self.testbed}{state} -->"


class IssueDraft(NamedTuple):
    mark: IssueMark
    title: str
    markdown: str


class _Issue(NamedTuple):
    number: int
    mark: IssueMark
    is_open: bool
    resolved: bool  # perftrack closed it
    body: str


def keep_issues(
    github: GitHub,
    drafts: Sequence[IssueDraft],
    overlap: Callable[[IssueMark, IssueMark], bool],
    judged: Callable[[IssueMark], bool],
    say: Callable[[str], None],
) -> None:
    """An issue follows its regression to another commit if their ranges `overlap`.

    One that has no draft is closed if its commit was `judged`.
    """
    url = f"{github.api}/repos/{github.repository}/issues"

    def edit(issue: _Issue, done: str, **fields: str) -> None:
        github.call("PATCH", f"{url}/{issue.number}", fields)
        say(f"{done} issue {issue.number}, for {issue.mark.commit[:7]}")

    def attempt() -> None:
        ours = sorted(_our_issues(github, url), key=lambda issue: issue.number)
        commits = {draft.mark.commit for draft in drafts}
        spare = [issue for issue in ours if issue.mark.commit not in commits]
        for mark, title, markdown in drafts:
            body = f"{mark.marker()}\n{markdown}"
            issue = next((each for each in ours if each.mark.commit == mark.commit), None)
            if not issue and (moved := [each for each in spare if overlap(each.mark, mark)]):
                issue = spare.pop(spare.index(moved[0]))
            if not issue:
                made, _ = github.call(
                    "POST", url, {"title": title, "body": body, "labels": _LABELS}
                )
                say(f"opened issue {made.get('number')}, for {mark.commit[:7]}")
            elif not issue.is_open and issue.resolved:
                edit(issue._replace(mark=mark), "reopened", title=title, body=body, state="open")
            elif issue.is_open and issue.body.strip() != body:
                edit(issue._replace(mark=mark), "updated", title=title, body=body)
        for issue in spare:
            if issue.is_open and not issue.resolved and judged(issue.mark):
                notice = f"{issue.mark.marker(resolved=True)}\n{_RESOLVED}\n"
                body = _MARKER.sub(notice, issue.body, 1)
                edit(issue, "closed", body=body, state="closed", state_reason="completed")

    retrying(attempt)


def _our_issues(github: GitHub, url: str) -> Iterator[_Issue]:
    """Not by their label, which a person may take off. Anybody can write the marker."""
    for issue in github.pages(f"{url}?state=all"):
        body = str(issue.get("body")).replace("\r\n", "\n")
        if "pull_request" not in issue and (found := _MARKER.match(body)):  # noqa: SIM102
            if issue.get("author_association") in _TEAM or github.is_author(issue):
                mark = IssueMark(*found.groups()[:3])
                yield _Issue(issue["number"], mark, issue["state"] == "open", bool(found[4]), body)
