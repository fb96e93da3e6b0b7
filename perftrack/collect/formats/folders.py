"""Read a folder: a harness's result tree, or any number of logs."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from perftrack.collect.formats import registry
from perftrack.collect.formats.detection import UnknownFormat
from perftrack.collect.formats.files import open_file, read_runs
from perftrack.collect.formats.options import ReadOptions
from perftrack.errors import PerftrackError
from perftrack.limits import check_run
from perftrack.model import Result, Run

# Names in these formats are free labels, such as `total`, which unrelated logs may share.
_LABELLED = {"log", "pattern", "tvm-log", "tvm-profile"}
_NOT_RESULTS = {".png", ".jpg", ".jpeg", ".gif", ".svg", ".pdf", ".bin", ".db", ".sqlite", ".so"}


def read_folder(folder: Path, label: str, options: ReadOptions) -> Iterator[Run]:
    """Files that name their commit are runs of their own; the rest make one run a testbed."""
    unread: list[str] = []
    last: Run | None = None
    for run in _runs(folder, label, options, unread):
        yield from [last] if last else []
        last = run
    if last is None:
        raise UnknownFormat(
            f"{label}: no file in the folder holds results",
            f"the known formats are {', '.join(registry.NAMES)}",
        )
    if unread:
        listed = ", ".join(unread[:5]) + (f" and {len(unread) - 5} more" if unread[5:] else "")
        last = replace(
            last, warnings=(*last.warnings, f"left out, as in no known format: {listed}")
        )
    yield last


def stands_alone(run: Run) -> bool:
    return bool(run.id or run.commit or "patch_side" in run.extra)


def _runs(folder: Path, label: str, options: ReadOptions, unread: list[str]) -> Iterator[Run]:
    loose: dict[str, list[tuple[str, bool, Run]]] = {}
    for path in _files(folder):
        relative = path.relative_to(folder).as_posix()
        relative = relative.encode(errors="surrogateescape").decode(errors="replace")
        try:
            with open_file(path, f"{label}/{relative}", options) as source:
                runs, formats = read_runs(source)
                for run in runs:
                    if stands_alone(run):
                        yield run
                    else:
                        labelled = bool(_LABELLED.intersection(formats))
                        loose.setdefault(run.testbed.name, []).append((relative, labelled, run))
        except UnknownFormat:
            unread.append(relative)
    for run in map(_merged, loose.values()):
        try:
            check_run(run)
        except PerftrackError as error:
            raise PerftrackError(f"{label}: {error}") from None
        yield run


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        here = Path(parent)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if (here / "new" / "estimates.json").is_file():
            # Criterion keeps its baselines, their differences and plots beside the newest results.
            folders[:] = [n for n in folders if n == "new" or (here / n / "new").is_dir()]
        elif "report" in folders and (here / "report" / "index.html").is_file():
            folders.remove("report")
        if "estimates.json" in names:
            names = ["estimates.json"]
        elif "machine.json" in names:
            names = [name for name in names if name != "machine.json"]
        elif any((here / name / "machine.json").is_file() for name in folders):
            names = [name for name in names if name != "benchmarks.json"]
        for name in sorted(names):
            path = here / name
            if not name.startswith(".") and path.suffix not in _NOT_RESULTS and path.is_file():
                yield path


def _merged(parts: list[tuple[str, bool, Run]]) -> Run:
    """Merge files into one run. Labels, and names that two files use, get the file's path."""
    uses = Counter(result.name for _, _, run in parts for result in run.results)
    stems = Counter(_stem(path) for path in {path for path, _, _ in parts})
    results: dict[str, Result] = {}
    warnings: dict[str, None] = {}
    for path, labelled, run in parts:
        prefix = _stem(path) if stems[_stem(path)] == 1 else path
        warnings |= dict.fromkeys(f"{path}: {warning}" for warning in run.warnings)
        for result in run.results:
            name = f"{prefix}/{result.name}" if labelled or uses[result.name] > 1 else result.name
            unique, count = name, 1
            while unique in results:
                unique = f"{name} #{(count := count + 1)}"
            results[unique] = replace(result, name=unique)
    return replace(parts[0][2], results=tuple(results.values()), warnings=tuple(warnings))


def _stem(path: str) -> str:
    return Path(path.removesuffix(".gz")).with_suffix("").as_posix()
