"""An input as a stream of lines: decompressed, decoded and checked against the limits."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import IO

from perftrack.collect.decoding import encoding_of
from perftrack.collect.formats.options import MAX_BYTES, MAX_JSON_BYTES, MAX_LINE, ReadOptions
from perftrack.collect.formats.parsing.cleaning import clean
from perftrack.errors import PerftrackError
from perftrack.limits import check_json

_CHUNK = 1 << 18
# A micro sign in a file that mixes UTF-8 and Windows-1252. Losing it would turn µs into s.
_GARBLED_MICRO = re.compile(r"(?<![^\W\d_])(?:Î¼|\ufffd)(?=s)")
_FIGURE = re.compile(
    r"(?:\d|\b(?:nan|inf)) ?(?:[mnuµμ]?s|m?secs?|\w{0,5}seconds?)\b"
    r"|[:=] *+[\d.]++ ?(?:\w{1,8}/s(?:ec)?|[GT]FLOPS|[qf]ps)\b"
)
_EXPORT = re.compile(r'\s*+\[?\s*+\{\s*+"format"\s*+:\s*+"perftrack-run"')
_HTML = re.compile(r"\s*+<(?:!doctype html|html)", re.IGNORECASE)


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
        self.unread: set[int] = set()  # lines with a figure that no reader took
        self._claimed = bytearray()  # for each line, whether a harness's reader has taken it
        self._stream = stream
        self._cache: list[tuple[str, str]] = []
        stream.seek(0)
        self._gzipped = stream.read(2) == b"\x1f\x8b"
        self.size = self._measure()
        # A log may be plain ASCII for megabytes before the character that shows its encoding.
        telling = dropwhile(bytes.isascii, islice(self._chunks(), MAX_BYTES // _CHUNK))
        sample = b"".join(islice(telling, 2)) or next(self._chunks(), b"")
        self._encoding = encoding_of(sample)
        self.head = next(self.decoded(), "")[:65536]
        # An export is read one run at a time, so it alone may be of any size.
        self.is_export = options.format in (None, "perftrack") and is_export(self.head)
        if self.size > MAX_BYTES and not self.is_export:
            raise PerftrackError(too_large(" once decompressed" if self._gzipped else ""))
        self._markup = label.endswith((".html", ".htm")) or bool(_HTML.match(self.head))

    def warn(self, message: str) -> None:
        if len(self.warnings) < 100:
            self.warnings[message] = None

    def leave_unread(self) -> None:
        """Note that the line last read has a figure that is in no result."""
        if len(self.unread) < 100_000 and not self.truncated():
            self.unread.add(self.line)

    def skip(self, text: str) -> None:
        """Pass over some text of the line last read, and note it if it has a time or a rate."""
        if _FIGURE.search(text):
            self.leave_unread()

    def warn_of_unread(self) -> None:
        if lines := sorted(self.unread):
            listed = ", ".join(map(str, lines[:5])) + (" and more" if lines[5:] else "")
            where = f"lines {listed} have figures" if lines[1:] else f"line {listed} has a figure"
            self.warn(
                f"{where} that could not be read; a [[pattern]] in perftrack.toml can say how"
            )

    def claim(self) -> None:
        """Keep the reader of labelled times off the line last read."""
        self._claimed += bytes(max(self.line + 1 - len(self._claimed), 0))
        self._claimed[self.line] = True

    def is_claimed(self) -> bool:
        return self.line < len(self._claimed) and bool(self._claimed[self.line])

    def block_pairs(self) -> Iterable[tuple[str, str]]:
        """Blocks of whole lines, as written and cleaned. A carriage return ends a line too."""
        if self.size > _CHUNK:
            return ((block, clean(block, self._markup)) for block in self._blocks())
        if not self._cache:
            text = "".join(self._blocks())
            self._cache = [(text, clean(text, self._markup))]
        return self._cache

    def blocks(self) -> Iterator[str]:
        return (cleaned for _, cleaned in self.block_pairs())

    def lines(self) -> Iterator[str]:
        number = 0
        for block in self.blocks():
            lines = block.split("\n")
            lines.pop()
            for self.line, line in enumerate(lines, number + 1):
                yield line
            number += len(lines)

    def text(self) -> str:
        """The whole input, for a format that cannot be streamed."""
        if self.size > MAX_JSON_BYTES:
            raise PerftrackError(f"the JSON is larger than the limit of {MAX_JSON_BYTES >> 20} MiB")
        return "".join(self.decoded())

    def json_text(self) -> str:
        check_json(text := self.text())
        return text

    def truncated(self) -> bool:
        """Whether the line last read ends the input without a line end."""
        return self.line == self.unterminated

    def _measure(self) -> int:
        """The size, though only a little past the limit is decompressed."""
        if self._gzipped:
            return sum(map(len, islice(self._chunks(), MAX_BYTES // _CHUNK + 1)))
        return self._stream.seek(0, io.SEEK_END)

    def _chunks(self) -> Iterator[bytes]:
        self._stream.seek(0)
        if not self._gzipped:
            yield from iter(lambda: self._stream.read(_CHUNK), b"")
            return
        chunk = bytearray()
        try:
            with gzip.GzipFile(fileobj=self._stream, mode="rb") as stream:
                # `read` would drop what it had already decompressed when the data breaks off.
                while piece := stream.read1(_CHUNK - len(chunk)):
                    chunk += piece
                    if len(chunk) == _CHUNK:
                        yield bytes(chunk)
                        chunk.clear()
        except EOFError:
            self.warn("the gzip data is truncated; what is whole was read")
        except (gzip.BadGzipFile, zlib.error) as error:
            raise PerftrackError(f"the gzip data is damaged: {error}") from None
        yield bytes(chunk)

    def decoded(self) -> Iterator[str]:
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(self._encoding)("replace"), translate=True
        )
        for chunk in self._chunks():
            text = decoder.decode(chunk.replace(b"\r\r\n", b"\r\n"))
            yield _GARBLED_MICRO.sub("µ", text) if "Î" in text or "\ufffd" in text else text
        yield decoder.decode(b"", final=True)

    def _blocks(self) -> Iterator[str]:
        unfinished: list[str] = []
        held = count = 0
        for text in self.decoded():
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


def is_export(head: str) -> bool:
    return _EXPORT.match(head) is not None


def too_large(when: str = "") -> str:
    return f"the input is larger than the limit of {MAX_BYTES >> 30} GiB{when}; split it"
