"""The log ratio of two measurements and its uncertainty. The process is the unit of replication."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from perftrack.analysis.figures import stated_range
from perftrack.model import Metric

_TRIM_FROM = 8  # values
_TRIM_GAIN = 2  # how far stray rounds must inflate the error before they are trimmed


@dataclass(frozen=True, slots=True)
class Estimate:
    """log(head / base), its standard error, and that error's degrees of freedom."""

    center: float
    error: float
    freedom: float

    def widened(self, variance: float, freedom: float) -> Estimate:
        """With an independent source of noise added."""
        return _combine(self.center, [(self.error**2, self.freedom), (variance, freedom)])

    def p_value(self) -> float:
        """Two-sided."""
        from scipy.special import stdtr

        if not self.error:
            return 0.0 if self.center else 1.0
        return 2 * float(stdtr(self.freedom, -abs(self.center) / self.error))

    def bounds(self, miss: float) -> tuple[float, float]:
        """The interval that misses the truth with this probability."""
        from scipy.special import stdtrit

        reach = self.error * float(stdtrit(self.freedom, 1 - miss / 2))
        return self.center - reach, self.center + reach


def process_logs(metric: Metric) -> list[float]:
    """The log of each process's median. Empty if any of them has no log."""
    medians = [median(process) for process in metric.samples if process]
    return [math.log(m) for m in medians] if all(0 < m < math.inf for m in medians) else []


def welch(base: Sequence[float], head: Sequence[float]) -> Estimate:
    """For sides measured apart, with at least two processes each."""
    old, new = _mean(base), _mean(head)
    return _combine(new.center - old.center, [(e.error**2, e.freedom) for e in (old, new)])


def matched(base: Sequence[float], head: Sequence[float], trim: bool = False) -> Estimate:
    """For a pair: a t-test on each round's difference, in which the machine's drift cancels."""
    return _mean([h - b for b, h in zip(base, head, strict=True)], trim)


def _mean(values: Sequence[float], trim: bool = False) -> Estimate:
    """A burst of load spoils single processes. Where those swamp the rest, or if `trim`, this is
    Tukey and McLaughlin's estimate, the mean without the outer fifths."""
    ordered, n = sorted(values), len(values)
    plain = Estimate(fmean(ordered), math.sqrt(_variance(ordered) / n), n - 1)
    if n < _TRIM_FROM:
        return plain
    cut = n // 5
    kept = ordered[cut:-cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(_variance(winsorized) * (n - 1) / (len(kept) * (len(kept) - 1)))
    swamped = error > 0 and (trim or error * _TRIM_GAIN < plain.error)
    return Estimate(fmean(kept), error, len(kept) - 1) if swamped else plain


def across_suite(p_values: Sequence[float], risks: Sequence[float]) -> list[float]:
    """Each p-value as the chance that any test of the suite does as well by luck: Holm's method.

    A test's risk is the chance that luck alone carries it past the minimum effect. A quiet
    benchmark can hardly raise a false alarm, so it is charged to the others at no more than that.
    """
    order = np.argsort(p_values, kind="stable")
    ranked, caps = np.asarray(p_values)[order], np.asarray(risks)[order]
    chances = [p + np.minimum(caps[rank + 1 :], p).sum() for rank, p in enumerate(ranked)]
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(chances), 1)
    return [float(chance) for chance in adjusted]


def overlap(base: Metric, head: Metric) -> bool:
    """Whether the samples' ranges meet. One sample in twenty at either end may stray."""
    (base_low, base_high), (head_low, head_high) = _range(base), _range(head)
    return base_low <= head_high and head_low <= base_high


def _range(metric: Metric) -> tuple[float, float]:
    samples = sorted(sample for process in metric.samples for sample in process)
    if len(samples) < 2:
        return stated_range(metric) or (metric.value, metric.value)
    stray = len(samples) // 20
    return samples[stray], samples[-1 - stray]


def _variance(values: Sequence[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _combine(center: float, parts: Sequence[tuple[float, float]]) -> Estimate:
    """A sum of variances, with Satterthwaite's degrees of freedom."""
    total = sum(variance for variance, _ in parts)
    if not total:
        return Estimate(center, 0.0, 1.0)
    freedom = 1 / sum((variance / total) ** 2 / each for variance, each in parts)
    return Estimate(center, math.sqrt(total), freedom)
