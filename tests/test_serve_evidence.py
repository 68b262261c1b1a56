"""The browser UI's files, and the routes that show the machine, the ledger and what is kept."""

import gzip
import json
import re
import shutil

import corpora
import toy_model
import vaults
from harness import wait_for
from serving import FORM, FRAME, NO_ID, form, of_type
from test_validate import WEAK

pytest_plugins = ["serve_fixtures"]

KEPT = {"mode": "standard", "persistent": True}


def fetch(server, path, encoding="identity"):
    reply = server.send("GET", path, None, {"Accept-Encoding": encoding}).reply
    assert reply.status == 200
    return reply.headers, reply.read()


def result_of(exchange):
    *steps, result, last = exchange
    assert (result["type"], last) == ("result", {"type": "complete", "success": True})
    assert steps and of_type(steps, "step") == steps
    return steps, result


def records(server, **body):
    return server.post("/api/ledger/records", **body).json()


def test_the_page_and_its_files_are_served_plain_or_compressed(server):
    headers, page = fetch(server, "/")
    assert headers["Content-Type"] == "text/html; charset=utf-8"
    paths = re.findall(r'(?:src|href)="([^"]+)"', page.decode())
    assert len(paths) == 3
    for path in ("/", *paths):
        headers, plain = fetch(server, path)
        assert "Content-Encoding" not in headers and headers["Cache-Control"] == "no-store"
        assert fetch(server, path, "br, gzip;q=0")[1] == plain
        headers, small = fetch(server, path, "deflate, GZIP;q=0.5, br;q=0")
        assert headers["Content-Encoding"] == "gzip" and gzip.decompress(small) == plain
    for path in ("/assets/../index.html", "/assets/%2e%2e%2findex.html", "/assets/"):
        assert "no such path" in server.get(path).error(404)


def test_every_kind_of_reply_forbids_other_origins(server):
    streamed = server.post("/api/run/stream", prompt="hi")
    for exchange in (server.get("/"), server.get("/api/health"), server.get("/none"), streamed):
        headers = exchange.reply.headers
        rules = dict(rule.split(" ", 1) for rule in headers["Content-Security-Policy"].split("; "))
        assert rules["default-src"] == rules["frame-ancestors"] == rules["form-action"] == "'none'"
        assert set(rules.values()) == {"'none'", "'self'", "'script'"}
        assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
    assert list(streamed)[-1]["success"]


def test_a_config_file_that_has_stopped_loading_is_named(serve):
    server = serve('default_mode = "standard"')
    config = server.get("/api/config").json()
    assert (config["default_mode"], config["problem"]) == ("standard", None)
    server.tacet.configure("colour = 1")
    assert "unknown key 'colour'" in server.get("/api/config").json()["problem"]


def test_the_capabilities_are_those_of_a_report(server):
    report = server.post("/api/run", prompt="hi").json()["report"]
    assert server.get("/api/capabilities").json() == report["platform_capability_matrix"]


def test_a_chat_tells_its_template_its_window_and_its_last_turn(serve, tmp_path):
    server = serve(bare=toy_model.write(tmp_path / "bare.gguf", template=None))
    for body, template in [
        ({"model_id": "bare"}, "generic"),
        ({"chat_template": "llama3-instruct"}, "llama3"),
        ({}, "chatml"),
    ]:
        chat = server.chat(**body)
        assert chat.started["resolved_template"] == template
    assert (chat.started["context_window"], chat.started["last_turn"]["input_tokens"]) == (4096, 0)
    list(chat.say("hello"))
    assert chat.status().json()["last_turn"]["input_tokens"] == FRAME + len("hello")


def test_a_retained_session_is_read_and_resumed(server):
    chat = server.chat(**KEPT, retain_for_minutes=5, system="Be brief")
    list(chat.say("The first question"))
    assert "in use" in server.post("/api/chat/start", resume=chat.id).error(409)
    assert chat.end()["lifecycle"]["retention_policy"] == "retain_for_duration"
    again = server.chat(resume=chat.id)
    assert again.id == chat.id and again.started["persistent"]
    list(again.say("The second question"))
    assert again.status().json()["last_turn"]["input_tokens"] > 2 * FRAME + 37
    path = f"/api/sessions/{chat.id}/transcript"
    read = server.get(path).json()
    assert read == server.tacet.json("session", "show", chat.id)
    assert [turn["user"] for turn in read["turns"]] == ["The first question", "The second question"]
    assert again.end()["verdict"] == "verified"
    server.post(f"/api/sessions/{chat.id}/cleanup").json()
    assert server.get(path).error(410) and server.post("/api/chat/start", resume=chat.id).error(410)


def test_history_is_shown_to_the_model_and_wiped_with_the_rest(server):
    secret = "A secret of an earlier turn"
    chat = server.chat(history=[{"user": secret, "assistant": "Noted"}])
    list(chat.say(secret))
    assert chat.status().json()["last_turn"]["input_tokens"] > FRAME + 2 * len(secret)
    assert chat.end()["verdict"] == "verified"


def test_a_start_that_contradicts_itself_is_refused(server, toy):
    id = vaults.keep(server.tacet, toy)
    turn = {"user": "a", "assistant": "b"}
    for message, body in [
        ("turn 2 of history: assistant", {"history": [turn, {"user": "a"}]}),
        ("turn 1 of history: expected keys", {"history": ["a"]}),
        ("more than 10000 turns", {"history": [turn] * 10001}),
        ("a new session that is persistent", {"retain_for_minutes": 5}),
        ("a new session that is persistent", {"retain_for_minutes": 5, "resume": id}),
        ("stays persistent", {"resume": id, "persistent": False}),
        ("needs standard mode", {"resume": id, "mode": "secure"}),
    ]:
        assert message in server.post("/api/chat/start", **body).error(400)
    assert server.post("/api/chat/start", resume=NO_ID).error(404)
    assert len(server.records("session_started")) == 1


def test_an_ingestion_tells_its_steps_and_a_corpus_its_files(server, papers):
    body = {"name": "papers", "paths": [str(papers)], "persistent": True}
    steps, made = result_of(server.post("/api/corpora/stream", **body))
    assert {"Looking", "Reading"} <= {step["label"] for step in steps}
    assert made["report"]["verdict"] == "verified"
    files = server.get(f"/api/corpora/{made['corpus']['corpus_id']}/files").json()
    assert files == server.tacet.json("corpus", "list", "papers")
    assert len(files["files"]) == len(corpora.PAPERS)

    def upload(*files):
        return server.send("POST", "/api/corpora/upload/stream", form(*files, name="up"), FORM)

    _, made = result_of(upload(("lease.txt", corpora.LEASE.encode()), ("bad.pdf", b"%PDF-")))
    files = server.get(f"/api/corpora/{made['corpus']['corpus_id']}/files").json()["files"]
    assert sorted(file["status"] for file in files) == ["failed", "read"]
    *_, error, last = upload(("bad.pdf", b"%PDF-"))
    assert error["type"] == "error" and not last["success"]
    assert error["report"]["warnings"][0].startswith("bad.pdf: ")
    assert "no files" in upload().error(400)


def test_a_validation_runs_alone_and_is_kept(server):
    def kept():
        return server.get("/api/validations").json()["models"][0]

    chat = server.chat()
    assert "using an engine" in server.post("/api/validations/stream").error(409)
    chat.end()
    assert (kept()["scorecards"], kept()["history"]) == ([], None)
    _, result = result_of(server.post("/api/validations/stream", rounds=1))
    card = result["scorecard"]
    assert card["gate"] == "passed"
    assert [stage["stage"] for stage in card["stages"]] == [*WEAK, "full_wipe"]
    assert {**kept()["scorecards"][0], "history": kept()["history"]} == card
    (file,) = (server.tacet.home / "validation").glob("*.json")
    file.write_text("{")
    assert "is damaged" in kept()["problem"]


def test_a_validation_holds_every_engine_until_its_client_leaves(serve):
    server = serve("queue_seconds = 0")
    running = server.post("/api/validations/stream", rounds=1000).until("step")
    assert server.post("/api/run", prompt="hi").error(429)
    running.close()
    assert wait_for(lambda: server.post("/api/run", prompt="hi").reply.status == 200)
    assert not server.records("validation")


def test_the_ledger_is_read_a_page_at_a_time(server):
    assert server.get("/api/ledger").json()["records"] == records(server)["total"] == 0
    ids = [server.post("/api/run", prompt="hi").json()["report"]["session_id"] for _ in range(3)]
    lines = vaults.ledger(server.tacet)
    assert records(server) == {"total": 12, "records": lines}
    assert records(server, offset=10, limit=5)["records"] == lines[10:]
    assert records(server, offset=99) == records(server, limit=0) == {"total": 12, "records": []}
    assert records(server, id=ids[1][:8].upper())["records"] == lines[4:8]
    assert records(server, type="snapshot", offset=2) == {"total": 3, "records": [lines[9]]}
    assert "limit" in server.post("/api/ledger/records", limit=501).error(400)
    note = server.tacet.ok("log", "checkpoint").stdout
    ledger = server.get("/api/ledger").json()
    assert (ledger["records"], ledger["checkpoint_size"], ledger["checkpoint"]) == (12, 12, note)
    assert ledger["public_key"] == server.tacet.json("log", "key")["public_key"]
    file = server.tacet.home / "ledger/records.jsonl"
    file.write_bytes(file.read_bytes().replace(b'"type":"snapshot"', b'"type":"snapshot ', 1))
    assert records(server, limit=3)["records"][1:] == [{"seq": 2, "type": "unreadable"}, lines[2]]


def test_a_receipt_proves_an_ending_and_then_a_deletion(server, tmp_path):
    def check():
        proof = server.get(f"/api/receipts/{chat.id}").json()
        (tmp_path / "receipt.json").write_text(json.dumps(proof["receipt"]))
        return proof["page"], server.tacet.ok("log", "verify", tmp_path / "receipt.json").stdout

    chat = server.chat(**KEPT)
    assert "no receipt yet" in server.get(f"/api/receipts/{chat.id}").error(404)
    chat.end()
    page, said = check()
    assert page is None and "1 record," in said
    server.post(f"/api/sessions/{chat.id}/cleanup").json()
    page, said = check()
    assert "DELETION RECEIPT" in page and said.startswith(page) and "2 records," in said


def test_a_checkpoint_from_elsewhere_exposes_a_rollback(server, tmp_path):
    def verify(**body):
        return server.post("/api/ledger/verify", **body)

    folder = server.tacet.home / "ledger"
    server.tacet.ok("run", input="The first")
    shutil.copytree(folder, tmp_path / "earlier")
    server.tacet.ok("run", input="The second")
    key, checkpoint = (server.tacet.ok("log", name).stdout for name in ("key", "checkpoint"))
    assert verify(key=key).json()["proved"] == "signed_by_pinned_key"
    assert verify(checkpoint=checkpoint).json()["proved"] == "witnessed"
    assert "the key" in verify(key="none").error(400)
    assert "the checkpoint" in verify(checkpoint="").error(400)
    shutil.copytree(tmp_path / "earlier", folder, dirs_exist_ok=True)
    assert verify(key=key).json()["valid"] and not verify(checkpoint=checkpoint).json()["valid"]


def test_a_task_is_read_until_it_is_cleaned_up(server, tmp_path):
    (project := tmp_path / "project").mkdir()
    actions = [
        {"type": "write_file", "path": "a.txt", "content": "New\n"},
        {"type": "complete", "summary": "Written"},
    ]
    (tmp_path / "script").write_text("\n".join(map(json.dumps, actions)))
    server.tacet.ok(
        *("agent", "run", "--workspace", project, "--task", "Write it"),
        *("--model", f"script:{tmp_path}/script", "--output", tmp_path / "patch"),
    )
    (row,) = server.get("/api/agent/tasks").json()["tasks"]
    path = f"/api/agent/tasks/{row['task_id']}"
    assert server.get(path).json()["task"] == "Write it"
    assert server.get(f"{path}/diff").json()["patch"] == (tmp_path / "patch").read_text()
    assert server.post(f"{path}/cleanup").json()["lifecycle_state"] == "cleanup_succeeded"
    assert server.get(path).error(410) and server.get(f"{path}/diff").error(410)
