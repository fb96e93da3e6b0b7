"""Turning a file's bytes into text, in the encodings in which people's tools save them."""

from pathlib import Path

import chardet

_ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252".split()  # noqa: SIM905


def encoding_of(sample: bytes) -> str:
    found = chardet.detect(sample, max_bytes=len(sample) or 1, include_encodings=_ENCODINGS)
    return found["encoding"] or "cp1252"


def read_text(file: Path) -> str:
    """Empty if it is absent. Every kind of line end becomes a newline."""
    if not file.is_file():
        return ""
    return file.read_text(encoding=encoding_of(file.read_bytes()), errors="replace")
