import pytest

from perftrack.collect.worker.cuda.peaks import roofline

H100 = {
    "MultiProcessorCount": 132,
    "ClockRate": 1_980_000,
    "MemoryClockRate": 2_619_000,
    "GlobalMemoryBusWidth": 5120,
}


def test_the_peaks_are_those_of_the_data_sheet():
    found = roofline("90", H100, "fp32", 1, 1, 1)
    assert found["peak_flops"] == pytest.approx(67e12, rel=0.01)
    assert found["peak_bytes"] == pytest.approx(3.35e12, rel=0.01)


@pytest.mark.parametrize(
    ("precision", "flops", "moved", "bound"),
    [("fp32", 33.45e9, 1e6, "compute"), ("fp16", 33.45e9, 1.676e9, "memory")],
)
def test_the_slower_limit_binds(precision, flops, moved, bound):
    found = roofline("90", H100, precision, flops, moved, 1e-3)
    assert (found["bound"], found["share"]) == (bound, pytest.approx(0.5, rel=0.01))


def test_an_unknown_card_has_no_roofline():
    assert roofline("150", H100, "fp32", 1e9, 1e6, 1e-3) is None
