"""A real Chromium, in which a console message or a request to another place fails the test."""

import json
import os
import shutil
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.report.browsing import Tab
from tests.report.planted import plant

_BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# A page lives for a second or two, in which the optimising compilers cost more than they save.
_FLAGS = ("--disable-gpu", "--js-flags=--no-opt --no-maglev")


@pytest.fixture(scope="session")
def browser():
    programs = map(shutil.which, _BROWSERS)
    if not (program := next(filter(None, programs), None)):
        absent = pytest.fail if os.environ.get("PERFTRACK_REQUIRE_SERVICES") else pytest.skip
        absent("Chromium is not installed; run tests/fetch_services.sh")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline, *_FLAGS])


@pytest.fixture(scope="session")
def tab_for(browser):
    """Tests share a tab, since a new one takes most of a test's time to compile Plotly."""
    return cache(lambda _scheme, options: Tab(browser, **json.loads(options)))


@pytest.fixture
def open_tab(tab_for, tmp_path_factory):
    """open_tab(root, **options of the browser) gives a Tab that may load only from `root`."""
    tabs = []

    def make(root, viewport=None, color_scheme="light", **options):
        address = urlsplit(root)
        if address.scheme == "file":  # compiled scripts are kept by their address
            target = Path(unquote(address.path))
            link = tmp_path_factory.getbasetemp() / f"shown{target.suffix}"
            link.unlink(missing_ok=True)
            link.symlink_to(target)
            root = link.as_uri() + "/" * target.is_dir()
        tabs.append(tab_for(address.scheme, json.dumps(options)))
        tabs[-1].root = root
        tabs[-1].page.set_viewport_size(viewport or {"width": 1280, "height": 900})
        tabs[-1].page.emulate_media(color_scheme=color_scheme)
        return tabs[-1]

    yield make
    assert [complaint for tab in tabs for complaint in tab.clear()] == []


@pytest.fixture(scope="session")
def planted(make_repo):
    return plant(make_repo("kernels"))


@pytest.fixture(scope="session")
def site(planted, tmp_path_factory):
    """The planted history's dashboard, two folders below the top of a web server."""
    folder = tmp_path_factory.mktemp("pages") / "team" / "perf"
    planted.repo.perftrack("dashboard", "--output", folder)
    return folder


@pytest.fixture(scope="session")
def sub_path(site):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = partial(Quiet, directory=site.parent.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/team/perf/"
        server.shutdown()


@pytest.fixture(params=["file", "sub-path"])
def tab(request, open_tab, site, sub_path):
    return open_tab(f"{site.as_uri()}/" if request.param == "file" else sub_path)
