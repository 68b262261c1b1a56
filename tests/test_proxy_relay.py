"""The proxy as a relay: exact bytes, routes, its access rule, and upstreams that fail."""

import contextlib
import json
import os
import random
import resource
import signal
import socket
import struct
import sys
import threading

import pytest

from harness import wait_for
from proxying import (
    CHAT,
    Proxy,
    ask,
    chunk,
    cut,
    delta,
    encoded,
    head,
    reply,
    request,
    stream_start,
)
from serving import as_stranger, needs_root

pytest_plugins = ["proxy_fixtures"]

HELLO = request(ask("Hi"))


def endings(proxy, count):
    return [(call["status"], call["error"], call["http_status"]) for call in proxy.calls(count)]


def test_only_the_target_the_host_and_its_own_headers_change(start):
    kept = b"accept-ENCODING:gzip,  br \r\nX-A: 1\r\nX-A: 2\r\nTransfer-Encoding: chunked\r\n\r\n"
    body = b'3;note=x\r\n{ "\r\nF\r\nstream":true  }\r\n0\r\nX-Trailer: t\r\n\r\n'
    ours = b"x-tacet-token: t\r\nX-Tacet-Session: s\r\nX-Evorule-Session: e\r\n"
    hint = b"HTTP/1.1 103 Early Hints\r\n\r\n"
    with socket.create_server(("127.0.0.1", 0)) as bare:
        host = b"127.0.0.1:%d" % bare.getsockname()[1]
        proxy = start("--upstream", f"http://{host.decode()}/base/v1/")
        with proxy.connect() as client:
            client.send(b"\r\nPOST /v1/chat/completions?a=%20b HTTP/1.1\r\nhost: localhost\r\n")
            client.send(ours + kept + body)
            with bare.accept()[0] as far, far.makefile("rb") as file:
                first = b"POST /base/v1/chat/completions?a=%20b HTTP/1.1\r\n"
                expected = first + b"host: " + host + b"\r\n" + kept + body
                assert file.read(len(expected)) == expected
                far.sendall(hint + reply()[:10])
                client.expect(hint)
                far.sendall(reply()[10:])
                client.expect(reply())
    (call,) = proxy.calls(1)
    assert call["stream"] and call["http_status"] == 200


def test_each_piece_of_a_stream_passes_before_the_next_is_sent(proxy, upstream):
    pieces = [stream_start(), *(bytes([byte]) for byte in chunk(delta("é", "stop")) + chunk(b""))]
    arrived = threading.Semaphore(0)
    upstream.answer = lambda _: (p for p in pieces if p is pieces[0] or arrived.acquire(timeout=30))
    with proxy.connect() as client:
        client.send(HELLO).expect(pieces[0])
        wait_for(lambda: proxy.records("snapshot"))
        assert not proxy.records("observation")
        for piece in pieces[1:]:
            arrived.release()
            client.expect(piece)
    assert endings(proxy, 1) == [("ok", None, 200)]


def test_pipelined_requests_other_methods_and_a_slow_reader(proxy, upstream):
    large = random.Random(1).randbytes(8 << 20)
    answers = {
        "HEAD": head("HTTP/1.1 200 OK", {"Content-Length": 5}),
        "DELETE": head("HTTP/1.1 204 No Content", {}),
        "GET": reply(large),
        "POST": reply(),
    }
    upstream.answer = lambda got: answers[got.first_line.split()[0]]
    with proxy.connect() as client:
        client.send(b"".join(request(ask("Hi"), method=method) for method in answers) + HELLO)
        wait_for(lambda: len(upstream.requests) >= 3)
        client.expect(b"".join(answers.values()) + reply())
    assert len(upstream.opened) == 1 and len(proxy.calls(2)) == 2


def test_expect_continue_is_the_upstreams_to_answer(proxy, upstream):
    body, go_on = encoded(ask("Hi")), b"HTTP/1.1 100 Continue\r\n\r\n"
    asking = request(body, headers={"Expect": "100-continue"})[: -len(body)]
    upstream.on_head = lambda connection: not connection.sendall(go_on)
    with proxy.connect() as client:
        assert client.send(asking).expect(go_on).send(body).receive().status == 200
        upstream.on_head = lambda connection: connection.sendall(reply({}, 413))
        assert client.send(asking).receive().status == 413
    upstream.stop()
    with proxy.connect() as client:
        assert client.send(asking).expect(go_on).send(body).receive().status == 502
    assert [call["unread"] for call in proxy.calls(3)] == [None, "incomplete", None]


def test_an_upgraded_connection_passes_and_is_recorded_as_a_gap(proxy, upstream):
    switching = head("HTTP/1.1 101 Switching", {"Connection": "Upgrade", "Upgrade": "websocket"})

    def echo(connection):
        connection.sendall(switching + b"first")
        connection.sendall(connection.recv(99))

    upstream.on_head = echo
    upgrade = {"Host": "localhost", "Connection": "Upgrade", "Upgrade": "websocket"}
    with proxy.connect() as client:
        client.send(head("GET /v1/responses HTTP/1.1", upgrade)).expect(switching + b"first")
        assert client.send(b"\x81\x00 no HTTP").file.read() == b"\x81\x00 no HTTP"
    proxy.stop()
    assert [gap["reason"] for gap in proxy.records("gap")] == ["upgrade"]


def test_named_routes(tacet, start, mock):
    names = ("openai", "anthropic", "gemini", "deepseek", "ollama", "Our-Own")
    mocks = {name: mock() for name in names}
    tacet.configure("[upstreams]\n" + "".join(f'{n} = "{m.url}"\n' for n, m in mocks.items()))
    proxy = start()
    with proxy.connect() as client:
        for name, upstream in mocks.items():
            assert client.send(request(ask("Hi"), f"/{name.upper()}{CHAT}")).receive().status == 200
            assert [got.target for got in upstream.requests] == [CHAT]
        assert client.send(request("", "/ollama?x", method="GET")).receive().status == 200
    assert mocks["ollama"].requests[-1].target == "/?x"
    assert [call["provider"] for call in proxy.calls(6)] == [name.lower() for name in names]
    for path in (CHAT, "/", "/openai2/v1"):
        assert "no upstream's name" in proxy.send(ask("Hi"), path).error(404)


@pytest.mark.parametrize(
    "config, message",
    [
        ('[upstreams]\na = "localhost:1"', "upstreams.a: it must start with http"),
        ('[upstreams]\na = "http://me:SECRET@localhost"', "no user or password"),
        ('[upstreams]\na = "http://localhost/?key=SECRET"', "no space, query or fragment"),
        ('[upstreams]\na = "http://localhost:65536"', "no valid host and port"),
        ('[upstreams]\na = "http://[::1"', "no valid host"),
        (f'[upstreams]\na = "http://localhost/{"x" * 2000}"', "too long"),
        ('[upstreams]\n"a/b" = "http://localhost"', "letters, digits"),
        ('[upstreams]\na = "http://localhost"\nA = "http://localhost"', "two upstreams"),
        ("[upstreams]\n" + "".join(f'a{i} = ""\n' for i in range(257)), "more than 256"),
        ("[context_windows]\ngpt-4.1 = 5", "put a name with a dot in quotes"),
        ("[context_windows]\na = 0", "must be a whole number from 1"),
        ("proxy_timeout_seconds = 0", "from 1 to 86400"),
        ('default_mode = "air-gapped"', "air-gapped"),
    ],
    ids=range(13),
)
def test_a_bad_config_is_explained(tacet, config, message):
    tacet.configure(config)
    assert "SECRET" not in tacet.fails(2, message, "proxy", "--port", 0).stderr


def test_ports(tacet, upstream):
    tacet.fails(2, "Address already in use", "proxy", "--port", upstream.port)
    tacet.fails(2, "Address already in use", "proxy", "--port", 0, "--api-port", upstream.port)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    itself = f"http://localhost:{port}"
    tacet.fails(2, "is the proxy itself", "proxy", "--port", port, "--upstream", itself)


def test_requests_that_may_not_pass(proxy, upstream):
    start = b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\n"
    for sent, status, message in [
        (request({}, headers={"Origin": "https://example.com"}), 403, "the Origin header"),
        (request({}, headers={"Host": "localhost.example.com"}), 403, "the Host header"),
        (b"GET / HTTP/1.0\r\n\r\n", 403, "the Host header"),
        (start + b"Host: localhost\r\n\r\n", 400, "is there twice"),
        (start + b"X-Tacet-Token: a\r\n folded\r\n\r\n", 400, "malformed"),
        (start + b"Content-Length : 1\r\n\r\n1", 400, ""),
        (start + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "not HTTP/1"),
        (start + b"X: " + b"x" * 70_000, 431, "limit of 64 KiB"),
        (b"\x16\x03\x01 TLS", 400, "not HTTP/1"),
        (request({}, f"{upstream.url}/v1/messages"), 400, "not as its HTTP proxy"),
    ]:
        with proxy.connect() as client:
            assert message in client.send(sent).receive().error(status)
    assert not upstream.opened
    with proxy.connect() as client:
        sent = start + b"Transfer-Encoding: chunked\r\n\r\nrubbish\r\n"
        assert "chunks are malformed" in client.send(sent).receive().error(400)
    assert endings(proxy, 1) == [("error", "bad_request", None)]


@needs_root
def test_another_user_needs_the_token_which_is_not_forwarded(start, upstream):
    proxy = start("--upstream", upstream.url, env={"TACET_TOKEN": "sesame"})

    def send(headers):
        with as_stranger():
            client = proxy.connect()
        with client:
            return client.send(request(ask("Hi"), headers=headers)).receive()

    for headers in ({}, {"X-Tacet-Token": "sesamE"}, {"Authorization": "Bearer sesame"}):
        assert "no valid X-Tacet-Token" in send(headers).error(401)
    assert send({"X-Tacet-Token": "sesame"}).status == 200
    assert len(upstream.requests) == 1 and b"sesame" not in upstream.requests[0].raw
    for headers, status in (({}, 401), ({"X-Tacet-Token": "sesame"}, 200)):
        with as_stranger():
            connection = proxy.api.connect()
        assert proxy.api.send("GET", "/admin/bindings", None, headers, connection).json(status)


def test_an_ordinary_user_can_run_it(ordinary, upstream):
    proxy = Proxy(ordinary, "--upstream", upstream.url, "--store-content")
    with as_stranger() if os.geteuid() == 0 else contextlib.nullcontext():
        client = proxy.connect()
    with client:
        assert client.send(HELLO).receive().status == 200
    proxy.stop()
    assert json.loads(ordinary.ok("context", "replay").stdout) == ask("Hi")


def test_tls_is_verified(start, mock, authority, trusting):
    right, wrong = (mock(authority.issue_cert(name)) for name in ("localhost", "other.test"))
    large = random.Random(2).randbytes(3 << 20)
    right.answer = lambda got: cut(reply(got.body), random.Random(3), 9)
    with start("--upstream", right.url, env=trusting).connect() as client:
        for body in (b"a", large, b"b"):
            assert client.send(request(body, "/echo")).receive().body == body
    assert len(right.opened) == 1
    for url, env, message in [
        (right.url, None, "is not trusted: unable to get local issuer"),
        (wrong.url, trusting, "is not trusted: hostname mismatch"),
        (right.url.replace("localhost", "127.0.0.1"), trusting, "IP address mismatch"),
    ]:
        proxy = start("--upstream", url, env=env)
        assert message in proxy.send(ask("Hi")).error(502)
        proxy.stop()
    assert endings(proxy, 3) == [("error", "tls", None)] * 3
    assert len(right.requests) == 3 and not wrong.requests


def test_an_upstream_that_is_down_or_sends_rubbish(proxy, upstream):
    for answer, message in [
        ([None], "closed the connection without a reply"),
        ([b"HTTP/1.1 200 OK\r\nContent-", None], "closed the connection without a reply"),
        (b"SSH-2.0-OpenSSH\r\n", "is not HTTP"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: many\r\n\r\n", "is not HTTP"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 70_000, "is not HTTP"),
    ]:
        upstream.answer = answer
        assert message in proxy.send(ask("Hi")).error(502)
    upstream.stop()
    assert "Connection refused" in proxy.send(ask("x" * 3_000_000)).error(502)
    assert "Connection refused" in proxy.send(ask("Hi"), "/api/chat").json()["error"]
    why = ["cut_off"] * 2 + ["not_http"] * 3 + ["unreachable"] * 2
    assert endings(proxy, 7) == [("error", error, None) for error in why]
    assert proxy.calls(7)[5]["composition"]["total_tokens"] == 750_000


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def test_a_reply_that_is_cut_off_reaches_the_client_unfinished(proxy, upstream):
    begun = stream_start(delta("a"))
    for answer, passed in [
        ([begun, None], begun),
        ([reply()[:-5], None], reply()[:-5]),
        (begun + b"rubbish\r\n", begun),
    ]:
        upstream.answer = answer
        with proxy.connect() as client:
            assert client.send(HELLO).file.read() == passed
    open_ended, seen = b"HTTP/1.0 200 OK\r\n\r\n" + delta("a", "stop"), threading.Event()
    upstream.answer = [open_ended, None]
    assert proxy.send(ask("Hi")).raw == open_ended

    def break_off(_):
        yield open_ended
        seen.wait(30)
        yield reset(upstream.opened[-1])

    upstream.answer = break_off
    with proxy.connect() as client, pytest.raises(ConnectionResetError):
        client.send(HELLO).expect(open_ended)
        seen.set()
        client.file.read()
    why = ["cut_off", "cut_off", "not_http", None, "cut_off"]
    assert endings(proxy, 5) == [("error" if error else "ok", error, 200) for error in why]


def test_a_silent_upstream_or_client(tacet, start, upstream):
    tacet.configure("proxy_timeout_seconds = 1")
    proxy = start("--upstream", upstream.url)
    upstream.answer = lambda got: [stream_start(delta("a"))] if b"begin" in got.body else []
    with proxy.connect() as first, proxy.connect() as second, proxy.connect() as third:
        first.send(HELLO), second.send(request(ask("begin"))), third.send(HELLO[:-1])
        assert "was silent for longer than proxy_timeout_seconds" in first.receive().error(504)
        assert not second.receive().is_whole and third.receive() is None
    expected = {("error", "timeout", None), ("error", "timeout", 200)}
    assert set(endings(proxy, 3)) == expected | {("cancelled", "client_silent", None)}


def test_a_connection_that_the_upstream_closed_while_idle_is_made_again(proxy, upstream):
    upstream.answer = [reply(), None]
    with proxy.connect() as client:
        for count in (1, 2):
            assert client.send(HELLO).receive().status == 200
            wait_for(lambda count=count: len(upstream.closed) == count)


def test_a_client_that_leaves_cancels_the_upstream(proxy, upstream):
    answers = [b"", stream_start(delta("a")), stream_start(delta("a", "stop"))]
    for count, answer in enumerate(answers, 1):
        upstream.answer = answer
        with proxy.connect() as client:
            client.send(HELLO).expect(answer)
            wait_for(lambda count=count: len(upstream.requests) == count)
        wait_for(lambda count=count: len(upstream.closed) == count)
        proxy.calls(count)
    upstream.answer = b""
    with proxy.connect() as client:
        client.send(HELLO)
        wait_for(lambda: len(upstream.requests) == 4)
        proxy.stop()
    assert endings(proxy, 4) == [
        ("cancelled", "client_left", None),
        ("cancelled", "client_left", 200),
        ("ok", None, 200),
        ("cancelled", "proxy_stopped", None),
    ]


@pytest.fixture
def many_files():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    if before[1] < 4096:
        pytest.skip("needs 4,096 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_500_streams_at_once(many_files, proxy, upstream):
    everyone = threading.Event()

    def answer(got):
        number = got.json()["messages"][0]["content"]
        yield stream_start(delta(number))
        everyone.wait(60)
        yield chunk(delta(number, f"stop-{number}")) + chunk(b"")

    upstream.answer = answer
    with contextlib.ExitStack() as stack:
        clients = {str(n): stack.enter_context(proxy.connect()) for n in range(500)}
        for number, client in clients.items():
            client.send(request(ask(number, model=number)))
        for number, client in clients.items():
            client.expect(stream_start(delta(number)))
        everyone.set()
        for number, client in clients.items():
            client.expect(chunk(delta(number, f"stop-{number}")) + chunk(b""))
    found = {call["model"]: call["finish_reason"] for call in proxy.calls(500)}
    assert found == {number: f"stop-{number}" for number in clients}


@pytest.mark.unsanitized
def test_there_is_a_limit_on_connections(many_files, proxy):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(proxy.connect()) for _ in range(2049)]
        assert "2048 connections already" in clients[-1].receive().error(503)
        assert clients[0].send(HELLO).receive().status == 200


VARIABLES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST")
CLIENT = """import os, sys, urllib.request
for variable, path in zip(sys.argv[1::2], sys.argv[2::2]):
    urllib.request.urlopen(os.environ[variable] + path, b'{"prompt": "Hi"}').read()
print(sys.stdin.read(), oct(os.umask(0)))
sys.exit(7)"""


def test_a_command_gets_base_urls_that_lead_where_they_did_before(tacet, mock):
    configured, own, ollama = mock(), mock(), mock()
    tacet.configure(f'[upstreams]\nopenai = "{configured.url}"\nanthropic = "{configured.url}"')
    clean = dict.fromkeys((*VARIABLES, "OPENAI_API_BASE", "ANTHROPIC_API_BASE"), "")
    command = ("--api-port", 0, "--", sys.executable, "-c", CLIENT)
    chat = ("OPENAI_BASE_URL", "/chat/completions")
    calls = (*chat, "ANTHROPIC_BASE_URL", "/v1/messages")
    done = tacet.fails(
        7, "after 2 model calls", "proxy", *command, *calls, input="in", env=clean, umask=0o22
    )
    assert done.stdout == "in 0o22\n"
    assert [got.target for got in configured.requests] == [CHAT, "/v1/messages"]

    env = {"OPENAI_API_BASE": f"{own.url}/paas/v4", "OLLAMA_HOST": f"127.0.0.1:{ollama.port}"}
    tacet.fails(7, "", "proxy", *command, *chat, "OLLAMA_HOST", "/api/chat", env=clean | env)
    assert [got.target for got in own.requests] == ["/paas/v4/chat/completions"]
    assert [got.target for got in ollama.requests] == ["/api/chat"]
    tacet.fails(7, "", "proxy", "--upstream", own.url, *command, *calls, env=clean | env)
    assert [got.target for got in own.requests[1:]] == [CHAT, "/v1/messages"]
    assert tacet.json("log", "verify", "--strict")["valid"]

    tacet.fails(2, "OPENAI_BASE_URL: it must start", "proxy", "true", env={"OPENAI_BASE_URL": "x"})
    tacet.fails(2, "cannot start no-such-program", "proxy", "--api-port", 0, "no-such-program")


def test_the_command_decides_on_ctrl_c_and_gets_a_termination(tacet):
    script = "echo ready; read line; echo $line; exec sleep 60"
    with tacet.start("proxy", "--api-port", 0, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        print("still here", file=process.stdin, flush=True)
        assert process.stdout.readline() == "still here\n"
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
