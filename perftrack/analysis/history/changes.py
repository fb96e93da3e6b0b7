"""The commits at which histories shifted, with size and confidence."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from perftrack.analysis.compare.comparison import Difference
from perftrack.analysis.compare.machine_shift import environment_differences, lasting
from perftrack.analysis.history.series import History, Series
from perftrack.analysis.history.steps import find_steps
from perftrack.analysis.noise import Floats, two_states

_STATE_POINTS = 100  # the newest, in which two states are looked for


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    series: Series
    index: int  # of the first point at the new level, in the series' arrays
    before: float  # the two levels, in the series' unit
    after: float
    confidence: float  # that there is a step at all
    confirmed: bool
    environment: tuple[Difference, ...] = ()  # what else changed there: driver, compiler

    @property
    def position(self) -> int:
        return int(self.series.positions[self.index])

    @property
    def commit(self) -> str:
        return self.series.commits[self.position]

    @property
    def previous(self) -> str:
        """The last commit that was measured at the old level."""
        return self.series.commits[int(self.series.positions[self.index - 1])]

    @property
    def unmeasured(self) -> Sequence[str]:
        """The commits between `previous` and `commit`. Any of them may be the one."""
        return self.series.commits[self.series.positions[self.index - 1] + 1 : self.position]

    @property
    def ratio(self) -> float | None:
        ratio = self.after / self.before if self.before > 0 and self.after >= 0 else math.inf
        return ratio if math.isfinite(ratio) else None

    @property
    def effect(self) -> float:
        """The log of the ratio of costs: above zero is worse, whatever the unit."""
        size = abs(math.log(self.ratio)) if self.ratio else math.inf
        return size if self.verdict == "regressed" else -size

    @property
    def verdict(self) -> Literal["regressed", "improved"]:
        worse = (self.after > self.before) == (self.series.entry.better == "lower")
        return "regressed" if worse else "improved"


@dataclass(frozen=True, slots=True, eq=False)
class Trend:
    """A series with the changes that were found in it."""

    series: Series
    changes: tuple[Change, ...]  # oldest first; only the last can be unconfirmed
    states: tuple[float, float] | None  # the two values between which it now flips, if it does


@dataclass(frozen=True, slots=True, eq=False)
class CommitChanges:
    """What moved together at one commit, on one testbed."""

    commit: str
    testbed: str
    changes: tuple[Change, ...]  # worst first


def find_trends(history: History) -> list[Trend]:
    """One for each series, in the same order."""
    return [_trend(series, history) for series in history.series]


def by_commit(changes: Iterable[Change]) -> list[CommitChanges]:
    """Newest first."""
    groups: dict[tuple[int, str], list[Change]] = defaultdict(list)
    for change in changes:
        groups[-change.position, change.series.testbed].append(change)
    return [
        CommitChanges(members[0].commit, testbed, tuple(sorted(members, key=lambda c: -c.effect)))
        for (_, testbed), members in sorted(groups.items())
    ]


def _trend(series: Series, history: History) -> Trend:
    logs, restore = _scale(series.values)
    steps = find_steps(logs)
    changes = []
    for step in steps:
        old, new = (history.runs[series.sources[i]] for i in (step.index - 1, step.index))
        environment = lasting(environment_differences(old.environment, new.environment))
        before, after = restore(step.before), restore(step.after)
        changes.append(
            Change(series, step.index, before, after, step.confidence, step.confirmed, environment)
        )
    start = max([len(logs) - _STATE_POINTS, 0, *(s.index for s in steps if s.confirmed)])
    states = two_states(logs[start:])
    return Trend(series, tuple(changes), states and (restore(states[0]), restore(states[1])))


def _scale(values: Floats) -> tuple[Floats, Callable[[float], float]]:
    """The values' logs, and the inverse. With values of zero or less, arcsinh replaces the log."""
    if values.min() > 0:
        return np.log(values), lambda level: math.exp(min(level, 709))
    sizes = np.abs(values[values != 0])
    unit = float(np.median(sizes)) / 10 if len(sizes) else 1.0
    with np.errstate(over="ignore"):
        logs = np.clip(np.arcsinh(values / unit), -700, 700)
    return logs, lambda level: unit * math.sinh(level) if abs(level) > 1e-3 else 0.0
