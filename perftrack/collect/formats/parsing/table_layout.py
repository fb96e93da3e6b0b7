"""Find the tables in a file: each one's heading, delimiter and columns."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from perftrack.collect.formats.parsing.cleaning import without_colours
from perftrack.collect.formats.parsing.delimited import DELIMITERS, is_blank, split_row, split_rows
from perftrack.collect.formats.parsing.numbers import is_number, unit_after
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.parsing.table_columns import ColumnRoles, classify
from perftrack.units import parse_unit

_MOST_COLUMNS = 2000
_SAMPLE_LINES = 2000  # that are looked at to tell what the columns hold
_DELIMITER = re.compile(f"[{DELIMITERS}]")
_CELL_OF_DIGITS = re.compile(
    r'(?:^|[,;\t|])[ "\'*]{0,40}+[-+−]?[\d.][^,;\t|()\[\]]{0,60}+(?:$|[,;\t|])'
)
_MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*-)[ |:+-]++")
_MARKDOWN_ROW = re.compile(r"\|.*\d\.\d")
_OUTER_BARS = re.compile(r"^ *+\||(?<!\\)\| *+$")
_BAR = re.compile(r"(?<!\\)\|")

Line = tuple[str, str]  # as it is written, and without time stamps and markup


@dataclass(frozen=True, slots=True)
class Dialect:
    delimiter: str
    markdown: bool
    padded: bool  # whether spaces around a cell are only there to align it
    cleaned: bool  # whether the table only shows once time stamps are off

    def rows(self, lines: Iterable[Line]) -> Iterator[list[str]]:
        """Names are kept letter for letter, unless the heading itself needed cleaning."""
        texts = (line[self.cleaned] for line in lines)
        if not self.markdown:
            return split_rows(texts, self.delimiter, self.padded)
        return (_BAR.split(_OUTER_BARS.sub("", text).replace("**", "")) for text in texts)


@dataclass(frozen=True, slots=True)
class TableLayout:
    header: list[str]
    dialect: Dialect
    columns: ColumnRoles
    first_rows: list[list[str]]


class TableFinder:
    """Iterates over a file's lines, and can look ahead for a table below the current one."""

    def __init__(self, source: Source, unit_given: bool) -> None:
        self._source, self._unit_given = source, unit_given
        self._lines = (
            line
            for raw, cleaned in source.block_pairs()
            for line in zip(
                without_colours(raw).split("\n")[:-1], cleaned.split("\n"), strict=False
            )
        )
        self._ahead: deque[Line] = deque()
        self._current = ("", "")
        source.line = 0

    def __iter__(self) -> Iterator[Line]:
        while line := self._ahead.popleft() if self._ahead else next(self._lines, None):
            self._source.line += 1
            self._current = line
            yield line

    def next_table(self, within: int | None = None) -> TableLayout | None:
        """Go on to the next table's heading, within a number of lines."""
        for _, text in islice(self, within):
            if layout := self.table_here():
                return layout
            if _MARKDOWN_ROW.match(text):
                self._source.leave_unread()
            self._source.skip(text)
        return None

    def above_rule(self) -> bool:
        """Whether the current line is the heading of a Markdown table."""
        return any(_MARKDOWN_RULE.fullmatch(text[:100_000]) for _, text in self._peek(1))

    def table_here(self) -> TableLayout | None:
        """The table of measurements whose heading is the current line, if there is one."""
        raw, text = self._current
        if len(text) > 100_000 or not _DELIMITER.search(text):
            return None
        markdown = "|" in text and self.above_rule()
        used = sorted((d for d in DELIMITERS if d in text), key=text.count, reverse=True)
        for delimiter in "|" if markdown else used:
            cells = split_row(text, delimiter)
            padded = markdown or any(cell != cell.strip() for cell in cells)
            dialect = Dialect(delimiter, markdown, padded, raw.replace("\xa0", " ") != text)
            if layout := self._layout(dialect):
                return layout
        return None

    def _peek(self, count: int) -> list[Line]:
        self._ahead.extend(islice(self._lines, max(count - len(self._ahead), 0)))
        return list(islice(self._ahead, count))

    def _layout(self, dialect: Dialect) -> TableLayout | None:
        header = next(dialect.rows([(self._current[1].lstrip("#\ufeff"),) * 2]), [""]) or [""]
        if not 2 <= sum(bool(cell.strip()) for cell in header[1:]) + 1 <= _MOST_COLUMNS:
            return None
        own: list[Line] = []
        if len(header) == 3 and is_number(header[1]) and parse_unit(header[2]).kind != "other":
            header, own = ["benchmark", "value", "unit"], [self._current]  # CSV with no heading
        # Most lines of a log that have a comma in them fail here, before any costly look.
        if not _may_head_a_table(header, self._peek(10), dialect, self._unit_given):
            return None
        rows = _first_rows(dialect.rows(own + self._peek(_SAMPLE_LINES)), header)
        has_units = rows and _holds_units(rows[0]) and "unit" not in map(str.lower, header)
        if has_units:
            units = (cell.strip(" ()[]-") for cell in rows.pop(0))
            header = [
                heading if heading.endswith(unit) else f"{heading} ({unit})"
                for heading, unit in zip(header, units, strict=True)
            ]
        columns = classify(header, rows[:200], self._unit_given, self._source.options.keys)
        plain = "name" in columns.roles and any(not m.stem for m in columns.measures)
        if not (plain or any(is_number(row[m.index]) for row in rows for m in columns.measures)):
            return None
        self._ahead.extendleft(own)
        self._source.line -= len(own)
        if has_units:
            next((row for row in dialect.rows(self) if not is_blank(row)), None)
        return TableLayout(header, dialect, columns, rows)


def _first_rows(following: Iterable[list[str]], header: list[str]) -> list[list[str]]:
    """The rows up to the next heading, which has no number and follows a blank line or text."""
    rows: list[list[str]] = []
    width, apart = len(header), False
    for row in following:
        if len(row) < 2 or is_blank(row):
            apart = bool(rows)
        elif row != header:
            if apart and not any(map(is_number, row)) and sum(map(bool, row)) > 1:
                break
            rows.append((row + [""] * width)[:width])
            apart = False
    return rows


def _may_head_a_table(header: list[str], lines: list[Line], dialect: Dialect, given: bool) -> bool:
    headings = {cell.strip(' "').lower() for cell in header}
    if "value" in headings and headings & {"benchmark", "name"}:
        return True
    if dialect.markdown:
        return True
    if not any(_CELL_OF_DIGITS.search(text) for _, text in lines):
        return False
    rows = [row for row in dialect.rows(lines) if not is_blank(row)]
    rows = [row for row in rows if not row[0].startswith("#") or len(row) == len(header)]
    rows = rows[1:] if rows and _holds_units(rows[0]) else rows
    if any(unit_after(heading) or "%|" in heading for heading in header[:2]):
        return False  # a progress bar
    used = max(index for index, cell in enumerate(header) if cell.strip())
    if not rows or len(rows[0]) < used or not any(any(map(is_number, row)) for row in rows):
        return False
    if any(cell.strip() for cell in rows[0][used + 2 :]) or (not given and is_number(header[used])):
        return False
    # A title has a heading under it, where a heading has figures.
    return any(map(is_number, rows[0])) or not classify(rows[0], [], False).measures


def _holds_units(row: list[str]) -> bool:
    """Whether this is a second row of headings, with no figure and a unit for each column."""
    units = [parse_unit(cell.strip(" ()[]")).kind != "other" for cell in row]
    if any(map(is_number, row)) or not any(units):
        return False
    return not row[0].strip(" -") or all(units[1:])
