"""perftrack list."""

import json
from typing import Annotated

import typer

from perftrack.cli import options
from perftrack.cli.app import say


def command(
    limit: Annotated[
        int | None, typer.Option("--limit", metavar="N", min=1, help="Only the newest N runs.")
    ] = None,
    as_json: options.Json = False,
    testbed: options.Testbed = None,
    db: options.Db = None,
) -> None:
    """List the stored runs, newest first."""
    from dataclasses import asdict

    from perftrack.report.terminal.run import print_summaries
    from perftrack.workflows.project import Project

    with Project.open(db) as project, project.store() as store:
        runs = [run for run in store.summaries() if testbed in (None, run.testbed)][::-1][:limit]
    if as_json:
        records = [{k: v for k, v in asdict(run).items() if k != "timestamp"} for run in runs]
        print(json.dumps(records, indent=2))
    else:
        print_summaries(runs)
    if not runs:
        where = f" on {testbed}" if testbed else ""
        say(f"no runs{where} in {store.name}; add some with `perftrack run` or `perftrack import`")
