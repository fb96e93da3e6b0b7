"""Trying candidate configurations of a benchmark: compile, check, time, and survive the rest."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from perftrack.benchmark import Config
from perftrack.collect.checkout import Checkout
from perftrack.collect.machine.facts import usable_cores
from perftrack.collect.process.supervisor import Message, Worker, WorkerLost
from perftrack.collect.runners.digests import Digests
from perftrack.collect.settings import Settings
from perftrack.collect.worker import discovery
from perftrack.model import Result, Status
from perftrack.repo import Repository

TIMEOUT_SECONDS = 10.0

# Of sampling, by whether the testbed is a GPU, whose timers are steadier.
_SAMPLING_SECONDS = {True: 0.01, False: 0.04}


@dataclass(frozen=True)
class Tunable:
    """A benchmark's `Search`, as plain data."""

    name: str
    file: Path
    in_suite: bool
    table: Path
    key: str
    candidates: Sequence[Config]
    digest: str
    """Of its source."""


@dataclass(frozen=True)
class Trial:
    """One candidate, tried. It is `skipped` if it does not apply, and has a time only if `ok`."""

    config: Config
    status: Status
    time: float | None = None
    flops: float | None = None
    message: str | None = None


class Trier:
    """Keeps one worker for many candidates, and replaces it when one of them has ended it."""

    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        self._checkout, self._settings = checkout, settings
        backend = settings.backend
        self._suite_files = discovery.suite_files(checkout.suite, backend) if backend else []
        self.files = self._suite_files + discovery.own_files(checkout.root)
        self._digests = Digests(checkout.root)
        self._worker: Worker | None = None
        self._loaded: dict[Path, Message] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, problem: object, *_: object) -> None:
        if self._worker and problem:
            self._worker.close()
        elif self._worker:
            self._worker.retire()

    def discover(self, file: Path, only: str | None = None) -> Iterator[Tunable | Result]:
        """The selected benchmarks of a file that have a search; a `Result` for one that failed."""
        in_suite = file in self._suite_files
        listing = self._ask(file, None)
        if "status" in listing:
            yield Result(discovery.file_label(file, in_suite), **listing)
        for item in listing.get("benchmarks", ()):
            name = item["name"]
            if not (name == only if only else self._settings.selects(name)):
                continue
            search = self._ask(file, {"do": "search", "name": name})
            if "status" in search:
                yield Result(name, **search)
            elif search:
                digest = self._digests.of_operator(file, None) if in_suite else _own_digest(file)
                table = self._checkout.root / search["table"]
                key, candidates = search["key"], search["candidates"]
                yield Tunable(name, file, in_suite, table, key, candidates, digest)

    def trials(self, tunable: Tunable, configs: Sequence[Config]) -> Iterator[Trial]:
        """In order. Compiling and timing take turns, so that neither disturbs the other."""
        size = usable_cores()
        for first in range(0, len(configs), size):
            batch = configs[first : first + size]
            for config, failed in zip(batch, self._build(tunable, batch), strict=True):
                yield Trial(config, **failed) if failed else self.measure(tunable, config)

    def measure(self, tunable: Tunable, config: Config) -> Trial:
        """Check and time a candidate."""
        seconds = _SAMPLING_SECONDS[self._settings.on_gpu]
        request = {"do": "trial", "name": tunable.name, "config": config, "seconds": seconds}
        return Trial(config, **self._ask(tunable.file, request))

    def _build(self, tunable: Tunable, configs: Sequence[Config]) -> list[Message | None]:
        reply = self._ask(tunable.file, {"do": "build", "name": tunable.name, "configs": configs})
        if "failures" in reply:
            return list(reply["failures"])
        if len(configs) == 1:
            return [reply]
        # One of them took the compiler down with it. Alone, each shows whether it did.
        return [self._build(tunable, [config])[0] for config in configs]

    def _ask(self, file: Path, request: Message | None) -> Message:
        """The reply of a worker that has loaded `file`, or a status and a message."""
        timeout = self._settings.timeout or TIMEOUT_SECONDS
        try:
            if not (self._worker and self._worker.alive):
                self._worker = Worker(
                    "perftrack.collect.tuning.trial_worker:TrialWorker", self._checkout.root
                )
                self._loaded = {}
                home, no_gpu = str(self._checkout.home), self._settings.no_gpu
                begin = {"checkout": home, "no_gpu": no_gpu, "watch": False, "cuda": False}
                self._worker.ask({"do": "begin", "files": [], **begin}, timeout)
            if file not in self._loaded:
                suite = str(self._checkout.suite) if file in self._suite_files else None
                load = {"do": "load", "file": str(file), "suite": suite}
                self._loaded[file] = self._worker.ask(load, timeout)
            if request is None or "status" in self._loaded[file]:
                return self._loaded[file]
            return self._worker.ask(request, timeout)
        except WorkerLost as lost:
            return {"status": lost.status, "message": str(lost)}


def _own_digest(file: Path) -> str:
    """Of a team's benchmark file and its repository, less JSON files, which tuning rewrites."""
    contents: dict[str, object] = {file.name: file.read_bytes()}
    if repo := Repository.find(file.parent):
        edited = [name for name in repo.uncommitted() if (repo.root / name).is_file()]
        contents |= repo.tracked() | {name: (repo.root / name).stat().st_mtime for name in edited}
        repo.close()
    sources = sorted((name, part) for name, part in contents.items() if not name.endswith(".json"))
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
