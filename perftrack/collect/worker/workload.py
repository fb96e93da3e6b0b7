"""A benchmark that has been set up: how to call it, wait for it, check it and time it."""

from __future__ import annotations

import inspect
import time
from typing import TYPE_CHECKING, Any

from perftrack.benchmark import Call, Case
from perftrack.collect.worker import arrays
from perftrack.collect.worker.calls import Calls, awaited, calls_of
from perftrack.collect.worker.devices import Devices
from perftrack.collect.worker.messages import SLOW_STAGE, Effort, Traits
from perftrack.collect.worker.server import Channel
from perftrack.collect.worker.timing import CpuTimer, Timer
from perftrack.profiles import Profile

if TYPE_CHECKING:
    from perftrack.collect.worker.cuda.timer import DeviceTimer
    from perftrack.collect.worker.verify import Verifier


class Workload:
    """Instruments measure it, and leave what is not a metric in `details` and `warnings`."""

    def __init__(self, name: str, case: Case, devices: Devices, channel: Channel) -> None:
        self.name, self.case, self.devices, self.channel = name, case, devices, channel
        self.calls = calls_of(case)
        self.on_gpu = False
        self.verifier: Verifier | None = None
        self.protocol: str | None = None
        self.traits = Traits()
        self.details: dict[str, Any] = dict(case.details)
        self.trace = Profile()
        self.machine_code: dict[str, bytes] = {}
        self.warnings: list[str] = []
        self.first_call_seconds: float | None = None
        self.last_call_seconds = 0.0
        self.first_call: Call = self.run
        """A way to watch the first call, which differs from `run` in nothing else."""
        self._lazy = self.jax_on_gpu = False

    def start(self, check: bool) -> None:
        """Make the first call, and check it if there is a reference. This finds the device."""
        case = self.case
        if case.device == "cuda":
            self._use_gpu()
        if check and case.reference:
            from perftrack.collect.worker.verify import Verifier  # it needs NumPy

            self.channel.stage("the reference", SLOW_STAGE)
            self.verifier = Verifier(self.call, self._reference, case.tolerance)
        self.channel.stage("the first call")
        (self.verifier.before_timing if self.verifier else self.call)()

    def run(self) -> Any:
        """One call, without the reset. Only JAX is waited for: it launches from its own thread."""
        output = self.calls.run()
        return arrays.wait_for_jax(output) if self._lazy else output

    def call(self) -> Any:
        """Reset the benchmark, call it once and wait for it."""
        self.calls.reset()
        if self.first_call_seconds is not None:
            return self.finish(self.run)
        output = self.finish(self.first_call)
        self.first_call_seconds = self.last_call_seconds
        self._lazy = any(map(arrays.is_jax, arrays.leaves(output)))
        self.jax_on_gpu = any(map(arrays.is_jax_on_gpu, arrays.leaves(output)))
        # A clock on the host would time only the launch.
        if not self.on_gpu and any(map(arrays.on_gpu, arrays.leaves(output))):
            self._use_gpu()
        return arrays.wait_for_jax(output)

    def finish(self, call: Call) -> Any:
        self.devices.synchronize()
        start = time.perf_counter()
        output = call()
        self.devices.synchronize()
        self.last_call_seconds = time.perf_counter() - start
        if inspect.isgenerator(output) or inspect.isasyncgen(output):
            raise TypeError(
                f"it returns a lazy {type(output).__name__}, whose work would not be timed; "
                "finish that inside, as with list()"
            )
        self.channel.beat()
        return output

    def seconds(self, count: int) -> float:
        """What `count` calls cost their caller, who waits for the device after each."""
        if not self.on_gpu:
            return self.calls.seconds(count)
        total, synchronize = 0.0, self.devices.cuda.synchronize
        for _ in range(count):
            if self.calls.has_reset:
                self.calls.reset()
                synchronize()
            start = time.perf_counter()
            self.run()
            synchronize()
            total += time.perf_counter() - start
        return total

    def timer(self, effort: Effort, baseline: Call | None = None) -> Timer:
        """For the benchmark, or else for one of its baselines."""
        calls = Calls(baseline, self.case.reset) if baseline else self.calls
        if not self.on_gpu:
            return CpuTimer(calls)
        return self.device_timer(calls, effort.cold, effort.events_only and not baseline)

    def device_timer(self, calls: Calls, cold: bool, events_only: bool) -> DeviceTimer:
        reset = calls.reset if calls.has_reset else None
        return self.devices.cuda.timer(calls.run, reset, cold, events_only, self.jax_on_gpu)

    def _reference(self) -> Any:
        assert self.case.reference
        self.calls.reset()
        expected = awaited(self.case.reference())
        self.calls.reset()  # it may have used the input up
        self.devices.synchronize()
        return expected

    def _use_gpu(self) -> None:
        self.on_gpu = self.channel.on_gpu = True
        self.channel.stage("the start of CUDA", SLOW_STAGE)
        self.devices.cuda.synchronize()
