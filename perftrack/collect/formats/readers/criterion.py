"""Rust's benchmarks: Criterion's console and files, cargo-criterion's messages, `bencher` lines."""

import json
import re
from pathlib import Path
from typing import Any

from perftrack.collect.formats.parsing.builders import NUMBER, RunBuilder
from perftrack.collect.formats.parsing.json_node import JsonNode, parse, read_sibling
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run
from perftrack.units import conversion

_FIGURE = rf"({NUMBER}) ++([^\s\]\d]{{1,12}}+)"
_ESTIMATE = re.compile(rf"(time|thrpt): *+\[ *+{_FIGURE} ++{_FIGURE} ++{_FIGURE} *+\]")
_BENCHER = re.compile(
    r"bench: *+(\d[\d,]{0,30}+(?:\.\d{1,9})?) ([^\s\d(]\S{0,30}+)"
    r" \(\+/- (\d[\d,]{0,30}+(?:\.\d{1,9})?)\)"
)
_TEST = re.compile(r"test (.{1,2000}?) ++\.\.\.(?: (FAILED|ignored|ok))?")
_STAGE = re.compile(r": (?:Warming up|Collecting|Analyzing).*")
_PANIC = re.compile(r"thread 'main' (?:\(\d++\) )?panicked at ")
_MESSAGE = '"benchmark-complete"'


def recognises(block: str) -> bool:
    return bool(
        ("time: " in block and _ESTIMATE.search(block))
        or ("bench: " in block and _BENCHER.search(block))
        or _MESSAGE in block
    )


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    previous = started = running = ""
    entry = None
    for line in source.lines():
        text = line.strip()
        if ": " in text and (found := _ESTIMATE.search(text)):
            low, value, high = (float(found[index]) for index in (2, 4, 6))
            unit = found[5]
            if found[1] == "thrpt":
                if entry:
                    entry.report(f"throughput ({unit})", value)
                continue
            # A long name has a line of its own.
            name = text[: found.start()].strip() or previous or "benchmark"
            low *= conversion(found[3], unit) or 1
            high *= conversion(found[7], unit) or 1
            entry = results.add_logged(name, value, unit, {"low": low, "high": high})
            running = ""
        elif _MESSAGE in text and text.startswith("{"):
            _message(text, results)
        elif text.startswith("test ") and (found := _TEST.match(text)):
            started = "" if found[2] else found[1]
            if found[2] == "FAILED":
                results.new_entry(found[1]).fail("crashed", "The benchmark failed.")
        elif text.startswith("Benchmarking "):
            running = _STAGE.sub("", text[13:2000])
        elif text and not text.startswith("Warning: "):
            previous = text[:2000]
        if (running or started) and (found := _PANIC.search(text)):
            results.new_entry(running or started).fail("crashed", text[found.start() :])
            running = started = ""
        # Criterion may print a warning between a name and its figure.
        if started and "bench: " in text and (found := _BENCHER.search(text)):
            value, deviation = (float(found[index].replace(",", "")) for index in (1, 3))
            results.add_logged(started, value, found[2]).report(f"+/- ({found[2]})", deviation)
            running = started = ""
    return results.runs()


def _message(text: str, results: RunBuilder) -> None:
    try:
        message = JsonNode(parse(text)[0])
    except json.JSONDecodeError:
        results.source.warn(f"line {results.source.line} is not whole JSON and was left out")
        return
    typical = message["typical"]
    samples = _per_call(message["iteration_count"], message["measured_values"])
    entry = results.new_entry(message["id"].text())
    entry.set_value(typical["estimate"].measured(), typical["unit"].text("ns"), samples=[samples])


def accepts(data: Any) -> bool:
    median = data.get("median") or data.get("Median") if isinstance(data, dict) else None
    return isinstance(median, dict) and "point_estimate" in median


def read_json(root: JsonNode, source: Source) -> list[Run]:
    path = source.path
    results = RunBuilder(source)
    if path and path.parent.name == "change":  # these are ratios against the baseline
        return []
    median = root["median"] or root["Median"]
    name = read_sibling(path, "benchmark.json")["full_id"].text("") or _name(path)
    measured = read_sibling(path, "sample.json")
    counts, times = (0, 1) if isinstance(measured.value, list) else ("iters", "times")
    interval = median["confidence_interval"]
    results.entry(name).set_value(
        median["point_estimate"].measured(),
        "ns",
        samples=[_per_call(measured[counts], measured[times])],
        spread={"low": interval["lower_bound"].finite(), "high": interval["upper_bound"].finite()},
    )
    return results.runs()


def _per_call(counts: JsonNode, totals: JsonNode) -> list[float]:
    pairs = zip(counts.times(), totals.times(), strict=False)
    return [total / count for count, total in pairs if count >= 1]


def _name(path: Path | None) -> str:
    """`target/criterion/GROUP/NAME/new/estimates.json` names its benchmark by its folders."""
    if path is None or not path.name.startswith("estimates.json"):
        return "benchmark"
    folders = path.absolute().parts[1:-1]
    if "criterion" in folders[:-2]:
        start = len(folders) - folders[::-1].index("criterion", 2)
        name = "/".join(folders[start:-1])
    else:
        name = folders[-2] if folders[1:] and folders[-1] in ("new", "base") else "benchmark"
    return name.encode(errors="surrogateescape").decode(errors="replace")
