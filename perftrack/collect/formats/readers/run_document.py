"""perftrack's own run documents: one, or a list of them as `show --json` and `export` write."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from perftrack.collect.formats.options import MAX_BYTES
from perftrack.collect.formats.parsing.json_node import JsonNode, broken_json, line_of, parse
from perftrack.collect.formats.parsing.source import Source, too_large
from perftrack.document import FORMAT, JsonError, check_limits, from_document, run_id
from perftrack.errors import PerftrackError
from perftrack.model import Run

_BETWEEN = re.compile(r"[\s,]*+")
_LEAST_BUFFERED = 4 << 20  # characters


def accepts(data: Any) -> bool:
    if data == []:  # the export of an empty store
        return True
    first = data[0] if isinstance(data, list) else data
    return isinstance(first, dict) and first.get("format") == FORMAT


def read_json(root: JsonNode, source: Source) -> list[Run]:
    listed = isinstance(root.value, list)
    return [_run(node, listed, source) for node in (root if listed else [root])]


def stream(source: Source) -> Iterator[Run]:
    """An export of any size, one document at a time."""
    chunks = source.decoded()
    text = next(chunks)
    listed = text.lstrip().startswith("[")
    position, lines_before = text.index("{"), 0
    while True:
        position = found.end() if (found := _BETWEEN.match(text, position)) else position
        if text.startswith("]", position):
            if (text[position + 1 :] + next(chunks, "")).strip():
                raise PerftrackError("the JSON is broken: more follows its end")
            return
        try:
            data, end = parse(text, position)
        except json.JSONDecodeError as error:
            # Each line of an export is a document, but one that was formatted anew has many.
            cut = "\n" not in text[error.pos :].rstrip()
            if cut and (more := _at_least(chunks, max(len(text) - position, _LEAST_BUFFERED))):
                lines_before += text.count("\n", 0, position)
                text, position = text[position:] + more, 0
                if len(text) > 2 * MAX_BYTES:
                    raise PerftrackError(too_large(" in one run")) from None
                continue
            if position == len(text) and not listed:
                return
            source.line = lines_before + error.lineno
            raise broken_json(error) from None
        try:
            run = _run(JsonNode(data), listed, source)
        except JsonError as error:
            source.line = lines_before + line_of(text, position, error.steps)
            raise
        position = end
        yield run


def _at_least(chunks: Iterator[str], size: int) -> str:
    taken, held = [], 0
    while held < size and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        held += len(chunk)
    return "".join(taken)


def _run(node: JsonNode, listed: bool, source: Source) -> Run:
    try:
        run = from_document(node.value)
        # `export` writes a list, or a file named after each run.
        check_limits(run, node.value, listed or bool(source.path and source.path.stem == run.id))
    except PerftrackError as error:
        raise JsonError(str(error), (*node.steps, *getattr(error, "steps", ()))) from None
    # With an id it is a finished run, which a folder never merges with another.
    return replace(run, id=run_id(run))
