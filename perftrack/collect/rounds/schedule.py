"""Rounds: every benchmark once, in a fresh process for each checkout.

With two checkouts, both sides of a benchmark run back to back, so they meet the same machine.
"""

import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from perftrack.collect.machine.facts import Monitor
from perftrack.collect.rounds.side import Side, Task
from perftrack.collect.runners.runner import Runner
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
        self._next_order: dict[Task, list[Side]] = {}

    def prepare(self) -> None:
        for side in self.sides:
            side.prepare(self._progress.say)
        for side in self.sides:
            side.discover(self._progress.say if side is self.sides[-1] else Progress().say)

    def run(self, only: Collection[str] | None = None) -> bool:
        """One more round, of all benchmarks or of some. False if there was nothing to do."""
        pending = {side: side.pending(only) for side in self.sides}
        tasks = list(dict.fromkeys(task for own in pending.values() for task in own))
        if not tasks:
            return False
        if self.done:
            # What a benchmark inherits from the one before then shows as noise, not as a bias.
            self._random.shuffle(tasks)
        self._progress.start_round(self.done + 1, self._settings.processes, len(tasks))
        for kind in RUNNERS:
            with self._started(kind, pending):
                for task in (task for task in tasks if task.runner is kind):
                    self._progress.start_task(task.name)
                    sides = [side for side in self._order(task) if task in pending[side]]
                    self._progress.end_task(self._perform(task, sides))
                    self.monitor.read(own_processes=len(self.sides))
        self.done += 1
        self._progress.end_round()
        return True

    @contextmanager
    def _started(self, kind: type[Runner], pending: dict[Side, list[Task]]) -> Iterator[None]:
        names = {side: [t.name for t in own if t.runner is kind] for side, own in pending.items()}
        runners = {side.runners[kind]: own for side, own in names.items() if own}
        for runner, own in runners.items():
            runner.start_round(own)
        for runner in runners:
            runner.await_start()
        yield
        for side in self.sides:
            if kind in side.runners:
                side.runners[kind].end_round()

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
