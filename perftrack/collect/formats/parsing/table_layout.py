"""Split delimited rows, and find a table's heading and delimiter."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from perftrack.collect.formats.options import MAX_LINE
from perftrack.collect.formats.parsing.numbers import is_number, unit_after
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.parsing.table_columns import ColumnRoles, classify
from perftrack.errors import PerftrackError
from perftrack.units import parse_unit

_DELIMITERS = ",;\t|"
_MOST_COLUMNS = 2000
_DELIMITER = re.compile(f"[{_DELIMITERS}]")
_CELL_OF_DIGITS = re.compile(
    r'(?:^|[,;\t|])[ "\']{0,40}+[-+−]?[\d.][^,;\t|()\[\]]{0,60}+(?:$|[,;\t|])'
)
_RULE = re.compile(r"[\s|:+=-]*+")


@dataclass(frozen=True, slots=True)
class TableLayout:
    header: list[str]
    skip: int  # lines before the first row
    delimiter: str
    cleaned: bool  # whether the table only shows once colours and time stamps are off
    columns: ColumnRoles
    first_rows: list[list[str]]


def split_row(line: str, delimiter: str = ",") -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # a cell beyond the usual limit, or a broken one
        return next(split_rows([line], delimiter, True), [])


def split_rows(lines: Iterable[str], delimiter: str, padded: bool = False) -> Iterator[list[str]]:
    """Rows of cells. `padded` says that spaces follow the delimiters, perhaps before a quote."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    ended = (line + "\n" for line in lines)
    try:
        yield from csv.reader(ended, delimiter=delimiter, skipinitialspace=padded)
    except csv.Error as error:
        raise PerftrackError(f"the CSV is broken: {error}") from None


def delimiter_of(heading: str) -> str:
    return max(_DELIMITERS, key=heading.count)


def headings_of(line: str) -> list[str]:
    """A harness's headings, in one spelling whatever a spreadsheet has made of them."""
    cells = split_row(unicodedata.normalize("NFKC", line), delimiter_of(line))
    return ["_".join(cell.lower().split()) for cell in cells]


def has_headings(text: str, first: str, *others: str) -> bool:
    """Whether some line has these headings, in any order. The first should be the rarest."""
    lowered, word, end = text.lower(), first.partition("_")[0], 0
    if word not in lowered:
        return False
    for _ in range(50):
        if (found := lowered.find(word, end)) < 0:
            break
        start, end = lowered.rfind("\n", 0, found) + 1, lowered.find("\n", found)
        line = lowered[start:end] if end >= 0 else lowered[start:]
        if others[0].partition("_")[0] in line and {first, *others} <= {
            *headings_of(line[:500_000])
        }:
            return True
        if end < 0:
            break
    return False


def is_padded(header: list[str]) -> bool:
    return any(heading != heading.strip() for heading in header)


def is_blank(row: list[str]) -> bool:
    """Also true of the rule under a Markdown table's headings."""
    return _RULE.fullmatch("".join(row)) is not None


def find_layout(source: Source, unit_given: bool, most_lines: int = 2000) -> TableLayout | None:
    cleaned = list(islice(source.lines(), most_lines))
    raw = list(islice(source.lines(cleaned=False), most_lines))
    source.line = 0
    for number, line in enumerate(cleaned):
        if len(line) > 100_000 or not _DELIMITER.search(line):
            continue
        delimiters = sorted((d for d in _DELIMITERS if d in line), key=line.count, reverse=True)
        for delimiter in delimiters:
            # Names are kept letter for letter, unless the heading itself needed cleaning.
            needed = raw[number].replace("\xa0", " ") != line
            if layout := _at(cleaned if needed else raw, number, delimiter, needed, unit_given):
                return layout
    return None


def _at(
    lines: list[str], number: int, delimiter: str, cleaned: bool, given: bool
) -> TableLayout | None:
    header = split_row(lines[number].lstrip("#\ufeff"), delimiter)
    if not 2 <= sum(bool(cell.strip()) for cell in header) + (not header[0]) <= _MOST_COLUMNS:
        return None
    skip = number + 1
    if len(header) == 3 and is_number(header[1]) and parse_unit(header[2]).kind != "other":
        header, skip = ["benchmark", "value", "unit"], number  # plain CSV with no heading
    # Most lines of a log that have a comma in them fail here, before any costly look.
    if not _may_head_a_table(header, lines[skip : skip + 10], delimiter, given):
        return None
    width = len(header)
    following = split_rows(lines[skip:], delimiter, is_padded(header))
    rows = [(row + [""] * width)[:width] for row in following if len(row) > 1 and not is_blank(row)]
    rows = [row for row in rows if row != header]
    if rows and _holds_units(rows[0]) and "unit" not in map(str.lower, header):
        units = (cell.strip(" ()[]-") for cell in rows.pop(0))
        header = [
            heading if heading.endswith(unit) else f"{heading} ({unit})"
            for heading, unit in zip(header, units, strict=True)
        ]
        skip += 1
    columns = classify(header, rows[:200], given)
    plain = "name" in columns.roles and any(not m.stem for m in columns.measures)
    figures = any(is_number(row[m.index]) for row in rows[:5] for m in columns.measures)
    layout = TableLayout(header, skip, delimiter, cleaned, columns, rows)
    return layout if plain or figures else None


def _may_head_a_table(header: list[str], lines: list[str], delimiter: str, given: bool) -> bool:
    headings = {cell.strip(' "').lower() for cell in header}
    if "value" in headings and headings & {"benchmark", "name"}:
        return True
    if not any(map(_CELL_OF_DIGITS.search, lines)):
        return False
    rows = [row for row in split_rows(lines, delimiter, True) if not is_blank(row)]
    rows = [row for row in rows if not row[0].startswith("#") or len(row) == len(header)]
    rows = rows[1:] if rows and _holds_units(rows[0]) else rows
    if any(unit_after(heading) or "%|" in heading for heading in header[:2]):
        return False  # a progress bar
    used = max(index for index, cell in enumerate(header) if cell.strip())
    if not rows or len(rows[0]) < used or not any(map(is_number, rows[0] + rows[-1])):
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
