"""Finding the steps in one series of log values.

Cheap scans propose places. A step is kept if taking it out of the series makes the rest far more
likely as noise. The other steps are taken out first, so every test learns the noise from both
sides of them. Each test sees a bounded window: the time is linear, and a noisy year does not hide
a step in a quiet one.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from perftrack.analysis.history import candidates
from perftrack.analysis.history.likelihood import (
    Shape,
    looks_normal,
    normal_fit,
    normal_split,
    shaped_fit,
    shaped_split,
)
from perftrack.analysis.noise import Floats, is_flip

CONFIRMING_POINTS = 3
MINIMUM_STEP = math.log(1.015)

# In points.
_REACH = 75  # of a test, to either side
_NEAR = 14  # of a second test, which sees a step that is soon undone
_SLIDE = 10  # how far an edge may lie from its candidate
_LASTING = 15  # a level that is held for less may be a burst of noise

# In log likelihood.
_CONFIRM = 10.0
_PROMISE = 5.0  # enough to be taken out on trial
_BURST = 4.0  # the cost of a level that is e times shorter than a lasting one
_LEARNING = 8.0  # what a kernel density pays for learning a shape that normal noise is told
_RAMP = 7.0  # the cost of explaining a window as a steady drift
_DOUBT = 3.0  # that noise which looks normal is so
_PRIOR = math.log(1000)  # the odds against a step at any one commit

_PASSES = 3
_CLEAN = 5.5  # deviations
_STRAYS = 0.05
_SUSPECT = 3.5  # standard errors


@dataclass(frozen=True, slots=True)
class Step:
    index: int  # of the first point at the new level
    before: float
    after: float
    confidence: float
    confirmed: bool = True


class _Trial(NamedTuple):
    gain: float
    edge: int
    shift: float


def find_steps(logs: Floats) -> list[Step]:
    """In order. Only the last can be unconfirmed."""
    if len(logs) <= CONFIRMING_POINTS:
        return []
    fit = _Fit(logs)
    for _ in range(_PASSES if len(logs) >= 2 * CONFIRMING_POINTS else 0):
        known = list(fit.edges)
        if fit.grow():
            fit.settle()
        if fit.edges == known:
            break
    steps = [fit.step(edge) for edge in fit.edges if abs(fit.shifts[edge]) >= MINIMUM_STEP]
    steps += filter(None, [_newest(fit)])
    return [step for step in steps if not _is_flip(logs, step)]


def _is_flip(logs: Floats, step: Step) -> bool:
    start = max(0, min(step.index - _REACH, len(logs) - 2 * _REACH))
    return is_flip(logs[start : start + 2 * _REACH], step.index - start)


class _Fit:
    """A series as its steps, and the rest that is left without them."""

    def __init__(self, logs: Floats) -> None:
        self.logs, self.rest = logs, logs.copy()
        self.edges: list[int] = []
        self.shifts: dict[int, float] = {}
        self._worth: dict[int, tuple[float, int | None]] = {}
        self._refused: dict[int, list[int]] = {}  # each with the edges that its test could see
        for edge, shift in candidates.breaks(logs, CONFIRMING_POINTS):
            self._put(edge, shift)
        self.settle()

    def grow(self) -> bool:
        """Take out every step that looks promising. False if there was none."""
        count = len(self.edges)
        places = candidates.by_mean(self.rest, CONFIRMING_POINTS, MINIMUM_STEP / 2)
        for place in places + candidates.by_shape(self.rest):
            if place in self.shifts or self._refused.get(place) == self._seen_from(place):
                continue
            self._refused[place] = self._seen_from(place)
            if self._is_plainly_noise(place):
                continue
            trial = self._search(place, _REACH)
            if trial.gain < _CONFIRM:
                trial = max(trial, self._search(place, _NEAR))
            if trial.gain > _PROMISE:
                self._put(trial.edge, trial.shift)
        return len(self.edges) > count

    def settle(self) -> None:
        """Place each edge anew among the others, and drop the weakest until all of them hold."""
        self._place([edge for edge in self.edges if edge not in self._worth])
        while self.edges:
            self._worth |= {e: self._weigh(e) for e in self.edges if e not in self._worth}
            edge = min(self.edges, key=lambda each: self._worth[each][0])
            gain, heir = self._worth[edge]
            if gain >= _CONFIRM:
                return
            shift = self._take(edge)
            if heir is not None:
                self._put(heir, self._take(heir) + shift)
            self._place(self._seen_from(edge))

    def step(self, edge: int) -> Step:
        previous, following = self._neighbours(edge)
        start, end = max(previous, edge - _REACH), min(following, edge + _REACH)
        before = _median(self.rest[start:end]) + float(self.logs[edge - 1] - self.rest[edge - 1])
        return Step(edge, before, before + self.shifts[edge], _confidence(self._worth[edge][0]))

    def _window(self, place: int, reach: int) -> tuple[int, Floats, range]:
        """Its start, its values, and the edges in it that a step near the place could have."""
        previous, following = self._neighbours(place)
        start = max(0, place - reach)
        first, end = max(previous + 1, place - _SLIDE), min(following, place + _SLIDE)
        return start, self.rest[start : place + reach], range(first - start, end - start)

    def _is_plainly_noise(self, place: int) -> bool:
        """A short cut, which most candidates in a quiet history take."""
        _, values, edges = self._window(place, _REACH)
        if len(values) < _REACH or not looks_normal(values):
            return False
        edge, shift = normal_split(values, edges)
        rest = values - shift * (np.arange(len(values)) >= edge)
        return normal_fit(rest) - normal_fit(values) < _DOUBT and looks_normal(rest)

    def _search(self, place: int, reach: int) -> _Trial:
        """The best step near a place. It lies far enough from the others to be told from them."""
        previous, following = self._neighbours(place)
        start, values, edges = self._window(place, reach)
        shape, index = Shape.of(values), np.arange(len(values))
        trials = [_Trial(-math.inf, place, 0.0)]
        without = _fits(values, shape)
        for edge, shift in (
            normal_split(values, edges),
            shaped_split(values, edges, place - start, shape),
        ):
            held = min(start + edge - previous, following - start - edge)
            if held >= CONFIRMING_POINTS:
                rest = values - shift * (index >= edge)
                gain = max(_gain(_fits(rest, shape), without, held), _clean(rest, edge, shift))
                trials.append(_Trial(gain, start + edge, shift))
        return max(trials)

    def _weigh(self, edge: int) -> tuple[float, int | None]:
        """What a step gains over the best account without it, and the neighbour that then takes
        over its shift."""
        previous, following = self._neighbours(edge)
        start, shift = max(0, edge - _REACH), self.shifts[edge]
        rest = self.rest[start : edge + _REACH]
        index, shape = np.arange(start, start + len(rest)), Shape.of(rest)
        fits, held = _fits(rest, shape), min(edge - previous, following - edge)
        undone = rest + shift * (index >= edge)

        def gain(values: Floats) -> float:
            return _gain(fits, _fits(values, shape), held)

        accounts: list[tuple[float, int | None]] = [(gain(undone), None)]
        # A drift would stand in for a whole flight of steps like this one.
        flight = [e for e in self._seen_from(edge) if 0 < self.shifts[e] * shift < 4 * shift**2]
        ramp, half = rest + sum(self.shifts[e] * (index >= e) for e in flight), len(rest) // 2
        ramp -= index * _median(ramp[half:] - ramp[:-half]) / half
        accounts.append(((gain(ramp) + _RAMP) / min(max(len(flight), 1), 3), None))
        for other in (previous, following):
            if other in self.shifts and abs(other - edge) < _REACH - _SLIDE:
                accounts.append((gain(undone - shift * (index >= other)), other))
                # There and back again is two steps, and each must pay for itself.
                accounts.append((gain(undone + self.shifts[other] * (index >= other)) / 2, other))
        least, heir = min(accounts, key=lambda account: account[0])
        return max(least, _clean(rest, edge - start, shift)), heir

    def _place(self, edges: Sequence[int]) -> None:
        for edge in edges:
            self._take(edge)
            trial = self._search(edge, _REACH)
            if trial.gain > -math.inf:
                self._put(trial.edge, trial.shift)

    def _put(self, edge: int, shift: float) -> None:
        self.rest[edge:] -= shift
        self.shifts[edge] = shift
        bisect.insort(self.edges, edge)
        self._forget(edge)

    def _take(self, edge: int) -> float:
        self._forget(edge)
        self.edges.remove(edge)
        self.rest[edge:] += self.shifts[edge]
        return self.shifts.pop(edge)

    def _forget(self, edge: int) -> None:
        for other in self._seen_from(edge):
            self._worth.pop(other, None)

    def _seen_from(self, place: int) -> list[int]:
        first, last = (bisect.bisect(self.edges, place + side * _REACH) for side in (-1, 1))
        return self.edges[first:last]

    def _neighbours(self, place: int) -> tuple[int, int]:
        """The edges on either side, or the ends of the series."""
        first, last = bisect.bisect_left(self.edges, place), bisect.bisect(self.edges, place)
        previous = self.edges[first - 1] if first else 0
        return previous, self.edges[last] if last < len(self.edges) else len(self.rest)


def _fits(values: Floats, shape: Shape) -> tuple[float, float]:
    return normal_fit(values), shaped_fit(values, shape)


def _gain(with_step: tuple[float, float], without: tuple[float, float], held: int) -> float:
    """Normal noise makes a few points enough, but is trusted only if it describes the rest."""
    (normal, shaped), (normal_without, shaped_without) = with_step, without
    burst = _BURST * max(0.0, math.log(_LASTING / held))
    gain = shaped - burst - max(shaped_without, normal_without - _LEARNING)
    return max(gain, normal - normal_without - _DOUBT) if normal > shaped else gain


def _clean(rest: Floats, edge: int, shift: float) -> float:
    """The gain of a clean break: a step that dwarfs the noise, in a window with hardly a spike.

    Likelihoods that adapt to the data are slow to believe even this.
    """
    sizes = np.abs(rest - _median(rest))
    strays = sizes > abs(shift) / 2
    beside = strays[max(0, edge - CONFIRMING_POINTS) : edge + CONFIRMING_POINTS]
    if beside.any() or strays.mean() > _STRAYS:
        return -math.inf
    sigma = max(math.sqrt(float(np.sum(sizes[~strays] ** 2)) / (np.sum(~strays) - 2)), 1e-4)
    return _CONFIRM * (shift / sigma / _CLEAN) ** 2


def _confidence(gain: float) -> float:
    return 1 / (1 + math.exp(_PRIOR - gain))


def _median(values: Floats) -> float:
    ordered = np.sort(values)  # several times faster than np.median on short arrays
    return float(ordered[len(values) // 2] + ordered[(len(values) - 1) // 2]) / 2


def _newest(fit: _Fit) -> Step | None:
    """A shift in the last few points, which later ones will confirm or withdraw."""
    rest, count = fit.rest[-_REACH:], len(fit.rest)
    level = count - (fit.edges[-1] if fit.edges else 0)
    best = (_SUSPECT, 0, 0.0, 0.0)
    for length in range(1, min(_LASTING, level - CONFIRMING_POINTS + 1)):
        past, recent = rest[:-length], rest[-length:]
        before, after = _median(past), _median(recent)
        size = abs(after - before)
        way = (rest[-length - CONFIRMING_POINTS :] - before) * (after - before)
        sudden = _median(way[:-length]) < size**2 / 3 and way[-length:].min() > size**2 / 2
        if size < MINIMUM_STEP or not sudden or way[-length:].max() > 3 * size**2:
            continue
        # Every spike and flip of the past counts in this deviation, so their like is no news.
        sigma = max(float(np.std(past, ddof=1)), 1e-4)
        score = size / (sigma * math.sqrt(1 / length + 1 / len(past)))
        # The noise of a short history is itself uncertain, as in a t-test.
        best = max(best, (score / (1 + _SUSPECT / (len(past) - 1)), length, before, after))
    score, length, before, after = best
    if not length:
        return None
    taken = float(fit.logs[-1] - fit.rest[-1])
    # However far out they lie, so few points may be a spike.
    confidence = min(_confidence(score**2 / 2), length / (length + 1))
    return Step(count - length, before + taken, after + taken, confidence, confirmed=False)
