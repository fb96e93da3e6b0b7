"""What perftrack.toml says of a history: renames, exclusions, known changes and mutes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from perftrack.model import COLD_SUFFIX


@dataclass(frozen=True)
class Exclusion:
    """One run, or the runs of some commits."""

    run: str | None  # an id, or the start of one
    commits: str | None  # one revision, or A..B as git reads it
    testbed: str | None
    reason: str = field(compare=False)


@dataclass(frozen=True)
class KnownChange:
    commit: str
    benchmarks: tuple[str, ...]  # GLOBs
    reason: str


@dataclass(frozen=True)
class Mute:
    benchmarks: tuple[str, ...]  # GLOBs
    reason: str
    until: date | None = None  # its last day

    @property
    def expired(self) -> bool:
        return self.until is not None and self.until < date.today()


@dataclass(frozen=True)
class Triage:
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Old name to new. Both may end in `*`, and are then prefixes."""
    exclusions: tuple[Exclusion, ...] = ()
    known: tuple[KnownChange, ...] = ()
    mutes: tuple[Mute, ...] = ()

    def current_name(self, name: str) -> str:
        return next((new for _, new in reversed(self.renames_of(name))), name)

    def renames_of(self, name: str) -> list[tuple[str, str]]:
        """The entries that apply to a name in turn, each with the name that it gives."""
        applied: dict[str, str] = {}
        while found := {
            old: moved
            for old, new in self.renamed.items()
            if old not in applied and (moved := _moved(name, old, new))
        }:
            old = max(found, key=lambda old: (not old.endswith("*"), len(old)))
            name = applied[old] = found[old]
        return list(applied.items())

    def all_names(self, name: str) -> list[str]:
        """A benchmark's current name, and those that it had before."""
        names = [name]
        for _ in self.renamed:
            earlier = (
                _replaced(each, new, old) for each in names for old, new in self.renamed.items()
            )
            more = [n for n in earlier if n and n not in names and self.current_name(n) == name]
            if not more:
                break
            names += dict.fromkeys(more)
        return names

    def with_old_names(self, globs: Sequence[str]) -> tuple[str, ...]:
        """GLOBs that select the same benchmarks in commits from before their renames."""
        return tuple(dict.fromkeys(name for glob in globs for name in self.all_names(glob)))


def _moved(name: str, old: str, new: str) -> str | None:
    """`a/*` to `a/b/*` leaves alone what is in `a/b/` already."""
    deeper = old.endswith("*") and new.startswith(old[:-1]) and name.startswith(new[:-1])
    return None if deeper else _replaced(name, old, new)


def _replaced(name: str, old: str, new: str) -> str | None:
    if old.endswith("*"):
        return new[:-1] + name[len(old) - 1 :] if name.startswith(old[:-1]) else None
    return new + name[len(old) :] if name in (old, old + COLD_SUFFIX) else None
