"""A history whose benchmarks have all the metrics that `run` records, and instruction counts."""

import random
from dataclasses import replace

from perftrack.methods import CACHEGRIND, PEAK_ALLOCATED, WALL_CLOCK, check_protocol
from perftrack.model import Metric, Result
from tests.report.planted import Planted, commit_line
from tests.runs import run, store

COMMITS, MOVED_AT, ADDED_AT = 40, 25, 10
MIB = 2**20
SLOWER, BOTH, STALLS, LEAKS, INEXACT, STEADY = (
    f"app/{name}" for name in ("slower", "both", "stalls", "leaks", "inexact", "steady")
)
CULPRIT = f"parse<b>{'_a_long_name' * 8}"
BREAKS, SKIPPED = "io/breaks", "io/skipped"


def _result(name, rng, at, time=1e-3, wall=None, memory=0, error=2e-7):
    def timing(level, **fields):
        level *= rng.lognormvariate(0, 0.004)
        samples = [[level * rng.gauss(1, 0.003)] * 2 for _ in range(5)]
        return replace(Metric.from_samples(samples), **fields)

    beside = {
        "wall_time": timing(wall or 1.05 * time, protocol=WALL_CLOCK),
        "memory": Metric("B", "lower", memory, protocol=PEAK_ALLOCATED),
        "error": Metric("", "lower", error, protocol=check_protocol("float32")),
    }
    return Result(name, metrics={"time": timing(time)} | (beside if at >= ADDED_AT else {}))


def _results(rng, at):
    moved, last = at >= MOVED_AT, at >= COMMITS - 3
    yield _result(SLOWER, rng, at, time=1.4e-3 if moved else 1e-3)
    yield _result(BOTH, rng, at, time=1.2e-3 if moved else 1e-3, wall=4e-3 if moved else None)
    yield _result(STALLS, rng, at, wall=3e-3 if moved else None)
    yield _result(LEAKS, rng, at, memory=48 * MIB * moved)
    yield _result(INEXACT, rng, at, error=3e-4 if moved else 2e-7)
    memory = 9 * MIB if at == COMMITS - 1 else rng.randrange(100, 9000)
    yield _result(STEADY, rng, at, memory=memory, error=rng.random() * 1e-7)
    yield Result(BREAKS, "crashed") if last else _result(BREAKS, rng, at)
    skipped = Result(SKIPPED, "skipped", message="no disk")
    yield skipped if last else _result(SKIPPED, rng, at, memory=(2 + 6 * moved) * MIB)


def _profiled(result):
    whole = result.metrics["time"].value
    own = {"main": 5e-4, CULPRIT: whole - 5e-4}
    functions = [
        {"name": name, "file": "app.py", "lines": [n, n], "calls": 1, "own": s, "total": s}
        for n, (name, s) in enumerate(own.items(), 1)
    ]
    functions[0]["total"] = whole
    edges = [{"caller": 0, "callee": 1, "calls": 1, "total": own[CULPRIT]}]
    held = [{"file": "app.py", "line": 9, "bytes": result.metrics["memory"].value}]
    profile = {"functions": functions, "edges": edges, "allocations": held}
    return replace(result, details={"profile": profile})


def measure_everything(repo):
    hashes, rng = commit_line(repo, [f"Change {at}" for at in range(COMMITS)]), random.Random(3)
    runs = []
    for at, commit in enumerate(hashes):
        counts = {SLOWER: 1_234_567 * (1.02 if at >= MOVED_AT else 1), STEADY: 5.012e9}
        counted = (
            Result(name, metrics={"instructions": Metric("", "lower", n, protocol=CACHEGRIND)})
            for name, n in counts.items()
        )
        runs += [run(*_results(rng, at), commit=commit)]
        runs += [run(*counted, commit=commit, testbed="x86_64")]
    for at in (MOVED_AT - 1, MOVED_AT):
        paired = (_profiled(each) for each in _results(rng, at) if each.name in (SLOWER, LEAKS))
        runs += [run(*paired, commit=hashes[at], pair="p", filter=(SLOWER, LEAKS))]
    store(repo, *runs)
    return Planted(repo, hashes)
