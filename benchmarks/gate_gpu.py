"""One-line mistakes beside unchanged benchmarks, in one paired run for each framework.

Arguments that this script does not know go to `perftrack run`.
"""

import argparse
from pathlib import Path

from scratch_repository import Scratch, describe, scratch

FRAMEWORKS = ("torch", "triton", "jax")
# The metric that must have this verdict, and words that its notes must hold.
EXPECTED = {
    "checks_for_nan": ("time", "regressed", "waits for the GPU"),
    "side_stream": ("time", "regressed", "another stream"),
    "host_work": ("wall_time", "regressed", ""),
    "scratch": ("memory", "regressed", ""),
    "half_precision": ("error", "regressed", ""),
    "keeps_its_answer": ("time", "inconclusive", "no longer run"),
}


def mistakes_are_caught(repository: Scratch, framework: str, flags: list[str]) -> bool:
    diff, seconds = repository.perftrack(
        "run", "--against", "HEAD~1", "--check", f"--filter={framework}/*", *flags
    )
    rows = {(row["name"].partition("/")[2], row["metric"]): row for row in diff["rows"]}
    print(*(describe(row) for row in rows.values() if row["verdict"] != "unchanged"), sep="\n")
    planted = [name for name in EXPECTED if (framework, name) != ("jax", "side_stream")]
    caught = [
        name
        for name, (metric, verdict, words) in EXPECTED.items()
        if (row := rows.get((name, metric)))
        and row["verdict"] == verdict
        and words in " ".join(row["notes"])
    ]
    others = [row["verdict"] for (name, _), row in rows.items() if name not in EXPECTED]
    alarms = sum(verdict not in ("unchanged", "inconclusive") for verdict in others)
    print(f"{framework}: {len(caught)} of {len(planted)} caught in {seconds:.0f} s")
    print(f"{alarms} of the {len(others)} rows of unchanged benchmarks are flagged", flush=True)
    return caught == planted and not alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FRAMEWORKS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the stored runs")
    args, flags = parser.parse_known_args()
    with scratch("frameworks") as repository:
        repository.edit("switch.py", "False", "True")
        repository.commit("Make the mistakes")
        chosen = [args.only] if args.only else FRAMEWORKS
        passed = [mistakes_are_caught(repository, framework, flags) for framework in chosen]
        repository.export(args.keep, "gate")
    return int(not all(passed))


if __name__ == "__main__":
    raise SystemExit(main())
