"""Asking a worker process to do something that may crash it or hang it.

Requests and replies are lines of JSON on a socket of their own, so nothing that a benchmark prints
can disturb them. `serving.py` is the other end.
"""

import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from perftrack.collect.process.child import Child, ending
from perftrack.model import Status

Message = dict[str, Any]

_START_SECONDS = 120.0
_POLL_SECONDS = 0.25

# The worker must be this very perftrack, even in a checkout that holds another.
_BOOTSTRAP = """\
import sys
sys.path.insert(0, sys.argv[1])
import perftrack
del sys.path[0]
from perftrack.collect.worker.server import serve
serve(sys.argv[2], int(sys.argv[3]))
"""


class WorkerLost(Exception):
    """The worker died or hung, and is gone. The message says how, and in which stage."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """A process that answers each request with `handler`, a class named as `module:Class`.

    The process starts at once and boots in the background; the first request waits for it.
    """

    def __init__(self, handler: str, cwd: Path, env: Mapping[str, str] | None = None) -> None:
        self.notes: Message = {}
        """What the worker has said while on the latest request, such as its `stage`."""
        self.alive = True
        self._booted = False
        self._received = b""
        self._socket, theirs = socket.socketpair()
        home = str(Path(__file__).parents[3])
        with theirs:
            argv = [sys.executable, "-P", "-c", _BOOTSTRAP, home, handler, str(theirs.fileno())]
            self._child = Child(argv, cwd, env or worker_environment(), pass_fds=[theirs.fileno()])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, request: Message, timeout: float) -> Message:
        """The reply. `timeout` is for each stage that the worker announces, not for them all."""
        self.post(request)
        return self.reply(timeout)

    def post(self, request: Message) -> None:
        """The first half of `ask`, for when several workers are to work at once."""
        if self._booted:
            self._child.forget_output()
        self._child.process.send_signal(signal.SIGCONT)
        with suppress(OSError):  # `reply` reports a dead worker
            self._socket.sendall(json.dumps(request).encode() + b"\n")

    def reply(self, timeout: float) -> Message:
        if not self._booted:
            self.notes = {"stage": "start-up"}
            self._receive(_START_SECONDS)
            self._booted = True
        self.notes = {}
        while "reply" not in (message := self._receive(timeout * self.notes.get("patience", 1))):
            self.notes |= message
        if message.get("last"):
            self.close()
        return dict(message["reply"])

    def pause(self) -> None:
        """Freeze it until the next request, so that its spinning threads disturb no other."""
        if self.alive and self._booted:
            self._child.process.send_signal(signal.SIGSTOP)

    def retire(self) -> None:
        """Let it exit in good order, so that benchmarks' temporary files go, but not for long."""
        try:
            if self.alive and self._booted:
                self._child.process.send_signal(signal.SIGCONT)
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_WR)
                select.select([self._socket], [], [], 2.0)
        finally:
            self.close()

    def close(self) -> None:
        self.alive = False
        self._child.close()
        self._socket.close()

    def _receive(self, seconds: float) -> Message:
        # Counting polls, not the clock, keeps a suspended perftrack from blaming its worker.
        waited = 0.0
        while b"\n" not in self._received:
            if select.select([self._socket], [], [], _POLL_SECONDS)[0]:
                try:
                    data = self._socket.recv(1 << 16)
                except ConnectionError:
                    data = b""
                if not data:
                    raise self._died()
                self._received += data
                continue
            if self._child.process.poll() is not None:
                raise self._died()
            self._child.bound_output()
            if (waited := waited + _POLL_SECONDS) >= seconds:
                raise self._hung(seconds)
        line, self._received = self._received.split(b"\n", 1)
        return dict(json.loads(line))

    def _died(self) -> WorkerLost:
        deadline = time.monotonic() + 5
        while (code := self._child.process.poll()) is None and time.monotonic() < deadline:
            time.sleep(0.01)
        how = "closed its connection" if code is None else ending(code)
        return self._lost("crashed", f"the worker {how}{self._stage()}")

    def _hung(self, seconds: float) -> WorkerLost:
        self._child.process.send_signal(signal.SIGUSR2)  # it prints where it is
        time.sleep(0.1)
        advice = "if it is only slow, raise --timeout"
        return self._lost("timeout", f"no progress for {seconds:g} s{self._stage()}; {advice}")

    def _stage(self) -> str:
        return f" during {self.notes['stage']}" if "stage" in self.notes else ""

    def _lost(self, status: Status, cause: str) -> WorkerLost:
        lines = [line for line in self._child.output().splitlines() if not _is_noise(line)]
        self.close()
        return WorkerLost(status, "\n".join([cause, *lines[-30:]]))


def worker_environment() -> dict[str, str]:
    """This process's environment, less what would hold a vendor library back."""
    env = dict(os.environ)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        env.pop(name, None)
    if paths := env.get("PYTHONPATH"):
        # The worker starts in another folder.
        env["PYTHONPATH"] = os.pathsep.join(str(Path(p).resolve()) for p in paths.split(os.pathsep))
    # CUDA then numbers the cards as NVML does, so the one locked is the one used.
    env.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    return env


def _is_noise(line: str) -> bool:
    """Frames of the harness itself, and the list of modules that follows a fatal error."""
    own = (f'  File "{Path(__file__).parents[1]}', '  File "<string>"', '  File "<frozen ')
    return not line.strip() or line.startswith((*own, "Extension modules:"))
