"""Resets, teardowns, `async`, and parameters that have no plain name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perftrack.collect.worker.names import stable_text
from tests.projects import python_project, results, statuses

SOURCE = """
    import asyncio, io, random, resource

    def log(word):
        with open(os.environ["LOG"], "a") as file:
            print(word, file=file)

    @perftrack.benchmark(params={"reset": [False, True]})
    def reads(reset):
        text = io.StringIO("a line\\n" * 50_000)
        rewind = (lambda: text.seek(0)) if reset else None
        return quick(lambda: sum(1 for _ in text), reset=rewind)

    @perftrack.benchmark
    def sorts():
        given, data = random.sample(range(1000), 1000), []

        def reset():
            time.sleep(0.002)
            data[:] = given

        def run():
            assert data == given
            data.sort()
            return data

        return quick(run, reset=reset, reference=lambda: sorted(data))

    @perftrack.benchmark
    def loads_once():
        return quick(lambda: __import__("decimal"))

    @perftrack.benchmark(params={"fails": [False, True]})
    def torn_down(fails):
        yield quick(lambda: 1 / (not fails))
        log(f"teardown {fails}")

    @perftrack.benchmark
    async def waits():
        loop = asyncio.get_running_loop()

        async def run():
            assert asyncio.get_running_loop() is loop
            await asyncio.sleep(0.002)
            return 1

        yield quick(run, reference=run)
        await asyncio.sleep(0)
        log("async teardown")

    @perftrack.benchmark(params={"f": [lambda x: x, lambda x: -x]})
    def lambdas(f):
        return quick(lambda: f(1))

    @perftrack.benchmark(params={"flags": [{"bias", "relu", "norm", "gelu"}]})
    def flags(flags):
        return quick(lambda: 1)

    @perftrack.benchmark
    def twice():
        return quick(lambda: 1)

    @perftrack.benchmark
    def twice():
        return quick(lambda: 2)

    kept = []

    @perftrack.benchmark
    def leaks():
        size = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * 4096 + (64 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (size, size))
        return quick(lambda: kept.append(bytes(4 << 20)))

    @perftrack.benchmark
    def after_the_leak():
        return quick(lambda: bytearray(32 << 20))
"""


@pytest.fixture(scope="module")
def measured(make_repo, tmp_path_factory):
    repo, log = make_repo(), tmp_path_factory.mktemp("log") / "log"
    huge = "import perftrack\nperftrack.benchmark(params={k: range(100) for k in 'abcd'})"
    repo.commit(python_project(SOURCE) | {"benchmarks/bench_huge.py": huge})
    flags = ("--quick", "--processes", 2, "--json")
    (document,) = repo.perftrack("run", *flags, status=1, env={"LOG": str(log)}).json()
    return document, log.read_text().splitlines()


def test_an_input_that_is_used_up_gets_a_warning_and_a_reset_the_true_time(measured):
    found = results(measured[0])
    assert [name for name in found if "reset=" in str(found[name].get("warnings"))] == [
        "a/reads/reset=False"
    ]
    used_up, true = (found[f"a/reads/reset={r}"]["metrics"]["time"]["value"] for r in (False, True))
    assert true > 100 * used_up


def test_a_reset_comes_before_every_call_and_is_not_timed(measured):
    assert results(measured[0])["a/sorts"]["metrics"]["time"]["value"] < 0.002


def test_a_teardown_runs_after_a_failure_too(measured):
    assert set(measured[1]) == {"teardown False", "teardown True", "async teardown"}


def test_an_async_benchmark_is_awaited(measured):
    assert results(measured[0])["a/waits"]["metrics"]["time"]["value"] >= 0.002


def test_every_benchmark_has_a_stable_name_and_only_its_own_failure(measured):
    found = statuses(measured[0])
    assert {name: status for name, status in found.items() if status != "ok"} == {
        "a/torn_down/fails=True": "crashed",
        "a/twice": "build_error",
        "a/leaks": "crashed",
        "huge": "build_error",
    }
    assert {"a/lambdas/f=<function <lambda>>#1", "a/lambdas/f=<function <lambda>>#2"} < found.keys()
    assert "a/flags/flags={'bias', 'gelu', 'norm', 'relu'}" in found
    assert "limit of 100,000" in results(measured[0])["huge"]["message"]


@given(
    st.lists(st.text("abc{,'", max_size=3) | st.tuples(st.text("xy"), st.integers()), min_size=1)
)
def test_the_text_of_a_set_does_not_depend_on_its_order(members):
    ordered = f"{{{', '.join(sorted(map(repr, set(members))))}}}"
    assert stable_text(str([set(members)]), [set(members)]) == f"[{ordered}]"
