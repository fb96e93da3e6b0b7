"""Every CUDA operator against float64, on ragged shapes and on each architecture path.

docs/kernels.md has the command that runs these under compute-sanitizer.
"""

import pytest

from tests.kernels.dry_run import suite
from tests.kernels.ragged_cuda import MATRIX_CALLS, OTHER_CALLS, label

pytestmark = pytest.mark.gpu

SUITE = suite()


@pytest.fixture(autouse=True)
def _separate_allocations():
    """Inside CuPy's pool, an access past the end of an array would go unseen by the sanitizer."""
    import cupy

    with cupy.cuda.using_allocator(None):
        yield


def assert_right(call):
    from perftrack.collect.worker.cuda.outputs import relative_error

    out, reference, tolerance = call()
    assert relative_error(out, reference()) <= tolerance


@pytest.mark.parametrize("path", ["wgmma", "mma", "simt"])
@pytest.mark.parametrize("call", MATRIX_CALLS, ids=label)
def test_matrix_kernels_on_every_path(call, path, monkeypatch):
    from perftrack.kernels.cuda.target import current_target

    monkeypatch.setenv("PERFTRACK_CUDA_PATH", path)
    try:
        current_target()
    except ValueError as reason:
        pytest.skip(str(reason))
    assert_right(call)


@pytest.mark.parametrize("call", OTHER_CALLS, ids=label)
def test_other_kernels(call):
    assert_right(call)


@pytest.mark.parametrize("name", SUITE)
def test_each_benchmark_in_the_configuration_that_it_runs_in(name):
    declared, params = SUITE[name]
    case = declared(**params)
    assert_right(lambda: (case.run(), case.reference, case.tolerance))


def test_each_launch_sees_what_the_one_before_it_wrote():
    """Launches overlap on Hopper, so a chain of them shows a missing wait."""
    import cupy

    from perftrack.kernels.gemm.cuda import gemm

    for dtype in ("float32", "float16"):
        shift = cupy.roll(cupy.eye(512, dtype=dtype), 1, axis=1)
        start = cupy.random.randint(0, 100, (512, 512)).astype(dtype)
        buffers = [start.copy(), cupy.empty_like(start)]
        stream = cupy.cuda.Stream()
        gemm(buffers[0], shift, out=buffers[1])
        with stream:
            stream.begin_capture()
            for turn in range(40):
                gemm(buffers[turn % 2], shift, out=buffers[1 - turn % 2])
            stream.end_capture().launch(stream)
        stream.synchronize()
        assert cupy.array_equal(buffers[0], cupy.roll(start, 40, axis=1))
