"""What the CUDA benchmarks share: random inputs, and the Case that they return."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from perftrack.benchmark import Call, Case, Config

from ..precision import ITEM_BYTES, TOLERANCE, Array, Precision
from .arrays import dtype_of

_WARMUP_SECONDS = 0.015  # the clock is already up from the benchmark before
_PHILOX = 161  # cuRAND's counter-based generator, which has no large state to set up


def random(*shape: int, precision: Precision = "fp32", scale: float = 1.0) -> Array:
    """Normal values. Zeros, or values of one sign, draw less power and so run faster."""
    values = _generator().standard_normal(shape, dtype="float32")
    values *= scale
    return values.astype(dtype_of(precision), copy=False)


def cuda_case(
    run: Call,
    reference: Call,
    vendor: Callable[[], Mapping[str, Call]] | None,
    *,
    flops: int,
    elements: int,
    precision: Precision = "fp32",
    config: Config | None = None,
    workspace_bytes: int = 0,
    tolerance: float | None = None,
    halves: bool = False,
) -> Case:
    """`elements` counts what must be read or written at least once, in units of `precision`.

    With `halves`, the work is three fp16 products for each one in `flops`.
    """
    details: dict[str, Any] = {"workspace_bytes": workspace_bytes}
    return Case(
        run,
        reference=reference,
        tolerance=tolerance or TOLERANCE[precision],
        baselines=vendor,
        flops=3 * flops if halves else flops,
        bytes=elements * ITEM_BYTES[precision],
        device="cuda",
        precision="fp16" if halves else precision,
        warmup=_WARMUP_SECONDS,
        details=details | ({"config": dict(config)} if config else {}),
    )


@cache
def _generator() -> Any:
    import cupy

    return cupy.random.RandomState(0, _PHILOX)
