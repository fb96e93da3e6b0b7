"""Which commits a backfill measures, and in what order."""

from collections.abc import Sequence
from itertools import count
from typing import TypeVar

from perftrack.errors import PerftrackError
from perftrack.model import Run
from perftrack.workflows.measure.borrowing import Loan, has_asked_benchmarks
from perftrack.workflows.measure.request import Request, resolve_commit
from perftrack.workflows.project import Project
from perftrack.workflows.review.view import StoreView

T = TypeVar("T")


def commits_in(project: Project, span: str) -> list[str]:
    """First parents, oldest first. As in git, `A..B` leaves A out, and `B` goes to the root."""
    repo = project.require_repo("backfill")
    if "..." in span:
        raise PerftrackError(f"{span!r} has three dots; give a range such as v1.0..HEAD")
    start, dots, end = span.partition("..")
    if not dots:
        return [commit.hash for commit in repo.first_parents(resolve_commit(project, span))]
    old, new = (resolve_commit(project, rev or "HEAD") for rev in (start, end))
    if not (commits := repo.between(old, new)) and old != new:
        raise PerftrackError(f"{span} holds no commits; did you mean {end or 'HEAD'}..{start}?")
    return [commit.hash for commit in commits]


def spread_out(line: Sequence[T]) -> list[T]:
    """The two ends, the middle, the quarters and so on, each level in bit-reversed order.

    Whatever was measured during one stretch of time then lies evenly over the whole line. So the
    trend shows early, and a machine that drifts adds scatter, but neither a slope nor a step.
    """
    last = len(line) - 1
    order = dict.fromkeys([last, 0] if line else [])
    for number in count(1):
        if len(order) == len(line):
            break
        bits = f"{number:b}"
        order.setdefault(round(last * int(bits[::-1], 2) / 2 ** len(bits)))
    return [line[index] for index in order]


def runs_like(view: StoreView, commit: str, request: Request, loan: Loan | None) -> list[Run]:
    """A commit's runs that were asked for as much as is asked for now."""
    return [
        run
        for run in view.runs_of(commit)
        if not run.partial
        and has_asked_benchmarks(loan, run)
        and (request.quick or not run.quick)
        and (not run.filter or (request.filters and set(request.filters) <= set(run.filter)))
    ]


def has_results(run: Run) -> bool:
    """A run in which everything was skipped is kept for its reasons, and is no measurement."""
    return any(result.status != "skipped" for result in run.results)
