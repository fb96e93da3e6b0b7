"""Questions about a whole history that take one git process, however many commits they concern."""

from collections.abc import Sequence

from perftrack.repo.command import git_text
from perftrack.repo.repository import Repository


def trailers_by_commit(repo: Repository, tip: str, key: str) -> dict[str, list[str]]:
    """The values of one trailer in each ancestor of a commit that has it."""
    wanted = f"--format=%H%n%(trailers:key={key},valueonly,unfold)"
    flags = ("-z", "--encoding=UTF-8", "--regexp-ignore-case", "--fixed-strings", f"--grep={key}")
    entries = filter(None, git_text(repo.root, "log", *flags, wanted, tip, "--").split("\0"))
    lines = ([line.strip() for line in entry.split("\n") if line.strip()] for entry in entries)
    return {commit: values for commit, *values in lines if values}


def merge_positions(repo: Repository, line: Sequence[str]) -> dict[str, int]:
    """For each ancestor of a first-parent line, the position in it of the commit that merged it."""
    listing = git_text(repo.root, "rev-list", "--parents", line[-1], "--").split("\n")
    parents = {commit: rest for commit, *rest in map(str.split, listing)}
    positions: dict[str, int] = {}
    for position, commit in enumerate(line):
        waiting = [commit]
        while waiting:
            if (each := waiting.pop()) not in positions:
                positions[each] = position
                waiting += parents.get(each, ())
    return positions
