"""perftrack changes."""

import json
from typing import Annotated

import typer

from perftrack.cli import options
from perftrack.cli.app import say


def command(
    rev: Annotated[
        str, typer.Argument(metavar="[REV]", help="The branch or commit whose history is read.")
    ] = "HEAD",
    filter: options.Filter = None,
    unconfirmed: Annotated[
        bool, typer.Option("--unconfirmed", help="With --json, also list the unconfirmed shifts.")
    ] = False,
    as_json: options.Json = False,
    testbed: options.Testbed = None,
    db: options.Db = None,
) -> None:
    """List the commits at which each history shifted, newest first."""
    from perftrack.analysis.history.changes import find_trends
    from perftrack.report.terminal.changes import changes_data, print_changes
    from perftrack.workflows.project import Project
    from perftrack.workflows.review.changes import load_history, select

    with Project.open(db) as project, project.store() as store:
        loaded = load_history(project, store, rev, testbed)
    for warning in loaded.warnings:
        say(f"warning: {warning}")
    trends = find_trends(select(loaded.history, filter or ()))
    if as_json:
        print(json.dumps(changes_data(trends, unconfirmed), indent=2, allow_nan=False))
    elif trends:
        print_changes(trends, loaded.commits)
    if not trends:
        say(f"no history of {rev} in {store.name}; `perftrack backfill` measures past commits")
