"""Give results their current names, so that one history runs from an old name to the new."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from perftrack.config import matches
from perftrack.model import Run
from perftrack.store import Entry, RunPoints
from perftrack.triage import Triage


def covers(globs: Iterable[str], name: str, triage: Triage) -> bool:
    """Whether a GLOB matches a benchmark's name, or one that it had before."""
    return any(matches(glob, each) for each in triage.all_names(name) for glob in globs)


def renamed_run(run: Run, triage: Triage) -> Run:
    if not (new := new_names([result.name for result in run.results], triage)):
        return run
    results = tuple(replace(r, name=new.get(r.name, r.name)) for r in run.results)
    # A filter that chose a result under its old name covers it under the new one.
    chosen = [name for old, name in new.items() if any(matches(g, old) for g in run.filter)]
    return replace(run, results=results, filter=(*run.filter, *chosen))


def renamed_points(runs: Sequence[RunPoints], triage: Triage) -> list[RunPoints]:
    """Runs that shared a layout still share one."""
    layouts: dict[int, tuple[Entry, ...]] = {}
    for key, entries in {id(each.entries): each.entries for each in runs}.items():
        if new := new_names([entry.name for entry in entries], triage):
            layouts[key] = tuple(e._replace(name=new.get(e.name, e.name)) for e in entries)
    return [
        replace(each, entries=layouts[key]) if (key := id(each.entries)) in layouts else each
        for each in runs
    ]


def new_names(names: Sequence[str], triage: Triage) -> dict[str, str]:
    """A run that has both the old name and the new has two benchmarks, and keeps them apart."""
    taken, found = set(names), {}
    for name in dict.fromkeys(names) if triage.renamed else ():
        if (new := triage.current_name(name)) not in taken:
            found[name] = new
            taken.add(new)
    return found
