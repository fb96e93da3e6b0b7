"""Standard output and standard error, made safe for a pipe and for a CI log."""

import os
import re
from typing import Any, TextIO

# The runner obeys `::name::` at the start of a line, and the older `##[name]` anywhere in one.
_WORKFLOW_COMMAND = re.compile(r"(?<=[\n\r])([^\S\n\r]*+)::")


class GuardedOutput:
    """A stream whose reader may stop early, as `head` does, without changing the exit status.

    On GitHub Actions it also breaks up workflow commands, which a benchmark's message may hold.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._on_actions = os.environ.get("GITHUB_ACTIONS") == "true"
        self._at_line_start = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(self._inert(text) if self._on_actions else text)
        except BrokenPipeError:
            self._discard_the_rest()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            self._discard_the_rest()

    def _inert(self, text: str) -> str:
        marked = ("\n" if self._at_line_start else ".") + text
        self._at_line_start = not re.split(r"[\n\r]", marked)[-1].strip()
        # JSON reads the escape as `#`, so --json still gives the same data.
        return _WORKFLOW_COMMAND.sub(r"\1\\::", marked)[1:].replace("##[", "#\\u0023[")

    def _discard_the_rest(self) -> None:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self._stream.fileno())
