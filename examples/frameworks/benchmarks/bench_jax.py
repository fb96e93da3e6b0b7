"""The mistakes of bench_torch.py in JAX, which has no side streams."""

import time

import jax
import jax.numpy as jnp
import numpy as np
from switch import HEAD

import perftrack

softmax = jax.jit(jax.nn.softmax)
product = jax.jit(lambda a: jnp.matmul(a, a, precision="highest"))


def normal(*shape):
    return jnp.asarray(np.random.default_rng(0).standard_normal(shape, "float32"))


def exact_product(a):
    return np.linalg.matrix_power(np.asarray(a, "float64"), 2)


@perftrack.benchmark
def checks_for_nan():
    a = normal(256, 1024)

    def run():
        if HEAD and jnp.isnan(a).any():
            raise ValueError
        return softmax(a)

    return perftrack.Case(run)


@perftrack.benchmark
def host_work():
    a = normal(256, 1024)

    def run():
        end = time.perf_counter() + 200e-6 * HEAD
        while time.perf_counter() < end:
            pass
        return softmax(a)

    return perftrack.Case(run)


@perftrack.benchmark
def scratch():
    a = normal(8192, 64)
    chain = jax.jit(lambda a: (a @ a.T) @ a if HEAD else a @ (a.T @ a))
    return perftrack.Case(lambda: chain(a))


@perftrack.benchmark
def half_precision():
    a = normal(2048, 2048)
    run = jax.jit(lambda a: product(a.astype("float16") if HEAD else a).astype("float32"))
    return perftrack.Case(lambda: run(a), reference=lambda: exact_product(a), tolerance=1e-2)


@perftrack.benchmark
def keeps_its_answer():
    a, kept = normal(2048, 2048), []

    def run():
        if not (HEAD and kept):
            kept[:] = [product(a)]
        return kept[0].copy()

    return perftrack.Case(run, reference=lambda: exact_product(a))


@perftrack.benchmark
def unchanged_softmax():
    a = normal(256, 1024)
    return perftrack.Case(lambda: softmax(a))


@perftrack.benchmark
def unchanged_product():
    a = normal(2048, 2048)
    return perftrack.Case(lambda: product(a), reference=lambda: exact_product(a))
