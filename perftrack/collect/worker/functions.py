"""The source of `@perftrack.benchmark` functions: finding, importing and naming them."""

import ast
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from perftrack.benchmark import Benchmark, Call, Case, Config, Params, Skip
from perftrack.collect.worker.calls import awaited
from perftrack.collect.worker.messages import Listed
from perftrack.collect.worker.names import stable_names

T = TypeVar("T")

SOURCE = f"{__name__}:FunctionSource"
INSTALLED_SUITE = Path(__file__).parents[2] / "kernels"

SUITE_PACKAGE = "_perftrack_suite"


class FunctionSource:
    def __init__(self, suite: str | None = None) -> None:
        self._suite = Path(suite) if suite else None
        self.declared: dict[str, tuple[Benchmark, Params]] = {}
        self.config: Config | None = None
        """The tuning candidate to set benchmarks up with."""

    def load(self, file: Path) -> list[Listed]:
        suite = self._suite if file.parent.parent == self._suite else None
        module = _import_from_suite(file, suite) if suite else _import_own(file)
        listed, twice = [], _defined_twice(file)
        for benchmark in _benchmarks(module):
            instances = list(benchmark.instances(file_label(file, suite is not None)))
            function = getattr(benchmark.setup, "__name__", "")
            for name, (_, params) in zip(stable_names(instances), instances, strict=True):
                listed += [Listed(name, function, benchmark.version)] * (1 + (function in twice))
                self.declared[name] = benchmark, params
        return listed

    def params(self, name: str) -> Params:
        return self.declared[name][1]

    def run(self, name: str, use: Callable[[Case], T]) -> T:
        benchmark, params = self.declared[name]
        with ExitStack() as teardown:
            try:
                extra = {} if self.config is None else {"config": self.config}
                made = _set_up(benchmark.setup(**params, **extra), teardown)
            except ValueError as problem:
                if self.config is None:
                    raise
                raise Skip(str(problem)) from None  # the candidate does not apply
            return use(_as_case(made))


def suite_files(suite: Path, backend: str) -> list[Path]:
    return sorted(suite.glob(f"*/bench_{backend}.py"))


def own_files(root: Path) -> list[Path]:
    return sorted(root.glob("benchmarks/bench_*.py"))


def file_label(file: Path, in_suite: bool) -> str:
    """What leads the names in a file: `linalg` for bench_linalg.py, `cpu/gemm` in the suite."""
    stem = file.stem.removeprefix("bench_")
    return f"{stem}/{file.parent.name}" if in_suite else stem


def _set_up(made: Any, teardown: ExitStack) -> Any:
    """What a set-up returned or yielded. As in pytest, the teardown runs after a failure too."""
    if inspect.isgenerator(made):
        teardown.callback(next, made, None)
        return next(made, None)
    if inspect.isasyncgen(made):
        teardown.callback(lambda: awaited(anext(made, None)))
        return awaited(anext(made, None))
    return awaited(made)


def _defined_twice(file: Path) -> set[str]:
    """Python keeps only the last function of a name, and the other benchmark would be lost."""
    functions = Counter(
        node.name
        for node in ast.parse(file.read_bytes()).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and any("benchmark" in ast.unparse(decorator) for decorator in node.decorator_list)
    )
    return {name for name, count in functions.items() if count > 1}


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
