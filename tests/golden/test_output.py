"""What users see, compared with the files in expected/.

After an intended change, rewrite them with PERFTRACK_UPDATE_GOLDEN=1 and read the diff.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from perftrack.model import Result
from tests.runs import empty_commits, run, single, store, timed, wavering, write

EXPECTED = Path(__file__).with_name("expected")


def check(name, text):
    # The last digits of a computed figure depend on the machine.
    text = re.sub(r"\d+\.\d{10,}(e-\d+)?", lambda found: f"{float(found[0]):.6g}", text)
    if os.environ.get("PERFTRACK_UPDATE_GOLDEN"):
        (EXPECTED / name).write_text(text, encoding="utf-8")
    assert text == (EXPECTED / name).read_text(encoding="utf-8")


def kernel(name, seconds, registers, spills, code):
    launch = {"name": "tile", "launches": 1, "grid": [64, 1, 1], "block": [256, 1, 1]}
    launch |= {"registers": registers, "spill_bytes": spills, "code": code}
    details = {"launches": 1, "kernels": [launch], "code": code}
    return timed(name, seconds, protocol="cuda-graph", work={"flops": 2e9}, details=details)


def sides():
    base = run(
        kernel("gemm/tiled", 80e-6, 96, 0, "aa"),
        timed("parse", 2e-3),
        timed("render", 5e-3),
        timed("sort", 1e-3, noise=0.2),
        timed("check", 3e-3),
        timed("gone", 4e-3),
        Result("mended", "crashed", message="ValueError: no input"),
        single("stream", 1200, "MB/s", "higher"),
        id="base",
        environment={"python": "3.11.7"},
    )
    head = run(
        kernel("gemm/tiled", 200e-6, 32, 128, "bb"),
        timed("parse", 2e-3, seed=1),
        timed("render", 4e-3),
        timed("sort", 1e-3, noise=0.2, seed=1),
        Result("check", "wrong", message="the relative error is 0.5"),
        timed("mended", 1e-3),
        timed("new|name", 7e-9),
        single("stream", 900, "MB/s", "higher"),
        id="head",
        environment={"python": "3.12.3"},
    )
    return base, head


@pytest.fixture
def history(repo, monkeypatch):
    for variable in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(variable, "2025-01-01T00:00:00+00:00")
    commits = empty_commits(repo, 30)
    levels = {
        "load": wavering([1e-3] * 12 + [1.4e-3] * 18),
        "save": wavering([5e-3] * 20 + [4e-3] * 10, seed=1),
        "scan": wavering([2e-3] * 30, seed=2),
    }
    runs = [
        run(*(single(name, own[index]) for name, own in levels.items()), commit=commit)
        for index, commit in enumerate(commits)
    ]
    store(repo, *(each for index, each in enumerate(runs) if index != 19))
    return repo


@pytest.mark.parametrize("kind", ["apart", "paired"])
def test_diff_of_two_files(folder, kind):
    base, head = (replace(side, pair="p" if kind == "paired" else None) for side in sides())
    files = write(folder, base=base, head=head)
    flags = ("--html", "report.html")
    check(f"diff-{kind}.txt", folder.perftrack("diff", *files, *flags, "--markdown", "a.md").stdout)
    check(f"diff-{kind}.md", (folder.path / "a.md").read_text(encoding="utf-8"))
    check(f"diff-{kind}.json", folder.perftrack("diff", *files, *flags, "--json").stdout)


def test_diff_with_history(history):
    command = ("diff", "HEAD~18", "HEAD~17", "--html", "report.html")
    check("diff-history.txt", history.perftrack(*command).stdout)
    check("diff-history.json", history.perftrack(*command, "--json").stdout)


def test_changes(history):
    check("changes.txt", history.perftrack("changes").stdout)
    check("changes.json", history.perftrack("changes", "--json").stdout)


def test_show(folder):
    (file,) = write(folder, head=sides()[1])
    check("show.txt", folder.perftrack("show", file).stdout)
    check("show.json", folder.perftrack("show", file, "--json").stdout)
