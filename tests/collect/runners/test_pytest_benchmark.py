"""Tests that use pytest-benchmark's fixture, run as they are."""

import subprocess
import sys

import pytest

from tests.projects import NO_SUITE, results, statuses

TESTS = """
    import pytest

    @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.skip(reason="too many"))])
    def test_sum(benchmark, numbers, n):
        assert benchmark(sum, numbers, start=n) == 6 + n

    class TestStack:
        def test_pop(self, benchmark):
            fresh = lambda: (([1],), {})
            assert benchmark.pedantic(list.pop, setup=fresh, rounds=3) == 1

    def test_wrong(benchmark):
        answer = benchmark(lambda: 41)
        assert answer == 42

    def test_raises(benchmark):
        benchmark(lambda: 1 / 0)

    def test_skips_inside(benchmark):
        pytest.importorskip("no_such_module")

    def test_plain():
        raise SystemExit("this is no benchmark")
"""
FILES = {
    "perftrack.toml": NO_SUITE + '[pytest]\nargs = ["bench"]',
    "pytest.ini": "[pytest]\naddopts = --benchmark-skip -n 4 --no-such-plugin\n",
    "bench/conftest.py": "import pytest\n@pytest.fixture\ndef numbers(): yield [1, 2, 3]",
    "bench/test_a.py": TESTS,
    "bench/test_broken.py": "import no_such_module",
}


@pytest.fixture(scope="module")
def project(make_repo):
    repo = make_repo()
    repo.commit(FILES)
    (repo.run,) = repo.perftrack("run", "--quick", "--processes", 1, "--json", status=1).json()
    assert not repo.git("status", "--porcelain")
    return repo


def test_each_test_has_its_own_status(project):
    assert statuses(project.run) == {
        "bench/test_a.py::test_sum[1]": "ok",
        "bench/test_a.py::test_sum[2]": "skipped",
        "bench/test_a.py::TestStack::test_pop": "ok",
        "bench/test_a.py::test_wrong": "wrong",
        "bench/test_a.py::test_raises": "crashed",
        "bench/test_a.py::test_skips_inside": "skipped",
        "bench/test_broken.py": "build_error",
    }
    found = results(project.run)
    assert "answer = 41" in found["bench/test_a.py::test_wrong"]["message"]
    assert "too many" in found["bench/test_a.py::test_sum[2]"]["message"]


def test_the_plugins_own_results_import_under_the_same_names(project, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # which turns the plugin off
    saved = tmp_path / "saved.json"
    flags = ["-o", "addopts=", "-k", "sum or pop", "--benchmark-max-time=0.01"]
    command = [sys.executable, "-m", "pytest", "bench/test_a.py", f"--benchmark-json={saved}"]
    subprocess.run([*command, *flags], cwd=project.path, check=True, capture_output=True)
    (imported,) = project.perftrack("show", saved, "--json").json()
    ran = {name for name, status in statuses(project.run).items() if status == "ok"}
    assert results(imported).keys() == ran
