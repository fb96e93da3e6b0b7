"""A result that is the sum of others must not count a second time for what one of them did."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from perftrack.analysis.compare.comparison import Row


def without_repeated_totals(rows: Sequence[Row]) -> list[Row]:
    """A total is redundant where a result of its folder moved as it did."""

    def key(row: Row) -> tuple[str, str, str, bool]:
        return row.name.rpartition("/")[0], row.metric, row.kind, row.accepted

    def is_total(row: Row) -> bool:
        return bool(row.head_result and row.head_result.details.get("total"))

    moved = (row for row in rows if row.notable or row.verdict in ("regressed", "improved"))
    parts = {key(row) for row in moved if not is_total(row)}
    return [replace(r, redundant=True) if is_total(r) and key(r) in parts else r for r in rows]
