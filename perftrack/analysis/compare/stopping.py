"""The stopping rule of a paired run: when it tests, and which benchmarks get more rounds."""

from __future__ import annotations

from collections.abc import Mapping

from perftrack.analysis.compare.rows import LOOKS, compare
from perftrack.model import Run

__all__ = ["LOOKS", "next_look", "undecided"]


def next_look(rounds: int) -> int | None:
    """How many rounds to have done before looking again. None after the last look."""
    return next((look for look in LOOKS if look > rounds), None)


def undecided(base: Run, head: Run, limits: Mapping[str, float] | None = None) -> set[str]:
    """The benchmarks of a pair that further rounds could still settle."""
    rows = compare(base, head, limits=limits).rows
    return {row.name for row in rows if row.verdict == "inconclusive" and row.ratio}
