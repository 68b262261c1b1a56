"""Who is served, and what becomes of requests that are malformed, too large or slow."""

import contextlib
import http.client
import socket

import pytest

from harness import wait_for
from serving import FORM, NO_ID, ROUTES, as_stranger, needs_root
from toy_model import ANSWER

pytest_plugins = ["serve_fixtures"]

TOKEN = "a-token-for-other-users"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
HEAD = b"POST /api/run HTTP/1.1\r\nHost: localhost\r\n"


def every_route(server, headers, user=contextlib.nullcontext):
    for method, path in ROUTES:
        with user():
            connection = server.connect()
        body = {} if method == "POST" else None
        yield server.send(method, path.replace("{id}", NO_ID), body, headers, connection)


def reply_to(client):
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply


def test_a_foreign_origin_or_host_is_refused_on_every_route(serve):
    server = serve(env={"TACET_TOKEN": TOKEN})
    for name, value in [
        ("Origin", "https://example.com"),
        ("Origin", "null"),
        ("Origin", f"http://127.0.0.1:{server.port + 1}"),
        ("Host", f"example.com:{server.port}"),
        ("Host", "localhost.example.com"),
        ("Host", "127.0.0.1.example.com"),
        ("Host", ""),
    ]:
        for exchange in every_route(server, {name: value, **BEARER}):
            assert f"the {name} header" in exchange.error(403)
    assert not (server.tacet.home / "ledger").exists()


def test_the_owner_is_served_under_every_loopback_name(server):
    for host in (f"localhost:{server.port}", "LOCALHOST", "127.0.0.1:8080", "[::1]:8080"):
        headers = {"Host": host, "Origin": f"http://{host}", "Authorization": "Bearer anything"}
        assert server.send("GET", "/api/health", None, headers).json()["status"] == "ok"


@pytest.mark.parametrize("address", ["::1", "::ffff:127.0.0.1"])
def test_the_owner_is_known_on_an_ipv6_socket(server, address):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("there is no IPv6")
    connection = http.client.HTTPConnection(address, server.port)
    assert server.send("GET", "/api/health", None, {"Host": "localhost"}, connection).json()


@needs_root
def test_another_user_needs_the_token_on_every_route(serve):
    server = serve(env={"TACET_TOKEN": TOKEN})
    for given in ("", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN[:-1]}?", f"Basic {TOKEN}"):
        for exchange in every_route(server, {"Authorization": given}, as_stranger):
            assert "no valid bearer token" in exchange.error(401)
            assert exchange.reply.headers["WWW-Authenticate"] == "Bearer"
    owners = [exchange.reply.status for exchange in every_route(server, {})]
    assert [x.reply.status for x in every_route(server, BEARER, as_stranger)] == owners
    assert set(owners) == {200, 400, 404, 409}


@needs_root
def test_an_empty_token_admits_nobody(serve):
    server = serve(env={"TACET_TOKEN": ""})
    for exchange in every_route(server, {"Authorization": "Bearer "}, as_stranger):
        assert exchange.error(401)


@needs_root
def test_a_stranger_that_hangs_up_at_once_is_not_taken_for_root(server):
    for _ in range(50):
        with as_stranger(), server.socket() as client:
            client.sendall(HEAD + b'Content-Length: 16\r\n\r\n{"prompt": "hi"}')
    assert server.post("/api/run", prompt="hi").json()["success"]
    server.stop()
    assert len(server.records("session_started")) == 1


@needs_root
def test_other_users_cannot_hold_every_connection(serve):
    server = serve(env={"TACET_TOKEN": TOKEN})

    def is_served():
        with as_stranger():
            connection = server.connect()
        with contextlib.suppress(ConnectionError):
            return server.send("GET", "/api/health", None, BEARER, connection).json()

    with as_stranger():
        held = [server.socket() for _ in range(256)]
    assert not is_served() and server.get("/api/health").json()
    held.pop().close()
    wait_for(is_served)


def test_a_malformed_request_gets_a_4xx(server):
    for message, body in [
        ("is not JSON", b'{"prompt": "hi"'),
        ("is not JSON", b'{"prompt": "\xff"}'),
        ("is not JSON", b"[" * 1_000_000),
        ("must be a JSON object", b'["hi"]'),
        ("must be text", b'{"prompt":' + b"[" * 100_000 + b"]" * 100_000 + b"}"),
    ]:
        assert message in server.send("POST", "/api/run", body).error(400)
    assert server.send("POST", "/api/run", b'\xef\xbb\xbf{"prompt": "hi"}').json()["success"]
    for path in (
        "/api",
        "/assets/none.js",
        "/v1/responses",
        "/api/chat//status",
        f"/api/reports/{'a' * 100}",
    ):
        assert "no such path" in server.get(path).error(404)
    wrong = server.get("/api/run")
    assert "takes POST" in wrong.error(405) and wrong.reply.headers["Allow"] == "POST"
    for request in [
        HEAD + b"Content-Length: many\r\n\r\n",
        HEAD + b"Transfer-Encoding: chunked\r\n\r\nnot hexadecimal\r\n",
        HEAD + b"Padding: " + b"x" * 40_000 + b"\r\n\r\n",
        b"GET /api/health HTTP/1.0\r\n\r\n",
    ]:
        with server.socket() as client:
            client.sendall(request)
            assert 400 <= reply_to(client).status < 500


def test_an_oversized_request_is_refused_before_it_ends(server):
    for path, size, headers in [("/api/run", 33 << 20, {}), ("/api/corpora/upload", 5 << 30, FORM)]:
        announced = server.send("POST", path, None, {"Content-Length": size, **headers})
        assert "larger than the limit" in announced.error(413)
    with server.socket() as client:
        client.sendall(HEAD + b"Transfer-Encoding: chunked\r\n\r\n")
        client.sendall((b"100000\r\n" + b" " * (1 << 20) + b"\r\n") * 33)
        assert reply_to(client).status == 413
        with pytest.raises(ConnectionError):
            wait_for(lambda: client.sendall(b"1\r\n \r\n"))
    assert "32 MiB" in server.post("/api/run", prompt="x" * (33 << 20)).error(413)
    assert "4.0 MiB" in server.post("/api/run", prompt="x" * (5 << 20)).error(400)


def test_slow_clients_hold_up_nobody_else(serve):
    server = serve("max_engines = 2\nqueue_seconds = 0")
    slow = [server.socket() for _ in range(150)]
    for client in slow[:50]:
        client.sendall(HEAD[:20])
    for client in slow[50:100]:
        client.sendall(HEAD + b'Content-Length: 16\r\n\r\n{"prompt"')
    deaf = server.post("/api/run/stream", prompt="hi", model_id="endless").until("model")
    assert server.get("/api/health").json()
    assert server.post("/api/run", prompt="hi").json()["stdout"] == ANSWER
    slow[50].sendall(b': "hi"}')
    assert reply_to(slow[50]).status == 200
    for client in (*slow, deaf):
        client.close()
