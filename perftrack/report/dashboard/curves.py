"""The shapes that are drawn from histories: group trends, heat-map rows, bands and sparklines."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from perftrack.analysis.history.changes import Trend
from perftrack.analysis.history.series import Floats, Indices, Series
from perftrack.analysis.history.tracks import Track, changes_of
from perftrack.analysis.noise import step_free_sigma

_LEAST_FOR_NOISE = 4
_FIRST_COMMITS = 9
_SPARK_WIDTH, _SPARK_HEIGHT, _SPARK_POINTS = 120, 28, 40
_SPARK_LEAST_SPAN = 0.2  # of the value: a flat history must look flat


@dataclass(frozen=True, slots=True)
class Level:
    """The points between two confirmed changes."""

    start: int
    end: int
    level: float
    sigma: float | None  # of one point's log


def levels(trend: Trend) -> list[Level]:
    values = trend.series.values
    edges = [0, *(change.index for change in trend.changes if change.confirmed), len(values)]
    found = []
    for start, end in itertools.pairwise(edges):
        own = values[start:end]
        known = len(own) >= _LEAST_FOR_NOISE and own.min() > 0
        sigma = step_free_sigma(np.log(own)) if known else None
        found.append(Level(start, end, float(np.median(own)), sigma))
    return found


def costs(series: Series) -> tuple[Indices, Floats]:
    """Positions, and logs that are higher where it is worse. Zero has no log and is left out."""
    usable = series.values > 0
    sign = 1 if series.entry.better == "lower" else -1
    return series.positions[usable], sign * np.log(series.values[usable])


def group_trend(tracks: Sequence[Track], commits: int) -> tuple[Indices, Floats]:
    """The geomean of the costs, relative to its level in the first commits.

    It is chained: each commit moves it by the mean move of the benchmarks that exist on both sides
    of it. So one that comes, goes or changes its workload moves nothing, and one that a run left
    out counts as unchanged.
    """
    moves, alive, measured = np.zeros(commits), np.zeros(commits), np.zeros(commits, bool)
    for track in tracks:
        for trend in track.trends:
            positions, logs = costs(trend.series)
            if len(positions):
                lasts = trend.series is track.series and not track.retired
                measured[positions] = True
                moves[positions[1:]] += np.diff(logs)
                alive[positions[0] + 1 : commits if lasts else positions[-1] + 1] += 1
    positions = np.flatnonzero(measured).astype(np.int32)
    chained = np.cumsum(moves / np.maximum(alive, 1))[measured]
    # One commit's noise would shift the whole line.
    changed = min((change.position for _, change in changes_of(tracks)), default=commits)
    first = chained[positions < changed][: max(1, min(_FIRST_COMMITS, len(positions) // 2))]
    return positions, np.exp(np.clip(chained - (np.median(first) if len(first) else 0), -50, 50))


def heat_row(track: Track, starts: Indices) -> Floats:
    """The mean cost in each column, against the level at which the row begins. NaN where none.

    A column runs from its position in `starts` to the next one's.
    """
    sums, counts = np.zeros(len(starts)), np.zeros(len(starts))
    for trend in track.trends:
        positions, logs = costs(trend.series)
        shown = positions >= starts[0]
        if not shown.any():
            continue
        positions, logs = positions[shown], logs[shown]
        end = next((c.position for c in trend.changes if c.position > positions[0]), None)
        level = np.median((logs if end is None else logs[positions < end])[: len(starts)])
        columns = np.searchsorted(starts, positions, "right") - 1
        sums += np.bincount(columns, logs - level, len(starts))
        counts += np.bincount(columns, minlength=len(starts))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def sparkline(values: Floats) -> list[tuple[int, int]]:
    """Points in a box of 120 by 28. A long history is averaged, except for its newest value."""
    if len(values) > _SPARK_POINTS:
        starts = np.linspace(0, len(values) - 1, _SPARK_POINTS).astype(int)
        values = np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
    values = np.nan_to_num(values / (np.abs(values).max() or 1))
    low, high = float(values.min()), float(values.max())
    heights = (values - (low + high) / 2) / max(high - low, _SPARK_LEAST_SPAN)
    across = np.linspace(_SPARK_WIDTH - 3, 3, len(values))[::-1]
    down = _SPARK_HEIGHT / 2 - (_SPARK_HEIGHT - 6) * heights
    return list(zip(*(np.rint(each).astype(int).tolist() for each in (across, down)), strict=True))
