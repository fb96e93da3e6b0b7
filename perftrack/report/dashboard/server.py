"""`dashboard --serve`: the site on the loopback address, with a report for any two commits."""

from __future__ import annotations

import mimetypes
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from perftrack.analysis.compare.comparison import Comparison
from perftrack.errors import PerftrackError
from perftrack.report.dashboard import pages, publish
from perftrack.report.dashboard.site import Site
from perftrack.report.diff_page import render_fragment

Compare = Callable[[str, str, str | None], Comparison]

_ADDRESS = "127.0.0.1"
_OWN_NAMES = (_ADDRESS, "localhost")


class Server(ThreadingHTTPServer):
    def __init__(self, site: Site, folder: Path, compare: Compare, port: int) -> None:
        self.site, self.folder, self.compare = site, folder, compare
        self.comparing = threading.Lock()
        try:
            super().__init__((_ADDRESS, port), _SiteHandler)
        except OSError as error:
            raise PerftrackError(
                f"cannot serve on port {port}: {error.strerror}; give another with --port"
            ) from None

    @property
    def url(self) -> str:
        return f"http://{_ADDRESS}:{self.server_port}/"


class _SiteHandler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        name = unquote(url.path).removeprefix("/") or pages.ENTRY
        query = {key: value.strip() for key, value in parse_qsl(url.query)}
        with suppress(ConnectionError):
            # A web page can point a host name of its own at this address, and read the answers.
            if self.headers.get("Host", "").partition(":")[0].lower() not in _OWN_NAMES:
                self.send_error(HTTPStatus.FORBIDDEN, explain=f"Open {self.server.url}")
            elif name == pages.COMPARE and query.get("base") and query.get("head"):
                self._compare(query["base"], query["head"], query.get("testbed"))
            else:
                self._file(name)

    def _compare(self, base: str, head: str, testbed: str | None) -> None:
        site, status = self.server.site, HTTPStatus.OK
        try:
            with self.server.comparing:
                comparison = self.server.compare(base, head, testbed)
            text = pages.compare_page(site, render_fragment(comparison, site.pages, site.forge))
        except PerftrackError as error:
            text, status = pages.compare_page(site, problem=str(error)), HTTPStatus.NOT_FOUND
        self._send(status, pages.COMPARE, text.encode(errors="backslashreplace"))

    def _file(self, name: str) -> None:
        """Only the site's own: the folder may hold anything else."""
        folder, body = self.server.folder, None
        with suppress(OSError, PerftrackError):
            body = (folder / name).read_bytes() if name in publish.written(folder) else None
        if body is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            self._send(HTTPStatus.OK, name, body)

    def _send(self, status: HTTPStatus, name: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{mimetypes.guess_type(name)[0]}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "max-age=86400" if "/plotly-" in name else "no-cache")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each script and stylesheet tells the user nothing."""
