"""What all runners of Python benchmarks share: files, and a fresh worker for each round."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from perftrack.collect.process.session import Session
from perftrack.collect.process.supervisor import WorkerLost
from perftrack.collect.runners.runner import Build, Runner
from perftrack.collect.settings import TIMEOUT_SECONDS
from perftrack.collect.worker.messages import (
    Begin,
    DescribeEnvironment,
    Effort,
    Failed,
    Listed,
    Measure,
    Measured,
)
from perftrack.document import from_document, to_document
from perftrack.errors import PerftrackError
from perftrack.model import COLD_SUFFIX, Result, Run, placeholder

PYTHON_BUILD = "python-build"


@dataclass
class Known:
    """A benchmark, and what its earlier processes have shown."""

    file: Path
    listed: Listed
    processes: int = 0
    check: bool = True
    on_gpu: bool = False
    baseline_fault: str | None = None


class WorkerRunner(Runner):
    source: str
    """The worker's `BenchmarkSource`, as `module:Class`."""
    sampling_seconds = 0.1
    cheap_check_seconds = 1.0
    """If the first process checks in less, all do."""

    @abstractmethod
    def find_files(self) -> list[Path]: ...

    @abstractmethod
    def label(self, file: Path) -> str:
        """The name under which a failure to import the file is stored."""

    @abstractmethod
    def identify(self, result: Result, known: Known) -> Result:
        """The result with the digest of what it measured."""

    def source_options(self) -> dict[str, Any]:
        return {}

    def build(self, build: Build) -> bool:
        return build(self.checkout.config.python_build, PYTHON_BUILD)

    @cached_property
    def session(self) -> Session:
        home, no_gpu = str(self.checkout.home), self.settings.no_gpu
        begin = Begin(self.source, self.source_options(), home, no_gpu, watch_modules=True)
        return Session(self.checkout, begin, self.settings.timeout or TIMEOUT_SECONDS)

    def prepare(self, build: Build) -> None:
        self.known: dict[str, Known] = {}
        self._files = self.find_files() if self.build(build) else []
        if self._files:
            self.session.start()

    def discover(self, say: Callable[[str], None]) -> list[Result]:
        """The worker stays for the first round."""
        failures: dict[str, Result] = {}
        for file in self._files:
            listing, label = self.session.load(str(file)), self.label(file)
            if isinstance(listing, Failed):
                failures[label] = placeholder(label, listing.status, listing.message)
                continue
            if not listing:
                self.found_nothing(file, say)
            for item in listing:
                if earlier := self.known.get(item.name):
                    where = " and ".join(dict.fromkeys([earlier.file.name, file.name]))
                    message = f"two benchmarks in {where} have this name; rename one"
                    failures[item.name] = Result(item.name, "build_error", message=message)
                self.known[item.name] = Known(file, item)
        self.offered = [n for n in self.known if n not in failures or failures[n].details]
        self.tasks = list(filter(self.settings.selects, self.offered))
        return list(failures.values())

    def found_nothing(self, file: Path, say: Callable[[str], None]) -> None:
        """Told of each file that has no benchmark."""

    def labels(self, task: str) -> Collection[str]:
        return (self.label(self.known[task].file), PYTHON_BUILD)

    def stored_name(self, name: str) -> str:
        on_gpu = self.known[name].on_gpu or name.startswith("cuda/")
        return name + COLD_SUFFIX if self.settings.cold and on_gpu else name

    def start_round(self, tasks: Collection[str]) -> None:
        needed = {self.known[name].file for name in tasks}
        self._round_files = [str(file) for file in self._files if file in needed]
        self.session.start(self._round_files, any(self.known[name].on_gpu for name in tasks))

    def await_start(self) -> None:
        self.session.wait()

    def measure(self, task: str) -> list[Result]:
        known = self.known[task]
        measured = self._ask(Measure(task, self._effort(known)))
        result, worker = measured.result, self.session.worker
        assert worker
        if result.status != "ok" and worker.stage.in_baseline:
            # The vendor's fault is not the benchmark's.
            known.baseline_fault = (result.message or result.status).partition("\n")[0]
            return self.measure(task)
        known.processes += 1
        known.on_gpu |= worker.stage.on_gpu
        # Inputs may differ between processes, so no reference is carried from one to the next.
        known.check &= measured.check_seconds < self.cheap_check_seconds
        lost = (f"the baseline failed: {known.baseline_fault}",) if known.baseline_fault else ()
        result = replace(result, version=known.listed.version, warnings=result.warnings + lost)
        return [self.identify(result, known)]

    def pause(self) -> None:
        """A worker that holds a CUDA context is left running, for the driver's sake."""
        if self.session.worker and not any(known.on_gpu for known in self.known.values()):
            self.session.worker.pause()

    def end_round(self) -> None:
        if self.session.alive and self.tasks and not self.environment:
            with suppress(WorkerLost):
                self.environment = self.session.ask(DescribeEnvironment())
        self.session.close(orderly=True)
        self.session.begin = replace(self.session.begin, watch_modules=False)

    def close(self) -> None:
        self.session.close()

    def _effort(self, known: Known) -> Effort:
        return Effort(
            seconds=self.sampling_seconds * (0.5 if self.settings.quick else 1),
            check=known.check,
            describe=known.processes == 0,
            baselines=self.settings.baselines and not known.baseline_fault,
            cold=self.settings.cold,
        )

    def _ask(self, request: Measure) -> Measured:
        try:
            measured = self.session.ask(request, self._round_files)
            (storable,) = from_document(to_document(Run((measured.result,), id="0"))).results
            return replace(measured, result=storable)
        except WorkerLost as lost:
            return Measured(Result(request.name, lost.status, message=str(lost)))
        except PerftrackError as error:
            message = f"its result cannot be stored: {error}"
            return Measured(Result(request.name, "crashed", message=message))
