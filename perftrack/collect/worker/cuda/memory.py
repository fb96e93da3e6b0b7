"""The peak of GPU memory that one call adds, from CuPy's and PyTorch's pools and the driver."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from typing import Any

import cupy

from perftrack.benchmark import Call
from perftrack.collect.worker.cuda.stream import torch_on_gpu
from perftrack.collect.worker.cuda.trace import tracer

Peak = Callable[[], int]


def peak_bytes(run: Call) -> int:
    with ExitStack() as stack:
        pools = [stack.enter_context(watch()) for watch in (_torch, _cupy)]
        trace = stack.enter_context(tracing.tracing()) if (tracing := tracer()) else None
        run()
        pooled = sum(peak() for peak in pools)
    # The pools are warm, so what the driver allocates is usually someone else's. If a pool did
    # grow, the sum would count that twice.
    return max(pooled, trace.peak_bytes() if trace else 0)


@contextmanager
def _cupy() -> Iterator[Peak]:
    changes = [0]

    class Hook(cupy.cuda.MemoryHook):  # type: ignore[misc]
        name = "perftrack"

        def malloc_postprocess(self, mem_size: int, **_: Any) -> None:
            changes.append(mem_size)

        def free_postprocess(self, mem_size: int, **_: Any) -> None:
            changes.append(-mem_size)

    with Hook():
        yield lambda: max(accumulate(changes))


@contextmanager
def _torch() -> Iterator[Peak]:
    if not (torch := torch_on_gpu()):
        yield lambda: 0
        return
    # What was asked for, since the block that serves a request may be a megabyte larger.
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats().get("requested_bytes.all.current", 0)
    yield lambda: torch.cuda.memory_stats().get("requested_bytes.all.peak", 0) - before
