"""Choosing among the four GEMM kernels, and launching the one chosen."""

from pathlib import Path

from perftrack.benchmark import Config

from ..conv.problem import Conv
from ..cuda.kernel import Kernel, Settings
from ..cuda.launch import launch
from ..cuda.target import Target
from ..cuda.tensor_map import MatrixMap, WindowMap
from ..precision import Array
from . import mma, simt, skinny, wgmma
from .product import Product

_GEOMETRY = {
    "simt": simt.geometry,
    "mma": mma.geometry,
    "skinny": skinny.geometry,
    "wgmma": wgmma.geometry,
}
_GEMM = Path(__file__).with_name("gemm.cu")


def candidates(product: Product, target: Target) -> list[Config]:
    """The first is the default."""
    if product.halves:
        return wgmma.candidates(product, target)
    if product.precision == "fp32" or target.level < 80:
        return simt.candidates(product, target)
    on_wgmma = wgmma.applies(product, target)
    # wgmma has 64 rows at the least.
    if on_wgmma and wgmma.stores_boxes(product) and product.m > 32:
        usual = wgmma.candidates(product, target)
    elif skinny.applies(product, target) and product.m <= 32:
        usual = skinny.candidates(product, target)
    else:
        usual = mma.candidates(product, target)
    return usual + (wgmma.every_candidate(product, target) if on_wgmma else [])


def kernel_for(
    product: Product,
    target: Target,
    config: Config,
    source: Path = _GEMM,
    defines: Settings | None = None,
) -> Kernel:
    """`source` says what the rows of A are, and `defines` are its own."""
    geometry = _GEOMETRY[str(config["kernel"])](product, target, config)
    return Kernel(
        source,
        source.stem,
        target,
        tuple({**product.defines(), **geometry.defines, **(defines or {})}.items()),
        (geometry.blocks, product.batch),
        geometry.threads,
        geometry.shared_bytes,
        geometry.cluster,
        geometry.persistent,
    )


def multiply(
    kernel: Kernel,
    product: Product,
    config: Config,
    operands: tuple[Array, Array, Array],
    bias: Array | None = None,
    residual: Array | None = None,
    windows: Conv | None = None,
    scales: tuple[Array, Array] = (None, None),
    overlap: int = 1,
) -> None:
    """`operands` are A, B and C. With `windows`, A is the images of that convolution.

    `scales` go with `Product.halves`, and `overlap` is `WindowMap`'s.
    """
    a, b, c = operands
    if config["kernel"] == "skinny":
        launch(kernel, *skinny.maps(product, config, a, b), c, bias, residual)
        return
    if config["kernel"] != "wgmma":
        launch(kernel, a, b, c, bias, residual)
        return
    box_rows, precision = wgmma.a_box_rows(config), product.precision
    a_map = (
        WindowMap(a.data.ptr, precision, windows, box_rows, overlap)
        if windows and product.windowed
        else MatrixMap(a.data.ptr, precision, product.m, product.k, product.k, box_rows)
    )
    b_map, result = wgmma.b_map(product, config, b), wgmma.result(product, config, c)
    launch(kernel, a_map, b_map, result, bias, residual, *scales)
