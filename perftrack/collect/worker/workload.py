"""A benchmark that has been set up: how to call it, wait for it, check it and time it."""

from __future__ import annotations

import inspect
import time
from typing import TYPE_CHECKING, Any

from perftrack.benchmark import Call, Case
from perftrack.collect.worker.arrays import buffers, on_device
from perftrack.collect.worker.devices import Devices
from perftrack.collect.worker.messages import SLOW_STAGE
from perftrack.collect.worker.server import Channel
from perftrack.collect.worker.timing import Timer

if TYPE_CHECKING:
    from perftrack.collect.worker.verify import Verifier


class Workload:
    """Instruments measure it, and leave what is not a metric in `details` and `warnings`."""

    def __init__(self, name: str, case: Case, devices: Devices, channel: Channel) -> None:
        self.name, self.case, self.devices, self.channel = name, case, devices, channel
        self.on_gpu = False
        self.verifier: Verifier | None = None
        self.protocol: str | None = None
        self.details: dict[str, Any] = dict(case.details)
        self.warnings: list[str] = []
        self.last_call_seconds = 0.0

    def start(self, check: bool) -> None:
        """Make the first call, and check it if there is a reference. This finds the device."""
        case = self.case
        if case.device == "cuda":
            self._use_gpu()
        if check and (reference := case.reference):
            from perftrack.collect.worker.verify import Verifier  # it needs NumPy

            self.channel.stage("the reference", SLOW_STAGE)
            self.verifier = Verifier(self.call, lambda: self._wait(reference()), case.tolerance)
        self.channel.stage("the first call")
        (self.verifier.before_timing if self.verifier else self.call)()

    def call(self) -> Any:
        """Call the benchmark once, and wait for it."""
        return self.finish(self.case.run)

    def finish(self, call: Call) -> Any:
        self.devices.synchronize()
        start = time.perf_counter()
        output = call()
        if inspect.iscoroutine(output) or inspect.isgenerator(output) or inspect.isasyncgen(output):
            raise TypeError(
                f"it returns a lazy {type(output).__name__}, whose work would not be timed; "
                "finish that inside, as with list() or asyncio.run()"
            )
        # A clock on the host would time only the launch.
        if call is self.case.run and not self.on_gpu and any(map(on_device, buffers(output))):
            self._use_gpu()
        self._wait(output)
        self.last_call_seconds = time.perf_counter() - start
        self.channel.beat()
        return output

    def timer(self, call: Call, cold: bool) -> Timer:
        return self.devices.timer(call, self.on_gpu, cold)

    def _wait(self, output: Any) -> Any:
        self.devices.synchronize()
        return output

    def _use_gpu(self) -> None:
        self.on_gpu = self.channel.on_gpu = True
        self.channel.stage("the start of CUDA", SLOW_STAGE)
        self.devices.cuda.synchronize()
