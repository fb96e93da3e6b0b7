"""The cache's folders, and telling a full disk from a broken benchmark."""

import errno
import os
import tempfile
from pathlib import Path

from perftrack.errors import PerftrackError
from perftrack.kernels.cache import _folder

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


def cache_folder(name: str) -> Path:
    """Beside the compiled kernels, whose code cannot import this: the suite can be copied."""
    folder = _folder(os.environ.get("PERFTRACK_CACHE")).resolve() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def stop_if_full(message: str = "") -> None:
    """Raise if a child's output may have been cut off, or its `message` blames the disk.

    A stored failure would blame the commit for ever.
    """
    full = any(os.strerror(code) in message for code in _NO_SPACE)
    try:
        with tempfile.TemporaryFile(buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        full |= error.errno in _NO_SPACE
    if full:
        raise PerftrackError(
            f"the disk is full; free some space for the checkout and in {tempfile.gettempdir()}"
        )
