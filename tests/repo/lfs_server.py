"""A Git LFS server on this machine, which wants a password."""

import base64
import hashlib
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


def pointer(content):
    oid = hashlib.sha256(content.encode()).hexdigest()
    return (
        oid,
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n",
    )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        given = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if self.server.password and given.decode().partition(":")[2] != self.server.password:
            return self._answer(401, json.dumps({"message": "credentials needed"}))
        for each in asked["objects"]:
            each["authenticated"] = True
            each["actions"] = {"download": {"href": f"{self.server.url}/{each['oid']}"}}
        return self._answer(200, json.dumps({"objects": asked["objects"]}))

    def do_GET(self):
        self._answer(200, self.server.objects[self.path[1:]])

    def _answer(self, status, text):
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    def add(self, content):
        """Keep some content, and give the pointer to commit in its place."""
        oid, text = pointer(content)
        self.objects[oid] = content
        return text


@contextmanager
def serving_lfs(password=None):
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.url, server.password = f"http://127.0.0.1:{server.server_port}", password
        server.objects = {}
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
