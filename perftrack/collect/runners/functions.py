"""The Python benchmarks of one checkout, as the parent sees them: a list, and a worker to ask."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from perftrack.collect.checkout import Checkout
from perftrack.collect.process.supervisor import Worker, WorkerLost
from perftrack.collect.rounds.combine import placeholder
from perftrack.collect.runners.digests import Digests
from perftrack.collect.settings import TIMEOUT_SECONDS, Effort, Settings
from perftrack.collect.worker import discovery
from perftrack.document import from_document
from perftrack.errors import PerftrackError
from perftrack.model import COLD_SUFFIX, Result

# By whether the benchmark is the suite's. The suite has a time budget and many benchmarks.
_SAMPLING_SECONDS = {True: 0.06, False: 0.1}
_CHEAP_CHECK_SECONDS = {True: 0.02, False: 1.0}


@dataclass
class _Entry:
    file: Path
    function: str
    version: str | None
    processes: int = 0
    check: bool = True
    on_gpu: bool = False
    baseline_fault: str | None = None


class Functions:
    def __init__(self, checkout: Checkout, settings: Settings) -> None:
        root, suite = self._root, self._suite = checkout.root, checkout.suite
        self._home, self._settings = checkout.home, settings
        self._digests = Digests(root)
        self._suite_files = (
            discovery.suite_files(suite, settings.backend) if settings.backend else []
        )
        self.files = self._suite_files + discovery.own_files(root)
        self.entries: dict[str, _Entry] = {}
        self.empty_files: list[Path] = []
        self.environment: dict[str, Any] = {}
        self._timeout = settings.timeout or TIMEOUT_SECONDS
        self._worker: Worker | None = None
        self._loaded: set[Path] | None = None
        self._wanted: list[Path] = []
        self._watch = True

    def boot(self) -> None:
        """Start a worker, without waiting for it."""
        if self.files and not (self._worker and self._worker.alive):
            self._worker = Worker("perftrack.collect.worker.functions:Measurer", self._root)
            self._loaded = None

    def discover(self) -> list[Result]:
        """Fill `entries`, and return the failures. The worker stays for the first round."""
        failures = []
        for file in self.files:
            label = discovery.file_label(file, file in self._suite_files)
            try:
                reply = self._load(file)
            except WorkerLost as lost:
                reply = {"status": lost.status, "message": str(lost)}
            if "status" in reply:
                failures.append(placeholder(label, reply["status"], reply["message"]))
            elif not reply.get("benchmarks"):
                self.empty_files.append(file)
            for item in reply.get("benchmarks", ()):
                name = item["name"]
                if earlier := self.entries.get(name):
                    where = " and ".join(dict.fromkeys([earlier.file.name, file.name]))
                    message = f"two benchmarks in {where} have this name; rename one"
                    failures.append(Result(name, "build_error", message=message))
                self.entries[name] = _Entry(file, item["function"], item["version"])
        failures = list({failure.name: failure for failure in failures}.values())
        for failure in failures:
            if not failure.details:
                del self.entries[failure.name]
        return failures

    def begin_round(self, names: Collection[str]) -> None:
        """Have a worker import and start CUDA, without waiting: a pair's two sides overlap."""
        needed = {self.entries[name].file for name in names}
        self._wanted = [file for file in self.files if file in needed]
        if names and not (self._worker and self._worker.alive):
            self.boot()
            assert self._worker
            cuda = any(self.entries[name].on_gpu for name in names)
            self._worker.post(self._beginning(self._wanted, cuda))

    def await_worker(self) -> None:
        """If the worker fails here, the first benchmark tries again and gets the blame."""
        if self._worker and self._worker.alive and self._loaded is None:
            with suppress(WorkerLost):
                self._worker.reply(self._timeout)
                self._loaded = set(self._wanted)

    def measure(self, name: str) -> Result:
        entry = self.entries[name]
        in_suite = entry.file in self._suite_files
        effort = Effort(
            seconds=_SAMPLING_SECONDS[in_suite] * (0.5 if self._settings.quick else 1),
            check=entry.check,
            describe=entry.processes == 0,
            baselines=self._settings.baselines and not entry.baseline_fault,
            cold=self._settings.cold,
        )
        try:
            for file in self._wanted:
                self._load(file)
            reply = self._ask({"do": "measure", "name": name, "effort": asdict(effort)})
            result = from_document(reply).results[0]
        except WorkerLost as lost:
            result = Result(name, lost.status, message=str(lost))
        except PerftrackError as error:
            result = Result(name, "crashed", message=f"its result cannot be stored: {error}")
        notes = self._worker.notes if self._worker else {}
        if notes.get("in_baseline") and result.status != "ok":
            # The vendor's fault is not the benchmark's.
            entry.baseline_fault = (result.message or result.status).partition("\n")[0]
            return self.measure(name)
        entry.processes += 1
        entry.on_gpu |= bool(notes.get("on_gpu"))
        # Inputs may differ between processes, so no reference is carried from one to the next.
        entry.check &= notes.get("check_seconds", 0) < _CHEAP_CHECK_SECONDS[in_suite]
        return self._labelled(result, entry)

    def is_of_suite(self, name: str) -> bool:
        return name in self.entries and self.entries[name].file in self._suite_files

    def label(self, name: str) -> str:
        return discovery.file_label(self.entries[name].file, self.is_of_suite(name))

    def stored_name(self, name: str) -> str:
        on_gpu = name in self.entries and (self.entries[name].on_gpu or name.startswith("cuda/"))
        return name + COLD_SUFFIX if self._settings.cold and on_gpu else name

    def pause(self) -> None:
        """A worker that holds a CUDA context is left running, for the driver's sake."""
        if self._worker and not any(entry.on_gpu for entry in self.entries.values()):
            self._worker.pause()

    def end_round(self) -> None:
        if self._worker and self._worker.alive:
            if self._loaded and "libraries" not in self.environment:
                with suppress(WorkerLost):
                    self.environment = self._ask({"do": "environment"})
            self._worker.retire()
        self._watch = False

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def _labelled(self, result: Result, entry: _Entry) -> Result:
        if entry.file in self._suite_files:
            digest: str | None = self._digests.of_operator(entry.file, result.details.get("config"))
        else:
            digest = self._digests.of_function(entry.file, entry.function)
        lost = (f"the baseline failed: {entry.baseline_fault}",) if entry.baseline_fault else ()
        warnings = result.warnings + lost
        return replace(result, version=entry.version, digest=digest, warnings=warnings)

    def _load(self, file: Path) -> dict[str, Any]:
        self.boot()
        if self._loaded is None:
            self._ask(self._beginning([], cuda=False))
            self._loaded = set()
        if file in self._loaded:
            return {}
        self._loaded.add(file)
        return self._ask({"do": "load", **self._located(file)})

    def _beginning(self, files: list[Path], cuda: bool) -> dict[str, Any]:
        return {
            "do": "begin",
            "checkout": str(self._home),
            "no_gpu": self._settings.no_gpu,
            "watch": self._watch,
            "files": [self._located(file) for file in files],
            "cuda": cuda,
        }

    def _located(self, file: Path) -> dict[str, str | None]:
        return {"file": str(file), "suite": str(self._suite) if file in self._suite_files else None}

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._worker
        return self._worker.ask(request, self._timeout)
