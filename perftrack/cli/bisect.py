"""`perftrack bisect`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from perftrack.cli import options

if TYPE_CHECKING:
    from perftrack.workflows.measure.bisect import Finding
    from perftrack.workflows.project import Project


def command(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="A commit that is fast.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="A later one that is slower.")],
    filters: options.Filter = None,
    suite: options.Suite = None,
    quick: options.Quick = False,
    cold: options.Cold = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored run.")] = False,
    processes: options.Processes = None,
    timeout: options.Timeout = None,
    budget: options.Budget = None,
    as_json: options.Json = False,
    testbed: options.Testbed = None,
    db: options.Db = None,
) -> None:
    """Find the first commit that is slower."""
    import json

    from perftrack.cli.app import printable, say
    from perftrack.cli.progress import measuring
    from perftrack.workflows.measure.bisect import bisect
    from perftrack.workflows.measure.request import Request
    from perftrack.workflows.project import Project

    request = Request(
        suite=suite.value if suite else None,
        filters=tuple(filters or ()),
        quick=quick,
        cold=cold,
        processes=processes,
        timeout=timeout,
        budget=budget,
        testbed=testbed,
    )
    with Project.open(db) as project:
        try:
            with measuring() as progress:
                finding = bisect(project, request, progress, good, bad, fresh)
        except KeyboardInterrupt:
            say("interrupted; the same command goes on from here")
            raise
        if as_json:
            print(json.dumps(_document(finding)))
        else:
            print(printable("\n".join(_sentences(project, finding))))
    raise typer.Exit(0 if finding.confirmed else 1)


def _document(finding: "Finding") -> dict[str, Any]:
    row = finding.row
    return {
        "commit": finding.culprit.hash if finding.confirmed else None,
        "candidates": [commit.hash for commit in finding.candidates],
        "name": row.name,
        "metric": row.metric,
        "ratio": row.ratio,
        "interval": row.interval,
        "notes": list(row.notes),
        "skipped": list(finding.skipped),
    }


def _sentences(project: "Project", finding: "Finding") -> Iterator[str]:
    from perftrack.analysis.compare.comparison import format_ratio
    from perftrack.units import format_value

    row, overall, culprit = finding.row, finding.overall, finding.culprit
    if not finding.confirmed:
        yield "No single commit is confirmed as slower than its parent. The search ended at:"
    elif len(finding.candidates) > 1:
        yield "The first slower commit is one of these; all but the last could not be measured:"
    else:
        yield "The first slower commit is:"
    for commit in finding.candidates:
        yield f"  {commit.hash}  {commit.subject} ({commit.author}, {commit.date[:10]})"
    if row.base and row.head:
        values = " → ".join(format_value(side.value, row.unit) for side in (row.base, row.head))
        change = f", {format_ratio(row.ratio)}" if row.ratio else ""
        interval = f" ({' to '.join(map(format_ratio, row.interval))})" if row.interval else ""
        yield f"{row.name} {row.metric}: {values}{change}{interval}"
    yield from (f"  {note}" for note in row.notes)
    if finding.confirmed and overall.ratio and row.effect < overall.effect * 2 / 3:
        yield f"That is only part of the {format_ratio(overall.ratio)} between the ends."
    repo = project.require_repo("bisect")
    if finding.confirmed and (merged := repo.resolve(f"{culprit.hash}^2")):
        fork = repo.merge_base(f"{culprit.hash}^1", merged) or "GOOD"
        yield f"It is a merge. To look inside: perftrack bisect {fork[:12]} {merged[:12]}"
    if others := finding.others:
        more = f" and {len(others) - 3} more" if len(others) > 3 else ""
        yield f"Also slower between the ends, and not followed: {', '.join(others[:3])}{more}."
    yield f"Pairs measured: {finding.measured}; answers from the store: {finding.reused}."
