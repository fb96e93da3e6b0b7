"""perftrack export."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from perftrack.cli import options
from perftrack.cli.app import say


def command(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            metavar="PATH",
            help="A file, or a folder that exists, for one file a run. Else standard output.",
        ),
    ] = None,
    db: options.Db = None,
) -> None:
    """Write every stored run as a run document, for `perftrack import` to read."""
    from perftrack.workflows.exchange.export import export_to, write_list
    from perftrack.workflows.project import Project

    with Project.open(db) as project, project.store() as store:
        number = export_to(store, output) if output else write_list(store, sys.stdout)
    if output or not number:
        say(f"exported {number} run{'' if number == 1 else 's'} from {store.name}")
