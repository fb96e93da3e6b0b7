"""Slow creep, and the search in blocks, on made-up series of logs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perftrack.analysis.history.creep import with_creep
from perftrack.analysis.history.memo import Memo
from perftrack.analysis.history.steps import MINIMUM_STEP, find_steps


def changes(logs, memo=None):
    memo = memo or Memo()
    return with_creep(logs, find_steps(logs, MINIMUM_STEP, memo), MINIMUM_STEP, memo)


def noise(seed, count, sigma=0.01):
    return np.random.default_rng(seed).normal(0, sigma, count)


def ramp(before, length, after, slope):
    return slope * np.clip(np.arange(before + length + after) - before + 1, 0, length)


@pytest.mark.parametrize(
    ("before", "length", "after", "slope"),
    [(1, 20, 0, 0.02), (20, 20, 10, 0.02), (30, 40, 10, -0.01), (200, 600, 200, 0.0005)],
)
def test_a_creep_is_one_change_with_its_range_and_size(before, length, after, slope):
    for seed in range(3):
        (creep,) = changes(
            ramp(before, length, after, slope) + noise(seed, before + length + after)
        )
        assert creep.start == pytest.approx(before - 1, abs=max(2, length / 20))
        assert creep.index == pytest.approx(before + length - 1, abs=max(2, length / 20))
        assert creep.after - creep.before == pytest.approx(slope * length, rel=0.1)


def test_a_step_after_a_creep_stays_a_step():
    creep, step = changes(ramp(30, 20, 40, 0.02) + noise(0, 90) + 0.2 * (np.arange(90) >= 70))
    assert creep.start is not None and (step.start, step.index) == (None, 70)
    assert step.before == pytest.approx(creep.after, abs=0.01)


@pytest.mark.parametrize(("count", "steps", "seeds"), [(120, [60], 30), (700, [500, 590], 12)])
def test_a_step_that_a_flip_mostly_hides_is_neither_missed_nor_a_creep(count, steps, seeds):
    index = np.arange(count)
    near = (index >= steps[0] - 6) & (index < steps[0] + 10)
    for seed in range(seeds):
        upper = np.cumsum(np.random.default_rng([seed, 1]).random(count) < 0.2) % 2
        upper[near] = index[near] <= steps[0]
        levels = 0.13 * upper + sum(0.2 * (index >= step) for step in steps)
        found = changes(levels + noise(seed, count, 0.012))
        assert (None, steps[0]) in [(change.start, change.index) for change in found]


@pytest.mark.parametrize("wander", [0.002, 0.01, 0.02])
def test_a_level_that_only_wanders_is_no_creep(wander):
    for seed in range(8):
        logs = np.cumsum(noise(seed, 80, wander)) + noise([seed, 1], 80)
        assert all(change.start is None for change in changes(logs))


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0.0, 0.1, -700.0, 700.0]) | st.floats(-5, 5), max_size=50))
def test_any_series_gives_well_formed_creeps(values):
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        found = changes(np.cumsum(np.abs(values)) / 100)
    assert all(c.start is None or 0 <= c.start < c.index < len(values) for c in found)


@pytest.mark.parametrize("place", [*range(238, 263, 4), 500])
def test_a_step_at_the_border_of_two_blocks_is_found_once(place):
    found = changes(noise(place, 700) + 0.06 * (np.arange(700) >= place))
    assert [step.index for step in found if step.confirmed] == pytest.approx([place], abs=2)


def test_a_new_point_costs_a_few_windows_and_gives_what_a_fresh_search_does():
    flips = 0.12 * (np.cumsum(np.random.default_rng(1).random(1500) < 0.2) % 2)
    logs = noise(0, 1500) + flips + 0.2 * (np.arange(1500) >= 700)
    first = Memo()
    changes(logs[:-1], first)
    second = Memo(first.used)
    assert changes(logs, second) == changes(logs)
    assert [step.index for step in changes(logs, second) if step.confirmed] == [700]
    assert len(second.used.keys() - first.used.keys()) <= 4 < len(first.used) / 5
