"""`perftrack run` on the commands in perftrack.toml."""

import sys

from tests.projects import NO_SUITE, command_project, results, statuses
from tests.runs import rows


def test_a_command_is_built_once_and_run_once_a_round(repo):
    script = """
        echo x >> runs.log
        echo "gemm|a b,$(wc -l < runs.log),ms"
        echo "gemm|a b,$(wc -l < runs.log).5,ms"
        echo "other,5,ms"
        echo chatter >&2
    """
    repo.commit(command_project(script, build="echo x >> builds.log"))
    (document,) = repo.perftrack("run", "--quick", "--json", "--filter", "gemm*").json()
    (result,) = document["results"]
    assert result["name"] == "gemm|a b"
    assert result["metrics"]["time"]["samples"] == [[1e-3, 1.5e-3], [2e-3, 2.5e-3], [3e-3, 3.5e-3]]
    assert (repo.path / "builds.log").read_text() == "x\n"
    assert "dirty" not in document


def test_each_way_for_a_command_to_fail(repo):
    commands = {
        "unbuilt": 'build = "echo no such header >&2; false"\nrun = "true"',
        "segfault": 'run = "kill -s SEGV $$"',
        "fails": 'run = "cat good.csv; echo out of memory >&2; exit 3"',
        "hangs": 'run = "sleep 600"\ntimeout = 0.5',
        "gibberish": 'run = "echo hello"',
        "flaky": 'run = "mkdir once && sed s/good/flaky-row/ good.csv"',
        "reports": 'run = "cat run.json; exit 1"',
        "good": 'run = "cat good.csv"',
        "again": 'run = "cat good.csv"',
    }
    tables = "".join(f'[[command]]\nname = "{name}"\n{rest}\n' for name, rest in commands.items())
    document = """{"format": "perftrack-run", "version": 1, "results": [
        {"name": "own", "status": "wrong", "message": "off by one"}]}"""
    files = {"good.csv": "benchmark,value,unit\ngood,1,ms\n", "run.json": document}
    repo.commit(files | {"perftrack.toml": NO_SUITE + tables})
    (run,) = repo.perftrack("run", "--processes", 2, "--json", status=1).json()

    assert statuses(run) == {
        "unbuilt": "build_error",
        "segfault": "crashed",
        "fails": "crashed",
        "hangs": "timeout",
        "gibberish": "crashed",
        "flaky-row": "crashed",
        "own": "wrong",
        "good": "ok",
        "again/good": "ok",
    }
    messages = {name: result.get("message") for name, result in results(run).items()}
    assert "no such header" in messages["unbuilt"] and "out of memory" in messages["fails"]
    assert "hello" in messages["gibberish"] and messages["own"] == "off by one"


def test_a_python_script_imports_the_commit_that_is_measured(repo):
    script = f"{sys.executable} -P -c 'import engine; print(engine.ROW)'"
    repo.commit(command_project(script) | {"python/engine.py": "ROW = 'old,1,ms'"})
    repo.commit({"python/engine.py": "ROW = 'new,1,ms'"})
    flags, env = ("--processes", 1, "--json"), {"PYTHONPATH": str(repo.path / "python")}
    (run,) = repo.perftrack("run", "--commit", "HEAD~1", *flags, env=env).json()
    assert statuses(run) == {"old": "ok"}


def test_a_filter_that_names_a_command_covers_what_it_no_longer_prints(repo):
    repo.commit(command_project("echo k,1,ms; echo j,1,ms"))
    repo.commit(command_project("echo k,1,ms"))
    flags = ("--quick", "--filter", "engine", "--against", "HEAD~1", "--check")
    assert "missing: j" in repo.perftrack("run", *flags, status=1).stderr


def test_a_commands_peak_memory_is_its_own(repo):
    script = f"{sys.executable} -S -c \"b'x' * ($(cat size) << 20)\"; echo k,1,ms"
    repo.commit(command_project(script) | {"size": "1"})
    repo.commit({"size": "21"})
    done = repo.perftrack("run", "--against", "HEAD~1", "--quick", "--no-explain", "--json")
    row = rows(done, "memory")["k"]
    assert row["verdict"] == "regressed" and 19 < (row["head"] - row["base"]) / 2**20 < 22


def test_a_command_that_prints_without_end_is_stopped(repo):
    repo.commit(command_project("yes k,1,ms"))
    (result,) = repo.perftrack("run", "--json", status=1).json()[0]["results"]
    assert "more than the limit of 256 MiB" in result["message"]
