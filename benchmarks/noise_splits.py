"""False alarms and detection on recorded timings of unchanged code, with default settings.

The file has the columns workload,timer,process,microseconds. Each trial draws two disjoint sets
of processes and compares them as two runs of a whole suite, made apart and with no history. Then
each workload in turn is slowed in the head, with the rest left as they are.
"""

import argparse
import csv
import gzip
import random
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median

from perftrack.analysis.compare.rows import compare
from perftrack.model import TIME, Metric, Result, Run

LARGE_SECONDS = 50e-6
SLOWDOWN = {"large": 1.02, "small": 1.05}
TARGETS = {"alarms": 0.01, "large": 0.90, "small": 0.85}

Suite = dict[str, list[list[float]]]  # each workload's samples, one list a process


def read(path: Path) -> dict[str, Suite]:
    """By timer."""
    samples = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        for row in csv.DictReader(file):
            seconds = float(row["microseconds"]) / 1e6
            samples[row["timer"]][row["workload"]][int(row["process"])].append(seconds)
    return {
        timer: {name: [own[p] for p in sorted(own)] for name, own in suite.items()}
        for timer, suite in samples.items()
    }


def result(name: str, samples: list[list[float]], factor: float = 1) -> Result:
    scaled = [[factor * sample for sample in process] for process in samples]
    return Result(name, metrics={TIME: Metric.from_samples(scaled)})


def trials(suite: Suite, count: int, processes: int, seed: int) -> dict[str, float]:
    rng, hits, tries = random.Random(seed), Counter(), Counter()
    available = min(map(len, suite.values()))
    for _ in range(count):
        drawn = rng.sample(range(available), 2 * processes)
        old, new = (
            {name: [own[p] for p in side] for name, own in suite.items()}
            for side in (drawn[:processes], drawn[processes:])
        )
        base, head = (Run(tuple(result(*item) for item in side.items())) for side in (old, new))
        tries["alarms"] += 1
        hits["alarms"] += any(
            r.verdict in ("regressed", "improved") for r in compare(base, head).rows
        )
        for name, own in suite.items():
            size = "large" if median(own[0]) > LARGE_SECONDS else "small"
            slow = result(name, new[name], SLOWDOWN[size])
            slowed = replace(
                head, results=tuple(slow if r.name == name else r for r in head.results)
            )
            rows = compare(base, slowed).rows
            tries[size] += 1
            hits[size] += any(row.name == name and row.verdict == "regressed" for row in rows)
    return {key: hits[key] / tries[key] for key in tries}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--timer", action="append", help="default: blocked and cold")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--processes", type=int, default=10, help="on either side")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    timers = read(args.data)
    suites = {timer: timers[timer] for timer in args.timer or ("blocked", "cold")}
    if len(suites) > 1:
        together = {f"{t}/{name}": own for t, s in suites.items() for name, own in s.items()}
        suites[" and ".join(suites)] = together

    print(
        "| Timer | Any false alarm | 2% found, over 50 µs | 5% found, smaller |\n|---|--:|--:|--:|"
    )
    met = True
    for timer, suite in suites.items():
        rates = trials(suite, args.trials, args.processes, args.seed)
        cells = (f"{rates[key]:.2%}" if key in rates else "–" for key in TARGETS)
        print(f"| {timer} | {' | '.join(cells)} |", flush=True)
        met &= rates.pop("alarms") <= TARGETS["alarms"]
    # The targets for detection are of all the timers together, which is the last suite.
    met &= all(rate >= TARGETS[size] for size, rate in rates.items())
    print("| Target | ≤ {alarms:.0%} | ≥ {large:.0%} | ≥ {small:.0%} |".format(**TARGETS))
    return int(not met)


if __name__ == "__main__":
    raise SystemExit(main())
