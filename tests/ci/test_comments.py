"""One comment on a pull request, and the step summary."""

import time

import pytest

from perftrack.analysis.compare.rows import compare
from perftrack.ci import github
from perftrack.ci.comments import CommentThread, keep_comment
from perftrack.ci.summary import append_summary
from perftrack.errors import PerftrackError
from perftrack.model import Metric, Result, Run
from perftrack.report.markdown import render_markdown
from perftrack.report.run_summary import render_run
from tests.ci.github_api import BOT, NUMBER, REPOSITORY, TOKEN

SOMEONE = {"login": "contributor", "type": "User"}


@pytest.fixture
def thread(api):
    return CommentThread(github.GitHub(api.url, REPOSITORY, "pull-requests", TOKEN), NUMBER)


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(github.time, "sleep", asked.append)
    return asked


def texts(api, user=BOT):
    return [c["body"].partition("\n")[2] for c in api.comments if c["user"] == user]


def many_results(seconds):
    time = {"time": Metric("s", "lower", seconds)}
    return Run(tuple(Result(f"gemm<half,{n}>|µ", metrics=time) for n in range(3000)))


@pytest.mark.parametrize("user", [BOT, {"login": "maintainer", "type": "User"}])
def test_the_comment_is_found_on_a_late_page_and_updated(api, thread, user):
    api.user = user
    for _ in range(250):
        api.add("looks good", SOMEONE)
    for text in ("first", "second", "second"):
        keep_comment(thread, "job", text)
    assert texts(api, user) == ["second"]
    assert [call for call in api.calls if call != "GET"] == ["POST", "PATCH"]


def test_each_job_has_its_own_comment_and_a_copied_marker_is_not_ours(api, thread):
    keep_comment(thread, "h100", "copied")
    api.comments[0]["user"] = SOMEONE
    keep_comment(thread, "h100", "one")
    keep_comment(thread, "a100", "two")
    assert (texts(api), texts(api, SOMEONE)) == (["one", "two"], ["copied"])


def test_three_thousand_regressions_fit(api, thread):
    keep_comment(thread, "job", render_markdown(compare(many_results(1.0), many_results(2.0))))
    assert "left out" in texts(api)[0]


def test_a_write_whose_answer_is_lost_is_not_doubled(api, thread, waits):
    api.lose_next_answer = True
    keep_comment(thread, "job", "text")
    assert (texts(api), len(waits)) == (["text"], 1)


@pytest.mark.parametrize(
    ("refusal", "wait"),
    [
        ((403, "You have exceeded a secondary rate limit", {"Retry-After": "7"}), 7),
        ((403, "You have exceeded a secondary rate limit", {}), 60),
        ((429, "Too many requests", {}), 60),
        ((503, "Unavailable", {}), 1),
    ],
)
def test_a_limit_is_waited_out(api, thread, waits, refusal, wait):
    api.refusals = [refusal]
    keep_comment(thread, "job", "text")
    assert (texts(api), waits) == (["text"], [wait])


def test_a_limit_that_lasts_an_hour_is_not(api, thread, waits):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3600)}
    api.refusals = [(403, "API rate limit exceeded", spent)]
    with pytest.raises(PerftrackError, match="rate limit"):
        keep_comment(thread, "job", "text")
    assert not waits


@pytest.mark.parametrize(
    ("number", "token", "cause"), [(NUMBER, "stale-token", "not valid"), (8, TOKEN, "cannot see")]
)
def test_a_refusal_names_its_cause_and_not_the_token(api, number, token, cause):
    thread = CommentThread(github.GitHub(api.url, REPOSITORY, "pull-requests", token), number)
    with pytest.raises(PerftrackError, match=cause) as raised:
        keep_comment(thread, "job", "text")
    assert token not in f"{raised.value} {thread}"
    assert len(api.calls) == 1


def test_a_summary_is_added_to_and_never_overfilled(tmp_path):
    path = tmp_path / "summary"
    path.write_text("earlier")
    run = many_results(1.0)
    run = Run((*run.results, Result("last", "crashed", message="a|b")))
    append_summary(path, render_run(run))
    text = path.read_text()
    assert text.startswith("earlier")
    assert text.index(r"| last | crashed | a\|b |") < text.index("gemm&lt;half,0&gt;")
    assert "2,801 more results left out" in text
    with pytest.raises(PerftrackError, match="full"):
        append_summary(path, "x" * (1 << 20))
    assert path.read_text() == text
