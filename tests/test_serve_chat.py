"""Chats over HTTP, and the queue for an engine."""

import select

from harness import wait_for
from serving import FRAME, NO_ID, kill, of_type, text_of
from toy_model import ANSWER

pytest_plugins = ["serve_fixtures"]


def test_a_chat_keeps_its_history_until_it_ends(server):
    chat = server.chat(chat_context_turn_limit=1)
    turns = [list(chat.say("a question in private")) for _ in range(3)]
    assert [text_of(events) for events in turns] == [ANSWER] * 3
    assert [event["operation"] for event in of_type(turns[2], "audit")] == ["history_dropped"]
    status = chat.status().json()
    assert (status["turns"], status["generation_active"]) == (3, False)
    assert not chat.cancel()["cancel_requested"]

    report = chat.end()
    assert report["verdict"] == "verified" and report["session_profile"]["turn_count"] == 3
    assert report["session_profile"]["usage"]["cached_tokens"] > FRAME
    for late in (chat.status(), chat.say("hi"), server.post(f"{chat.path}/end")):
        assert "no open chat" in late.error(404)


def test_a_wrong_message_leaves_the_chat_open(server):
    assert "without a prompt" in server.post("/api/chat/start", prompt="hi").error(400)
    chat = server.chat()
    assert "prompt is missing" in chat.say(None).error(400)
    assert "empty" in chat.say("").error(400)
    assert "4096" in chat.say("x" * 5000).error(400)
    for other in (NO_ID, chat.id[:8]):
        assert server.post(f"/api/chat/{other}/end").error(404)
    assert text_of(chat.say("hi")) == ANSWER


def test_a_stopped_turn_is_not_kept_and_the_next_works(server):
    chat = server.chat(model_id="endless")
    turn = chat.say("first").until("model")
    assert chat.status().json()["generation_active"]
    assert "still answering" in chat.say("too soon").error(409)
    assert chat.cancel()["cancel_requested"]
    *_, error, last = turn
    assert "not kept" in error["message"] and last == {"type": "complete", "success": False}

    chat.say("second").until("model").close()
    wait_for(lambda: not chat.status().json()["generation_active"])
    turn = chat.say("third").until("model")
    report = chat.end()
    assert not list(turn)[-1]["success"]
    assert report["verdict"] == "verified" and report["session_profile"]["turn_count"] == 0
    assert report["session_profile"]["usage"]["input_tokens"] == 3 * FRAME + len("firstsecondthird")


def test_an_idle_chat_is_ended_and_wiped(serve):
    server = serve("chat_idle_seconds = 2")
    chat = server.chat()
    assert text_of(chat.say("a question in private")) == ANSWER
    report = server.report(chat.id)
    assert report["verdict"] == "verified" and "idle" in report["lifecycle"]["state_note"]
    assert chat.status().error(404)


def test_a_chat_whose_engine_dies_is_ended(server):
    chat = server.chat(model_id="endless")
    kill(*server.engines())
    assert "SIGKILL" in server.report(chat.id)["lifecycle"]["state_note"]
    assert chat.status().error(404)


def test_cleaning_up_a_persistent_chat_ends_it(server):
    chat = server.chat(mode="standard", persistent=True, model_id="endless")
    turn = chat.say("hi").until("model")
    cleaned = server.post(f"/api/sessions/{chat.id}/cleanup").json()
    assert cleaned["lifecycle_state"] == "cleanup_succeeded"
    assert not list(turn)[-1]["success"] and chat.status().error(404)


def test_a_request_waits_for_an_engine(serve):
    server = serve("max_engines = 1")
    chat = server.chat()
    leaving = server.post("/api/run", prompt="never asked")
    waiting = server.post("/api/run", prompt="hi")
    assert text_of(chat.say("hi")) == ANSWER and len(server.records("session_started")) == 1
    leaving.close()
    chat.end()
    assert waiting.json()["stdout"] == ANSWER and len(server.records("session_started")) == 2


def test_past_the_wait_it_gets_429(serve):
    server = serve("max_engines = 1\nqueue_seconds = 0")
    chat = server.chat()
    for refused in [
        server.post("/api/run/stream", prompt="hi"),
        server.post("/api/chat/start"),
        server.upload(("a.txt", b"Some text."), name="a"),
        server.post("/v1/chat/completions", messages=[{"role": "user", "content": "hi"}]),
    ]:
        assert "engines are in use" in refused.error(429)
        assert int(refused.reply.headers["Retry-After"]) > 0
    assert "input must be" in server.post("/v1/embeddings", input=[]).error(400)
    chat.end()
    assert server.post("/api/run", prompt="hi").json()["success"]


def test_a_full_queue_gives_429_at_once(serve):
    server = serve("max_engines = 1\nqueue_seconds = 3600")
    server.chat()
    waiting = {(x := server.post("/api/run", prompt="hi")).connection.sock: x for _ in range(70)}
    (first, *_), _, _ = select.select(waiting, [], [], 60)
    assert "engines are in use" in waiting[first].error(429)
    server.stop()
    statuses = [exchange.reply.status for exchange in waiting.values()]
    assert statuses.count(503) >= 64 and set(statuses) == {429, 503}
