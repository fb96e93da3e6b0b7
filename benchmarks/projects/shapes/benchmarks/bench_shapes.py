"""The library's operators beside the vendor's, on work that the suite does not hold."""

import random
from dataclasses import replace

import drawing

import perftrack
from perftrack.kernels.conv import implicit
from perftrack.kernels.conv.cuda_cases import BATCH_32, BATCH_256, conv_case
from perftrack.kernels.gemm import cuda as gemm
from perftrack.kernels.gemm.cuda_cases import gemm_case
from perftrack.kernels.gemm.problem import Gemm
from perftrack.kernels.model.cuda_cases import resnet18_case

LEADERS, OTHERS = 8, 40


def sample(space):
    """The cost model's leaders and a draw of the rest, which is what fitting it takes."""
    search = space.search(most=2000)
    rest = list(search.candidates[LEADERS:])
    random.Random(drawing.SEED).shuffle(rest)
    return replace(search, candidates=[*search.candidates[:LEADERS], *rest[:OTHERS]])


def named(drawn):
    return [{"precision": precision, "shape": shape} for precision, shape in drawn]


@perftrack.benchmark(
    name="gemm/{precision}/{shape}",
    params=named(drawing.products(40)),
    search=lambda precision, shape: sample(gemm.planned(shape, precision, True)[1]),
)
def product(precision, shape, config=None):
    return gemm_case(precision, shape, True, config)


@perftrack.benchmark(
    name="conv/{precision}/{shape}",
    params=named(drawing.convolutions(20)),
    search=lambda precision, shape: sample(implicit.planned(shape, precision)[1]),
)
def convolution(precision, shape, config=None):
    return conv_case(precision, shape, config)


@perftrack.benchmark(
    name="split/gemm/{shape}",
    params={"shape": [Gemm(4096, 4096, 4096)]},
    search=lambda shape: gemm.planned_split(shape)[1].search(),
)
def split_product(shape, config=None):
    return gemm_case("fp32", shape, False, config, "split")


@perftrack.benchmark(
    name="split/conv/{shape}",
    params={"shape": [BATCH_256, BATCH_32]},
    search=lambda shape: implicit.planned_split(shape)[-1].search(),
)
def split_convolution(shape, config=None):
    return conv_case("fp32", shape, config, "split")


@perftrack.benchmark(
    name="model/resnet18/beside-{vendor}", params={"vendor": ["fp32", "tf32", "fp16"]}
)
def resnet18(vendor):
    return resnet18_case(vendor)
