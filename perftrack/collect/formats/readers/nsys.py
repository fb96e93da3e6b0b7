"""`nsys stats`: summaries as console tables, CSV or JSON, and traces as tables or CSV."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from perftrack.collect.formats.parsing.builders import RunBuilder
from perftrack.collect.formats.parsing.delimited import (
    delimiter_of,
    has_headings,
    headings_of,
    is_blank,
    split_row,
)
from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.numbers import parse_number, parse_value
from perftrack.collect.formats.parsing.source import Source
from perftrack.model import Kernel, Run
from perftrack.units import parse_unit

_HEADING = re.compile(
    r"Time ?\(%\)[\s\",;|]{1,80}+Total Time"
    r"|Start ?\(\w{1,4}\)[\s\",;|]{1,80}+Duration ?\(\w++\)[\s\",;|]{1,80}+CorrId"
    r"|Total Proj Time ?\(|Kern Inst[\s\",;|]{1,80}+Total Time|KAvg \(",
    re.IGNORECASE,
)
_HEADING_WORD = re.compile("total|corrid|kavg")
_COLUMN = re.compile(r"((?:Total Time|Num Calls|[A-Za-z/]++)(?: ?\([^()]{1,8}\))?)")
_SPLIT = re.compile(r"([^()]{1,40}?) ?(?:\((.{1,8})\))?")
_SPELLINGS = {
    "average": "avg",
    "median": "med",
    "minimum": "min",
    "maximum": "max",
    "kernel name": "name",
    "nvtx range": "within",
    # Of a launch, the kernel's own time; of a range, its projection on the GPU.
    **{on + key: key for on in ("k", "proj ") for key in ("avg", "med", "min", "max", "stddev")},
}
_JSON_KEYS = ("Total Time", "Total Proj Time", "KAvg")
_SIGNS = ("(%)", "CorrId", "Proj Time", "Kern Inst", "KAvg")
_SHORTENED = (
    "nsys shortened long names, so kernels that begin alike cannot be told apart; "
    "`nsys stats --format csv` gives them whole"
)
_WORDS = ("name", "operation", "range", "category", "style", "gridxyz", "blockxyz")


def recognises(block: str) -> bool:
    if any(sign in block for sign in _SIGNS) and _HEADING.search(block):
        return True
    return has_headings(block, "time_(%)", "total_time_(ns)") or has_headings(
        block, "corrid", "duration_(ns)"
    )


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    headings: list[str] = []
    delimiter, figures, heading_line = "", 0, ""
    spans: list[tuple[int, int]] = []
    for line in source.lines():
        if _HEADING_WORD.search(line.lower()) and recognises(line):
            delimiter = delimiter_of(line) if re.search("[,;\t|]", line) else ""
            headings = headings_of(line) if delimiter else _COLUMN.findall(line[:1000])
            figures = sum(heading.lower() not in _WORDS for heading in headings)
            heading_line, spans = line, []
        elif not headings:
            continue
        elif not line[:1].isdigit() and is_blank([line]):
            if not (delimiter or spans) and "-  -" in line:
                spans = [dashes.span() for dashes in re.finditer("-++", line[:5000])]
        elif spans and (row := _aligned(heading_line, line, spans)):
            _take(row, ",", results)
        elif delimiter:
            cells = split_row(line, delimiter)
            whole = not source.truncated() or line.count('"') % 2 == 0
            if len(cells) >= len(headings) and whole:
                _take(dict(zip(headings, cells, strict=False)), delimiter, results)
        elif not (spans and source.truncated()) and (row := _by_words(headings, figures, line)):
            _take(row, ",", results)
        elif not line.lstrip()[:1].isdigit():
            headings = []
    return results.runs()


def _aligned(heading_line: str, line: str, spans: list[tuple[int, int]]) -> dict[str, str]:
    """A row by the dashes under its headings, since cells may be empty or hold spaces."""
    if len(spans) < 3 or "".join([line[end : end + 2] for _, end in spans[:-1]]).strip():
        return {}
    figures = (parse_number(line[start:end].rstrip("%")) for start, end in spans[:3])
    if len(line) <= spans[-1][0] or all(figure is None for figure in figures):
        return {}
    spans = [*spans[:-1], (spans[-1][0], len(line) + len(heading_line))]
    return {heading_line[a:b].strip(): " ".join(line[a:b].split()) for a, b in spans}


def _by_words(headings: list[str], figures: int, line: str) -> dict[str, str]:
    """A row whose white space was collapsed. The words after the figures end in the name."""
    cells = line.split(None, figures)
    if len(cells) <= figures or None in (parse_number(c.rstrip("%")) for c in cells[:figures]):
        return {}
    words = cells[-1].split()[1 if "Style" in headings else 0 :]
    return dict(
        zip([*headings[:figures], headings[-1]], [*cells[:-1], " ".join(words)], strict=True)
    )


def accepts(data: Any) -> bool:
    first = data[0] if isinstance(data, list) and data else None
    return isinstance(first, dict) and any(key.startswith(_JSON_KEYS) for key in first)


def read_json(root: JsonNode, source: Source) -> list[Run]:
    results = RunBuilder(source)
    for row in root:
        _take({key: cell.text("") for key, cell in row.items()}, ",", results)
    return results.runs()


@lru_cache(maxsize=16)
def _columns(headings: tuple[str, ...]) -> tuple[list[str], str, str]:
    """Each heading in one spelling, the one that holds the time if any does, and its unit."""
    keys = []
    unit = "ns"  # versions that print no unit in the heading use this one
    for heading in headings:
        found = _SPLIT.fullmatch(heading.replace("_", " ").strip().lower())
        keys.append(_SPELLINGS.get(found[1], found[1]) if found else "")
        if found and found[2] and keys[-1] in ("avg", "duration"):
            unit = found[2]
    centre = next((key for key in ("med", "avg", "duration") if key in keys), "")
    return keys, centre if parse_unit(unit).kind == "time" else "", unit


def _kind(row: Mapping[str, str]) -> str:
    """The prefix of the row's name. Kernels and copies have none."""
    if "num calls" in row or "calls" in row or row.get("category", "").endswith("_API"):
        return "calls/"
    if "total proj time" in row:
        return "gpu ranges/"
    return "ranges/" if "range" in row else ""


def _take(cells: Mapping[str, str], delimiter: str, results: RunBuilder) -> None:
    keys, centre, unit = _columns(tuple(cells))
    row = dict(zip(keys, map(str.strip, cells.values()), strict=True))
    name = row.get("name") or row.get("operation") or row.get("range")
    if not name or not centre:
        return
    value = parse_value(row[centre], delimiter)
    if "…" in name:
        results.source.warn(_SHORTENED)
    if row.get("within"):
        name = f"{row['within']}/{name}"
    if row.get("gridxyz"):
        grid_size, block_size = (", ".join(row.get(k, "").split()) for k in ("gridxyz", "blockxyz"))
        name = f"{name} ({grid_size})x({block_size})"
    kind = _kind(row)
    if centre == "duration":
        entry = results.entry(name)
        entry.add(value, unit)
    else:
        entry = results.new_entry(kind + name)
        spread = {"min": "min", "max": "max", "mean": "avg", "std": "stddev"}
        known = {key: parse_number(row.get(c, ""), delimiter) for key, c in spread.items()}
        entry.set_value(value, unit, spread=known)
        for key in ("instances", "count", "num calls"):
            entry.report(key, parse_number(row.get(key, ""), delimiter))
    if kind in ("", "gpu ranges/"):
        entry.facts["protocol"] = "cuda-nsys"
    if "kernels" not in entry.details and (registers := parse_number(row.get("reg/trd", ""))):
        grid, block = (
            [round(parse_number(row.get(p + a, "")) or 1) for a in "xyz"] for p in ("grd", "blk")
        )
        entry.details["kernels"] = [
            Kernel(name=name, registers=round(registers), grid=grid, block=block)
        ]
