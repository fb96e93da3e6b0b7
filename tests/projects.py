"""Small projects for the tests of measuring, and ways to watch their processes."""

import textwrap
import time
import zipfile
from pathlib import Path

NO_SUITE = 'suite = "none"\n'

PRELUDE = """\
import ctypes, os, pathlib, subprocess, sys, time
import perftrack

def quick(run, **fields):
    return perftrack.Case(run, warmup=0, **fields)

def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
"""


def python_project(source, config=""):
    """The files of a project whose benchmarks are named a/..."""
    return {
        "perftrack.toml": NO_SUITE + textwrap.dedent(config),
        "benchmarks/bench_a.py": PRELUDE + textwrap.dedent(source),
    }


def command_project(script, build="true"):
    """The files of a project whose one command is a shell script that prints rows of CSV."""
    return {
        "perftrack.toml": NO_SUITE
        + f'[[command]]\nname = "engine"\nbuild = "{build}"\nrun = "sh bench.sh"\n',
        "bench.sh": "echo benchmark,value,unit\n" + textwrap.dedent(script),
    }


def results(document):
    return {result["name"]: result for result in document["results"]}


def statuses(document):
    return {result["name"]: result["status"] for result in document["results"]}


def stored(repo):
    """Every run in a repository's store, oldest first."""
    from perftrack.workflows.project import Project

    with Project.open(cwd=repo.path).store() as store:
        return list(store.all_runs())


def wait_for(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.02)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def values(document, metric):
    measured = (result for result in document["results"] if metric in result.get("metrics", {}))
    return {result["name"]: result["metrics"][metric]["value"] for result in measured}


def rows(done):
    """Of what `diff --json` printed, each benchmark's first row."""
    return {row["name"]: row for row in reversed(done.json()["rows"])}


def write_wheel(folder, name, version, source):
    """A package of one module, which installs with no index."""
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
