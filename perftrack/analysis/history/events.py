"""Group changes by the two commits between which they happened."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perftrack.analysis.history.changes import Change
from perftrack.analysis.history.tracks import Move, worst_first


@dataclass(frozen=True, slots=True, eq=False)
class CommitEvent:
    """What moved between two measured commits, on one testbed."""

    moves: Sequence[Move]  # worst first

    @property
    def worst(self) -> Change:
        return self.moves[0][1]

    @property
    def environment(self) -> list[str]:
        return list(dict.fromkeys(str(d) for _, change in self.moves for d in change.environment))


def events_of(moves: Iterable[Move]) -> list[CommitEvent]:
    """Newest first."""
    groups: dict[tuple[int, str, int, bool], list[Move]] = defaultdict(list)
    for track, change in moves:
        groups[-change.position, track.testbed, -change.span.base, change.gradual].append(
            (track, change)
        )
    return [CommitEvent(sorted(members, key=worst_first)) for _, members in sorted(groups.items())]
