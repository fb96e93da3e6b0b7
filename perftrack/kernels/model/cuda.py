"""ResNet-18 in float32 on the GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..conv import cuda as direct
from ..cuda.arrays import check
from ..dense.cuda import dense
from ..pool.cuda import global_average_pool, max_pool
from ..precision import Array
from ..winograd import cuda as winograd
from .problem import CONVOLUTIONS, FEATURES, Weights, features

__all__ = ["PackedWeights", "pack_weights", "resnet18"]

# Winograd's tile for the 3×3 layers of stride 1, by their channels. The last stage goes without,
# since its transformed weights, 50 MB, would not stay in the L2 beside the others.
_TILES = {64: 4, 128: 2, 256: 2}


@dataclass(frozen=True)
class PackedWeights:
    """Made by `pack_weights`."""

    layers: Mapping[str, tuple[Any, Array]]


def pack_weights(weights: Weights) -> PackedWeights:
    """Prepare `{name: (weights, bias)}`, once, with torchvision's names and batch norm folded in.

    A convolution's weights have the shape (out, row, column, in), and those of `fc` (out, in).
    """
    if odd := sorted(set(weights) ^ {*CONVOLUTIONS, "fc"}):
        raise ValueError(f"these layers are missing, or not ResNet-18's: {', '.join(odd)}")
    check("the weights of fc", weights["fc"][0], (len(weights["fc"][0]), FEATURES))
    layers = {"fc": weights["fc"]}
    for name, layer in CONVOLUTIONS.items():
        filters, bias = weights[name]
        check(f"the weights of {name}", filters, layer.weight_shape)
        tile = _TILES.get(layer.c) if (layer.r, layer.stride) == (3, 1) else None
        packed = winograd.transform_weights(filters, tile) if tile else direct.pack_weights(filters)
        layers[name] = packed, bias
    return PackedWeights(layers)


def resnet18(x: Array, packed: PackedWeights, *, out: Array | None = None) -> Array:
    """The logits of NHWC images, of shape (image, class)."""
    if not isinstance(packed, PackedWeights):
        raise TypeError(f"packed must come from pack_weights(), not be {type(packed).__name__}")

    def convolve(name: str, images: Array, residual: Array | None) -> Array:
        layer, (filters, bias) = CONVOLUTIONS[name], packed.layers[name]
        options: dict[str, Any] = {"bias": bias, "residual": residual, "padding": layer.padding}
        options["activation"] = layer.epilogue.activation
        if isinstance(filters, winograd.TransformedWeights):
            return winograd.conv2d(images, filters, **options)
        return direct.conv2d(images, filters, stride=layer.stride, **options)

    last = features(x, convolve, lambda images: max_pool(images, 3, stride=2, padding=1))
    matrix, bias = packed.layers["fc"]
    return dense(global_average_pool(last), matrix, bias=bias, out=out)
