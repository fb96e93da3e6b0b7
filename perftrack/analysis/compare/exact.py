"""Verdicts for metrics that the machine's noise does not reach: memory, error and counts."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

from perftrack.analysis.compare.comparison import Row, Verdict
from perftrack.analysis.notes import NoteKind, note
from perftrack.methods import method_of
from perftrack.model import Metric

_SPREADS = 2  # of the lower side's processes, which a gap must exceed


def judge_exact(row: Row, limit: float | None) -> Row:
    """There is no test. A change counts if it holds between even the closest two processes."""
    base, head = row.base, row.head
    assert base is not None and head is not None
    least = row.method.least_effect or 0.0
    allowed = row.method.limited(least, limit)
    difference = min(method_of(side.protocol).least_difference for side in (base, head))

    def exceeds(low: float, high: float, fraction: float) -> bool:
        return high - low > max(difference, low * fraction * (1 - 1e-9))

    worse = head.value > base.value
    lower, higher = map(_processes, (base, head) if worse else (head, base))
    fraction = allowed if worse else least
    verdict: Verdict
    notes = []
    if not exceeds(median(lower), median(higher), fraction):
        verdict = "unchanged"
    elif exceeds(lower[-1], higher[0], fraction) and higher[0] - lower[-1] > _SPREADS * (
        lower[-1] - lower[0]
    ):
        verdict = "regressed" if worse else "improved"
        notes += [note(NoteKind.OVER_LIMIT, limit=limit)] * (worse and allowed == limit)
    else:
        verdict, notes = "inconclusive", [note(NoteKind.PROCESSES_DISAGREE)]
    return replace(row, verdict=verdict, notes=(*notes, *row.notes))


def _processes(metric: Metric) -> list[float]:
    return sorted(map(median, metric.samples)) or [metric.value]
