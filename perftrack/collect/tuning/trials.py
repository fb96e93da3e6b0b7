"""Compiling, checking and timing candidate configurations, some of which crash or hang."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from perftrack.benchmark import Config
from perftrack.collect.checkout import Checkout
from perftrack.collect.process.session import Session
from perftrack.collect.process.shell import build
from perftrack.collect.process.supervisor import WorkerLost
from perftrack.collect.runners.digests import Digests
from perftrack.collect.settings import Settings
from perftrack.collect.tuning.trial_worker import Compile, ListCandidates, Try
from perftrack.collect.worker.functions import SOURCE, file_label, suite_files
from perftrack.collect.worker.messages import Begin, Failed, Message
from perftrack.errors import PerftrackError
from perftrack.kernels.cpu.cores import usable_cores
from perftrack.model import TIME, Result, Status
from perftrack.repo import Repository

T = TypeVar("T")

_HANDLER = "perftrack.collect.tuning.trial_worker:TrialHandler"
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
class Attempt:
    """One candidate, tried. It is `skipped` if it does not apply, and has a time only if `ok`."""

    config: Config
    status: Status
    time: float | None = None
    flops: float | None = None
    message: str | None = None


class Tuner:
    """Keeps one worker for many candidates, and replaces it when one of them has ended it."""

    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        self._checkout, self._settings = checkout, settings
        backend = settings.backend
        self._suite_files = suite_files(checkout.suite, backend) if backend else []
        self._digests = Digests(checkout.root)
        begin = Begin(SOURCE, {"suite": str(checkout.suite)}, checkout.imports, settings.no_gpu)
        self._session = Session(checkout, begin, settings.timeout or TIMEOUT_SECONDS, _HANDLER)

    def __enter__(self) -> Self:
        if (line := self._checkout.config.python_build) and (error := build(line, self._checkout)):
            raise PerftrackError(f"the build failed: {error}")
        return self

    def __exit__(self, problem: object, *_: object) -> None:
        self._session.close(orderly=not problem)

    def discover(self) -> list[Tunable | Result]:
        """The selected benchmarks that have a search, and a `Result` for each failure."""
        files = self._suite_files + self._checkout.benchmark_files
        return [item for file in files for item in self._discover(file)]

    def trials(self, tunable: Tunable, configs: Sequence[Config]) -> Iterator[Attempt]:
        """In order. Compiling and timing take turns, so that neither disturbs the other."""
        size = usable_cores()
        for first in range(0, len(configs), size):
            batch = configs[first : first + size]
            for config, failure in zip(batch, self._compile(tunable, batch), strict=True):
                if failure:
                    yield Attempt(config, failure.status, message=failure.message)
                else:
                    yield self.measure(tunable, config)

    def measure(self, tunable: Tunable, config: Config) -> Attempt:
        """Check and time a candidate."""
        seconds = _SAMPLING_SECONDS[self._settings.on_gpu]
        result = self._ask(tunable.file, Try(tunable.name, config, seconds))
        if isinstance(result, Failed) or result.status != "ok":
            return Attempt(config, result.status, message=result.message)
        return Attempt(config, "ok", result.metrics[TIME].value, result.work.get("flops"))

    def _discover(self, file: Path) -> Iterator[Tunable | Result]:
        in_suite = file in self._suite_files
        if isinstance(listing := self._session.load(str(file)), Failed):
            label = file_label(file, self._checkout.root, in_suite)
            yield Result(label, listing.status, message=listing.message)
            return
        for name in filter(self._settings.selects, (item.name for item in listing)):
            if isinstance(found := self._ask(file, ListCandidates(name)), Failed):
                yield Result(name, found.status, message=found.message)
            elif found:
                digest = self._digests.of_operator(file, None) if in_suite else _own_digest(file)
                table = self._checkout.root / found.table
                yield Tunable(name, file, in_suite, table, found.key, found.configs, digest)

    def _compile(self, tunable: Tunable, configs: Sequence[Config]) -> list[Failed | None]:
        reply = self._ask(tunable.file, Compile(tunable.name, configs))
        if not isinstance(reply, Failed):
            return reply
        if len(configs) == 1:
            return [reply]
        # One of them took the compiler down with it. Alone, each shows whether it did.
        return [self._compile(tunable, [config])[0] for config in configs]

    def _ask(self, file: Path, request: Message[T]) -> T | Failed:
        try:
            return self._session.ask(request, [str(file)])
        except WorkerLost as lost:
            return Failed(lost.status, str(lost))


def _own_digest(file: Path) -> str:
    """Of a team's benchmark file and its repository, less JSON files, which tuning rewrites."""
    contents: dict[str, object] = {file.name: file.read_bytes()}
    if repo := Repository.find(file.parent):
        edited = [name for name in repo.uncommitted() if (repo.root / name).is_file()]
        contents |= repo.tracked() | {name: (repo.root / name).stat().st_mtime for name in edited}
        repo.close()
    sources = sorted((name, part) for name, part in contents.items() if not name.endswith(".json"))
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
