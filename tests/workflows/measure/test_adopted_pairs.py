"""Paired runs of suites that were written for another tool."""

import pytest

from tests.projects import NO_SUITE, rows

CODE = "def total():\n    return count()\ndef count():\n    return len([0 for _ in range({})])"
SUITES = {
    "till.time_total": {
        "perftrack.toml": NO_SUITE + "[asv]",
        "benchmarks/till.py": "import shop\ndef time_total(): shop.total()",
    },
    "tests/test_till.py::test_total": {
        "perftrack.toml": NO_SUITE + "[pytest]",
        "tests/test_till.py": "import shop\ndef test_total(benchmark): benchmark(shop.total)",
    },
}


@pytest.mark.parametrize("name", SUITES)
def test_a_regression_is_found_and_explained(repo, name):
    repo.commit(SUITES[name] | {"src/shop/__init__.py": CODE.format(100)})
    repo.commit({"src/shop/__init__.py": CODE.format(20_000)})
    flags = ("--quick", "--budget", 1, "--check", "--json")  # enough for a round of turns
    done = repo.perftrack("run", "--against", "HEAD~1", *flags, status=1)
    row = rows(done)[name]
    assert row["verdict"] == "regressed"
    assert "src/shop/__init__.py" in " ".join(row["notes"])
