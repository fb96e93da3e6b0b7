"""What one side measures: the code, the benchmarks that run it, and the interpreter."""

import sys
from dataclasses import dataclass
from pathlib import Path

from perftrack.collect.worker.functions import INSTALLED_SUITE, suite_files
from perftrack.config import FILE_NAME, Config


@dataclass(frozen=True)
class Checkout:
    root: Path
    """The code to measure. Builds, commands and workers start here."""
    home: Path
    """The user's own checkout: `root` is that, or a temporary worktree of it."""
    config: Config
    commit: str | None
    branch: str | None = None
    uncommitted: tuple[str, ...] = ()
    fault: str | None = None
    """Why its configuration could not be read."""
    benchmarks_from: Path | None = None
    """The checkout that `config` and the benchmarks come from, if that is not `root`."""
    python: str = sys.executable
    """The interpreter of workers."""

    @property
    def benchmarks_root(self) -> Path:
        return self.benchmarks_from or self.root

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
