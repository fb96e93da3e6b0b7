"""perftrack import"""

import gc
from itertools import chain
from typing import Annotated

import typer

from perftrack.cli import options, reading
from perftrack.cli.app import say
from perftrack.errors import PerftrackError

_MOST_LISTED = 10


def command(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Files or folders; - is standard input."),
    ] = None,
    commit: Annotated[
        str | None,
        typer.Option("--commit", metavar="REV", help="The commit measured. Else the file's own."),
    ] = None,
    git_log: Annotated[
        list[str] | None,
        typer.Option(
            "--git-log",
            metavar="PATH",
            help="Read a tracked file or folder at every commit that changed it.",
        ),
    ] = None,
    format: reading.Format = None,
    testbed: options.Testbed = None,
    unit: reading.Unit = None,
    better: reading.Better = None,
    decimal: reading.Decimal = None,
    keys: reading.Keys = None,
    db: options.Db = None,
) -> None:
    """Store the results in logs, tables and other tools' files."""
    from perftrack.report.wording import count
    from perftrack.workflows.exchange.importing import read_files, read_git_log, store_runs
    from perftrack.workflows.project import Project

    if not paths and not git_log:
        raise PerftrackError("nothing to import; name a file or folder, or give --git-log PATH")
    if git_log and commit is not None:
        raise PerftrackError("--git-log finds each commit itself; leave --commit out")

    def warn(message: str) -> None:
        say(f"warning: {message}")

    # A history is millions of small objects and no cycles, which the collector would only rescan.
    gc.disable()
    with Project.open(db) as project:
        how = reading.read_options(project.config, format, unit, better, decimal, keys)
        runs = read_files(project, paths or [], how, commit, testbed, warn)
        logs = (read_git_log(project, path, how, testbed, warn) for path in git_log or [])
        done = store_runs(project, chain(runs, *logs))

    known = f"; {count(len(done.known), 'run')} already stored" if done.known else ""
    print(f"Imported {count(len(done.added), 'run')} with {count(done.results, 'result')}{known}.")
    every = done.added + done.known
    for run in every if len(every) <= _MOST_LISTED else ():
        where = f"{run.commit[:12] if run.commit else 'no commit'} on {run.testbed.name}"
        print(f"  {run.id}  {where if where.isprintable() else ascii(where)}")
    if any(run.commit is None for run in done.added):
        warn("a run with no commit is reached by its id and is in no trend; --commit REV gives one")
    if any(run.dirty for run in done.added):
        warn("a run of a dirty tree is reached by its id and is in no trend")
