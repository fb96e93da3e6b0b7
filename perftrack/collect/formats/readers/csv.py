"""CSV and Markdown tables: plain `benchmark,value,unit`, key columns, or a wide table."""

from collections import Counter
from collections.abc import Callable
from itertools import islice
from operator import itemgetter
from typing import cast, get_args

from perftrack.collect.formats.options import MAX_RESULTS
from perftrack.collect.formats.parsing.builders import ResultBuilder, RunBuilder, commit_hash
from perftrack.collect.formats.parsing.numbers import (
    NumberParser,
    canonical_number,
    decimal_mark,
    is_number,
)
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.parsing.table_columns import ValueColumn, is_fractional
from perftrack.collect.formats.parsing.table_layout import (
    TableLayout,
    find_layout,
    is_blank,
    is_padded,
    split_rows,
)
from perftrack.document import COMMIT
from perftrack.errors import PerftrackError
from perftrack.model import UNKNOWN_TESTBED, Run, Status, Testbed
from perftrack.units import Better, parse_unit

_NO_FIGURE = frozenset({"", "-", "--", "—", "–", "n/a", "na", "#n/a", "null", "none", "nan"})
_STATUSES: dict[str, Status] = {
    **{status: status for status in get_args(Status)},
    **dict.fromkeys(("", "pass", "passed", "success", "done", "true"), "ok"),
    **dict.fromkeys(("fail", "failed", "failure", "error", "oom", "false"), "crashed"),
    "skip": "skipped",
    "incorrect": "wrong",
}
_TOTALS = ("total", "totals", "grand total", "sum:", "total:")
_MOST_REMEMBERED = 50_000

# Where a column's figure goes: the column, then the entry and the arguments of its `add`.
_Target = tuple[int, ResultBuilder, str, str | None, Better | None, str | None]


def read_text(source: Source) -> list[Run]:
    layout = find_layout(source, bool(source.options.unit))
    if layout is None:
        unsaid = find_layout(source, True, most_lines=20)
        if unsaid and unsaid.skip == 1 and len(unsaid.first_rows) > 1:
            source.warn(
                "it looks like a table, but no heading names a time or a unit; if its figures "
                "are measurements, give their unit with --unit"
            )
        return []
    table = _RowReader(source, layout)
    width = len(layout.header)
    headings = [heading.strip().lower() for heading in layout.header]
    lines = islice(source.lines(layout.cleaned), layout.skip, None)
    note = start = 0
    for row in split_rows(lines, layout.delimiter, table.padded):
        first, start = start or source.line, source.line + 1
        try:
            if note or len(row) != width:
                raise PerftrackError(_misshapen(row, width, layout.delimiter))
            table.take(row)
        except PerftrackError:
            # Only now is it worth asking whether this is a row at all.
            cells = [cell.strip().lstrip("\ufeff").lower() for cell in row]
            if is_blank(row) or cells[:width] == headings or cells[0].startswith("#"):
                continue
            if "\n" in row[-1] and len(row) < width:
                source.line = first
                raise PerftrackError("a quote opens here and is never closed") from None
            if source.truncated() and table.runs and table.is_unfinished(row):
                source.warn(f"line {source.line} is truncated and was left out")
            elif not any(cells[1:]):
                note = note or source.line
            elif note:
                source.line = note
                raise PerftrackError("the row has a name and no figure") from None
            elif len(row) > width and not any(cells[width:]):
                table.take(row[:width])
            elif table.last_needed < len(row) < width:
                table.take(row + [""] * (width - len(row)))
            else:
                raise
    if not table.runs and not note:
        source.warn("the table has its headings and no rows")
    if note:
        source.warn(f"the text from line {note} on is not part of the table and was left out")
    return [
        run
        for (commit, testbed), results in table.runs.items()
        for run in results.runs(
            commit=table.longest.get(commit) or commit or None,
            testbed=Testbed(testbed) if testbed else UNKNOWN_TESTBED,
        )
    ]


def _misshapen(row: list[str], width: int, delimiter: str) -> str:
    cause = f"the row has {len(row)} cells, and the heading has {width}"
    if delimiter == "," and len(row) > width:
        return f"{cause}; a name or figure with a comma in it needs quotes"
    return cause


class _RowReader:
    """Turns rows into results, one set for each commit and testbed."""

    def __init__(self, source: Source, layout: TableLayout) -> None:
        self.source, self.header, self.columns = source, layout.header, layout.columns
        self.padded = is_padded(layout.header)
        self.roles = dict(layout.columns.roles)
        if "status" in self.roles:
            statuses = {row[self.roles["status"]].strip().lower() for row in layout.first_rows}
            if statuses.isdisjoint(_STATUSES):
                del self.roles["status"]
        self.keys = _keys(layout)
        self.labels = {i: "_".join(self.header[i].lower().split()) for i in self.keys}
        self.numbers = _numbers(source, layout)
        self.runs: dict[tuple[str, str], RunBuilder] = {}
        self.longest: dict[str, str] = {}  # of each hash in `runs`, its longest spelling
        self.alike: dict[str, list[str]] = {}  # those hashes, by how they begin
        self.targets: dict[object, list[_Target]] = {}
        telling = [*self.keys, *self.roles.values()]
        self.identify: Callable[[list[str]], object] = itemgetter(*telling) if telling else len
        self.number = _with_comma if self.numbers.mark == "comma" else float
        measures = layout.columns.measures
        self.last_needed = max(
            [*self.keys, *(m.index for m in measures), self.roles.get("unit", 0)]
        )
        # Each column of times in a wide table is a benchmark; other figures are its metrics.
        kinds = [parse_unit(m.unit or "s").kind for m in measures]
        stems = Counter(
            kind for _, kind in {(m.stem, k) for m, k in zip(measures, kinds, strict=True)}
        )
        unnamed = "name" not in self.roles and not self.keys
        self.measures = [
            (m, m.stem if stems[kind] > 1 or unnamed else "")
            for m, kind in zip(measures, kinds, strict=True)
        ]

    def is_unfinished(self, row: list[str]) -> bool:
        last = len(self.header) - 1
        if len(row) != last + 1:
            return len(row) <= last
        return not row[last] or (self.roles.get("unit") == last and len(row[last]) < 3)

    def take(self, row: list[str]) -> None:
        """Most rows of a long table repeat an earlier one in all but their figures."""
        if (targets := self.targets.get(self.identify(row))) is None:
            return self._take_new(row)
        try:
            values = [self.number(row[target[0]]) for target in targets]
        except ValueError:
            return self._take_new(row)
        if not 0 <= sum(values) < 1e100:
            return self._take_new(row)
        for value, (_, entry, unit, metric, better, process) in zip(values, targets, strict=True):
            entry.add(value, unit, metric, better, process)
        return None

    def _take_new(self, row: list[str]) -> None:
        said = {role: row[index].strip() for role, index in self.roles.items()}
        status = _STATUSES.get(said["status"].lower(), "crashed") if "status" in said else "ok"
        figures = [
            (measure, suffix, self.numbers.read(cell))
            for measure, suffix in (self.measures if status == "ok" else ())
            if (cell := row[measure.index]).strip().lower() not in _NO_FIGURE
        ]
        if status == "ok" and not figures:
            cell = row[self.measures[0][0].index].strip()
            if cell.lower() in ("", "nan") and (len(self.measures) == 1 or not any(row[1:])):
                raise PerftrackError(
                    f"{cell!r} is not a number" if cell else "the figure is missing"
                )
            if is_blank(row):
                return
            status = "skipped"
        name = row[self.roles["name"]] if "name" in said else ""
        name = name.strip() if self.padded else name
        if "name" in said and not name.strip():
            raise PerftrackError("the benchmark's name is missing")
        if "unit" in said and not said["unit"] and self.source.truncated() and self.runs:
            raise PerftrackError("the unit is missing")
        if row[0].lower() in _TOTALS and not said.get("unit"):
            if not all(row):
                self.source.warn(f"line {self.source.line} is a total and was left out")
                return
            self.source.warn(f"line {self.source.line} may be a total, and was read as a benchmark")
        if self.keys:
            name = "/".join(filter(None, [name, *(self._key(row, index) for index in self.keys)]))
        results = self._results(said.get("commit", ""), said.get("testbed", ""))
        if status != "ok":
            message = said.get("message") or said.get("status") or "The table gives no figure."
            results.entry(name or "time").fail(status, message)
        targets: list[_Target] = []
        for measure, suffix, (value, written) in figures:
            unit = written or measure.unit or said.get("unit", "")
            better = self._better(unit, said.get("better", ""))
            full = f"{name}/{suffix}" if name and suffix else name or suffix or "time"
            entry = results.entry(full)
            if (self.keys or self.columns.work or self.columns.spreads) and not entry.has():
                self._describe(entry, row, measure)
            how = unit, said.get("metric") or None, better, said.get("process") or None
            entry.add(value, *how)
            targets += [] if written else [(measure.index, entry, *how)]
        if len(targets) == len(self.measures) and len(self.targets) < _MOST_REMEMBERED:
            self.targets[self.identify(row)] = targets

    def _key(self, row: list[str], index: int) -> str:
        cell = row[index].strip()
        if not cell[:1].isdigit():
            return cell
        return f"{self.labels[index]}={canonical_number(cell, self.numbers.mark)}"

    def _results(self, commit: str, testbed: str) -> RunBuilder:
        commit = self._first_spelling(commit)
        if (results := self.runs.get((commit, testbed))) is None:
            if commit and not COMMIT.fullmatch(commit):
                raise PerftrackError(f"{commit[:60]!r} is not a commit")
            if len(self.runs) >= MAX_RESULTS:
                raise PerftrackError(f"there are more than the limit of {MAX_RESULTS:,} commits")
            results = self.runs[commit, testbed] = RunBuilder(self.source)
        return results

    def _first_spelling(self, commit: str) -> str:
        """A table may give one hash short in some rows and in full in others."""
        if not (spelt := commit_hash(commit)):
            return commit
        alike = self.alike.setdefault(spelt[:7], [])
        for first in alike:
            if spelt.startswith(known := self.longest[first]) or known.startswith(spelt):
                self.longest[first] = max(known, spelt, key=len)
                return first
        alike.append(spelt)
        self.longest[spelt] = spelt
        return spelt

    def _better(self, unit: str, said: str) -> Better | None:
        if said:
            if said.lower() not in get_args(Better):
                raise PerftrackError(f"better must be lower or higher, not {said[:60]!r}")
            return cast(Better, said.lower())
        options = self.source.options
        if parse_unit(unit or options.unit or "s").better or options.better:
            return None
        if len(self.measures) > 1:
            return None  # the other columns still give results; this one is kept, with a warning
        raise PerftrackError(
            f"the unit {(unit or options.unit or '')[:60]!r} is unknown, so nothing says which way "
            "is better; correct it, or give --better lower or --better higher"
        )

    def _describe(self, entry: ResultBuilder, row: list[str], measure: ValueColumn) -> None:
        if self.keys:
            entry.facts["params"] = {
                self.labels[i]: canonical_number(row[i].strip(), self.numbers.mark)
                for i in self.keys
            }
        work = {k: row[index] for k, index in self.columns.work.items() if is_number(row[index])}
        if work:
            entry.facts["work"] = {key: self.numbers.read(cell)[0] for key, cell in work.items()}
        for spread in self.columns.spreads:
            if spread.stem in (measure.stem, "") and is_number(cell := row[spread.index]):
                entry.report(self.header[spread.index].strip(), self.numbers.read(cell)[0])


def _with_comma(cell: str) -> float:
    return float(cell.replace(".", "?").replace(",", "."))


def _keys(layout: TableLayout) -> list[int]:
    """The columns that belong in a name. Doubtful ones do only where they tell rows apart."""
    columns, rows = layout.columns, layout.first_rows
    plain = "name" in columns.roles and "unit" in columns.roles
    doubtful = [i for i in columns.others if plain or any(is_fractional(row[i]) for row in rows)]
    keys = [index for index in columns.others if index not in doubtful]

    def distinct(indices: list[int]) -> int:
        indices = [*indices, *columns.roles.values()]
        return len({tuple(row[index].strip() for index in indices) for row in rows})

    for index in doubtful:
        # A setting comes back in other rows; a second measurement is different in each.
        measured = len({row[index] for row in rows}) == len(rows) and (plain or columns.counted)
        measured = measured and any(is_fractional(row[index]) for row in rows)
        if not measured and distinct([*keys, index]) > distinct(keys):
            keys.append(index)
    return sorted(keys)


def _numbers(source: Source, layout: TableLayout) -> NumberParser:
    figures = [*layout.columns.measures, *layout.columns.spreads]
    cells = [row[measure.index] for row in layout.first_rows for measure in figures]
    mark = source.options.decimal or decimal_mark(cells)
    doubtful = next((c for c in cells if is_number(c) and ("," in c or "." in c)), None)
    if mark is None and doubtful and layout.delimiter == ";":
        mark = "comma" if "," in doubtful else "point"
        other = "point" if mark == "comma" else "comma"
        source.warn(
            f"{doubtful.strip()!r} was read with a decimal {mark}; if that separates thousands, "
            f"give --decimal {other}"
        )
    return NumberParser(mark)
