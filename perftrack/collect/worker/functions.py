"""The process that measures Python benchmarks. One runs them all for a round."""

import gc
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from perftrack.collect.settings import Effort
from perftrack.collect.worker import discovery, imports
from perftrack.collect.worker.devices import Devices
from perftrack.collect.worker.measure import failure, observe
from perftrack.collect.worker.server import SLOW_STAGE, Channel
from perftrack.document import to_document
from perftrack.model import Result, Run


class Measurer:
    """Each request names a method in `do`; the rest of it is the arguments."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._devices = Devices()
        self._declared: dict[str, discovery.Declared] = {}
        self._root = Path.cwd()
        self._import_failure: str | None = None

    def __call__(self, request: dict[str, Any]) -> dict[str, Any]:
        return dict(getattr(self, request.pop("do"))(**request))

    def begin(
        self, checkout: str, no_gpu: str | None, watch: bool, files: list[Any], cuda: bool
    ) -> dict[str, Any]:
        self._channel.stage("start-up", 20)
        imports.prefer(self._root, Path(checkout))
        self._devices = Devices(no_gpu)
        if watch:
            self._devices.watch()
        for file in files:
            self.load(**file)
        if cuda:
            self._channel.stage("the start of CUDA", SLOW_STAGE)
            self._devices.cuda.synchronize()
        return {}

    def load(self, file: str, suite: str | None) -> dict[str, Any]:
        self._channel.stage(f"the import of {Path(file).name}", SLOW_STAGE)
        try:
            declared = discovery.load(Path(file), Path(suite) if suite else None)
        except BaseException as problem:
            result = failure(file, problem)
            status = "skipped" if result.status == "skipped" else "build_error"
            self._import_failure = result.message
            return {"status": status, "message": result.message}
        self._declared |= {item.name: item for item in declared}
        # The collection after each benchmark then skips what was there before, and is quick.
        gc.freeze()
        return {"benchmarks": [_listing(item) for item in declared]}

    def measure(self, name: str, effort: dict[str, Any]) -> dict[str, Any]:
        if not (item := self._declared.get(name)):
            message = "a later process did not declare it; its name must be the same in each"
            return _reply(Result(name, "crashed", message=self._import_failure or message))
        result = observe(
            name,
            lambda: item.benchmark.setup(**item.params),
            Effort(**effort),
            self._devices,
            self._channel,
        )
        os.chdir(self._root)
        gc.collect()
        gc.freeze()
        return _reply(replace(result, params=item.params))

    def environment(self) -> dict[str, Any]:
        return self._devices.environment()


def _listing(item: discovery.Declared) -> dict[str, Any]:
    function = getattr(item.benchmark.setup, "__name__", "")
    return {"name": item.name, "function": function, "version": item.benchmark.version}


def _reply(result: Result) -> dict[str, Any]:
    plain = replace(result, params=_plain(result.params), details=_plain(result.details))
    return to_document(Run((plain,), id="0"))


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
    return discovery.without_addresses(str(value))[:200]
