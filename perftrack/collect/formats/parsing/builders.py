"""Builders in which a reader collects values, and which make the results and the run."""

from __future__ import annotations

import math
import re
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from statistics import median
from typing import Any

from perftrack import limits
from perftrack.collect.formats.options import MAX_SAMPLES
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import TIME, UNKNOWN_TESTBED, Details, Metric, Result, Run, Status, Testbed
from perftrack.units import Better, Unit, conversion, magnitude, parse_unit, tidy

# A decimal number in a log. The bounds keep every pattern that uses it linear.
NUMBER = r"(?:\d{1,30}+(?:\.\d{0,40}+)?+|\.\d{1,40}+)(?:[eE][-+]?\d{1,3}+)?+"
TIME_UNIT = r"(?:(?:[munpµμ]|Âµ|milli|micro|nano)?(?:seconds?|secs?|s)|minutes?|mins?)"

_NO_UNIT = "is printed without a unit and was read as seconds; --unit overrides that"
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_MOST_NUMBERED = 10
_METRIC_OF = {"s": TIME, "b/s": "bandwidth", "flop/s": "flop_rate"}


@dataclass(slots=True)
class _Series:
    unit: str
    better: Better
    processes: dict[object, array[float]] = field(default_factory=dict)
    value: float | None = None
    spread: dict[str, float] | None = None
    resolution: float = 0.0  # the step of its last printed digit, where that is coarse
    scaled: bool = False  # whether its samples were multiplied, and so have stray last digits


class ResultBuilder:
    """Collects one benchmark's metrics, status and details."""

    __slots__ = ("_appenders", "_gap", "_series", "_source", "details", "facts", "name", "warnings")

    def __init__(self, name: str, source: Source) -> None:
        self.name = name
        self.facts: dict[str, Any] = {}  # fields of Result: protocol, version, work, params
        self.details = Details()
        self.warnings: tuple[str, ...] = ()
        self._source = source
        self._gap = ""  # why the input lacks one of its values
        self._series: dict[str, _Series] = {}
        self._appenders: dict[object, tuple[Callable[[float], None], float]] = {}

    def add(
        self,
        value: float,
        unit: str = "s",
        metric: str | None = None,
        better: Better | None = None,
        process: object = None,
    ) -> None:
        """Add one sample. An empty unit means a time that was printed without one."""
        if not 0 <= value < 1e100 and not self._accepts(value, unit):
            return
        if (known := self._appenders.get((unit, metric, process))) is None:
            if (found := self._series_for(unit, metric, better)) is None:
                self.report(metric or unit, value)
                return
            series, parsed, factor = found
            repeats = process in series.processes
            series.scaled = series.scaled or parsed.convert(factor) != 1
            samples = series.processes.setdefault(process, array("d"))
            known = samples.append, parsed.convert(factor)
            if repeats:  # cache only the series that get a second sample
                self._appenders[unit, metric, process] = known
        known[0](value * known[1])

    def set_value(
        self,
        value: float,
        unit: str = "s",
        metric: str | None = None,
        better: Better | None = None,
        samples: Iterable[Iterable[float]] = (),
        spread: Mapping[str, float | None] | None = None,
    ) -> None:
        """Set a value that the file states, with its samples or its spread if it has them."""
        if not self._accepts(value, unit):
            return
        if (found := self._series_for(unit, metric, better)) is None:
            self.report(metric or unit, value)
            return
        series, parsed, factor = found
        series.value = parsed.convert(value) * factor
        for index, process in enumerate(samples):
            kept = array("d", process)
            if parsed.name != unit or factor != 1:
                kept = array("d", (parsed.convert(s) * factor for s in kept if abs(s) < 1e100))
            if kept:
                series.processes[index] = kept
        if spread:
            known = {k: parsed.convert(v) * factor for k, v in spread.items() if v is not None}
            series.spread = {key: v for key, v in known.items() if math.isfinite(v)}

    def set_resolution(self, printed: str, unit: str = "s") -> None:
        """Record the step of the time's last digit, if it was printed with two digits or fewer."""
        if len(printed.replace(".", "").lstrip("0")) <= 2 and (series := self._series.get(TIME)):
            step = 10.0 ** -len(printed.partition(".")[2])
            seconds = parse_unit(unit or self._source.options.unit or "s").convert(step)
            series.resolution = max(series.resolution, seconds)

    def no_value(self, found: str) -> None:
        """The input has this in place of a value. With no other value, the result is `skipped`."""
        cause = f"{found[:60]!r} is not a measurement" if found else "a value is missing"
        line = f"line {self._source.line}, " if self._source.line else ""
        if found.lower() not in ("-", "n/a"):  # whoever wrote those knows
            self._source.warn(f"{line}{self.name[:80]!r}: {cause}")
        self._gap = self._gap or f"In the input, {cause}."

    def fail(self, status: Status, message: str) -> None:
        """Mark the result as not ok, which drops its metrics. The first failure is kept."""
        if self.facts.get("status", "skipped") == "skipped":
            self.facts.update(status=status, message=message.strip()[:2000] or status)

    def report(self, key: str, value: object) -> None:
        """Keep a value in the result's details, where it gets no verdict."""
        reported = self.details.setdefault("reported", {})
        finite = not isinstance(value, float) or math.isfinite(value)
        if value is not None and finite and (len(reported) < 1000 or key in reported):
            reported[key] = value

    def warn(self, message: str) -> None:
        if message not in self.warnings and len(self.warnings) < 50:
            self.warnings += (message,)

    def has(self, metric: str = TIME) -> bool:
        return metric in self._series

    def sample_count(self) -> int:
        return sum(len(p) for series in self._series.values() for p in series.processes.values())

    def result(self, stride: int = 1) -> Result:
        if self._gap and self._series:
            self.warn(self._gap)
        elif self._gap:
            self.fail("skipped", self._gap)
        failed = "status" in self.facts
        metrics = {} if failed else {n: _metric(s, stride) for n, s in self._series.items()}
        if not self.details.get("reported", True):
            del self.details["reported"]
        return Result(
            self.name, metrics=metrics, details=self.details, warnings=self.warnings, **self.facts
        )

    def _accepts(self, value: float, unit: str) -> bool:
        is_time = parse_unit(unit or self._source.options.unit or "s").kind == "time"
        if not (valid := abs(value) < 1e100 and (value >= 0 or not is_time)):
            self.no_value(f"{value:g}")
        return valid

    def _series_for(
        self, unit: str, metric: str | None, better: Better | None
    ) -> tuple[_Series, Unit, float] | None:
        options = self._source.options
        if not unit and not options.unit:
            self.warn(f"The time {_NO_UNIT}.")
            self._source.warn(f"a time {_NO_UNIT}")
        written = unit or options.unit or "s"
        parsed = parse_unit(written)
        direction = better or parsed.better or options.better
        if direction is None:
            self._source.warn(
                f"nothing says which way is better for {written[:80]!r}, so it gets no verdict; "
                "give --better lower or --better higher"
            )
            return None
        name = metric or metric_name(written)
        if name == TIME and parsed.kind != "time":
            name = metric_name(written)
        series = self._series.get(name)
        if series and conversion(parsed.name, series.unit) is None:
            series = self._series.get(name := f"{name} ({parsed.name})")
        if series is None:
            if len(self._series) >= limits.MAX_METRICS:
                raise limits.too_many_metrics(self.name)
            series = self._series[name] = _Series(parsed.name, direction)
        return series, parsed, conversion(parsed.name, series.unit) or 1.0


class RunBuilder:
    """Collects one run's benchmarks, by name, in the order of the input."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.entries: dict[str, ResultBuilder] = {}
        self._taken: dict[str, int] = {}
        self._logged: dict[str, list[tuple[str, float, str]] | None] = {}  # None once in a loop

    def entry(self, name: str) -> ResultBuilder:
        """Get or create the benchmark of this name, for formats in which rows are repeats."""
        if (entry := self.entries.get(name)) is None:
            limits.check_name(name)
            if len(self.entries) >= limits.MAX_RESULTS:
                raise limits.too_many_results()
            entry = self.entries[name] = ResultBuilder(name, self.source)
        return entry

    def new_entry(self, name: str) -> ResultBuilder:
        """Create a benchmark. If the name is taken it is numbered, as in `name #2`."""
        numbered = name
        while numbered in self.entries:
            self._taken[name] = self._taken.get(name, 1) + 1
            numbered = f"{name} #{self._taken[name]}"
        return self.entry(numbered)

    def add_logged(
        self, name: str, value: float, unit: str, spread: Mapping[str, float | None] | None = None
    ) -> ResultBuilder:
        """Add a log line's value. Repeated names are numbered; over ten become samples."""
        earlier = self._logged.setdefault(name, [])
        if earlier is not None and len(earlier) < _MOST_NUMBERED:
            entry = self.new_entry(name)
            entry.set_value(value, unit, spread=spread)
            earlier.append((entry.name, value, unit))
            return entry
        if earlier:
            self._logged[name] = None
            self.source.warn(
                f"a name that comes over {_MOST_NUMBERED} times was read as one benchmark's samples"
            )
            for numbered, _, _ in earlier:
                del self.entries[numbered]
            for _, sample, its_unit in earlier:
                self.entry(name).add(sample, its_unit)
        entry = self.entry(name)
        entry.add(value, unit)
        return entry

    def runs(self, **fields: Any) -> list[Run]:
        """One run with these fields of Run, or none if nothing was found."""
        entries = self.entries.values()
        stride = math.ceil(sum(entry.sample_count() for entry in entries) / MAX_SAMPLES) or 1
        if stride > 1:
            self.source.warn(
                f"there are over {MAX_SAMPLES:,} samples, so one in {stride} is kept; "
                "values come from all of them"
            )
        results = (entry.result(stride) for entry in entries)
        kept = tuple(r for r in results if r.metrics or r.details or r.status != "ok")
        return [Run(kept, **fields)] if kept else []


@lru_cache(maxsize=1024)
def metric_name(unit: str) -> str:
    """The default name of a metric in this unit."""
    parsed = parse_unit(unit)
    by_kind = {"rate": "throughput", "size": "memory"}.get(parsed.kind)
    return _METRIC_OF.get(magnitude(unit)[0]) or by_kind or parsed.name


def testbed_of(model: str) -> Testbed:
    """The testbed for the model of a GPU or CPU that a file names."""
    if not model:
        return UNKNOWN_TESTBED
    from perftrack.collect.machine.facts import slug

    return Testbed(slug(model[:200]))


def commit_hash(text: object) -> str | None:
    return text.lower() if isinstance(text, str) and _HASH.fullmatch(text) else None


def iso_time(value: object) -> str | None:
    """A date as `Run.started` holds it, from ISO 8601 or from milliseconds since 1970."""
    try:
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value / 1000, UTC).isoformat()
        parsed = datetime.fromisoformat(str(value))
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValueError, OverflowError, OSError):
        return None


def with_params(name: str, params: Mapping[str, object]) -> str:
    return "/".join([name, *(f"{key}={value}" for key, value in params.items())])


def _metric(series: _Series, stride: int) -> Metric:
    processes = series.processes
    value = series.value
    if value is None:
        value = median(median(process) for process in processes.values())
    lone = len(processes) == 1 and len(processes.get(None, ())) == 1
    samples = () if lone else tuple(tuple(process[::stride]) for process in processes.values())
    if series.scaled:
        value, samples = tidy(value), tuple(tuple(map(tidy, process)) for process in samples)
    known = {"spread": series.spread, "resolution": series.resolution}
    extra = {key: fact for key, fact in known.items() if fact}
    return Metric(series.unit, series.better, value, samples, extra)
