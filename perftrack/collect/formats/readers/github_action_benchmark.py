"""github-action-benchmark: the history in `data.js`, and the JSON of its two custom tools."""

import re
from typing import Any

from perftrack.collect.formats.parsing.builders import NUMBER, RunBuilder, commit_hash, iso_time
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.readers import go
from perftrack.model import Run
from perftrack.units import Better, parse_unit

_DIRECTIONS: dict[str, Better] = {
    "customBiggerIsBetter": "higher",
    "customSmallerIsBetter": "lower",
}
_PROCESSORS = re.compile(r"(\d{1,9}) procs")
_PAIR = re.compile(rf"\s({NUMBER})\s++(\S++)")


def accepts(data: Any) -> bool:
    if isinstance(data, list):
        return (
            bool(data) and isinstance(data[0], dict) and data[0].keys() >= {"name", "value", "unit"}
        )
    return isinstance(data, dict) and isinstance(data.get("entries"), dict)


def read_json(root: JsonNode, source: Source) -> list[Run]:
    if isinstance(root.value, list):
        return _benches(root, "", "", source).runs()
    suites = list(root["entries"].items())
    runs = []
    for suite, entries in suites:
        prefix = f"{suite}/" if len(suites) > 1 else ""
        for entry in entries:
            runs += _benches(entry["benches"], entry["tool"].text(""), prefix, source).runs(
                commit=commit_hash(entry["commit"]["id"].value),
                started=iso_time(entry["date"].value),
            )
    return sorted(runs, key=lambda run: run.started or "")


def _benches(benches: JsonNode, tool: str, prefix: str, source: Source) -> RunBuilder:
    results = RunBuilder(source)
    rows = list(benches)
    if tool == "go":
        _go(rows, prefix, results)
        return results
    for row in rows:
        name, unit = row["name"].text(), row["unit"].text("")
        if tool == "googlecpp" and name.endswith(("_stddev", "_cv", "_BigO", "_RMS")):
            continue
        entry = results.entry(prefix + name)
        value, parsed = row["value"].measured(), parse_unit(unit)
        if tool == "pytest" and unit == "iter/sec" and value > 0:
            entry.add(1 / value)  # the action inverted pytest-benchmark's mean
            continue
        better = _DIRECTIONS.get(tool) or (
            None if tool or parsed.kind == "time" else source.options.better
        )
        if not tool and not better and parsed.kind in ("size", "count"):
            source.warn(
                f"the file does not say which way is better for {unit[:60]!r}, so lower is taken; "
                "give --better lower or --better higher"
            )
        unnamed = "value" if unit and not parsed.better else None
        entry.add(value, unit, unnamed if better or source.options.better else None, better)
        entry.report("range", row["range"].text("") or None)
    return results


def _go(rows: list[JsonNode], prefix: str, results: RunBuilder) -> None:
    """A line with several figures is stored whole, or once a figure as `name - unit`, or both."""
    names = {row["name"].text() for row in rows}
    processors: dict[str, str] = {}
    for row in rows:
        name, unit = row["name"].text(), row["unit"].text()
        first, *rest = unit.split(None, 1) or [""]
        if f"{name} - {first}" in names:
            continue
        entry = results.entry(prefix + name.removesuffix(f" - {unit}"))
        count = "".join(_PROCESSORS.findall(row["extra"].text("")))
        if processors.setdefault(entry.name, count) != count:
            entry.warn("The action gives one name to runs with different GOMAXPROCS.")
        entry.add(row["value"].measured(), first, go.metric_of(first))
        for value, other in _PAIR.findall(" " + "".join(rest)):
            entry.add(float(value), other, go.metric_of(other))
