"""perftrack's own run documents: one, or a list of them as `show --json` and `export` write."""

from dataclasses import replace
from typing import Any

from perftrack.collect.formats.parsing.json_node import JsonNode
from perftrack.collect.formats.parsing.source import Source
from perftrack.document import FORMAT, JsonError, from_document, run_id
from perftrack.errors import PerftrackError
from perftrack.model import Run


def accepts(data: Any) -> bool:
    if data == []:  # the export of an empty store
        return True
    first = data[0] if isinstance(data, list) else data
    return isinstance(first, dict) and first.get("format") == FORMAT


def read_json(root: JsonNode, source: Source) -> list[Run]:
    return [_run(node) for node in (root if isinstance(root.value, list) else [root])]


def _run(node: JsonNode) -> Run:
    try:
        run = from_document(node.value)
    except PerftrackError as error:
        raise JsonError(str(error), (*node.steps, *getattr(error, "steps", ()))) from None
    # With an id it is a finished run, which a folder never merges with another.
    return replace(run, id=run_id(run))
