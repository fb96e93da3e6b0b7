"""The stream that benchmarks are timed on, shared with whichever frameworks they use."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import cupy
from cuda.bindings import driver

from perftrack.benchmark import Call
from perftrack.collect.worker.messages import MARKER_KERNEL
from perftrack.kernels.cuda.compiler import compile_cubin
from perftrack.kernels.cuda.driver import CudaError, checked

GATE_KERNEL = "gate"
_GATE_PATIENCE_MS = 100
_DRAINING_LAUNCHES = 16


class TimingStream:
    """A blocking stream, so that work on the default stream is ordered with it and timed too."""

    def __init__(self) -> None:
        self._stream = cupy.cuda.Stream()
        self.handle = driver.CUstream(self._stream.ptr)
        self._start, self._stop = cupy.cuda.Event(), cupy.cuda.Event()
        source = Path(__file__).with_name("gate.cu")
        cubin = compile_cubin(source, f"sm_{cupy.cuda.Device().compute_capability}", ())
        module = cupy.RawModule(path=str(cubin))
        self._gate, self._marker = map(module.get_function, (GATE_KERNEL, MARKER_KERNEL))
        self._gate_memory = cupy.cuda.alloc_pinned_memory(8)
        self._gate_state = (ctypes.c_int * 2).from_address(self._gate_memory.ptr)
        # A graph replays into the memory that its capture allocated, so that memory must never be
        # handed to anyone else, or back to the driver.
        self._cupy_pool = cupy.cuda.MemoryPool()
        self._torch_pool: Any = None

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make this the stream that CuPy, PyTorch and Triton launch on."""
        with ExitStack() as stack:
            stack.enter_context(self._stream)
            if torch := torch_on_gpu():
                stack.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(self._stream.ptr)))
            yield

    def mark(self) -> None:
        """Launch, on the current stream, an empty kernel that a trace can be searched for."""
        self._marker((1,), (1,), ())

    def drain_launches(self) -> None:
        """Push the benchmark's direct launches out of each stream's recent history.

        While a programmatic dependent launch is among a stream's last seven, an H100 packs the
        blocks of such kernels onto fewer SMs, in graphs too. A program that replays graphs is not
        in that state, and whether we were would depend on what ran before the timing.
        """
        for stream in (cupy.cuda.Stream.null, self._stream):
            with stream:
                for _ in range(_DRAINING_LAUNCHES):
                    self.mark()
        cupy.cuda.runtime.deviceSynchronize()

    def elapsed(self, work: Call, *, before: Call, gated: bool) -> float | None:
        """Device seconds that `work` takes; None if it waited for the GPU behind the gate."""
        with self.current():
            self._gate_state[:] = [0, 0]
            if gated:
                self._gate((1,), (1,), (self._gate_memory.ptr, cupy.int32(_GATE_PATIENCE_MS)))
            try:
                before()
                self._start.record()
                work()
                if not gated:
                    cupy.cuda.runtime.deviceSynchronize()  # it may have streams of its own
                self._stop.record()
            finally:
                self._gate_state[0] = 1
            self._stop.synchronize()
        if self._gate_state[1]:
            return None
        return float(cupy.cuda.get_elapsed_time(self._start, self._stop)) / 1e3

    def capture(self, run: Call, calls: int) -> Any:
        """An executable graph of `calls` calls, or None if `run` cannot be captured.

        Raises `LookupError` if it can, but launches nothing on this stream.
        """
        relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        with self.current(), self._private_memory():
            checked(driver.cuStreamBeginCapture(self.handle, relaxed))
            whole = False
            with suppress(Exception):  # every framework has its own error for this
                for _ in range(calls):
                    run()
                whole = True
            try:
                graph = checked(driver.cuStreamEndCapture(self.handle))
            except CudaError:
                _forget_last_error()
                return None
        try:
            if not whole:
                return None
            if checked(driver.cuGraphGetNodes(graph))[1] == 0:
                raise LookupError("nothing was launched on the current stream")
            return checked(driver.cuGraphInstantiate(graph, 0))
        finally:
            driver.cuGraphDestroy(graph)

    def release(self) -> None:
        """Free what graphs allocated. They must not be replayed afterwards."""
        self._cupy_pool.free_all_blocks()

    @contextmanager
    def _private_memory(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(cupy.cuda.using_allocator(self._cupy_pool.malloc))
            if (torch := torch_on_gpu()) and hasattr(torch.cuda, "MemPool"):
                self._torch_pool = self._torch_pool or torch.cuda.MemPool()
                stack.enter_context(torch.cuda.use_mem_pool(self._torch_pool))
            yield


def torch_on_gpu() -> Any:
    """PyTorch, if the benchmarks have it on the GPU."""
    torch = sys.modules.get("torch")
    return torch if torch and torch.cuda.is_initialized() else None


def _forget_last_error() -> None:
    """PyTorch would blame its next launch for a failed capture; that launch clears the error."""
    if torch := torch_on_gpu():
        with suppress(RuntimeError):
            torch.zeros(1, device="cuda")
