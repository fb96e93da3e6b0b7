"""Labelled times: each is read under a stable name, or its line is reported."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.collect.formats.reading import by_name, outline, read

STATISTICS = "min = 1.0 ms, max = 3.0 ms, mean = 1.6 ms, median = 1.5 ms"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("load: 5.0 ms\npush: 1.9 ms, get: 72.3 ms", {"load": 5, "push": 1.9, "get": 72.3}),
        ("push: 2 ms; get: 72 ms", {"push": 2, "get": 72}),
        ("gemm: cpu = 9 ms | gpu = 2 ms", {"gemm: cpu": 9, "gemm: gpu": 2}),
        ("gemm n=8 cpu=9ms gpu=2ms", {"gemm n=8 cpu": 9, "gemm n=8 gpu": 2}),
        ("total: 5 ms (load: 2 ms, run: 3 ms)", {"total": 5, "load": 2, "run": 3}),
        ("load_ms: 1.5, run_ms: 2.5", {"load_ms": 1.5, "run_ms": 2.5}),
        ("gemm: 1.5 ms, 310.2 GFLOPS, correct", {"gemm": 1.5}),
        ("gemm: 1.5 ms ± 0.1 ms", {"gemm": 1.5}),
        ("gemm: 1.5 +/- 0.1 ms", {"gemm": 1.5}),
        ("gemm: 1.5 ms (min 1.0 ms, max 4.0 ms)", {"gemm": 1.5}),
        ("gemm min: 1 ms max: 4 ms avg: 2 ms", {"gemm": 2}),
        ("resnet v1.5: 2 ms", {"resnet v1.5": 2}),
        ("sparsity=0.5: 2 ms", {"sparsity=0.5": 2}),
        ("sleep 10ms once: 10.2 ms", {"sleep 10ms once": 10.2}),
        ("build took 1m 30.5s", {"build": 90_500}),
        (f"[03/04/2026-10:11:15] [I] Latency: {STATISTICS}", {"Latency": 1.5}),
        (f"Latency: {STATISTICS}, percentile(99%) = 2.9 ms", {"Latency": 1.5}),
    ],
)
def test_every_time_on_a_line_is_read(line, expected):
    (run,) = read(line + "\n")
    assert outline([run]) == pytest.approx({name: ms / 1e3 for name, ms in expected.items()})
    assert run.warnings == ()


@pytest.mark.parametrize(
    "prefix",
    [
        "[03/04/2026-10:11:15] [I] [TRT] ",
        "03/04/2026 10:11:15 AM ",
        "Mar  4 10:11:15 ",
        "[Wed Mar  4 10:11:15 2026] ",
        "[   12.345678] ",
        "INFO 03-04 10:11:15 bench.py:12] ",
        "2026-03-04 10:11:15.313 | INFO     | __main__:main:56 - ",
    ],
)
def test_a_time_stamp_is_no_part_of_a_name(prefix):
    assert outline(read(f"{prefix}warm up: 2 s\n")) == {"warm up": 2}


@given(values=st.lists(st.floats(0.01, 5000).map("{:.2f}".format), min_size=3, max_size=3))
@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("push: {} ms, get: {} ms, pop: {} us", ["push", "get", "pop"]),
        ("n=8, loss: {}, rate: {} GB/s, time: {} ms", ["n=8, rate, time"]),
        ("add: [{}, {}], time: {}ms", ["add, time"]),
    ],
)
def test_names_never_depend_on_the_measured_values(line, names, values):
    assert list(outline(read(line.format(*values) + "\n"))) == names


@pytest.mark.parametrize(
    "line",
    [
        "conv 1.5 ms",
        "conv: nan ms",
        "Elapsed time: 12",
        "rate: 12.5 GB/s",
        "/tmp/x7: 3 ms",
        "x" * 3000 + ": 1 ms",
    ],
    ids=lambda line: line[:20],
)
def test_a_figure_that_is_not_read_is_reported(line):
    (run,) = read(f"load: 5 s\n{line}\nsave: 1 s\n")
    assert outline([run]) == {"load": 5, "save": 1}
    assert run.warnings[0].startswith("line 2 has a figure that could not be read")


def test_labels_that_differ_only_in_a_fraction_get_a_warning():
    (run,) = read("p=0.5, time: 3 s\np=0.9, time: 1 s\n")
    assert outline([run]) == {"p, time": 3, "p, time #2": 1}
    assert "[[pattern]]" in run.warnings[0]


def test_statistics_are_kept_as_the_spread():
    time = by_name(read(f"Latency: {STATISTICS}\n"))["Latency"].metrics["time"]
    assert time.extra["spread"] == {"min": 0.001, "max": 0.003, "mean": 0.0016}
