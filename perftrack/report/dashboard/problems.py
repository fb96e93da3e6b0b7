"""The overview's headline and the problems under it: broken benchmarks and open regressions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perftrack.analysis.compare.comparison import format_ratio
from perftrack.analysis.history.changes import Change
from perftrack.analysis.history.tracks import Track
from perftrack.repo import Commit
from perftrack.report import wording
from perftrack.report.dashboard.site import ReportKey, Site


@dataclass(frozen=True, slots=True)
class CommitEvent:
    """What moved between one pair of measured commits."""

    commit: Commit
    pair: ReportKey
    moves: Sequence[tuple[Track, Change]]  # worst first

    @property
    def unmeasured(self) -> int:
        return len(self.moves[0][1].unmeasured)

    @property
    def bisect(self) -> str:
        only = wording.filter_for(self.moves[0][0].name)
        return f"perftrack bisect {self.pair.base[:12]} {self.pair.head[:12]} {only}"

    @property
    def environment(self) -> list[str]:
        return list(dict.fromkeys(str(d) for _, change in self.moves for d in change.environment))


@dataclass(frozen=True, slots=True)
class Problems:
    headline: str
    tone: str
    broken: Sequence[Track]
    open: Sequence[CommitEvent]
    suspected: Sequence[CommitEvent]
    failed: Sequence[tuple[Commit, ReportKey]]  # last steps that fail a check for some other reason


def events(site: Site, moves: Iterable[tuple[Track, Change]]) -> list[CommitEvent]:
    """Newest first."""
    groups: dict[tuple[int, ReportKey], list[tuple[Track, Change]]] = defaultdict(list)
    for track, change in moves:
        groups[-change.position, ReportKey.of(change)].append((track, change))
    return [
        CommitEvent(site.commits[-age], pair, sorted(members, key=lambda move: -move[1].effect))
        for (age, pair), members in sorted(groups.items())
    ]


def size(change: Change) -> str:
    return "from 0" if change.ratio is None else format_ratio(change.ratio)


def find(site: Site) -> Problems:
    broken = [track for track in site.tracks if track.failing]
    regressions = [(track, change) for track in site.tracks for change in track.open]
    suspected = [(track, track.suspected) for track in site.tracks if track.suspected]
    # A short history has no changes yet, but its last step can still fail a check.
    told = {(t.testbed, t.name) for t in site.tracks if t.failing or t.open or t.suspected}
    newest = {pair.testbed: (commit, pair) for commit, pair in site.recent[::-1]}.values()
    failed = [
        (commit, pair)
        for commit, pair in reversed(newest)
        if any((pair.testbed, name) not in told for name, _ in site.reports[pair].worse)
    ]

    parts = []
    if broken:
        number = len({track.name for track in broken})
        parts.append(
            f"{wording.count(number, 'benchmark')} {'is' if number == 1 else 'are'} broken"
        )
    if regressions:
        parts.append(_worst(regressions, "open regression"))
    elif suspected:
        parts.append(_worst(suspected, "unconfirmed regression"))
    elif failed and not broken:
        parts.append(f"The newest commit, {failed[0][0].hash[:7]}, is worse than the one before it")
    tone = "bad" if broken or regressions else "unsure" if parts else "good"
    if not parts and len(site.columns) < 2:
        parts, tone = [_no_trend(site)], "neutral"
    headline = (
        "; ".join(parts) or f"No open regression in {wording.count(len(site.pages), 'benchmark')}"
    )
    confirmed, unconfirmed = (
        sorted(events(site, moves), key=lambda event: -event.moves[0][1].effect)
        for moves in (regressions, suspected)
    )
    return Problems(f"{headline}.", tone, broken, confirmed, unconfirmed, failed)


def _worst(moves: Sequence[tuple[Track, Change]], noun: str) -> str:
    track, change = max(moves, key=lambda move: move[1].effect)
    title = wording.titled(track.name, track.metric)
    worst = f"{wording.clip(title, 90)}, {size(change)} at {change.commit[:7]}"
    return wording.count(len(moves), noun) + (
        f": {worst}" if len(moves) == 1 else f", worst {worst}"
    )


def _no_trend(site: Site) -> str:
    if len(site.columns):
        return "One commit is measured, so there is no trend yet"
    return "No run belongs to this branch's history" if site.newest else "Nothing is measured yet"
