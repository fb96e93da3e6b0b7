"""Launching a kernel on CuPy's current stream.

CuPy loads the module and owns the memory and the stream. The launch itself goes to the driver,
since clusters and overlapped launches need attributes that CuPy cannot pass.
"""

import ctypes
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..precision import Array
from .driver import checked
from .kernel import Kernel
from .tensor_map import MatrixMap, WindowMap, encode

Argument = Array | MatrixMap | WindowMap | int | float | None


@dataclass(frozen=True)
class _Loaded:
    module: Any
    function: Any
    grid: tuple[int, int]


def launch(kernel: Kernel, *arguments: Argument) -> None:
    """An int is passed as 32 bits, a float as a float, and None as a null pointer."""
    _submit(kernel, arguments)


def _submit(kernel: Kernel, arguments: tuple[Argument, ...]) -> None:
    import cupy
    from cuda.bindings import driver

    loaded = _load(kernel, cupy.cuda.runtime.getDevice())
    values = [_value(argument) for argument in arguments]
    places = [v.getPtr() if hasattr(v, "getPtr") else ctypes.addressof(v) for v in values]
    table = (ctypes.c_void_p * len(places))(*places)
    shape = _shape(kernel, loaded.grid, cupy.cuda.get_current_stream().ptr)
    checked(driver.cuLaunchKernelEx(shape, loaded.function, ctypes.addressof(table), 0))


def _value(argument: Argument) -> Any:
    if isinstance(argument, MatrixMap | WindowMap):
        return encode(argument)
    if isinstance(argument, int):
        return ctypes.c_uint(argument)
    if isinstance(argument, float):
        return ctypes.c_float(argument)
    return ctypes.c_void_p(0 if argument is None else argument.data.ptr)


@cache
def _load(kernel: Kernel, _device: int) -> _Loaded:
    import cupy
    from cuda.bindings import driver

    module = cupy.RawModule(path=str(kernel.cubin()))
    raw = module.get_function(kernel.function)
    raw.max_dynamic_shared_size_bytes = kernel.shared_bytes
    if kernel.most_shared_memory:
        raw.preferred_shared_memory_carveout = 100
    function, grid = driver.CUfunction(raw.kernel.ptr), kernel.grid
    if kernel.persistent:
        shape = _shape(kernel, grid, 0, clustered=True)
        clusters = checked(driver.cuOccupancyMaxActiveClusters(function, shape))
        grid = (min(grid[0], max(clusters, 1) * kernel.cluster), 1)
    return _Loaded(module, function, grid)


@cache
def _shape(kernel: Kernel, grid: tuple[int, int], stream: int, clustered: bool = False) -> Any:
    from cuda.bindings import driver

    ids, attributes = driver.CUlaunchAttributeID, []
    if clustered or kernel.cluster > 1:
        attributes.append(cluster := driver.CUlaunchAttribute())
        cluster.id = ids.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        cluster.value.clusterDim.x = kernel.cluster
        cluster.value.clusterDim.y = cluster.value.clusterDim.z = 1
    if kernel.overlapped and kernel.target.level >= 90:
        attributes.append(overlap := driver.CUlaunchAttribute())
        overlap.id = ids.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        overlap.value.programmaticStreamSerializationAllowed = 1

    shape = driver.CUlaunchConfig()
    shape.gridDimX, shape.gridDimY, shape.gridDimZ = (*grid, 1)
    shape.blockDimX, shape.blockDimY, shape.blockDimZ = kernel.threads, 1, 1
    shape.sharedMemBytes = kernel.shared_bytes
    shape.hStream = driver.CUstream(stream)
    shape.numAttrs = len(attributes)
    if attributes:
        shape.attrs = attributes
    return shape
