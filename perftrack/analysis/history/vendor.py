"""A benchmark's speed against the vendor library, and whether that figure still holds."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from perftrack.analysis.figures import number
from perftrack.analysis.history.levels import usual_move
from perftrack.analysis.history.series import Floats, Series
from perftrack.analysis.history.tracks import Track

_LEAST_MOVE = math.log(1.05)  # that outdates a ratio, where the history is too short to tell


@dataclass(frozen=True, slots=True)
class VendorRatio:
    ratio: float  # above 1 is faster than the vendor
    commit: str
    is_newest: bool  # of the benchmark's newest result
    outdated: bool  # its own time has moved since


def vendor_times(track: Track, series: Series) -> Floats:
    """The vendor's time in the same run as each point, or NaN."""
    times = np.full(len(series.values), np.nan)
    for vendor in track.vendor:
        _, ours, theirs = np.intersect1d(series.sources, vendor.sources, True, True)
        times[ours] = vendor.values[theirs]
    return times


def newest_vendor_ratio(track: Track) -> VendorRatio | None:
    if not (track.vendor and (series := track.series)):
        return None
    times, values = vendor_times(track, series), series.values
    if not len(both := np.flatnonzero((times > 0) & (values > 0))):
        return None
    index, trend = int(both[-1]), track.trends[-1]
    if not (ratio := number(float(times[index]) / float(values[index]))):
        return None
    moved = abs(math.log(values[-1]) - math.log(values[index])) if values[-1] > 0 else math.inf
    changed = any(change.index > index for change in trend.changes)
    outdated = changed or bool(track.failing) or moved > (usual_move(trend) or _LEAST_MOVE)
    is_newest = index == len(values) - 1 and not track.failing
    return VendorRatio(ratio, series.commits[series.positions[index]], is_newest, outdated)
