"""Eight planted causes of a GPU regression: does the first note name the kernel and the quantity?

Arguments that this script does not know go to `perftrack run`.
"""

import argparse
import re
from pathlib import Path

from scratch_repository import scratch

# A run explains five benchmarks at most, so each group is a run of its own.
EXPECTED = {
    "cupy": {
        "bank_conflicts": "^transpose: .*bank conflicts",
        "uncoalesced_loads": "^gather: .*sectors a load request",
        "spills": "^smooth: .*spills",
        "contended_atomics": "^histogram: .*atomics",
        "one_of_five": "^project: .*instructions executed",
    },
    "torch": {
        "lost_tensor_cores": "gemm.*tensor-core use",
        "added_copy": "^copy device to device is new: .*64 MiB",
        "broken_fusion": "^triton_.*in place of triton_.*launches 1 → 2",
    },
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=EXPECTED)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the stored runs")
    args, flags = parser.parse_known_args()
    right = []
    with scratch("causes") as repository:
        repository.edit("switch.py", "False", "True")
        repository.commit("Plant eight causes")
        for group in [args.only] if args.only else EXPECTED:
            diff, _ = repository.perftrack(
                "run", "--against", "HEAD~1", f"--filter={group}/*", *flags
            )
            rows = {row["name"]: row for row in diff["rows"] if row["metric"] == "time"}
            for name, pattern in EXPECTED[group].items():
                row = rows[f"{group}/{name}"]
                first = next(iter(row["notes"]), "")
                right.append(row["verdict"] == "regressed" and bool(re.search(pattern, first)))
                print(f"{name}: {'right' if right[-1] else 'WRONG'}, {row['verdict']}: {first}")
            print(*re.findall("profiled .*", repository.last_log), flush=True)
        repository.export(args.keep, "causes")
    print(f"{sum(right)} of {len(right)} first notes are right")
    return int(not all(right))


if __name__ == "__main__":
    raise SystemExit(main())
