"""NVBench: its JSON since 2021, its log and its tables. The time is the GPU's cold mean."""

import math
import re
import sys
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePath
from typing import Any

from perftrack.collect.formats.options import MAX_JSON_BYTES
from perftrack.collect.formats.parsing.builders import NUMBER, ResultBuilder, RunBuilder, testbed_of
from perftrack.collect.formats.parsing.delimited import delimiter_of, has_headings, split_row
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.numbers import (
    NumberParser,
    is_number,
    parse_value,
    unit_after,
)
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run

# In order of preference: the tag, the name that it had before there were tags, the protocol.
_TIMES = (
    ("nv/cold/time/gpu/mean", "Average GPU Time (Cold)", "cuda-nvbench-cold"),
    ("nv/batch/time/gpu/mean", "Average GPU Time (Batch)", "cuda-nvbench-batch"),
    ("nv/cpu_only/time/cpu/mean", "", "cpu-nvbench"),
)
_SPREAD = {"min": "min", "max": "max", "std": "stdev/absolute"}
_DEVICE = re.compile(r"Device=(\d{1,9}) ?")
_RUN = re.compile(
    r"Run: ++(?:\[\d++/\d++\] )?([^\n]{1,2000}?) \[((?:[^\n=\[\]]{1,200}+=[^\n]{0,5000})?)\] *+$",
    re.M,
)
_PASS = re.compile(rf"Pass: (Cold|Batch|CpuOnly): ({NUMBER})ms ")
_PROTOCOLS = {"Cold": "cuda-nvbench-cold", "Batch": "cuda-nvbench-batch", "CpuOnly": "cpu-nvbench"}
_DEVICE_NAME = re.compile(r"#{2,3} \[(\d{1,9})\] `?([^`]{1,100})")
_CSV_HEADINGS = ("skipped", "benchmark", "device", "device_name")
_HEADING = re.compile(r"\| *+Samples *+\| *+(?:CPU Time *+\| *+Noise|Batch GPU) *+\|")
_TABLE_TIMES = (
    ("gpu time", "cuda-nvbench-cold"),
    ("batch gpu", "cuda-nvbench-batch"),
    ("cpu time", "cpu-nvbench"),
)
_NOT_AN_AXIS = re.compile(
    r"benchmark|device|device name|skipped|samples|noise|batch|bwutil|bwpeak|.*(?<!\(pow2)\)|"
)


class _Devices:
    """Each model of GPU is a testbed, and so a run, of its own."""

    def __init__(self, source: Source, names: dict[str, str]) -> None:
        self.source, self.names = source, names
        self.results: dict[str, RunBuilder] = {}

    def entry(self, benchmark: str, state: str, device: str) -> ResultBuilder:
        model = self.names.get(device, "")
        axes = _DEVICE.sub("", state).strip()
        several = f"Device={device}" if device and len(self.names) > 1 else ""
        results = self.results.setdefault(model, RunBuilder(self.source))
        return results.new_entry("/".join(filter(None, [benchmark, axes, several])))

    def runs(self) -> list[Run]:
        return [
            run
            for model, results in self.results.items()
            for run in results.runs(
                testbed=testbed_of(model), environment={"gpu": model} if model else {}
            )
        ]


def accepts(data: Any) -> bool:
    rows = data.get("benchmarks") if isinstance(data, dict) else None
    return isinstance(rows, list) and any(isinstance(r, dict) and "states" in r for r in rows[:5])


def read_json(root: JsonNode, source: Source) -> list[Run]:
    used = {
        state["device"].text("")
        for benchmark in root["benchmarks"]
        for _, state in _named(benchmark["states"], "name")
    }
    names = {device["id"].text(): device["name"].text("") for device in root["devices"]}
    devices = _Devices(source, {key: names.get(key, "") for key in used if key})
    for benchmark in root["benchmarks"]:
        for name, state in _named(benchmark["states"], "name"):
            entry = devices.entry(benchmark["name"].text(), name, state["device"].text(""))
            axes = _named(state["axis_values"], "name")
            entry.facts["params"] = {axis: value["value"].text("") for axis, value in axes}
            if state["is_skipped"]:
                _skip(entry, state["skip_reason"].text("NVBench skipped it."))
            else:
                _measure(entry, dict(_named(state["summaries"], "tag")), source.path)
    return devices.runs()


def _skip(entry: ResultBuilder, reason: str) -> None:
    """NVBench also calls a state skipped when it threw an exception."""
    entry.fail("crashed" if reason.startswith("Unexpected error") else "skipped", reason)


def _named(node: JsonNode, key: str) -> list[tuple[str, JsonNode]]:
    """Early versions have an object by name where later ones have a list."""
    if isinstance(node.value, dict):
        return list(node.items())
    return [((item[key] or item["name"]).text(""), item) for item in node]


def _datum(summary: JsonNode, name: str = "value") -> JsonNode:
    return dict(_named(summary["data"], "name")).get(name, summary[name])["value"]


def _measure(entry: ResultBuilder, summaries: dict[str, JsonNode], path: Path | None) -> None:
    figures = {tag: _datum(summary).finite() for tag, summary in summaries.items()}
    for tag, old_name, protocol in _TIMES:
        if summary := summaries.get(tag) or summaries.get(old_name or tag):
            stem = tag.removesuffix("mean")
            entry.facts["protocol"] = protocol
            entry.set_value(
                _datum(summary).measured(),
                samples=[_samples(summaries, path)] if "cold" in tag else [],
                spread={key: figures.get(stem + ending) for key, ending in _SPREAD.items()},
            )
            break
    else:
        entry.fail("skipped", "NVBench recorded no time for it.")
    for tag, figure in figures.items():
        if not tag.endswith(("/q1", "/q3", "/absolute", "/min", "/max")):
            entry.report(tag.removeprefix("nv/"), figure)
    moved = sum(size or 0 for tag, size in figures.items() if tag.startswith("nv/gmem/"))
    if 0 < moved < 1e30:
        entry.facts["work"] = {"bytes": moved}


def _samples(summaries: dict[str, JsonNode], path: Path | None) -> list[float]:
    """What `--jsonbin` put in a folder beside the JSON, if that is still there."""
    summary = summaries.get("nv/json/bin:nv/cold/sample_times")
    if summary is None or path is None:
        return []
    named = PurePath(_datum(summary, "filename").text("").replace("\\", "/"))
    if not named.parent.name.endswith("-bin"):
        return []
    file, samples = path.parent / named.parent.name / named.name, array("f")
    try:
        if file.is_file() and file.stat().st_size <= MAX_JSON_BYTES:
            samples.frombytes(file.read_bytes())
    except (OSError, ValueError):
        return []
    if sys.byteorder == "big":
        samples.byteswap()
    return [sample for sample in samples if 0 <= sample < 1e9]


def recognises(block: str) -> bool:
    logged = "[Device=" in block or "Pass: CpuOnly: " in block
    return bool(logged and _RUN.search(block)) or _is_table(block)


def read_text(source: Source) -> list[Run]:
    names: dict[str, str] = {}
    used: set[str] = set()
    for line in source.lines():
        if "# [" in line and (found := _DEVICE_NAME.match(line)):
            names.setdefault(found[1], found[2].strip())
        elif line.startswith("Run: ") and (found := _RUN.match(line)):
            used.add(_device_of(found[2]))
    if not used:
        return _read_tables(source)
    devices = _Devices(source, {key: names.get(key, "") for key in used if key})
    entry: ResultBuilder | None = None
    for line in source.lines():
        if line.startswith("Run: "):
            found = _RUN.match(line)
            entry = devices.entry(found[1], found[2], _device_of(found[2])) if found else None
        elif entry and (found := _PASS.match(line)):
            if entry.has():
                entry.report("batch/time/gpu/mean", float(found[2]) / 1e3)
            else:
                entry.facts["protocol"] = _PROTOCOLS[found[1]]
                entry.set_value(float(found[2]), "ms")
        elif entry and line.startswith("Skip: "):
            _skip(entry, line[6:])
        elif entry and line.startswith("Fail: "):
            entry.fail("crashed", line[6:])
    return devices.runs()


def _device_of(state: str) -> str:
    """Empty for a benchmark that runs on the CPU only."""
    return found[1] if (found := _DEVICE.match(state)) else ""


def _read_tables(source: Source) -> list[Run]:
    names = {state.device: state.model for state in _table_rows(source) if state.device}
    devices = _Devices(source, names)
    for state in _table_rows(source):
        entry = devices.entry(state.benchmark, state.axes, state.device)
        if state.protocol:
            entry.facts["protocol"] = state.protocol
            entry.set_value(*state.time)
        else:
            entry.fail("skipped", "NVBench skipped it.")
    return devices.runs()


@dataclass(frozen=True, slots=True)
class _TableRow:
    benchmark: str
    axes: str
    device: str
    model: str
    protocol: str = ""  # empty where it was skipped
    time: tuple[float, str] = (0, "s")


def _is_table(block: str) -> bool:
    return bool("Samples" in block and _HEADING.search(block)) or has_headings(
        block, *_CSV_HEADINGS
    )


def _table_rows(source: Source) -> Iterator[_TableRow]:
    headings: list[str] = []
    benchmark, device, model, delimiter = "benchmark", "", "", ""
    for line in source.lines():
        text = line.strip(" ")
        if found := _DEVICE_NAME.match(text):
            device, model = found[1], found[2].strip()
        elif text.startswith("## "):
            benchmark = text[3:]
        elif _is_table(text):
            delimiter = "|" if _HEADING.search(text) else delimiter_of(text)
            headings = [heading.strip() for heading in split_row(text, delimiter)]
        elif not headings:
            continue
        elif len(cells := _cells(text, delimiter, len(headings))) != len(headings):
            if len(cells) * 2 > len(headings) and not source.truncated():
                source.warn(f"line {source.line} does not fit its table's heading and was left out")
            headings = [] if delimiter == "|" and len(cells) < 2 else headings
        elif not text.startswith("|-") and not (source.truncated() and "(sec)" in headings[-1]):
            row = list(zip(headings, map(str.strip, cells), strict=True))
            if delimiter == "|":
                yield _from_markdown(row, benchmark, device, model)
            elif any(cells):
                yield _from_csv(row, delimiter)


def _cells(line: str, delimiter: str, width: int) -> list[str]:
    """NVBench quotes nothing, so a type such as `pair<int, int>` spills into the next cell."""
    cells = split_row(line, delimiter)[: width + 100]
    start = 0
    while delimiter != "|" and start < len(cells):
        if _open_brackets(cells[start]) > 0:
            depths = accumulate(map(_open_brackets, cells[start : start + 100]))
            end = next((n for n, depth in enumerate(depths, start + 1) if depth == 0), start + 1)
            cells[start:end] = [",".join(cells[start:end])]
            # A spreadsheet has padded the heading to the width of this row.
            cells += [""] * min(end - start - 1, width - len(cells))
        start += 1
    return cells


def _open_brackets(cell: str) -> int:
    return sum(map(cell.count, "<([{")) - sum(map(cell.count, ">)]}"))


def _from_markdown(
    row: list[tuple[str, str]], benchmark: str, device: str, model: str
) -> _TableRow:
    """Counts that a benchmark declares look like axes, and so are in its name. Sizes are not."""
    before = row[: [heading for heading, _ in row].index("Samples")]
    axes = " ".join(
        f"{heading}={cell.partition(' = ')[0]}"
        for heading, cell in before
        if cell and not (" " in cell and unit_after(cell))
    )
    cells = {heading.lower(): cell for heading, cell in row}
    for heading, protocol in _TABLE_TIMES:
        if cell := cells.get(heading):
            time = NumberParser().read(cell) if is_number(cell) else (math.nan, "s")
            return _TableRow(benchmark, axes, device, model, protocol, time)
    return _TableRow(benchmark, axes, device, model)


def _from_csv(row: list[tuple[str, str]], delimiter: str) -> _TableRow:
    """An axis in powers of two has a second column, `N (pow2)`, that spells it as the JSON does."""
    axes: dict[str, str] = {}
    for heading, cell in row:
        if cell and not _NOT_AN_AXIS.fullmatch(heading.lower()):
            axes.setdefault(heading.removesuffix(" (pow2)"), cell)
    cells = {heading.lower(): cell for heading, cell in row if cell}
    name = " ".join(f"{axis}={value}" for axis, value in axes.items())
    facts = (
        cells.get("benchmark", ""),
        name,
        cells.get("device", ""),
        cells.get("device name", ""),
    )
    for heading, protocol in _TABLE_TIMES:
        if cell := cells.get(f"{heading} (sec)", ""):
            return _TableRow(*facts, protocol, (parse_value(cell, delimiter), "s"))
    return _TableRow(*facts)
