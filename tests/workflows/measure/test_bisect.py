import signal

from hypothesis import given
from hypothesis import strategies as st

from perftrack.workflows.measure.bisect import next_to_try
from tests.projects import command_project, stored, wait_for

# The time wavers from process to process, as a real one does.
SCRIPT = """
    if [ -n "$STALL" ] && [ "$(cat number)" = 2 ]; then touch "$STALL"; sleep 600; fi
    echo "work,$(cat cost).$(($$ % 7)),ms"
    echo steady,1,ms
"""


def history(repo, costs):
    """A commit for each cost; None stands for one that does not build."""
    repo.write(command_project(SCRIPT, build="test -s cost"))
    return [
        repo.commit({"cost": str(cost or ""), "number": str(number)}, f"Step {number}")
        for number, cost in enumerate(costs)
    ]


def test_it_skips_what_does_not_build_resumes_and_reuses(repo, tmp_path):
    commits = history(repo, [100, 100, 100, 110, 110, None, 110, 110, 110, 110, 110])
    arguments = ("bisect", commits[0], "HEAD", "--filter", "*")
    with repo.start(*arguments, env={"STALL": str(tmp_path / "stalled")}) as process:
        wait_for((tmp_path / "stalled").exists)
        process.send_signal(signal.SIGINT)
        assert "goes on from here" in process.communicate()[1]
    assert process.returncode == 130

    done = repo.perftrack(*arguments, "--json")
    found = done.json()
    assert (found["commit"], found["name"], found["skipped"]) == (commits[3], "work", [commits[5]])
    assert 1.09 < found["ratio"] < 1.11
    assert f"{commits[4][:7]} is slow (stored)" in done.stderr

    count = len(stored(repo))
    again = repo.perftrack(*arguments).stdout
    assert f"The first slower commit is:\n  {commits[3]}  Step 3" in again
    assert len(stored(repo)) == count
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_culprit_behind_a_commit_that_does_not_build_is_a_range(repo):
    commits = history(repo, [100, None, 120])
    done = repo.perftrack("bisect", commits[0], "HEAD", "--filter", "work")
    assert "one of these" in done.stdout and commits[1] in done.stdout and commits[2] in done.stdout


def test_a_plain_run_is_reused_and_the_first_of_two_steps_is_named(repo):
    commits = history(repo, [100, 100, 120, 120, 150])
    for commit in (commits[0], commits[2]):
        repo.perftrack("run", "--commit", commit)
    done = repo.perftrack("bisect", commits[0], "HEAD", "--filter", "work")
    assert f"{commits[2][:7]} is slow (stored)" in done.stderr
    assert commits[2] in done.stdout and "only part of" in done.stdout


def test_ends_that_cannot_be_bisected(repo):
    commits = history(repo, [None, 100, 100])
    for ends, said in [
        ((commits[1], commits[2]), "is not slower than"),
        ((commits[0], commits[2]), "did not build"),
        ((commits[2], commits[1]), "older commit first"),
        (("HEAD", commits[2]), "the same commit"),
    ]:
        assert said in repo.perftrack("bisect", *ends, "--filter", "work", status=2).stderr


@given(
    st.integers(1, 200).flatmap(lambda n: st.tuples(st.just(n), st.integers(0, n - 1))), st.data()
)
def test_the_search_brackets_the_step_in_few_tries(sizes, data):
    count, culprit = sizes
    broken = data.draw(st.sets(st.integers(0, count), max_size=5))
    low, high, skipped, tries = -1, count - 1, set(), 0
    while (at := next_to_try(low, high, skipped)) is not None:
        tries += 1
        if at in broken:
            skipped.add(at)
        else:
            low, high = (at, high) if at < culprit else (low, at)
    assert low < culprit <= high and set(range(low + 1, high)) <= broken
    assert tries <= count.bit_length() + 1 + len(broken)


def test_a_slowdown_within_its_limit_is_none(repo):
    commits = history(repo, [100, 110])
    repo.write({"perftrack.toml": command_project("")["perftrack.toml"] + '[limits]\nwork = "20%"'})
    done = repo.perftrack("bisect", *commits, "--filter", "work", status=2)
    assert "is not slower" in done.stderr
