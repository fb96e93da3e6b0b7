"""Six one-line mistakes in PyTorch benchmarks, beside three unchanged ones, in one paired run.

Arguments that this script does not know go to `perftrack run`.
"""

import argparse
from pathlib import Path

from scratch_repository import describe, scratch

# The metric that must have this verdict, and words that its notes must hold.
EXPECTED = {
    "checks_for_nan": ("time", "regressed", "waits for the GPU"),
    "side_stream": ("time", "regressed", "another stream"),
    "host_work": ("wall_time", "regressed", ""),
    "scratch": ("memory", "regressed", ""),
    "half_precision": ("error", "regressed", ""),
    "keeps_its_answer": ("time", "inconclusive", "no longer run"),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the stored runs")
    args, flags = parser.parse_known_args()
    with scratch("frameworks") as repository:
        repository.edit("switch.py", "False", "True")
        repository.commit("Make six mistakes")
        diff, seconds = repository.perftrack("run", "--against", "HEAD~1", "--check", *flags)
        repository.export(args.keep, "gate")
    rows = {(row["name"].removeprefix("torch/"), row["metric"]): row for row in diff["rows"]}
    print(*(describe(row) for row in rows.values() if row["verdict"] != "unchanged"), sep="\n")
    caught = [
        name
        for name, (metric, verdict, words) in EXPECTED.items()
        if (row := rows.get((name, metric)))
        and row["verdict"] == verdict
        and words in " ".join(row["notes"])
    ]
    others = [row["verdict"] for (name, _), row in rows.items() if name not in EXPECTED]
    alarms = sum(verdict not in ("unchanged", "inconclusive") for verdict in others)
    print(f"{len(caught)} of {len(EXPECTED)} caught in {seconds:.0f} s")
    print(f"{alarms} of the {len(others)} rows of unchanged benchmarks are flagged")
    return int(len(caught) < len(EXPECTED) or alarms > 0)


if __name__ == "__main__":
    raise SystemExit(main())
