"""Checking outputs on the GPU: a copy to the host would cost more than the timing."""

import math
from typing import Any

from perftrack.collect.worker.arrays import is_cupy


def poison(output: Any) -> None:
    """Fill an output with NaN, so that an element the kernel leaves unwritten cannot pass."""
    if is_cupy(output):
        if output.dtype.kind in "iub":
            output.fill(1)
        elif output.flags.c_contiguous:
            output.data.memset(0xFF, output.nbytes)  # all ones is a NaN in every float format
        else:
            output.fill(math.nan)
    else:
        inexact = output.is_floating_point() or output.is_complex()
        output.detach().fill_(math.nan if inexact else 1)


def relative_error(output: Any, reference: Any) -> float:
    """‖output − reference‖ / ‖reference‖ in float64. It is NaN if the output holds one."""
    import cupy

    got, wanted = _widened(output), _widened(reference)
    if got.shape != wanted.shape:
        raise ValueError(f"the output has shape {got.shape}, the reference {wanted.shape}")
    distance, size = (math.sqrt(float((cupy.abs(x) ** 2).sum())) for x in (got - wanted, wanted))
    if size == 0:
        return math.inf if distance > 0 else distance
    return distance / size


def _widened(array: Any) -> Any:
    import cupy

    if hasattr(array, "detach"):
        tensor = array.detach()
        array = tensor.cdouble() if tensor.is_complex() else tensor.double()
        array = cupy.from_dlpack(array) if array.is_cuda else array.numpy()
    array = cupy.asarray(array)
    return array.astype(cupy.complex128 if array.dtype.kind == "c" else cupy.float64, copy=False)
