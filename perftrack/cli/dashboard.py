"""perftrack dashboard."""

from pathlib import Path
from typing import Annotated

import typer

from perftrack.cli import options
from perftrack.cli.app import printable, say


def command(
    rev: Annotated[
        str, typer.Argument(metavar="[REV]", help="The branch or commit whose history is shown.")
    ] = "HEAD",
    output: Annotated[
        Path | None,
        typer.Option("--output", metavar="DIR", help="Default: .perftrack/dashboard."),
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Serve it on 127.0.0.1, and compare any two commits.")
    ] = False,
    port: Annotated[
        int,
        typer.Option(
            "--port",
            metavar="N",
            min=0,
            max=65535,
            show_default=False,
            help="The port for --serve. Default: a free one.",
        ),
    ] = 0,
    db: options.Db = None,
) -> None:
    """Build the static site of trends, changes and kernel views."""
    from contextlib import suppress
    from functools import partial

    from perftrack.workflows.measure.ci_commits import deepen
    from perftrack.workflows.project import Project
    from perftrack.workflows.review.dashboard import build, compare_revisions

    if port and not serve:
        raise typer.BadParameter("it needs --serve", param_hint="--port")
    with Project.open(db) as project:
        deepen(project, say)
        built = build(project, output, rev)
        for warning in built.site.warnings:
            say(f"warning: {warning}")
        print(printable(f"{built.headline}\nDashboard: {built.entry}"), flush=True)
        if not serve:
            return
        from perftrack.report.dashboard.server import Server

        compare = partial(compare_revisions, project)
        with Server(built.site, built.folder, compare, port) as server, suppress(KeyboardInterrupt):
            print(f"Serving {server.url} until Ctrl-C", flush=True)
            server.serve_forever()
