"""Open a file, a pipe or a command's output, and read it into runs."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from perftrack.collect.formats.detection import locating_errors, read_source
from perftrack.collect.formats.options import MAX_BYTES, ReadOptions
from perftrack.collect.formats.parsing import mail
from perftrack.collect.formats.parsing.source import Source
from perftrack.collect.formats.readers import patch, run_document
from perftrack.errors import PerftrackError
from perftrack.model import Run

_LARGEST_PARSED_WHOLE = 8 << 20  # bytes of an export


@contextmanager
def open_file(path: Path, label: str, options: ReadOptions) -> Iterator[Source]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise PerftrackError(f"cannot read {label}: {error.strerror}") from None
    with stream:
        if path.is_file():
            yield open_stream(stream, label, options, path)
        else:
            with open_pipe(stream, label, options) as source:
                yield source


@contextmanager
def open_pipe(pipe: IO[bytes], label: str, options: ReadOptions) -> Iterator[Source]:
    """A pipe can be read only once, so it is copied to a temporary file first."""
    with tempfile.SpooledTemporaryFile(8 << 20) as copy:
        checked = False
        while chunk := pipe.read(1 << 20):
            copy.write(chunk)
            if copy.tell() > MAX_BYTES and not checked:
                checked = bool(open_stream(copy, label, options))  # refuses all but an export
                copy.seek(0, io.SEEK_END)
        yield open_stream(copy, label, options)


def open_stream(
    stream: IO[bytes], label: str, options: ReadOptions, path: Path | None = None
) -> Source:
    try:
        source = Source(stream, label, options, path)
        if mail.is_encoded(source.head):
            return Source(io.BytesIO(mail.decoded(source.text())), label, options)
    except PerftrackError as error:
        raise PerftrackError(f"{label}: {error}") from None
    return source


def read_runs(source: Source) -> tuple[Iterable[Run], Sequence[str]]:
    """An input's runs, with its warnings attached, and the names of the text formats read."""
    chosen = source.options.format
    if source.is_export and source.size > _LARGEST_PARSED_WHOLE:
        return _streamed(source), ()
    with locating_errors(source):
        if chosen == "patch" or (chosen is None and patch.is_patch(source)):
            return with_warnings(list(patch.read_sides(source)), source), ["patch"]
        runs, formats = read_source(source)
    return with_warnings(runs, source), formats


def _streamed(source: Source) -> Iterator[Run]:
    with locating_errors(source):
        yield from run_document.stream(source)


def with_warnings(runs: list[Run], source: Source) -> list[Run]:
    source.warn_of_unread()
    return [replace(run, warnings=(*run.warnings, *source.warnings)) for run in runs]
