"""The source of `@perftrack.benchmark` functions: finding, importing and naming them."""

import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from perftrack.benchmark import Benchmark, Call, Case, Config, Params, Skip
from perftrack.collect.worker.messages import Listed

T = TypeVar("T")

SOURCE = f"{__name__}:FunctionSource"
INSTALLED_SUITE = Path(__file__).parents[2] / "kernels"

SUITE_PACKAGE = "_perftrack_suite"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class FunctionSource:
    def __init__(self, suite: str | None = None) -> None:
        self._suite = Path(suite) if suite else None
        self.declared: dict[str, tuple[Benchmark, Params]] = {}
        self.config: Config | None = None
        """The tuning candidate to set benchmarks up with."""

    def load(self, file: Path) -> list[Listed]:
        suite = self._suite if file.parent.parent == self._suite else None
        module = _import_from_suite(file, suite) if suite else _import_own(file)
        listed = []
        for benchmark in _benchmarks(module):
            for name, params in benchmark.instances(file_label(file, suite is not None)):
                function = getattr(benchmark.setup, "__name__", "")
                listed.append(Listed(without_addresses(name), function, benchmark.version))
                self.declared[listed[-1].name] = benchmark, params
        return listed

    def params(self, name: str) -> Params:
        return self.declared[name][1]

    def run(self, name: str, use: Callable[[Case], T]) -> T:
        benchmark, params = self.declared[name]
        if self.config is None:
            return use(_as_case(benchmark.setup(**params)))
        try:
            made = benchmark.setup(**params, config=self.config)
        except ValueError as problem:  # the candidate does not apply
            raise Skip(str(problem)) from None
        return use(_as_case(made))


def suite_files(suite: Path, backend: str) -> list[Path]:
    return sorted(suite.glob(f"*/bench_{backend}.py"))


def own_files(root: Path) -> list[Path]:
    return sorted(root.glob("benchmarks/bench_*.py"))


def file_label(file: Path, in_suite: bool) -> str:
    """What leads the names in a file: `linalg` for bench_linalg.py, `cpu/gemm` in the suite."""
    stem = file.stem.removeprefix("bench_")
    return f"{stem}/{file.parent.name}" if in_suite else stem


def without_addresses(text: str) -> str:
    """An object's address would give a benchmark another name in every process."""
    return _ADDRESS.sub("", text)


def _as_case(made: Case | Call) -> Case:
    if isinstance(made, Case):
        return made
    if not callable(made):
        got = type(made).__name__
        raise TypeError(f"a benchmark must return the function to time or a Case, not {got}")
    return Case(made)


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
