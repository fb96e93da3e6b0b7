"""The time of `changes` beside `otava analyze`, and of `diff` in a large store and in a small one.

HISTORY is a git repository with asv results in results/, the same values in history.csv with an
otava.yaml, and the planted steps in truth.json. The commands take turns, each
without a cache, and each figure is the median wall time of a whole process.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

PERFTRACK = [sys.executable, "-m", "perftrack"]
MOST_DIFF_SECONDS = 1.5
SMALL_COMMITS = 200  # as far back as a diff looks for noise
MARGIN = 5  # commits by which a find may miss its step


def call(argv: list[str], folder: Path) -> tuple[str, float]:
    environment = os.environ | {"OTAVA_CONFIG": "otava.yaml"}
    shutil.rmtree(folder / ".perftrack/cache", ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(argv[:5])} exited {done.returncode}:\n{done.stderr}")
    return done.stdout, time.perf_counter() - start


def fill_stores(history: Path, commits: list[str], large: Path, small: Path) -> None:
    call([*PERFTRACK, "import", "results", f"--db={large}"], history)
    documents = json.loads(call([*PERFTRACK, "export", f"--db={large}"], history)[0])
    newest = set(commits[-SMALL_COMMITS:])
    part = small.with_suffix(".json")
    part.write_text(json.dumps([each for each in documents if each["commit"] in newest]))
    call([*PERFTRACK, "import", str(part), f"--db={small}"], history)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path)
    parser.add_argument("--otava", default="otava", help="the program")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    if not (otava := shutil.which(args.otava)):
        parser.error(f"{args.otava} is not a program; install apache-otava in a venv of its own")
    commits = call(["git", "rev-list", "--reverse", "HEAD"], args.history)[0].split()
    with tempfile.TemporaryDirectory(prefix="perftrack-benchmark-") as folder:
        large, small, report = (Path(folder) / name for name in ("all.db", "new.db", "r.html"))
        fill_stores(args.history, commits, large, small)
        diff = [*PERFTRACK, "diff", "HEAD~1", "HEAD", f"--html={report}"]
        changes = [*PERFTRACK, "changes", f"--db={large}"]
        commands = {
            "perftrack changes": changes,
            "otava analyze": [str(Path(otava).absolute()), "analyze", "kernels"],
            f"perftrack diff, {len(commits):,} runs stored": [*diff, f"--db={large}"],
            f"perftrack diff, {len(commits[-SMALL_COMMITS:])} runs stored": [
                *diff,
                f"--db={small}",
            ],
        }
        found = json.loads(call([*changes, "--json"], args.history)[0])
        rounds = [
            [call(argv, args.history)[1] for argv in commands.values()] for _ in range(args.repeats)
        ]

    print("| Command | Median | Range |\n|---|--:|--:|")
    times = list(zip(*rounds, strict=True))
    for label, own in zip(commands, times, strict=True):
        print(f"| {label} | {median(own):.2f} s | {min(own):.2f} to {max(own):.2f} s |")
    truth = json.loads((args.history / "truth.json").read_text())
    planted = {step["benchmark"]: step["index"] for step in truth}
    right = sum(
        c["name"] in planted and abs(commits.index(c["commit"]) - planted[c["name"]]) <= MARGIN
        for c in found
    )
    print(f"changes found {right} of {len(truth)} planted steps, and {len(found) - right} others")
    ours, theirs, one_diff, *_ = map(median, times)
    return int(ours > theirs or one_diff >= MOST_DIFF_SECONDS)


if __name__ == "__main__":
    raise SystemExit(main())
