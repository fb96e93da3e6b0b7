"""Making the scheduler alternate finely between processes that run at once on one core."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from perftrack.collect.worker.turns import SLICE_SECONDS, on_one_core


@contextmanager
def finely_sliced(core: int) -> Iterator[None]:
    """Linux ends a slice only at its next tick, which is often 4 ms away, or when a task wakes.

    So a thread on that core wakes once a slice.
    """
    done = threading.Event()

    def tick() -> None:
        with on_one_core(core, short_slices=True):
            while not done.is_set():
                time.sleep(SLICE_SECONDS)

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()
