"""Where a repository keeps its Python code: its projects, import roots and packages."""

import re
import sys
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perftrack.collect.decoding import read_text
from perftrack.repo import Repository

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

TEST_FOLDER = re.compile(r"(.*[_-])?(tests?|testing|bench(es|marks?)?|asv|perf)", re.IGNORECASE)
OTHER_FOLDER = re.compile(
    r"\..*|.*\{\{.*|docs?|examples?|samples?|demos?|templates?|fixtures|test[_-]?data|_?vendor(ed)?"
    r"|(third|3rd)[_-]?party|extern(al)?|subprojects|node_modules|site-packages",
    re.IGNORECASE,
)
# Where each build backend is told of its import roots, or of the packages inside them.
_ROOT_KEYS = (
    "setuptools.packages.find.where",
    "poetry.packages.from",
    "hatch.build.sources",
    "hatch.build.targets.wheel.sources",
    "pdm.build.package-dir",
    "maturin.python-source",
    "uv.build-backend.module-root",
)
_PACKAGE_KEYS = (
    "hatch.build.packages",
    "hatch.build.targets.wheel.packages",
    "scikit-build.wheel.packages",
)
_PACKAGE_DIR = re.compile(r"""package[_-]dir\W{1,20}?(?:["']{2}\s*[:=]|\s=)\s*["']?([\w./-]+)""")


@dataclass(frozen=True)
class Layout:
    top: Path
    """The root of the repository's checkout."""
    projects: tuple[Path, ...]
    """The folders that can be installed, less those among tests, examples and vendored code."""
    roots: tuple[Path, ...]
    """The import roots that they declare."""
    packages: frozenset[str]
    """The names of the top-level packages, wherever they lie."""


def layout_of(root: Path, untracked: Collection[str] = ()) -> Layout:
    """Of the repository that holds `root`. What lies inside `root` comes first."""
    repo = Repository.find(root)
    top = repo.root if repo else root
    names = [*repo.tracked(), *untracked] if repo else PROJECT_FILES
    files = [top / name for name in names if name.endswith((*PROJECT_FILES, "__init__.py"))]
    files = [file for file in files if file.is_file() and not _lies_aside(file, root, top)]
    inside = {file.parent for file in files if file.name == "__init__.py"}
    outermost = [folder for folder in sorted(inside) if inside.isdisjoint(folder.parents)]
    folders = {file.parent for file in files if file.name in PROJECT_FILES}
    projects = sorted(
        (f for f in folders if inside.isdisjoint(f.parents) and is_installable(f)),
        key=lambda folder: (not folder.is_relative_to(root), len(folder.parts), folder),
    )
    roots = [found for project in projects for found in _roots_of(project, outermost)]
    # What lies deeper in a folder such as src/ belongs to a namespace package.
    namespaces = {found for found in roots if found not in projects}
    held = {
        folder.name
        for folder in outermost
        if folder.parent in roots or namespaces.isdisjoint(folder.parents)
    }
    packages = frozenset(filter(str.isidentifier, held - sys.stdlib_module_names - {"perftrack"}))
    return Layout(top, tuple(projects), tuple(dict.fromkeys(roots)), packages)


def read_toml(file: Path) -> dict[str, Any]:
    """Empty if it is absent or damaged, which the tool that it is meant for will say."""
    with suppress(OSError, ValueError, RecursionError):
        return tomllib.loads(read_text(file))
    return {}


def values_at(value: Any, key: str) -> list[Any]:
    """What a dotted key leads to, through tables and lists of tables."""
    if isinstance(value, list):
        return [found for item in value for found in values_at(item, key)]
    if not key:
        return [value]
    first, _, rest = key.partition(".")
    return values_at(value[first], rest) if isinstance(value, dict) and first in value else []


def project_name(folder: Path) -> str | None:
    tables = read_toml(folder / "pyproject.toml")
    names = values_at(tables, "project.name") + values_at(tables, "tool.poetry.name")
    return str(names[0]) if names else None


def is_installable(folder: Path) -> bool:
    """A pyproject.toml or setup.cfg may hold no more than a linter's settings."""
    return bool(
        (folder / "setup.py").is_file()
        or project_name(folder)
        or "build-system" in read_toml(folder / "pyproject.toml")
    )


def _lies_aside(file: Path, root: Path, top: Path) -> bool:
    folders = file.parent.relative_to(top).parts
    if file.is_relative_to(root):
        folders = file.parent.relative_to(root).parts
    return any(TEST_FOLDER.fullmatch(name) or OTHER_FOLDER.fullmatch(name) for name in folders)


def _roots_of(project: Path, packages: list[Path]) -> list[Path]:
    name = re.sub(r"[-.]", "_", (project_name(project) or project.name).lower())
    namesakes = [p.parent for p in packages if p.name.lower() == name and p.is_relative_to(project)]
    found = [*_declared_roots(project), *sorted(namesakes, key=lambda p: len(p.parts))[:1]]
    if not (project / "src/__init__.py").exists() and any((project / "src").rglob("*.py")):
        found.append(project / "src")
    return [folder.resolve() for folder in found] or [project]


def _declared_roots(project: Path) -> Iterator[Path]:
    tool = read_toml(project / "pyproject.toml").get("tool")

    def folders(keys: tuple[str, ...]) -> list[Path]:
        found = (value for key in keys for value in values_at(tool, key))
        return [project / value for value in found if isinstance(value, str) and "\0" not in value]

    yield from folders(_ROOT_KEYS)
    yield from (package.parent for package in folders(_PACKAGE_KEYS))
    for table in values_at(tool, "setuptools.package-dir"):
        if isinstance(table, dict) and isinstance(table.get(""), str):
            yield project / table[""]
    for name in ("setup.py", "setup.cfg"):
        yield from (project / found for found in _PACKAGE_DIR.findall(read_text(project / name)))
