"""A history with all that makes a page stale: skips, silences, old ratios, pairs and triage."""

import random

from tests.report.planted import Planted, commit_line, document, result, store

COMMITS = 80
SKIPPED, SKIPPED_BROKEN, SKIPPED_AT = "engine/skipped", "engine/was-broken", 74
SILENT, PAUSED, SILENT_AT = "nightly/silent", "nightly/paused", 50
OUTDATED, BASELINES_AT, SLOWED_AT = "cuda/gemm/fp16/512x512x512", 20, 40
CREEP, FLIPS, FROM_ZERO, MUTED = "engine/creep", "noisy/flips", "engine/heap", "net/ping"
LONG = [f"{start}/{'a-very-long-part/' * 12}end" for start in ("first", "second")]
PAIR = (60, 61)
OTHER_AT = (3, 7, 11, 15)  # on the second testbed; the first lacks commit 7


def _results(at, rng):
    skipped = {"status": "skipped", "message": "no driver"}
    slow = 1.3 if at >= 30 else 1
    yield {"name": SKIPPED, **skipped} if at >= SKIPPED_AT else result(SKIPPED, 1e-3 * slow, rng)
    if at < 70:
        yield result(SKIPPED_BROKEN, 1e-3, rng)
    else:
        yield {"name": SKIPPED_BROKEN} | (skipped if at >= SKIPPED_AT else {"status": "crashed"})
    if at < SILENT_AT:
        yield result(SILENT, 2e-3, rng)
    if not 20 <= at < 50:
        yield result(PAUSED, 2e-3, rng)
    vendor = 1e-5 if at == BASELINES_AT else None
    seconds = 2e-5 if at >= SLOWED_AT else 1e-5
    yield result(OUTDATED, seconds, rng, vendor, work={"flops": 2e8, "bytes": 1e6})
    yield result(CREEP, 1e-2 * 1.02 ** min(max(at - 44, 0), 20), rng)
    yield result(FLIPS, 1e-3 * (1.13 if at % 4 == 3 else 1), rng)
    yield result("spiky/last", 1e-3 * (1.15 if at % 20 == 19 else 1), rng)
    yield result(MUTED, 1e-3 * slow, rng)
    heap = {"unit": "B", "better": "lower", "value": 5.012e9 * (at >= 30)}
    yield {"name": FROM_ZERO, "status": "ok", "metrics": {"heap": heap}}
    for name in LONG:
        yield result(name, 5e-3, rng)
    for step, seconds in {"1-naive": 4e-3, "2-tiled": 1e-3, "3-packed": 5e-4}.items():
        name, wrong = f"cpu/ladder/fp32/64/{step}", step == "2-tiled" and at == COMMITS - 1
        yield {"name": name, "status": "wrong"} if wrong else result(name, seconds, rng)


def neglect(repo):
    hashes = commit_line(repo, [f"Change {index}" for index in range(COMMITS)])
    repo.write(
        {"perftrack.toml": f'[[mute]]\nbenchmarks = "{MUTED}"\nreason = "shares a <switch>"'}
    )
    rng, documents = random.Random(2), []
    for at in PAIR:
        results = [result(name, 3e-3, rng) for name in (PAUSED, FLIPS)]
        results[0]["metrics"]["time"]["turns"] = [
            5e-3 + 1e-5 * n + 2e-4 * (at % 2) for n in range(9)
        ]
        documents.append(document(hashes[at], results, "box", pair="p", filter=[PAUSED, FLIPS]))
    for at in sorted(set(range(COMMITS)) - {7}):
        # A filter says that what a run lacks may have been left out, not removed.
        documents.append(document(hashes[at], list(_results(at, rng)), "box", filter=["*"]))
    documents += [document(hashes[at], [result(PAUSED, 5e-3, rng)], "arm") for at in OTHER_AT]
    store(repo, documents)
    return Planted(repo, hashes)
