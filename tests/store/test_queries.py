"""Finding runs and reading histories, on both kinds of database."""

import math

import pytest

from perftrack.analysis.history.series import assemble
from perftrack.errors import PerftrackError
from perftrack.model import Result
from perftrack.store import Store
from perftrack.workflows.project import Project
from perftrack.workflows.review.diff import diff_arguments
from tests.runs import record, run, single, timed


@pytest.fixture
def opened(store_url):
    with Store.open(store_url) as store:
        yield store


def test_an_id_or_a_commit_is_found_by_its_start(opened):
    opened.add_all(run(single("x", 1), id=id, commit=id * 2) for id in ("abcd1", "abcd2", "abcd"))
    opened.add(run(single("x", 1), id="ffff01", commit="50%_off"))
    assert opened.get("abcd").id == "abcd" and opened.get("ffff").id == "ffff01"
    assert opened.get("ffff", exact=True) is None and opened.get("fff") is None
    assert opened.find_commit("abcd1") == "abcd1abcd1" and opened.find_commit("50%_") == "50%_off"
    assert opened.find_commit("50__") is None and opened.get("' OR 1=1 --") is None
    with pytest.raises(PerftrackError, match="more than one commit"):
        opened.find_commit("abcd")


def test_points_say_what_the_documents_say(opened):
    result = timed("x", 1e-3, noise=0.02, processes=40)
    opened.add(run(result, Result("y", "crashed"), commit="a", environment={"driver": "570"}))
    opened.add(run(single("x", 1), commit="a", testbed="other"))
    (found,) = opened.points(["a", *map(str, range(1200))], "box")
    assert [entry[:3] for entry in found.entries] == [("x", "ok", "time"), ("y", "crashed", None)]
    (value, spread, processes), failed = found.points.tolist()
    assert (value, processes) == (result.metrics["time"].value, 40) and math.isnan(failed[0])
    assert spread == pytest.approx(0.02, rel=0.3) and found.environment == {"driver": "570"}
    assert opened.points([]) == [] and len(opened.points()) == 2


def test_a_history_has_one_point_a_commit_and_ends_with_its_version(opened):
    opened.add_all(
        [
            run(single("x", 4, version="2"), commit="d"),
            run(single("x", 9), commit="a", started="2024-01-01T00:00:00Z"),
            run(single("x", 1), commit="a", started="2024-01-02T00:00:00Z"),
            run(single("x", 8), commit="a", started="2024-01-03T00:00:00Z", quick=True),
            run(Result("x", "wrong"), commit="b"),
            run(single("x", 3), single("y", 1), commit="c"),
            run(single("x", 7), commit="elsewhere"),
        ]
    )
    history = assemble(opened.points(), "abcd")
    series = [(s.name, s.positions.tolist(), s.values.tolist()) for s in history.series]
    assert series == [("x", [0, 2], [1, 3]), ("x", [3], [4]), ("y", [2], [1])]
    assert history.series[0].ended.kind.name == "OTHER_VERSION" and history.outside == 1
    assert [(failure.position, failure.status) for failure in history.failures] == [(1, "wrong")]


def test_a_diff_reads_a_bounded_part_of_the_store(repo, monkeypatch):
    record(repo, x=[1.0] * 260)
    read = {"_select": 0, "_load": 0}
    for name in read:

        def counting(*args, name=name, real=getattr(Store, name)):  # noqa: B008
            rows = real(*args)
            read[name] += len(rows)
            return rows

        monkeypatch.setattr(Store, name, counting)
    diff_arguments(Project.open(cwd=repo.path), "HEAD~1", "HEAD")
    assert read == {"_select": 200, "_load": 2}
