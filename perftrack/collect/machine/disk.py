"""Telling a full disk from a broken benchmark. A stored failure would blame the commit for ever."""

import errno
import os
import tempfile

from perftrack.errors import PerftrackError

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


def stop_if_full(message: str = "") -> None:
    """Raise if a child's output may have been cut off, or its `message` blames the disk."""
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
