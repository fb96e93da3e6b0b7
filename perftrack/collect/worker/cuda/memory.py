"""The peak of GPU memory that one call adds, from each framework's allocator and the driver."""

import sys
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
        pools = [stack.enter_context(watch()) for watch in (_jax, _torch, _cupy)]
        trace = stack.enter_context(tracing.tracing()) if (tracing := tracer()) else None
        run()
        pooled = sum(peak() for peak in pools)
    # The pools are warm, so what the driver allocates is usually someone else's. If a pool did
    # grow, the sum would count that twice.
    direct = (
        max(accumulate(size for _, size in sorted(trace.allocations)), default=0) if trace else 0
    )
    return max(pooled, direct)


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


@contextmanager
def _jax() -> Iterator[Peak]:
    jax = sys.modules.get("jax")
    arrays = jax.live_arrays() if jax and _jax_has_started() else []
    device = next((d for array in arrays for d in array.devices() if d.platform == "gpu"), None)
    if not (jax and device and (stats := device.memory_stats())):
        yield lambda: 0
        return
    # JAX cannot reset its peak, so ballast raises what is in use to the old peak. It is copied
    # from the host, since compiling a kernel to fill it would allocate too.
    import numpy

    gap = stats["peak_bytes_in_use"] - stats["bytes_in_use"]
    ballast = jax.device_put(numpy.empty(gap, "uint8"), device).block_until_ready()
    before = device.memory_stats()["bytes_in_use"]
    yield lambda: device.memory_stats()["peak_bytes_in_use"] - before
    del ballast


def _jax_has_started() -> bool:
    """Asking JAX anything would start it, and it takes most of the GPU's memory then."""
    bridge = sys.modules.get("jax._src.xla_bridge")
    return bool(bridge and bridge.backends_are_initialized())
