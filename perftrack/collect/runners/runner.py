"""What the rounds need from a source of benchmarks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any

from perftrack.collect.checkout import Checkout
from perftrack.collect.runners.digests import Digests
from perftrack.collect.settings import Settings
from perftrack.model import Result

Build = Callable[[str | None, str], bool]
"""Runs a build line, if any, and says whether it worked. A failure is stored under the label."""


class Runner(ABC):
    """One kind of benchmark in one checkout.

    A task is what a round does once: a benchmark, or a command that prints several results.
    """

    def __init__(self, checkout: Checkout, settings: Settings, digests: Digests) -> None:
        self.checkout, self.settings, self.digests = checkout, settings, digests
        self.tasks: list[str] = []
        """Those that the filter may select."""
        self.offered: list[str] = []
        """Every name that was met, selected or not."""
        self.environment: dict[str, Any] = {}

    @abstractmethod
    def prepare(self, build: Build) -> None:
        """Build what the benchmarks need."""

    @abstractmethod
    def discover(self, say: Callable[[str], None]) -> list[Result]:
        """Fill `tasks` and `offered`, and return the failures."""

    @abstractmethod
    def measure(self, task: str) -> list[Result]:
        """The results of one more process."""

    def labels(self, task: str) -> Collection[str]:
        """The names under which a failure that hides this task would be stored."""
        return (task,)

    def stored_name(self, name: str) -> str:
        return name

    # For runners that keep a process alive during a round.

    def start_round(self, tasks: Collection[str]) -> None:
        """Without waiting."""
        return

    def await_start(self) -> None:
        return

    def pause(self) -> None:
        """Something else is about to be measured."""
        return

    def end_round(self) -> None:
        return

    def close(self) -> None:
        return
