"""The search of one kernel's configurations."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from perftrack.benchmark import Config
from perftrack.collect.tuning.trials import Attempt, Tunable, Tuner
from perftrack.model import BROKEN
from perftrack.workflows.tune.files import Journal, identity, read_winners, write_winners

# The fastest of many noisy times is partly luck, so the leaders race again, in turns.
_LEADERS, _LEAD, _RACES = 3, 1.1, 3
_MARGIN = 0.99  # what a challenger must beat; a table should not change by noise


@dataclass(frozen=True)
class SearchState:
    """How far one kernel's search has come."""

    tunable: Tunable
    trials: Sequence[Attempt]
    candidates: int
    winner: Attempt | None
    written: Path

    @property
    def failures(self) -> list[Attempt]:
        return [trial for trial in self.trials if trial.status in BROKEN]

    @property
    def finished(self) -> bool:
        return len(self.trials) == self.candidates


class KernelSearch:
    def __init__(
        self, tunable: Tunable, journal: Journal, held: Config | None, written: Path
    ) -> None:
        self._tunable, self._journal, self._written, self.held = tunable, journal, written, held
        # What is in use now goes first, so that a short search cannot end up with worse.
        configs = [held, *tunable.candidates] if held else tunable.candidates
        self._candidates = {identity(config): config for config in configs}
        self._holder = next(iter(self._candidates), None)

    def take_over(self, state: SearchState) -> None:
        """Go on from where the same search stands on another machine."""
        known = self._journal.trials(self._tunable)
        for trial in state.trials:
            if known.get(identity(trial.config)) != trial:
                self._journal.add(self._tunable, trial)
        if state.winner:
            self._journal.name_winner(self._tunable, state.winner)

    def untried(self) -> list[Config]:
        tried = self._journal.trials(self._tunable)
        return [config for key, config in self._candidates.items() if key not in tried]

    def state(self) -> SearchState:
        tried = self._journal.trials(self._tunable)
        trials = [tried[key] for key in self._candidates if key in tried]
        winner = self._journal.winner(self._tunable)
        if winner and identity(winner.config) not in self._candidates:
            winner = None
        return SearchState(self._tunable, trials, len(self._candidates), winner, self._written)

    def settled(self) -> bool:
        state = self.state()
        return state.finished and bool(state.winner or not self._leaders())

    def advance(self, tuner: Tuner, seconds: float) -> None:
        """Try at least one candidate, and stop in time for the leaders' race."""
        last = time.monotonic()
        end, quickest = last + seconds, math.inf
        for trial in tuner.trials(self._tunable, self.untried()):
            self._journal.add(self._tunable, trial)
            now = time.monotonic()
            if trial.status == "ok":
                quickest = min(quickest, now - last)
            racers, last = len(self._leaders()), now
            race = quickest * _RACES * racers if racers > 1 and quickest < math.inf else 0
            if now + race > end:
                break
        while leaders := self._leaders():
            if winner := self._race(tuner, leaders):
                self._journal.name_winner(self._tunable, winner)
                return

    def write(self) -> None:
        if winner := self.state().winner:
            # With the other entries carried over, a table written elsewhere can replace the old.
            winners = read_winners(self._tunable.table, self._written)
            write_winners(self._written, {**winners, self._tunable.key: winner.config})

    def _leaders(self) -> list[Attempt]:
        ranked = sorted((t for t in self.state().trials if t.status == "ok"), key=_time)
        close = [trial for trial in ranked[:_LEADERS] if _time(trial) <= _LEAD * _time(ranked[0])]
        holder = [t for t in ranked if identity(t.config) == self._holder and t not in close]
        return close + holder

    def _race(self, tuner: Tuner, leaders: Sequence[Attempt]) -> Attempt | None:
        """None if one of them fails this time, and so drops out."""
        times: list[list[float]] = [[] for _ in leaders]
        for _ in range(_RACES if len(leaders) > 1 else 1):
            for leader, own in zip(leaders, times, strict=True):
                again = tuner.measure(self._tunable, leader.config)
                if again.status != "ok":
                    self._journal.add(self._tunable, again)
                    return None
                own.append(_time(again))
        raced = [replace(t, time=median(own)) for t, own in zip(leaders, times, strict=True)]
        return min(raced, key=lambda t: _time(t) * _MARGIN ** (identity(t.config) == self._holder))


def _time(trial: Attempt) -> float:
    return math.inf if trial.time is None else trial.time
