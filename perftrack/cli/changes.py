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
    from perftrack.report.terminal.changes import changes_data, print_changes
    from perftrack.workflows.project import Project
    from perftrack.workflows.review.changes import review
    from perftrack.workflows.review.view import open_view

    with Project.open(db) as project, open_view(project) as view:
        found = review(project, view, rev, testbed, filter or ())
    for warning in found.warnings:
        say(f"warning: {warning}")
    trends = found.trends
    if as_json:
        print(json.dumps(changes_data(trends, unconfirmed), indent=2, allow_nan=False))
    elif trends:
        print_changes(trends, found.commits)
    if not trends:
        say(f"no history of {rev} in {view.store.name}; `perftrack backfill` measures past commits")
