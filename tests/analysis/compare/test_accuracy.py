"""How often verdicts are right, on seeded noise whose truth is known."""

import random
from collections import Counter

import pytest

from perftrack.analysis.compare.rows import compare
from perftrack.model import Metric, Result
from tests.runs import run

NOISES = [0.001, 0.003, 0.005, 0.01, 0.03] * 2
TRIALS = 200


def measured(rng, pair, slowed=1.0):
    """Ten benchmarks in ten processes, of which one in twenty is disturbed."""
    results = []
    for index, noise in enumerate(NOISES):
        level = 1e-3 * (slowed if index == 2 else 1)
        widths = [noise * (4 if rng.random() < 0.05 else 1) for _ in range(10)]
        samples = [[level * rng.lognormvariate(0, width)] for width in widths]
        results.append(Result(f"b{index}", metrics={"time": Metric.from_samples(samples)}))
    return run(*results, pair=pair)


@pytest.mark.parametrize("pair", [None, "p"])
def test_false_alarms_are_rare_and_a_small_slowdown_is_found(pair):
    rng, alarms, slowed = random.Random(0), 0, Counter()
    for _ in range(TRIALS):
        rows = compare(measured(rng, pair), measured(rng, pair, 1.03)).rows
        alarms += any(r.verdict in ("regressed", "improved") for r in rows if r.name != "b2")
        slowed.update(row.verdict for row in rows if row.name == "b2")
    assert alarms <= 0.02 * TRIALS
    assert slowed["regressed"] >= 0.9 * TRIALS and not slowed["unchanged"]
