"""The statistics, against SciPy and against their own promises."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from perftrack.analysis.compare.estimate import across_suite, matched, welch

SEEDS = st.integers(0, 2**32)
P_VALUES = st.lists(st.floats(0, 1), max_size=30)


def draw(seed, count, sigma=0.01):
    rng = random.Random(seed)
    return [rng.gauss(0, sigma) for _ in range(count)]


@given(SEEDS, st.integers(2, 7), st.integers(2, 7), st.floats(0.001, 0.1))
def test_sides_measured_apart_get_welchs_test(seed, m, n, sigma):
    base, head = draw(seed, m), draw(seed + 1, n, sigma)
    ours, theirs = welch(base, head), stats.ttest_ind(head, base, equal_var=False)
    assert ours.p_value() == pytest.approx(theirs.pvalue)
    assert ours.bounds(0.05) == pytest.approx(tuple(theirs.confidence_interval(0.95)))


@given(SEEDS)
def test_one_stray_process_does_not_swamp_nine_others(seed):
    base, head = draw(seed, 10, 0.001), [0.03 + value for value in draw(seed + 1, 9, 0.001)]
    estimate = welch(base, [*head, 0.4])
    assert estimate.center == pytest.approx(0.03, abs=0.003) and estimate.p_value() < 1e-4


@given(SEEDS, st.integers(2, 7))
def test_a_pair_gets_the_paired_test_and_drift_cancels(seed, n):
    base, head, drift = draw(seed, n), draw(seed + 1, n), draw(seed + 2, n, 0.5)
    drifted = ([a + b for a, b in zip(side, drift, strict=True)] for side in (base, head))
    assert matched(*drifted).p_value() == pytest.approx(stats.ttest_rel(head, base).pvalue)


def test_a_burst_of_load_in_one_round_does_not_hide_a_slowdown():
    base, head = draw(1, 10, 0.002), [0.03 + x for x in draw(2, 10, 0.002)]
    base[4] += 0.7
    estimate = matched(base, head)
    assert estimate.center == pytest.approx(0.03, abs=0.005) and estimate.p_value() < 1e-4


@pytest.mark.parametrize("test", [welch, matched])
def test_intervals_cover_the_truth_as_often_as_they_say(test):
    bounds = [test(draw(2 * i, 10), draw(2 * i + 1, 10)).bounds(0.05) for i in range(2000)]
    assert 0.93 < sum(low < 0 < high for low, high in bounds) / len(bounds) < 0.97


@given(P_VALUES)
def test_with_every_test_at_risk_the_correction_is_holms(p_values):
    worst, holm = 0.0, {}
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        worst = holm[index] = min(1, max(worst, p_values[index] * (len(p_values) - rank)))
    expected = [holm[index] for index in range(len(p_values))]
    assert across_suite(p_values, [1.0] * len(p_values)) == pytest.approx(expected)


@given(P_VALUES, SEEDS)
def test_quiet_tests_only_ever_ease_the_correction(p_values, seed):
    rng = random.Random(seed)
    eased = across_suite(p_values, [rng.random() ** 8 for _ in p_values])
    full = across_suite(p_values, [1.0] * len(p_values))
    assert all(p <= e <= f + 1e-12 for p, e, f in zip(p_values, eased, full, strict=True))
