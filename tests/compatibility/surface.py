"""Everything that a user's program may rely on, as one line a fact."""

import inspect
from enum import EnumType
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import typer

import perftrack
from perftrack import config
from perftrack.cli.app import COMMANDS, build_app
from perftrack.collect import formats
from perftrack.workflows.review.frames import Frames
from tests.kernels.dry_run import suite
from tests.projects import command_project, python_project

_KERNELS = Path(perftrack.__file__).parent / "kernels"
_BENCHMARK_NAMES = ("BuildError", "Skip", "Search", "Config", "Call")
# Keyed by what the machine or the user supplies, so their keys are not fields.
_OPEN_TABLES = ("environment", "params", "config")


def commands():
    for name, command in typer.main.get_command(build_app()).commands.items():
        hints = get_type_hints(import_module(f"perftrack.cli.{COMMANDS[name]}").command)
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        yield f"command {name} needs ({', '.join(p.name for p in command.params if p.required)})"
        yield from (f"command {name} argument {n}" for n in range(1, len(arguments) + 1))
        for option in (p for p in command.params if p not in arguments):
            takes = [""] if option.is_flag else [" VALUE", *[" VALUE..."] * option.multiple]
            for flag in option.opts:
                yield from (f"command {name} {flag}{each}" for each in takes)
                yield from (f"command {name} {flag} {c}" for c in _choices(hints[option.name]))


def _choices(hint):
    kinds = (kind for kind in (hint, *get_args(hint)) if isinstance(kind, EnumType))
    return [member.value for kind in kinds for member in kind]


def python_names():
    public = {"perftrack": perftrack.__all__, "perftrack.benchmark": _BENCHMARK_NAMES}
    for file in sorted([*_KERNELS.glob("*/cpu.py"), *_KERNELS.glob("*/cuda.py")]):
        module = f"perftrack.kernels.{file.parent.name}.{file.stem}"
        public[module] = import_module(module).__all__
    for module, names in public.items():
        for name in names:
            yield from _callable(f"{module}.{name}", getattr(import_module(module), name))
    for method in ("history", "compare"):
        yield from _callable(f"perftrack.open_store().{method}", getattr(Frames, method))


def _callable(name, thing):
    yield f"python {name}"
    # Packed weights come from a function, so what is inside them may change.
    if not (inspect.isfunction(thing) or name.endswith((".Case", ".Search"))):
        return
    parameters = [p for p in inspect.signature(thing).parameters.values() if p.name != "self"]
    yield f"python {name} needs ({', '.join(p.name for p in parameters if p.default is p.empty)})"
    for position, parameter in enumerate(parameters, 1):
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"python {name} takes {parameter.name}="
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"python {name} argument {position} is {parameter.name}"


def settings():
    for table, keys in config._KEYS.items():
        yield from (f"setting {table}.{key}".replace(" .", " ") for key in keys)
    yield from (f"format {name}" for name in formats.NAMES)


def benchmarks(cli):
    names = cli("run", "--suite", "cpu", "--list").stdout.split()
    yield from (f"benchmark {name}" for name in (*names, *suite()))


def outputs(make_repo):
    """The fields that each --json prints, and the DataFrames' columns, from real commands."""
    repo = make_repo()
    source = """
        @perftrack.benchmark(params={"n": [1]}, version=1)
        def one(n):
            one = lambda: 1.0
            return quick(one, reference=one, baseline=one, flops=1, bytes=1, precision="fp32")

        @perftrack.benchmark
        def raises():
            raise ValueError
    """
    repo.commit(python_project(source))
    run = ("run", "--processes", 1, "--baselines", "--filter", "a/*", "--json")
    printed = {
        "run": repo.perftrack(*run, status=1),
        "show": repo.perftrack("show", "HEAD", "--json"),
    }

    repo = make_repo()
    good = repo.commit(command_project("echo x,10,ms"))
    repo.commit(command_project("echo x,20,ms"))
    printed["bisect"] = repo.perftrack("bisect", good, "HEAD", "--filter", "x", "--json")
    printed["diff"] = repo.perftrack("diff", good, "HEAD", "--json")
    printed["list"] = repo.perftrack("list", "--json")
    rows = [f"y,{(10 if n < 10 else 20) + n % 3 / 100},ms,{repo.commit()}" for n in range(20)]
    repo.perftrack("import", "-", input="\n".join(["benchmark,value,unit,commit", *rows]))
    printed["changes"] = repo.perftrack("changes", "--json")

    for command, done in printed.items():
        yield from (f"json {command} {path}" for path in _fields(done.json(), ""))
    with perftrack.open_store(repository=repo.path) as store:
        yield from (f"column history {column}" for column in store.history())
        yield from (f"column compare {column}" for column in store.compare())


def _fields(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _fields(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(_OPEN_TABLES):
        # A warning depends on how quiet the machine was.
        for key in value.keys() - {"warnings"}:
            yield f"{path}.{key}"
            yield from _fields(value[key], f"{path}.{key}")
