"""Times that a script prints with a label, such as `Convolution: 54.1 ms`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from perftrack.collect.formats.parsing.builders import NUMBER, TIME_UNIT, RunBuilder, rounding
from perftrack.collect.formats.parsing.numbers import NumberParser
from perftrack.collect.formats.parsing.source import Source
from perftrack.errors import PerftrackError
from perftrack.model import Run

_UNIT = rf"({TIME_UNIT}(?:/[a-z]{{1,10}})?)"
_AFTER = r"(?: ?\([^()]{0,60}\))?(?: for \d{1,9} \w{1,20}| per loop|, [\d.]{1,20} [GT]FLOPS)?[.!]?$"
_WITH_COMMA = r"\d{1,9}+(?:,\d{1,20}+){1,6}+(?:\.\d{1,20}+)?+"
_LABELLED = re.compile(
    rf"(?:([:=]) *+| (?:took|in) )({_WITH_COMMA}|{NUMBER}) ?(?:[(\[]?{_UNIT}[)\]]?)?{_AFTER}"
)
_DEVIATION = re.compile(rf"\((?:std = )?({NUMBER})(?: ?{_UNIT})?\)")
_ALONE = re.compile(rf"({NUMBER}) ?({TIME_UNIT}/op)")
_STATISTICS = re.compile(r"(?:([^{}:]{1,100}): *+)?\{('(?:mean|median|std|min|max)': [^{}]*+)\}")
_TABLE = re.compile(r"Operator +Timing +Performance")
_ROW = re.compile(rf"(\S.{{0,80}}?) ++({NUMBER}) ++{NUMBER}")
# What a logger puts before a message. Times, threads and line numbers would make names unstable.
_LOGGER = re.compile(
    r"(?:(?:- [\w.]{1,80} - )?\[?(?:INFO|DEBUG|WARNING|info|debug)\]?(?::[\w.]{1,80}:|[: -]++)"
    r"|[IWE]\d{4,8} [\d:.]{8,18} ++\w++ \S{1,200}\] "
    r"|\[?[\w./-]{1,200}\.(?:cc|cpp|cu|c|h|py|go|rs):\d++[\]:] "
    r"|[#*>-]++ )*+"
)
_TIMEIT = re.compile(r"\d++ loops?, best of \d++")
_TIMED = re.compile(r"\b(?:time|timing|runtime|latency|elapsed|duration)\b", re.IGNORECASE)
_UNIT_IN_LABEL = re.compile(rf"[ _(\[]({TIME_UNIT})[)\]]?$")
_NOT_A_LABEL = re.compile(
    r"[|%{};\"]|\d\.\d|/tmp/|://|0x[0-9a-f]{4}|\bETA\b|[Tt]ime.?out|^Download|^\[ - \]"
    r"|Time elapsed for|^Total latency \("  # the cost and the progress of TVM's tuning
    r"|^Total running time of the example"  # sphinx-gallery's
)
_NOT_A_TIME = re.compile(
    r"loss|acc|err|prob|score|diff|rate|ratio|speed|flop|norm|\blr\b|top|conf|mse|tol|scale|weight"
    r"|version|stamp|\bm(?:ax|in|ean)$",
    re.IGNORECASE,
)
_LAST_CHARACTERS = frozenset("0123456789sdcnpretlhmS.!)]}")

Figure = tuple[str, str, str, dict[str, float]]  # label, value, unit, spread


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    for label, value, unit, spread in _figures(source):
        results.add_logged(label, float(value), unit, spread or rounding(value))
    return results.runs()


def _figures(source: Source) -> Iterator[Figure]:
    in_table = False
    for line in source.lines():
        text = line.strip()
        if len(text) > 300 or text[-1:] not in _LAST_CHARACTERS:
            in_table = False
        elif in_table and (row := _ROW.fullmatch(text)):
            yield f"Timing/{' '.join(row[1].split())}", row[2], "", {}
        elif text[-1] == "}":
            if found := _STATISTICS.fullmatch(text):
                figures = dict(re.findall(rf"'(\w+)': (?:np\.float\d\d\()?({NUMBER})", found[2]))
                if value := figures.pop("median", None) or figures.get("mean"):
                    spread = {key: float(figure) for key, figure in figures.items()}
                    yield " ".join((found[1] or "time").split()), value, "", spread
        elif found := _figure_in(text):
            # Without a unit behind it, nothing shows that a last figure is whole.
            if (found[3] or not source.truncated()) and (figure := _labelled(text, found, source)):
                yield figure
        elif text[-1] == "p" and (found := _ALONE.fullmatch(text)):
            yield "time per op", found[1], found[2], {}
        else:
            in_table = text[-1] == "e" and bool(_TABLE.fullmatch(text))


def _figure_in(text: str) -> re.Match[str] | None:
    """Trying only where a label can end is several times faster than searching the line."""
    end = text.rfind("(") if ")" in text and "(" in text[-80:] else -1
    for mark in (":", "=", " in ", " took "):
        if mark in text:
            if found := _LABELLED.match(text, text.rfind(mark)):
                return found
            if end > 0 and (found := _LABELLED.match(text, max(text.rfind(mark, 0, end), 0))):
                return found
    return None


def _labelled(text: str, found: re.Match[str], source: Source) -> Figure | None:
    mark, value, unit = found.groups("")
    written = text[: found.start()]
    if not unit:
        if mark != ":":
            return None
        unit, timed, other = _meaning(written[-60:].rpartition(": ")[2])
        # C's and Python's %f, which timing scripts use, prints six decimals.
        like_a_time = source.options.unit or len(value.partition(".")[2]) == 6
        if not (unit or (timed and "." in value) or (like_a_time and not other)):
            return None
    if not (label := _label(written)):
        return None
    if "," in value:
        try:
            value = repr(NumberParser(source.options.decimal).read(value)[0])
        except PerftrackError as error:
            source.warn(f"line {source.line} was left out: {error}")
            return None
    deviation = _DEVIATION.search(text, found.end(2)) if "std" in text else None
    known = deviation and (deviation[2] or unit) == unit
    return label, value, unit, {"std": float(deviation[1])} if deviation and known else {}


@lru_cache(maxsize=4096)
def _meaning(label: str) -> tuple[str, bool, bool]:
    """The unit in a label, whether it names a time, and whether it names something else."""
    named = _UNIT_IN_LABEL.search(label.rstrip())
    unit = named[1] if named and not named[1].startswith("min") else ""
    return unit, bool(_TIMED.search(label)), bool(_NOT_A_TIME.search(label.rstrip()))


@lru_cache(maxsize=4096)
def _label(written: str) -> str:
    label = " ".join(_LOGGER.sub("", written, count=1).split()).strip("*")
    label = "timeit" if _TIMEIT.fullmatch(label) else label
    fits = len(label) <= 120 and any(map(str.isalpha, label)) and not _NOT_A_LABEL.search(label)
    return label if fits else ""
