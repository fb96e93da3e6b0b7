"""Remember the results of pure functions, such as the steps in a window of values."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from perftrack.analysis.noise import Floats

Records = Sequence[Sequence[Any]]


class Memo:
    """A result is found by its arguments' content, so it can never be out of date.

    Results are rows of plain values, which JSON keeps exactly.
    """

    def __init__(self, known: Mapping[str, Records] | None = None) -> None:
        self.known = known or {}
        self.used: dict[str, Records] = {}

    def __call__(self, function: Callable[..., Records], values: Floats, *more: object) -> Records:
        name = f"{function.__name__}{more}"
        return self.by_key(name.encode() + values.tobytes(), lambda: function(values, *more))

    def by_key(self, content: bytes, compute: Callable[[], Records]) -> Records:
        """`content` must hold all that the result depends on."""
        key = hashlib.blake2b(content, digest_size=12).hexdigest()
        if key not in self.used:
            self.used[key] = self.known[key] if key in self.known else compute()
        return self.used[key]
