import pytest
from hypothesis import given
from hypothesis import strategies as st

from perftrack.config import Command, Config, Pattern, load_config, matches
from perftrack.errors import PerftrackError
from perftrack.workflows.project import Project


def load(folder, text):
    folder.write({"perftrack.toml": text})
    return load_config(folder.path)


def test_no_file_gives_the_defaults(tmp_path):
    assert load_config(tmp_path) == load_config(None) == Config(suite="auto")


def test_every_setting_is_read(folder):
    text = r"""
        suite = "cpu"
        suite_path = "kernels"
        db = "history.db"
        testbed = "lab"
        [run]
        processes = 4
        timeout = 5
        budget = 1.5
        [python]
        build = "make ext"
        [limits]
        "gemm/*" = "2.5%"
        [[command]]
        name = "engine"
        run = "./bench"
        timeout = 9
        [[pattern]]
        regex = 'took (\d+)'
        unit = "ms"
    """
    assert load(folder, text) == Config(
        suite="cpu",
        suite_path="kernels",
        db="history.db",
        testbed="lab",
        python_build="make ext",
        commands=(Command("engine", "./bench", timeout=9),),
        limits={"gemm/*": 0.025},
        patterns=(Pattern(r"took (\d+)", unit="ms"),),
        processes=4,
        timeout=5,
        budget=1.5,
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('suit = "cpu"', "unknown key 'suit'; did you mean 'suite'?"),
        ('[[commands]]\nname = "a"', "did you mean 'command'?"),
        ('[[command]]\nname = "a"\nbiuld = "x"', "'biuld' in [[command]] 1; did you mean 'build'?"),
        ('[python]\nsuite = "cpu"', "belongs at the top"),
        ("processes = 3", "belongs in the run table"),
        ("zzz = 3", "the nearest valid key is"),
        ('suite = "gpu"', "one of auto, cuda, cpu, none"),
        ("[run]\nprocesses = 0", "above zero"),
        ("[run]\nprocesses = true", "a whole number"),
        ("[run]\ntimeout = nan", "above zero"),
        ('[command]\nname = "a"', "double brackets"),
        ('[[command]]\nname = "a"', "run is missing"),
        ('[[command]]\nname = "a"\nrun = "x"\n' * 2, "two commands are named 'a'"),
        ("[limits]\nx = 5", 'such as "5%"'),
        ('[[pattern]]\nregex = "("', "not a regular expression"),
        ("suite = ", "line 1"),
    ],
)
def test_a_mistake_is_named(folder, text, said):
    with pytest.raises(PerftrackError, match=r"^perftrack\.toml: ") as caught:
        load(folder, text + "\n")
    assert said in str(caught.value)


KEYS = st.sampled_from(["suite", "db", "run", "command", "limits", "pattern", "python", "name"])
VALUES = st.recursive(
    st.sampled_from(['"cpu"', '"5%"', '""', "1", "-1", "inf", "true", "1979-05-27"]),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.tuples(KEYS, inner).map(lambda pair: f"{{{pair[0]} = {pair[1]}}}")
    ),
    max_leaves=4,
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_toml_is_read_or_refused_by_name(folder, values):
    try:
        config = load(folder, "\n".join(f"{key} = {value}" for key, value in values.items()))
    except PerftrackError as error:
        assert any(key in str(error) for key in values)
    else:
        assert config.suite in ("auto", "cpu")


def test_globs():
    assert matches("cpu/*/256", "cpu/gemm/fp32/256")
    assert matches("test[1024]*", "test[1024]-fast")
    assert matches("n=[12]", "n=2")
    assert not matches("gemm", "cpu/gemm")
    assert not matches("GEMM*", "gemm")


@given(st.text())
def test_a_name_is_a_glob_for_itself(name):
    assert matches(name, name)
    assert matches("*", name)


def test_the_store_is_chosen_in_order(repo, monkeypatch):
    repo.write({"sub/file": ""})
    inside = repo.path / "sub"
    assert Project.open(cwd=inside).db_url == str(repo.path / ".perftrack/perftrack.db")
    repo.write({"perftrack.toml": 'db = "sqlite:///toml.db"'})
    assert Project.open(cwd=inside).db_url == str(repo.path / "toml.db")
    monkeypatch.setenv("PERFTRACK_DB", "env.db")
    assert Project.open(cwd=inside).db_url == str(inside / "env.db")
    assert Project.open("postgresql://host/x", cwd=inside).db_url == "postgresql://host/x"
    assert not (repo.path / ".perftrack").exists()


def test_toml_that_is_nested_too_deeply_is_refused(folder):
    folder.write({"perftrack.toml": "db = " + "[" * 5000 + "]" * 5000})
    assert "nested too deeply" in folder.perftrack("list", status=2).stderr
