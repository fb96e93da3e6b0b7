"""Split rows of CSV, with commas, semicolons, tabs or bars between the cells."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator

from perftrack.collect.formats.options import MAX_LINE
from perftrack.errors import PerftrackError

DELIMITERS = ",;\t|"

_RULE = re.compile(r"[\s|:+=-]*+")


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
    return max(DELIMITERS, key=heading.count)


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


def is_blank(row: list[str]) -> bool:
    """Also true of the rule under a Markdown table's headings."""
    return _RULE.fullmatch("".join(row)) is not None
