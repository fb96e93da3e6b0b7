"""Signs that a comparison did not measure the packages that its commits hold or declare."""

from __future__ import annotations

from collections.abc import Mapping

from perftrack.model import Fields, Run

BOOKKEEPING = ("dependencies.", "benchmarks.", "elsewhere.", "venv")
"""Facts of a run's environment that say how it was set up, and not what it had."""


def loaded_elsewhere(base: Run, head: Run) -> list[str]:
    """The repository's packages that a side took from outside its checkout."""
    return sorted({*_table(base.environment, "elsewhere"), *_table(head.environment, "elsewhere")})


def unused_changes(base: Run, head: Run) -> list[str]:
    """The files that declare other dependencies, although both sides had the same packages."""
    old, new = (_table(run.environment, "dependencies") for run in (base, head))
    paired = base.pair is not None and base.pair == head.pair
    own = base.environment.get("venv") or head.environment.get("venv")
    if own or not (paired or old.get("installed") == new.get("installed")):
        return []
    before, after = _table(old, "declared"), _table(new, "declared")
    return [name for name in {**after, **before} if before.get(name) != after.get(name)]


def with_absent_libraries(facts: Fields, other: Fields) -> Fields:
    """A commit's own environment lists all its packages, so one that it does not list is absent."""
    if not (facts.get("venv") and other.get("venv")):
        return facts
    absent = dict.fromkeys(_table(other, "libraries"))
    return {**facts, "libraries": {**absent, **_table(facts, "libraries")}}


def _table(facts: Fields, key: str) -> Fields:
    """An imported run may hold anything."""
    found = facts.get(key)
    return found if isinstance(found, Mapping) else {}
