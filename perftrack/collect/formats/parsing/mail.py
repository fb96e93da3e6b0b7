"""Undo a mail's transfer encoding, reply quoting and line wrapping."""

import re
from collections.abc import Iterable, Iterator

from perftrack.errors import PerftrackError

_MOST_ENCODED = 64 << 20  # an encoded mail is decoded whole
_HEADER = re.compile(r"From \S|[A-Z][\w-]{1,60}+: ")
_ENCODED = re.compile(r"^content-transfer-encoding: *+(?:quoted-printable|base64)", re.I | re.M)
# An archive that wraps leaves the space at the end of the line, and every path is long enough.
_WRAPPED = re.compile(r"^diff --git (?:\S++ )?\n[ab]/", re.M)
_WIDTH = 78
_FILES = re.compile(
    r"^([> ]{0,40}?)--- [^\n]*+\n(\n?)[> ]{0,40}+\+\+\+ [^\n]*+\n\n?[> ]*+@@ -\d", re.M
)


def is_encoded(head: str) -> bool:
    return bool(_HEADER.match(head) and "Subject: " in head and _ENCODED.search(head))


def decoded(text: str) -> bytes:
    """The subject, the plain text and the attachments of a mail, one after another."""
    from email import message_from_string, policy

    if len(text) > _MOST_ENCODED:
        raise PerftrackError(f"the mail is larger than the limit of {_MOST_ENCODED >> 20} MiB")
    try:
        message = message_from_string(text, policy=policy.compat32)
        parts = [part for part in message.walk() if not part.is_multipart()]
    except RecursionError:
        raise PerftrackError("the mail's parts are nested too deeply") from None
    wanted = [part for part in parts if part.get_content_type() != "text/html"] or parts
    bodies = (part.get_payload(decode=True) for part in wanted)
    subject = " ".join(f"Subject: {message['subject']}".split()).encode(errors="replace")
    return b"\n".join([subject, *(body for body in bodies if isinstance(body, bytes))])


def first_file(start: str) -> re.Match[str] | None:
    """Where a diff names its first file. The groups are its margin and its spacing."""
    return _FILES.search(re.sub(r"(?m)^(---|\+\+\+) \n", r"\1 ", start))


def restored(start: str, lines: Iterable[str]) -> Iterable[str]:
    """A diff's original lines. `start` shows whether they were wrapped, quoted or spaced."""
    if _WRAPPED.search(start):
        lines = _unwrapped(lines)
    found = first_file(start)
    margin, spaced = found.groups() if found else ("", "")
    if spaced:
        lines = filter(None, lines)
    if margin.strip() or len(margin) > 1:
        lines = (line[len(margin) :] if line.startswith(margin.rstrip()) else "" for line in lines)
    return lines


def _unwrapped(lines: Iterable[str]) -> Iterator[str]:
    pieces: list[str] = []
    for line in lines:
        if pieces and not _continues(pieces[-1], line):
            yield "".join(pieces)
            pieces = []
        pieces.append(line)
    yield "".join(pieces)


def _continues(previous: str, line: str) -> bool:
    if not previous.endswith(" ") or line.startswith(("+", "-", "@@ ", "diff ")):
        return False
    word = line.partition(" ")[0]
    return len(previous) + len(word) > _WIDTH and (len(previous) > 1 or bool(word))
