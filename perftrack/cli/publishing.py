"""Telling GitHub about a run. A failure here is a warning: the exit status is the verdict's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from perftrack.ci.comments import CommentThread, keep_comment, take_thread
from perftrack.ci.job import Job
from perftrack.ci.summary import append_summary, summary_file
from perftrack.cli.app import say
from perftrack.errors import PerftrackError
from perftrack.model import Run

if TYPE_CHECKING:
    from perftrack.analysis.compare.comparison import Comparison


def thread_of(job: Job | None) -> CommentThread | None:
    if job and job.queued:  # a merge queue has no pull request to comment on
        os.environ.pop("GITHUB_TOKEN", None)
        return None
    with _or_warn("there will be no comment"):
        return take_thread(job.pull_request if job else None)
    return None


def publish_run(run: Run) -> None:
    if summary_file():
        from perftrack.report.run_summary import render_run

        _summarise(render_run(run))


def publish_comparison(
    comparison: "Comparison", thread: CommentThread | None, testbed: str | None
) -> None:
    if not (thread or summary_file()):
        return
    from perftrack.report.markdown import render_markdown

    markdown = render_markdown(comparison)
    _summarise(markdown)
    if thread:
        # A hosted runner's hardware varies from job to job, so only a chosen testbed counts.
        key = [os.environ.get("GITHUB_WORKFLOW"), os.environ.get("GITHUB_JOB"), testbed]
        with _or_warn("the comment was not written"):
            keep_comment(thread, repr(key), markdown)
            say(f"the comment on pull request {thread.number} is up to date")


def _summarise(markdown: str) -> None:
    if path := summary_file():
        with _or_warn("the summary was not written"):
            append_summary(path, markdown)


@contextmanager
def _or_warn(consequence: str) -> Iterator[None]:
    try:
        yield
    except PerftrackError as error:
        say(f"warning: {consequence}: {error}")
