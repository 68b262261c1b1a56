"""What is left in the memory of a server's processes, by a scan that uses none of their code."""

import json
import secrets

import pytest

from harness import wait_for
from processes import writable_memory
from serving import FORM, as_stranger, form, kill, needs_root, report_of, text_of
from toy_model import ANSWER

pytest_plugins = ["serve_fixtures"]

pytestmark = [needs_root, pytest.mark.unsanitized]


def holders(server, *texts):
    """The programs in whose memory any of the texts is."""
    return {
        program
        for pid, program in server.processes().items()
        for region in writable_memory(pid)
        if any(text.encode() in region for text in texts)
    }


@pytest.fixture
def secret():
    return secrets.token_hex(8)


def in_chunks(data):
    return (data[at : at + 7001] for at in range(0, len(data), 7001))


def phases(report):
    return {phase["phase"]: phase["status"] for phase in report["process_scan"]["phases"]}


def test_both_scans_find_a_chat_only_while_it_is_open(server, secret):
    chat = server.chat(system=f"Be {secret}")
    assert text_of(chat.say(f"Tell me of {secret}")) == ANSWER
    assert holders(server, secret) == {"tacet", "tacet-engine"}
    assert "tacet" in holders(server, ANSWER)
    report = chat.end()
    assert not holders(server, secret, ANSWER)
    assert phases(report)["live_controller"] == "content_found"
    assert (phases(report)["post_shutdown"], report["verdict"]) == ("clean", "verified")


def test_nothing_is_left_of_a_run(server, secret):
    body = {"prompt": f"{secret} " * 100, "system": secret}
    turns = [{"role": role, "content": secret} for role in ("system", "user", "assistant", "user")]
    completion = {"messages": turns, "stop": secret, "user": secret}
    padded = json.dumps(body).encode() + b" " * 100_000
    for path, sent in [
        ("/api/run", body),
        ("/api/run/stream", {**body, "mode": "standard", "persistent": True}),
        ("/api/run", in_chunks(padded)),
        ("/v1/chat/completions", completion),
        ("/v1/chat/completions", {**completion, "stream": True}),
    ]:
        assert b"verified" in server.send("POST", path, sent).reply.read()
        assert not holders(server, secret, ANSWER), path


def test_nothing_is_left_of_documents_queries_and_embeddings(embedding_server, secret):
    server, connection = embedding_server, embedding_server.connect()
    for persistent in ("true", "false"):
        document = (f"{secret}.txt", f"The password is {secret}. ".encode() * 20)
        sent = in_chunks(
            form(document, (f"{secret}.bin", bytes(20_000)), name=secret, persistent=persistent)
        )
        made = server.send("POST", "/api/corpora/upload", sent, FORM, connection).json()
        corpus = made["corpus"]["corpus_id"]
        found = server.post(f"/api/corpora/{corpus}/query", query=f"Is it {secret}?").json()
        assert secret in found["results"][0]["text"]
        assert server.post("/api/run", prompt="The password?", corpus_id=corpus).json()["sources"]
        for path in ("/api/corpora", f"/api/corpora/{corpus}/report"):
            assert secret in str(server.send("GET", path, connection=connection).json())
        server.send("GET", "/api/health", connection=connection).json()
        assert not holders(server, secret)
    assert server.post("/v1/embeddings", input=[secret] * 20).json()["data"]
    assert not holders(server, secret)


def test_nothing_is_left_of_an_answer_that_was_stopped(server, secret):
    def run():
        return server.post("/api/run/stream", prompt=secret, model_id="endless").until("model")

    chat = server.chat(model_id="endless")
    turn = chat.say(secret).until("model")
    chat.cancel()
    assert not list(turn)[-1]["success"]
    turn = chat.say(secret).until("model")
    chat.end()
    assert not holders(server, secret, ANSWER)

    run().close()
    wait_for(lambda: len(server.records("session_ended")) == 2)
    assert not holders(server, secret, ANSWER)

    killed = run()
    kill(*server.engines())
    assert phases(report_of(list(killed)))["post_shutdown"] == "clean"
    assert not holders(server, secret, ANSWER)


def test_nothing_is_left_of_a_failed_request_on_a_connection_that_stays_open(serve, secret):
    server = serve("max_engines = 1\nqueue_seconds = 0")
    connection = server.connect()

    def check(status, path, body, headers=None):
        assert server.send("POST", path, body, headers, connection).error(status)
        server.send("GET", "/api/health", connection=connection).json()
        assert connection.sock and not holders(server, secret), path

    check(400, "/api/run", f'{{"prompt": "{secret}'.encode())
    check(400, "/api/run", {secret: secret})
    check(400, "/api/run/stream", {"prompt": secret * 1000})
    check(404, "/api/run", {"prompt": secret, "model_id": secret})
    check(404, f"/api/corpora/{secret}/query", {"query": secret})
    check(400, "/v1/chat/completions", {"messages": [{"role": "tool", "content": secret}]})
    check(
        422, "/api/corpora/upload", form((secret, b"\0\1%s" % secret.encode()), name=secret), FORM
    )
    server.chat()
    check(429, "/api/run", {"prompt": secret})


def test_nothing_is_left_of_a_refused_or_unfinished_request(server, secret):
    body = {"prompt": secret * 5000}
    with as_stranger():
        stranger = server.connect()
    refused = [
        (401, server.send("POST", "/api/run", body, connection=stranger)),
        (403, server.send("POST", "/api/run", body, {"Origin": "https://example.com"})),
        (404, server.send("POST", "/api/nowhere", body)),
        (413, server.send("POST", "/api/run", in_chunks(secret.encode() * (3 << 20)))),
    ]
    assert all(exchange.error(status) for status, exchange in refused)
    wait_for(lambda: not holders(server, secret))

    for path in ("/api/run", "/api/corpora/upload"):
        half = form(("a.txt", secret.encode() * 5000))[:-30]
        unfinished = server.send("POST", path, half, {"Content-Length": 1 << 20, **FORM})
        wait_for(lambda: holders(server, secret))
        unfinished.close()
        wait_for(lambda: not holders(server, secret))


def test_the_report_cannot_tell_whose_copy_it_has_found(server, secret):
    chat = server.chat(chat_template="generic", max_tokens=1)
    assert text_of(chat.say(secret))
    other = server.post("/api/run", prompt="something else entirely").json()["report"]
    assert other["verdict"] == "verified"
    same = server.post("/api/run", prompt=secret).json()["report"]
    assert (same["verdict"], phases(same)["post_shutdown"]) == ("partial", "inconclusive")
    assert "another open chat" in same["verdict_reasons"][0]
    assert "failed" not in str(same["cleanup"]["sanitization_operations"])
    assert chat.end()["verdict"] == "verified"


def test_the_report_fails_when_the_server_alone_holds_a_copy(server, secret):
    reply = server.send("POST", "/api/run", {"prompt": secret}, {"Planted": secret}).json()
    assert not reply["success"] and "the wipe failed" in reply["stderr"]
    assert phases(reply["report"])["post_shutdown"] == "residue_found"


def test_a_prompt_that_quotes_the_servers_environment_leaves_it_alone(serve, secret):
    server = serve(env={"TACET_TOKEN": secret})
    report = server.post("/api/run", prompt=secret).json()["report"]
    assert report["verdict"] == "verified" and "environment variable" in report["residual_risk"]
    with as_stranger():
        connection = server.connect()
    bearer = {"Authorization": f"Bearer {secret}"}
    assert server.send("GET", "/api/health", None, bearer, connection).json()
