"""A folder of code to measure, and what a run of it is filed under."""

from dataclasses import dataclass
from pathlib import Path

from perftrack.collect.worker.discovery import INSTALLED_SUITE, suite_files
from perftrack.config import FILE_NAME, Config


@dataclass(frozen=True)
class Checkout:
    root: Path
    home: Path
    """The user's own checkout: `root` is that, or a temporary worktree of it."""
    config: Config
    commit: str | None
    branch: str | None = None
    uncommitted: tuple[str, ...] = ()
    fault: str | None = None
    """Why its configuration could not be read."""

    @property
    def suite(self) -> Path:
        own = self.config.suite_path
        return INSTALLED_SUITE if own is None else self.root / own

    def fault_for(self, backend: str | None) -> str | None:
        """Why nothing of it can be measured, if that is so."""
        if backend and self.config.suite_path and not suite_files(self.suite, backend):
            return (
                f"{FILE_NAME}: suite_path is {self.config.suite_path!r}, which holds no "
                f"*/bench_{backend}.py; `perftrack init --copy-suite` makes a copy of the suite"
            )
        return self.fault
