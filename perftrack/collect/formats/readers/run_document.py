"""perftrack's own run documents: one, or a list of them as `show --json` and `export` write."""

from dataclasses import replace
from typing import Any

from perftrack.collect.formats.parsing.json_node import JsonError, JsonNode
from perftrack.collect.formats.parsing.source import Source
from perftrack.document import FORMAT, VERSION, from_document, run_id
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
        raise JsonError(str(error), _culprit(node, str(error)).steps) from None
    # With an id it is a finished run, which a folder never merges with another.
    return replace(run, id=run_id(run))


def _culprit(node: JsonNode, message: str) -> JsonNode:
    """The part of a document that an error is about."""
    if not isinstance(node.value, dict):
        return node
    if message.startswith(("result ", "results[")):
        for result in node["results"]:
            try:
                from_document({"format": FORMAT, "version": VERSION, "results": [result.value]})
            except PerftrackError:
                return result
    return node[message.split()[0].split(".")[0]]
