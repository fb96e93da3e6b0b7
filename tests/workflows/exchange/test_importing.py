import json

from perftrack.store import Store
from tests.collect.formats.reading import FIXTURES, fixture, outline


def table(value):
    return f"benchmark,value,unit\ngemm,{value},ms\n"


def stored(place):
    with Store.open(place.path / ".perftrack" / "perftrack.db", create=False) as store:
        return list(store.all_runs())


def test_the_same_thing_is_stored_once_wherever_it_lies(repo):
    head = repo.commit({"a.csv": table(2), "elsewhere/b.txt": table(2)})
    assert "Imported 1 run " in repo.perftrack("import", "a.csv", "--commit", "HEAD").stdout
    again = repo.perftrack("import", "elsewhere/b.txt", "-", "--commit", head[:8], input=table(2))
    assert "Imported 0 runs" in again.stdout
    (run,) = stored(repo)
    assert (run.commit, run.testbed.name, outline([run])) == (head, "unknown", {"gemm": 0.002})
    assert repo.git("status", "--porcelain") == ""


def test_options_settle_what_the_file_does_not_say(folder):
    folder.write({"t.csv": 'kernel,time\na,"1,250"\n'})
    assert "--decimal" in folder.perftrack("import", "t.csv", status=2).stderr
    done = folder.perftrack(
        "import", "t.csv", "--decimal", "comma", "--unit", "us", "--testbed", "lab"
    )
    assert "--commit" in done.stderr
    (run,) = stored(folder)
    assert (run.commit, run.testbed.name, outline([run])) == (None, "lab", {"a": 1.25e-6})


def test_one_broken_file_stores_nothing(folder):
    folder.write({"good.csv": table(1), "bad.csv": table(1) + "conv,1,5,ms\n"})
    assert "bad.csv, line 3" in folder.perftrack("import", "good.csv", "bad.csv", status=2).stderr
    assert "bad.csv, line 3" in folder.perftrack("import", ".", status=2).stderr
    assert stored(folder) == []


def test_a_commit_is_never_invented_or_forced_on_a_history(repo):
    repo.commit()
    assert (
        "nonesuch"
        in repo.perftrack("import", FIXTURES / "go.txt", "--commit", "nonesuch", status=2).stderr
    )
    assert (
        "several commits"
        in repo.perftrack("import", FIXTURES / "data.js", "--commit", "HEAD", status=2).stderr
    )
    repo.perftrack("import", FIXTURES / "data.js")
    assert [run.commit for run in stored(repo)] == ["b" * 40, "a" * 40]


def test_short_hashes_in_a_file_become_full_ones(repo):
    head = repo.commit()
    repo.write({"t.csv": f"benchmark,value,unit,commit\na,1,s,{head[:7]}\n"})
    repo.perftrack("import", "t.csv")
    assert [run.commit for run in stored(repo)] == [head]


def test_an_id_that_other_content_has_is_refused(folder):
    run = json.loads(fixture("run.json")) | {"id": "mine"}
    folder.write({"a.json": json.dumps(run), "b.json": json.dumps(run | {"dirty": True})})
    folder.perftrack("import", "a.json")
    assert "the id mine" in folder.perftrack("import", "b.json", status=2).stderr
    assert [(run.id, run.dirty) for run in stored(folder)] == [("mine", False)]


def test_git_log_reads_a_file_at_every_commit_that_changed_it(repo):
    first = repo.commit({"logs/t.csv": table(1)})
    repo.commit({"other": "x"})
    broken = repo.commit({"logs/t.csv": table("1,5")})
    repo.commit({"logs/t.csv": None})
    last = repo.commit({"logs/t.csv": table(1)})
    done = repo.perftrack("import", "--git-log", "t.csv", cwd=repo.path / "logs")
    assert f"t.csv at {broken[:7]}, line 2" in done.stderr
    assert {run.commit: outline([run]) for run in stored(repo)} == {
        c: {"gemm": 0.001} for c in (first, last)
    }
    assert "Imported 0 runs" in repo.perftrack("import", "--git-log", "logs/t.csv").stdout
    assert "no commit has changed" in repo.perftrack("import", "--git-log", "none", status=2).stderr


def test_git_log_reads_a_folder_with_the_teams_patterns(repo):
    config = "[[pattern]]\nregex = 'RAN (?P<name>\\w+) (?P<value>\\d+)'\nunit = 'ms'\n"
    first = repo.commit({"perftrack.toml": config, "logs/a.log": "RAN x 1\n"})
    second = repo.commit({"logs/b.log": "RAN x 2\n"})
    repo.perftrack("import", "--git-log", "logs")
    assert {run.commit: outline([run]) for run in stored(repo)} == {
        first: {"a/x": 0.001},
        second: {"a/x": 0.001, "b/x": 0.002},
    }


def test_git_log_follows_a_file_and_a_folder_that_were_renamed(repo):
    rows = "".join(f"other{n},1,ms\n" for n in range(9))
    commits = [repo.commit({"old/a.csv": table(1) + rows})]
    repo.git("mv", "old/a.csv", "old/b.csv")
    commits.append(repo.commit({"old/b.csv": table(2) + rows}))
    repo.git("checkout", "--quiet", "-b", "move")
    repo.git("mv", "old", "new")
    repo.commit({"new/b.csv": table(3) + rows})
    repo.git("checkout", "--quiet", "main")
    repo.git("merge", "--quiet", "--no-ff", "--no-edit", "move")
    commits.append(repo.git("rev-parse", "HEAD"))
    repo.perftrack("import", "--git-log", "new/b.csv")
    assert {run.commit: outline([run])["gemm"] for run in stored(repo)} == dict(
        zip(commits, (0.001, 0.002, 0.003), strict=True)
    )
    assert "3 runs already stored" in repo.perftrack("import", "--git-log", "new").stdout


def test_key_columns_are_named_by_a_flag_or_in_a_command(repo):
    config = 'suite = "none"\n[[command]]\nname = "e"\nrun = "cat t.csv"\nkeys = "name, fanout"\n'
    repo.commit({"t.csv": "name,time_s,fanout\na,1,2\na,3,4\n", "perftrack.toml": config})
    assert "--keys" in repo.perftrack("import", "t.csv", status=2).stderr
    repo.perftrack("import", "t.csv", "--keys", "fanout")
    repo.perftrack("run", "--processes", "1")
    assert [outline([run]) for run in stored(repo)] == [{"a/fanout=2": 1, "a/fanout=4": 3}] * 2


def test_a_postgresql_database_in_sql_ascii_works(cli, postgres):
    postgres.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    url = postgres.url("plain")
    cli("import", "-", "--testbed", "Größe", "--db", url, input=table(1))
    assert cli("export", "--db", url).json()[0]["testbed"]["name"] == "Größe"
