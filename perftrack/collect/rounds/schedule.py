"""Rounds: every benchmark once, in a fresh process for each checkout.

With two checkouts, both sides of a benchmark run back to back, so they meet the same machine.
"""

import random
from collections.abc import Collection, Sequence

from perftrack.collect.machine.facts import Monitor
from perftrack.collect.rounds.side import Subject, Task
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
    def __init__(self, subjects: Sequence[Subject], progress: Progress) -> None:
        self.subjects, self._progress = subjects, progress
        self._settings = subjects[0].settings
        self.monitor = Monitor(self._settings.gpu if self._settings.on_gpu else None)
        self.done = 0
        self._random = random.Random()
        self._next_order: dict[Task, list[Subject]] = {}

    def prepare(self) -> None:
        for subject in self.subjects:
            subject.build(self._progress.say)
        for subject in self.subjects:
            subject.functions.boot()
        for subject in self.subjects:
            subject.discover()
        for file in self.subjects[-1].functions.empty_files:
            self._progress.say(f"warning: {file.name} declares no @perftrack.benchmark")

    def run(self, only: Collection[str] | None = None) -> bool:
        """One more round, of all benchmarks or of some. False if there was nothing to do."""
        pending = {subject: subject.pending(only) for subject in self.subjects}
        tasks = list(dict.fromkeys(task for own in pending.values() for task in own))
        if not tasks:
            return False
        if self.done:
            # What a benchmark inherits from the one before then shows as noise, not as a bias.
            self._random.shuffle(tasks)
        self._progress.start_round(self.done + 1, self._settings.processes, len(tasks))
        for subject, own in pending.items():
            subject.begin_round(own)
        for subject in self.subjects:
            subject.functions.await_worker()
        for task in tasks:
            self._progress.start_task(task.name)
            sides = [subject for subject in self._order(task) if task in pending[subject]]
            self._progress.end_task(self._perform(task, sides))
            self.monitor.read(own_processes=len(self.subjects))
        for subject in self.subjects:
            subject.functions.end_round()
        self.done += 1
        self._progress.end_round()
        return True

    def _order(self, task: Task) -> list[Subject]:
        """Random, then reversed in the next round, so that neither side goes first more often."""
        if task in self._next_order:
            return self._next_order.pop(task)
        order = self._random.sample(self.subjects, len(self.subjects))
        self._next_order[task] = order[::-1]
        return order

    def _perform(self, task: Task, sides: Sequence[Subject]) -> list[Result]:
        results: list[Result] = []
        for index, subject in enumerate(sides):
            for other in self.subjects:
                if other is not subject or task.is_command:
                    other.functions.pause()
            try:
                results += subject.perform(task)
            except (KeyboardInterrupt, OSError, PerftrackError):
                for finished in sides[:index]:
                    finished.forget_last(task)
                raise
        return results
