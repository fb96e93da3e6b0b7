"""Ordering JAX's own stream with the timing stream, so that its launches are hidden too.

JAX does not give its stream out. But it runs programs in order, and DLPack makes an array's reader
wait for its writer, so a tiny program can carry a wait in each direction.
"""

import cupy
import jax

from perftrack.collect.worker.cuda.stream import TimingStream


class JaxStream:
    """Neither method holds the host."""

    def __init__(self, timing: TimingStream) -> None:
        self._timing = timing
        self._source = cupy.zeros(64, "float32")
        self._step = jax.jit(lambda token: token + 1)
        self.follow()  # loading a program waits for the GPU, so it cannot happen behind the gate
        self._token.block_until_ready()

    def follow(self) -> None:
        """JAX's later work waits for what is on the timing stream."""
        with self._timing.current():
            self._token = self._step(jax.dlpack.from_dlpack(self._source))
        self.join()  # so that the wait is over when the clock starts

    def join(self) -> None:
        """The timing stream waits for JAX's work so far."""
        self._step(self._token).__dlpack__(stream=int(self._timing.handle))
