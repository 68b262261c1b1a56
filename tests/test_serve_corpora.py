"""Corpora over HTTP: stored and in memory, from paths and from uploads."""

import pytest

from documents import at, pdf
from serving import FORM, NO_ID, form, of_type, report_of, text_of

pytest_plugins = ["serve_fixtures"]

NOTES = b"The lighthouse keeper hides the spare key under the third flowerpot."
BRIEFING = pdf(at(72, 700, "Nothing happened."), at(72, 700, "The reactor was shut down at noon."))
FILES = [("notes.txt", NOTES), ("briefing.pdf", BRIEFING), ("noise.bin", bytes(range(256)))]
QUESTION = "Where does the lighthouse keeper hide the spare key?"
both_ways = pytest.mark.parametrize("persistent", ["true", "false"])


def make(server, persistent="false", name="papers"):
    return server.upload(*FILES, name=name, persistent=persistent).json()["corpus"]["corpus_id"]


def test_nullcontexts_example_body(embedding_server, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/keys.txt").write_bytes(NOTES)
    (tmp_path / "briefing.pdf").write_bytes(BRIEFING)
    paths = [str(tmp_path / "briefing.pdf"), str(tmp_path / "notes")]
    body = {"name": "incident-briefing", "paths": paths, "persistent": True, "ocr_enabled": True}
    made = embedding_server.post("/api/corpora", **body).json()
    assert (made["corpus"]["source_count"], made["corpus"]["embedding_model"]) == (2, "mini")
    assert made["report"]["verdict"] == "verified"
    path = f"/api/corpora/{made['corpus']['corpus_id']}/query"
    found = embedding_server.post(path, query="When did the nuclear plant stop?").json()
    assert (found["results"][0]["source_path"], found["results"][0]["page_number"]) == (paths[0], 2)
    assert (found["top_k"], found["tacet"]["verdict"]) == (6, "verified")


@both_ways
def test_a_corpus_from_upload_to_cleanup(server, persistent):
    made = server.upload(*FILES, name="Café papers", persistent=persistent).json()
    path = f"/api/corpora/{made['corpus']['corpus_id']}"
    assert made["corpus"]["persistent"] == (persistent == "true")
    assert server.get("/api/corpora").json()["corpora"] == [made["corpus"]]
    for report in (made["report"], server.get(f"{path}/report").json()):
        assert (report["files_ingested"], report["pdf_pages_seen"]) == (2, 2)
        assert [line.partition(":")[0] for line in report["warnings"]] == ["noise.bin"]
    found = server.post(f"{path}/query", query=QUESTION, top_k=1).json()
    assert found["corpus_name"] == "Café papers"
    assert [hit["text"].encode() for hit in found["results"]] == [NOTES]
    assert "query is missing" in server.post(f"{path}/query").error(400)

    timed = {"retention_policy": "retain_for_duration", "retain_for_minutes": 5}
    assert server.post(f"{path}/retention", **timed).json()["retention_deadline"]
    assert server.post(f"{path}/reconcile").json()["lifecycle_state"] == "ready"
    assert server.post(f"{path}/cleanup").json()["lifecycle_state"] == "cleanup_succeeded"
    assert server.post(f"{path}/query", query=QUESTION).error(410)
    assert server.post(f"{path}/retention", **timed).error(410)
    assert server.get(f"{path}/report").json()["erasure"]["verdict"] == "verified"
    assert server.get("/api/corpora").json()["corpora"][0]["name"] is None


def test_only_a_stored_corpus_outlives_the_server_and_no_file_holds_text(serve, tmp_path):
    (tmp_path / "notes.txt").write_bytes(NOTES)
    first = serve()
    first.post("/api/corpora", name="fleeting", paths=[str(tmp_path / "notes.txt")]).json()
    make(first, "true", "lasting")
    first.stop()
    assert [row["name"] for row in serve().get("/api/corpora").json()["corpora"]] == ["lasting"]
    stored = b"".join(p.read_bytes() for p in first.tacet.home.rglob("*") if p.is_file())
    assert not [text for text in (b"flowerpot", b"notes.txt", b"lasting") if text in stored]


@both_ways
def test_answers_cite_a_corpus_and_its_cleanup_ends_its_chats(server, persistent):
    corpus = make(server, persistent)
    events = list(server.post("/api/run/stream", prompt=QUESTION, corpus_id=corpus))
    assert of_type(events, "sources")[0]["sources"][0]["source_path"] == "notes.txt"
    report = report_of(events)
    assert report["verdict"] == "verified" and report["retrieval"]["context_injected"]
    assert server.post("/api/run", prompt=QUESTION, corpus_id=corpus).json()["sources"]

    chat = server.chat(corpus_id=corpus)
    assert chat.started["corpus_name"] == "papers" and text_of(chat.say(QUESTION))
    assert chat.status().json()["grounded_turns"] == 1
    server.post(f"/api/corpora/{corpus}/cleanup").json()
    assert chat.status().error(404)
    assert "cleaned up" in server.report(chat.id)["lifecycle"]["state_note"]
    assert server.post("/api/chat/start", corpus_id=corpus).error(410)


def test_a_session_that_waited_does_not_get_a_corpus_that_has_ended(serve):
    server = serve("max_engines = 1")
    corpus = make(server)
    blocking = server.chat()
    waiting = server.post("/api/chat/start", corpus_id=corpus)
    assert text_of(blocking.say("hi"))
    server.post(f"/api/corpora/{corpus}/cleanup").json()
    blocking.end()
    assert waiting.error(410)


def test_cleanup_can_take_the_sessions_that_quote_a_corpus(server):
    corpus = make(server, "true")
    server.post(
        "/api/run", prompt=QUESTION, corpus_id=corpus, mode="standard", persistent=True
    ).json()
    server.post(f"/api/corpora/{corpus}/cleanup", with_sessions=True).json()
    (row,) = server.get("/api/sessions").json()["sessions"]
    assert row["cleanup_successful"]


def test_a_name_is_not_taken_for_the_start_of_another_corpus_id(server):
    name = make(server)[:2]
    stored = make(server, "true", name)
    assert server.post(f"/api/corpora/{name}/query", query="key").json()["corpus_id"] == stored


@both_ways
def test_a_failed_ingestion_leaves_no_corpus(server, persistent):
    failed = server.upload(FILES[2], name="noise", persistent=persistent).json(422)
    assert "none of the files" in failed["error"] and failed["report"]["warnings"]
    assert not [row for row in server.get("/api/corpora").json()["corpora"] if row["name"]]


def test_a_wrong_corpus_request_is_told_why(server):
    upload, whole = "/api/corpora/upload", form(*FILES, name="a")
    for message, exchange in [
        ("name is missing", server.post("/api/corpora", paths=["/nowhere"])),
        ("paths is missing", server.post("/api/corpora", name="a")),
        ("list of texts", server.post("/api/corpora", name="a", paths=[1])),
        ("the form has no files", server.upload(name="a")),
        ("true or false", server.upload(*FILES, name="a", persistent="perhaps")),
        ("unknown key 'colour'", server.upload(*FILES, name="a", colour="red")),
        ("must be multipart", server.post(upload, name="a")),
        ("malformed", server.send("POST", upload, whole[:-30], FORM)),
        ("100000 parts", server.upload(*[("a", b"a")] * 100_001, name="a")),
    ]:
        assert message in exchange.error(400)
    assert server.get(f"/api/corpora/{NO_ID}/report").error(404)
    for action in ("query", "cleanup", "reconcile"):
        body = {"query": "key"} if action == "query" else {}
        assert server.post(f"/api/corpora/{NO_ID}/{action}", **body).error(404)


def test_an_upload_of_64_mb(server):
    large = pdf(at(72, 700, "A needle in the hay."), objects=[f"({'hay ' * (16 << 20)})"])
    made = server.upload(("large.pdf", large), ("notes.txt", NOTES), name="large").json()
    assert made["corpus"]["source_count"] == 2 and made["report"]["verdict"] == "verified"
    found = server.post(f"/api/corpora/{made['corpus']['corpus_id']}/query", query="needle").json()
    assert found["results"][0]["source_path"] == "large.pdf"
