"""`perftrack import`: read files, assign commits and testbeds, and store the new runs."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from perftrack.collect.formats import ReadOptions, UnknownFormat, read_path
from perftrack.collect.formats.parsing.builders import commit_hash
from perftrack.document import run_id
from perftrack.errors import PerftrackError
from perftrack.model import Run, Testbed
from perftrack.workflows.project import Project

Warn = Callable[[str], None]

_FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Imported:
    added: list[Run]  # each with its id
    known: list[Run]  # those that the store already held


def read_files(
    project: Project,
    paths: Sequence[str],
    options: ReadOptions,
    commit: str | None,
    testbed: str | None,
    warn: Warn,
) -> list[Run]:
    """Every run in the files. One broken file raises, so that nothing is stored."""
    resolve = cache(project.repo.resolve) if project.repo else lambda _: None
    given = _given_commit(commit, resolve) if commit is not None else None
    found = []
    for path in paths:
        runs = read_path(path, options)
        _report_warnings(runs, "standard input" if path == "-" else path, warn)
        runs = _on_testbed(runs, testbed, path)
        if given and len({run.commit for run in runs if not _is_before(run)} - {None}) > 1:
            raise PerftrackError(f"{path} holds runs of several commits; leave --commit out")
        for run in runs:
            if given and _is_before(run):
                named = run.commit or resolve(f"{given}^")
            else:
                named = given or run.commit
            # A file may name its commit by a short hash or a tag.
            if named and not _FULL_HASH.fullmatch(named):
                named = resolve(named) or named
            found.append(_refiled(run, commit=named))
    return found


def read_git_log(
    project: Project, path: str, options: ReadOptions, testbed: str | None, warn: Warn
) -> list[Run]:
    """The runs in a file or folder at every first-parent commit that changed it."""
    repo = project.require_repo("--git-log")
    full = Path(path).absolute()
    commits = repo.file_history(full)
    if not commits:
        raise PerftrackError(
            f"no commit has changed {path}; --git-log takes a path that git tracks"
        )
    if repo.is_shallow():
        warn("this clone is shallow, so older logs are missing; `git fetch --unshallow` gets them")
    found: list[Run] = []
    problem = f"{path} is empty at every commit"
    told: set[str] = set()
    for commit in commits:
        label = f"{path} at {commit.hash[:7]}"
        try:
            runs = _read_tree(repo.read_files(commit.hash, full), full, repo.root, label, options)
        except PerftrackError as error:
            # History cannot be repaired, so one bad version must not keep the others out.
            problem = str(error)
            warn(f"left out: {error.cause if isinstance(error, UnknownFormat) else error}")
            continue
        _report_warnings(runs, label, warn, told)
        for run in _on_testbed(runs, testbed, label):
            # A commit that the file names is preferred to the commit that added the file.
            named = run.commit and (repo.resolve(run.commit) if len(run.commit) < 40 else None)
            dated = run if run.commit or run.started else replace(run, started=commit.date)
            found.append(_refiled(dated, commit=named or run.commit or commit.hash))
    if not found:
        raise PerftrackError(problem)
    return found


def store_runs(project: Project, runs: Sequence[Run]) -> Imported:
    """Store the runs that are new. Runs that differ only in warnings are the same."""
    by_id: dict[str, list[Run]] = {}
    for run in runs:
        by_id.setdefault(identity := run_id(run), []).append(replace(run, id=identity))
    stated = {run.id for run in runs}
    done = Imported([], [])
    with project.store(create=True) as store:
        stored = set(store.ids())
        for identity, same in by_id.items():
            earlier = store.get(identity) if identity in stored and identity in stated else None
            others = [*same[1:], *([earlier] if earlier else [])] if identity in stated else []
            if any(_content_id(other) != _content_id(same[0]) for other in others):
                raise PerftrackError(
                    f"two different runs have the id {identity}; nothing was stored. To store "
                    'both, change or remove the "id" in one document'
                )
            (done.known if identity in stored else done.added).append(same[0])
        store.add_all(done.added)
    return done


def _content_id(run: Run) -> str:
    return run_id(replace(run, id=None))


def _refiled(run: Run, commit: str | None = None, testbed: Testbed | None = None) -> Run:
    """A run that is moved to another commit or testbed is another run, with another id."""
    moved = replace(run, commit=commit or run.commit, testbed=testbed or run.testbed)
    spelt_out = bool(run.commit and commit and commit.startswith(run.commit))
    same = (moved.commit == run.commit or spelt_out) and moved.testbed == run.testbed
    return moved if same else replace(moved, id=None)


def _is_before(run: Run) -> bool:
    return run.extra.get("patch_side") == "before"


def _given_commit(rev: str, resolve: Callable[[str], str | None]) -> str:
    # A hash that git does not know is of another repository, or beyond a shallow clone.
    if found := resolve(rev) or commit_hash(rev):
        return found
    raise PerftrackError(f"--commit {rev} is neither a revision that git knows here nor a hash")


def _on_testbed(runs: list[Run], name: str | None, label: str) -> list[Run]:
    if name is None:
        return runs
    if not name.strip():
        raise PerftrackError("--testbed needs a name")
    origins: dict[tuple[str | None, str], str] = {}
    for run in runs if len({run.testbed.name for run in runs}) > 1 else ():
        for result in run.results:
            origin = origins.setdefault((run.commit, result.name), run.testbed.name)
            if origin != run.testbed.name:
                raise PerftrackError(
                    f"{label} holds {result.name} on both {origin} and {run.testbed.name}, which "
                    "--testbed would mix; leave it out, or import each testbed's files apart"
                )
    return [_refiled(run, testbed=replace(run.testbed, name=name)) for run in runs]


def _report_warnings(runs: list[Run], label: str, warn: Warn, told: set[str] | None = None) -> None:
    told = set() if told is None else told
    for warning in (warning for run in runs for warning in run.warnings):
        if warning not in told:
            told.add(warning)
            warn(f"{label}: {warning}")


def _read_tree(
    files: dict[str, bytes], path: Path, root: Path, label: str, options: ReadOptions
) -> list[Run]:
    """Read files from a commit as they would be read from a checkout."""
    if not files:
        return []
    with tempfile.TemporaryDirectory(prefix="perftrack-") as scratch:
        for name, content in files.items():
            if ".." not in Path(name).parts:
                target = Path(scratch, name)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
        copy = Path(scratch, path.resolve().relative_to(root.resolve()))
        return read_path(copy, options, label)
