"""One measurement at a time on a device. The kernel frees a lock when its holder dies."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from perftrack.collect.machine.facts import allowed_cores
from perftrack.collect.machine.gpu import Gpu

# Children inherit it, so a [[command]] that runs perftrack does not wait for its own parent.
_HELD = "_PERFTRACK_HELD_LOCK"


@contextmanager
def device_lock(gpu: Gpu | None, say: Callable[[str], None]) -> Iterator[None]:
    """Hold a GPU, or else the cores that this process may use."""
    cores = hashlib.sha256(repr(allowed_cores()).encode()).hexdigest()[:8]
    device = gpu.uuid if gpu else f"cpu-{cores}"
    if os.environ.get(_HELD) == device:
        yield
        return
    folder = Path(os.environ.get("PERFTRACK_LOCK_DIR") or tempfile.gettempdir())
    lock = FileLock(folder / f"perftrack-{device}.lock", mode=0o666)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say(f"waiting for another perftrack to finish with {gpu.name if gpu else 'the CPU'}")
        lock.acquire(poll_interval=0.2)
    except OSError as error:
        say(f"warning: measuring without a lock on the device ({error})")
    os.environ[_HELD] = device
    try:
        yield
    finally:
        os.environ.pop(_HELD, None)
        lock.release()
