"""A running `tacet proxy`, and an upstream and a client that see every byte."""

import contextlib
import json
import re
import socket
import ssl
import threading
from dataclasses import dataclass

from harness import wait_for
from serving import Server

CHAT = "/v1/chat/completions"
COMPLETION = {
    "choices": [
        {"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11},
}
EVENTS = {"Content-Type": "text/event-stream"}


def encoded(body):
    if isinstance(body, dict | list):
        return json.dumps(body).encode()
    return body.encode() if isinstance(body, str) else body


def head(first_line, headers):
    lines = [first_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def message(first_line, headers, body):
    """A tuple of pieces is sent in chunks."""
    if isinstance(body, tuple):
        chunks = b"".join(chunk(piece) for piece in body if piece) + chunk(b"")
        return head(first_line, {**headers, "Transfer-Encoding": "chunked"}) + chunks
    body = encoded(body)
    return head(first_line, {**headers, "Content-Length": len(body)}) + body


def reply(body=COMPLETION, status=200, headers=None):
    headers = {"Content-Type": "application/json", **(headers or {})}
    return message(f"HTTP/1.1 {status} Whatever", headers, body)


def request(body, path=CHAT, headers=None, method="POST"):
    return message(f"{method} {path} HTTP/1.1", {"Host": "localhost", **(headers or {})}, body)


def event(value):
    return b"data: " + encoded(value) + b"\n\n"


def delta(text, finish_reason=None):
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}
    return event({"choices": [choice]})


def stream_start(*pieces):
    opening = head("HTTP/1.1 200 OK", {**EVENTS, "Transfer-Encoding": "chunked"})
    return opening + b"".join(map(chunk, pieces))


def ask(*texts, **more):
    """A chat request whose messages are the user's and the model's by turns."""
    roles = ("user", "assistant")
    messages = [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts)]
    return {"model": "m", "messages": messages, **more}


def cut(data, generator, count):
    places = sorted(generator.randrange(len(data) + 1) for _ in range(count))
    return tuple(data[a:b] for a, b in zip([0, *places], [*places, len(data)], strict=True))


@dataclass
class Message:
    raw: bytes
    first_line: str
    headers: dict
    body: bytes
    is_whole: bool = True

    @property
    def status(self):
        return int(self.first_line.split()[1])

    @property
    def target(self):
        return self.first_line.split()[1]

    def json(self):
        return json.loads(self.body)

    def error(self, status):
        assert self.status == status, self.raw
        return self.json()["error"]["message"]


def read_head(file):
    raw = b""
    while not raw.endswith(b"\r\n\r\n"):
        if not (line := file.readline()):
            return None
        raw += line
    first, *lines = raw.decode("latin-1").strip().split("\r\n")
    pairs = (line.partition(":") for line in lines)
    return Message(raw, first, {name.lower(): value.strip() for name, _, value in pairs}, b"")


def read_body(file, got):
    if "transfer-encoding" in got.headers:
        got.is_whole = False
        while line := file.readline():
            data = file.read(int(line, 16) + 2)
            got.raw, got.body = got.raw + line + data, got.body + data[:-2]
            if int(line, 16) == 0:
                got.is_whole = True
                break
        return got
    length = int(got.headers.get("content-length", -got.first_line.startswith("HTTP")))
    got.body = file.read(length)
    got.raw, got.is_whole = got.raw + got.body, len(got.body) >= length
    return got


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), 60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, *pieces):
        for piece in pieces:
            self.socket.sendall(piece)
        return self

    def receive(self):
        got = read_head(self.file)
        return got and read_body(self.file, got)

    def expect(self, data):
        assert self.file.read(len(data)) == data
        return self


class Upstream:
    """`answer` is bytes, or takes a request and gives or yields them. None among them hangs up."""

    def __init__(self, certificate=None):
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self.listener.getsockname()[1]
        self.url = (
            f"https://localhost:{self.port}" if certificate else f"http://127.0.0.1:{self.port}"
        )
        self.tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            certificate.configure_cert(self.tls)
        self.answer, self.on_head = reply(), None
        self.requests, self.opened, self.closed = [], [], []
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while connection := self.listener.accept()[0]:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        with contextlib.suppress(OSError):
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            self.opened.append(connection)
            with connection, connection.makefile("rb") as file:
                while (got := read_head(file)) and self.respond(connection, file, got):
                    pass
        self.closed.append(connection)

    def respond(self, connection, file, got):
        if self.on_head and not self.on_head(connection):
            return False
        self.requests.append(read_body(file, got))
        answer = self.answer(got) if callable(self.answer) else self.answer
        for piece in [answer] if isinstance(answer, bytes) else answer:
            if piece is None:
                return False
            connection.sendall(piece)
        return True

    def stop(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class Api(Server):
    """The checked client of serving.py, on a port that is already open."""

    def __init__(self, port):
        self.port = port


class Proxy:
    def __init__(self, tacet, *flags, env=None):
        self.tacet = tacet
        self.process = tacet.start("proxy", "--port", 0, "--api-port", 0, *flags, env=env)
        said = self.process.stdout.readline() + self.process.stdout.readline()
        ports = re.fullmatch(r"Listening on http://127.0.0.1:(\d+)\nAPI on \S+:(\d+)\n", said)
        assert ports, self.process.stderr.read()
        self.port, self.api = int(ports[1]), Api(int(ports[2]))
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = None

    def connect(self):
        return Client(self.port)

    def send(self, body, path=CHAT, headers=None, port=None):
        with Client(port or self.port) as client:
            return client.send(request(body, path, headers)).receive()

    def records(self, kind):
        return Server.records(self, kind)

    def calls(self, count):
        """Waits until that many have been answered."""
        file = self.tacet.home / "ledger/records.jsonl"
        wait_for(lambda: file.read_bytes().count(b'"type":"observation"') >= count)
        found = calls(self.tacet)
        assert len(found) == count
        return found

    def stop(self):
        """Returns what it wrote to standard error."""
        if self.log is None:
            self.process.terminate()
            try:
                self.log = self.process.communicate(timeout=60)[1]
            finally:
                self.process.kill()
            assert self.process.returncode == 0 and "Sanitizer" not in self.log, self.log
        return self.log

    def kill(self):
        self.process.kill()
        self.log = self.process.communicate()[1]


def calls(tacet, *args):
    return list(map(json.loads, tacet.ok("context", "list", "--json", *args).stdout.splitlines()))


def named(call):
    """Its events and findings."""
    return [*call["health"]["events"], *(finding["kind"] for finding in call["findings"])]
