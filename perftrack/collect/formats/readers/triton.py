"""What Triton's `perf_report` prints: a plot's name, then a table that pandas has aligned.

Its CSV files are ordinary wide tables, which the reader of CSV takes.
"""

import re
from collections.abc import Iterator

from perftrack.collect.formats.parsing.builders import RunBuilder, with_params
from perftrack.collect.formats.parsing.numbers import canonical_number, parse_value
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.parsing.table_columns import choose_keys, classify, label_of
from perftrack.model import Run
from perftrack.units import parse_unit

_SIGN = re.compile(r":[ \t]*+\n[^\n:]{2,2000}+\n[ \t]*+0[ \t][^\n]{0,2000}?(?:\d\.\d|NaN)")
_ROW = re.compile(r"[ \t]*+(?:\d++|\.\.\.?)(?:[ \t]|$)")
_WORD = re.compile(r"\S++")
# Since version 3.5 the label of the plot's y axis follows each line's name, in brackets.
_Y_LABEL = re.compile(r" \(((?:[^()]|\([^()]*+\))*+)\)$")
_UNIT = re.compile(r"[^\s()\[\],]++(?=[)\]]?$)")
_MOST_ROWS = 100_000


def recognises(block: str) -> bool:
    return bool(_SIGN.search(block))


def read_text(source: Source) -> list[Run]:
    results = RunBuilder(source)
    for plot, heading, lines in _tables(source):
        rows = [line for line in lines if not line.lstrip().startswith(".")]
        if len(rows) < len(lines) or " ... " in heading or heading.endswith("\\"):
            source.warn(
                f"pandas shortened the table {plot[:60]!r}; the CSV of `save_path` is whole"
            )
        if table := _cells(heading.removesuffix("\\"), rows):
            _take(plot, table[0], table[1:], results)
        else:
            source.warn(f"the columns of the table {plot[:60]!r} cannot be told apart")
    return results.runs()


def _tables(source: Source) -> Iterator[tuple[str, str, list[str]]]:
    title = heading = ""
    rows: list[str] = []
    for line in source.lines():
        line = line.rstrip()[:10_000]
        opens = title.endswith(":") and line.split()[:1] == ["0"]
        if (opens or (rows and _ROW.match(line))) and len(rows) < _MOST_ROWS:
            source.claim()
            rows += [] if source.truncated() and len(line) != len(heading) else [line]
            continue
        if rows:
            yield title[:-1].strip(), heading, rows
            heading, rows = "", []
        title, heading = heading, line
    if rows:
        yield title[:-1].strip(), heading, rows


def _cells(heading: str, rows: list[str]) -> list[list[str]]:
    """Headings and cells may hold spaces, but each column ends at one place in every line."""
    if not rows:
        return []
    ends = [{word.end() for word in _WORD.finditer(line)} for line in (heading, *rows)]
    edges = sorted(set.intersection(*ends))
    if edges and edges[-1] == len(heading.rstrip()) == len(rows[0]):
        rows = [_ROW.sub(lambda index: " " * len(index[0]), row, count=1) for row in rows]
        spans = list(zip([0, *edges], edges, strict=False))
        table = [[line[a:b].strip() for a, b in spans] for line in (heading, *rows)]
        if all(" " not in row[-1] for row in table[1:]):
            return table
    # The alignment was lost on the way.
    cells = [row.split()[1:] for row in rows]
    for names in (
        re.split(r"\s{2,}|\t", heading.strip()),
        re.split(r"\s++(?!\()", heading.strip()),
    ):
        if all(len(row) == len(names) for row in cells):
            return [names, *cells]
    return []


def _take(plot: str, header: list[str], rows: list[list[str]], results: RunBuilder) -> None:
    options = results.source.options
    y_label = _Y_LABEL.search(header[-1])
    named = _UNIT.search(y_label[1]) if y_label else None
    unit = named[0] if named and parse_unit(named[0]).better else ""
    lines = [i for i, heading in enumerate(header) if y_label and heading.endswith(y_label[0])]
    # Brackets after one name alone may be part of it, as in `Torch (jit)`.
    if y_label and (unit or len(lines) > 1) and lines == list(range(lines[0], len(header))):
        keys = list(range(lines[0]))
        header = [heading.removesuffix(y_label[0]) for heading in header]
    else:
        columns = classify(header, rows, True, options.keys)
        lines = [m.index for m in columns.measures if header[m.index] != "..."]
        keys = choose_keys(header, rows, columns, options.keys)[0] if lines else []
        keys = sorted(
            {*keys, *columns.roles.values()} - {i for i, h in enumerate(header) if h == "..."}
        )
    units = {index: _own_unit(header[index]) or unit or options.unit or "" for index in lines}
    if not all(units.values()):
        results.source.warn(
            f"the table {plot[:60]!r} was left out, as it does not say what it measures; "
            "give the unit with --unit"
        )
        return
    for row in rows:
        params = {label_of(header[index]): canonical_number(row[index], None) for index in keys}
        for index in lines:
            entry = results.new_entry(f"{with_params(plot, params)}/{header[index]}".lstrip("/"))
            entry.facts["params"] = params
            entry.set_value(parse_value(row[index]), units[index])


def _own_unit(heading: str) -> str:
    """The unit that a script has put in a line's own name, as in `cuBLAS (ms)`."""
    found = _Y_LABEL.search(heading)
    return found[1] if found and parse_unit(found[1]).better else ""
