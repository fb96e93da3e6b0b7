"""Runs made apart on a GPU, as `perftrack run` on each commit makes them, with default settings.

`unchanged` runs the whole suite several times and compares every two runs on their timings alone,
without the digests and details that would tell perftrack that nothing changed. `changed` gives a
long kernel 3% more work and a short one 10% more.
"""

import argparse
import json
from collections import Counter
from itertools import combinations
from pathlib import Path

from paired_cpu import busy_neighbours
from scratch_repository import Scratch, describe, scratch

PARTS = ("unchanged", "changed")
RESOLUTION = 50e-9


def timings_alone(repository: Scratch, number: int, busy: int) -> Path:
    with busy_neighbours(0 if number % 2 else busy):
        (document,), seconds = repository.perftrack("run", "--suite", "cuda")
    statuses = Counter(result["status"] for result in document["results"])
    print(f"run {number}: {dict(statuses)} in {seconds:.0f} s", flush=True)
    for result in document["results"]:
        result.pop("digest", None), result.pop("details", None)
    path = repository.root.parent / f"run{number}.json"
    path.write_text(json.dumps(document | {"commit": None}))
    return path


def unchanged_is_silent(runs: int, busy: int, keep: Path | None) -> bool:
    with scratch() as repository:
        files = [timings_alone(repository, number, busy) for number in range(1, runs + 1)]
        repository.export(keep, "apart")
        diffs = [repository.perftrack("diff", *map(str, two))[0] for two in combinations(files, 2)]
    flagged = [[r for r in d["rows"] if r["verdict"] in ("regressed", "improved")] for d in diffs]
    for row in (row for rows in flagged for row in rows):
        print(f"  {describe(row)}")
    print(f"{sum(map(bool, flagged))} of {len(diffs)} comparisons have a false verdict")
    rows = [row for diff in diffs for row in diff["rows"]]
    for metric in dict.fromkeys(row["metric"] for row in rows):
        own = [row for row in rows if row["metric"] == metric]
        share = sum(row["verdict"] == "unchanged" for row in own) / len(own)
        print(f"{metric}: {share:.0%} of {len(own)} rows are unchanged")
        if apart := [
            r for r in own if r["unit"] == "s" and abs(r["head"] - r["base"]) > RESOLUTION
        ]:
            worst = max(apart, key=lambda row: max(row["ratio"], 1 / row["ratio"]))
            size = max(worst["ratio"], 1 / worst["ratio"]) - 1
            print(f"  the largest difference over 50 ns is {size:.1%}, in {worst['name']}")
    return not any(flagged)


def changes_are_found() -> bool:
    with scratch("gpu") as repository:
        repository.perftrack("run")
        repository.edit("kernels.cu", "SOLVER_STEPS = 2000", "SOLVER_STEPS = 2060")
        repository.edit("kernels.cu", "POLISH_STEPS = 2000", "POLISH_STEPS = 2200")
        repository.commit("Take more steps")
        repository.perftrack("run")
        rows = repository.perftrack("diff", "HEAD~1", "HEAD")[0]["rows"]
    for row in (row for row in rows if row["metric"] == "time"):
        print(f"{1e6 * row['base']:.1f} µs, {describe(row)}")
    flagged = {row["name"] for row in rows if row["verdict"] in ("regressed", "improved")}
    return flagged == {"kernels/solve", "kernels/polish"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--runs", type=int, default=5, help="of the whole suite")
    parser.add_argument("--busy", type=int, default=0, help="processes beside every second run")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the stored runs")
    args = parser.parse_args()
    silent = args.only == "changed" or unchanged_is_silent(args.runs, args.busy, args.keep)
    found = args.only == "unchanged" or changes_are_found()
    return int(not (silent and found))


if __name__ == "__main__":
    raise SystemExit(main())
