"""The state of each benchmark now: broken, retired, or with regressions that are still open."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from perftrack.analysis.history.changes import Change, Trend
from perftrack.analysis.history.series import Failure, History, Indices, Series
from perftrack.analysis.history.steps import MINIMUM_STEP
from perftrack.model import TIME, VENDOR_TIME

_UNDONE = 0.1  # the share of a regression that may remain once it counts as fixed
_RECENT_POINTS = 20
_POINTS_TO_JUDGE = 4


@dataclass(frozen=True, eq=False)
class Track:
    """One metric of one benchmark on one testbed, over all the workloads that it has had."""

    testbed: str
    name: str
    metric: str
    trends: Sequence[Trend]  # a new one wherever the workload changed; none if it never worked
    vendor: Sequence[Series]
    failures: Sequence[Failure]
    primary: bool  # the metric that stands for its benchmark: the time, if there is one
    retired: bool
    accepted: Collection[Change]  # by a commit trailer

    @property
    def series(self) -> Series | None:
        return self.trends[-1].series if self.trends else None

    @property
    def changes(self) -> Sequence[Change]:
        """Those since the workload last changed."""
        return self.trends[-1].changes if self.trends else ()

    @cached_property
    def failing(self) -> Sequence[Failure]:
        """The failures since it last worked."""
        worked = self.series.positions[-1] if self.series else -1
        return [] if self.retired else [f for f in self.failures if f.position > worked]

    @cached_property
    def not_undone(self) -> Sequence[Change]:
        """The confirmed regressions that no later change has undone."""
        confirmed = [] if self.retired else [c for c in self.changes if c.confirmed]
        return [
            change
            for index, change in enumerate(confirmed)
            if change.verdict == "regressed"
            and not any(_undoes(later, change) for later in confirmed[index + 1 :])
        ]

    @property
    def open(self) -> Sequence[Change]:
        return [change for change in self.not_undone if change not in self.accepted]

    @property
    def suspected(self) -> Change | None:
        """A turn for the worse in the newest commits, too few to confirm it."""
        last = self.changes[-1] if self.changes and not self.retired else None
        return last if last and not last.confirmed and last.verdict == "regressed" else None

    @cached_property
    def net(self) -> float | None:
        """The product of the confirmed changes' ratios, unless they cancel out."""
        ratios = [change.ratio for change in self.changes if change.confirmed]
        net = math.prod(math.nan if ratio is None else ratio for ratio in ratios)
        return net if math.isfinite(net) and abs(self.effect) > MINIMUM_STEP / 2 else None

    @cached_property
    def effect(self) -> float:
        """The confirmed changes together: above zero is worse."""
        return sum(max(-99.0, min(c.effect, 99.0)) for c in self.changes if c.confirmed)

    @cached_property
    def status(self) -> str:
        holds: dict[str, object] = {
            "retired": self.retired,
            "broken": self.failing,
            "regressed": self.open,
            "unconfirmed": self.suspected,
            "accepted": self.not_undone,
            "two-state": self.trends and self.trends[-1].states,
            "improved": self.effect < -MINIMUM_STEP,
            "new": not self.series or len(self.series.values) < _POINTS_TO_JUDGE,
        }
        return next((status for status, true in holds.items() if true), "steady")


def build_tracks(
    history: History,
    trends: Sequence[Trend],
    complete: Mapping[str, int],
    accepted: Collection[Change],
) -> list[Track]:
    """`complete` gives the position of each testbed's newest unfiltered run."""
    metrics: dict[tuple[str, str], dict[str, list[Trend]]] = defaultdict(dict)
    vendor: dict[tuple[str, str], list[Series]] = defaultdict(list)
    failures: dict[tuple[str, str], list[Failure]] = defaultdict(list)
    for trend in trends:
        series = trend.series
        metrics[series.testbed, series.name].setdefault(series.metric, []).append(trend)
    for series in history.series:
        if series.metric == VENDOR_TIME:
            vendor[series.testbed, series.name].append(series)
    for failure in history.failures:
        failures[failure.testbed, failure.name].append(failure)

    measured = history.measured()
    tracks = []
    for key in sorted(metrics.keys() | failures.keys(), key=lambda key: key[::-1]):
        testbed, name = key
        known = metrics.get(key) or {TIME: []}
        newest = {
            m: int(each[-1].series.positions[-1]) if each else -1 for m, each in known.items()
        }
        order = sorted(known, key=lambda metric: (-newest[metric], metric != TIME, metric))
        for metric in order:
            own, primary = known[metric], metric == order[0]
            seen = [t.series.positions[-_RECENT_POINTS:] for t in own[-1:]]
            failed = [failure.position for failure in failures[key]][-1:]
            if failed and failed[0] > newest[metric] == newest[order[0]]:
                seen = [np.array(failed, np.int32)]
            gone = _retired(seen[0], measured[testbed], complete.get(testbed, -1))
            timed = vendor[key] if metric == TIME else []
            shown = failures[key] if primary else []
            tracks.append(Track(testbed, name, metric, own, timed, shown, primary, gone, accepted))
    return tracks


def changes_of(tracks: Iterable[Track]) -> list[tuple[Track, Change]]:
    """Of every workload that each has had."""
    return [(t, change) for t in tracks for trend in t.trends for change in trend.changes]


def _retired(seen: Indices, measured: Indices, complete: int) -> bool:
    """Absent from an unfiltered run, and for longer than the gaps that it usually leaves."""
    ranks = np.searchsorted(measured, seen)
    usual = int(np.diff(ranks).max(initial=1))
    return bool(seen[-1] < complete and len(measured) - 1 - ranks[-1] >= usual)


def _undoes(later: Change, regression: Change) -> bool:
    sign = 1 if regression.series.entry.better == "lower" else -1
    if min(regression.before, regression.after, later.after) <= 0:
        step = abs(regression.after - regression.before)
        return sign * (later.after - regression.before) <= _UNDONE * step
    remains = sign * (math.log(later.after) - math.log(regression.before))
    return remains < max(MINIMUM_STEP, _UNDONE * regression.effect)
