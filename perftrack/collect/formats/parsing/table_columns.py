"""Classify a table's columns as names, keys, values or notes.

A name must not depend on a measured value, so a column of numbers joins the name for its heading
or its place: settings stand before what was measured. It is never for the digits in one cell.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from perftrack.collect.formats.parsing.numbers import is_number, unit_after
from perftrack.errors import PerftrackError
from perftrack.units import Kind, parse_unit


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
    "outliers calls percent percentage comparisons swaps misses faults allocs allocations cycles "
    "instructions errors loss residual gen0 gen1 gen2 rank"
)
_SETTINGS = _words(
    "b c d e f g h i j k l m n p q r s t w x y z alpha beta density sparsity scale level depth "
    "size sizes length len dim dims dimension width height rows cols columns elements items count "
    "num number nb no of batch bs seq sequence ctx context tokens head heads hidden channels "
    "block blocks tile chunk buffer stride grid stages warps threads thread cores procs processes "
    "workers ranks nodes gpus jobs clients concurrency matrix vector array input problem data "
    "model layers bits bytes kb mb gb kib mib gib param parameter id version"
)
# A column under one of these headings is a status, if its cells are such as PASS.
_CHECKS = _words("verified verify correct correctness passed check valid validation ok success")
NO_VALUE = re.compile(
    r"(?:[-–—?]*+|n/?a|null|none|nil|[-+]?nan(?:\(ind\))?|[-+]?inf(?:inity)?|∞|#[\w/]++[!?]?"
    r"|oom|err(?:or)?|fail(?:ed)?|time ?out|dnf|skip(?:ped)?|crash(?:ed)?)(?: [a-zµ]{1,3})?",
    re.IGNORECASE,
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
_FRACTION = re.compile(r"[.,](?!\d{3}(?:[.,]|$))0*[1-9]|\.0*[1-9]")
_REPEAT = re.compile(rf"(?:{'|'.join(sorted(_COUNTERS))})_?\d+")


@dataclass(frozen=True, slots=True)
class ValueColumn:
    """A column of figures. Its stem is the heading without the unit and the statistic."""

    index: int
    stem: str
    unit: str = ""
    statistic: str = ""
    kind: Kind = "time"  # by the heading's unit, else the cells'


@dataclass(slots=True)
class ColumnRoles:
    roles: dict[str, int] = field(default_factory=dict)
    measures: list[ValueColumn] = field(default_factory=list)
    spreads: list[ValueColumn] = field(default_factory=list)
    work: dict[str, int] = field(default_factory=dict)
    others: list[int] = field(default_factory=list)  # neither figures nor known: perhaps keys
    ambiguous: list[int] = field(default_factory=list)  # others that may be figures
    counters: list[int] = field(default_factory=list)  # columns that count repeats


Rows = Sequence[Sequence[str]]


def classify(
    header: Sequence[str], rows: Rows, unit_given: bool, keys: Sequence[str] = ()
) -> ColumnRoles:
    """`keys` are the headings that the user has named as key columns."""
    columns = ColumnRoles()
    figures: list[ValueColumn] = []
    for index, heading in enumerate(header):
        words = _split(heading)
        key = "_".join(words)
        cells = _cells(rows, index)
        numeric = _is_numeric(rows, index)
        role = next((role for role, names in _ROLES.items() if key in names), None)
        if key in _CHECKS and not numeric:
            role = "status"
        if role != "name" and label_of(heading) in map(label_of, keys):
            columns.others.append(index)
            continue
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
            columns.counters.append(index)
        elif key == "score" and "unit" in map(str.lower, header):
            figures.append(ValueColumn(index, ""))
        elif (numeric or key == "value") and (measure := _measure(index, heading, cells)):
            figures.append(measure)
        elif not _ASIDES.intersection(words) and not _TIME_WORDS.intersection(words):
            columns.others.append(index)
    if not figures and (unit_given or "unit" in columns.roles):
        figures = _unnamed(header, rows, columns, keys)
    _choose(figures, columns)
    return columns


def choose_keys(
    header: Sequence[str], rows: Rows, columns: ColumnRoles, named: Sequence[str]
) -> tuple[list[int], list[int]]:
    """The columns that belong in a name, and the columns of numbers that go unused."""
    if named:
        return [i for i in columns.others if label_of(header[i]) in map(label_of, named)], []
    for index in columns.ambiguous:
        raise _ambiguous(header, [other for other in columns.others if other < index], index)
    # In the plain table, rows of one name are samples unless a column tells them apart.
    plain = "name" in columns.roles and "unit" in columns.roles
    first_value = min(measure.index for measure in columns.measures)
    keys, doubtful, unused = [], [], []
    for index in columns.others:
        text = not _is_numeric(rows, index)
        known = text or not _SETTINGS.isdisjoint(_split(header[index]))
        placed = index < first_value
        if not plain and (text or ((known or placed) and _is_whole(rows, index))):
            keys.append(index)
        else:
            doubtful.append((index, known, placed and not plain and not columns.counters))
    for index, known, placed in doubtful:
        given = [*keys, *columns.roles.values()]
        counted = given + ([] if known else columns.counters)
        if _distinct(rows, [*counted, index]) == _distinct(rows, counted):
            unused += [] if known else [index]
        elif known or placed or _recurs(rows, index):
            keys.append(index)
        elif plain or columns.counters:
            unused.append(index)
        else:
            raise _ambiguous(header, keys, index)
    return sorted(keys), unused


def label_of(heading: str) -> str:
    """A key column's name in a benchmark's name."""
    return "_".join(heading.lower().split())


def _ambiguous(header: Sequence[str], keys: Sequence[int], index: int) -> PerftrackError:
    heading = header[index].strip()[:60]
    example = ",".join(header[key].strip()[:60] for key in sorted([*keys, index]))
    return PerftrackError(
        f"rows differ in the column {heading!r}, which could be a setting or a measurement",
        f"name the key columns, as in --keys {shlex.quote(example)}",
    )


def _cells(rows: Rows, index: int) -> list[str]:
    return [cell for row in rows if not NO_VALUE.fullmatch(cell := row[index].strip())]


def _is_numeric(rows: Rows, index: int) -> bool:
    """A column with no value at all counts too: every measurement in it may have failed."""
    cells = _cells(rows, index)
    return sum(map(is_number, cells)) * 2 >= len(cells)


def _is_whole(rows: Rows, index: int) -> bool:
    return not any(is_number(cell) and _FRACTION.search(cell) for cell in _cells(rows, index))


def _distinct(rows: Rows, indices: Sequence[int]) -> int:
    return len({tuple(row[index].strip() for index in indices) for row in rows})


def _recurs(rows: Rows, index: int) -> bool:
    """A setting's values come back in other rows, where a measurement's differ in each."""
    return _distinct(rows, [index]) * 2 <= len(rows)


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
    written = unit or next(filter(None, map(unit_after, cells)), "")
    kind = parse_unit(written).kind
    if not written and _MEMORY_WORDS.intersection(words) and not cells:
        kind = "size"  # every cell is a dash
    column = ValueColumn(
        index, stem, unit, statistic, kind if written or kind == "size" else "time"
    )
    if _REPEAT.fullmatch(stem):
        return replace(column, stem="", statistic="")
    if stem in ("value", "result", "measurement"):
        return replace(column, stem="")
    if kind in ("time", "rate") or (kind == "size" and _MEMORY_WORDS.intersection(words)):
        settings = {"timeout", "limit", "clock", "frequency", "interval", "budget"}
        return None if settings.intersection(words) else column
    if _RATE_WORDS.intersection(words) and statistic != "error":
        return replace(column, unit=unit or stem, kind=kind)
    timed = _TIME_WORDS.intersection(words) and not {"stamp", "steps", "date"}.intersection(words)
    if unit == "%" or not (timed or (statistic not in ("", "error") and not stem)):
        return None
    return column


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
    header: Sequence[str], rows: Rows, columns: ColumnRoles, keys: Sequence[str]
) -> list[ValueColumn]:
    """Where no heading says what is measured: the columns of numbers after the keys."""
    chosen: list[int] = []
    numeric = [index for index in columns.others if _is_numeric(rows, index)]
    settings = [index for index in numeric if _SETTINGS.issuperset(_split(header[index]))]
    for index in numeric:
        before = [
            index for index in columns.others[: columns.others.index(index)] if index not in chosen
        ]
        told_apart = _distinct(rows, [*columns.roles.values(), *columns.counters, *before]) == len(
            rows
        )
        first = "name" not in columns.roles and index == columns.others[0]
        if keys:
            is_key = label_of(header[index]) in map(label_of, keys)
        elif not chosen and index == numeric[-1]:
            is_key = first
        elif index in settings:
            is_key = first or _is_whole(rows, index) or (not chosen and _recurs(rows, index))
        elif first and (not settings or _is_whole(rows, index)):
            is_key = True
            columns.ambiguous += [] if _is_whole(rows, index) or _recurs(rows, index) else [index]
        else:
            is_key = not (first or chosen or told_apart) and _is_whole(rows, index)
            columns.ambiguous += [index] if is_key and not _recurs(rows, index) else []
        chosen += [] if is_key else [index]
    columns.others = [index for index in columns.others if index not in chosen]
    return [ValueColumn(index, header[index].strip()) for index in chosen]


def _choose(figures: list[ValueColumn], columns: ColumnRoles) -> None:
    """Of the statistics of one thing, one is its value and the rest are its spread."""

    def thing(measure: ValueColumn) -> tuple[str, bool]:
        generic = measure.stem in _TIME_WORDS
        return "" if generic else measure.stem, measure.kind == "time"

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
