"""Find slow creep in one series of log values: a ramp from one level to another.

A ramp is reported when its log-likelihood ratio exceeds 12 against noise around a level that
wanders as a random walk, and it fits better than steps do. Windows are scanned at several scales,
so a creep may last for six commits or for thousands.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from perftrack.analysis.history.likelihood import normal_fit, normal_ramp, normal_split
from perftrack.analysis.history.memo import Memo
from perftrack.analysis.history.steps import Step, confidence_of
from perftrack.analysis.noise import (
    Floats,
    running_median,
    step_free_sigma,
    without_flips,
    without_spikes,
)

MINIMUM_CREEP = math.log(1.05)

_SHORTEST = 6  # moves from one point to the next
_WINDOW = 120  # points, or means of as many points as the scale says
_ZOOM = 4  # from one scale to the next
_SCAN_STRIDE = 2
_MOST_A_WINDOW = 3
_LEAST_MARGIN = 20  # points on each side, in the final fit
_SHARP_SIGMAS = 5.5  # a jump this large between two points is never part of a creep

# Log-likelihood ratios, and penalties in the same unit.
_CONFIRM = 12.0
_OVER_A_STEP = 3.0
_STEP_PENALTY = 7.0


class _Ramp(NamedTuple):
    start: int  # the last point at the old level
    end: int  # the first at the new
    shift: float
    gain: float

    def shape(self, count: int) -> Floats:
        return self.shift * np.clip((np.arange(count) - self.start) / (self.end - self.start), 0, 1)


def with_creep(logs: Floats, steps: Sequence[Step], least: float, memo: Memo) -> list[Step]:
    """The steps and the creeps, in order. A creep replaces the steps that are pieces of it."""
    least = max(least, MINIMUM_CREEP)
    if len(logs) <= 2 * _SHORTEST or np.ptp(logs) < least:
        return list(steps)
    soft = [step for step in steps if not _is_sharp(logs, step)]
    sharp = _staircase([step for step in steps if step not in soft], len(logs))
    values = logs - sharp
    found = list(steps)
    for rough in _joined(_scan(values, least, memo)):
        if not (ramp := _refit(values, rough, least, memo)):
            continue
        pieces = [
            step
            for step in soft
            if ramp.start <= step.index <= ramp.end + 1
            and (step.after - step.before) * ramp.shift > 0
        ]
        overlaps = any(s.start is not None and ramp.start < s.index for s in found)
        if not overlaps and _beats(values, ramp, pieces):
            first, _ = _margins(ramp, len(values))
            level = np.median((values - ramp.shape(len(values)))[first : ramp.end + 1][:_WINDOW])
            before = float(level + sharp[ramp.start])
            creep = Step(
                ramp.end, before, before + ramp.shift, confidence_of(rough.gain), start=ramp.start
            )
            found = [*(step for step in found if step not in pieces), creep]
    found.sort(key=lambda step: (not step.confirmed, step.index))
    return [_beside_creep(logs, step, found) for step in found]


def _beside_creep(logs: Floats, step: Step, found: Sequence[Step]) -> Step:
    """A step's levels were estimated over a wide window, which a creep in it distorts."""
    ramps = [
        _Ramp(each.start, each.index, each.after - each.before, 0).shape(len(logs))
        for each in found
        if each.start is not None and each.start - _WINDOW < step.index < each.index + _WINDOW
    ]
    if step.start is not None or not ramps:
        return step
    flat = logs - sum(ramp - ramp[step.index] for ramp in ramps)
    others = [other.index for other in found if other.start is None and other is not step]
    first = max([0, step.index - _LEAST_MARGIN, *(at for at in others if at < step.index)])
    last = min([step.index + _LEAST_MARGIN, *(at for at in others if at > step.index)])
    before, after = np.median(flat[first : step.index]), np.median(flat[step.index : last])
    return replace(step, before=float(before), after=float(after))


def _is_sharp(logs: Floats, step: Step) -> bool:
    first = max(0, step.index - _LEAST_MARGIN)
    near = without_spikes(logs[first : step.index + _LEAST_MARGIN])
    return bool(abs(np.diff(near)[step.index - first - 1]) > _SHARP_SIGMAS * step_free_sigma(near))


def _staircase(steps: Sequence[Step], count: int) -> Floats:
    jumps = np.zeros(count)
    jumps[[step.index for step in steps]] = [step.after - step.before for step in steps]
    return np.cumsum(jumps)


def _means(values: Floats, scale: int) -> Floats:
    starts = np.arange(0, len(values), scale)
    means: Floats = np.add.reduceat(without_spikes(values), starts)
    return means / np.diff(starts, append=len(values))


def _scan(values: Floats, least: float, memo: Memo) -> Iterator[_Ramp]:
    """Windows overlap by half and start at fixed places, so a new point alters only the last."""
    scale = 1
    while scale == 1 or len(values) > _WINDOW * scale // _ZOOM:
        size = _WINDOW * scale
        for first in range(0, max(1, len(values) - size // 2), size // 2):
            window = values[first : first + size]
            for start, end, *rest in memo(_ramps_in, window, scale, least):
                yield _Ramp(first + start, first + end, *rest)
        scale *= _ZOOM


def _ramps_in(window: Floats, scale: int, least: float) -> list[_Ramp]:
    values, found = _means(window, scale), list[_Ramp]()
    while len(found) < _MOST_A_WINDOW and np.ptp(running_median(values, 5)) >= least:
        ramp = _best_ramp(values, _SCAN_STRIDE, 0)
        if ramp.gain < _CONFIRM or abs(ramp.shift) < least / 2:
            break
        edge, shift = normal_split(values, range(ramp.start + 1, ramp.end + 1))
        stepped = normal_fit(values - shift * (np.arange(len(values)) >= edge))
        values = values - ramp.shape(len(values))
        if normal_fit(values) - stepped < _OVER_A_STEP:
            break
        found.append(_in_points(ramp, scale, len(window)))
    return found


def _best_ramp(values: Floats, stride: int, sign: int) -> _Ramp:
    start, end, shift, fit = normal_ramp(values, _SHORTEST, stride, sign)
    return _Ramp(start, end, shift, fit - normal_fit(values))


def _in_points(ramp: _Ramp, scale: int, count: int) -> _Ramp:
    start, end = (min(at * scale + scale // 2, count - 1) for at in ramp[:2])
    return ramp._replace(start=start, end=end)


def _joined(ramps: Iterator[_Ramp]) -> list[_Ramp]:
    """Overlapping ramps of one direction are one creep, seen from several windows."""
    joined: list[_Ramp] = []
    for ramp in sorted(ramps, key=lambda ramp: (ramp.shift > 0, ramp.start)):
        last = joined[-1] if joined else None
        if last and last.shift * ramp.shift > 0 and ramp.start <= last.end:
            joined[-1] = last._replace(end=max(last.end, ramp.end), gain=max(last.gain, ramp.gain))
        else:
            joined.append(ramp)
    return sorted(joined)


def _margins(ramp: _Ramp, count: int) -> tuple[int, int]:
    margin = max(_LEAST_MARGIN, (ramp.end - ramp.start) // 4)
    return max(0, ramp.start - margin), min(count, ramp.end + 1 + margin)


def _refit(values: Floats, rough: _Ramp, least: float, memo: Memo) -> _Ramp | None:
    first, last = _margins(rough, len(values))
    ((start, end, shift, gain),) = memo(_one_ramp, values[first:last], 1 if rough.shift > 0 else -1)
    return _Ramp(first + start, first + end, shift, gain) if abs(shift) >= least else None


def _one_ramp(window: Floats, sign: int) -> list[_Ramp]:
    scale = math.ceil(len(window) / _WINDOW)
    return [_in_points(_best_ramp(_means(window, scale), 1, sign), scale, len(window))]


def _beats(values: Floats, ramp: _Ramp, pieces: Sequence[Step]) -> bool:
    """Whether the ramp explains the values better than the steps within it.

    Flips between two states are taken out, since a few of them beside a step look like a slope.
    """
    first, last = _margins(ramp, len(values))
    scale = math.ceil((last - first) / _WINDOW)
    ramped, stepped = (
        normal_fit(_means(without_flips((values - model)[first:last], range(0)), scale))
        for model in (ramp.shape(len(values)), _staircase(pieces, len(values)))
    )
    return ramped - _OVER_A_STEP >= stepped - _STEP_PENALTY * max(len(pieces) - 1, 0)
