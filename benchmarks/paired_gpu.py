"""Paired runs of a team's own CuPy kernels on a GPU, with default settings.

`unchanged` counts false alarms. `changed` makes one commit that gives a kernel 3% more work and one
that makes another spill, and measures both in one pair: each must be found, the spills named, and
the third kernel left alone.
"""

import argparse

from scratch_repository import Scratch, count_false_alarms, describe, scratch

PARTS = ("changed", "unchanged")


def commit_slowdowns(repository: Scratch) -> None:
    repository.edit("kernels.cu", "SOLVER_STEPS = 2000", "SOLVER_STEPS = 2060")
    repository.commit("Give the solver 3% more steps")
    repository.edit(
        "kernels.cu", "__launch_bounds__(256) smooth", "__launch_bounds__(256, 8) smooth"
    )
    repository.commit("Ask for full occupancy in the smoother")


def changes_are_found() -> bool:
    with scratch("gpu") as repository:
        commit_slowdowns(repository)
        diff, seconds = repository.perftrack("run", "--against", "HEAD~2")
    rows = {row["name"].rpartition("/")[2]: row for row in diff["rows"] if row["metric"] == "time"}
    print(*map(describe, rows.values()), f"({seconds:.0f} s)", sep="\n")
    outcomes = {
        "3% more work found": rows["solve"]["verdict"] == "regressed",
        "spills found": rows["smooth"]["verdict"] == "regressed",
        "spills named": "spill" in " ".join(rows["smooth"]["notes"]).lower(),
        "the third kernel left alone": rows["saxpy"]["verdict"] in ("unchanged", "inconclusive"),
    }
    for question, answer in outcomes.items():
        print(f"{question}: {'yes' if answer else 'NO'}", flush=True)
    return all(outcomes.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--runs", type=int, default=5, help="of unchanged code")
    args = parser.parse_args()
    passed = args.only == "unchanged" or changes_are_found()
    if args.only != "changed":
        with scratch("gpu") as repository:
            passed &= count_false_alarms(repository, args.runs) <= 1
    return int(not passed)


if __name__ == "__main__":
    raise SystemExit(main())
