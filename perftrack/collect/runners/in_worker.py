"""What all runners of Python benchmarks share: files, and a fresh worker for each round."""

import os
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from perftrack.collect.machine.disk import cache_folder
from perftrack.collect.machine.facts import allowed_cores
from perftrack.collect.process.session import Session
from perftrack.collect.process.supervisor import WorkerLost
from perftrack.collect.runners.python_turns import Player, take_turns
from perftrack.collect.runners.runner import Build, MetricKey, Runner, Turn
from perftrack.collect.settings import TIMEOUT_SECONDS
from perftrack.collect.worker.messages import (
    Begin,
    DescribeEnvironment,
    Effort,
    Failed,
    Listed,
    Measure,
    Measured,
    TimeFirstCall,
    Traits,
)
from perftrack.document import from_document, to_document
from perftrack.errors import PerftrackError
from perftrack.model import (
    COLD_SUFFIX,
    FIRST_CALL,
    INSTRUCTIONS,
    MEMORY,
    TIME,
    WALL_TIME,
    Metric,
    Result,
    Run,
    placeholder,
)

PYTHON_BUILD = "python-build"

_JAX_CACHE = "JAX_COMPILATION_CACHE_DIR"
_MEMORY_PROCESSES, _QUICK_CALL_SECONDS = 3, 0.2  # a slower call has its memory measured once
_USED_UP_RATIO, _USED_UP_SECONDS = 8, 1e-4
_USED_UP = (
    "its first call after a set-up is far slower than the timed ones; if that call uses up or "
    "changes its input, "
)


@dataclass
class Known:
    """A benchmark, and what its earlier processes have shown."""

    file: Path
    listed: Listed
    on_gpu: bool = False
    baseline_fault: str | None = None
    inspection: Measured | None = None
    seconds: list[float] = field(default_factory=list)
    traits: list[Traits] = field(default_factory=list)
    """These two have an item for each timed process."""


class WorkerRunner(Runner):
    source: str
    """The worker's `BenchmarkSource`, as `module:Class`."""
    sampling_seconds, wall_seconds = 0.1, 0.15
    cheap_check_seconds = 1.0
    """If the first timed process checks in less, all do."""
    may_use_up_inputs = True
    restoring_inputs = "restore the input with Case(reset=...)"
    _counts: TemporaryDirectory[str] | None = None
    _described = False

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
        imports, no_gpu = self.checkout.imports, self.settings.no_gpu
        begin = Begin(
            self.source, self.source_options(), imports, no_gpu, watch_modules=self.uses_gpu()
        )
        return self._session_for(begin)

    def new_session(self, tasks: Collection[str]) -> Session:
        """For a profiler: one that has loaded the tasks' files, apart from that of the rounds."""
        files = tuple(dict.fromkeys(str(self.known[task].file) for task in tasks))
        begin = replace(self.session.begin, files=files, watch_modules=False, counting_core=None)
        return self._session_for(begin)

    def _session_for(self, begin: Begin) -> Session:
        session = Session(self.checkout, begin, self.settings.timeout or TIMEOUT_SECONDS)
        if self.uses_gpu() and _JAX_CACHE not in os.environ:
            # XLA picks kernels by timing them, so each process that compiled could get others.
            session.env[_JAX_CACHE] = str(cache_folder("jax"))
            session.env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        return session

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
                if lost := item.failure:
                    failures[item.name] = placeholder(item.name, lost.status, lost.message)
                    continue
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

    def uses_gpu(self) -> bool:
        return self.settings.gpu is not None

    def inspects(self) -> bool:
        """Tracing slows a process for good, and Valgrind is too slow for checks."""
        return self.uses_gpu() or self.settings.count

    def inspect(self, task: str) -> None:
        effort = Effort(instruments=(), trace=self.uses_gpu(), cold=self.settings.cold)
        self.known[task].inspection = self._ask(Measure(task, effort))

    def start_round(self, tasks: Collection[str], env: Mapping[str, str]) -> None:
        needed = {self.known[name].file for name in tasks}
        self._round_files = [str(file) for file in self._files if file in needed]
        self.session.env |= env
        if self.settings.count and any(self.known[name].inspection for name in tasks):
            self._counts = self._counts or TemporaryDirectory(prefix="perftrack-")
            self.session.under_valgrind(Path(self._counts.name), allowed_cores()[-1])
        cuda = any(self.known[name].on_gpu for name in tasks) and not self.settings.count
        self.session.start(self._round_files, cuda)

    def await_start(self) -> None:
        self.session.wait()

    def measure(self, task: str) -> list[Result]:
        known = self.known[task]
        if known.inspection and known.inspection.result.status != "ok":
            result = known.inspection.result
        elif self.settings.count:
            result = self._count(task, known)
        else:
            result = self._time(task, known)
        lost = (f"the baseline failed: {known.baseline_fault}",) if known.baseline_fault else ()
        result = replace(result, version=known.listed.version, warnings=result.warnings + lost)
        return [self.identify(result, known)]

    def can_take_turns(self, task: str) -> bool:
        return bool(self.known[task].seconds) and not self.known[task].on_gpu

    def take_turns(self, other: Self, task: str, wanted: Collection[MetricKey]) -> Turn | None:
        players = [
            Player(
                side.session, side._round_files, side.known[task].seconds, side.known[task].traits
            )
            for side in (self, other)
        ]
        values = take_turns(task, [metric for name, metric in wanted if name == task], players)
        return {(task, metric): both for metric, both in values.items()} if values else None

    def pause(self) -> None:
        """A worker that holds a CUDA context is left running, for the driver's sake."""
        if self.session.worker and not any(known.on_gpu for known in self.known.values()):
            self.session.worker.pause()

    def end_round(self) -> None:
        if self.session.alive and self.tasks and not self._described:
            with suppress(WorkerLost):
                self.environment = self.session.ask(DescribeEnvironment())
                # An inspection has not loaded the libraries of the baselines.
                timed = any(known.seconds for known in self.known.values())
                self._described = timed or not self.settings.baselines
        self.session.close(orderly=True)
        self.session.begin = replace(self.session.begin, watch_modules=False)

    def close(self) -> None:
        self.session.close()
        if self._counts:
            self._counts.cleanup()

    def _count(self, task: str, known: Known) -> Result:
        if known.on_gpu:
            return Result(task, "skipped", message="counts cannot see the work of a GPU")
        result = self._ask(Measure(task, Effort(instruments=(INSTRUCTIONS,), check=False))).result
        checked = known.inspection.result.metrics if known.inspection else {}
        return replace(result, metrics={**result.metrics, **checked}) if result.metrics else result

    def _time(self, task: str, known: Known) -> Result:
        measured = self._ask(Measure(task, self._effort(known)))
        result, worker = measured.result, self.session.worker
        if result.status != "ok":
            if not (worker and worker.stage.in_baseline):
                return result
            # The vendor's fault is not the benchmark's.
            known.baseline_fault = (result.message or result.status).partition("\n")[0]
            return self._time(task, known)
        known.seconds.append(result.metrics[TIME].value)
        known.traits.append(measured.traits)
        if len(known.seconds) > 1:
            return result
        if known.inspection:
            seen = known.inspection.result
            metrics = {**result.metrics, **{k: v for k, v in seen.metrics.items() if k == MEMORY}}
            details = seen.details | result.details
            result = replace(
                result, metrics=metrics, details=details, warnings=seen.warnings + result.warnings
            )
        if self._uses_up_input(task, result.metrics[TIME]):
            result = replace(result, warnings=(*result.warnings, _USED_UP + self.restoring_inputs))
        return result

    def _uses_up_input(self, task: str, time: Metric) -> bool:
        """A first call that only loads something is not slow again on a fresh set-up."""

        def is_slow(first: float | Failed) -> bool:
            least = max(_USED_UP_RATIO * time.value, time.value + _USED_UP_SECONDS)
            return isinstance(first, float) and first > least

        if self.may_use_up_inputs and is_slow(time.extra.get(FIRST_CALL, 0.0)):
            with suppress(WorkerLost):
                again = TimeFirstCall(task)
                return all(is_slow(self.session.ask(again, self._round_files)) for _ in range(3))
        return False

    def _effort(self, known: Known) -> Effort:
        share, done = 0.5 if self.settings.quick else 1, len(known.seconds)
        repeats = _MEMORY_PROCESSES if min(known.seconds, default=0) < _QUICK_CALL_SECONDS else 1
        return Effort(
            seconds=self.sampling_seconds * share,
            wall_seconds=self.wall_seconds * share,
            instruments=(TIME, WALL_TIME, *[MEMORY] * (done < repeats and not known.on_gpu)),
            # Inputs may differ between processes, so each computes its own reference.
            check=not done or known.traits[0].check_seconds < self.cheap_check_seconds,
            events_only=bool(known.inspection and known.inspection.traits.events_only),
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
        finally:
            if self.session.worker and self.session.worker.stage.on_gpu:
                self.known[request.name].on_gpu = True
