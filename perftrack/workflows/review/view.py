"""The one view of the store through which stored runs are read.

It decides which runs count for a commit, so that `diff`, `changes`, `bisect`, `backfill`, the
dashboard and the Python API agree. A run that does not count is still reached by its id.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from perftrack.model import Run
from perftrack.store import RunPoints, RunSummary, Store
from perftrack.workflows.project import Project


@dataclass(frozen=True)
class StoreView:
    """Lists come oldest first."""

    store: Store

    def runs_of(self, commit: str) -> list[Run]:
        return [run for run in self.store.runs_of(commit) if self._counts(run)]

    def summaries(self, commits: Collection[str] | None = None) -> list[RunSummary]:
        return [run for run in self.store.summaries(commits) if self._counts(run)]

    def points(
        self, commits: Collection[str] | None = None, testbed: str | None = None
    ) -> list[RunPoints]:
        return [each for each in self.store.points(commits, testbed) if self._counts(each.run)]

    def _counts(self, run: Run | RunSummary) -> bool:
        return not run.dirty


@contextmanager
def open_view(project: Project, create: bool = False) -> Iterator[StoreView]:
    with project.store(create) as store:
        yield StoreView(store)
