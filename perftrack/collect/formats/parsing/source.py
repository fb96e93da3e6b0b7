"""An input as a stream of lines: decompressed, decoded and checked against the limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from perftrack.collect.formats.options import MAX_BYTES, MAX_JSON_BYTES, MAX_LINE, ReadOptions
from perftrack.collect.formats.parsing.cleaning import clean
from perftrack.errors import PerftrackError

_CHUNK = 1 << 18
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_HTML = re.compile(r"\s*+<(?:!doctype html|html)", re.IGNORECASE)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """Bytes that are not UTF-8 most often come from a spreadsheet or a Windows console."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("perftrack-1252", _as_windows_1252)


class Source:
    """An input that can be read from its start many times, by one iterator at a time."""

    def __init__(
        self, stream: IO[bytes], label: str, options: ReadOptions, path: Path | None = None
    ) -> None:
        self.label = label
        self.options = options
        self.path = path
        self.line = 0  # the number of the line last read, for messages
        self.unterminated = 0  # the number of the last line, once it is seen to have no line end
        self.warnings: dict[str, None] = {}
        self._stream = stream
        self._cache: dict[bool, str] = {}
        stream.seek(0)
        self._gzipped = stream.read(2) == b"\x1f\x8b"
        self.size = self._measure()
        first = next(self._chunks(), b"")
        self._encoding = _encoding(first)
        self.head = next(self._decoded(), "")[:65536]
        self._markup = label.endswith((".html", ".htm")) or bool(_HTML.match(self.head))

    def warn(self, message: str) -> None:
        if len(self.warnings) < 100:
            self.warnings[message] = None

    def blocks(self, cleaned: bool = True) -> Iterator[str]:
        """Blocks of whole lines, each with its line end. A carriage return ends a line too."""
        if self.size > _CHUNK:
            blocks = self._blocks()
            yield from (clean(block, self._markup) for block in blocks) if cleaned else blocks
            return
        if cleaned not in self._cache:
            text = "".join(self._blocks())
            self._cache[cleaned] = clean(text, self._markup) if cleaned else text
        yield self._cache[cleaned]

    def lines(self, cleaned: bool = True) -> Iterator[str]:
        number = 0
        for block in self.blocks(cleaned):
            lines = block.split("\n")
            lines.pop()
            for self.line, line in enumerate(lines, number + 1):
                yield line
            number += len(lines)

    def text(self) -> str:
        """The whole input, for a format that cannot be streamed."""
        if self.size > MAX_JSON_BYTES:
            raise PerftrackError(f"the JSON is larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
        return "".join(self._decoded())

    def truncated(self) -> bool:
        """Whether the line last read ends the input without a line end."""
        return self.line == self.unterminated

    def _measure(self) -> int:
        size = 0
        if self._gzipped:
            for chunk in self._chunks():
                if (size := size + len(chunk)) > MAX_BYTES:
                    break
        else:
            size = self._stream.seek(0, io.SEEK_END)
        if size > MAX_BYTES:
            raise PerftrackError(too_large(" once decompressed" if self._gzipped else ""))
        return size

    def _chunks(self) -> Iterator[bytes]:
        self._stream.seek(0)
        if not self._gzipped:
            yield from iter(lambda: self._stream.read(_CHUNK), b"")
            return
        pieces: list[bytes] = []
        held = 0
        try:
            with gzip.GzipFile(fileobj=self._stream, mode="rb") as stream:
                # `read` would drop what it had already decompressed when the data breaks off.
                while piece := stream.read1(_CHUNK):
                    pieces.append(piece)
                    if (held := held + len(piece)) >= _CHUNK:
                        yield b"".join(pieces)
                        pieces, held = [], 0
        except EOFError:
            self.warn("the gzip data is truncated; what is whole was read")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise PerftrackError(f"the gzip data is damaged: {error}") from None
        yield b"".join(pieces)

    def _decoded(self) -> Iterator[str]:
        errors = "perftrack-1252" if self._encoding == "utf-8-sig" else "replace"
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)(errors), translate=True
        )
        for chunk in self._chunks():
            yield decoder.decode(chunk.replace(b"\r\r\n", b"\r\n"))
        yield decoder.decode(b"", final=True)

    def _blocks(self) -> Iterator[str]:
        unfinished: list[str] = []
        held = count = 0
        for text in self._decoded():
            whole, line_end, rest = text.rpartition("\n")
            if held + (text.index("\n") if line_end else len(text)) > MAX_LINE:
                self.line = count + 1
                raise PerftrackError(f"the line is longer than the limit of {MAX_LINE >> 20} MiB")
            if line_end:
                count += whole.count("\n") + 1
                yield "".join([*unfinished, whole, "\n"])
                unfinished, held = [], 0
            unfinished.append(rest)
            held += len(rest)
        last = "".join(unfinished).rstrip("\x1a") + "\n"
        if clean(last, markup=False).strip():  # a last reset of the colours is no line
            self.unterminated = 0 if self.options.whole else count + 1
            yield last


def too_large(when: str = "") -> str:
    return f"the input is larger than the limit of {MAX_BYTES >> 30} GiB{when}; split it"


def _encoding(start: bytes) -> str:
    for mark, encoding in _BOMS:
        if start.startswith(mark):
            return encoding
    even, odd = start[0:200:2], start[1:200:2]
    if odd.count(0) > len(odd) / 2 and 0 not in even:
        return "utf-16-le"
    if even.count(0) > len(even) / 2 and 0 not in odd:
        return "utf-16-be"
    return "utf-8-sig"
