"""Times that a script prints with a label, such as `Convolution: 54.1 ms`.

A line is cut at its times, and the text before each is its label. A time that gets no name this
way is reported as unread, so that none is dropped in silence.
"""

import re
from dataclasses import dataclass, field

from perftrack.collect.formats.parsing import labels
from perftrack.collect.formats.parsing.builders import NUMBER, TIME_UNIT, RunBuilder
from perftrack.collect.formats.parsing.numbers import NumberParser
from perftrack.collect.formats.parsing.source import Source
from perftrack.errors import PerftrackError
from perftrack.model import Run
from perftrack.units import conversion

_LONGEST_LINE = 2000
_UNIT = rf"(?i:{TIME_UNIT})(?:/[a-z]{{1,10}})?(?![\w/]| ?[:=])"
_VALUE = rf"\d{{1,9}}+(?:,\d{{1,20}}+){{1,6}}+(?:\.\d{{1,20}}+)?+|{NUMBER}"
_TIME = re.compile(
    r"(?=[\d.])(?<![\w.])(?:(?P<hours>\d{1,3}) ?h ?)?(?:(?P<minutes>\d{1,4}) ?m(?:in)? ?(?=\d))?"
    rf"(?P<value>{_VALUE})(?P<bare_deviation> ?(?:±|\+/?-) ?{NUMBER})?"
    rf"(?: ?[(\[]?(?P<unit>{_UNIT})(?:(?<=[^\d ])[)\]])?|(?=[,;|]| [^\d]|\.?$))"
    rf"(?: ?(?:\(|\(?(?:±|\+/?-) ?)(?P<deviation>{NUMBER}) ?(?P<its_unit>{_UNIT})\)?)?"
)
_DICTIONARY = re.compile(r"(?:([^{}:]{1,100}): *+)?\{('(?:mean|median|std|min|max)': [^{}]*+)\}")
_PLAIN = re.compile(r"[0-9]{1,30}+\.[0-9]{1,30}+")
_TABLE = re.compile(r"Operator +Timing +Performance")
_ROW = re.compile(rf"(\S.{{0,80}}?) ++({NUMBER}) ++{NUMBER}")
_SETTING_GOES_ON = re.compile(r"[^,;|:=]*+[:=]")


@dataclass(slots=True)
class _Timing:
    name: str
    statistics: dict[str, tuple[str, str]] = field(default_factory=dict)  # each number and unit
    had_figures: bool = False  # in its label


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    known: dict[tuple[str, str], str] = {}  # the name for the text around a line's only time
    in_table = False
    for line in source.lines():
        text = line.strip()
        before, value, unit = parts if len(parts := text.rsplit(" ", 2)) == 3 else ("", "", "")
        # The fast path: most lines of a long log repeat an earlier one but for their time.
        if (name := known.get((before, unit))) and _PLAIN.fullmatch(value):
            results.add_logged(name, float(value), unit).set_resolution(value, unit)
            continue
        row = _ROW.fullmatch(text) if in_table else None
        in_table = bool(row) or (text.startswith("Operator") and bool(_TABLE.fullmatch(text)))
        timings = _timings(text, row, source)
        alone = [timing.statistics for timing in timings] == [{"": (value, unit)}]
        if alone and len(known) < 10_000 and source.line not in source.unread:
            known[before, unit] = timings[0].name
        for timing in timings:
            _add(timing, results)
    return results.runs()


def _add(timing: _Timing, results: RunBuilder) -> None:
    statistics = timing.statistics
    if not (centres := [key for key in labels.CENTRES if key in statistics]):
        results.source.leave_unread()
        return
    text, unit = statistics.pop(centres[0])
    numbers = NumberParser(results.source.options.decimal)
    try:
        spread = {
            key: numbers.read(other)[0] * (conversion(its_unit, unit) or 1)
            for key, (other, its_unit) in statistics.items()
        }
        value = numbers.read(text)[0] if "," in text else float(text)
    except PerftrackError as error:
        results.source.warn(f"line {results.source.line} was left out: {error}")
        return
    entry = results.add_logged(timing.name, value, unit, spread)
    if timing.had_figures and entry.name != timing.name:
        results.source.warn(
            "labels that differ only in a fraction are numbered, as it may be a measurement; "
            "if it is a setting, a [[pattern]] in perftrack.toml can put it in the name"
        )
    if "." in text:  # a whole number may be exact
        entry.set_resolution(text, unit)


def _timings(text: str, row: re.Match[str] | None, source: Source) -> list[_Timing]:
    if row:
        return [_Timing(f"Timing/{' '.join(row[1].split())}", {"": (row[2], "")})]
    if source.is_claimed() or labels.is_progress(text):
        return []
    if len(text) > _LONGEST_LINE:
        source.skip(text)
        return []
    if text.endswith("}") and (found := _DICTIONARY.fullmatch(text)):
        figures = re.findall(rf"'(\w+)': (?:np\.float\d\d\()?({NUMBER})", found[2])
        name = " ".join((found[1] or "time").split())
        return [_Timing(name, {key: (figure, "") for key, figure in figures})]
    return _on_line(labels.without_prefix(text), source)


def _on_line(text: str, source: Source) -> list[_Timing]:
    timings: list[_Timing] = []
    start, subject = 0, ""
    for found in _TIME.finditer(text):
        label = labels.parse(text[start : found.start()])
        unit = found["unit"] or label.unit
        if not unit and not _is_time(label, found, source):
            continue
        if not label.mark and not label.statistic:
            if start == 0 == found.start() and unit.endswith("/op"):
                timings.append(_Timing("time per op", _statistics("", found, unit)))
            elif "." not in found["value"] and _SETTING_GOES_ON.match(text, found.end()):
                continue  # part of a label, as in `sleep 10ms once: 10.2 ms`
            elif found["unit"]:
                source.leave_unread()
        elif start and label.statistic and not label.rest:
            for timing in timings[-1:]:
                timing.statistics |= _statistics(label.statistic, found, unit)
        elif not label.text:
            source.leave_unread()
        elif not label.is_setting:
            name = subject + label.text
            subject = subject if timings else label.subject
            if label.statistic and labels.starts_with_statistic(text[found.end() :]):
                name = name.removesuffix(label.text) + label.rest or "time"
                timings.append(_Timing(name, _statistics(label.statistic, found, unit)))
            else:
                timings.append(_Timing(name, _statistics("", found, unit), label.had_figures))
        start = found.end()
    if start < len(text):
        source.skip(text[start:])
    return timings


def _is_time(label: labels.Label, found: re.Match[str], source: Source) -> bool:
    """Whether a number with no unit is a time: by its label, or by how it ends the line."""
    if label.mark != ":" or found.string[found.end() : found.end() + 2].strip(" ,;|.(") != "":
        return False
    last = found.end() == len(found.string)
    if last and source.truncated():  # nothing shows that it is whole
        return False
    if label.names_time and "." in found["value"]:
        return True
    if label.names_time and last and found.string[found.start() - 1] == " ":  # not `runtime.cc:60`
        source.leave_unread()
    # C's and Python's %f, which timing scripts use, prints six decimals.
    likely = source.options.unit or len(found["value"].partition(".")[2]) == 6
    return bool(last and likely and not label.names_other)


def _statistics(key: str, found: re.Match[str], unit: str) -> dict[str, tuple[str, str]]:
    value = found["value"]
    if found["hours"] or found["minutes"]:
        minutes = int(found["hours"] or 0) * 60 + int(found["minutes"] or 0)
        own = float(value.replace(",", ".")) * (conversion(unit, "s") or 1)
        value, unit = f"{minutes * 60 + own:f}", "s"
    statistics = {key: (value, unit)}
    if found["deviation"]:
        statistics["std"] = found["deviation"], found["its_unit"]
    elif found["bare_deviation"]:
        statistics["std"] = found["bare_deviation"].lstrip(" ±+/-"), unit
    return statistics
