"""Type-checked access to parsed JSON, so that an error can name the value and its line."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from perftrack.collect.formats.options import ReadOptions
from perftrack.collect.formats.parsing.source import Source
from perftrack.document import MAX_DEPTH, JsonError, JsonPath, are_plain_times, plain
from perftrack.errors import PerftrackError
from perftrack.limits import check_json

_DECODER = json.JSONDecoder(strict=False)
_SPACE = re.compile(r"[\s,:]*+")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"')
_BRACKETS = bytes.maketrans(b"{}", b"[]")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_DEPTH} levels"


class JsonNode:
    """A JSON value and its path. A key that is absent gives a node that holds None."""

    __slots__ = ("steps", "value")

    def __init__(self, value: Any, steps: JsonPath = ()) -> None:
        self.value = value
        self.steps = steps

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str | int) -> JsonNode:
        if self.value is None:
            return JsonNode(None, (*self.steps, key))
        if isinstance(key, int):
            items = self._expect(list, "a list")
            return JsonNode(items[key] if key < len(items) else None, (*self.steps, key))
        return JsonNode(self._expect(dict, "an object").get(key), (*self.steps, key))

    def __iter__(self) -> Iterator[JsonNode]:
        items = () if self.value is None else self._expect(list, "a list")
        return (JsonNode(item, (*self.steps, index)) for index, item in enumerate(items))

    def items(self) -> Iterator[tuple[str, JsonNode]]:
        items = {} if self.value is None else self._expect(dict, "an object")
        return ((plain(key), JsonNode(item, (*self.steps, key))) for key, item in items.items())

    def text(self, default: str | None = None) -> str:
        if self.value is None and default is not None:
            return default
        if type(self.value) in (int, float):
            return str(self.value)
        return str(plain(self._expect(str, "text")))

    def number(self) -> float:
        """A finite number, which some writers put in quotes."""
        if (number := self.finite()) is None:
            raise self.invalid("a number")
        return number

    def finite(self) -> float | None:
        """A finite number, or None for anything else. For optional fields."""
        if type(self.value) not in (float, int, str):
            return None
        try:
            number = float(self.value)
        except (ValueError, OverflowError):
            return None
        return number if math.isfinite(number) else None

    def measured(self) -> float:
        """A result's value. Anything but a finite number gives NaN, which costs one result."""
        return math.nan if (number := self.finite()) is None else number

    def time(self) -> float:
        if (number := self.number()) < 0:
            raise self.invalid("0 or more")
        return number

    def times(self) -> list[float]:
        values = self.value
        if are_plain_times(values):
            return list(values)
        return [item.time() for item in self]

    def fields(self, *keys: str) -> dict[str, Any]:
        """The object's fields that are not null, or only `keys`, in a form that can be stored."""
        found = {} if self.value is None else self._expect(dict, "an object")
        kept = {key: found[key] for key in keys or found if found.get(key) is not None}
        return dict(plain(kept))

    def invalid(self, expected: str) -> JsonError:
        place = "".join(f"[{s}]" if isinstance(s, int) else f".{s[:80]}" for s in self.steps)
        found = "missing" if self.value is None else json.dumps(self.value)[:60]
        message = f"{place.lstrip('.') or 'the JSON'} must be {expected}, but is {found}"
        return JsonError(message, self.steps)

    def _expect(self, kind: type, expected: str) -> Any:
        if not isinstance(self.value, kind):
            raise self.invalid(expected)
        return self.value


def parse(text: str, start: int = 0) -> tuple[Any, int]:
    """The JSON value at a position, and where it ends. Bad syntax raises JSONDecodeError."""
    if not start:  # one line of a log; a whole file's text was checked when it was read
        check_json(text)
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise PerftrackError(_TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise json.JSONDecodeError("a number has thousands of digits", text, start) from None
    span = text[start:end]
    bare = _STRING.sub("", span) if "\\" in span else "".join(span.split('"')[::2])
    brackets = bare.encode().translate(_BRACKETS, _NOT_BRACKETS)
    for _ in range(MAX_DEPTH):
        if not (brackets := brackets.replace(b"[]", b"")):
            return value, end
    raise PerftrackError(_TOO_DEEP)


def broken_json(error: json.JSONDecodeError) -> PerftrackError:
    cut = not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated")
    cause = "it is truncated" if cut else f"{error.msg.lower()} (column {error.colno})"
    return PerftrackError(f"the JSON is broken: {cause}")


def read_sibling(path: Path | None, name: str) -> JsonNode:
    """The JSON file of that name in the same folder, or nothing if it is not there."""
    if path is None or not (file := path.parent / name).is_file():
        return JsonNode(None)
    try:
        with file.open("rb") as stream:
            return JsonNode(parse(Source(stream, name, ReadOptions()).json_text().lstrip())[0])
    except json.JSONDecodeError as error:
        raise PerftrackError(f"{name} is broken at its line {error.lineno}") from None


def line_of(text: str, start: int, steps: JsonPath) -> int:
    """The line number of the value at a path, or of its nearest ancestor that exists."""
    position = start
    for step in steps:
        if (found := _child(text, position, step)) is None:
            break
        position = found
    return text.count("\n", 0, position) + 1


def _child(text: str, position: int, step: str | int) -> int | None:
    opening, index = text[position], 0
    if opening not in "[{":
        return None
    position = _skip(text, position + 1)
    while text[position] not in "]}":
        key: str | int = index
        if opening == "{":
            key, position = _DECODER.raw_decode(text, position)
            position = _skip(text, position)
        if key == step:
            return position
        position = _skip(text, _DECODER.raw_decode(text, position)[1])
        index += 1
    return None


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
