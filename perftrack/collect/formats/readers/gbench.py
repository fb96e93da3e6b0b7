"""Google Benchmark: JSON, CSV and the console table. The time is the wall-clock one."""

import re
from collections.abc import Hashable
from typing import Any

from perftrack.collect.formats.parsing.builders import NUMBER, ResultBuilder, RunBuilder, iso_time
from perftrack.collect.formats.parsing.delimited import (
    delimiter_of,
    has_headings,
    headings_of,
    split_row,
)
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.numbers import parse_value
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run
from perftrack.units import parse_unit

_HEADING = re.compile(r"Benchmark ++Time(?:\((\w\w)\))? ++CPU(?:\(\w\w\))? ++Iterations")
_CSV_HEADINGS = ("iterations", "real_time", "cpu_time")
_ROW = re.compile(rf" ({NUMBER}) ([num]?s) ++({NUMBER}) \2 ++\d++(?= |$)")
_ROW_SIGN = re.compile(rf"\nBM_[^\n]{{1,300}}? {NUMBER} ([num]?s) ++{NUMBER} \1 ++\d")
_BARE_ROW = re.compile(rf" ({NUMBER})() ++({NUMBER}) ++\d++(?= |$)")  # before 2016
_TROUBLE = re.compile(r" (ERROR OCCURRED|SKIPPED): '(.*)")
_AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")
_BOOKKEEPING = {
    *("name", "run_name", "run_type", "family_index", "per_family_instance_index", "repetitions"),
    *("repetition_index", "real_time", "cpu_time", "time_unit", "aggregate_name", "aggregate_unit"),
}


class _Rows:
    """Rows are repetitions in one process, or statistics of those."""

    def __init__(self, source: Source) -> None:
        self.results = RunBuilder(source)
        self.entries: dict[Hashable, ResultBuilder] = {}
        self.statistics: dict[tuple[str, Hashable], dict[str, float]] = {}
        self.printed: dict[str, tuple[str, str]] = {}  # a statistic's digits and unit

    def entry(self, name: str, family: Hashable = None) -> ResultBuilder:
        if (name, family) not in self.entries:
            self.entries[name, family] = self.results.new_entry(name)
        return self.entries[name, family]

    def unmarked(self, name: str, seconds: float) -> ResultBuilder | None:
        """Add a row that has no `run_type`, so that only its name's suffix marks a statistic."""
        base, _, ending = name.rpartition("_")
        if ending in _AGGREGATES or "stddev" in self.statistics.get((base, None), ()):
            self.statistics.setdefault((base, None), {})[ending] = seconds
            return None
        entry = self.entry(name)
        entry.add(seconds)
        return entry

    def runs(self, marked: bool = False, **fields: Any) -> list[Run]:
        for (name, family), figures in self.statistics.items():
            if marked or len(figures) > 1:
                value = figures.get("median", figures.get("mean"))
                if value is not None:
                    spread = {"mean": figures.get("mean"), "std": figures.get("stddev")}
                    self.entry(name, family).set_value(value, spread=spread)
                    if name in self.printed:
                        self.entry(name, family).set_resolution(*self.printed[name])
            else:  # a benchmark whose own name ends so, such as BM_running_mean
                for ending, value in figures.items():
                    if ending not in ("BigO", "RMS"):
                        self.entry(f"{name}_{ending}").set_value(value)
        return self.results.runs(**fields)


def accepts(data: Any) -> bool:
    rows = data.get("benchmarks") if isinstance(data, dict) else None
    if not isinstance(rows, list):
        return False
    return "context" in data or any(isinstance(r, dict) and "real_time" in r for r in rows[:5])


def read_json(root: JsonNode, source: Source) -> list[Run]:
    table = _Rows(source)
    marked = any(row["run_type"] for row in root["benchmarks"])
    for row in root["benchmarks"]:
        name = (row["run_name"] or row["name"]).text()
        family = (row["family_index"].finite(), row["per_family_instance_index"].finite())
        key = family if marked else None
        if row["error_occurred"]:
            table.entry(name, key).fail("crashed", row["error_message"].text("An error occurred."))
        elif row["skipped"]:
            table.entry(name, key).fail("skipped", row["skip_message"].text("Skipped."))
        elif row["big_o"] or row["rms"].value is not None:
            continue
        elif row["run_type"].value == "aggregate":
            statistic = row["aggregate_name"].text(row["name"].text().rpartition("_")[2])
            if statistic in ("mean", "median", "stddev"):
                figures = table.statistics.setdefault((name, key), {})
                figures[statistic] = _seconds(row, "real_time")
        else:
            seconds = _seconds(row, "real_time")
            entry = table.entry(name, key) if marked else table.unmarked(name, seconds)
            if entry and marked:
                entry.add(seconds)
            if entry:
                _describe(entry, row)
    context = root["context"]
    environment = context.fields("num_cpus", "mhz_per_cpu", "library_version", "library_build_type")
    return table.runs(marked, started=iso_time(context["date"].value), environment=environment)


def _seconds(row: JsonNode, key: str) -> float:
    unit = parse_unit(row["time_unit"].text("ns"))
    if unit.kind != "time":
        raise row["time_unit"].invalid("ns, us, ms or s")
    return unit.convert(row[key].measured())


def _describe(entry: ResultBuilder, row: JsonNode) -> None:
    for key, value in row.fields().items():
        if key not in _BOOKKEEPING and isinstance(value, int | float | str):
            entry.report(key, value)
    if row["cpu_time"].finite() is None:
        return
    entry.report("cpu_time (s)", _seconds(row, "cpu_time"))
    # A rate is over the clock that the name gives, so the two multiply to the bytes of one call.
    clock = "real_time" if re.search(r"/(?:real|manual)_time", entry.name) else "cpu_time"
    moved = (row["bytes_per_second"].finite() or 0) * _seconds(row, clock)
    if 1 <= moved < 1e18 and abs(moved - round(moved)) < 1e-9 * moved:
        entry.facts["work"] = {"bytes": round(moved)}


def recognises(block: str) -> bool:
    return bool(
        ("Iterations" in block and _HEADING.search(block))
        or has_headings(block, *_CSV_HEADINGS)
        or ("BM_" in block and _ROW_SIGN.search("\n" + block))
    )


def read_text(source: Source) -> list[Run]:
    table = _Rows(source)
    headings: list[str] = []
    delimiter, bare_unit = ",", ""
    for line in source.lines():
        if "Iterations" in line and (found := _HEADING.search(line)):
            bare_unit = found[1] or ""
        elif has_headings(line, *_CSV_HEADINGS):
            delimiter = delimiter_of(line)
            headings = headings_of(line)
        elif headings and (row := _whole_row(headings, split_row(line, delimiter))):
            _csv_row(row, delimiter, table)
        elif found := _ROW.search(line) or (_BARE_ROW.search(line) if bare_unit else None):
            unit = parse_unit(found[2] or bare_unit)
            name = line[: found.start()].strip()
            if name.endswith(("_mean", "_median")):
                table.printed[name.rpartition("_")[0]] = found[1], found[2] or bare_unit
            if name and (entry := table.unmarked(name, unit.convert(float(found[1])))):
                entry.set_resolution(found[1], found[2] or bare_unit)
                entry.report("cpu_time (s)", unit.convert(float(found[3])))
                for counter in line[found.end() :].split()[:100]:
                    if "=" in counter:
                        entry.report(*counter.split("=", 1))
        elif ": '" in line and (found := _TROUBLE.search(line)) and line[: found.start()].strip():
            entry = table.entry(line[: found.start()].strip())
            entry.fail("skipped" if found[1] == "SKIPPED" else "crashed", found[2].rstrip("' "))
    return table.runs()


def _whole_row(headings: list[str], cells: list[str]) -> dict[str, str]:
    """The row of an error ends with its message, before the user's counters."""
    row = dict(zip(headings, map(str.strip, cells), strict=False))
    return row if len(cells) >= len(headings) or row.get("error_message") else {}


def _csv_row(row: dict[str, str], delimiter: str, table: _Rows) -> None:
    name, unit = row.get("name", ""), parse_unit(row.get("time_unit", "ns"))
    if not name or name.endswith(("_BigO", "_RMS", "_cv")):
        return
    if row.get("error_occurred", "").lower() == "true":
        table.entry(name).fail("crashed", row.get("error_message", ""))
    elif row.get("error_message") and not row.get("real_time"):
        table.entry(name).fail("skipped", row["error_message"])
    elif unit.kind == "time":
        table.unmarked(name, unit.convert(parse_value(row.get("real_time", ""), delimiter)))
    else:
        table.results.source.leave_unread()
