"""After a pair's verdicts: profiling its worst regressions, and marking what was changed."""

import re
import time
from collections import defaultdict
from collections.abc import Sequence

from perftrack.analysis.compare.comparison import Row
from perftrack.collect.profilers.choice import profile_pair
from perftrack.collect.rounds.measurement import Measurement
from perftrack.collect.rounds.schedule import Progress
from perftrack.collect.rounds.side import Task
from perftrack.errors import PerftrackError
from perftrack.profiles import Profile
from perftrack.workflows.project import Project

MOST_BENCHMARKS = 5

_NATIVE = re.compile(r"\.([ch](c|h|pp|xx)?|inc|inl|pyx|pxd|rs|zig|go|f|f90|s|asm)$", re.IGNORECASE)
_HUNK = re.compile(r"^\+\+\+ b/(.*?)\t?$|^@@ \S+ \+(\d+)|^([-+ ])", re.MULTILINE)


def explain(
    project: Project, measurement: Measurement, rows: Sequence[Row], progress: Progress
) -> None:
    """The profiles become part of the measurement's runs. Ctrl-C here loses only the profiles."""
    regressed = [row for row in rows if row.verdict == "regressed" and not row.redundant]
    names = list(dict.fromkeys(row.name for row in regressed))[:MOST_BENCHMARKS]
    base, head = measurement.sides
    tasks = {
        name: task for name in names if (task := head.task_of(name)) == base.task_of(name) and task
    }
    if not tasks:
        return
    progress.say(f"profiling both sides of {', '.join(tasks)}")
    start = time.monotonic()
    try:
        changed = changed_lines(_source_diff(project, measurement))
        native = any(map(_NATIVE.search, changed))
        for kind in dict.fromkeys(task.runner for task in tasks.values()):
            wanted: dict[str, set[str]] = defaultdict(set)
            for row in regressed:
                if row.name in tasks and tasks[row.name].runner is kind:
                    wanted[tasks[row.name].name].add(row.metric)
            old, new = profile_pair([side.runners[kind] for side in (base, head)], wanted, native)
            for own in wanted:
                _mark_touched(new[own], changed)
                for name in (name for name in tasks if tasks[name] == Task(kind, own)):
                    base.profiles[name], head.profiles[name] = old[own], new[own]
        progress.say(f"profiled {len(tasks)} in {time.monotonic() - start:.1f} s")
    except KeyboardInterrupt:
        progress.say("profiling was interrupted")
    except (OSError, PerftrackError) as error:
        progress.say(f"warning: no profiles: {error}")


def changed_lines(diff: str) -> dict[str, set[int]]:
    """By file, the head's lines that a unified diff adds, or beside which it removes some."""
    changed: dict[str, set[int]] = {}
    lines: set[int] = set()
    number = 0
    for file, start, mark in _HUNK.findall(diff):
        if file:
            lines, number = changed.setdefault(file, set()), 0
        elif start:
            number = int(start)
        elif number:
            lines.update([number] * (mark != " "))
            number += mark != "-"
    return changed


def _source_diff(project: Project, measurement: Measurement) -> str:
    base, head = (side.checkout for side in measurement.sides)
    if not (project.repo and base.commit):
        return ""
    return project.repo.source_diff(base.commit, None if head.uncommitted else head.commit)


def _mark_touched(profile: Profile, changed: dict[str, set[int]]) -> None:
    def lines_of(file: str) -> set[int]:
        """A profile's paths start at the project, and a diff's at the repository."""
        return next(
            (own for path, own in changed.items() if f"/{path}".endswith(f"/{file}")), set()
        )

    for function in (*profile.get("functions", ()), *profile.get("counts", ())):
        first, last = function.get("lines", (0, -1))
        if any(first <= line <= last for line in lines_of(function.get("file", ""))):
            function["touched"] = True
    for allocation in profile.get("allocations", ()):
        if allocation["line"] in lines_of(allocation["file"]):
            allocation["touched"] = True
