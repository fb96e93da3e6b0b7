"""Catch2's benchmarks, from its XML or console reporter. The time is the mean."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import ParseError, XMLPullParser

from perftrack.collect.formats.parsing.builders import NUMBER, ResultBuilder, RunBuilder
from perftrack.collect.formats.parsing.numbers import parse_value
from perftrack.collect.formats.parsing.source import Source
from perftrack.errors import PerftrackError
from perftrack.model import Run, Status

_HEADING = re.compile(r"benchmark name ++samples ++iterations ++(mean|est)")
_ROOT = re.compile(r"<Catch(?:2TestRun)?[ >]")
_RULE = re.compile(r"-{60,}+")
_TIME = rf"({NUMBER}) ([num]?s|m)"
_FIRST_ROW = re.compile(rf"(?<= )\d++ ++\d++ ++{_TIME}$|(?<= )Benchmark failed \((.*)")
_THREE_TIMES = re.compile(rf"{_TIME} ++{_TIME} ++{_TIME}")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0}
_FAILURE = re.compile(r"[:)] FAILED:$")


@dataclass
class _Case:
    """A test case, or one of its sections."""

    results: RunBuilder
    name: str
    entries: list[ResultBuilder] = field(default_factory=list)

    def benchmark(self, name: str) -> ResultBuilder:
        self.entries.append(self.results.new_entry("/".join(filter(None, [self.name, name]))))
        return self.entries[-1]

    def fail(self, status: Status, message: str) -> None:
        """A failed assertion takes the case's times with it, as it may be checking their work."""
        for entry in self.entries or [self.benchmark("" if self.name else "test")]:
            entry.fail(status, message)


def recognises(block: str) -> bool:
    return "<BenchmarkResults " in block or bool("iterations" in block and _HEADING.search(block))


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    if any("<BenchmarkResults " in block for block in source.blocks()):
        _read_xml(source, results)
    else:
        _read_console(source, results)
    return results.runs()


def _read_xml(source: Source, results: RunBuilder) -> None:
    cases = [_Case(results, "")]
    for event, element in _xml_events(source):
        tag, name = element.tag, element.get("name", "")
        if tag in ("TestCase", "Section"):
            if event == "start":
                cases.append(_Case(results, f"{cases[-1].name}/{name}".removeprefix("/")))
            else:
                cases.pop()
                element.clear()
        elif event == "start":
            continue
        elif tag == "BenchmarkResults":
            _xml_benchmark(element, cases[-1].benchmark(name or "benchmark"))
        elif tag in ("Exception", "FatalErrorCondition"):
            cases[-1].fail("crashed", element.text or "")
        elif element.get("type") in ("CHECK_NOFAIL", "CHECKED_IF", "CHECKED_ELSE"):
            continue
        elif tag == "Failure" or (tag == "Expression" and element.get("success") == "false"):
            said = " ".join((element.findtext("Original") or element.text or "").split())
            cases[-1].fail("wrong", f"An assertion failed: {said}")


def _xml_events(source: Source) -> Iterator[Any]:
    """Each document from its root element on, so that no entity can be declared."""
    parser: Any = None
    for line in source.lines():
        if parser is None and (root := _ROOT.search(line)):
            parser, line = XMLPullParser(("start", "end")), line[root.start() :]
        if parser is None or source.truncated():
            continue
        source.claim()
        try:
            parser.feed(line + "\n")
            yield from parser.read_events()
        except ParseError:
            raise PerftrackError(
                "the XML is broken", "keep the program's own output out of it with `--out FILE`"
            ) from None
        parser = None if line.strip() in ("</Catch>", "</Catch2TestRun>") else parser
    if parser and not source.unterminated:
        source.warn("the XML is truncated; what is whole was read")


def _xml_benchmark(element: Any, entry: ResultBuilder) -> None:
    mean, deviation = element.find("mean"), element.find("standardDeviation")
    if mean is None:
        failed = element.find("failed")
        cause = None if failed is None else failed.get("message")
        entry.fail("crashed", cause or "The benchmark did not finish.")
        return
    spread = None if deviation is None else {"std": parse_value(deviation.get("value", ""))}
    entry.set_value(parse_value(mean.get("value", "")), "ns", spread=spread)


def _read_console(source: Source, results: RunBuilder) -> None:
    case = _Case(results, "")
    title: list[str] | None = None  # the lines between the two rules above a case
    heading, name = "", ""  # the table's kind while in one, and a long name's first lines
    entry: ResultBuilder | None = None  # waits for the rows of its mean and its deviation
    mean: tuple[str, str] | None = None
    previous = ""
    for line in source.lines():
        text = line.strip()[:2000]
        if found := _HEADING.match(text):
            heading, name = found[1], ""
        elif _RULE.fullmatch(text):
            name = ""
            if title is not None:
                case, title = _Case(results, _title(title)), None
            elif not previous.endswith(("mean", "std dev")) or not heading:
                title, heading = [], ""
        elif title is not None:
            title = [*title, line.rstrip()] if len(title) < 50 else None
        elif _FAILURE.search(previous):
            threw = text.startswith("due to")
            case.fail("crashed" if threw else "wrong", f"The test failed: {text.rstrip(':')}")
            heading = ""
        elif not heading or source.truncated():
            pass
        elif entry and (found := _THREE_TIMES.fullmatch(text)):
            if mean:
                deviation = float(found[1]) * _SECONDS[found[2]] / _SECONDS[mean[1]]
                _set(entry, *mean, {"std": deviation})
                entry = mean = None
            else:
                _set(entry, *(mean := (found[1], found[2])))
        elif found := _FIRST_ROW.search(text):
            entry, mean = case.benchmark(_joined(name, text[: found.start()].strip())), None
            name = ""
            if found[3] is not None:
                entry.fail("crashed", found[3].removesuffix(")"))
            elif heading == "mean":  # with --benchmark-no-analysis
                _set(entry, found[1], found[2])
        elif not text:
            name = ""
        elif not line[0].isspace() and not _FAILURE.search(text):
            name = _joined(name, text)[-2000:]
        if heading:
            source.claim()
        previous = text


def _set(
    entry: ResultBuilder, value: str, unit: str, spread: dict[str, float] | None = None
) -> None:
    unit = "min" if unit == "m" else unit
    entry.set_value(float(value), unit, spread=spread)
    entry.set_resolution(value, unit)


def _title(lines: list[str]) -> str:
    """Sections are indented by two spaces. Any other line continues the one above it."""
    title = ""
    for line in lines:
        is_section = len(line) - len(line.lstrip()) == 2
        title = f"{title}/{line.strip()}" if title and is_section else _joined(title, line.strip())
    return title


def _joined(start: str, rest: str) -> str:
    """Catch2 wraps at a space, after or before punctuation, or else inside a word with a hyphen."""
    if re.search(r"\w{30}-$", start):
        return start[:-1] + rest
    tight = not start or start.endswith((*"/-<([", "::")) or rest.startswith("<")
    return start + rest if tight else f"{start} {rest}"
