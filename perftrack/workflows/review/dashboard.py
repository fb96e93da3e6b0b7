"""`perftrack dashboard`: build the static site from the store and git."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from perftrack.analysis.compare.comparison import Comparison
from perftrack.analysis.history.series import History, assemble
from perftrack.model import Run
from perftrack.report.dashboard import pages, publish
from perftrack.report.dashboard.names import commit_url_prefix, natural
from perftrack.report.dashboard.site import ResultInRun, Site
from perftrack.store import Store
from perftrack.workflows.project import Project
from perftrack.workflows.review.changes import Review, review
from perftrack.workflows.review.dashboard_reports import write_reports
from perftrack.workflows.review.diff import diff_resolved
from perftrack.workflows.review.resolve import look_up
from perftrack.workflows.review.view import StoreView, open_view

_MOST_OUTSIDE_RUNS = 20


@dataclass(frozen=True)
class Dashboard:
    site: Site
    folder: Path
    headline: str

    @property
    def entry(self) -> Path:
        return self.folder / pages.ENTRY


def build(project: Project, output: Path | None = None, rev: str = "HEAD") -> Dashboard:
    with open_view(project) as view:
        site = _gather(project, view, rev)
    folder = output or project.state_dir() / "dashboard"
    with publish.replacing(folder, pages.ENTRY) as staging:
        site.reports.update(write_reports(project, site, staging))
        found = pages.write_pages(site, staging)
    return Dashboard(site, folder, found.headline)


def compare_revisions(project: Project, base: str, head: str, testbed: str | None) -> Comparison:
    """As `diff` does, except that an argument is never taken for a path."""
    with open_view(project) as view:
        old, new = (look_up(project, view, argument) for argument in (base, head))
        return diff_resolved(project, view, old, new, testbed)


def _gather(project: Project, view: StoreView, rev: str) -> Site:
    repo = project.repo
    if repo:
        found = review(project, view, rev)
    else:
        warning = f"Trends follow git's history, and {project.root.name} is not in a repository"
        found = Review(assemble([], []), warnings=(warning,))
    runs = [*_outside_runs(view.store, found.history), *found.newest]
    return Site(
        project.root.name,
        found.history,
        found.commits,
        sorted(found.tracks, key=lambda track: natural(track.name)),
        [ResultInRun(result, run) for run in runs for result in run.results],
        found.warnings,
        commit_url_prefix(repo.remote_url()) if repo else None,
    )


def _outside_runs(store: Store, history: History) -> list[Run]:
    """A tuning log has no commit and so no trend, but it has a place among the kernel views."""
    inside = {each.run.id for each in history.runs}
    ids = [id for id in store.ids() if id not in inside][-_MOST_OUTSIDE_RUNS:]
    return [run for id in ids if (run := store.get(id, exact=True))]
