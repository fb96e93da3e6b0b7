import pytest

pytest.importorskip("cuda.bindings")

from perftrack.collect.worker.cuda.trace import Trace


@pytest.mark.parametrize(
    ("allocations", "peak"),
    [
        ([], 0),
        ([(1, 0xA, 5), (2, 0xB, 7), (3, 0xA, 0), (4, 0xA, 2)], 12),
        ([(3, 0xB, 7), (2, 0xA, 0), (1, 0xA, 5)], 7),
        ([(1, 0xA, 0), (2, 0xB, 7)], 7),
    ],
    ids=["nothing", "an address used twice", "records out of order", "an earlier call's free"],
)
def test_the_peak_is_of_what_the_call_allocated(allocations, peak):
    assert Trace(allocations=allocations).peak_bytes() == peak
