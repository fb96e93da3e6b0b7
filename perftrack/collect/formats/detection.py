"""Detect an input's format from its content, and run the matching readers."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from perftrack.collect.formats import registry
from perftrack.collect.formats.parsing.json_node import JsonNode, broken_json, line_of, parse
from perftrack.collect.formats.parsing.source import Source
from perftrack.document import JsonError
from perftrack.errors import PerftrackError
from perftrack.limits import check_json, check_run
from perftrack.model import UNKNOWN_TESTBED, Result, Run

_SCRIPT = r"(?:window\.BENCHMARK_DATA\s*+=\s*+)?"
_JSON_START = re.compile(rf'[\s;]*+{_SCRIPT}(?=\{{\s*+["}}]|\[\s*+(?:\{{|\[|\]\s*+\Z))')
_JSON_IN_LOG = re.compile(
    rf'^[ \t]{{0,40}}+{_SCRIPT}(?=\{{\s{{0,200}}+"|\[\s{{0,200}}+\{{)', re.MULTILINE
)
_MOST_AROUND_JSON = 32 << 20
# Scripts that use these print labelled times of their own between the tables.
_WITH_LOG_LINES = {
    "tvm-log",
    "tvm-profile",
    "sphinx-gallery",
    "catch2",
    "torch-benchmark",
    "trtexec",
    "triton",
}
# These may be recognised in a log that has none of their results, and is then read as any other.
_INCONCLUSIVE = {"triton", "llama-bench"}
# These print a rounded summary beside their JSON. The JSON is preferred.
_SUMMARIES = {"hyperfine", "pyperf", "pytest-benchmark"}
_BINARY = {
    "PK\x03\x04": "this is a zip archive or a workbook; unpack it or save it as CSV",
    "NVR\x00": "this is Nsight Compute's own file; print it with `ncu --import FILE --csv`",
    "NVIDIA Tegra Profiler Report": "this is Nsight Systems' own file; print it with `nsys stats`",
    "SQLite format 3": "this is a database; name a store with --db, or run `nsys stats` on it",
}


class UnknownFormat(PerftrackError):
    """The input is in no known format. In a folder it is skipped, unlike a broken file."""


@contextmanager
def locating_errors(source: Source) -> Iterator[None]:
    """Prefix an error with the input's name and the number of the line last read."""
    try:
        yield
    except UnknownFormat as error:
        source.warn_of_unread()
        causes = "; ".join([*source.warnings, error.cause])
        raise UnknownFormat(f"{source.label}: {causes}", error.remedy) from None
    except PerftrackError as error:
        line = f", line {source.line}" if source.line else ""
        raise PerftrackError(f"{source.label}{line}: {error}") from None


def read_source(source: Source) -> tuple[list[Run], Sequence[str]]:
    """The runs in anything but a patch, and the text formats that they came from."""
    chosen = source.options.format
    if (
        _is_json(source)
        and (runs := _read_json(source, source.json_text(), strict=True)) is not None
    ):
        return runs, ()
    if chosen is None:
        names = _harnesses(source)
    else:
        names = [chosen] if chosen in registry.TEXT or chosen in registry.GENERAL else []
    summarised = bool(names) and _SUMMARIES.issuperset(names)
    if summarised and (runs := _json_in_log(source)):
        return runs, ()
    found = {name: runs for name in names if (runs := _read_text(source, name))}
    if not found and not chosen and _INCONCLUSIVE.issuperset(names):
        names = []
    beside = ["log"] * bool(_WITH_LOG_LINES.intersection(names))
    beside += ["pattern"] * bool(names and not chosen and source.options.patterns)
    if found := found | {name: runs for name in beside if (runs := _read_text(source, name))}:
        return _joined([run for runs in found.values() for run in runs]), list(found)
    if not summarised and (runs := _json_in_log(source)) is not None:
        return runs, ()
    for name in registry.GENERAL if not chosen and (summarised or not names) else ():
        if runs := _read_text(source, name):
            return runs, [name]
    raise _unknown(source, names[0] if names else chosen)


def _json_in_log(source: Source) -> list[Run] | None:
    if source.size > _MOST_AROUND_JSON or source.options.format not in (None, *registry.JSON):
        return None
    text = "".join(source.blocks())
    if _JSON_IN_LOG.search(text):
        check_json(text)
    return _read_json(source, text, strict=False)


def _harnesses(source: Source) -> list[str]:
    waiting = {name: registry.text_format(name) for name in registry.TEXT}
    for block in source.blocks():
        waiting = {name: form for name, form in waiting.items() if not form.recognises(block)}
    return [name for name in registry.TEXT if name not in waiting]


def _read_text(source: Source, name: str) -> list[Run]:
    source.line = 0
    runs = registry.text_format(name).read_text(source)
    # A spreadsheet or an editor may leave the last line end out; a program does not.
    if runs and source.unterminated and name != "csv":
        source.warn(
            f"line {source.unterminated} has no line end, so the log may be truncated; "
            "what is whole was read"
        )
    return runs


def _is_json(source: Source) -> bool:
    """Whether the input is JSON documents. JSON Lines are not: they are streamed as a log."""
    chosen = source.options.format
    if (chosen and chosen not in registry.JSON) or not (start := _JSON_START.match(source.head)):
        return False
    line, _, rest = source.head[start.end() :].partition("\n")
    if not rest.strip(" \t\n;"):
        return True
    try:
        first = parse(line)[0]
    except json.JSONDecodeError:
        return True
    return any(form.accepts(first) for form in registry.json_formats(chosen))


def _read_json(source: Source, text: str, strict: bool) -> list[Run] | None:
    """Read JSON values: the whole text if `strict`, else those embedded in a log."""
    chosen = source.options.format
    runs: list[Run] | None = None
    position = misses = 0
    while misses < 200:
        found = _JSON_START.match(text, position) if strict else _JSON_IN_LOG.search(text, position)
        if found is None:
            break
        start = found.end()
        source.line = 0
        try:
            data, position = parse(text, start)
        except json.JSONDecodeError as error:
            if not strict and not re.search(r'"(benchmarks|results)"', text[start : error.pos]):
                position, misses = max(error.pos, start + 1), misses + 1
                continue
            source.line = error.lineno
            raise broken_json(error) from None
        forms = registry.json_formats(chosen)
        form = next((f for f in forms if (chosen and strict) or f.accepts(data)), None)
        if form is None:
            misses += 1
            continue
        try:
            runs = runs or []
            runs += form.read_json(JsonNode(data), source)
        except PerftrackError as error:
            source.line = line_of(text, start, error.steps if isinstance(error, JsonError) else ())
            raise
    if strict and runs is not None and text[position:].lstrip().startswith(("{", "}", "]", ",")):
        source.line = text.count("\n", 0, len(text) - len(text[position:].lstrip())) + 1
        raise PerftrackError("the JSON is broken: more follows its end")
    return _joined(runs) if runs and _are_parts(runs) else runs


def _are_parts(runs: list[Run]) -> bool:
    """Whether these are parts of one measurement, and not repeats or a history."""
    if any(run.id or run.commit for run in runs):
        return False
    names = [result.name for run in runs for result in run.results]
    return len(names) == len(set(names))


def _joined(runs: list[Run]) -> list[Run]:
    """Merge the runs that several readers found in one log, if commit and testbed agree."""
    testbeds = {run.testbed.name: run.testbed for run in runs if run.testbed != UNKNOWN_TESTBED}
    if len(runs) == 1 or len(testbeds) > 1 or len({run.commit for run in runs}) > 1:
        return runs
    results: dict[str, Result] = {}
    for run in runs:
        results |= {result.name: result for result in run.results if result.name not in results}
    testbed = next(iter(testbeds.values()), UNKNOWN_TESTBED)
    check_run(joined := replace(runs[0], results=tuple(results.values()), testbed=testbed))
    return [joined]


def _unknown(source: Source, name: str | None) -> UnknownFormat:
    known = f"the known formats are {', '.join(registry.NAMES)}"
    if not source.head.strip():
        return UnknownFormat("the input is empty", known)
    for signature, advice in _BINARY.items():
        if source.head.startswith(signature):
            return UnknownFormat(advice, known)
    if name == "pattern":
        return UnknownFormat("no [[pattern]] in perftrack.toml matches any line")
    if name:
        return UnknownFormat(f"no whole result in the format {name} was found", known)
    own = "Name one with --format, or describe your own lines with a [[pattern]] in perftrack.toml"
    return UnknownFormat("unknown format", f"{known}. {own}")
