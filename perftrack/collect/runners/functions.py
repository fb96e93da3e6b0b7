"""A team's own `@perftrack.benchmark` functions, in benchmarks/bench_*.py."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from perftrack.collect.runners.in_worker import Known, WorkerRunner
from perftrack.collect.worker.functions import SOURCE, file_label, own_files
from perftrack.model import Result


class FunctionRunner(WorkerRunner):
    source = SOURCE

    def find_files(self) -> list[Path]:
        return own_files(self.checkout.benchmarks_root)

    def label(self, file: Path) -> str:
        return file_label(file, in_suite=False)

    def identify(self, result: Result, known: Known) -> Result:
        return replace(result, digest=self.digests.of_function(known.file, known.listed.function))

    def found_nothing(self, file: Path, say: Callable[[str], None]) -> None:
        say(f"warning: {file.name} declares no @perftrack.benchmark")
