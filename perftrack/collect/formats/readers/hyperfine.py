"""hyperfine's JSON, where every timed run is a process of its own, and its console summary."""

import re
from collections import Counter
from statistics import median
from typing import Any

from perftrack.collect.formats.parsing.builders import (
    NUMBER,
    TIME_UNIT,
    ResultBuilder,
    RunBuilder,
    with_params,
)
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Run
from perftrack.units import parse_unit

_COMMAND = re.compile(r"Benchmark #?\d{1,9}(?: \([^()]{1,40}\))?: (.{1,5000})")
_FIGURE = rf" *+({NUMBER}) ({TIME_UNIT})\b"
_TIME = re.compile(rf"Time \((?:mean|abs) [^()]{{1,12}}\):{_FIGURE}(?: \S{{1,2}}{_FIGURE})?")
_RANGE = re.compile(rf"Range \(min [^()]{{1,12}}\):{_FIGURE} \S{{1,3}}{_FIGURE}")


def accepts(data: Any) -> bool:
    rows = data.get("results") if isinstance(data, dict) else None
    return isinstance(rows, list) and any(isinstance(r, dict) and "command" in r for r in rows[:5])


def read_json(root: JsonNode, source: Source) -> list[Run]:
    results = RunBuilder(source)
    names = [(row["name"] or row["command"]).text() or "command" for row in root["results"]]
    uses = Counter(names)
    for name, result in zip(names, root["results"], strict=True):
        params = result["parameters"].fields()
        # A command usually spells its parameters out, but one --command-name hides them.
        entry = results.new_entry(with_params(name, params) if uses[name] > 1 else name)
        entry.facts["params"] = params
        measurements = list(result["measurements"])  # since version 2
        codes = [*result["exit_codes"], *(run["exit_code"] for run in measurements)]
        if failed := [code for code in codes if code.finite() != 0]:
            how = "was killed" if failed[0].value is None else f"exited with {failed[0].text()}"
            entry.fail("crashed", f"The command {how} in {len(failed)} of {len(codes)} runs.")
            continue
        times = result["times"].times() or [
            run["time_wall_clock"]["value"].time() for run in measurements
        ]
        stated = result["median"] if result["median"].value is not None else result["mean"]
        value = median(times) if times and result["median"].value is None else stated.measured()
        entry.set_value(value, samples=[[time] for time in times])
        for key in ("user", "system"):
            entry.report(f"{key} (s)", result[key].finite())
        entry.report("peak memory (B)", max(result["memory_usage_byte"].times(), default=None))
    return results.runs()


def recognises(block: str) -> bool:
    return ("Time (mean " in block or "Time (abs " in block) and bool(_TIME.search(block))


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    command = ""
    entry: ResultBuilder | None = None
    mean, spread = 0.0, {}
    for line in source.lines():
        text = line.strip()
        if found := _COMMAND.match(text):
            command, entry = found[1], None
        elif found := _TIME.match(text):
            entry, mean = results.new_entry(command or "command"), _seconds(found, 1)
            spread = {"std": _seconds(found, 3)} if found[3] else {}
            entry.set_value(mean, spread=spread)
            entry.set_resolution(found[1], found[2])
            command = ""
        elif entry and (found := _RANGE.match(text)):
            entry.set_value(
                mean, spread=spread | {"min": _seconds(found, 1), "max": _seconds(found, 3)}
            )
        elif entry and text.startswith("Warning: Ignoring non-zero exit code"):
            entry.fail("crashed", "The command exited with an error.")
        elif command and text.startswith("Error: Command terminated"):
            results.new_entry(command).fail("crashed", text[7:].partition(". ")[0])
    return results.runs()


def _seconds(found: re.Match[str], group: int) -> float:
    return parse_unit(found[group + 1]).convert(float(found[group]))
