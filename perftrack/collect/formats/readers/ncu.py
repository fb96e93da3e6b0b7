"""Nsight Compute: the details and raw pages, as text or CSV, a launch or a summary at a time."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

from perftrack.collect.formats.parsing.builders import ResultBuilder, RunBuilder, testbed_of
from perftrack.collect.formats.parsing.delimited import (
    delimiter_of,
    has_headings,
    headings_of,
    is_blank,
    split_row,
)
from perftrack.collect.formats.parsing.numbers import parse_number
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Kernel, Run
from perftrack.units import conversion, parse_unit

_CSV_HEADINGS = ("host_name", "kernel_name", "process_id")
_LAUNCH = re.compile(
    r", (?:Context \d++, Stream \d|(?:Device \d++, CC [\d.]++, )?Invocations \d"
    r"|Block Size (\d{1,9}), Grid Size (\d{1,18}), Device \d++, \d++ invocations)"
)
_SHAPE = re.compile(r" (\(\d++, \d++, \d++\))x(\(\d++, \d++, \d++\))$")
_DATE = re.compile(r", \d{4}-\w{3}-\d\d [\d:]{8}$")
_PROCESS = re.compile(r"\[(\d++)\] \S++")
# Each figure under its name on the details page, then on the raw page.
_FIGURES = {
    "Duration": "gpu__time_duration.sum",
    "Registers Per Thread": "launch__registers_per_thread",
    "Static Shared Memory Per Block": "launch__shared_mem_per_block_static",
    "Dynamic Shared Memory Per Block": "launch__shared_mem_per_block_dynamic",
    "Grid Size": "launch__grid_size",
    "Block Size": "launch__block_size",
    "Theoretical Occupancy": "sm__maximum_warps_per_active_cycle_pct",
    "Achieved Occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "Compute (SM) Throughput": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
    "Memory Throughput": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
    "DRAM Throughput": "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "L1/TEX Hit Rate": "l1tex__t_sector_hit_rate.pct",
    "L2 Hit Rate": "lts__t_sector_hit_rate.pct",
    "Elapsed Cycles": "gpc__cycles_elapsed.max",
    "Waves Per SM": "launch__waves_per_multiprocessor",
    "SM Frequency": "gpc__cycles_elapsed.avg.per_second",
}
_KNOWN = {spelling.lower(): name for name, raw in _FIGURES.items() for spelling in (name, raw)}
_KNOWN["gpu__time_duration.avg"] = "Duration"
_METRIC = re.compile(
    rf"({'|'.join(map(re.escape, _KNOWN))})(?: \(\w++\.?[\w.]*+\))? ++(?:([^\s\d]\S*+) ++)?(\d.*)",
    re.IGNORECASE,
)
_GPU = "device__attribute_display_name"


@dataclass(slots=True)
class _Launch:
    kernel: str
    grid: str = ""
    block: str = ""
    process: str = ""
    figures: dict[tuple[str, str], float] = field(default_factory=dict)  # by name and unit


def recognises(block: str) -> bool:
    launched = (", Stream " in block or "nvocations" in block) and _LAUNCH.search(block)
    return bool(launched) or has_headings(block, *_CSV_HEADINGS)


def read_text(source: Source) -> list[Run]:
    profile = _Profile(source)
    headings: list[str] = []
    units: dict[str, str] = {}
    delimiter, process = ",", ""
    for line in source.lines():
        text = line.strip()
        if "@" in text and (found := _PROCESS.fullmatch(text)):
            process = found[1]
        elif has_headings(text, *_CSV_HEADINGS):
            delimiter, headings, units = delimiter_of(text), headings_of(text), {}
        elif headings:
            cells = split_row(line, delimiter)
            row = dict(zip(headings, map(str.strip, cells), strict=False))
            if source.truncated() and (text.count('"') % 2 or not text.rstrip(",").endswith('"')):
                continue
            # `--print-details all` puts narrow tables of other things among the rows.
            wide = row.get("metric_value") or row.get("average") or len(cells) >= len(headings)
            if wide and row.get("kernel_name"):
                profile.row(row, units, delimiter)
            elif len(cells) == len(headings) and not is_blank(cells):
                units = row
        elif ", " in text and (found := _LAUNCH.search(text)):
            kernel = _DATE.sub("", text[: found.start()]) or "kernel"
            shape = _SHAPE.search(kernel, 1)
            grid, block = shape.groups() if shape else ("", "")
            if found[1]:
                grid, block = f"({found[2]})", f"({found[1]})"
            profile.begin(
                _Launch(kernel[: shape.start()] if shape else kernel, grid, block, process)
            )
        elif text.startswith(_GPU):
            profile.gpu = text.removeprefix(_GPU).strip()
        elif not source.truncated() and (found := _METRIC.match(text)):
            # A summary has a minimum, a maximum and an average.
            profile.figure(found[1], found[2] or "", found[3].split()[-1], ",")
    return profile.runs()


class _Profile:
    """Launches of one kernel in one shape are the samples of one benchmark."""

    def __init__(self, source: Source) -> None:
        self.results = RunBuilder(source)
        self.entries: dict[tuple[str, str, str], ResultBuilder] = {}
        self.launch: _Launch | None = None
        self.row_key: tuple[str, ...] = ()
        self.gpu = ""

    def begin(self, launch: _Launch | None) -> None:
        if self.launch:
            self._take(self.launch)
        self.launch = launch

    def row(self, row: dict[str, str], units: dict[str, str], delimiter: str) -> None:
        facts = [
            row.get(key, "") for key in ("kernel_name", "grid_size", "block_size", "process_id")
        ]
        if (key := (row.get("id", ""), *facts)) != self.row_key:
            self.row_key = key
            self.begin(_Launch(facts[0], facts[1], facts[2], facts[3]))
        if "metric_name" in row:
            value = row.get("metric_value") or row.get("average", "")
            self.figure(row["metric_name"], row.get("metric_unit", ""), value, delimiter)
            return
        self.gpu = row.get(_GPU, self.gpu)
        for name in (name for name in _KNOWN if "__" in name and name in row):
            self.figure(name, units.get(name, ""), row[name], delimiter)

    def figure(self, spelling: str, unit: str, text: str, delimiter: str) -> None:
        # `--print-metric-name label-name` gives `Duration (gpu__time_duration.sum)`.
        label = spelling.rpartition(" (")[0] if "__" in spelling else ""
        if self.launch is None or (name := _KNOWN.get((label or spelling).lower())) is None:
            return
        # Fractions have two decimals here, so three digits after either mark are thousands.
        if parse_unit(unit).divisor == 1e9 and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            text = text[:-4] + text[-3:]
        if (value := parse_number(text, delimiter)) is not None:
            self.launch.figures[name, unit] = value
        elif name == "Duration" and text.lower() not in ("", "n/a", "nan"):
            self.launch.figures[name, unit] = math.nan

    def runs(self) -> list[Run]:
        self.begin(None)
        shapes = Counter(kernel for kernel, _, _ in self.entries)
        for (kernel, grid, block), entry in self.entries.items():
            # Only a kernel with several shapes has them in its name: a new shape is a change.
            entry.name = kernel if shapes[kernel] == 1 else f"{kernel} {grid}x{block}"
            if not entry.has():
                entry.fail("skipped", "The profile has no duration; collect SpeedOfLight.")
                self.results.source.warn(
                    "a kernel has no duration: the profile is truncated, or lacks that metric"
                )
        return self.results.runs(testbed=testbed_of(self.gpu))

    def _take(self, launch: _Launch) -> None:
        plain = {name: value for (name, _), value in launch.figures.items()}
        grid = launch.grid or f"({plain.get('Grid Size', 0):.0f})"
        block = launch.block or f"({plain.get('Block Size', 0):.0f})"
        if (entry := self.entries.get(key := (launch.kernel, grid, block))) is None:
            entry = self.entries[key] = self.results.new_entry(launch.kernel)
            entry.facts["protocol"] = "cuda-ncu"
            entry.details["kernels"] = [_kernel(launch, grid, block, plain)]
        for (name, unit), value in launch.figures.items():
            if name == "Duration" and parse_unit(unit or "ns").kind == "time":
                entry.add(value, unit, process=launch.process or None)
            elif not name.endswith("Size"):
                entry.report(f"{name} ({unit})" if unit else name, value)


def _kernel(launch: _Launch, grid: str, block: str, plain: dict[str, float]) -> Kernel:
    kernel = Kernel(name=launch.kernel)
    if grid != "(0)" and block != "(0)":
        kernel["grid"] = [int(size) for size in re.findall(r"\d{1,18}", grid)]
        kernel["block"] = [int(size) for size in re.findall(r"\d{1,18}", block)]
    if "Registers Per Thread" in plain:
        kernel["registers"] = round(plain["Registers Per Thread"])
    if "Theoretical Occupancy" in plain:
        kernel["occupancy"] = plain["Theoretical Occupancy"] / 100
    shared = [
        value * (conversion(unit.partition("/")[0], "B") or 1)
        for (name, unit), value in launch.figures.items()
        if name.endswith("Shared Memory Per Block")
    ]
    if shared:
        kernel["shared_bytes"] = round(sum(shared))
    return kernel
