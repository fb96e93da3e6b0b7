"""Parse numbers with decimal commas, thousands separators, units or clock notation."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from perftrack.errors import PerftrackError

Mark = Literal["point", "comma"]

_FIGURE = re.compile(
    r"'?([-+−]?)([\d.,](?:[\d.,'’_]|[ \xa0\u202f\u2009](?=\d{3}))*+)([eE][-+]?\d{1,3})?"
    r"\s*+((?:[^\W\d_]|%)(?:[^\W\d]|[/ ]){0,30}+)?"
)
_DEVIATION = re.compile(r" ?(?:±|\+/?-) ?[\d.,]++")
_GROUPING = re.compile(r"['’_ \xa0\u202f\u2009]")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_WRITTEN = {
    "point": re.compile(r"(?:\d++|\d{1,3}(?:,\d{2,3})*,\d{3})(?:\.\d*+)?|\.\d++"),
    "comma": re.compile(r"(?:\d++|\d{1,3}(?:\.\d{3})++)(?:,\d*+)?|,\d++"),
}
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d{1,12})?)")


class NotANumber(PerftrackError):
    """The text is no number with either decimal mark."""


class NumberParser:
    """Parses the numbers of one file, which all have the same decimal mark."""

    def __init__(self, mark: Mark | None = None) -> None:
        self.mark = mark

    def read(self, text: str) -> tuple[float, str]:
        """The number in a cell, and the unit that follows it there, if any."""
        if self.mark != "comma":
            try:
                value = float(text)
                if value - value == 0:
                    return value, ""
            except ValueError:
                pass
        text = text.strip()
        if clock := _CLOCK.fullmatch(text):
            minutes = int(clock[1] or 0) * 60 + int(clock[2])
            return minutes * 60 + float(clock[3].replace(",", ".")), "s"
        if not (figure := _figure(text)):
            raise NotANumber(f"{text[:60]!r} is not a number")
        sign, digits, exponent, unit = figure
        mark = self.mark or _mark_of(digits) or "point"
        if not self.mark and "," in digits and _EITHER.fullmatch(digits):
            raise PerftrackError(
                f"{text!r} could have a decimal comma or a thousands separator; "
                "say which with --decimal comma or --decimal point"
            )
        if not any(written.fullmatch(digits) for written in _WRITTEN.values()):
            raise NotANumber(f"{text[:60]!r} is not a number")
        if not _WRITTEN[mark].fullmatch(digits):
            raise PerftrackError(
                f"{text[:60]!r} is not a number with a decimal {mark}, as the others are; "
                "--decimal comma or --decimal point says which the file uses"
            )
        grouping, decimal = (",", ".") if mark == "point" else (".", ",")
        return float(sign + digits.replace(grouping, "").replace(decimal, ".") + exponent), unit


def parse_value(text: str, delimiter: str = ",") -> float:
    """As `parse_number`, but anything else gives NaN, which costs one result and not the file."""
    return math.nan if (value := parse_number(text, delimiter)) is None else value


def parse_number(text: str, delimiter: str = ",") -> float | None:
    """A number that a tool printed in its user's locale, perhaps saved again by a spreadsheet."""
    if len(text) < 100 and text.replace(".", "", 1).isdecimal():
        return float(text)
    if not (figure := _figure(text.strip())) or figure[3]:
        return None
    mark = _mark_of(figure[1]) or ("comma" if delimiter == ";" and "," in text else "point")
    try:
        value = NumberParser(mark).read(text)[0]
    except PerftrackError:
        return None
    return value if abs(value) < 1e100 else None


@lru_cache(maxsize=4096)
def canonical_number(cell: str, mark: Mark | None) -> str:
    """A spreadsheet writes 1000 as `1,000` or `1000.0`, which must not make a new benchmark."""
    if (
        not cell[:1].isdigit()
        or cell.isdigit()
        or ":" in cell
        or "e" in cell.lower()
        or not is_number(cell)
    ):
        return cell
    try:
        value, unit = NumberParser(mark).read(cell)
    except PerftrackError:
        return cell
    if unit or not (value.is_integer() or mark == "comma"):
        return cell
    return f"{value:.15g}"


def is_number(text: str) -> bool:
    """Whether the text is a number, with or without a unit after it."""
    figure = _figure(text.strip())
    fits = figure and any(written.fullmatch(figure[1]) for written in _WRITTEN.values())
    return bool(fits or _CLOCK.fullmatch(text.strip()))


def unit_after(text: str) -> str:
    figure = _figure(text.strip())
    return figure[3] if figure else ""


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The decimal mark of the first number that is not ambiguous."""
    marks = (_mark_of(figure[1]) for cell in cells if (figure := _figure(cell.strip())))
    return next(filter(None, marks), None)


def _figure(text: str) -> tuple[str, str, str, str] | None:
    if len(text) > 100:
        return None
    if not text.isascii() or "+" in text:
        text = _DEVIATION.sub("", unicodedata.normalize("NFKC", text))
    if not (found := _FIGURE.fullmatch(text)):
        return None
    sign, digits, exponent, unit = found.groups("")
    return sign.replace("−", "-"), _GROUPING.sub("", digits), exponent, unit.strip()


def _mark_of(digits: str) -> Mark | None:
    point, comma = (bool(written.fullmatch(digits)) for written in _WRITTEN.values())
    return None if point == comma else "point" if point else "comma"
