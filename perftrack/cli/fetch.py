"""`perftrack fetch`."""

from perftrack.cli import options
from perftrack.cli.app import say
from perftrack.errors import PerftrackError


def command(recent: options.Recent = 0) -> None:
    """In CI, fetch the Git LFS files of the job's commits, so that measuring needs no token."""
    from perftrack.ci.job import current_job
    from perftrack.workflows.measure.ci_commits import fetch_for_job
    from perftrack.workflows.project import Project

    if not (job := current_job()):
        raise PerftrackError("this is for a job on GitHub Actions or GitLab; here, `run` fetches")
    with Project.open() as project:
        fetch_for_job(project.require_repo("fetch"), job, recent, say)
