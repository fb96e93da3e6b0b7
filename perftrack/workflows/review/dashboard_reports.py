"""The reports that a static site holds: those of `diff`, written on several cores."""

from __future__ import annotations

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import partial
from pathlib import Path

from perftrack.errors import PerftrackError
from perftrack.report.dashboard import pages
from perftrack.report.dashboard.site import ReportKey, ReportSummary, Site
from perftrack.report.diff_page import render_report
from perftrack.workflows.project import Project
from perftrack.workflows.review.diff import diff_resolved
from perftrack.workflows.review.resolve import Resolved
from perftrack.workflows.review.view import open_view

_MOST_WORKERS = 3
_LEAST_REPORTS_A_WORKER = 6
_MOST_REPORTS_A_BATCH = 20


def write_reports(project: Project, site: Site, folder: Path) -> dict[ReportKey, ReportSummary]:
    """No store may be open, since a forked process must not share its connections."""
    pairs = site.pairs()
    write = partial(_write_batch, project, site.pages, site.forge, folder)
    return dict(zip(pairs, _in_parallel(write, pairs), strict=True))


def _write_batch(
    project: Project,
    links: Mapping[str, str],
    forge: str | None,
    folder: Path,
    pairs: Sequence[ReportKey],
) -> list[ReportSummary]:
    summaries = []
    with open_view(project) as view:
        for pair in pairs:
            old, new = (Resolved(c, "revision", view.runs_of(c), c) for c in pair[:2])
            comparison = diff_resolved(project, view, old, new, pair.testbed)
            pages.write(folder / pair.path, render_report(comparison, "../", links, forge))
            summaries.append(ReportSummary.of(comparison))
    return summaries


def _in_parallel(
    write: Callable[[Sequence[ReportKey]], list[ReportSummary]], pairs: Sequence[ReportKey]
) -> list[ReportSummary]:
    """Reports take most of a build. A process that is not forked costs more than it saves."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else 1
    workers = min(cores, _MOST_WORKERS, len(pairs) // _LEAST_REPORTS_A_WORKER)
    if workers < 2:
        return write(pairs)
    size = min(math.ceil(len(pairs) / workers), _MOST_REPORTS_A_BATCH)
    batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
    fork = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(workers, fork, _end_with_parent) as pool:
        try:
            return [summary for batch in pool.map(write, batches) for summary in batch]
        except BrokenProcessPool:
            raise PerftrackError(
                "a process that wrote reports was killed, perhaps for lack of memory"
            ) from None


def _end_with_parent() -> None:
    """A worker that outlived a killed build would hold the folder's lock for good."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback
    threading.Thread(target=watch, daemon=True).start()
