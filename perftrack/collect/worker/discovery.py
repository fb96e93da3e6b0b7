"""Finding benchmark files, and in a worker, importing them and naming what they declare."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from perftrack.benchmark import Benchmark, Params

INSTALLED_SUITE = Path(__file__).parents[2] / "kernels"

SUITE_PACKAGE = "_perftrack_suite"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@dataclass(frozen=True)
class Declared:
    """One benchmark with one combination of parameters."""

    name: str
    benchmark: Benchmark
    params: Params


def suite_files(suite: Path, backend: str) -> list[Path]:
    return sorted(suite.glob(f"*/bench_{backend}.py"))


def own_files(root: Path) -> list[Path]:
    return sorted(root.glob("benchmarks/bench_*.py"))


def file_label(file: Path, in_suite: bool) -> str:
    """What leads the names in a file: `linalg` for bench_linalg.py, `cpu/gemm` in the suite."""
    stem = file.stem.removeprefix("bench_")
    return f"{stem}/{file.parent.name}" if in_suite else stem


def load(file: Path, suite: Path | None) -> list[Declared]:
    """Import a file: one of the suite in `suite`, or else a team's own."""
    module = _import_from_suite(file, suite) if suite else _import_own(file)
    prefix = file_label(file, suite is not None)
    return [
        Declared(without_addresses(name), benchmark, params)
        for benchmark in _benchmarks(module)
        for name, params in benchmark.instances(prefix)
    ]


def without_addresses(text: str) -> str:
    """An object's address would give a benchmark another name in every process."""
    return _ADDRESS.sub("", text)


def _benchmarks(module: ModuleType) -> Iterator[Benchmark]:
    found = {id(value): value for value in vars(module).values() if isinstance(value, Benchmark)}
    for benchmark in found.values():
        # One that another benchmark file declares is measured there.
        home = sys.modules.get(getattr(benchmark.setup, "__module__", ""), module)
        elsewhere = Path(getattr(home, "__file__", None) or "")
        borrowed = elsewhere.name.startswith("bench_") and str(elsewhere) != module.__file__
        if not (borrowed and any(value is benchmark for value in vars(home).values())):
            yield benchmark


def _import_from_suite(file: Path, suite: Path) -> ModuleType:
    if SUITE_PACKAGE not in sys.modules:
        spec = spec_from_file_location(SUITE_PACKAGE, suite / "__init__.py")
        assert spec and spec.loader
        package = sys.modules[SUITE_PACKAGE] = module_from_spec(spec)
        if (suite / "__init__.py").exists():
            source = (suite / "__init__.py").read_bytes()
            exec(compile(source, suite / "__init__.py", "exec"), vars(package))
    return import_module(f"{SUITE_PACKAGE}.{file.parent.name}.{file.stem}")


def _import_own(file: Path) -> ModuleType:
    """Under its ordinary name, so that pickling, multiprocessing and JIT caches work."""
    if (file.parent / "__init__.py").exists():
        return import_module(f"{file.parent.name}.{file.stem}")
    return import_module(file.stem)
