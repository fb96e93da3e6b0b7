"""Making sure that a worker imports the checkout that it is meant to measure.

An editable install points at one checkout. Left alone, it would have the head measured twice.
"""

import sys
import sysconfig
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from perftrack.collect.worker.functions import SUITE_PACKAGE

_INSTALLED = {"site-packages", "dist-packages"}


def prefer(root: Path, checkout: Path) -> None:
    """Import from `root` first. `checkout` is the user's own, of which `root` may be a copy."""
    sys.path[:0] = map(str, [*own_paths(root, checkout), root / "benchmarks"])
    sys.meta_path.insert(0, _Guard(root, checkout))


def own_paths(root: Path, checkout: Path) -> list[Path]:
    """The folders of `root` to import from, with those that `sys.path` names in `checkout`."""
    guard = _Guard(root, checkout)
    entries = [Path(entry).resolve() for entry in sys.path if entry]
    moved = [
        root / entry.relative_to(checkout)
        for entry in entries
        if entry.is_relative_to(checkout) and not guard.is_installed(entry)
    ]
    return [folder for folder in dict.fromkeys([root, *moved, root / "src"]) if folder.is_dir()]


class _FreshLoader(SourceFileLoader):
    """Leaves no bytecode in the tree, and trusts none: it is dated only to the second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Guard:
    def __init__(self, root: Path, checkout: Path) -> None:
        self._root, self._checkout = root, checkout
        homes = (Path(home).resolve() for home in (sysconfig.get_path("stdlib"), sys.prefix))
        self._homes = [home for home in homes if not checkout.is_relative_to(home)]

    def is_installed(self, path: Path) -> bool:
        return not _INSTALLED.isdisjoint(path.parts) or any(map(path.is_relative_to, self._homes))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] == "perftrack":  # the harness is always the installed one
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        asked = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        spec = next(filter(None, asked), None)
        if not (spec and spec.origin and spec.has_location) or "-packages/" in spec.origin:
            return spec
        origin = Path(spec.origin)
        if origin.is_relative_to(self._root):
            if type(spec.loader) is SourceFileLoader:
                spec.loader = _FreshLoader(name, spec.origin)
        elif not name.startswith(SUITE_PACKAGE) and self._is_another_copy(origin.resolve()):
            raise ImportError(
                f"{name} would load from {origin}, which is not the checkout being measured; put "
                "its folder on PYTHONPATH, or build it in place with `build` under [python]",
                name=name,
            )
        return spec

    def _is_another_copy(self, origin: Path) -> bool:
        if self.is_installed(origin) or origin.is_relative_to(self._root):
            return False
        if origin.is_relative_to(self._checkout):
            return True
        clone = next((folder for folder in origin.parents if (folder / ".git").exists()), None)
        return clone is not None and (self._root / origin.relative_to(clone)).exists()
