"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "note", "warning", "error"]


@dataclass(frozen=True)
class Diagnosis:
    """An error stops `run`, a warning may distort its results, and a note is only information."""

    topic: str
    text: str
    level: Level = "ok"
    remedy: str = ""
