"""A worker's answers to requests. One worker runs all of a runner's benchmarks for one round."""

import gc
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

from perftrack.benchmark import Case
from perftrack.collect.worker import imports
from perftrack.collect.worker.devices import Devices
from perftrack.collect.worker.failures import failed, is_gpu_fault
from perftrack.collect.worker.functions import without_addresses
from perftrack.collect.worker.measure import measure
from perftrack.collect.worker.messages import (
    SLOW_STAGE,
    Begin,
    DescribeEnvironment,
    Failed,
    Listed,
    Load,
    Measure,
    Measured,
    Message,
)
from perftrack.collect.worker.server import Channel
from perftrack.collect.worker.source import BenchmarkSource
from perftrack.collect.worker.workload import Workload
from perftrack.model import Result

T = TypeVar("T")

_UNDECLARED = "a later process did not declare it; its name must be the same in each"


class Handler:
    source: BenchmarkSource

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.devices = Devices()
        self._root = Path.cwd()
        self._names: set[str] = set()
        self._import_failure: str | None = None

    def answer(self, request: Message[Any]) -> Any:
        match request:
            case Begin():
                return self._begin(request)
            case Load(file):
                return self._load(Path(file))
            case Measure():
                return self._measure(request)
            case DescribeEnvironment():
                return self.devices.environment()
        raise TypeError(request)

    def use(self, name: str, action: Callable[[Workload], T]) -> T | Failed:
        """Apply `action` to a benchmark that has been set up, whatever either of them raises."""
        if name not in self._names:
            return Failed("crashed", self._import_failure or _UNDECLARED)

        def use_case(case: Case) -> T:
            return action(Workload(name, case, self.devices, self.channel))

        outcome: T | Failed
        try:
            self.channel.on_gpu = False
            self.channel.stage("set-up", SLOW_STAGE)
            outcome = self.source.run(name, use_case)
        except BaseException as problem:  # a benchmark may even call sys.exit
            outcome = failed(problem)
            self.channel.last = is_gpu_fault(problem)
        self.channel.last = self.channel.last or not self.devices.release()
        os.chdir(self._root)
        gc.collect()
        gc.freeze()
        return outcome

    def _begin(self, request: Begin) -> None:
        self.channel.stage("start-up", 20)
        imports.prefer(self._root, Path(request.home))
        self.devices = Devices(request.no_gpu)
        if request.watch_modules:
            self.devices.watch()
        self.source = resolve_name(request.source)(**request.options)
        for file in request.files:
            self._load(Path(file))
        if request.start_cuda:
            self.channel.stage("the start of CUDA", SLOW_STAGE)
            self.devices.cuda.synchronize()

    def _load(self, file: Path) -> list[Listed] | Failed:
        self.channel.stage(f"the import of {file.name}", SLOW_STAGE)
        try:
            listed = self.source.load(file)
        except BaseException as problem:
            failure = failed(problem)
            self._import_failure = failure.message
            return (
                failure if failure.status == "skipped" else Failed("build_error", failure.message)
            )
        self._names |= {item.name for item in listed}
        # The collection after each benchmark then skips what was there before, and is quick.
        gc.freeze()
        return listed

    def _measure(self, request: Measure) -> Measured:
        name = request.name
        params = _plain(self.source.params(name)) if name in self._names else {}
        outcome = self.use(name, lambda workload: measure(workload, request.effort))
        if isinstance(outcome, Failed):
            return Measured(Result(name, outcome.status, message=outcome.message, params=params))
        result = replace(outcome.result, params=params, details=_plain(outcome.result.details))
        return replace(outcome, result=result)


def _plain(value: Any) -> Any:
    """Parameters and details may hold anything; JSON may not."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    if getattr(value, "shape", None) == () and hasattr(value, "item"):
        return _plain(value.item())
    return without_addresses(str(value))[:200]
