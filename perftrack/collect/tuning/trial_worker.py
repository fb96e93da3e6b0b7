"""The process that tries tuning candidates. One takes them all, until a candidate ends it."""

import gc
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from perftrack.benchmark import Call, Case, Config, Search, Skip
from perftrack.collect.machine.facts import usable_cores
from perftrack.collect.settings import Effort
from perftrack.collect.worker.functions import Measurer
from perftrack.collect.worker.measure import failure, observe
from perftrack.collect.worker.server import SLOW_STAGE, Channel
from perftrack.model import TIME, Result


class TrialWorker(Measurer):
    """A measurer with three more requests. `ValueError` means that a candidate does not apply."""

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._searches: dict[str, Search | None] = {}

    def search(self, name: str) -> dict[str, Any]:
        self._channel.stage("the listing of candidates", SLOW_STAGE)
        try:
            if (search := self._search(name)) is None:
                return {}
            candidates = [_plain(config) for config in search.candidates]
            return {"table": str(search.table), "key": str(search.key), "candidates": candidates}
        except Exception as problem:
            return _outcome(failure(name, problem))

    def build(self, name: str, configs: list[Config]) -> dict[str, Any]:
        self._channel.stage("compilation", SLOW_STAGE)
        search = self._search(name)
        assert search

        def build_one(config: Config) -> dict[str, Any] | None:
            try:
                search.build(config)
            except Exception as problem:
                skipped = isinstance(problem, ValueError)
                return _outcome(failure(name, Skip(str(problem)) if skipped else problem))
            return None

        with ThreadPoolExecutor(usable_cores()) as pool:
            builds = [pool.submit(build_one, config) for config in configs]
            for _ in as_completed(builds):
                self._channel.beat()
        return {"failures": [build.result() for build in builds]}

    def trial(self, name: str, config: Config, seconds: float) -> dict[str, Any]:
        item = self._declared[name]

        def setup() -> Case | Call:
            try:
                return item.benchmark.setup(**item.params, config=config)
            except ValueError as problem:
                raise Skip(str(problem)) from None

        result = observe(name, setup, Effort(seconds), self._devices, self._channel)
        gc.collect()
        gc.freeze()
        return _outcome(result)

    def _search(self, name: str) -> Search | None:
        if name not in self._searches:
            item = self._declared[name]
            search = item.benchmark.search
            self._searches[name] = search(**item.params) if search else None
        return self._searches[name]


def _plain(config: Config) -> dict[str, int | str]:
    if not all(isinstance(value, int | str) for value in config.values()):
        raise TypeError(f"a candidate's values must be integers or strings: {dict(config)}")
    return dict(config)


def _outcome(result: Result) -> dict[str, Any]:
    if result.status != "ok":
        return {"status": result.status, "message": result.message}
    return {"status": "ok", "time": result.metrics[TIME].value, "flops": result.work.get("flops")}
