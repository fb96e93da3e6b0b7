"""`perftrack dashboard`: from the store and git to a site, whose reports are those of `diff`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perftrack.analysis.compare.comparison import Comparison
from perftrack.analysis.history.changes import Change, Trend, find_trends
from perftrack.analysis.history.series import History, assemble
from perftrack.config import matches
from perftrack.model import Run
from perftrack.report.dashboard import pages, publish
from perftrack.report.dashboard.names import commit_url_prefix
from perftrack.report.dashboard.site import Measured, Site
from perftrack.report.dashboard.tracks import build_tracks
from perftrack.store import Store
from perftrack.workflows.project import Project
from perftrack.workflows.review.changes import Loaded, load_history, select
from perftrack.workflows.review.dashboard_reports import write_reports
from perftrack.workflows.review.diff import ACCEPT_TRAILER, diff_resolved
from perftrack.workflows.review.resolve import look_up

# Whole runs are slow to read, and are needed only for the details of the newest results.
_MOST_NEWEST_RUNS = 60
_MOST_OUTSIDE_RUNS = 20


@dataclass(frozen=True)
class Built:
    site: Site
    folder: Path
    headline: str

    @property
    def entry(self) -> Path:
        return self.folder / pages.ENTRY


def build(project: Project, output: Path | None = None, rev: str = "HEAD") -> Built:
    with project.store() as store:
        site = _gather(project, store, rev)
    folder = output or project.state_dir() / "dashboard"
    with publish.replacing(folder, pages.ENTRY) as staging:
        site.reports.update(write_reports(project, site, staging))
        found = pages.write_pages(site, staging)
    return Built(site, folder, found.headline)


def compare_revisions(project: Project, base: str, head: str, testbed: str | None) -> Comparison:
    """As `diff` does, except that an argument is never taken for a path."""
    with project.store() as store:
        old, new = (look_up(project, store, argument) for argument in (base, head))
        return diff_resolved(project, store, old, new, testbed)


def _gather(project: Project, store: Store, rev: str) -> Site:
    repo = project.repo
    if repo:
        loaded = load_history(project, store, rev)
    else:
        warning = f"Trends follow git's history, and {project.root.name} is not in a repository"
        loaded = Loaded(assemble([], []), [], (warning,))
    history = loaded.history
    trends = find_trends(select(history, ()))
    newest = _newest_runs(store, history)
    position = {commit: index for index, commit in enumerate(history.commits)}
    complete = {run.testbed.name: position[run.commit or ""] for run in newest if _is_whole(run)}
    tracks = build_tracks(history, trends, complete, _accepted(project, trends))
    runs = [*_outside_runs(store, history), *newest]
    return Site(
        project.root.name,
        history,
        loaded.commits,
        tracks,
        [Measured(result, run) for run in runs for result in run.results],
        loaded.warnings,
        commit_url_prefix(repo.remote_url()) if repo else None,
    )


def _newest_runs(store: Store, history: History) -> list[Run]:
    """Those that hold the last point or failure of some benchmark, in commit order."""
    sources = {int(series.sources[-1]) for series in history.series if not series.ended}
    sources |= set({(f.testbed, f.name): f.source for f in history.failures}.values())
    ids = (history.runs[source].run.id for source in sorted(sources)[-_MOST_NEWEST_RUNS:])
    return [run for id in ids if (run := store.get(id, exact=True))]


def _outside_runs(store: Store, history: History) -> list[Run]:
    """A tuning log has no commit and so no trend, but it has a place among the kernel views."""
    inside = {each.run.id for each in history.runs}
    ids = [id for id in store.ids() if id not in inside][-_MOST_OUTSIDE_RUNS:]
    return [run for id in ids if (run := store.get(id, exact=True))]


def _is_whole(run: Run) -> bool:
    """Whether a benchmark that the run lacks is gone, and not merely left out."""
    unknown = any(result.details.get("placeholder") for result in run.results)
    return not (run.filter or run.partial or unknown)


def _accepted(project: Project, trends: Sequence[Trend]) -> set[Change]:
    if project.repo is None:
        return set()
    worse = [c for trend in trends for c in trend.changes if c.verdict == "regressed"]
    spans = {(change.previous, change.commit) for change in worse}
    globs = {span: project.repo.trailers(*span, ACCEPT_TRAILER) for span in spans}
    return {c for c in worse if any(matches(g, c.series.name) for g in globs[c.previous, c.commit])}
