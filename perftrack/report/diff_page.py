"""The HTML report of a comparison."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from perftrack.analysis.compare.comparison import Comparison, Row
from perftrack.analysis.compare.machine_shift import describe, flatten
from perftrack.model import Metric
from perftrack.report import page, wording

_MOST_CARDS = 25  # a section; its further rows are a table
_MOST_SAMPLES = 400  # a side of a plot
_MOST_DIFF_LINES = 1500
_MOST_FILE_LINES = 500
_MOST_COMMITS = 100


@dataclass
class _File:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)  # (kind, text)
    added: int = 0
    removed: int = 0
    left_out: int = 0


def render_report(
    comparison: Comparison,
    root: str | None = None,
    pages: Mapping[str, str] | None = None,
    forge: str | None = None,
) -> str:
    """Self-contained, unless `root` leads to the top of a site, where benchmarks have `pages`."""
    sections = wording.sections(comparison)
    rows = [row for section in sections for row in section.rows]
    cards = {id(row) for s in sections if s.flagged for row in s.rows[:_MOST_CARDS]}
    # Every timing on a page shares that page's generated source: the worst one shows it.
    first_with: dict[str, int] = {}
    for index, row in enumerate(rows):
        if row.source_diff and id(row) in cards:
            first_with.setdefault(row.source_diff, index)
    return page.render(
        "diff.html",
        root,
        pages=pages or {},
        forge=forge,
        comparison=comparison,
        sections=sections,
        most_cards=_MOST_CARDS,
        number={id(row): index for index, row in enumerate(rows)},
        identity=id,
        first_with=first_with,
        diff_files=_diff_files,
        commits=comparison.commits[::-1][:_MOST_COMMITS],
        environment=_environment(comparison),
        data=[_chart_row(row, id(row) in cards) for row in rows],
    )


def _chart_row(row: Row, card: bool) -> dict[str, Any]:
    data: dict[str, Any] = {
        "name": wording.one_line(wording.title(row)),
        "verdict": row.verdict,
        "ratio": row.ratio,
        "interval": row.interval,
        "label": wording.change(row),
        "unit": wording.one_line(row.unit),
        "key": [wording.one_line(row.name), wording.one_line(row.metric)],
        "values": [side and side.value for side in (row.base, row.head)],
    }
    if card and row.base and row.head:
        data["history"] = [[commit[:7], value] for commit, value in row.history]
        data |= {"base": _side(row.base), "head": _side(row.head)}
    return data


def _side(metric: Metric) -> dict[str, Any]:
    """Long processes are thinned evenly by rank, which keeps their shape."""
    processes = metric.samples[:_MOST_SAMPLES]
    most = max(2, _MOST_SAMPLES // max(1, len(processes)))
    samples = []
    for process in map(sorted, processes):
        kept = min(most, len(process))
        samples.append([process[i * (len(process) - 1) // max(1, kept - 1)] for i in range(kept)])
    return {"value": metric.value, "samples": samples, "medians": [median(p) for p in processes]}


def _environment(comparison: Comparison) -> list[tuple[str, str, str, bool]]:
    old, new = (dict(flatten(run.environment)) for run in (comparison.base, comparison.head))
    differing = {difference.what for difference in comparison.environment}
    facts = [
        (key, describe(old.get(key, "–")), describe(new.get(key, "–")), key in differing)
        for key in old | new
    ]
    return sorted(facts, key=lambda fact: not fact[3])


def _diff_files(diff: str) -> list[_File]:
    """A unified diff by file, cut to what a page can carry."""
    files, room, in_hunk = [_File("Generated source")], _MOST_DIFF_LINES, False
    for text in diff.removesuffix("\n").split("\n"):
        if named := re.match(r'diff --git .* "?b/(.*?)"?$', text):
            files.append(_File(named[1]))
            in_hunk = False
            continue
        in_hunk = in_hunk or text.startswith("@@")
        if not in_hunk and text.startswith(("index ", "--- ", "+++ ")):
            continue
        kind = {"+": "add", "-": "del", "@": "hunk"}.get(text[:1], "same")
        file = files[-1]
        file.added += kind == "add"
        file.removed += kind == "del"
        if room and len(file.lines) < _MOST_FILE_LINES:
            file.lines.append((kind, wording.clip(text.removesuffix("\r"), 400)))
            room -= 1
        else:
            file.left_out += 1
    return [file for file in files if file.lines or file.left_out]
