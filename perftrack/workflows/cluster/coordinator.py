"""Handing tasks to a cluster's devices, one at a time to each.

Dask would put a task on any free thread. Timing needs a whole device of the right testbed, so each
task is pinned to a worker, and it is handed out again from here if that worker goes.
"""

import logging
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from perftrack import __version__
from perftrack.collect.rounds.measurement import in_testbed
from perftrack.config import Config
from perftrack.errors import PerftrackError
from perftrack.workflows.cluster.worker import Device, describe
from perftrack.workflows.measure.request import Request

Item = TypeVar("Item", bound=Hashable)
Value = TypeVar("Value")

WAIT_SECONDS = 120.0
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
_MOST_DEATHS = 3
_SAME_INSTALL = "install the same perftrack, with its `cluster` extra, on every host"


@dataclass(frozen=True)
class _Running(Generic[Item]):
    item: Item
    address: str
    device: Device
    future: Any


@contextmanager
def connect(
    address: str, request: Request, own: Config, say: Callable[[str], None]
) -> Iterator["Cluster"]:
    try:
        from distributed import Client
    except ImportError:
        raise PerftrackError(
            "--scheduler needs Dask; install perftrack with its `cluster` extra, or run: "
            "pip install distributed"
        ) from None
    # Dask logs tracebacks for what is explained here in a line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise PerftrackError(
            f"no Dask scheduler answers at {address} ({error}); start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT"
        ) from None
    try:
        yield Cluster(client, request, own, say)
    finally:
        with suppress(OSError):
            client.close(timeout=_CONNECT_SECONDS)


class Cluster:
    def __init__(
        self, client: Any, request: Request, own: Config, say: Callable[[str], None]
    ) -> None:
        self._client, self._say = client, say
        self.testbed = request.testbed and in_testbed(request.testbed, request.environment)
        """If set, other workers are left alone."""
        # A worker names its own testbed, and has no use for the store's address.
        self.request = replace(request, testbed=None)
        self.config = replace(own, testbed=None, db=None)
        self._known: dict[str, Device | PerftrackError] = {}

    def await_devices(self) -> list[Device]:
        return list({device.id: device for device in self._await(None).values()}.values())

    def spread(
        self,
        items_for: Callable[[str], Iterable[Item]],
        task_for: Callable[[Item], Callable[[], Value]],
    ) -> Iterator[tuple[Item, Device, Value | PerftrackError]]:
        """Do the items of each testbed that has a worker, in order. Each is yielded once."""
        queues: dict[str, deque[Item]] = {}
        running: dict[str, _Running[Item]] = {}
        deaths: Counter[tuple[str, Item]] = Counter()
        workers = self._await(None)
        while True:
            for address, device in workers.items():
                if device.testbed not in queues:
                    queues[device.testbed] = deque(items_for(device.testbed))
                if device.id not in running and (queue := queues[device.testbed]):
                    item = queue.popleft()
                    future = self._submit(task_for(item), address)
                    running[device.id] = _Running(item, address, device, future)
            if not running:
                if not (waiting := {testbed for testbed, queue in queues.items() if queue}):
                    return
                workers = self._await(waiting)
                continue
            self._pause([each.future for each in running.values()])
            workers = self._workers()
            for each in list(running.values()):
                if each.address in workers and not each.future.done():
                    continue
                del running[each.device.id]
                if outcome := _outcome(each.future):
                    yield each.item, each.device, outcome[0]
                    continue
                deaths[each.device.testbed, each.item] += 1
                if deaths[each.device.testbed, each.item] < _MOST_DEATHS:
                    self._say(f"lost the worker {each.address}; its task will be done again")
                    queues[each.device.testbed].appendleft(each.item)
                else:
                    cause = f"{_MOST_DEATHS} workers died while they had it"
                    yield each.item, each.device, PerftrackError(cause)

    def _submit(self, task: Callable[[], object], address: str) -> Any:
        with _scheduler_needed():
            return self._client.submit(_attempt, task, workers=[address], pure=False)

    def _pause(self, futures: list[Any]) -> None:
        end = time.monotonic() + _POLL_SECONDS
        while time.monotonic() < end and not any(future.done() for future in futures):
            time.sleep(0.05)

    def _await(self, testbeds: set[str] | None) -> dict[str, Device]:
        """The workers, once there is one of these testbeds."""
        names = " or ".join(sorted(testbeds or filter(None, [self.testbed])))
        wanted = f"worker of the testbed {names}" if names else "worker"
        end, said = time.monotonic() + WAIT_SECONDS, False
        while True:
            workers = self._workers()
            if any(testbeds is None or d.testbed in testbeds for d in workers.values()):
                return workers
            if self._known and not testbeds:
                found = {d.testbed for d in self._known.values() if isinstance(d, Device)}
                others = f"; it has {', '.join(sorted(found))}" if found else ""
                raise PerftrackError(f"the cluster has no {wanted} that can be used{others}")
            if time.monotonic() > end:
                raise PerftrackError(
                    f"no {wanted} joined the cluster in {WAIT_SECONDS:.0f} s; start one with "
                    "`dask worker`, and give this command again to resume"
                )
            if not said:
                self._say(f"waiting for a {wanted}")
                said = True
            time.sleep(_POLL_SECONDS)

    def _workers(self) -> dict[str, Device]:
        """Those that are alive and fit for the job, by address."""
        with _scheduler_needed():
            alive = sorted(self._client.nthreads())
        self._known = {
            address: found
            for address in alive
            if (found := self._known.get(address) or self._meet(address))
        }
        return {
            address: device
            for address, device in self._known.items()
            if isinstance(device, Device) and self.testbed in (None, device.testbed)
        }

    def _meet(self, address: str) -> Device | PerftrackError | None:
        found: Device | PerftrackError
        try:
            answers = self._client.run(describe, self.request, self.config, workers=[address])
            found = answers[address]
            if isinstance(found, Device) and found.version != __version__:
                found = PerftrackError(f"it has perftrack {found.version}; {_SAME_INSTALL}")
        except (OSError, KeyError):  # it is on its way out
            return None
        except PerftrackError as error:
            found = error
        except Exception as error:
            found = PerftrackError(f"{type(error).__name__}: {error}; {_SAME_INSTALL}")
        if isinstance(found, Device):
            self._say(f"the worker {address} is a {found.testbed}")
        else:
            self._say(f"warning: the worker {address} cannot be used: {found}")
        return found


def _attempt(task: Callable[[], Value]) -> tuple[Value | PerftrackError]:
    """On the worker. An error of the task's is a value, so any other is the cluster's."""
    try:
        return (task(),)
    except (PerftrackError, OSError) as error:
        return (PerftrackError(str(error)),)


def _outcome(future: Any) -> tuple[Any] | None:
    """None if it went with its worker."""
    from distributed import KilledWorker

    try:
        if future.status in ("finished", "error"):
            return (future.result(timeout=3 * _CONNECT_SECONDS)[0],)
    except (KilledWorker, OSError):
        pass
    except Exception as error:
        return (PerftrackError(f"{type(error).__name__}: {error}; {_SAME_INSTALL}"),)
    finally:
        future.release()
    return None


@contextmanager
def _scheduler_needed() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Dask has no one class for a client that has lost its scheduler
        raise PerftrackError(
            f"lost the scheduler ({error}); what has finished is kept, so give this command "
            "again to resume"
        ) from None
