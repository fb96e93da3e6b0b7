"""Stored runs, put in commit order as one series for each metric of each benchmark."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perftrack.analysis.comparability import why_incomparable
from perftrack.analysis.notes import Note
from perftrack.analysis.selection import preference
from perftrack.model import BROKEN, Status
from perftrack.store.points import Entry, RunPoints
from perftrack.units import conversion

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]


@dataclass(frozen=True, slots=True, eq=False)
class Series:
    """One history. The arrays have one item for each measured commit, oldest first."""

    testbed: str
    entry: Entry  # what its newest point measures
    commits: Sequence[str]  # the whole line of history, shared by all series
    positions: Indices  # into `commits`
    values: Floats
    errors: Floats  # relative standard errors; NaN where there was one process
    sources: Indices  # into `History.runs`
    ended: Note | None = None  # why a newer series of this name took over

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def metric(self) -> str:
        return self.entry.metric or ""


@dataclass(frozen=True, slots=True)
class Failure:
    """A result that was wrong, did not build, crashed or timed out."""

    name: str
    testbed: str
    position: int
    status: Status
    source: int


@dataclass(frozen=True, slots=True, eq=False)
class History:
    commits: Sequence[str]
    runs: Sequence[RunPoints]  # the runs of those commits
    series: Sequence[Series]  # by testbed, name and metric; of one name, the oldest first
    failures: Sequence[Failure]
    outside: int  # how many runs are of other commits, or of none

    def measured(self) -> dict[str, Indices]:
        """The positions of the commits that have a run, by testbed."""
        position = {commit: index for index, commit in enumerate(self.commits)}
        found: dict[str, set[int]] = defaultdict(set)
        for each in self.runs:
            found[each.run.testbed].add(position[each.run.commit or ""])
        return {testbed: np.array(sorted(found[testbed]), np.int32) for testbed in sorted(found)}


def assemble(
    stored: Sequence[RunPoints], commits: Sequence[str], every_run: bool = False
) -> History:
    """`stored` comes oldest first, as the store gives it, and so does `commits`.

    A commit gives one point a benchmark, unless `every_run`.
    """
    position = {commit: index for index, commit in enumerate(commits)}
    runs = [each for each in stored if each.run.commit in position]
    runs.sort(key=lambda each: (position[each.run.commit or ""], preference(each.run)))
    at = np.array([position[each.run.commit or ""] for each in runs], np.int32)

    # Runs that share a layout stack into a matrix, whose columns are pieces of series.
    layouts: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, each in enumerate(runs):
        layouts[each.run.testbed, id(each.entries)].append(index)
    pieces: dict[tuple[str, str], list[_Piece]] = defaultdict(list)
    for (testbed, _), members in layouts.items():
        sources = np.array(members, np.int32)
        matrix = np.stack([runs[index].points for index in members], axis=1)
        values = np.ascontiguousarray(matrix["value"])
        errors = matrix["spread"] / np.sqrt(np.maximum(matrix["processes"], 1))
        for column, entry in enumerate(runs[members[0]].entries):
            piece = _Piece(entry, sources, values[column], errors[column])
            pieces[testbed, entry.name].append(piece)

    series: list[Series] = []
    failures: list[Failure] = []
    for (testbed, name), parts in sorted(pieces.items()):
        counted = np.zeros(len(runs), bool)
        for part in parts:
            counted[part.sources] = True
        if not every_run:
            having = np.flatnonzero(counted)
            counted[having[:-1][at[having[:-1]] == at[having[1:]]]] = False
        metrics: dict[str, list[_Piece]] = defaultdict(list)
        failed: dict[int, Status] = {}
        for part in parts:
            if part.entry.status in BROKEN:
                failed |= dict.fromkeys(part.sources.tolist(), part.entry.status)
            elif part.entry.status == "ok" and part.entry.metric is not None:
                metrics[part.entry.metric].append(part)
        failures += [
            Failure(name, testbed, int(at[source]), status, source)
            for source, status in sorted(failed.items())
            if counted[source]
        ]
        for _, group in sorted(metrics.items()):
            series += _join(group, counted, at, testbed, commits)
    return History(commits, runs, series, failures, len(stored) - len(runs))


@dataclass(frozen=True, slots=True, eq=False)
class _Piece:
    entry: Entry
    sources: Indices
    values: Floats
    errors: Floats


def _join(
    pieces: list[_Piece],
    counted: NDArray[np.bool_],
    at: Indices,
    testbed: str,
    commits: Sequence[str],
) -> Iterator[Series]:
    """One metric's pieces in order, cut wherever what is measured changes."""
    sources = np.concatenate([piece.sources for piece in pieces])
    order = np.argsort(sources, kind="stable")
    order = order[counted[sources[order]]]
    if not len(order):
        return
    sources = sources[order]
    owners = np.repeat(np.arange(len(pieces)), [len(piece.sources) for piece in pieces])[order]
    values = np.concatenate([piece.values for piece in pieces])[order]
    units = [piece.entry.unit for piece in pieces]
    errors = np.concatenate([piece.errors for piece in pieces])[order]

    cuts: list[tuple[int, Note | None]] = []
    for index in np.flatnonzero(np.diff(owners)).tolist():
        old, new = pieces[owners[index]].entry, pieces[owners[index + 1]].entry
        if old != new and (reason := why_incomparable(old, new)):
            cuts.append((index + 1, reason))
    start = 0
    for end, ended in [*cuts, (len(sources), None)]:
        span = slice(start, end)
        entry = pieces[owners[end - 1]].entry
        if len(set(units)) > 1:
            values[span] *= np.array([conversion(u, entry.unit) or 1 for u in units])[owners[span]]
        points = (at[sources[span]], values[span], errors[span], sources[span])
        yield Series(testbed, entry, commits, *points, ended)
        start = end
