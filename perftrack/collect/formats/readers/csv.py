"""CSV and Markdown tables: plain `benchmark,value,unit`, key columns, or a wide table."""

from collections import Counter
from collections.abc import Callable
from operator import itemgetter
from typing import cast, get_args

from perftrack import limits
from perftrack.collect.formats.parsing.builders import ResultBuilder, RunBuilder, commit_hash
from perftrack.collect.formats.parsing.delimited import is_blank
from perftrack.collect.formats.parsing.numbers import (
    NotANumber,
    NumberParser,
    canonical_number,
    decimal_mark,
    is_number,
)
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.parsing.table_columns import (
    NO_VALUE,
    ValueColumn,
    choose_keys,
    label_of,
)
from perftrack.collect.formats.parsing.table_layout import TableFinder, TableLayout
from perftrack.document import COMMIT
from perftrack.errors import PerftrackError
from perftrack.model import UNKNOWN_TESTBED, Run, Status, Testbed
from perftrack.units import Better, parse_unit

_INVISIBLE = "\xa0\u202f\u200b\ufeff"
_FIRST_TABLE_WITHIN = 2000  # lines
_STATUSES: dict[str, Status] = {
    **{status: status for status in get_args(Status)},
    **dict.fromkeys(("", "pass", "passed", "success", "done", "true", "yes"), "ok"),
    **dict.fromkeys(("fail", "failed", "failure", "error", "oom", "false"), "crashed"),
    "skip": "skipped",
    "incorrect": "wrong",
}
_TOTALS = ("total", "totals", "grand total", "sum:", "total:")
_MOST_REMEMBERED = 50_000

# Where a column's figure goes: the column, then the entry and the arguments of its `add`.
_Target = tuple[int, ResultBuilder, str, str | None, Better | None, str | None]


def read_text(source: Source) -> list[Run]:
    finder = TableFinder(source, bool(source.options.unit))
    runs = _Runs(source)
    unseen = {label_of(key): key for key in source.options.keys}
    if not (layout := finder.next_table(_FIRST_TABLE_WITHIN)):
        unsaid = TableFinder(source, True).next_table(1)
        if unsaid and len(unsaid.first_rows) > 1:
            source.warn(
                "it looks like a table, but no heading names a time or a unit; if its figures "
                "are measurements, give their unit with --unit"
            )
        source.unread.clear()  # the reader of logs comes next
        return []
    while layout:
        for heading in layout.header:
            unseen.pop(label_of(heading), None)
        layout = _RowReader(runs, layout).read(finder)
    if unseen:
        source.line = 0
        raise PerftrackError(
            f"--keys names {min(unseen.values())!r}, but no column has that heading"
        )
    if not runs.builders:
        source.warn("the table has its headings and no rows")
    return [
        run
        for (commit, testbed), results in runs.builders.items()
        for run in results.runs(
            commit=runs.longest.get(commit) or commit or None,
            testbed=Testbed(testbed) if testbed else UNKNOWN_TESTBED,
        )
    ]


class _Runs:
    """A run for each commit and testbed that the file's tables name."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.builders: dict[tuple[str, str], RunBuilder] = {}
        self.longest: dict[str, str] = {}  # of each hash in `builders`, its longest spelling
        self.alike: dict[str, list[str]] = {}  # those hashes, by how they begin

    def builder(self, commit: str, testbed: str) -> RunBuilder:
        commit = self._first_spelling(commit)
        if (results := self.builders.get((commit, testbed))) is None:
            if commit and not COMMIT.fullmatch(commit):
                raise PerftrackError(f"{commit[:60]!r} is not a commit")
            if len(self.builders) >= (most := limits.MAX_RESULTS):
                raise PerftrackError(f"there are more than the limit of {most:,} commits")
            results = self.builders[commit, testbed] = RunBuilder(self.source)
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


class _RowReader:
    """Turns the rows of one table into results."""

    def __init__(self, runs: _Runs, layout: TableLayout) -> None:
        self.runs, self.source = runs, runs.source
        self.header, self.columns, self.dialect = layout.header, layout.columns, layout.dialect
        self.roles = dict(layout.columns.roles)
        if "status" in self.roles:
            statuses = {row[self.roles["status"]].strip().lower() for row in layout.first_rows}
            if statuses.isdisjoint(_STATUSES):
                del self.roles["status"]
        rows, measures = layout.first_rows, layout.columns.measures
        self.keys, unused = choose_keys(self.header, rows, self.columns, self.source.options.keys)
        self.labels = {index: label_of(self.header[index]) for index in self.keys}
        self.numbers = _numbers(self.source, layout)
        self.entries: dict[tuple[RunBuilder, str], ResultBuilder] = {}
        self.targets: dict[object, list[_Target]] = {}
        telling = [*self.keys, *self.roles.values()]
        self.identify: Callable[[list[str]], object] = itemgetter(*telling) if telling else len
        self.number = _with_comma if self.numbers.mark == "comma" else float
        self.last_needed = max(
            [*self.keys, *(m.index for m in measures), self.roles.get("unit", 0)]
        )
        # Each column of times in a wide table is a benchmark; other figures are its metrics.
        stems = Counter(kind for _, kind in {(m.stem, m.kind) for m in measures})
        unnamed = "name" not in self.roles and not self.keys
        self.measures = [(m, m.stem if stems[m.kind] > 1 or unnamed else "") for m in measures]
        if unnamed and len(rows) > 1 and "commit" not in self.roles:
            self.source.warn(
                "no column names the benchmarks, so the rows were read as repeats of one "
                "measurement; if a column tells them apart, name it with --keys"
            )
        if unused:
            listed = ", ".join(repr(self.header[index].strip()[:60]) for index in unused[:10])
            self.source.warn(
                f"the numbers under {listed} were not read; put a unit in a measurement's "
                "heading, or name the key columns with --keys"
            )

    def read(self, finder: TableFinder) -> TableLayout | None:
        """Read up to the next table, and return that."""
        width, headings = len(self.header), [*map(label_of, self.header)]
        last_row = note = 0  # line numbers
        start = self.source.line + 1
        for row in self.dialect.rows(finder):
            first, start = start, self.source.line + 1
            if len(row) == width and self._take_repeat(row):
                last_row = self.source.line
                continue
            if is_blank(row) or [label_of(c.lstrip("\ufeff")) for c in row[:width]] == headings:
                continue
            fits = self.last_needed < len(row) and not "".join(row[width:]).strip()
            cells = (row + [""] * width)[:width]
            values = [cells[measure.index].strip() for measure, _ in self.measures]
            apart = 0 < last_row < first - 1
            if not (fits and any(map(is_number, values))):
                shared = not set(filter(None, headings)).isdisjoint(map(label_of, row))
                if (apart or shared) and (layout := finder.table_here()):
                    return layout
                if self.dialect.markdown and (len(row) == 1 or finder.above_rule()):
                    self.source.skip("|".join(row))
                    return finder.next_table()
                if row[0].startswith("#"):
                    continue
            if "\n" in row[-1] and len(row) < width:
                self.source.line = first
                raise PerftrackError("a quote opens here and is never closed")
            if self.source.truncated() and last_row and (not fits or self._is_cut_short(cells)):
                self.source.warn(f"line {self.source.line} is truncated and was left out")
            elif fits and self._is_row(cells, values, apart):
                self._take(cells)
                last_row = self.source.line
            elif not fits and note <= last_row and any(map(is_number, row[1:])):
                raise PerftrackError(_misshapen(row, width, self.dialect.delimiter))
            else:
                if note <= last_row:
                    self.source.warn(f"the text at line {first} is not in a table and was left out")
                note = self.source.line
                self.source.skip(",".join(row))
                # It may be a section's title, after which a name is another benchmark.
                self.entries.clear()
                self.targets.clear()
        return None

    def _is_row(self, cells: list[str], values: list[str], apart: bool) -> bool:
        """Whether a line that has the table's shape is a row, and not a note or a title."""
        if any(map(is_number, values)):
            return True
        if any(cell.strip() for cell in cells[1:]):
            return not apart or all(map(NO_VALUE.fullmatch, values))
        return not apart and all(index == 0 for index in (*self.keys, *self.roles.values()))

    def _is_cut_short(self, cells: list[str]) -> bool:
        if self.last_needed < len(cells) - 1:
            return False
        if self.roles.get("unit") == self.last_needed:
            return len(cells[-1]) < 3 and not parse_unit(cells[-1]).better
        return not cells[-1] and len(self.measures) == 1

    def _take_repeat(self, row: list[str]) -> bool:
        """The fast path: most rows of a long table repeat an earlier one but for their values."""
        if (targets := self.targets.get(self.identify(row))) is None:
            return False
        try:
            values = [self.number(row[target[0]]) for target in targets]
        except ValueError:
            return False
        for value, (_, entry, unit, metric, better, process) in zip(values, targets, strict=True):
            entry.add(value, unit, metric, better, process)
        return True

    def _take(self, row: list[str]) -> None:
        said = {role: row[index].strip() for role, index in self.roles.items()}
        name = self._name(row[self.roles["name"]]) if "name" in said else ""
        if "name" in said and not name.strip():
            self.source.warn(f"line {self.source.line} has no benchmark's name and was left out")
            return
        if row[0].lower() in _TOTALS and not said.get("unit"):
            if not all(row):
                self.source.warn(f"line {self.source.line} is a total and was left out")
                return
            self.source.warn(f"line {self.source.line} may be a total, and was read as a benchmark")
        name = "/".join(filter(None, [name, *(self._key(row, index) for index in self.keys)]))
        results = self.runs.builder(said.get("commit", ""), said.get("testbed", ""))
        if (status := _STATUSES.get(said.get("status", "").lower(), "crashed")) != "ok":
            self._entry(results, name or "time").fail(status, said.get("message") or said["status"])
            return
        targets: list[_Target] = []
        for measure, suffix in self.measures:
            entry = self._entry(results, "/".join(filter(None, [name, suffix])) or "time")
            cell = row[measure.index].strip()
            if cell == "-" and measure.stem == "allocated":
                cell = "0 B"  # as BenchmarkDotNet writes it
            try:
                value, written = self.numbers.read(cell)
            except NotANumber:
                entry.no_value(cell)
                continue
            unit = written or measure.unit or said.get("unit", "")
            better = self._better(unit, said.get("better", ""))
            if (self.keys or self.columns.work or self.columns.spreads) and not entry.has():
                self._describe(entry, row, measure)
            how = unit, said.get("metric") or None, better, said.get("process") or None
            entry.add(value, *how)
            targets += [] if written else [(measure.index, entry, *how)]
        if len(targets) == len(self.measures) and len(self.targets) < _MOST_REMEMBERED:
            self.targets[self.identify(row)] = targets

    def _entry(self, results: RunBuilder, name: str) -> ResultBuilder:
        """Rows of one name are samples. In another table or section, it is another benchmark."""
        if (entry := self.entries.get((results, name))) is None:
            entry = self.entries[results, name] = results.new_entry(name)
            if entry.name != name:
                self.source.warn("a name that is in several tables is numbered in the file's order")
        return entry

    def _name(self, cell: str) -> str:
        bare = cell.strip(_INVISIBLE + " \t")
        pasted = not set(cell.replace(bare, "", 1)).isdisjoint(_INVISIBLE)
        return bare if self.dialect.padded or self.dialect.cleaned or pasted else cell

    def _key(self, row: list[str], index: int) -> str:
        cell = row[index].strip().strip(_INVISIBLE)
        if not cell[:1].isdigit():
            return cell
        return f"{self.labels[index]}={canonical_number(cell, self.numbers.mark)}"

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


def _misshapen(row: list[str], width: int, delimiter: str) -> str:
    cause = f"the row has {len(row)} cells, and the heading has {width}"
    if delimiter == "," and len(row) > width:
        return f"{cause}; a name or figure with a comma in it needs quotes"
    return cause


def _with_comma(cell: str) -> float:
    return float(cell.replace(".", "?").replace(",", "."))


def _numbers(source: Source, layout: TableLayout) -> NumberParser:
    figures = [*layout.columns.measures, *layout.columns.spreads]
    cells = [row[measure.index] for row in layout.first_rows for measure in figures]
    mark = source.options.decimal or decimal_mark(cells)
    doubtful = next((c for c in cells if is_number(c) and ("," in c or "." in c)), None)
    if mark is None and doubtful and layout.dialect.delimiter == ";":
        mark = "comma" if "," in doubtful else "point"
        other = "point" if mark == "comma" else "comma"
        source.warn(
            f"{doubtful.strip()!r} was read with a decimal {mark}; if that separates thousands, "
            f"give --decimal {other}"
        )
    return NumberParser(mark)
