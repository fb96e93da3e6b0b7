"""Made-up measurements for the tests of comparing, as runs and as stored histories."""

import json
import random

from perftrack.document import to_document
from perftrack.model import Metric, Result, Run, Testbed
from perftrack.workflows.project import Project


def timed(name, seconds, noise=0.001, processes=6, seed=None, **fields):
    """A result whose processes differ by `noise`. The same arguments give the same samples."""
    rng = random.Random(f"{name} {seconds} {seed}")
    levels = [seconds * rng.lognormvariate(0, noise) for _ in range(processes)]
    samples = [[level * factor for factor in (0.9995, 1, 1.0005)] for level in levels]
    return Result(name, metrics={"time": Metric.from_samples(samples)}, **fields)


def single(name, value, unit="s", better="lower", **fields):
    """A result that is one figure, with no samples."""
    metric = "time" if unit == "s" else unit
    return Result(name, metrics={metric: Metric(unit, better, value)}, **fields)


def run(*results, testbed="box", **fields):
    return Run(results, testbed=Testbed(testbed), **fields)


def write(folder, **runs):
    """Each run as NAME.json. Gives the files' names."""
    for name, each in runs.items():
        (folder.path / f"{name}.json").write_text(json.dumps(to_document(each)))
    return [f"{name}.json" for name in runs]


def store(repo, *runs, db=None):
    with Project.open(db, repo.path).store(create=True) as opened:
        opened.add_all(runs)


def empty_commits(repo, count):
    """Their hashes, oldest first."""
    tip = repo.commit(message="Commit 0")
    tree, hashes = repo.git("rev-parse", "HEAD^{tree}"), [tip]
    for number in range(1, count):
        hashes.append(repo.git("commit-tree", tree, "-p", hashes[-1], "-m", f"Commit {number}"))
    repo.git("update-ref", "HEAD", hashes[-1])
    return hashes


def record(repo, **histories):
    """A commit for each value of each benchmark. None leaves a commit unmeasured."""
    commits = empty_commits(repo, max(map(len, histories.values())))
    runs = []
    for commit, *values in zip(commits, *histories.values(), strict=True):
        results = [single(n, v) for n, v in zip(histories, values, strict=True) if v is not None]
        runs += [run(*results, commit=commit)] if results else []
    store(repo, *runs)
    return commits


def wavering(levels, noise=0.005, seed=0):
    rng = random.Random(seed)
    return [level and level * rng.lognormvariate(0, noise) for level in levels]


def rows(done, metric=None):
    """By name. Without `metric`, the row of each benchmark's own figure."""
    beside = ("wall_time", "memory", "error")
    return {
        row["name"]: row
        for row in done.json()["rows"]
        if (row["metric"] == metric if metric else row["metric"] not in beside)
    }


def verdicts(done, metric=None):
    return {name: row["verdict"] for name, row in rows(done, metric).items()}
