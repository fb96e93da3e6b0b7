"""A repository and store in which everything that a dashboard can show has happened."""

import random
import subprocess
from dataclasses import dataclass

from perftrack.document import from_document
from perftrack.store import Store

COMMITS = 130
UNMEASURED = (78, 79, 100, 101, 102)
SLOWED, SLOWED_AT = "cuda/gemm/fp16/4096x4096x4096", 60
SIBLINGS = ["cuda/gemm/fp16/256x256x256", "cuda/gemm/fp16/1024x1024x1024"]
AFTER_GAP, AFTER_GAP_AT = "cuda/conv/fp32/n32-28x28/direct", 80
IMPROVED, IMPROVED_AT = "cuda/conv/fp32/n32-28x28/winograd", 40
UNDONE, ACCEPTED, ACCEPTED_AT = "engine/decode", "engine/prefill", 90
BROKEN, BROKEN_AT = "cuda/stream/fp32/add", 126
RESHAPED, RETIRED, LATE = "engine/load", "engine/old", "engine/new"
LADDER = {"1-naive": 4e-3, "2-coalesced": 5e-4, "3-shared-tiles": 2.5e-4}

MARKUP = "</script><img src=x onerror=alert(1)><b>b</b>&amp;"
ODD_NAMES = ["gemm<half,128>", "it's", "a|b", MARKUP, "back\\", '=1+"2"', "1234e56", "%{x} $a$"]
ODD_SUBJECT = f"=HYPERLINK() {MARKUP}"
FORGE = "https://forge.example.invalid/team/kernels"


@dataclass
class Planted:
    repo: object
    hashes: list[str]


def result(name, seconds, rng, vendor=None, **fields):
    def metric(level):
        level *= rng.lognormvariate(0, 0.002)
        return {"unit": "s", "samples": [[level * rng.gauss(1, 0.002)] * 2 for _ in range(4)]}

    metrics = {"time": metric(seconds)} | ({"vendor_time": metric(vendor)} if vendor else {})
    return {"name": name, "status": "ok", "metrics": metrics, **fields}


def document(commit, results, testbed="h100", **fields):
    return {
        "format": "perftrack-run",
        "version": 1,
        "commit": commit,
        "testbed": {"name": testbed},
        "results": results,
        **fields,
    }


def store(repo, documents):
    (repo.path / ".perftrack").mkdir(exist_ok=True)
    (repo.path / ".perftrack/.gitignore").write_text("*\n")
    with Store.open(repo.path / ".perftrack/perftrack.db") as opened:
        opened.add_all(map(from_document, documents))


def commit_line(repo, messages, files=None):
    """Commits whose dates run backwards, so that only git's order can be right."""

    def edits(index):
        own = files[index].items() if files else ()
        return "".join(f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in own)

    stream = "".join(
        f"commit refs/heads/main\ncommitter Test <test@example.invalid> "
        f"{1_750_000_000 - 86_400 * index} +0000\ndata <<END\n{message}\nEND\n{edits(index)}\n"
        for index, message in enumerate(messages)
    )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=repo.path, input=stream.encode())
    return repo.git("rev-list", "--reverse", "main").split()


def _gemm(name, size, seconds, rng, registers=128):
    roofline = {"share": 0.5, "bound": "compute", "peak_flops": 9.9e14, "peak_bytes": 3.3e12}
    kernels = [{"name": "gemm", "registers": registers}]
    return result(
        name,
        seconds,
        rng,
        vendor=2 * size**3 / 6e14 + 3e-6,
        params={"n": size},
        work={"flops": 2 * size**3, "bytes": 6 * size**2},
        details={"roofline": roofline, "precision": "fp16", "kernels": kernels},
    )


def _results(at, rng):
    slow = at >= SLOWED_AT
    yield _gemm(SLOWED, 4096, 3e-4 if slow else 2e-4, rng, 255 if slow else 128)
    yield _gemm(SIBLINGS[0], 256, 2e-6, rng)
    yield _gemm(SIBLINGS[1], 1024, 8e-6, rng)
    yield result(AFTER_GAP, 1.2e-4 if at >= AFTER_GAP_AT else 1e-4, rng)
    yield result(IMPROVED, 6e-5 if at >= IMPROVED_AT else 8e-5, rng)
    yield result(UNDONE, 1.3 if 20 <= at < 30 else 1.0, rng)
    yield result(ACCEPTED, 2.2 if at >= ACCEPTED_AT else 2.0, rng)
    yield result(RESHAPED, 0.2 if at >= 70 else 0.1, rng, version="2" if at >= 70 else "1")
    yield result(RETIRED, 50.0, rng) if at < 50 else result(LATE, 1e-6, rng)
    if at >= BROKEN_AT or at == 10:
        yield {"name": BROKEN, "status": "wrong", "message": f"error 0.5 {MARKUP}"}
    else:
        yield result(BROKEN, 2.6e-4, rng, work={"bytes": 8e8})
    for step, seconds in LADDER.items():
        yield result(f"cuda/ladder/fp32/1024/{step}", seconds, rng, work={"flops": 2 * 1024**3})
    for name in ODD_NAMES:
        yield result(name, 1.1e-3 if name == MARKUP and slow else 1e-3, rng)


def _tuning_log(rng):
    trials = [{"index": 0, "time": 9e-4}, {"index": 1, "error": MARKUP}]
    trials += [
        {"index": n, "time": 1e-4 * (1 + rng.random() * 200 / (n + 20))} for n in range(2, 60)
    ]
    tasks = {"conv2d": trials, MARKUP: trials[:3]}
    return [result(name, 1e-4, rng, details={"trials": own}) for name, own in tasks.items()]


def plant(repo):
    messages = [f"Change {index}" for index in range(COMMITS)]
    messages[SLOWED_AT] = ODD_SUBJECT
    messages[ACCEPTED_AT] = f"Check the inputs\n\nPerftrack-Accept: {ACCEPTED}"
    hashes = commit_line(repo, messages)
    repo.git("tag", "v1.0", hashes[30])
    repo.git("tag", "v2<b>", hashes[110])
    repo.git("remote", "add", "origin", FORGE.replace("//", "//user:secret@") + ".git")

    rng, documents = random.Random(1), []
    for at, commit in enumerate(hashes):
        if at not in UNMEASURED:
            environment = {"driver": "580.1" if at >= AFTER_GAP_AT else "570.2"}
            documents.append(document(commit, list(_results(at, rng)), environment=environment))
        if at % 10 == 5:
            documents.append(document(commit, [_gemm(SLOWED, 4096, 5e-4, rng)], "a100"))
    rng.shuffle(documents)
    store(repo, [*documents, document(None, _tuning_log(rng))])
    return Planted(repo, hashes)
