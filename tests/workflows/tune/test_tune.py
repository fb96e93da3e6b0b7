"""`perftrack tune`, on candidates that misbehave and on the real suite."""

import json
import signal
import time

import pytest

from perftrack.kernels.cpu.isa import available

# A candidate's kind says how it behaves. The flaky one is the fastest, so it is raced again.
BENCHMARKS = """
    import os, time
    from pathlib import Path
    import numpy as np
    from perftrack.benchmark import BuildError, Case, Search, benchmark

    def build(config):
        if config["kind"] == "invalid":
            raise BuildError("does not compile")
        if config["kind"] == "kills the compiler":
            os._exit(3)

    def search(key):
        kinds = os.environ["KINDS"].split(",")
        return Search(Path("tuned/table.json"), key[0], [{"kind": k} for k in kinds], build)

    @benchmark(name="{key}", params={"key": os.environ.get("KEYS", "b").split()}, search=search)
    def candidate(key, config=None):
        kind = config["kind"]
        log = Path(os.environ["LOG"])
        with log.open("a") as file:
            print(key, kind, file=file)
        if kind == "unfit":
            raise ValueError("too large")
        flaked = kind == "flaky" and log.read_text().count("flaky") > 1

        def run():
            if kind == "crashes":
                os.abort()
            if kind == "hangs":
                time.sleep(100)
            sum(range(100_000 if kind.startswith("slow") else 10 if kind == "flaky" else 2000))
            return np.full(2, 2.0 if kind == "wrong" or flaked else 1.0)

        return Case(run, reference=lambda: np.ones(2), flops=100, warmup=0)
"""


@pytest.fixture
def project(repo, tmp_path, monkeypatch):
    repo.commit({"perftrack.toml": 'suite = "none"', "benchmarks/bench_own.py": BENCHMARKS})
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    repo.tried = lambda: (tmp_path / "log").read_text().splitlines()
    repo.winners = lambda: json.loads((repo.path / "tuned/table.json").read_text())
    return repo


def test_bad_candidates_are_survived_and_not_tried_again(project):
    env = {"KINDS": "slow,wrong,crashes,hangs,invalid,kills the compiler,unfit,flaky,fast"}
    first = project.perftrack("tune", "--timeout", 1, env=env)
    assert project.winners() == {"b": {"kind": "fast"}}
    assert first.stdout.splitlines()[-1].split()[-4:] == ["9/9", "6", "b", "kind=fast"]
    assert "wrong: the relative error" in first.stderr
    tried = project.tried()
    assert tried.count("b fast") > 1 and "b invalid" not in tried
    assert project.perftrack("tune", env=env).stdout == first.stdout
    assert project.tried() == tried


def test_the_table_is_sorted_and_keeps_other_entries(project):
    project.write({"tuned/table.json": '{"z": {"kind": "kept"}, "b": {"kind": "slow"}}'})
    env = {"KINDS": "fast", "KEYS": "b b-again a"}
    project.perftrack("tune", env=env)
    assert (project.path / "tuned/table.json").read_text().splitlines() == [
        "{",
        '  "a": {"kind": "fast"},',
        '  "b": {"kind": "fast"},',
        '  "z": {"kind": "kept"}',
        "}",
    ]
    tried = project.tried()
    assert "b slow" in tried and "b-again fast" not in tried
    project.perftrack("tune", "--fresh", "--filter", "a", env=env)
    assert set(project.tried()[len(tried) :]) == {"a fast"}


def test_the_budget_is_shared_and_the_search_resumes(project):
    env = {"KINDS": ",".join(f"slow{i}" for i in range(500)), "KEYS": "a b"}
    done = project.perftrack("tune", "--budget", 3, env=env)
    assert "2 of 2 kernels unfinished" in done.stderr
    assert set(project.winners()) == {"a", "b"}
    before = project.tried()
    with project.start("tune", env=env) as process:
        while len(project.tried()) < len(before) + 2 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate()[1]
    assert process.returncode == 130
    assert project.tried()[len(before)] not in before


def test_no_candidate_works(project):
    assert (
        "does not compile" in project.perftrack("tune", env={"KINDS": "invalid"}, status=1).stderr
    )
    assert not (project.path / "tuned").exists()


def test_bad_usage_loses_nothing(project):
    env = {"KINDS": "fast"}
    assert "matches x*" in project.perftrack("tune", "--filter", "x*", env=env, status=2).stderr
    project.write({"notes.json": "[1]"})
    done = project.perftrack("tune", "--output", "notes.json", env=env, status=2)
    assert "not a table of winners" in done.stderr
    assert (project.path / "notes.json").read_text() == "[1]"


def test_the_installed_suite_is_left_alone_and_run_uses_the_winner(folder):
    only = ("--suite", "cpu", "--filter", "cpu/stream/*")
    done = folder.perftrack("tune", *only)
    tuned = folder.path / ".perftrack/tuned"
    assert f"export PERFTRACK_TUNED={tuned}" in done.stderr
    table = tuned / f"{available()[0]}.json"
    assert set(json.loads(table.read_text())["stream/4194304"]) == {"bypass"}
    table.write_text('{"stream/4194304": {"bypass": 77}}')
    run = ("run", *only, "--processes", 1, "--json")
    [document] = folder.perftrack(*run, env={"PERFTRACK_TUNED": str(tuned)}).json()
    assert document["results"][0]["details"]["config"]["bypass"] == 77


def test_the_python_build_comes_first(project):
    project.commit({"perftrack.toml": 'suite = "none"\n[python]\nbuild = "echo no cc; false"'})
    assert "no cc" in project.perftrack("tune", status=2).stderr
