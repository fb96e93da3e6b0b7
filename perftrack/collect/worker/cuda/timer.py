"""Timing one benchmark on the device, with the cost of launching it hidden.

The protocol is the first of these that the code allows:

- `cuda-graph`: many calls captured in a CUDA graph and replayed;
- `cuda-queued`: calls queued behind a gate kernel, for code on the default stream or code that a
  framework refuses to capture;
- `cuda-events`: plain events, for code that waits for the GPU or has streams of its own. Launch
  latency is then part of the time.

A cold timer flushes the L2 and times single calls; its protocol ends in `-cold`.
"""

from statistics import median
from typing import Any

from cuda.bindings import driver

from perftrack.benchmark import Call
from perftrack.collect.worker.cuda.stream import TimingStream
from perftrack.kernels.cuda.driver import checked

_BATCH_SECONDS = 1e-3  # the few microseconds that events cost stay under 0.5% of this
_MOST_CALLS = {"graph": 256, "queued": 16, "events": 256}  # a full launch queue blocks the host
_COLD_CALLS = 5


class DeviceTimer:
    def __init__(self, stream: TimingStream, run: Call, flush: Call | None) -> None:
        self._stream, self._run, self._flush = stream, run, flush
        self._graph: Any = None
        self._calls = 1
        self._way = "events"
        self._time()  # frameworks allocate a workspace for each new stream, which a capture cannot
        self._choose_way()
        self.protocol = f"cuda-{self._way}{'-cold' if flush else ''}"
        if not flush:
            # A lone call's time is mostly overhead if it is short, so estimate twice.
            self._resize(min(8, self._fitting_calls()))
            self._resize(self._fitting_calls())

    def sample(self) -> float:
        """Seconds a call."""
        times = [self._time() for _ in range(_COLD_CALLS if self._flush else 1)]
        # A gate that timed out means that the host stalled; the sample is taken again.
        taken = [time for time in times if time is not None]
        return median(taken) / self._calls if taken else self._retake()

    def close(self) -> None:
        if self._graph is not None:
            driver.cuGraphExecDestroy(self._graph)
            self._graph = None

    def _choose_way(self) -> None:
        try:
            self._graph = self._stream.capture(self._run, 1)
        except LookupError:
            return
        self._way = "queued" if self._graph is None else "graph"
        if self._way == "queued" and self._time() is None:
            self._way = "events"

    def _fitting_calls(self) -> int:
        fitting = round(_BATCH_SECONDS / max(self.sample(), 1e-7))
        return max(1, min(fitting, _MOST_CALLS[self._way]))

    def _resize(self, calls: int) -> None:
        if self._way == "graph" and calls != self._calls:
            larger = self._stream.capture(self._run, calls)
            if larger is None:
                return
            self.close()
            self._graph = larger
        self._calls = calls

    def _retake(self) -> float:
        for _ in range(10):
            if (time := self._time()) is not None:
                return time / self._calls
        raise RuntimeError("the benchmark began to wait for the GPU while it was being timed")

    def _time(self) -> float | None:
        # An untimed batch first gives the cache back to this benchmark when two take turns.
        before = self._flush or (self._batch if self._calls > 1 else None)
        return self._stream.elapsed(self._batch, before=before, gated=self._way != "events")

    def _batch(self) -> None:
        if self._graph is not None:
            checked(driver.cuGraphLaunch(self._graph, self._stream.handle))
        else:
            for _ in range(self._calls):
                self._run()
