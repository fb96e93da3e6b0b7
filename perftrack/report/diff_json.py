"""A comparison as plain data: the rows of `diff --json`."""

from __future__ import annotations

from typing import Any

from perftrack.analysis.compare.comparison import Comparison, Row
from perftrack.report import wording
from perftrack.report.notes import sentences


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    command = wording.settle(comparison)

    def notes(row: Row) -> list[str]:
        doubtful = command and wording.may_have_regressed(row)
        return [*sentences(row.notes), *([f"To settle it: {command}"] if doubtful else [])]

    rows = [
        {
            "name": row.name,
            "testbed": comparison.head.testbed.name,
            "metric": row.metric,
            "unit": row.unit,
            "base": row.base.value if row.base else None,
            "head": row.head.value if row.head else None,
            "ratio": row.ratio,
            "interval": list(row.interval) if row.interval else None,
            "verdict": row.verdict,
            "notes": notes(row),
            "accepted": row.accepted,
        }
        for row in comparison.rows
    ]
    return {"headline": wording.headline(comparison), "rows": rows}
