"""One-shot runs, retained sessions, and the server's own life."""

import json
import re
import signal
import socket
import subprocess

import openapi_spec_validator
import pytest

import toy_model
from harness import ROOT, wait_for
from serving import FRAME, NO_ID, OPENAPI, ROUTES, kill, of_type, report_of, text_of
from toy_model import ANSWER

pytest_plugins = ["serve_fixtures"]

NULLCONTEXT_CHAT = {
    "mode": "secure",
    "persistent": False,
    "model_id": "",
    "corpus_id": "",
    "chat_template": "auto",
    "chat_context_token_budget": 2048,
    "chat_context_turn_limit": 12,
}
NULLCONTEXT_RUN = {"prompt": "Explain secure local inference.", **NULLCONTEXT_CHAT}
KEPT = {"mode": "standard", "persistent": True}


def test_the_openapi_file_is_valid_and_has_just_the_servers_routes():
    openapi_spec_validator.validate(OPENAPI)
    tables = "".join(
        (ROOT / "src" / file).read_text() for file in ("server/routes.c", "proxy/api.c")
    )
    rows = re.findall(r'{ "([A-Z]+)", "(/[^"]*)"', tables)
    assert sorted((method, path.replace(":id", "{id}")) for method, path in rows) == ROUTES


def test_nullcontexts_examples_work_unchanged(server):
    body = json.dumps(NULLCONTEXT_RUN, indent=2)
    curl = ["curl", "-sSN", "--noproxy", "*", "-d", body, f"{server.url}/api/run/stream"]
    blocks = subprocess.run(curl, capture_output=True, check=True).stdout.split(b"\n\n")
    events = [json.loads(block.removeprefix(b"data: ")) for block in blocks[:-1]]
    assert text_of(events) == ANSWER and events[-1] == {"type": "complete", "success": True}
    assert server.post("/api/run", **NULLCONTEXT_RUN).json()["stdout"] == ANSWER

    chat = server.chat(**NULLCONTEXT_CHAT)
    assert (chat.started["chat_context_turn_limit"], chat.started["corpus_id"]) == (12, None)
    assert text_of(chat.say("Explain secure local inference in 2 short bullet points.")) == ANSWER
    assert chat.end()["verdict"] == "verified"


def test_health_and_models(serve, tmp_path):
    server = serve(gone=tmp_path / "gone.gguf")
    assert server.get("/api/health").json()["service"] == "tacet"
    listed = server.get("/api/models").json()
    assert listed["default_model_id"] == "toy" and listed["runtime"]["selectable"]
    assert [m["validation_status"] for m in listed["models"]] == ["ready", "ready", "missing"]
    assert "gone.gguf" in server.post("/api/run", prompt="hi", model_id="gone").error(400)
    assert server.post("/api/run", prompt="hi").json()["stdout"] == ANSWER


def test_a_run_gives_its_answer_and_a_report_that_can_be_fetched_again(server):
    reply = server.post("/api/run", prompt="a private question", system="Be brief").json()
    assert (reply["success"], reply["stdout"], reply["truncated"]) == (True, ANSWER, False)
    report = reply["report"]
    assert report["verdict"] == "verified" and not report["history_stored"]
    assert report["session_profile"]["usage"]["system_tokens"] == len("Be brief")
    assert server.report(report["session_id"]) == report
    assert server.get("/api/sessions").json() == {"sessions": []}
    assert server.get(f"/api/reports/{NO_ID}").error(404)


def test_the_events_of_a_run(server):
    events = list(server.post("/api/run/stream", prompt="a long prompt " * 200, max_tokens=2))
    kinds = list(dict.fromkeys(event["type"] for event in events))
    assert kinds == ["runtime", "progress", "model", "audit", "stderr", "report", "complete"]
    assert text_of(events) == "The toy" and events[-1]["success"]
    audits = {event["operation"]: event["status"] for event in of_type(events, "audit")}
    assert (audits["answer_cut"], audits["engine_wipe"]) == ("warning", "successful")
    assert report_of(events)["verdict"] == "verified"
    assert "privacy verified" in of_type(events, "stderr")[0]["message"]


def test_reasoning_is_kept_apart(serve, tmp_path):
    says = ["<think>", "Let me see.", "</think>", "Paris"]
    server = serve(thinker=toy_model.write(tmp_path / "thinker.gguf", says))
    events = list(server.post("/api/run/stream", prompt="hi", model_id="thinker"))
    assert (text_of(events, "reasoning"), text_of(events)) == ("Let me see.", "Paris")
    whole = server.post("/api/run", prompt="hi", model_id="thinker").json()
    assert (whole["reasoning"], whole["stdout"]) == ("Let me see.", "Paris")
    messages = [{"role": "user", "content": "hi"}]
    (choice,) = server.post("/v1/chat/completions", model="thinker", messages=messages).json()[
        "choices"
    ]
    assert choice["message"]["reasoning_content"] == "Let me see."


def test_a_wrong_run_is_told_why(server):
    for status, message, body in [
        (400, "prompt is missing", {"prompt": None}),
        (400, "the prompt is empty", {"prompt": " "}),
        (400, "prompt must be text", {"prompt": "a\0b"}),
        (400, "4096", {"prompt": "x" * 5000}),
        (400, "unknown key 'promt'", {"promt": "hi"}),
        (400, "temperature must be a number", {"temperature": 9}),
        (400, "needs standard mode", {"persistent": True}),
        (400, "not offered over HTTP", {"mode": "air-gapped"}),
        (400, "no-such-template", {"chat_template": "no-such-template"}),
        (404, "there is no model", {"model_id": "/etc/passwd"}),
        (404, "no corpus", {"corpus_id": NO_ID}),
    ]:
        for path in ("/api/run", "/api/run/stream"):
            assert message in server.post(path, **{"prompt": "hi", **body}).error(status)


def test_a_killed_engine_is_an_error_with_a_report(server):
    stream = server.post("/api/run/stream", prompt="hi", model_id="endless").until("model")
    kill(*server.engines())
    events = list(stream)
    assert "killed by SIGKILL" in of_type(events, "error")[0]["message"]
    assert events[-1] == {"type": "complete", "success": False}
    assert "engine_read_back" in report_of(events)["llama_runtime"]["cleanup_steps_observed"]


def test_a_client_that_leaves_ends_its_session(server):
    whole = server.post("/api/run", prompt="hi", model_id="endless")
    wait_for(lambda: server.records("snapshot"))
    whole.close()
    wait_for(lambda: server.records("session_ended"))
    assert server.records("observation")[0]["status"] == "cancelled"


def test_the_spare_engine_serves_once_and_only_its_own_file(serve, tmp_path):
    path = toy_model.write(tmp_path / "changing.gguf", ["Old"])
    server = serve('default_model = "changing"', changing=path)

    def ask():
        (spare,) = wait_for(server.engines)
        reply = server.post("/api/run", prompt="hi").json()
        return reply["stdout"], reply["report"]["llama_runtime"]["pid"] == spare

    wait_for(lambda: ask() == ("Old", True))
    wait_for(server.engines)
    toy_model.write(tmp_path / "new.gguf", ["New"]).rename(path)
    assert ask()[0] == "New"
    kill(*wait_for(server.engines))
    wait_for(lambda: not server.engines())
    assert server.post("/api/run", prompt="hi").json()["stdout"] == "New"


def test_retained_sessions(server):
    ids = [
        server.post("/api/run", prompt="keep this", **KEPT).json()["report"]["session_id"]
        for _ in range(2)
    ]
    rows = server.get("/api/sessions").json()["sessions"]
    assert [row["session_id"] for row in rows] == ids[::-1]
    assert "keep this" in server.tacet.ok("session", "show", ids[0]).stdout

    path = f"/api/sessions/{ids[0]}"
    timed = {"retention_policy": "retain_for_duration"}
    assert "minutes" in server.post(f"{path}/retention", **timed).error(400)
    assert server.post(f"{path}/retention", **timed, retain_for_minutes=5).json()[
        "retention_deadline"
    ]
    assert server.post(f"{path}/reconcile").json()["lifecycle_state"] == "completed_retained"
    cleaned = server.post(f"{path}/cleanup").json()
    assert cleaned["cleanup_reason"] == "manual_operator_request" and cleaned["receipt"]
    assert server.report(ids[0])["lifecycle"]["state"] == "cleanup_succeeded"
    assert server.post(f"{path}/retention", **timed, retain_for_minutes=5).error(410)
    assert server.post(f"/api/sessions/{NO_ID}/cleanup").error(404)


def test_the_next_start_settles_what_a_killed_server_left(serve):
    first = serve()
    chat = first.chat(**KEPT)
    assert text_of(chat.say("hi")) == ANSWER
    first.process.kill()
    first.process.wait()
    wait_for(lambda: not first.processes())
    second = serve()
    assert second.get("/api/startup-status").json()["sessions"]["abandoned_active"] == 1
    (row,) = second.get("/api/sessions").json()["sessions"]
    assert (row["session_id"], row["lifecycle"]["state"]) == (chat.id, "abandoned_active")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_and_wipes_every_session(server, stop):
    idle, busy = server.chat(), server.chat(model_id="endless")
    assert text_of(idle.say("what the idle chat holds")) == ANSWER
    turn = busy.say("what the busy chat holds").until("model")
    run = server.post("/api/run/stream", prompt="what the run holds", model_id="endless")
    run.until("model")
    server.upload(("notes.txt", b"What the corpus holds."), name="notes").json()
    server.process.send_signal(stop)
    ran = list(run)
    assert not ran[-1]["success"] and report_of(ran)["verdict"] != "failed"
    assert not list(turn)[-1]["success"]
    server.stop()

    reports = [record["report"] for record in server.records("session_ended")]
    assert len(reports) == 3 and reports[-1]["verdict"] == "verified"
    for report in reports:
        assert "engine_read_back" in report["llama_runtime"]["cleanup_steps_observed"]
    assert [record["erasure"]["verdict"] for record in server.records("deletion")] == ["verified"]
    server.tacet.ok("log", "verify")


def test_http_1_0_gets_a_stream_without_chunks(server):
    body = b'{"prompt": "hi"}'
    with server.socket() as client:
        client.sendall(b"POST /api/run HTTP/1.0\r\nHost: localhost\r\n")
        client.sendall(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        reply = json.loads(client.makefile("rb").read().partition(b"\r\n\r\n")[2])
    assert reply["report"]["session_profile"]["usage"]["input_tokens"] == FRAME + 2


def test_a_server_that_cannot_start_says_why(tacet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        tacet.fails(2, f"cannot listen on port {port}", "serve", "--port", port)
    tacet.fails(2, "--port must be", "serve", "--port", 70000)
    tacet.configure('default_mode = "air-gapped"')
    tacet.fails(2, "gives up the network", "serve", "--port", 0)
