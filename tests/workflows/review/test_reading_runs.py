"""`show`, `list`, `export` and `perftrack.open_store`."""

import json

import pytest

import perftrack
from perftrack.model import Result
from tests.runs import empty_commits, record, run, single, store, timed, write


def test_show_gives_documents_with_values_in_seconds(folder):
    result = {"name": "x", "metrics": {"time": {"unit": "ms", "samples": [[1, 2, 3], [4]]}}}
    document = {"format": "perftrack-run", "version": 1, "results": [result], "lab": {"rack": 4}}
    folder.write({"a.json": json.dumps(document)})
    (shown,) = folder.perftrack("show", "a.json", "--json").json()
    time = shown["results"][0]["metrics"]["time"]
    assert (time["unit"], time["value"], shown["lab"]) == ("s", 0.003, {"rack": 4})


def test_show_of_a_revision_has_each_testbed_and_each_failure(repo):
    commit = repo.commit()
    details = {"kernels": [{"name": "k<1>", "registers": 64}], "config": {"tile": 128}}
    gemm = timed("[b]gemm", 1e-3, work={"flops": 2e9}, details=details)
    broken = Result("conv", "build_error", message="no such header")
    store(repo, run(gemm, broken, commit=commit), run(single("x", 1), commit=commit, testbed="z"))
    shown = repo.perftrack("show", "HEAD").stdout
    for text in (
        "[b]gemm",
        "TFLOP/s",
        "k<1>: registers 64",
        "tile = 128",
        "no such header",
        "on z",
    ):
        assert text in shown
    (document,) = repo.perftrack("show", "HEAD", "--testbed", "z", "--json").json()
    assert (document["commit"], document["testbed"]) == (commit, {"name": "z"})


def test_a_dirty_run_is_reached_by_its_id(repo):
    store(repo, run(single("x", 1), commit=repo.commit(), dirty=True, id="edited-tree"))
    assert "edited-tree" in repo.perftrack("show", "HEAD", status=2).stderr
    assert "dirty" in repo.perftrack("show", "edited").stdout


def test_list_is_newest_first_and_makes_no_store(repo):
    assert "no runs" in repo.perftrack("list").stderr and not (repo.path / ".perftrack").exists()
    new = run(Result("x", "wrong"), id="new", started="2024-01-01T12:00:00+00:00")
    store(repo, new, run(single("x", 1), id="old", started="2024-01-01T13:00:00+02:00"))
    assert [each["id"] for each in repo.perftrack("list", "--json").json()] == ["new", "old"]
    shown = repo.perftrack("list", "--limit", 1).stdout
    assert "2024-01-01 12:00" in shown and "1 broken" in shown and "old" not in shown


def test_an_export_comes_back_whole(folder, store_url):
    odd = timed('it\'s "µ"\0;--', 1e-3, extra={"owner": ["a"]})
    files = write(folder, a=run(odd, commit="a" * 40, extra={"lab": 1}), b=run(odd, dirty=True))
    folder.perftrack("import", *files, "--db", store_url)
    exported = folder.perftrack("export", "--db", store_url).json()
    assert exported == [json.loads((folder.path / name).read_text()) for name in files]
    (folder.path / "out").mkdir()
    folder.perftrack("export", "--db", store_url, "--output", "out")
    folder.perftrack("import", "out", "--db", "copy.db")
    again = folder.perftrack("export", "--db", "copy.db").json()
    assert {each["id"]: each for each in again} == {each["id"]: each for each in exported}


def test_an_export_never_overwrites_the_store(repo):
    record(repo, x=[1])
    done = repo.perftrack("export", "--output", ".perftrack/perftrack.db", status=2)
    assert "the store itself" in done.stderr and len(repo.perftrack("export").json()) == 1


def test_open_store_gives_data_frames(repo, store_url):
    old, new = empty_commits(repo, 2)
    store(
        repo,
        run(single("x", 2), Result("y", "crashed"), commit=new),
        run(single("x", 7), commit=new, quick=True),
        run(single("x", 8), commit=new, dirty=True),
        run(single("x", 1), single("y", 1), commit=old),
        db=store_url,
    )
    with perftrack.open_store(store_url, repository=repo.path) as opened:
        history, comparison = opened.history("x"), opened.compare(old, "HEAD")
        assert list(opened.history("y")["status"]) == ["ok", "crashed"]
        assert opened.history(testbed="other").empty
    assert history[["commit", "value"]].to_numpy().tolist() == [[old, 1], [new, 2]]
    assert list(comparison["verdict"]) == ["broken", "regressed"] and comparison["ratio"][1] == 2


def test_open_store_of_nothing_is_an_error(tmp_path):
    with pytest.raises(perftrack.PerftrackError, match="there is no store"):
        perftrack.open_store(tmp_path / "absent.db")
    assert not list(tmp_path.iterdir())
