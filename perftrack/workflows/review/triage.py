"""Tie the triage entries of perftrack.toml to a history, and say what each one matched."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from perftrack.analysis.history.tracks import Track
from perftrack.analysis.history.waivers import Waivers
from perftrack.analysis.renames import covers
from perftrack.repo import Repository
from perftrack.repo.ancestry import merge_positions, trailers_by_commit
from perftrack.report.triage import TriageUse
from perftrack.store import RunPoints
from perftrack.triage import KnownChange, Triage
from perftrack.workflows.review.view import StoreView

ACCEPT_TRAILER = "Perftrack-Accept"
_SHORTEST_HASH = 7


def waivers_of(repo: Repository, line: Sequence[str], triage: Triage) -> Waivers:
    """A commit of a merged branch counts where it was merged."""
    if not line:
        return Waivers(triage)
    positions = {commit: position for position, commit in enumerate(line)}
    trailers = trailers_by_commit(repo, line[-1], ACCEPT_TRAILER)
    known = [(_hash_of(repo, entry.commit, line), entry) for entry in triage.known]
    if {*trailers, *(commit for commit, _ in known if commit)} - positions.keys():
        positions = merge_positions(repo, line)
    return Waivers(
        triage,
        [(positions[commit], glob) for commit, globs in trailers.items() for glob in globs],
        [(positions[commit], entry) for commit, entry in known if commit and commit in positions],
    )


def known_between(repo: Repository, base: str, head: str, triage: Triage) -> list[KnownChange]:
    commits = repo.between(base, head, first_parent=False) if triage.known else []
    hashes = [commit.hash for commit in commits]
    return [entry for entry in triage.known if _hash_of(repo, entry.commit, hashes) in hashes]


def uses_of(
    view: StoreView, stored: Sequence[RunPoints], tracks: Sequence[Track]
) -> list[TriageUse]:
    """`stored` are all the runs, as the store has them."""
    triage = view.triage
    layouts = {id(each.entries): each.entries for each in stored}.values()
    names = {entry.name for entries in layouts for entry in entries}
    renames = Counter(old for name in names for old, _ in triage.renames_of(name))
    excluded = Counter(entry for each in stored for entry in view.exclusions_of(each.run))
    closed = [
        (entry, track.is_news(change))
        for track in tracks
        for trend in track.trends
        for change in trend.changes
        for entry in track.waivers.known_for(change, trend)
    ]
    # The changes that people are shown; but an entry that closes only a repeat is still in use.
    known = Counter(e for e, shown in closed if shown) | Counter({e for e, _ in closed})
    current = set(map(triage.current_name, names))
    return [
        *(TriageUse(entry, renames[entry[0]]) for entry in triage.renamed.items()),
        *(TriageUse(entry, excluded[entry]) for entry in triage.exclusions),
        *(TriageUse(entry, known[entry]) for entry in triage.known),
        *(
            TriageUse(entry, sum(covers(entry.benchmarks, name, triage) for name in current))
            for entry in triage.mutes
        ),
    ]


def _hash_of(repo: Repository, revision: str, likely: Sequence[str]) -> str | None:
    """A hash is looked for among the likely ones first, which spares a git process for each."""
    found = [commit for commit in likely if commit.startswith(revision)]
    return (
        found[0] if len(found) == 1 and len(revision) >= _SHORTEST_HASH else repo.resolve(revision)
    )
