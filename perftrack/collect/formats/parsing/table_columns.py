"""Classify a table's columns as names, keys, values or notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from perftrack.collect.formats.parsing.numbers import is_number, unit_after
from perftrack.units import parse_unit


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ROLES = {
    "name": _words("benchmark name benchmark_name bench test test_name testcase case command"),
    "unit": _words("unit units time_unit"),
    "commit": _words("commit commit_hash commit_sha commit_id sha git_sha git_commit revision rev"),
    "process": _words("process process_id pid proc"),
    "testbed": _words("testbed"),
    "metric": _words("metric"),
    "better": _words("better"),
    "status": _words("status"),
    "message": _words("message"),
}
# Columns that count repeats or describe a row, and so are no part of a benchmark's name.
_COUNTERS = _words("run rep repeat repetition trial iteration iter sample round attempt")
_ASIDES = _words(
    "runs reps repeats repetitions trials iterations iters samples rounds date datetime timestamp "
    "started created updated note notes comment comments remark remarks description host author "
    "hostname user system branch speedup relative ratio efficiency error accuracy checksum unnamed "
    "outliers calls percent percentage"
)
_TIME_WORDS = _words("time times timing latency duration elapsed runtime walltime")
_MEMORY_WORDS = _words("mem memory rss peak alloc allocated heap usage used vram ram")
_RATE_WORDS = _words("throughput bandwidth score")
# A table that has several statistics of one thing is read by the first of these.
_CENTRES = ("median", "med", "p50", "mean", "avg", "average", "", "best", "min", "minimum")
_SPREAD = re.compile(
    r"std|stddev|stdev|dev|deviation|sd|var|variance|max|maximum|worst|p\d+|q[13]|iqr|cv|ci\d*|"
    r"stderr|sem|mad|err|error"
)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]{1,30})[)\]]")
_SLASHED = re.compile(r"([^\W_]+)(?:/|[ _]per[ _])([^\W_]+)$")
_REPEAT = re.compile(rf"(?:{'|'.join(sorted(_COUNTERS))})_?\d+")


@dataclass(frozen=True, slots=True)
class ValueColumn:
    """A column of figures. Its stem is the heading without the unit and the statistic."""

    index: int
    stem: str
    unit: str = ""
    statistic: str = ""


@dataclass(slots=True)
class ColumnRoles:
    roles: dict[str, int] = field(default_factory=dict)
    measures: list[ValueColumn] = field(default_factory=list)
    spreads: list[ValueColumn] = field(default_factory=list)
    work: dict[str, int] = field(default_factory=dict)
    others: list[int] = field(default_factory=list)  # neither figures nor known: perhaps keys
    counted: bool = False  # whether some column counts repeats


def classify(header: Sequence[str], rows: Sequence[Sequence[str]], unit_given: bool) -> ColumnRoles:
    columns = ColumnRoles()
    figures: list[ValueColumn] = []
    for index, heading in enumerate(header):
        words = _split(heading)
        key = "_".join(words)
        cells = [row[index].strip() for row in rows if row[index].strip()]
        numeric = sum(map(is_number, cells)) * 2 >= len(cells)
        role = next((role for role, names in _ROLES.items() if key in names), None)
        if role == "name" and key == "benchmark" and role in columns.roles:
            columns.others.append(columns.roles.pop(role))
        if role and role not in columns.roles:
            columns.roles[role] = index
        elif key in ("flops", "bytes") and "name" in columns.roles:
            columns.work[key] = index
        elif not key:
            # An unnamed first column holds names, or else the row numbers that pandas writes.
            columns.others += [index] if index == 0 and not numeric else []
        elif _COUNTERS.intersection(words) and set(words) <= {*_COUNTERS, "id", "no", "number"}:
            columns.counted = True
        elif key == "score" and "unit" in map(str.lower, header):
            figures.append(ValueColumn(index, ""))
        elif (numeric or key == "value") and (measure := _measure(index, heading, cells)):
            figures.append(measure)
        elif not _ASIDES.intersection(words) and not _TIME_WORDS.intersection(words):
            columns.others.append(index)
    if not figures and (unit_given or "unit" in columns.roles):
        figures = _unnamed(header, rows, columns)
    _choose(figures, columns)
    return columns


def _split(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", heading[:200])
    return re.findall(r"[^\W_]+", spaced.lower())


def _measure(index: int, heading: str, cells: Sequence[str]) -> ValueColumn | None:
    rest, unit = _unit_in(heading[:200].strip())
    words = _split(rest)
    statistic = next((w for w in words if _SPREAD.fullmatch(w)), "") or next(
        (w for w in words if w in _CENTRES), ""
    )
    stem = "_".join(w for w in words if w not in _CENTRES and not _SPREAD.fullmatch(w))
    if _REPEAT.fullmatch(stem):
        return ValueColumn(index, "", unit)
    if stem in ("value", "result", "measurement"):
        return ValueColumn(index, "", unit, statistic)
    kind = parse_unit(unit or (unit_after(cells[0]) if cells else "")).kind
    if kind in ("time", "rate") or (kind == "size" and _MEMORY_WORDS.intersection(words)):
        settings = {"timeout", "limit", "clock", "frequency", "interval", "budget"}
        return None if settings.intersection(words) else ValueColumn(index, stem, unit, statistic)
    if _RATE_WORDS.intersection(words) and statistic != "error":
        return ValueColumn(index, stem, unit or stem, statistic)
    timed = _TIME_WORDS.intersection(words) and not {"stamp", "steps", "date"}.intersection(words)
    if unit == "%" or not (timed or (statistic not in ("", "error") and not stem)):
        return None
    return ValueColumn(index, stem, unit, statistic)


def _unit_in(heading: str) -> tuple[str, str]:
    """A heading without its unit, and the unit: `Time (ms)`, `time_ms`, `MB/s`, `time in ms`."""
    if found := _BRACKETED.search(heading):
        unit = found[1].strip().removeprefix("in ")
        if parse_unit(unit).kind != "other" or unit == "%":
            return heading[: found.start()] + heading[found.end() :], unit
    if found := _SLASHED.search(heading):
        if found[1].lower() in _TIME_WORDS and parse_unit(found[2]).kind == "time":
            return heading[: found.end(1)], found[2]  # a physicist's `time/ms`
        if parse_unit(unit := f"{found[1]}/{found[2]}").kind != "other":
            return heading[: found.start()], unit
    words = _split(heading)
    if len(words) > 1 and words[-1] in ("s", "sec"):
        amount = words[-2]
        if parse_unit(amount).kind == "size" or amount in ("ops", "tokens", "items", "gflop"):
            return " ".join(words[:-2]), f"{amount}/s"
    for position in reversed(range(len(words))):
        word = words[position]
        # These are a statistic, or the dimensions of a convolution, more often than units.
        if word in ("min", "h", "b") or (
            word == "s" and (position == 0 or position < len(words) - 1)
        ):
            continue
        if parse_unit(word).kind in ("time", "rate", "size"):
            rest = [w for w in words[:position] + words[position + 1 :] if w != "in"]
            return " ".join(rest), word
    return heading, ""


def _unnamed(
    header: Sequence[str], rows: Sequence[Sequence[str]], columns: ColumnRoles
) -> list[ValueColumn]:
    """Where no heading says what is measured: the columns of numbers after the keys."""
    numeric = [i for i in columns.others if all(is_number(r[i]) for r in rows if r[i].strip())]
    fractional = [i for i in numeric if any(is_fractional(row[i]) for row in rows)]
    first_key = None if "name" in columns.roles else next(iter(columns.others), None)
    chosen = [index for index in fractional or numeric if index != first_key]
    columns.others = [index for index in columns.others if index not in chosen]
    return [ValueColumn(index, header[index].strip()) for index in chosen]


def is_fractional(cell: str) -> bool:
    return is_number(cell) and bool(re.search(r"[.,](?!\d{3}(?:[.,]|$))0*[1-9]|\.0*[1-9]", cell))


def _choose(figures: list[ValueColumn], columns: ColumnRoles) -> None:
    """Of the statistics of one thing, one is its value and the rest are its spread."""

    def thing(measure: ValueColumn) -> tuple[str, bool]:
        generic = measure.stem in _TIME_WORDS
        return "" if generic else measure.stem, parse_unit(measure.unit or "s").kind == "time"

    def rank(measure: ValueColumn) -> int:
        return _CENTRES.index(measure.statistic) if measure.statistic in _CENTRES else len(_CENTRES)

    best: dict[tuple[str, bool], int] = {}
    for measure in figures:
        best[thing(measure)] = min(rank(measure), best.get(thing(measure), len(_CENTRES) - 1))
    for measure in figures:
        chosen = rank(measure) == best[thing(measure)]
        (columns.measures if chosen else columns.spreads).append(measure)
    if not columns.measures:
        columns.measures, columns.spreads = columns.spreads[:1], columns.spreads[1:]
