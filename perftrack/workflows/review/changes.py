"""Read every history in a store, and find its changes and open regressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from perftrack.analysis.history.changes import Change, Trend, find_trends
from perftrack.analysis.history.series import History, assemble
from perftrack.analysis.history.tracks import Track, build_tracks
from perftrack.config import matches
from perftrack.errors import PerftrackError
from perftrack.model import VENDOR_TIME, Run
from perftrack.repo import Commit, Repository
from perftrack.report.wording import count
from perftrack.workflows.project import Project
from perftrack.workflows.review.diff import ACCEPT_TRAILER
from perftrack.workflows.review.view import StoreView

# Whole runs are slow to read, and are needed only for the details of the newest results.
_MOST_NEWEST_RUNS = 60


@dataclass(frozen=True)
class Review:
    history: History
    commits: Sequence[Commit] = ()  # those of `history.commits`, with subject, author and tags
    trends: Sequence[Trend] = ()
    tracks: Sequence[Track] = ()
    newest: Sequence[Run] = ()  # those that hold some benchmark's last result, in commit order
    warnings: tuple[str, ...] = ()  # what is in the store but in no history, and why


def first_parents(project: Project, rev: str) -> list[Commit]:
    commits = project.repo.first_parents(rev) if project.repo else []
    if not commits and rev != "HEAD":
        raise PerftrackError(f"{rev} is not a git revision; name a branch, a tag or a commit")
    return commits


def review(
    project: Project,
    view: StoreView,
    rev: str = "HEAD",
    testbed: str | None = None,
    globs: Sequence[str] = (),
) -> Review:
    """Of the first-parent line that ends at `rev`."""
    repo = project.require_repo("putting runs in commit order")
    commits = first_parents(project, rev)
    stored = view.points(testbed=testbed)
    if testbed is not None and not stored:
        known = ", ".join(sorted({run.testbed for run in view.summaries()})) or "none"
        raise PerftrackError(f"no run on the testbed {testbed}; the store has: {known}")
    history = assemble(stored, [commit.hash for commit in commits])
    trends = find_trends(_select(history, globs))
    newest = _newest_runs(view, history)
    position = {commit: index for index, commit in enumerate(history.commits)}
    complete = {run.testbed.name: position[run.commit or ""] for run in newest if _is_whole(run)}
    tracks = build_tracks(history, trends, complete, _accepted(repo, trends))
    return Review(history, commits, trends, tracks, newest, _left_out(repo, rev, history.outside))


def _select(history: History, globs: Sequence[str]) -> History:
    """The histories that a commit can change, of the benchmarks that match."""
    series = [each for each in history.series if each.metric != VENDOR_TIME]
    chosen = [s for s in series if not globs or any(matches(glob, s.name) for glob in globs)]
    if series and not chosen:
        raise PerftrackError(
            f"no benchmark matches {', '.join(globs)}; the names are like {series[0].name}"
        )
    return replace(history, series=chosen)


def _newest_runs(view: StoreView, history: History) -> list[Run]:
    sources = {int(series.sources[-1]) for series in history.series if not series.ended}
    sources |= set({(f.testbed, f.name): f.source for f in history.failures}.values())
    ids = (history.runs[source].run.id for source in sorted(sources)[-_MOST_NEWEST_RUNS:])
    return [run for id in ids if (run := view.store.get(id, exact=True))]


def _is_whole(run: Run) -> bool:
    """Whether a benchmark that the run lacks is gone, and not merely left out."""
    unknown = any(result.details.get("placeholder") for result in run.results)
    return not (run.filter or run.partial or unknown)


def _accepted(repo: Repository, trends: Sequence[Trend]) -> set[Change]:
    worse = [c for trend in trends for c in trend.changes if c.verdict == "regressed"]
    spans = {(change.previous, change.commit) for change in worse}
    globs = {span: repo.trailers(*span, ACCEPT_TRAILER) for span in spans}
    return {c for c in worse if any(matches(g, c.series.name) for g in globs[c.previous, c.commit])}


def _left_out(repo: Repository, rev: str, outside: int) -> tuple[str, ...]:
    if not outside:
        return ()
    left_out = f"{count(outside, 'run')} left out, of no commit in the first-parent line of {rev}"
    if repo.is_shallow():
        return (f"{left_out}: this clone is shallow, and `git fetch --unshallow` gets the rest",)
    return (f"{left_out}; `perftrack list` shows every run",)
