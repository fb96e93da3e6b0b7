"""The accuracy of change points, on seeded histories with the kinds of noise of real ones."""

import numpy as np

from perftrack.analysis.history.steps import find_steps

POINTS, MARGIN = 100, 5
SIZES = (0.05, 0.10, 0.25)
NOISES = {
    "normal": lambda rng: 0,
    "long tail": lambda rng: rng.exponential(0.02, POINTS),
    "spikes": lambda rng: (rng.random(POINTS) < 0.04) * rng.uniform(0.1, 0.6, POINTS),
    "two states": lambda rng: 0.12 * (np.cumsum(rng.random(POINTS) < 0.3) % 2),
    "wander": lambda rng: np.cumsum(rng.normal(0, 0.002, POINTS)),
}


def histories(count):
    """Each kind of noise in turn, with no step, one or two."""
    rng = np.random.default_rng(0)
    for number in range(count):
        logs = rng.normal(0, 0.01, POINTS) + list(NOISES.values())[number % len(NOISES)](rng)
        places = [int(rng.integers(15, 40)), int(rng.integers(60, 85))][: number % 3]
        for place in places:
            logs[place:] += rng.choice([-1, 1]) * np.log1p(rng.choice(SIZES))
        yield logs, places


def test_planted_steps_are_found_and_level_histories_stay_quiet():
    planted = claimed = right = false_alarms = 0
    for logs, places in histories(120):
        found = [step.index for step in find_steps(logs) if step.confirmed]
        planted, claimed = planted + len(places), claimed + len(found)
        right += sum(any(abs(index - place) <= MARGIN for index in found) for place in places)
        false_alarms += 0 if places else len(found)
    assert 2 * right / (planted + claimed) >= 0.9
    assert false_alarms <= 2  # in 4,000 points
