"""The worker's end of the connection that `supervisor.py` opens."""

import atexit
import faulthandler
import gc
import io
import json
import os
import signal
import socket
import sys
import time
from importlib import import_module
from typing import Any, NoReturn

_BEAT_SECONDS = 0.2

SLOW_STAGE = 5
"""How many timeouts a stage may take if it may be compiling or computing a reference."""


class Channel:
    """How a handler tells the supervisor what it is doing. A handler is made with one."""

    def __init__(self, connection: socket.socket | None = None) -> None:
        self._connection = connection
        self._sent = time.monotonic()
        self.last = False
        """Set when this process is no longer fit for work; the next reply is then its last."""

    def stage(self, name: str, patience: float = 1, **notes: Any) -> None:
        """Start a stage, which may take `patience` timeouts."""
        self.send({"stage": name, "patience": patience, **notes})

    def beat(self) -> None:
        """Say that the stage is making progress."""
        if time.monotonic() - self._sent > _BEAT_SECONDS:
            self.send({})

    def send(self, message: dict[str, Any]) -> None:
        if self._connection:
            self._connection.sendall(json.dumps(message).encode() + b"\n")
        self._sent = time.monotonic()


def serve(handler: str, descriptor: int) -> NoReturn:
    """Answer requests until the supervisor hangs up."""
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    del sys.argv[1:]  # benchmarks may parse it
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    faulthandler.enable(all_threads=False)
    faulthandler.register(signal.SIGUSR2, all_threads=False)
    module, name = handler.split(":")
    channel = Channel(connection)
    answer = getattr(import_module(module), name)(channel)
    channel.send({})
    for line in connection.makefile("rb"):
        reply = answer(json.loads(line))
        channel.send({"reply": reply, "last": channel.last})
    # Clean-up that benchmarks registered runs; the slow teardown of the interpreter does not.
    gc.collect()
    atexit._run_exitfuncs()
    os._exit(0)
