"""What names a machine, and what identifies the code that was measured."""

from perftrack.collect.runners.digests import Digests

BENCHMARKS = """
    import perftrack
    @perftrack.benchmark
    def first():
        return lambda: 1
    @perftrack.benchmark
    def second():
        return lambda: 2
"""


def test_a_digest_follows_what_can_change_a_timing(repo):
    name = "benchmarks/bench_a.py"

    def digests():
        made = Digests(repo.path)
        return [made.of_function(repo.path / name, own) for own in ("first", "second")]

    repo.commit({name: BENCHMARKS, "lib.c": "1"})
    start = digests()
    repo.commit({name: BENCHMARKS + "    # a comment\n", "README.md": "words"})
    assert digests() == start
    repo.commit({name: BENCHMARKS.replace("2", "3")})
    edited = digests()
    assert edited[0] == start[0] and edited[1] != start[1]
    repo.write({"lib.c": "2"})
    assert set(digests()).isdisjoint(edited)


def test_an_operators_digest_follows_what_it_uses(folder):
    sources = {"a/bench_cpu.py": "", "a/a.c": '#include "../b/b.h"', "b/b.h": "", "c/c.c": ""}
    folder.write(sources)

    def digest(config=None):
        return Digests(folder.path).of_operator(folder.path / "a/bench_cpu.py", config)

    start = digest()
    folder.write({"c/c.c": "edited", "a/a.cu": "another backend"})
    assert digest() == start != digest({"tile": 8})
    folder.write({"b/b.h": "edited"})
    assert digest() != start
