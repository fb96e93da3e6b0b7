"""`perftrack demo`."""

from pathlib import Path
from typing import Annotated

import typer

from perftrack.cli import options


def command(
    suite: options.Suite = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            metavar="DIR",
            help="Where to make the repository. Default: a temporary folder.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Slow a real kernel in a scratch repository, and catch it in a diff and a dashboard."""
    import shlex

    from perftrack.cli.app import say
    from perftrack.cli.diff import deliver
    from perftrack.cli.progress import measuring
    from perftrack.workflows.measure.request import Request
    from perftrack.workflows.review.dashboard import build
    from perftrack.workflows.setup.demo import choose_backend, start

    with measuring() as progress:
        demo = start(
            choose_backend(Request(suite=suite.value if suite else None), progress), output
        )
        progress.say(f"made a git repository with a copy of the kernels in {demo.project.root}")
        comparison = demo.play(progress)
    deliver(demo.project, comparison, html=None, markdown=None, as_json=as_json, check=False)
    built = build(demo.project)
    (say if as_json else print)(f"\n{built.headline}\nDashboard: {built.entry}")
    if not demo.caught(comparison):
        say(f"{demo.story.slowed} should have regressed and did not; its row above says why")
        raise typer.Exit(1)
    say(f"To look around: cd {shlex.quote(str(demo.project.root))} && perftrack changes")
