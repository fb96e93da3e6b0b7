"""Where each build backend keeps a project's code."""

import pytest

from perftrack.collect.layout import layout_of

NAMED = '[project]\nname = "other"\n'


@pytest.mark.parametrize(
    ("root", "file", "settings"),
    [
        (".", "pyproject.toml", NAMED),
        ("src", "pyproject.toml", NAMED),
        ("lib", "pyproject.toml", NAMED + '[tool.setuptools.packages.find]\nwhere = ["lib"]'),
        ("lib", "pyproject.toml", NAMED + '[tool.setuptools]\npackage-dir = {"" = "lib"}'),
        ("lib", "pyproject.toml", NAMED + '[tool.hatch.build]\npackages = ["lib/shop"]'),
        ("lib", "pyproject.toml", NAMED + '[tool.poetry]\npackages = [{from = "lib"}]'),
        ("python", "pyproject.toml", NAMED + '[tool.maturin]\npython-source = "python"'),
        ("python", "pyproject.toml", '[project]\nname = "Shop"'),
        ("lib", "setup.py", 'setup(package_dir={"": "lib"})'),
        ("lib", "setup.cfg", "[metadata]\nname = x\n[options]\npackage_dir =\n    =lib"),
        ("pkgs/b/src", "pkgs/b/pyproject.toml", NAMED),
    ],
)
def test_the_import_root_is_found(repo, root, file, settings):
    aside = {"examples/x/pyproject.toml": NAMED, "tests/__init__.py": ""}
    repo.write({"setup.py": ""} if file == "setup.cfg" else {})
    repo.commit({file: settings, f"{root}/shop/__init__.py": ""} | aside)
    layout = layout_of(repo.path)
    assert layout.roots == ((repo.path / root).resolve(),)
    assert layout.packages == {"shop"}


@pytest.mark.parametrize("text", ["[project", "tool = 3\nproject = []", "[tool]\nhatch = 'x'"])
def test_damaged_settings_are_left_to_their_own_tool(repo, text):
    repo.commit({"pyproject.toml": text, "shop/__init__.py": ""})
    assert layout_of(repo.path).packages == {"shop"}
