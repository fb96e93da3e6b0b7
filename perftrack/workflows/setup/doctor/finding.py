"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "note", "warning", "error"]


@dataclass(frozen=True)
class Finding:
    """An error stops `run`; a warning bends or hides results; a note is about what is optional."""

    topic: str
    text: str
    level: Level = "ok"
    remedy: str = ""
