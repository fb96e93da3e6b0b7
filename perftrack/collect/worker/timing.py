"""Warming up until steady and taking samples, with a timer of any device."""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Protocol

from perftrack.benchmark import Call
from perftrack.model import Metric

Beat = Callable[[], None]

WARMUP_SECONDS = 0.3
"""A slow start that is level cannot be told from a steady state, so this much is always taken."""

_BATCH_SECONDS = 3e-3
_SETTLING = 0.02  # samples that still fall by more than this are not steady
_TURNS = 3


class Timer(Protocol):
    protocol: str

    def sample(self) -> float:
        """Seconds a call."""


class CpuTimer:
    """Wall-clock time, over enough calls that reading the clock does not count."""

    protocol = "cpu"

    def __init__(self, run: Call) -> None:
        self._run = run
        self._calls = 1

    def sample(self) -> float:
        while (seconds := self._batch()) < _BATCH_SECONDS / 2:
            self._calls = round(self._calls * min(_BATCH_SECONDS / max(seconds, 1e-9), 20))
        return seconds / self._calls

    def _batch(self) -> float:
        # The cost of a collection depends on what other benchmarks left on the heap.
        run, calls, collecting = self._run, repeat(None, self._calls), gc.isenabled()
        gc.disable()
        try:
            start = time.perf_counter()
            for _ in calls:
                run()
            return time.perf_counter() - start
        finally:
            if collecting:
                gc.enable()


def warm_up(timer: Timer, seconds: float, beat: Beat = lambda: None) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        timer.sample()
        beat()


def take_samples(timer: Timer, seconds: float, beat: Beat = lambda: None) -> list[float]:
    """Samples for `seconds`. Slow calls get up to five all the same, in four times as long."""
    samples: list[float] = []
    start = time.perf_counter()
    while not samples or time.perf_counter() - start < seconds * (4 if len(samples) < 5 else 1):
        samples.append(timer.sample())
        beat()
    return samples


def steady_samples(
    timer: Timer, seconds: float, patience: float, beat: Beat = lambda: None
) -> tuple[list[float], bool]:
    """Samples, taken again for up to `patience` seconds while they fall; and if they settled."""
    end = time.perf_counter() + seconds + patience
    while is_falling(samples := take_samples(timer, seconds, beat)):
        if time.perf_counter() > end:
            return samples, False
    return samples, True


def is_falling(samples: Sequence[float]) -> bool:
    """Whether the last third is clearly faster than the first: by 2%, and with no overlap."""
    third = max(2, len(samples) // 3)
    if len(samples) < 2 * third:
        return False
    early, late = samples[:third], samples[-third:]
    return median(late) < min(early) * (1 - _SETTLING) and max(late) < median(early)


def alternate(
    timers: Sequence[Timer], seconds: float, beat: Beat = lambda: None
) -> list[list[float]]:
    """Samples from each timer in alternation, so that all meet the same clocks and load."""
    samples: list[list[float]] = [[] for _ in timers]
    spent = [0.0] * len(timers)
    on_cpu = isinstance(timers[0], CpuTimer)
    order = list(enumerate(timers))
    while min(spent) < seconds or min(map(len, samples)) < _TURNS:
        for index, timer in order:
            if on_cpu:
                let_threads_sleep()
                timer.sample()  # takes the caches back, and wakes its own threads
            start = time.perf_counter()
            samples[index].append(timer.sample())
            while on_cpu and time.perf_counter() - start < seconds / _TURNS:
                samples[index].append(timer.sample())
            spent[index] += time.perf_counter() - start
            beat()
        order.reverse()
    return samples


def as_metric(samples: Sequence[float]) -> Metric:
    """Digits past the sixth are noise, and would double the size of every stored run."""
    return Metric.from_samples([[float(f"{sample:.6g}") for sample in samples]])


def let_threads_sleep(limit: float = 0.3) -> None:
    """Wait for BLAS and OpenMP threads to stop spinning, or they take cores from what is next."""
    end = time.perf_counter() + limit
    while _other_threads_run() and time.perf_counter() < end:
        time.sleep(1e-3)


def _other_threads_run() -> bool:
    running = 0
    with suppress(OSError):  # only Linux has these files, and threads may end meanwhile
        for task in Path("/proc/self/task").iterdir():
            running += (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")
    return running > 1
