"""What each launch of a benchmark uses of an SM, and which instructions it is made of."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, prod

import cupy
from cuda.bindings import driver

from perftrack.collect.worker.cuda.cubin import digest, instruction_mix
from perftrack.collect.worker.cuda.modules import Launch
from perftrack.kernels.cuda.driver import checked
from perftrack.model import Details, Kernel

_Attribute = driver.CUfunction_attribute


def describe_launches(launches: Sequence[Launch], codes: Mapping[Launch, bytes | None]) -> Details:
    kernels = [
        _describe(launch, count, codes[launch]) for launch, count in Counter(launches).items()
    ]
    details = Details(launches=len(launches), kernels=kernels)
    if kernels and all("code" in kernel for kernel in kernels):
        details["code"] = digest(" ".join(kernel["code"] for kernel in kernels).encode())
    return details


def _describe(launch: Launch, count: int, code: bytes | None) -> Kernel:
    # The CUDA runtime launches handles that belong to no context; the driver's belong to one.
    status, function = driver.cuKernelGetFunction(driver.CUkernel(launch.function))
    if status != driver.CUresult.CUDA_SUCCESS:
        function = driver.CUfunction(launch.function)

    def attribute(which: object) -> int:
        return int(checked(driver.cuFuncGetAttribute(which, function)))

    threads, dynamic = prod(launch.block), launch.dynamic_shared_bytes
    blocks = checked(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads, dynamic))
    most_warps = cupy.cuda.Device().attributes["MaxThreadsPerMultiProcessor"] // 32
    kernel = Kernel(
        name=launch.symbol,
        launches=count,
        grid=list(launch.grid),
        block=list(launch.block),
        registers=attribute(_Attribute.CU_FUNC_ATTRIBUTE_NUM_REGS),
        spill_bytes=attribute(_Attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        shared_bytes=attribute(_Attribute.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + dynamic,
        occupancy=blocks * ceil(threads / 32) / most_warps,
    )
    if code:
        kernel["code"] = digest(code)
        kernel["instructions"] = instruction_mix(code)
    return kernel
