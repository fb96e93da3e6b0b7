"""Warming up until steady and taking samples, with a timer of any device."""

import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Protocol

from perftrack.collect.worker.calls import Calls, collector_off
from perftrack.collect.worker.threads import let_threads_sleep
from perftrack.model import Metric

Beat = Callable[[], None]

WARMUP_SECONDS = 0.3
"""A slow start that is level cannot be told from a steady state, so this much is always taken."""

BRIEF_WARMUP_SECONDS = 0.02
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

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._count = 1

    def sample(self) -> float:
        while True:
            start = time.perf_counter()
            # The cost of a collection depends on what other benchmarks left on the heap.
            with collector_off():
                seconds = self._calls.seconds(self._count)
            if (elapsed := time.perf_counter() - start) >= _BATCH_SECONDS / 2:
                return seconds / self._count
            self._count = round(self._count * min(_BATCH_SECONDS / max(elapsed, 1e-9), 20))


def warm_up(timer: Timer, seconds: float, beat: Beat = lambda: None) -> float | None:
    """Gives the fastest sample that a brief warm-up would have ended with, if there was one."""
    start, early = time.perf_counter(), []
    while (elapsed := time.perf_counter() - start) < seconds:
        sample = timer.sample()
        early += [sample] * (elapsed < 2 * BRIEF_WARMUP_SECONDS)
        beat()
    return min(early, default=None)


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
    return Metric.from_samples([list(map(rounded, samples))])


def rounded(seconds: float) -> float:
    """Digits past the sixth are noise, and would double the size of every stored run."""
    return float(f"{seconds:.6g}")
