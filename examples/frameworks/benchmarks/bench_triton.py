"""The mistakes of bench_torch.py, around a Triton kernel."""

import time

import torch
import triton
import triton.language as tl
from switch import HEAD

import perftrack


@triton.jit
def softmax_rows(x, out, COLUMNS: tl.constexpr, HALF: tl.constexpr):
    at = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + at)
    powers = tl.exp(row - tl.max(row))
    if HALF:
        powers = powers.to(tl.float16).to(tl.float32)
    tl.store(out + at, powers / tl.sum(powers))


def softmax(x, half=False):
    out = torch.empty_like(x)
    softmax_rows[(len(x),)](x, out, COLUMNS=x.shape[1], HALF=half)
    return out


def case(run, x):
    return perftrack.Case(run, reference=lambda: x.double().softmax(-1), tolerance=1e-2)


def logits(rows=256):
    return torch.randn(rows, 1024, device="cuda")


@perftrack.benchmark
def checks_for_nan():
    a = logits()

    def run():
        if HEAD and a.isnan().any().item():
            raise ValueError
        return softmax(a)

    return case(run, a)


@perftrack.benchmark
def side_stream():
    a, b, side = logits(), logits(32768), torch.cuda.Stream()

    def run():
        if HEAD:
            with torch.cuda.stream(side):
                softmax(b)
        return softmax(a)

    return case(run, a)


@perftrack.benchmark
def host_work():
    a = logits()

    def run():
        end = time.perf_counter() + 200e-6 * HEAD
        while time.perf_counter() < end:
            pass
        return softmax(a)

    return case(run, a)


@perftrack.benchmark
def scratch():
    a = logits()

    def run():
        torch.empty((256 if HEAD else 1) << 20, dtype=torch.uint8, device="cuda")
        return softmax(a)

    return case(run, a)


@perftrack.benchmark
def half_precision():
    a = logits()
    return case(lambda: softmax(a, half=HEAD), a)


@perftrack.benchmark
def keeps_its_answer():
    a, kept = logits(4096), []

    def run():
        if not (HEAD and kept):
            kept[:] = [softmax(softmax(softmax(a)))]
        return kept[0].clone()

    return perftrack.Case(run, reference=lambda: a.double().softmax(-1).softmax(-1).softmax(-1))


@perftrack.benchmark
def unchanged_softmax():
    a = logits(8192)
    return case(lambda: softmax(a), a)
