"""Tables for the terminal. Users' text goes in as `Text`, so Rich reads no markup in it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from perftrack.report import wording

STYLES = {
    "broken": "bold red",
    "regressed": "bold red",
    "inconclusive": "yellow",
    "improved": "green",
    "fixed": "green",
    "bad": "bold red",
    "unsure": "bold yellow",
    "good": "bold green",
}
_PIPE_WIDTH = 2000


def console() -> Console:
    """A log or a pipe has no width, so nothing is folded there and a name can be searched for."""
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    return Console(width=width, highlight=False, markup=False, emoji=False)


def line(out: Console, text: str, style: str = "", indent: int = 0) -> None:
    shown = Text(wording.visible(text), style)
    if out.is_terminal and indent:
        out.print(Padding(shown, (0, 0, 0, indent), expand=False))
    else:
        margin = " " * indent
        out.print(Text(margin + shown.plain.replace("\n", "\n" + margin), style), soft_wrap=True)


def table(
    out: Console, headers: Sequence[str], rows: Iterable[Sequence[str | Text]], left: Sequence[int]
) -> None:
    """Columns that are empty throughout are left out. `left` lists those that hold words."""
    cells = [[Text(wording.one_line(c)) if isinstance(c, str) else c for c in r] for r in rows]
    kept = [i for i in range(len(headers)) if any(r[i].plain not in ("", "–") for r in cells)]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index in kept:
        words = index in left
        header = Text(headers[index])
        justify = "left" if words else "right"
        grid.add_column(header, justify=justify, overflow="fold", no_wrap=not words)  # type: ignore[arg-type]
    for row in cells:
        grid.add_row(*(row[index] for index in kept))
    if cells:
        out.print(grid)
