"""Every history in a store, in the order of git's first parents."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perftrack.analysis.history.series import History, assemble
from perftrack.config import matches
from perftrack.errors import PerftrackError
from perftrack.model import VENDOR_TIME
from perftrack.repo import Commit, Repository
from perftrack.report.wording import count
from perftrack.store import Store
from perftrack.workflows.project import Project


@dataclass(frozen=True)
class Loaded:
    history: History
    commits: Sequence[Commit]  # those of `history.commits`, with subject, author and tags
    warnings: tuple[str, ...]  # what is in the store but in no history, and why


def load_history(
    project: Project, store: Store, rev: str = "HEAD", testbed: str | None = None
) -> Loaded:
    """The line that ends at `rev`: one git process and one query, however long it is."""
    repo = project.require_repo("putting runs in commit order")
    commits = repo.first_parents(rev)
    if not commits and rev != "HEAD":
        raise PerftrackError(f"{rev} is not a git revision; name a branch, a tag or a commit")
    stored = store.points(testbed=testbed)
    if testbed is not None and not stored:
        known = ", ".join(sorted({run.testbed for run in store.summaries()})) or "none"
        raise PerftrackError(f"no run on the testbed {testbed}; the store has: {known}")
    history = assemble(stored, [commit.hash for commit in commits])
    return Loaded(history, commits, _left_out(repo, rev, history.outside))


def select(history: History, globs: Sequence[str]) -> History:
    """The histories that a commit can change, of the benchmarks that match."""
    series = [each for each in history.series if each.metric != VENDOR_TIME]
    chosen = [s for s in series if not globs or any(matches(glob, s.name) for glob in globs)]
    if series and not chosen:
        raise PerftrackError(
            f"no benchmark matches {', '.join(globs)}; the names are like {series[0].name}"
        )
    return replace(history, series=chosen)


def _left_out(repo: Repository, rev: str, outside: int) -> tuple[str, ...]:
    if not outside:
        return ()
    left_out = f"{count(outside, 'run')} left out, of no commit in the first-parent line of {rev}"
    if repo.is_shallow():
        return (f"{left_out}: this clone is shallow, and `git fetch --unshallow` gets the rest",)
    return (f"{left_out}; `perftrack list` shows every run",)
