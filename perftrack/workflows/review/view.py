"""The one view of the store through which stored runs are read.

It decides which runs count for a commit and what their benchmarks are called, so that `diff`,
`changes`, `bisect`, `backfill`, the dashboard and the Python API agree. It changes nothing that is
stored, and a run that does not count is still reached by its id.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from perftrack.analysis.renames import renamed_points, renamed_run
from perftrack.model import Run
from perftrack.repo import Repository
from perftrack.store import RunPoints, RunSummary, Store
from perftrack.triage import Exclusion, Triage
from perftrack.workflows.project import Project

_SHORTEST_ID = 4


@dataclass(frozen=True)
class StoreView:
    """Leaves out the runs of dirty trees and the excluded ones. Lists come oldest first."""

    store: Store
    repo: Repository | None
    triage: Triage

    def run(self, id: str) -> Run | None:
        run = self.store.get(id, exact=True)
        return run and renamed_run(run, self.triage)

    def runs_of(self, commit: str) -> list[Run]:
        runs = self.store.runs_of(commit)
        return [renamed_run(run, self.triage) for run in runs if self._counts(run)]

    def summaries(self, commits: Collection[str] | None = None) -> list[RunSummary]:
        return [run for run in self.store.summaries(commits) if self._counts(run)]

    def points(
        self, commits: Collection[str] | None = None, testbed: str | None = None
    ) -> list[RunPoints]:
        return self.counted(self.store.points(commits, testbed))

    def counted(self, stored: Sequence[RunPoints]) -> list[RunPoints]:
        return renamed_points([each for each in stored if self._counts(each.run)], self.triage)

    def exclusions_of(self, run: Run | RunSummary) -> list[Exclusion]:
        testbed = run.testbed if isinstance(run, RunSummary) else run.testbed.name
        return self.exclusions_at(run.commit, testbed, run.id)

    def exclusions_at(
        self, commit: str | None, testbed: str, id: str | None = None
    ) -> list[Exclusion]:
        """Without an id, those that would also cover a run that is yet to be made."""
        return [
            entry
            for entry, commits in self._excluded_commits
            if entry.testbed in (None, testbed) and (commit in commits or _names(entry.run, id))
        ]

    def _counts(self, run: Run | RunSummary) -> bool:
        return not run.dirty and not self.exclusions_of(run)

    @cached_property
    def _excluded_commits(self) -> list[tuple[Exclusion, Collection[str]]]:
        return [
            (e, self._commits_in(e.commits) if e.commits else ()) for e in self.triage.exclusions
        ]

    def _commits_in(self, span: str) -> set[str]:
        first, dots, last = span.partition("..")
        if dots:
            found = self.repo.between(first, last, first_parent=False) if self.repo else []
            return {commit.hash for commit in found}
        commit = (self.repo and self.repo.resolve(span)) or self.store.find_commit(span)
        return {commit} if commit else set()


def _names(start: str | None, id: str | None) -> bool:
    return bool(
        start and id and (id == start or (len(start) >= _SHORTEST_ID and id.startswith(start)))
    )


@contextmanager
def open_view(project: Project, create: bool = False) -> Iterator[StoreView]:
    with project.store(create) as store:
        yield StoreView(store, project.repo, project.config.triage)
