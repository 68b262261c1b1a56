"""The part of the Hugging Face hub's API that `model pull` uses, on loopback ports.

As on the real hub, a large file is a redirect to another server.
"""

import contextlib
import hashlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

COMMIT = "c0ffee" + "0" * 34


@dataclass
class Request:
    port: int
    path: str
    authorization: str | None
    start: int


def is_large(path):
    return path.endswith((".gguf", ".safetensors"))


def describe(path, content):
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob}
    if is_large(path):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        self.send_header("Content-Length", len(body) if length is None else length)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        with contextlib.suppress(ConnectionError):
            self.wfile.write(body)

    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        path, authorization = unquote(url.path), self.headers["Authorization"]
        hub.requests.append(Request(self.server.server_port, path, authorization, start))
        owner, name, *rest = path.removeprefix("/api/models")[1:].split("/", 4)
        repository = f"{owner}/{name}"
        if self.server is hub.storage:
            return self.send_file(hub, rest[2], start)
        if hub.status:
            return self.reply(hub.status)
        if repository.lower() != hub.repository.lower():
            return self.reply(401)
        allowed = hub.token is None or authorization == f"Bearer {hub.token}"
        if not rest:
            return self.reply(200, json.dumps({"id": hub.repository, "sha": hub.commit}).encode())
        if rest[:2] == ["tree", COMMIT]:
            return self.send_page(hub, int(parse_qs(url.query).get("cursor", [0])[0]), allowed)
        if not allowed:
            return self.reply(403 if authorization else 401)
        if rest[:2] != ["resolve", COMMIT] or rest[2] not in hub.files:
            return self.reply(404)
        if is_large(rest[2]):
            return self.reply(302, Location=hub.storage_url + self.path)
        return self.send_file(hub, rest[2], start)

    def send_page(self, hub, first, allowed):
        end = first + hub.page_size
        page = [describe(*f) | hub.listed.get(f[0], {}) for f in list(hub.files.items())[first:end]]
        for entry in page:
            if "lfs" in entry and not allowed:
                entry["lfs"]["oid"] = "*" * 64
        link = {"Link": f'<{hub.storage_url}/?recursive=true&cursor={end}>; rel="next"'}
        self.reply(200, json.dumps(page).encode(), **(link if end < len(hub.files) else {}))

    def send_file(self, hub, path, start):
        content = hub.sent.get(path, hub.files[path])
        start = start if hub.ranges else 0
        body, span = content[start:], f"bytes {start}-{len(content) - 1}/{len(content)}"
        headers = {"Content_Range": span} if start else {}
        cut = hub.cuts.pop(0) if hub.cuts and is_large(path) else None
        self.reply(206 if start else 200, body[:cut], len(body), **headers)
        if cut is not None:
            hub.may_hang_up.wait()


class Hub:
    """Serves one repository. A test sets what it needs of the fields."""

    def __init__(self):
        self.repository, self.commit = "Acme/Toy", COMMIT
        self.files = {}  # content by path
        self.listed = {}  # by path, fields of the listing to replace
        self.sent = {}  # by path, content to send in place of what is listed
        self.cuts = []  # each breaks one download of a large file, after so many bytes
        self.may_hang_up = threading.Event()  # while clear, a cut download stalls
        self.may_hang_up.set()
        self.token = None  # makes the repository gated
        self.status = None  # answers everything
        self.ranges, self.page_size = True, 1000
        self.requests = []
        self.api, self.storage = self.serve(), self.serve()
        self.storage_url = f"http://localhost:{self.storage.server_port}"
        self.url = f"http://127.0.0.1:{self.api.server_port}"

    def serve(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.hub = self
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        return server

    def close(self):
        self.may_hang_up.set()
        for server in (self.api, self.storage):
            server.shutdown()
            server.server_close()

    def downloads(self):
        """The path and first byte of each request for a large file."""
        stored = [r for r in self.requests if r.port == self.storage.server_port]
        return [(r.path.split("/", 5)[-1], r.start) for r in stored]


@pytest.fixture(name="hub", autouse=True)
def mock_hub(monkeypatch):
    """No test of a module that imports this can reach the real hub."""
    with contextlib.closing(Hub()) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub
