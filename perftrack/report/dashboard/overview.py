"""The overview's table, group trends and heat map."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from perftrack.analysis.compare.machine_shift import describe
from perftrack.analysis.figures import number
from perftrack.analysis.history.series import Floats, Indices
from perftrack.analysis.history.steps import MINIMUM_STEP
from perftrack.analysis.history.tracks import Track
from perftrack.model import TIME
from perftrack.report.dashboard import curves
from perftrack.report.dashboard.names import group_of, natural
from perftrack.report.dashboard.payload import packed, vendor_times
from perftrack.report.dashboard.site import Site
from perftrack.report.dashboard.statuses import STATUSES
from perftrack.report.wording import clip, one_line, titled

_RECENT_COLUMNS = 60
_MOST_COLUMNS = 100
_NO_VALUE = -32768


@dataclass(frozen=True, slots=True)
class TableRow:
    """A track with the figures that tables show of it."""

    track: Track
    latest: float | None = None
    unit: str = ""
    noise: float | None = None
    flops: float | None = None  # a second
    vendor: float | None = None  # speed relative to the vendor library
    params: Sequence[str] = ()
    spark: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True, slots=True, eq=False)
class GroupTrend:
    name: str
    testbed: str
    tracks: Sequence[Track]
    positions: Indices
    trend: Floats

    @property
    def preview(self) -> list[tuple[int, int]]:
        return curves.sparkline(self.trend)

    @property
    def tone(self) -> str:
        """Colour needs a confirmed change: the geomean alone also moves with noise."""
        confirmed = sum(track.effect for track in self.tracks)
        if confirmed * (self.trend[-1] - 1) <= 0 or abs(confirmed) < MINIMUM_STEP:
            return ""
        return "bad" if confirmed > 0 else "good"


def lines(site: Site) -> list[TableRow]:
    """Most urgent first."""
    urgency = {status: index for index, status in enumerate(STATUSES)}
    ordered = sorted(site.tracks, key=lambda t: (urgency[t.status], -round(abs(t.effect), 3)))
    return [_line(track) for track in ordered]


def _line(track: Track) -> TableRow:
    series = track.series
    if series is None:
        return TableRow(track)
    latest, entry = float(series.values[-1]), series.entry
    timed = track.metric == TIME and latest > 0 and not track.failing
    flops = number(entry.work.get("flops")) if timed else None
    vendor = vendor_times(track, series)
    both = np.flatnonzero((vendor > 0) & (series.values > 0) & timed)
    return TableRow(
        track,
        latest,
        entry.unit,
        curves.levels(track.trends[-1])[-1].sigma,
        number(flops / latest) if flops else None,
        number(float(vendor[both[-1]]) / float(series.values[both[-1]])) if len(both) else None,
        [clip(one_line(f"{key}={describe(value)}"), 80) for key, value in entry.params.items()],
        curves.sparkline(series.values),
    )


def groups(site: Site) -> list[GroupTrend]:
    """Those that got slower first."""
    members: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track in site.tracks:
        if track.primary:
            members[group_of(track.name), track.testbed].append(track)
    found = [
        GroupTrend(name, testbed, tracks, *curves.group_trend(tracks, len(site.commits)))
        for (name, testbed), tracks in members.items()
    ]
    return sorted(
        (group for group in found if len(group.positions) > 1),
        key=lambda g: (not any(t.open for t in g.tracks), natural(g.name), g.testbed),
    )


def data(site: Site, table: Sequence[TableRow], trends: Sequence[GroupTrend]) -> dict[str, Any]:
    return {
        "rows": [_row(site, line) for line in table],
        "groups": [
            {
                "name": one_line(group.name),
                "testbed": one_line(group.testbed),
                "at": packed(np.searchsorted(site.columns, group.positions), "i4"),
                "trend": packed(group.trend, "f4"),
            }
            for group in trends
        ],
        "heat": {name: _heat(site, table, starts) for name, starts in heat_ranges(site).items()},
    }


def heat_ranges(site: Site) -> dict[str, Indices]:
    """The first commit of each column, counted along the measured ones."""
    total = len(site.columns)
    if total < 2:
        return {}
    ranges = {"all": np.arange(0, total, math.ceil(total / _MOST_COLUMNS), dtype=np.int32)}
    if total > _MOST_COLUMNS:
        ranges["recent"] = np.arange(total - _RECENT_COLUMNS, total, dtype=np.int32)
    return ranges


def _heat(site: Site, table: Sequence[TableRow], starts: Indices) -> dict[str, Any]:
    """Thousandths of a log ratio, row by row."""
    logs = np.array([curves.heat_row(line.track, site.columns[starts]) for line in table])
    cells = np.nan_to_num(np.clip(np.rint(1000 * logs), -30000, 30000), nan=_NO_VALUE)
    return {"starts": starts.tolist(), "cells": packed(cells, "i2")}


def _row(site: Site, line: TableRow) -> dict[str, Any]:
    track = line.track
    changes = (change for trend in track.trends for change in trend.changes if change.confirmed)
    return {
        "name": one_line(track.name),
        "title": one_line(titled(track.name, track.metric)),
        "metric": one_line(track.metric),
        "testbed": one_line(track.testbed),
        "group": one_line(group_of(track.name)),
        "params": line.params,
        "status": track.status,
        "latest": None if track.failing else line.latest,
        "unit": one_line(line.unit),
        "net": track.net,
        "effect": track.effect,
        "noise": line.noise,
        "flops": line.flops,
        "vendor": line.vendor,
        "marks": [[site.column(change.position), change.verdict] for change in changes]
        + [[site.column(failure.position), "broken"] for failure in track.failures[-200:]],
    }
