"""Rounds: every benchmark once, in a fresh process for each side.

In a planned round, the two sides of a pair run one after the other, and their samples go into the
history. In a further round, CPU work takes turns finely, and its values only decide the pair.
"""

import os
import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from perftrack.collect.machine.facts import Monitor
from perftrack.collect.rounds.side import Side, Task
from perftrack.collect.runners.runner import MetricKey, Runner
from perftrack.collect.runners.table import RUNNERS
from perftrack.errors import PerftrackError
from perftrack.model import Result


class Progress:
    """What a measurement tells its user while it goes on. This one tells nothing."""

    def say(self, message: str) -> None:
        pass

    def start_round(self, number: int, planned: int, tasks: int) -> None:
        """`number` counts from 1, and passes `planned` in a paired run's further rounds."""

    def start_task(self, name: str) -> None:
        pass

    def end_task(self, results: Sequence[Result]) -> None:
        pass

    def end_round(self) -> None:
        pass


class Rounds:
    def __init__(self, sides: Sequence[Side], progress: Progress) -> None:
        self.sides, self._progress = sides, progress
        self._settings = sides[0].settings
        self.monitor = Monitor(self._settings.gpu if self._settings.on_gpu else None)
        self.done = 0
        self._random = random.Random()
        self._no_turns: set[Task] = set()
        self._next_order: dict[Task, list[Side]] = {}

    def prepare(self) -> None:
        for side in self.sides:
            side.prepare(self._progress.say)
        for side in self.sides:
            side.discover(self._progress.say if side is self.sides[-1] else Progress().say)

    def run(self, undecided: Collection[MetricKey] | None = None) -> bool:
        """A planned round, or a further one for some metrics. False if there was nothing to do."""
        names = None if undecided is None else {name for name, _ in undecided}
        pending = {side: side.pending(names) for side in self.sides}
        tasks = list(dict.fromkeys(task for own in pending.values() for task in own))
        if not tasks:
            return False
        if self.done:
            # What a benchmark inherits from the one before then shows as noise, not as a bias.
            self._random.shuffle(tasks)
        self._progress.start_round(self.done + 1, self._settings.processes, len(tasks))
        for kind in RUNNERS:
            own = [task for task in tasks if task.runner is kind]
            if not self.done:
                self._inspect(kind, pending)
            with self._started(kind, pending):
                for task in own:
                    self._progress.start_task(task.name)
                    sides = [side for side in self._order(task) if task in pending[side]]
                    took_turns = undecided and self._take_turns(task, sides, undecided)
                    self._progress.end_task([] if took_turns else self._perform(task, sides))
                    self.monitor.read(own_processes=len(self.sides))
        self.done += 1
        self._progress.end_round()
        return True

    def _inspect(self, kind: type[Runner], pending: dict[Side, list[Task]]) -> None:
        work = [(s, t) for s, own in pending.items() for t in own if t.runner is kind]
        if work and work[0][0].runners[kind].inspects():
            with self._started(kind, pending):
                for side, task in work:
                    self._progress.start_task(task.name)
                    side.runners[kind].inspect(task.name)

    @contextmanager
    def _started(self, kind: type[Runner], pending: dict[Side, list[Task]]) -> Iterator[None]:
        names = {side: [t.name for t in own if t.runner is kind] for side, own in pending.items()}
        runners = {side.runners[kind]: own for side, own in names.items() if own}
        # The layout of dicts changes from round to round, but alike on both sides.
        seed = os.environ.get("PYTHONHASHSEED") or str(self._random.randrange(1, 2**32))
        for runner, own in runners.items():
            runner.start_round(own, {"PYTHONHASHSEED": seed} if len(self.sides) > 1 else {})
        for runner in runners:
            runner.await_start()
        yield
        for side in self.sides:
            if kind in side.runners:
                side.runners[kind].end_round()

    def _take_turns(self, task: Task, sides: Sequence[Side], wanted: Collection[MetricKey]) -> bool:
        """False if the task has to be measured one side after the other."""
        runners = [side.runners[task.runner] for side in sides]
        if len(sides) < 2 or task in self._no_turns:
            return False
        able = all(runner.can_take_turns(task.name) for runner in runners)
        turn = runners[0].take_turns(runners[1], task.name, wanted) if able else None
        if not turn or min(min(values) for values in turn.values()) <= 0:
            self._no_turns.add(task)
            for side in sides:
                side.turns.pop(task, None)
            return False
        for key, values in turn.items():
            for side, value in zip(sides, values, strict=True):
                side.turns.setdefault(task, {}).setdefault(key, []).append(value)
        return True

    def _order(self, task: Task) -> list[Side]:
        """Random, then reversed in the next round, so that neither side goes first more often."""
        if task in self._next_order:
            return self._next_order.pop(task)
        order = self._random.sample(self.sides, len(self.sides))
        self._next_order[task] = order[::-1]
        return order

    def _perform(self, task: Task, sides: Sequence[Side]) -> list[Result]:
        results: list[Result] = []
        for index, side in enumerate(sides):
            for runner in (runner for each in self.sides for runner in each.runners.values()):
                if runner is not side.runners[task.runner]:
                    runner.pause()
            try:
                results += side.perform(task)
            except (KeyboardInterrupt, OSError, PerftrackError):
                for finished in sides[:index]:
                    finished.forget_last(task)
                raise
        return results
