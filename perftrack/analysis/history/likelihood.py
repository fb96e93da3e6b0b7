"""The likelihood of a window of log values under noise alone, by two models.

One is normal noise around a level that may wander as a random walk. The other is a kernel density
estimate, in which each point is predicted from the points before it, the recent ones weighing most.
It fits spikes, several states, and a sharp floor under a long tail, where a step moves the floor
clearly and the mean hardly at all.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from perftrack.analysis.noise import Floats

Floats32 = NDArray[np.float32]

_FINEST = 0.001
_WANDER = np.array([0, 0.02, 0.2, 2, 50])[:, None]  # the level's variance a commit over the noise's
_MEMORY = 12  # points, over which the weight of the recent ones fades
_RECENT_SHARE = 0.7
_OUTLIER_DENSITY = 0.025  # the least density of any value, times the size of a large move
_SMOOTHING = 1.4  # widens the best-fitting bandwidth, which overfits
_SHIFTS = 3  # that are tried at every edge


@dataclass(frozen=True, slots=True)
class Bandwidth:
    """The scales of a kernel density."""

    width: float
    floor: float

    @classmethod
    def of(cls, values: Floats) -> Bandwidth:
        """The width with which the points best predict each other. A step hardly moves it."""
        moves = np.sort(np.abs(np.diff(values)))
        scale = max(float(moves[4 * len(moves) // 5]), 2 * _FINEST)
        floor = _OUTLIER_DENSITY / scale
        gaps, weights = _gaps(values), _both_ways(len(values))
        best, width = -math.inf, scale / 1.5
        while True:
            fit = np.log((weights * _kernel(gaps, width)).sum(axis=1) + floor).sum()
            if fit <= best or width < _FINEST:
                return cls(_SMOOTHING * width * 1.5, floor)
            best, width = fit, width / 1.5


def looks_normal(values: Floats) -> bool:
    """By skewness and kurtosis: a cheap way to know that a kernel density has nothing to add."""
    centred = values - values.mean()
    squares = centred * centred
    variance = float(squares.mean())
    if variance < _FINEST**2:
        return True
    skewness = float(squares @ centred) / len(values) / variance**1.5
    return abs(skewness) < 0.6 and 2.2 < float(squares @ squares) / len(values) / variance**2 < 4.2


def normal_fit(values: Floats) -> float:
    """The log likelihood under normal noise."""
    cosines, precisions, _ = _spectrum(len(values))
    return float(_normal(precisions @ (cosines @ values)[:, None] ** 2, precisions).max())


def normal_split(values: Floats, edges: range) -> tuple[int, float]:
    """The edge, and the shift there, that normal noise explains best."""
    cosines, precisions, stairs = _spectrum(len(values))
    waves, stairs = cosines @ values, stairs[:, edges.start : edges.stop]
    overlap, size = (precisions * waves) @ stairs, precisions @ stairs**2
    fits = _normal((precisions @ waves**2)[:, None] - overlap**2 / size, precisions)
    best = np.unravel_index(np.argmax(fits), fits.shape)
    return edges[best[1]], float(overlap[best] / size[best])


def shaped_fit(values: Floats, bandwidth: Bandwidth) -> float:
    """The log likelihood under noise of any shape: the mean of forwards and backwards in time."""
    near, weights = _kernel(_gaps(values), bandwidth.width), _weights(len(values))
    densities = (near * weights)[1:].sum(axis=1), (near * weights[::-1, ::-1])[:-1].sum(axis=1)
    return sum(float(np.log(density + bandwidth.floor).sum()) for density in densities) / 2


def shaped_split(
    values: Floats, edges: range, guess: int, bandwidth: Bandwidth
) -> tuple[int, float]:
    """The edge, and the shift there, that lays the later points best over the earlier ones."""
    gaps, weights = _gaps(values), _weights(len(values))
    near = _kernel(gaps, bandwidth.width)
    best = (-math.inf, guess, 0.0)
    for shift in _common_gaps(gaps[guess:, :guess], weights[guess:, :guess], bandwidth.width):
        change = _kernel(gaps - np.float32(shift), bandwidth.width) - near
        gains = _gains(near, change, weights, bandwidth.floor)
        gains += _gains(near[::-1, ::-1], change.T[::-1, ::-1], weights, bandwidth.floor)[::-1]
        gains = gains[edges.start - 1 : edges.stop - 1]
        best = max(best, (float(gains.max()), edges[int(np.argmax(gains))], shift))
    _, edge, shift = best
    return edge, _mean_shift(gaps[edge:, :edge], weights[edge:, :edge], shift, bandwidth.width)


def _normal(squares: Floats, precisions: Floats) -> Floats:
    """With the variance estimated, and a penalty of 1 for the further parameter of wander."""
    free = precisions.shape[1]
    variance = np.maximum(squares / free, (_FINEST / 10) ** 2 * precisions[:, -1:])
    constant = np.log(precisions).sum(axis=1, keepdims=True) / 2 - math.log(free) - (_WANDER > 0)
    fits: Floats = constant - free / 2 * (np.log(2 * math.pi * variance) + 1)
    return fits


@lru_cache(maxsize=160)
def _spectrum(n: int) -> tuple[Floats, Floats, Floats]:
    """Cosine waves, in which white noise and a random walk are both uncorrelated; each wave's
    precision at each degree of wander; and the waves of a unit step at each edge."""
    angles = math.pi * np.arange(1, n) / n
    cosines = math.sqrt(2 / n) * np.cos(angles[:, None] * (np.arange(n) + 0.5))
    precisions = 1 / (1 + _WANDER / (2 * np.sin(angles / 2)) ** 2)
    return cosines, precisions, np.cumsum(cosines[:, ::-1], axis=1)[:, ::-1]


@lru_cache(maxsize=160)
def _weights(n: int) -> Floats32:
    """[i, j]: the share of the earlier point j in predicting the point i."""
    lag = np.arange(n)[:, None] - np.arange(n)
    recent = np.exp(-np.abs(lag) / _MEMORY) / _MEMORY
    weights = (lag > 0) * (_RECENT_SHARE * recent + (1 - _RECENT_SHARE) / 60)
    weights[1:] /= weights[1:].sum(axis=1, keepdims=True)
    return np.asarray(weights, np.float32)


@lru_cache(maxsize=160)
def _both_ways(n: int) -> Floats32:
    weights = _weights(n) + _weights(n).T
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _gaps(values: Floats) -> Floats32:
    single = (values - values[0]).astype(np.float32)
    gaps: Floats32 = single[:, None] - single
    return gaps


def _kernel(gaps: Floats32, width: float) -> Floats32:
    """Two of Student's densities with three degrees of freedom, a narrow one and a wide one."""
    squares = gaps * gaps
    narrow, wide = (
        (0.3676 * share / scale) / (1 + squares * (1 / (3 * scale**2))) ** 2
        for share, scale in ((0.75, width), (0.25, 4 * width))
    )
    density: Floats32 = narrow + wide
    return density


def _gains(near: Floats32, change: Floats32, weights: Floats32, floor: float) -> Floats32:
    """For each edge from 1 on, the log likelihood gained by changing the pairs that span it."""
    density = (near * weights).sum(axis=1, keepdims=True) + floor
    factors = 1 + np.cumsum(change * weights, axis=1) / density
    gains: Floats32 = (np.log(np.maximum(factors, 1e-6)) * (weights > 0)).sum(axis=0)[:-1]
    return gains


def _common_gaps(gaps: Floats32, weights: Floats32, width: float) -> list[float]:
    """The few most common gaps between a later and an earlier point."""
    order = np.argsort(gaps, axis=None)
    ordered, sums = gaps.ravel()[order], np.cumsum(weights.ravel()[order])
    probes = ordered[:: max(1, len(ordered) // 200)]
    low, high = (np.searchsorted(ordered, probes + side * width) for side in (-1, 1))
    density = sums[np.maximum(high - 1, 0)] - sums[np.minimum(low, len(sums) - 1)]
    found: list[float] = []
    while len(found) < _SHIFTS and density.max() >= 0:
        probe = float(probes[np.argmax(density)])
        found.append(_mean_shift(gaps, weights, probe, width))
        density[np.abs(probes - probe) < 2 * width] = -1
    return found


def _mean_shift(gaps: Floats32, weights: Floats32, shift: float, width: float) -> float:
    """Towards the nearest peak of the gaps' density."""
    for _ in range(3):
        pull = weights / (1 + ((gaps - shift) / (2 * width)) ** 2) ** 3
        shift = float((pull * gaps).sum() / pull.sum())
    return shift
