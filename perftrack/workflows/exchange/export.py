"""`perftrack export`: write every stored run as a run document."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from perftrack.document import dumps
from perftrack.errors import PerftrackError
from perftrack.store import Store
from perftrack.workflows.files import replacing


def write_list(store: Store, stream: TextIO) -> int:
    """One JSON list, with a document on each line. Gives the number of runs."""
    number = 0
    stream.write("[")
    for number, run in enumerate(store.all_runs(), 1):
        stream.write(("\n" if number == 1 else ",\n") + dumps(run))
    stream.write("\n]\n")
    return number


def export_to(store: Store, path: Path) -> int:
    if path.resolve() == Path(store.name).resolve():
        raise PerftrackError(f"{path} is the store itself; export to another file")
    if not path.is_dir():
        with _replacing(path) as stream:
            return write_list(store, stream)
    number = 0
    for run in store.all_runs():
        with _replacing(path / f"{run.id}.json") as stream:
            stream.write(dumps(run) + "\n")
        number += 1
    return number


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    try:
        with replacing(path) as stream:
            yield stream
    except OSError as error:
        raise PerftrackError(f"cannot write {path}: {error.strerror}") from None
