"""The running perftrack as a wheel, for a pipeline that can reach nothing but its repository."""

import base64
import hashlib
import io
import zipfile
from importlib import metadata
from pathlib import Path

from perftrack import __version__
from perftrack.errors import PerftrackError
from perftrack.workflows.files import package_files

PACKAGE = Path(__file__).resolve().parents[3]
WHEEL_NAME = f"perftrack-{__version__}-py3-none-any.whl"

_INFO = f"perftrack-{__version__}.dist-info"
_TAGS = b"Wheel-Version: 1.0\nGenerator: perftrack\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel() -> bytes:
    """Build a reproducible wheel from the installed files, with no build tool or network."""
    files = {f"{PACKAGE.name}/{name}": data for name, data in package_files(PACKAGE).items()}
    files |= {f"{_INFO}/{name}": text for name, text in _metadata().items()}
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{_INFO}/RECORD"] = "".join([*record, f"{_INFO}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _metadata() -> dict[str, bytes]:
    found = metadata.distributions(name="perftrack")
    if not (installed := next((each for each in found if each.version == __version__), None)):
        raise PerftrackError(
            "this perftrack was not installed with pip, so it cannot copy itself; name a git URL "
            "or a path with --source"
        )
    names = ("METADATA", "entry_points.txt", "licenses/LICENSE")
    texts = {name: text.encode() for name in names if (text := installed.read_text(name))}
    return texts | {"WHEEL": _TAGS}


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
