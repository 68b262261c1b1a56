"""A running `tacet serve`, and a client that checks every reply against docs/openapi.yaml."""

import contextlib
import functools
import http.client
import json
import os
import re
import shutil
import signal
import socket
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import BUILD, NOBODY, ROOT, Tacet, wait_for
from processes import alive, status

OPENAPI = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
ROUTES = sorted(
    (method.upper(), path)
    for path, item in OPENAPI["paths"].items()
    for method in item
    if method != "parameters"
)
NO_ID = "00000000-0000-4000-8000-000000000000"
FRAME = 19  # the tokens that a toy model's template adds to a prompt
BOUNDARY = "test-boundary"
FORM = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@functools.cache
def validator(method, template, succeeded, content_type):
    reply = OPENAPI["paths"][template][method.lower()]["responses"][
        "200" if succeeded else "default"
    ]
    if "$ref" in reply:
        reply = OPENAPI["components"]["responses"][reply["$ref"].rpartition("/")[2]]
    schema = {**reply["content"][content_type]["schema"], "components": OPENAPI["components"]}
    return jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())


def form(*files, **fields):
    """A multipart body. Each of `files` is a name and its bytes."""
    parts = [(f'name="{key}"', value.encode()) for key, value in fields.items()]
    parts += [(f'name="files"; filename="{name}"', data) for name, data in files]
    head = "--{}\r\nContent-Disposition: form-data; {}\r\n\r\n"
    pieces = [head.format(BOUNDARY, names).encode() + data + b"\r\n" for names, data in parts]
    return b"".join(pieces) + f"--{BOUNDARY}--\r\n".encode()


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def text_of(events, kind="model"):
    return "".join(event["text"] for event in of_type(events, kind))


def report_of(events):
    return json.loads(text_of(events, "report"))


def kill(*engines):
    for pid in engines:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def as_stranger():
    """A socket that is made meanwhile belongs to another user."""
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


@dataclass
class Exchange:
    """A request that has been sent. Iterate over it for its events, or call json()."""

    connection: http.client.HTTPConnection
    method: str
    path: str
    received: http.client.HTTPResponse | None = None

    @property  # Until Python 3.12, a cached_property makes every thread wait for the slowest.
    def reply(self):
        self.received = self.received or self.connection.getresponse()
        return self.received

    def checked(self, value):
        for method, template in ROUTES:
            if method == self.method and re.fullmatch(template.replace("{id}", "[^/]+"), self.path):
                kind = self.reply.headers["Content-Type"]
                validator(method, template, self.reply.status == 200, kind).validate(value)
        return value

    def json(self, status=200):
        text = self.reply.read()
        assert self.reply.status == status, text
        return self.checked(json.loads(text))

    def error(self, status):
        error = self.json(status)["error"]
        return error["message"] if self.path.startswith("/v1/") else error

    def __iter__(self):
        assert self.reply.status == 200, self.reply.read()
        while line := self.reply.readline():
            assert line.startswith(b"data: ") and b"\r" not in line
            assert self.reply.readline() == b"\n"
            yield "[DONE]" if line == b"data: [DONE]\n" else self.checked(json.loads(line[6:]))

    def until(self, kind):
        """Reads up to an event of that type, and returns the exchange."""
        assert any(event["type"] == kind for event in self)
        return self

    def close(self):
        if self.received:
            self.reply.close()
        self.connection.close()


class Server:
    """It runs from a copy of the programs, so that its processes can be told from any others."""

    def __init__(self, home, models, config="", env=None):
        self.programs = Path(home).with_name("programs")
        if not self.programs.exists():
            self.programs.mkdir()
            for program in BUILD.glob("bin/tacet*"):
                shutil.copy(program, self.programs)
        self.tacet = Tacet(home, program=self.programs / "tacet")
        tables = (f'[[models]]\nid = "{id}"\nmodel_path = "{path}"' for id, path in models.items())
        # With lookup, an endless answer could fill its window before a test had stopped it.
        self.tacet.configure("\n".join(["prompt_lookup = false", config, *tables]))
        self.log = self.programs.with_name("stderr")
        with self.log.open("w") as log:
            self.process = self.tacet.start("serve", "--port", 0, env=env, stderr=log)
        line = self.process.stdout.readline()
        assert line.startswith("Listening on http://127.0.0.1:"), self.log.read_text()
        self.url = line.split()[-1]
        self.port = int(self.url.rpartition(":")[2])

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(60)
        finally:
            self.process.kill()
        log = self.log.read_text()
        assert (self.process.returncode, log) == (0, "tacet: stopped; every session has ended\n")
        wait_for(lambda: not self.processes())

    def processes(self):
        """The program of each live one, by pid. Only root can see this."""
        found = {}
        for link in Path("/proc").glob("[0-9]*/exe"):
            with contextlib.suppress(OSError):
                if (program := link.readlink()).parent == self.programs:
                    found[int(link.parent.name)] = program.name
        return found

    def engines(self):
        pids = []
        for listing in Path(f"/proc/{self.process.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                pids += map(int, listing.read_text().split())
        return [pid for pid in pids if status(pid).get("Name") == "tacet-engine" and alive(pid)]

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), 60)

    def connect(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.connect()
        return connection

    def send(self, method, path, body=None, headers=None, connection=None):
        """A dict is sent as JSON, and an iterator in chunks."""
        connection = connection or self.connect()
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request(method, path, body, headers or {})
        return Exchange(connection, method, path)

    def get(self, path):
        return self.send("GET", path)

    def post(self, path, **body):
        return self.send("POST", path, body)

    def upload(self, *files, **fields):
        return self.send("POST", "/api/corpora/upload", form(*files, **fields), FORM)

    def chat(self, **body):
        return Chat(self, self.post("/api/chat/start", **body).json())

    def report(self, session_id):
        """Waits until the session has ended."""
        path = f"/api/reports/{session_id}"
        return wait_for(lambda: (got := self.get(path)).reply.status == 200 and got.json())

    def records(self, kind):
        ledger = self.tacet.home / "ledger/records.jsonl"
        lines = ledger.read_text().split("\n")[:-1] if ledger.exists() else []
        return [record for record in map(json.loads, lines) if record["type"] == kind]


class Chat:
    def __init__(self, server, started):
        self.server, self.started, self.id = server, started, started["session_id"]
        self.path = f"/api/chat/{self.id}"

    def say(self, prompt):
        return self.server.post(f"{self.path}/message/stream", prompt=prompt)

    def status(self):
        return self.server.get(f"{self.path}/status")

    def cancel(self):
        return self.server.post(f"{self.path}/cancel").json()

    def end(self):
        return self.server.post(f"{self.path}/end").json()["report"]
