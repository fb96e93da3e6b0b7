"""Estimate a benchmark's run-to-run noise from its history."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MAD_TO_SIGMA = 1.4826
_LEAST_RUNS = 3
_ENOUGH_RUNS = 6
_RECURRENCES = 3  # excursions that came back, before their size counts as usual
_RAREST_STATE = 0.1
_NEAREST_STATES = 0.015
_LONGEST_STAY = 8  # times the mean stay in a state


@dataclass(frozen=True, slots=True)
class Noise:
    """Sizes are in natural logs; the states are in the series' unit."""

    sigma: float  # of one run's value
    between: float  # the part of that which a run's own processes do not show
    excursion: float  # a size of spike or flip that keeps recurring
    runs: int
    states: tuple[float, float] | None = None  # the two values between which it flips

    @property
    def established(self) -> bool:
        return self.runs >= _ENOUGH_RUNS

    @property
    def freedom(self) -> float:
        # Successive differences share their points, so each is worth about two thirds of one.
        return max(1.0, 2 * (self.runs - 1) / 3)

    def is_usual(self, size: float) -> bool:
        """Whether the history keeps making moves of this size."""
        return size <= 1.1 * self.excursion + 2 * self.sigma


def history_noise(values: Floats, errors: Floats) -> Noise | None:
    """From values in commit order, and each one's relative standard error (NaN where unknown)."""
    usable = values > 0
    logs = np.log(values[usable])
    if len(logs) < _LEAST_RUNS:
        return None
    sigma = step_free_sigma(logs)
    within = float(np.median(np.nan_to_num(errors[usable])))
    excursions = np.sort(np.abs(logs - running_median(logs, 5)))
    excursion = float(excursions[-_RECURRENCES])
    between = max(0.0, sigma**2 - within**2) ** 0.5
    if not (states := two_states(logs)):
        return Noise(sigma, between, excursion, len(logs))
    low, high = states
    levels = math.exp(low), math.exp(high)
    return Noise(sigma, between, max(excursion, high - low), len(logs), levels)


def step_free_sigma(logs: Floats) -> float:
    """The deviation of one point, from successive differences without the real steps among them."""
    moves = np.abs(np.diff(logs))
    # The lower median: of two moves, one may well be a real step.
    typical = MAD_TO_SIGMA * float(np.sort(moves)[(len(moves) - 1) // 2])
    if not typical:
        # A coarse timer repeats itself: its ticks are noise if they are common, and steps if not.
        ticks = moves[moves > 0]
        common = len(ticks) >= max(2 * _RECURRENCES, len(moves) / 5)
        typical = float(np.median(ticks)) if common else 0.0
    return float(np.sqrt(np.mean(moves[moves <= 4 * typical] ** 2) / 2))


def running_median(values: Floats, width: int) -> Floats:
    """Follows steps exactly and ignores excursions shorter than half its odd width."""
    windows = sliding_window_view(np.pad(values, width // 2, mode="edge"), width)
    return np.sort(windows, axis=1)[:, width // 2]


def two_states(logs: Floats) -> tuple[float, float] | None:
    """The two levels between which a series keeps flipping, with next to nothing between them."""
    n = len(logs)
    least = max(_RECURRENCES, math.ceil(_RAREST_STATE * n))
    if n < 4 * _RECURRENCES:
        return None
    # Otsu's split: the one that leaves the least variance inside the two groups.
    ordered = np.sort(logs)
    sums = np.cumsum(ordered - ordered.mean())
    sizes = np.arange(least, n - least + 1)
    split = int(sizes[np.argmax(sums[sizes - 1] ** 2 / (sizes * (n - sizes)))])
    low, high = float(ordered[split // 2]), float(ordered[(split + n) // 2])
    upper = logs >= ordered[split]
    outliers = np.abs(logs - np.where(upper, high, low)) > (high - low) / 4
    if high - low < _NEAREST_STATES or np.count_nonzero(np.diff(upper)) < 2 * _RECURRENCES:
        return None
    tight = all(outliers[side].mean() <= 0.15 for side in (upper, ~upper))
    return (low, high) if tight else None


def is_flip(logs: Floats, edge: int) -> bool:
    """Whether a step at this point is one more of the flips that a two-state series keeps making.

    A stay in either state that is far longer than the others is a change for good.
    """
    if not (states := two_states(logs)):
        return False
    upper = logs > sum(states) / 2
    turns = np.flatnonzero(np.diff(upper)) + 1
    stays = np.diff([0, *turns, len(logs)])
    nearest = int(np.argmin(np.abs(turns - edge)))
    if abs(turns[nearest] - edge) > 1:
        return False
    for own in (nearest, nearest + 1):
        others = np.delete(stays[own % 2 :: 2], own // 2)
        if stays[own] > _LONGEST_STAY * others.mean():
            return False
    return True
