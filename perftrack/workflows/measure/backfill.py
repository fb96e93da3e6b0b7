"""`perftrack backfill`: measuring the commits that have no run, here or on a cluster.

The store is the only state. Each run is saved as it arrives, so the same command resumes.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

from perftrack.collect.checkout import Checkout
from perftrack.collect.process.interrupts import uninterrupted
from perftrack.collect.rounds.measurement import Measurement, nothing_selected, testbed_of
from perftrack.collect.rounds.schedule import Progress
from perftrack.config import Config
from perftrack.errors import PerftrackError
from perftrack.model import Run
from perftrack.repo import snapshot
from perftrack.workflows.cluster import worker
from perftrack.workflows.cluster.coordinator import connect
from perftrack.workflows.measure.backfill_plan import measured_on, spread_out
from perftrack.workflows.measure.request import (
    Request,
    checkout_at,
    settings_at,
    settings_for,
    temporary_checkout,
)
from perftrack.workflows.measure.saving import save
from perftrack.workflows.project import Project
from perftrack.workflows.review.view import StoreView, open_view

# None: it turned out to have a run already.
Outcome = Run | PerftrackError | None
Outcomes = Generator[tuple[str, Outcome], None, None]


@dataclass(frozen=True)
class Backfilled:
    commit: str
    outcome: Outcome
    done: int
    planned: int


class _Plan:
    def __init__(
        self, view: StoreView, commits: Sequence[str], request: Request, progress: Progress
    ) -> None:
        self._commits, self._progress = commits, progress
        self.measured_on = partial(measured_on, view, request=request)
        self.size = 0

    def for_testbed(self, testbed: str) -> list[str]:
        missing = [commit for commit in self._commits if testbed not in self.measured_on(commit)]
        self._progress.say(
            f"commits with no run on {testbed}: {len(missing)} of {len(self._commits)}"
        )
        self.size += len(missing)
        return spread_out(missing)

    def has_arrived(self, commit: str, testbed: str) -> bool:
        try:
            return testbed in self.measured_on(commit)
        except PerftrackError:  # `save` then puts the run somewhere safe
            return False


def backfill(
    project: Project,
    commits: Sequence[str],
    request: Request,
    progress: Progress,
    report: Callable[[Backfilled], None],
    scheduler: str | None = None,
    branch: str | None = None,
) -> None:
    """Each step is reported once its run is stored."""
    project.require_repo("backfill").sweep_worktrees()
    with open_view(project, create=True) as view:
        plan = _Plan(view, commits, request, progress)
        if scheduler:
            outcomes = _on_cluster(project, plan, request, progress, scheduler)
        else:
            outcomes = _here(project, plan, request, progress)
        with closing(outcomes):
            for done, (commit, outcome) in enumerate(outcomes, 1):
                with uninterrupted() as signals:
                    if isinstance(outcome, Run):
                        if plan.has_arrived(commit, outcome.testbed.name):
                            outcome = None  # another backfill was quicker
                        else:
                            save(project, [replace(outcome, branch=branch)])
                    report(Backfilled(commit, outcome, done, plan.size))
                if signals:
                    raise KeyboardInterrupt


def _here(project: Project, plan: _Plan, request: Request, progress: Progress) -> Outcomes:
    settings = settings_for(request, project.config, progress)
    for commit in plan.for_testbed(testbed_of(settings).name):
        outcome: Outcome
        measured = plan.measured_on(commit)
        # The run is stored before the worktree goes, which can take long.
        with ExitStack() as worktree:
            try:
                checkout = worktree.enter_context(temporary_checkout(project, commit))
                outcome = _measure(project, request, checkout, measured, progress)
            except PerftrackError as error:
                outcome = error
            yield commit, outcome


def _on_cluster(
    project: Project, plan: _Plan, request: Request, progress: Progress, scheduler: str
) -> Outcomes:
    repo = project.require_repo("backfill")
    with connect(scheduler, request, project.config, progress.say) as cluster:

        def task_for(commit: str) -> Callable[[], Run | None]:
            source, measured = snapshot.of_commit(repo, commit), plan.measured_on(commit)
            return partial(_on_worker, source, cluster.request, cluster.config, measured)

        for commit, _, outcome in cluster.spread(plan.for_testbed, task_for):
            yield commit, outcome


def _on_worker(
    source: snapshot.Snapshot, request: Request, own: Config, measured: frozenset[str]
) -> Run | None:
    with worker.unpacked(source) as root:
        # As in a worktree, the commit is away from home, and a build may change what it likes.
        checkout = checkout_at(root, root.with_name("home"), own, source.commit)
        return _measure(Project(root, None, own), request, checkout, measured, worker.Watchful())


def _measure(
    project: Project,
    request: Request,
    checkout: Checkout,
    measured: frozenset[str],
    progress: Progress,
) -> Run | None:
    settings = settings_at(project, request, checkout, Progress())
    # An old commit's own suite may put it on another testbed than today's would.
    if testbed_of(settings).name in measured:
        return None
    measurement = Measurement([checkout], settings, progress)
    (run,) = measurement.take(keep_partial=False)
    if run.results:
        return run
    if settings.filters and measurement.sides[0].offered:
        raise nothing_selected(measurement.sides[0])
    raise PerftrackError("it has no benchmarks")
