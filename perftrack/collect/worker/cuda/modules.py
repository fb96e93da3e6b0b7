"""Watching, through CUPTI, what code is loaded on the GPU and what is launched.

This sees a kernel whoever compiled it: NVRTC, nvcc, Triton or a vendor.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from perftrack.collect.worker.cuda.cubin import machine_code

_DRIVER_API, _RESOURCE = 1, 3
_MODULE_LOADED = 6
_GET_FUNCTION = 23
_LAUNCHES = (307, 442, 477, 478)  # cuLaunchKernel and cuLaunchCooperativeKernel
_CONFIGURED_LAUNCHES = (652, 653)  # cuLaunchKernelEx
_ON_EXIT = 1
_LARGEST_CUBIN = 32 << 20

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_uint, ctypes.c_void_p)


class _ApiCall(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.c_int),
        ("function_name", ctypes.c_char_p),
        ("arguments", ctypes.POINTER(ctypes.c_void_p)),
        ("returned", ctypes.POINTER(ctypes.c_int)),
        ("symbol", ctypes.c_char_p),
    )


class _Module(ctypes.Structure):
    _fields_ = (("id", ctypes.c_uint), ("size", ctypes.c_size_t), ("cubin", ctypes.c_void_p))


class _Resource(ctypes.Structure):
    _fields_ = (
        ("context", ctypes.c_void_p),
        ("stream", ctypes.c_void_p),
        ("module", ctypes.POINTER(_Module)),
    )


@dataclass(frozen=True)
class Launch:
    symbol: str
    function: int
    grid: tuple[int, ...]
    block: tuple[int, ...]
    dynamic_shared_bytes: int


class Watcher:
    """Holds the one CUPTI subscription that a process can have."""

    def __init__(self, cupti: ctypes.CDLL) -> None:
        self._cupti = cupti
        self._cubins: list[bytes] = []
        self._loaded_before: dict[int, int] = {}
        self._launches: list[Launch] = []
        self._callback = _Callback(self._notice)
        self._subscriber = ctypes.c_void_p()
        if cupti.cuptiSubscribe(ctypes.byref(self._subscriber), self._callback, None):
            raise OSError("CUPTI is in use by a profiler")
        self._enable(True, _RESOURCE, _MODULE_LOADED)
        self._enable(True, _DRIVER_API, _GET_FUNCTION)

    @contextmanager
    def launches(self) -> Iterator[list[Launch]]:
        """Collects the launches made inside. Outside, launching costs nothing extra."""
        self._launches = []
        self._enable(True, _DRIVER_API, *_LAUNCHES, *_CONFIGURED_LAUNCHES)
        try:
            yield self._launches
        finally:
            self._enable(False, _DRIVER_API, *_LAUNCHES, *_CONFIGURED_LAUNCHES)

    def code_of(self, launch: Launch) -> bytes | None:
        """Several modules may use one symbol: the last loaded before its look-up has the code."""
        section = f".text.{launch.symbol}\0".encode()
        known = self._loaded_before.get(launch.function, len(self._cubins))
        for cubin in [*reversed(self._cubins[:known]), *self._cubins[known:]]:
            if section in cubin and (code := machine_code(cubin).get(launch.symbol)):
                return code
        return None

    def _enable(self, on: bool, domain: int, *callbacks: int) -> None:
        for callback in callbacks:
            self._cupti.cuptiEnableCallback(int(on), self._subscriber, domain, callback)

    def _notice(self, _user: int, domain: int, callback: int, data: int) -> None:
        if domain == _RESOURCE:
            module = _Resource.from_address(data).module.contents
            if module.cubin and module.size <= _LARGEST_CUBIN:
                self._cubins.append(ctypes.string_at(module.cubin, module.size))
            return
        call = _ApiCall.from_address(data)
        if call.site != _ON_EXIT or call.returned[0] != 0:
            return
        if callback == _GET_FUNCTION:
            function = ctypes.c_void_p.from_address(call.arguments[0]).value
            self._loaded_before[function or 0] = len(self._cubins)
            return
        # Both forms hold the grid, the block and the shared memory as seven numbers in a row.
        if callback in _CONFIGURED_LAUNCHES:
            function, shape_at = call.arguments[1], call.arguments[0]
        else:
            function, shape_at = call.arguments[0], ctypes.addressof(call.arguments.contents) + 8
        shape = tuple((ctypes.c_uint * 7).from_address(shape_at))
        symbol = (call.symbol or b"").decode(errors="replace")
        self._launches.append(Launch(symbol, function or 0, shape[:3], shape[3:6], shape[6]))


def cupti_library() -> ctypes.CDLL:
    from cuda.pathfinder import load_nvidia_dynamic_lib

    return ctypes.CDLL(load_nvidia_dynamic_lib("cupti").abs_path)


@cache
def watch_modules() -> Watcher | None:
    """Start watching, once a process. None where CUPTI is absent or taken."""
    try:
        return Watcher(cupti_library())
    except (ImportError, OSError, RuntimeError):
        return None
