"""Finding the arrays in what a benchmark returns, without importing their libraries."""

import sys
from collections.abc import Iterator, Mapping
from typing import Any


def buffers(output: Any) -> Iterator[Any]:
    """Every array in an output that can be written to."""
    if isinstance(output, Mapping | tuple | list):
        for part in output.values() if isinstance(output, Mapping) else output:
            yield from buffers(part)
    elif _is_of(output, "numpy", "ndarray"):
        if output.flags.writeable and output.dtype.kind not in "OSUMm" and not output.dtype.names:
            yield output
    elif is_tensor(output):
        # An expanded tensor shares one element among many, and refuses to be written.
        if "strided" in str(output.layout) and 0 not in output.stride():
            yield output.detach().data
    elif is_cupy(output):
        yield output


def on_device(array: Any) -> bool:
    """Whether this is a CuPy array or a PyTorch tensor on a GPU."""
    return is_cupy(array) or getattr(array, "is_cuda", False) is True


def is_tensor(value: Any) -> bool:
    return hasattr(value, "detach") and hasattr(value, "is_cuda")


def is_cupy(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "cupy"


def _is_of(value: Any, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))
