"""A worker's half of a runner: what it needs from one kind of benchmark file."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from perftrack.benchmark import Case, Params
from perftrack.collect.worker.messages import Listed

T = TypeVar("T")


class BenchmarkSource(Protocol):
    def load(self, file: Path) -> list[Listed]:
        """Import a file, and list its benchmarks."""

    def params(self, name: str) -> Params: ...

    def run(self, name: str, use: Callable[[Case], T]) -> T:
        """Set a benchmark up, hand it to `use`, and tear it down."""
