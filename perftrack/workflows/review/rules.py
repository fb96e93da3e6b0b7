"""The limits, mutes and exclusions that count for one comparison.

They are the checkout's, less those that the commits between the two sides add or loosen. A change
could otherwise waive itself by an edit of perftrack.toml, be it only a rename.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from perftrack.analysis.compare.comparison import Comparison, Row
from perftrack.analysis.compare.rows import Names, compare, worst_first
from perftrack.analysis.compare.stopping import undecided
from perftrack.analysis.history.waivers import mute_of
from perftrack.analysis.notes import Note, NoteKind, note
from perftrack.analysis.renames import covers, new_names, renamed_run
from perftrack.config import FILE_NAME, Config, parse_config
from perftrack.errors import PerftrackError
from perftrack.model import Run
from perftrack.triage import Exclusion, KnownChange, Triage
from perftrack.workflows.project import Project


@dataclass(frozen=True)
class Rules:
    current: Config
    base: Config
    head: Config
    stored_as: Mapping[str, str] = field(default_factory=dict)
    """The base's own name for each benchmark that has been renamed since."""

    @classmethod
    def between(cls, project: Project, base: str | None, head: str | None) -> Rules:
        """Sides that git does not know have no commits between them."""
        repo, current = project.repo, project.config
        if not (repo and base and head and repo.resolve(base) and repo.resolve(head)):
            return cls(current, current, current)
        return cls(current, _config_at(project, base), _config_at(project, head))

    def with_base(self, *runs: Sequence[str]) -> Rules:
        """Given the names in each of the base's runs, as they were stored."""
        moved = (new_names(names, self.current.triage) for names in runs)
        return replace(self, stored_as={new: old for each in moved for old, new in each.items()})

    @property
    def new_exclusions(self) -> list[Exclusion]:
        added = set(self.head.triage.exclusions) - set(self.base.triage.exclusions)
        return [entry for entry in self.current.triage.exclusions if entry in added]

    @property
    def triage(self) -> Triage:
        """An exclusion that was widened counts as it was."""
        triage, new = self.current.triage, self.new_exclusions
        kept = [entry for entry in triage.exclusions if entry not in new]
        kept += [e for e in self.base.triage.exclusions if new and e not in triage.exclusions]
        return replace(triage, exclusions=tuple(kept))

    @property
    def limits(self) -> Mapping[str, float]:
        """The checkout's, with each entry that the commits touched as it was in the base."""
        base, head, current = self.base.limits, self.head.limits, self.current.limits
        if list(base.items()) == list(head.items()):
            return current
        chosen = {
            glob: (base if head.get(glob) == current.get(glob) else current).get(glob)
            for glob in {**base, **current}
        }
        return {glob: limit for glob, limit in chosen.items() if limit is not None}

    @cached_property
    def _earlier(self) -> Triage:
        """The base's mutes, and the checkout's renames without those that the commits add."""
        added = self.head.triage.renamed.items() - self.base.triage.renamed.items()
        kept = dict(entry for entry in self.current.triage.renamed.items() if entry not in added)
        return Triage(kept, mutes=self.base.triage.mutes)

    def _earlier_names(self, name: str) -> list[str]:
        return self._earlier.all_names(self._earlier.current_name(self.stored_as.get(name, name)))

    @property
    def _readings(self) -> list[tuple[Mapping[str, float], Names]]:
        """The checkout's limits and names; then those without the commits' edits, if any."""
        triage, limits = self.current.triage, self.current.limits
        alike = list(self.limits.items()) == list(limits.items())
        if alike and not (limits and self._earlier.renamed != triage.renamed):
            return [(limits, triage.all_names)]
        return [(limits, triage.all_names), (self.limits, self._earlier_names)]

    def apply(
        self,
        judge: Callable[[Mapping[str, float], Names], Comparison],
        known: Sequence[KnownChange],
    ) -> Comparison:
        """Compare under these rules. `known` are the entries for the commits between the sides."""
        comparison, *earlier = (judge(*reading) for reading in self._readings)
        rows = list(comparison.rows)
        if earlier:
            # Whichever limit is stricter decides, so one that was tightened counts at once.
            failing = {(r.name, r.metric): r for r in earlier[0].rows if r.fails}
            rows = [
                self._over_old_limit(failing[key])
                if not row.fails and (key := (row.name, row.metric)) in failing
                else row
                for row in rows
            ]
        rows = [self._triaged(row, known) for row in rows]
        return replace(comparison, rows=tuple(sorted(rows, key=worst_first)))

    def undecided(self, base: Run, head: Run) -> set[tuple[str, str]]:
        """What a pair should go on measuring, under the names that either side may use."""
        triage = self.current.triage
        old, new = (renamed_run(run, triage) for run in (base, head))
        readings = self.with_base([result.name for result in base.results])._readings
        judged = (compare(old, new, limits=limits, names=names) for limits, names in readings)
        keys = (key for each in judged for key in undecided(each.rows))
        return {(each, metric) for name, metric in keys for each in triage.all_names(name)}

    def _over_old_limit(self, row: Row) -> Row:
        base, head = self.base.limits, self.head.limits
        globs = [glob for glob in {**head, **base} if covers([glob], row.name, self.current.triage)]
        glob = next((g for g in globs if base.get(g) != head.get(g)), globs[0] if globs else "*")
        said = self._new_rule(row, table="limits", glob=glob, limit=head.get(glob))
        return replace(row, notes=(said, *row.notes))

    def _new_rule(self, row: Row, **rule: object) -> Note:
        if (name := self._earlier_names(row.name)[0]) != row.name:
            rule = {"table": "renamed", "glob": name}
        return note(NoteKind.NEW_RULE, **rule)

    def _triaged(self, row: Row, known: Sequence[KnownChange]) -> Row:
        if not (row.fails or row.notable):
            return row
        triage = self.current.triage
        notes = [
            note(NoteKind.KNOWN, commit=entry.commit, reason=entry.reason)
            for entry in known
            if covers(entry.benchmarks, row.name, triage)
        ]
        if mute := mute_of(row.name, triage):
            was = mute_of(self._earlier_names(row.name)[0], self._earlier)
            now = mute_of(row.name, replace(triage, mutes=self.head.triage.mutes))
            if now and not was:
                notes.append(self._new_rule(row, table="mute", glob=", ".join(now.benchmarks)))
            else:
                notes.append(note(NoteKind.MUTED, reason=mute.reason))
                row = replace(row, accepted=row.fails, notable=False)
        return replace(row, notes=(*notes, *row.notes))


def _config_at(project: Project, commit: str) -> Config:
    """A file that cannot be read gives no rules."""
    files = project.require_repo("a comparison").read_files(commit, project.root / FILE_NAME)
    with suppress(PerftrackError):
        return parse_config(next(iter(files.values()), b""))
    return Config()
