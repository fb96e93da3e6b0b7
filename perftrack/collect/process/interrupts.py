"""Holding Ctrl-C back between the end of a measurement and its being stored."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Held(list[int]):
    def __call__(self, number: int, _frame: object) -> None:
        self.append(number)


@contextmanager
def uninterrupted() -> Iterator[list[int]]:
    """Gives the signals that arrive meanwhile, for a caller that has more to do and should stop."""
    if isinstance(outer := signal.getsignal(signal.SIGINT), _Held):
        yield outer
        return
    held, on_main = _Held(), threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if on_main else ()
    handlers = {number: signal.signal(number, held) for number in numbers}
    try:
        yield held
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
