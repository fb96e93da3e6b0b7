"""`perftrack tune`."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from perftrack.cli import options
from perftrack.cli.app import INTERRUPTED, printable, say

if TYPE_CHECKING:
    from perftrack.workflows.tune.search import SearchState
    from perftrack.workflows.tune.tune import Tuned

_ROW = "{:>10}  {:>9}  {:>7}  {:>8}  {}"
_FAILURES_SHOWN = 3


def command(
    suite: options.Suite = None,
    filters: options.Filter = None,
    budget: Annotated[
        float | None,
        typer.Option(
            "--budget", metavar="SECONDS", min=0, help="Shared among all kernels. Default: 300."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", metavar="PATH", help="Write the winners to this folder or .json file."
        ),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start again, instead of resuming from earlier trials.")
    ] = False,
    timeout: Annotated[
        float | None,
        typer.Option(
            "--timeout", metavar="SECONDS", min=0.1, help="How long one call may take. Default: 10."
        ),
    ] = None,
    scheduler: options.Scheduler = None,
    testbed: options.Testbed = None,
) -> None:
    """Search the kernels' configurations, and write the winners for this architecture."""
    from perftrack.cli.progress import measuring
    from perftrack.model import BROKEN
    from perftrack.workflows.measure.request import Request
    from perftrack.workflows.project import Project
    from perftrack.workflows.tune.tune import tune

    request = Request(
        suite=suite.value if suite else None,
        filters=tuple(filters or ()),
        budget=budget,
        timeout=timeout,
        testbed=testbed,
    )
    with Project.open() as project, measuring() as progress:
        # On a terminal, rows must go through the progress bar or they would be drawn over.
        shared = sys.stdout.isatty() and sys.stderr.isatty()
        table = _WinnersTable(progress.say if shared else partial(print, flush=True))
        output = output and output.resolve()
        tuned = tune(project, request, progress, output, fresh, table.add, scheduler)
    _summarise(tuned)
    broken = any(result.status in BROKEN for result in tuned.unsearched) or any(
        state.finished and state.failures and not state.winner for state in tuned.states
    )
    raise typer.Exit(INTERRUPTED if tuned.interrupted else int(broken))


class _WinnersTable:
    """A row each time that a kernel's turn ends."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._started = False

    def add(self, state: "SearchState") -> None:
        from perftrack.units import format_value

        if not self._started:
            self._show(_ROW.format("best", "GFLOP/s", "trials", "failures", "benchmark and winner"))
            self._started = True
        best = rate = "-"
        label = state.tunable.name
        if (winner := state.winner) and winner.time:
            best = format_value(winner.time, "s")
            rate = f"{winner.flops / winner.time / 1e9:,.1f}" if winner.flops else "-"
            label += "  " + " ".join(f"{key}={value}" for key, value in winner.config.items())
        trials = f"{len(state.trials)}/{state.candidates}"
        self._show(printable(_ROW.format(best, rate, trials, len(state.failures), label)))


def _summarise(tuned: "Tuned") -> None:
    for result in tuned.unsearched:
        say(f"{result.name}: {result.status}: {result.message}")
    for state in tuned.states:
        # With no winner, why nothing applied matters too.
        shown = state.failures if state.winner else state.failures or state.trials
        for trial in [trial for trial in shown if trial.message][:_FAILURES_SHOWN]:
            cause = " ".join((trial.message or "").splitlines()[:2])
            say(f"{state.tunable.name} {dict(trial.config)}: {trial.status}: {cause}")
    for written, tunable in {s.written: s.tunable for s in tuned.states if s.winner}.items():
        say(f"wrote {written}")
        if written == (table := tunable.table):
            continue
        if written.name == table.name and tunable.in_suite:
            say(f"to use it: export PERFTRACK_TUNED={shlex.quote(str(written.parent))}")
        else:
            say(f"to use it, copy it to {table}")
    if unfinished := sum(not state.finished for state in tuned.states):
        cause = "interrupted" if tuned.interrupted else "out of time"
        say(
            f"{cause} with {unfinished} of {len(tuned.states)} kernels unfinished; "
            "run perftrack tune again to resume"
        )
