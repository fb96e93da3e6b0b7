"""Nsight Compute's table, and the one line that it costs when it gives none."""

import os
import time

import pytest

from perftrack.collect.checkout import Checkout
from perftrack.collect.process.session import Session
from perftrack.collect.profilers.nsight import NoCounters, parse, read_counters
from perftrack.collect.worker.messages import MARKER_KERNEL, Begin
from perftrack.config import Config
from tests.projects import is_running, wait_for

STALL = "smsp__average_warps_issue_stalled_{}_per_issue_active.ratio"
COLUMNS = (
    *("Kernel Name", "gpu__time_duration.sum", "dram__bytes.sum", "lts__t_sector_hit_rate.pct"),
    *map(STALL.format, ("selected", "long_scoreboard", "barrier")),
)
LOG = 'while [ "$1" != --log-file ]; do shift; done; echo "==ERROR== {}" > "$2"; exit 1'


def test_launches_add_up_and_shares_are_weighted_by_time():
    rows = [
        COLUMNS,
        ("", "ns", "byte", "%", "inst", "inst", "inst"),
        (MARKER_KERNEL, 1, 0, 0, 0, 0, 0),
        ("scan", "1,000", "2,048", 10, 9, 2, 1),
        ("scan", "3,000", "4,096", 50, 9, 2, 1),
        (MARKER_KERNEL, 1, 0, 0, 0, 0, 0),
        ("scan", 500, 64, "n/a", 1, 0, 3),
    ]
    lines = (",".join(f'"{cell}"' for cell in row) for row in rows)
    assert parse("\n".join(["==PROF== Connected to process 7", *lines])) == [
        {"scan": {"counters": {"dram_bytes": 6144, "l2_hits": 40}, "stall": "long scoreboard"}},
        {"scan": {"counters": {"dram_bytes": 64}, "stall": "barrier"}},
    ]


@pytest.fixture
def reason_with(tmp_path, monkeypatch):
    """Why there are no counters, if `ncu` is that script."""

    def reason(script, seconds=60):
        monkeypatch.setenv("PATH", str(tmp_path), prepend=script and os.pathsep)
        if script:
            (tmp_path / "ncu").write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "ncu").chmod(0o755)
        checkout = Checkout(tmp_path, tmp_path, Config(), None)
        session = Session(checkout, Begin("", {}, checkout.imports, None), timeout=600)
        session.deadline = time.monotonic() + seconds
        with pytest.raises(NoCounters) as raised:
            read_counters(session, {"a/scan": ["scan"]})
        (line,) = str(raised.value).splitlines()
        return line

    return reason


@pytest.mark.parametrize(
    ("script", "remedy"),
    [
        (None, "install Nsight Compute"),
        (LOG.format("ERR_NVGPUCTRPERM"), "NVreg_RestrictProfilingToAdminUsers=0"),
        (LOG.format("The driver is too old"), "(The driver is too old); check that"),
    ],
    ids=["absent", "denied", "failing"],
)
def test_the_line_says_how_to_get_counters(reason_with, script, remedy):
    assert remedy in reason_with(script)


def test_one_that_is_stuck_is_ended_at_the_deadline(reason_with, tmp_path):
    reason = reason_with("sleep 999 & echo $! > pid; wait", seconds=2)
    assert "(the time for it has run out); check that it can profile" in reason
    wait_for(lambda: not is_running(int((tmp_path / "pid").read_text())))
