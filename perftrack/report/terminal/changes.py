"""The changes in histories, for the terminal and as the records of `changes --json`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from perftrack.analysis.compare.comparison import format_ratio
from perftrack.analysis.history.changes import Change, CommitChanges, Trend, by_commit
from perftrack.analysis.history.series import Series
from perftrack.repo import Commit
from perftrack.report import wording
from perftrack.report.notes import sentence
from perftrack.units import format_value

if TYPE_CHECKING:
    from rich.console import Console

_MOST_NOTES = 20


def changes_data(trends: Sequence[Trend], unconfirmed: bool) -> list[dict[str, Any]]:
    changes = (c for trend in trends for c in trend.changes if c.confirmed or unconfirmed)
    return [
        {
            "name": change.series.name,
            "metric": change.series.metric,
            "commit": change.commit,
            "ratio": change.ratio,
            "verdict": change.verdict,
            "testbed": change.series.testbed,
            "unit": change.series.entry.unit,
            "before": change.before,
            "after": change.after,
            "confidence": change.confidence,
            "confirmed": change.confirmed,
            "previous": change.previous,
            "unmeasured": len(change.unmeasured),
            "notes": [f"The environment changed: {d}." for d in change.environment],
        }
        for group in by_commit(changes)
        for change in group.changes
    ]


def print_changes(trends: Sequence[Trend], commits: Sequence[Commit]) -> None:
    from perftrack.report.terminal.output import console, line

    out = console()
    changes = [change for trend in trends for change in trend.changes]
    for group in by_commit(changes):
        _print_group(out, group, commits[group.changes[0].position])

    several = len({trend.series.testbed for trend in trends}) > 1
    notes = []
    for trend in trends:
        series = trend.series
        name = _title(series) + (f" on {series.testbed}" if several else "")
        if series.ended:
            last = series.commits[series.positions[-1]]
            notes.append(f"{name} starts a new history after {last[:7]}. {sentence(series.ended)}")
        elif trend.states:
            low, high = (format_value(state, series.entry.unit) for state in trend.states)
            notes.append(f"{name} is two-state: it flips between {low} and {high}.")
    more = len(notes) - _MOST_NOTES
    for note in notes[:_MOST_NOTES] + [f"… and {more:,} more; narrow with --filter."] * (more > 0):
        line(out, wording.one_line(note), "dim")
    if notes:
        out.print()
    line(out, _summary(trends, changes), "bold")


def _print_group(out: Console, group: CommitChanges, commit: Commit) -> None:
    from rich.text import Text

    from perftrack.report.terminal.output import STYLES, line, table

    where = "" if group.testbed == "unknown" else f", on {group.testbed}"
    heading = f"{commit.hash[:7]} {commit.subject} ({commit.author}, {commit.date[:10]}{where})"
    line(out, wording.one_line(heading), "bold")
    cells = (
        (
            _title(change.series),
            format_value(change.before, change.series.entry.unit),
            format_value(change.after, change.series.entry.unit),
            "–" if change.ratio is None else format_ratio(change.ratio),
            f"{min(math.floor(1000 * change.confidence), 999) / 10}%",
            Text(f"{wording.SIGNS[change.verdict]} {change.verdict}", STYLES[change.verdict])
            + Text("" if change.confirmed else ", unconfirmed", "yellow"),
        )
        for change in group.changes
    )
    table(out, ("benchmark", "before", "after", "change", "confidence", "verdict"), cells, [0, 5])

    ranges = {change.previous: change for change in reversed(group.changes) if change.unmeasured}
    for previous, change in ranges.items():
        only = wording.filter_for(change.series.name)
        note = (
            f"Somewhere in {previous[:7]}..{commit.hash[:7]}, which has "
            f"{wording.count(len(change.unmeasured), 'unmeasured commit')}"
        )
        if change.verdict == "regressed":
            note += f": perftrack bisect {previous[:12]} {commit.hash[:12]} {only}"
        line(out, wording.one_line(note))
    if differences := dict.fromkeys(str(d) for c in group.changes for d in c.environment):
        line(out, wording.one_line(f"The environment changed here too: {'; '.join(differences)}."))
    out.print()


def _title(series: Series) -> str:
    return wording.titled(series.name, series.metric)


def _summary(trends: Sequence[Trend], changes: Sequence[Change]) -> str:
    confirmed = [change for change in changes if change.confirmed]
    names = wording.count(len({trend.series.name for trend in trends}), "benchmark")
    measured = len({at for trend in trends for at in trend.series.positions.tolist()})
    found = "No confirmed change"
    if confirmed:
        regressed = sum(change.verdict == "regressed" for change in confirmed)
        at = wording.count(len({change.commit for change in confirmed}), "commit")
        found = f"{wording.count(len(confirmed), 'change')} ({regressed:,} for the worse) at {at}"
    waiting = len(changes) - len(confirmed)
    ending = f"; {waiting:,} unconfirmed, which further commits will settle" if waiting else ""
    return f"{found} in {names} over {wording.count(measured, 'measured commit')}{ending}."
