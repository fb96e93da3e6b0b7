"""Time `perftrack import` on a long asv history and on large logs, and take its peak memory.

The targets: 1,000 commits of 200 benchmarks in under 20 s, with nothing added the second time;
100 MB of log in under 30 s and 300 MiB, in a time that grows linearly. Exits 1 on a miss.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

COMMITS, BENCHMARKS, SAMPLES = 1000, 200, 11
STAMP = "2024-05-06T07:08:09.1234567Z "
PATTERN = """
[[pattern]]
regex = 'kernel=(?P<name>\\w+) wall=(?P<value>[\\d.]+)(?P<unit>\\w+)'
"""


def page(n: int, x: float) -> str:
    hunk = "".join(f"-    a[{i}] = b[{i}] * 2\n+    a[{i}] = b[{i}] * 4\n" for i in range(400))
    return (
        f"--- a/page{n}.rst\n+++ b/page{n}.rst\n@@ -1,401 +1,401 @@\n"
        f"{hunk}-    Convolution: {x:.4f} ms\n+    Convolution: {x + 1:.4f} ms\n"
    )


# Each gives the nth piece of a log, for a random figure.
LOGS: dict[str, Callable[[int, float], str]] = {
    "ci": lambda n, x: (
        f"{STAMP}\x1b[32m[{n % 100}%] Building CXX object src/unit_{n}.cc.o\x1b[0m\n"
        if n % 1000
        else f"{STAMP}BenchmarkGemm/n={n % 7}-8 \t 1000 \t {x:.2f} ns/op\n"
    ),
    "go": lambda n, x: f"BenchmarkGemm/n={n % 500}-8 \t 1000 \t {x:.2f} ns/op \t 64 B/op\n",
    "tuning": lambda n, x: (
        f'[Task #{n % 20}: "conv{n % 20}"] Trial #{n // 20}: GFLOPs: {1e3 / x:.4f}. '
        f"Time: {x:.4f} ms. Best GFLOPs: 1000.0000\n"
    ),
    "trace": lambda n, x: (
        f'{n * 9000},{x * 1e3:.0f},{n},64,1,1,256,1,1,32,1,7,"void gemm<{n % 50}>(float *, int)"\n'
        if n
        else "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,Ctx,Strm,Name\n"
    ),
    "csv": lambda n, x: f"cuda/gemm/fp16/{n % 500},{x:.5f},ms\n" if n else "benchmark,value,unit\n",
    "labelled": lambda n, x: f"layer {n % 50} forward: {x:.4f} ms\n",
    "pattern": lambda n, x: f"step {n} kernel=conv{n % 50} wall={x:.3f}us ok\n",
    "patch": page,
}


def run_import(path: Path, folder: Path) -> tuple[float, float, str]:
    """Seconds, peak MiB and the first line printed."""
    command = [sys.executable, "-m", "perftrack", "import", str(path), "--db", "store.db"]
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(output)
    summary = next(line for line in output.splitlines() if line.startswith("Imported"))
    return time.perf_counter() - start, usage.ru_maxrss / 1024, summary


def write_history(folder: Path) -> None:
    rng = random.Random(0)
    (machine := folder / "ci").mkdir(parents=True)
    (machine / "machine.json").write_text('{"machine": "ci", "version": 1}')
    for index in range(COMMITS):
        commit = f"{rng.getrandbits(160):040x}"
        results = {}
        for number in range(BENCHMARKS):
            samples = sorted(float(f"{rng.gauss(1e-3, 1e-5):.5g}") for _ in range(SAMPLES))
            results[f"suite.time_k{number}"] = [[samples[SAMPLES // 2]], [], "1", [samples]]
        document = {
            "version": 2,
            "commit_hash": commit,
            "date": 1_700_000_000_000 + index * 3_600_000,
            "params": {"machine": "ci"},
            "result_columns": ["result", "params", "version", "samples"],
            "results": results,
        }
        (machine / f"{commit[:8]}-py.json").write_text(json.dumps(document))


def history(folder: Path) -> bool:
    write_history(folder / "results")
    met = True
    for label, added in (("asv, first", COMMITS), ("asv, again", 0)):
        seconds, memory, summary = run_import(folder / "results", folder)
        print(f"{label:<18}{seconds:6.1f} s {memory:5.0f} MiB  {summary}", flush=True)
        met = met and seconds < 20 and summary.startswith(f"Imported {added:,} runs")
    return met


def stream(kind: str, folder: Path) -> bool:
    if kind == "pattern":
        (folder / "perftrack.toml").write_text(PATTERN)
    rng, log, count, times = random.Random(0), folder / "log.txt", 0, []
    for megabytes in (25, 100):
        with log.open("a") as file:
            size = file.tell()
            while size < megabytes * 10**6:
                size += file.write(LOGS[kind](count, rng.uniform(1, 9)))
                count += 1
        seconds, memory, summary = run_import(log, folder)
        print(f"{kind + f', {megabytes} MB':<18}{seconds:6.1f} s {memory:5.0f} MiB  {summary}")
        times.append(seconds)
    return seconds < 30 and memory < 300 and times[1] < 6 * times[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["asv", *LOGS])
    only = parser.parse_args().only
    missed = []
    for kind in [only] if only else ["asv", *LOGS]:
        with tempfile.TemporaryDirectory() as folder:
            if not (history(Path(folder)) if kind == "asv" else stream(kind, Path(folder))):
                missed.append(kind)
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
