"""`perftrack run`: measuring the checkout, or another commit."""

from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

from perftrack.collect.checkout import Checkout
from perftrack.collect.process.interrupts import uninterrupted
from perftrack.collect.rounds.measurement import Measurement, nothing_selected
from perftrack.collect.rounds.schedule import Progress, Rounds
from perftrack.collect.rounds.side import Subject
from perftrack.collect.settings import Settings
from perftrack.model import Result, Run
from perftrack.workflows.measure.request import (
    Request,
    current_checkout,
    resolve_commit,
    settle,
    temporary_checkout,
)
from perftrack.workflows.project import Project


def measure(project: Project, request: Request, progress: Progress, rev: str | None = None) -> Run:
    """A run of the checkout, or of a commit in a temporary worktree. `saving.save` stores it.

    After Ctrl-C the run is partial; if nothing had finished, KeyboardInterrupt is raised.
    """
    with ExitStack() as worktree:
        checkout = worktree.enter_context(checkout_of(project, rev))
        settings = settle(project, request, checkout, progress)
        announce(checkout, settings, progress)
        measurement = Measurement([checkout], settings, progress)
        (run,) = measurement.take()
        with uninterrupted():
            worktree.close()
    if not run.results:
        raise nothing_selected(measurement.subjects[0])
    return run


def list_benchmarks(
    project: Project, request: Request, progress: Progress, rev: str | None = None
) -> tuple[list[str], list[Result]]:
    """The selected names, and what failed to load. A command is named, not run."""
    with checkout_of(project, rev) as checkout:
        settings = settle(project, request, checkout, progress)
        with closing(Subject(checkout, settings)) as subject:
            Rounds([subject], progress).prepare()
            chosen = [task.name for task in subject.pending() if settings.selects(task.name)]
            failures = subject.results()
    if not chosen and not failures:
        raise nothing_selected(subject)
    return [subject.functions.stored_name(name) for name in chosen], failures


def announce(checkout: Checkout, settings: Settings, progress: Progress) -> None:
    """Say at the start what would be a surprise at the end."""
    if settings.backend and checkout.config.suite_path is None:
        progress.say(
            "the installed suite tracks the driver, compiler and machine, not this repository's "
            "commits; `perftrack init --copy-suite` makes it yours"
        )
    if paths := checkout.uncommitted:
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        progress.say(f"the tree is dirty ({paths[0]}{more}), so this run stays out of trends")


def checkout_of(project: Project, rev: str | None) -> AbstractContextManager[Checkout]:
    if rev is None:
        return nullcontext(current_checkout(project))
    return temporary_checkout(project, resolve_commit(project, rev))
