"""Where a pipeline installs perftrack from. Never PyPI, where the name is another project's."""

import json
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from perftrack.errors import PerftrackError
from perftrack.workflows.setup.init.wheel import PACKAGE, WHEEL_NAME

# Nothing that means anything to YAML, a shell in single quotes, or a pipeline's expressions.
_PLAIN = re.compile(r"[\w./:@+~%-]+", re.ASCII)
_PINNED = re.compile(r"/[^@]*@([0-9a-f]{7,64}|v?\d+\.[\w.+-]+)")


@dataclass(frozen=True)
class InstallSource:
    location: str
    """A git URL with its revision, or a path as seen from the repository's root."""
    bundled: bool = False
    """The path is that of a wheel which `init` is to write."""

    def requirement(self, extra: str | None = None) -> str:
        if not extra:
            return self.location
        if self.location.startswith("git+"):
            return f"perftrack[{extra}] @ {self.location}"
        return f"{self.location}[{extra}]"


def choose_source(given: str | None, root: Path, wheel_folder: str) -> InstallSource:
    """By default, the perftrack that is running: where it came from, or else a copy of it."""
    if given is not None and given != "wheel":
        return InstallSource(
            _checked_url(given) if re.search("[:@]", given) else _checked_path(given, root)
        )
    if given is None and PACKAGE.parent == root:
        return InstallSource(".")
    if given is None and (url := _installed_from()):
        return InstallSource(url)
    return InstallSource(f"./{wheel_folder}/{WHEEL_NAME}", bundled=True)


def _installed_from() -> str | None:
    """The pinned git URL that perftrack was installed from, if it needs no credentials."""
    try:
        origin = json.loads(metadata.distribution("perftrack").read_text("direct_url.json") or "")
        url = f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
        open_to_all = url.startswith("git+https://") and "@" not in urlsplit(url).netloc
        return _checked_url(url) if open_to_all and "subdirectory" not in origin else None
    except (metadata.PackageNotFoundError, ValueError, KeyError, PerftrackError):
        return None


def _checked_url(given: str) -> str:
    """The URL is not repeated in an error, since it may hold a token."""
    url = given if given.startswith("git+") else f"git+{given}"
    if not (_PLAIN.fullmatch(url) and re.match(r"git\+(https?|ssh|file)://", url)):
        raise PerftrackError("--source is not a plain git URL such as https://HOST/PATH@REVISION")
    parts = urlsplit(url)
    if parts.password or (parts.username and parts.scheme != "git+ssh"):
        raise PerftrackError(
            "--source holds credentials, which would be committed; for a private repository, "
            "use --source wheel"
        )
    if not _PINNED.fullmatch(parts.path):
        raise PerftrackError(
            "--source is not pinned; end it with @ and a commit's hash or a version"
        )
    return url


def _checked_path(given: str, root: Path) -> str:
    path = Path(given).expanduser().resolve()
    if not (path.suffix == ".whl" and path.is_file()) and not _is_perftrack(path):
        raise PerftrackError(
            f"--source {given!r} is neither a checkout of perftrack nor a wheel; give one of "
            "those, a git URL that ends in @REVISION, or the word wheel"
        )
    location = f"./{path.relative_to(root)}" if path.is_relative_to(root) else str(path)
    if not _PLAIN.fullmatch(location):
        raise PerftrackError(f"--source {given!r} has characters that a pipeline cannot take")
    return "." if path == root else location


def _is_perftrack(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file() and (folder / "perftrack/benchmark.py").is_file()
