"""pytest-benchmark's JSON and its console table. Its rounds all run in one process."""

import re
from typing import Any

from perftrack.collect.formats.parsing.builders import RunBuilder, commit_hash, iso_time, testbed_of
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.numbers import parse_number
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run

_HEADING = re.compile(
    r"Name \(time in (\w{1,2})\)((?: ++[A-Za-z(][\w/()]{0,20}+){1,20}+) *+$", re.M
)
_RELATIVE = re.compile(r"(?<=\d) \((?:>?[\d.]{1,20}+|inf)\)")
_NOW = " (NOW)"  # marks the new rows among the saved ones of --benchmark-compare
_SAME_NAME = (
    "two tests share a short name and are numbered in the table's order, which may change; "
    "--benchmark-json or --benchmark-name=long tells them apart"
)
_SPREAD = {"min": "min", "max": "max", "mean": "mean", "std": "stddev"}


def accepts(data: Any) -> bool:
    rows = data.get("benchmarks") if isinstance(data, dict) else None
    if not isinstance(rows, list):
        return False
    return "machine_info" in data or any(isinstance(r, dict) and "stats" in r for r in rows[:5])


def read_json(root: JsonNode, source: Source) -> list[Run]:
    results = RunBuilder(source)
    for benchmark in root["benchmarks"]:
        entry = results.new_entry((benchmark["fullname"] or benchmark["name"]).text())
        stats = benchmark["stats"]
        if benchmark["has_error"]:
            entry.fail("crashed", "The test raised an error.")
            continue
        # Other values are the repr of any object, and may hold its address.
        params = benchmark["params"].fields().items()
        entry.facts["params"] = {k: v for k, v in params if "UNSERIALIZABLE" not in str(v)}
        entry.set_value(
            stats["median" if stats["median"].value is not None else "mean"].measured(),
            samples=[stats["data"].times()],
            spread={key: stats[name].finite() for key, name in _SPREAD.items()},
        )
        entry.report("rounds", stats["rounds"].finite())
        for key, value in benchmark["extra_info"].fields().items():
            entry.report(key, value)
    machine, checkout = root["machine_info"], root["commit_info"]
    cpu = machine["cpu"] if isinstance(machine["cpu"].value, dict) else JsonNode(None)
    environment = {
        "cpu": (cpu["brand_raw"] or cpu["brand"]).text(""),
        "python": machine["python_version"].text(""),
    }
    commit = commit_hash(checkout["id"].value)
    return results.runs(
        commit=commit,
        dirty=bool(commit and checkout["dirty"]),
        started=iso_time(root["datetime"].value),
        testbed=testbed_of(environment["cpu"]),
        environment={key: value for key, value in environment.items() if value},
    )


def recognises(block: str) -> bool:
    return "Name (time in " in block and bool(_HEADING.search(block))


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    unit, columns = "", []
    compared = any(_NOW in block for block in source.blocks())
    for line in source.lines():
        text = line.strip()
        if found := _HEADING.match(text):
            unit, columns = found[1], [c for c in found[2].lower().split() if c[0] != "("]
        elif columns and not text.startswith("--") and not source.truncated():
            name, *cells = _RELATIVE.sub("", text).rsplit(None, len(columns)) or [""]
            row = dict(zip(columns, map(parse_number, cells), strict=False))
            value = next((row[key] for key in ("median", "mean", "min") if key in row), None)
            if value is None or len(cells) < len(columns):
                columns = []
                continue
            if compared and not name.endswith(_NOW):
                continue
            if (name := name.removesuffix(_NOW)) in results.entries:
                source.warn(_SAME_NAME)
            entry = results.new_entry(name)
            entry.set_value(value, unit, spread={key: row.get(c) for key, c in _SPREAD.items()})
            entry.report("rounds", row.get("rounds"))
    return results.runs()
