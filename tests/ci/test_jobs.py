"""Finding the commits that a job is about, in the clone that its service gives it."""

import json

import pytest

from perftrack.ci.job import Job, current_job
from perftrack.errors import PerftrackError
from perftrack.repo import Repository
from perftrack.workflows.measure.ci_commits import base_of_job, commits_of_job
from tests.projects import command_project, stored


@pytest.fixture
def commits(repo):
    """root - fork - tip on main, and fork - one - two on topic."""
    made = {name: repo.commit({name: ""}) for name in ("root", "fork", "tip")}
    repo.git("checkout", "--quiet", "-b", "topic", made["fork"])
    return made | {name: repo.commit({name: ""}) for name in ("one", "two")}


@pytest.fixture
def shallow(repo, tmp_path):
    def clone():
        made = repo.clone(tmp_path / "job", "--depth=1")
        made.git("checkout", "--quiet", "--detach")
        return Repository(made.path)

    return clone


def request(commits, head, base="tip"):
    return Job("topic", head, commits[base], "main", 7)


def test_a_trial_merge_is_compared_with_its_target(repo, commits, shallow):
    repo.git("checkout", "--quiet", "-b", "trial", "main")
    repo.git("merge", "--quiet", "--no-edit", "topic")
    job = request(commits, commits["two"], base="fork")
    assert base_of_job(shallow(), job, None, print) == commits["tip"]


def test_what_a_pull_request_merged_in_is_not_its_doing(repo, commits, shallow):
    repo.git("merge", "--quiet", "--no-edit", "main")
    job = request(commits, repo.git("rev-parse", "HEAD"), base="fork")
    assert base_of_job(shallow(), job, None, print) == commits["tip"]


@pytest.mark.parametrize("job", [Job(), Job(target="main")])
def test_against_finds_a_branch_that_the_clone_lacks(commits, shallow, job):
    clone = shallow()
    base = base_of_job(clone, job, "main", print)
    assert (clone.resolve(base), clone.is_branch(base)) == (commits["tip"], True)


def test_a_history_that_cannot_be_fetched_names_the_setting(repo, commits, shallow):
    clone = shallow()
    repo.path.rename(repo.path.with_name("gone"))
    with pytest.raises(PerftrackError, match="fetch-depth: 0"):
        base_of_job(clone, request(commits, commits["two"]), None, print)


@pytest.mark.parametrize(
    ("before", "listed", "expected"),
    [
        ("root", [], ["fork", "one", "two"]),
        ("tip", [], ["one", "two"]),  # a forced push
        ("gone", ["one", "two"], ["one", "two"]),
        (None, [], ["two"]),
    ],
)
def test_the_commits_of_a_push(commits, shallow, before, listed, expected):
    job = Job(base=before and commits.get(before, "1" * 40), pushed=tuple(map(commits.get, listed)))
    assert commits_of_job(shallow(), job, print) == [commits[name] for name in expected]


@pytest.mark.parametrize(
    "event",
    ["", "[]", '{"before": "--all", "commits": 3}', '{"pull_request": {"base": {"sha": "HEAD"}}}'],
)
def test_an_event_that_makes_no_sense_gives_no_base(monkeypatch, tmp_path, event):
    (tmp_path / "event").write_text(event)
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event"))
    assert current_job().base is None


def test_a_plain_run_takes_the_branch_and_writes_the_summary(repo, tmp_path):
    head = repo.commit(command_project("echo a,1,ms"))
    repo.git("checkout", "--quiet", "--detach")
    (tmp_path / "event").write_text(json.dumps({"before": "0" * 40}))
    env = {"GITHUB_ACTIONS": "true", "GITHUB_REF": "refs/heads/release/1", "GITHUB_SHA": "1" * 40}
    env |= {"GITHUB_EVENT_PATH": f"{tmp_path}/event", "GITHUB_STEP_SUMMARY": f"{tmp_path}/summary"}
    repo.perftrack("run", "--processes", "1", env=env)
    assert "| a | ok | 1" in (tmp_path / "summary").read_text()
    assert "add --against" in repo.perftrack("run", "--check", env=env, status=2).stderr
    repo.perftrack("run", "--processes", "1", "--branch", "elsewhere")
    assert [(r.commit, r.branch) for r in stored(repo)] == [
        (head, "release/1"),
        (head, "elsewhere"),
    ]
