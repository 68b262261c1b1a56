"""The corpus commands: adding, listing, reading and changing."""

import json
import os
import shutil
import signal
import subprocess

import pytest

import corpora
import vault_reader
import vaults
from corpora import CHUNKS, LEASE, NAME, PAPERS, add, ask, write
from documents import at, pdf, stream
from harness import wait_for
from processes import Terminal

ROW = """corpus_id name created_at persistent source_count chunk_count embedding_model ocr_backend
    lifecycle"""
REPORT = """corpus_id created_at persistent files_discovered files_ingested files_failed warnings
    pdf_pages_seen pdf_pages_ocrd chunk_count ocr_enabled lifecycle residual_risk"""
QUERY = "corpus_id corpus_name embedding_model query top_k results"
HIT = "chunk_id source_id source_path page_number score text_preview text"
BINARY = b"\x00\x01\x02\xff\x00\x93\x01"


def has(keys, reply):
    return set(keys.split()) <= set(reply)


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_every_command(who, embedder, papers, request):
    tacet = request.getfixturevalue(who)
    assert "There is no corpus" in tacet.ok("corpus", "list").stderr
    tacet.ok("model", "add", embedder)
    made = add(tacet, NAME, papers)
    assert has(ROW, made.row) and has(REPORT, made.report)
    assert (made.row["source_count"], made.row["chunk_count"]) == (len(PAPERS), CHUNKS)
    assert (made.row["name"], made.row["embedding_model"]) == (NAME, "minilm")
    assert corpora.rows(tacet) == {made.id: made.row}
    assert f"{made.id[:8]}  {NAME}  6      7       ready" in tacet.ok("corpus", "list").stdout
    assert str(papers / "garden.txt") in tacet.ok("corpus", "list", NAME).stdout

    reply = tacet.json("corpus", "query", NAME.upper(), "ferry", "budget", "--top-k", 1)
    (hit,) = reply["results"]
    assert has(QUERY, reply) and has(HIT, hit) and reply["query"] == "ferry budget"
    assert (hit["source_path"], hit["page_number"]) == (str(papers / "minutes.pdf"), 2)
    assert "[1] papers/minutes.pdf, page 2" in tacet.ok("corpus", "query", NAME, "ferry").stdout

    text = ("corpus", "text", made.id[:4])
    assert tacet.ok(*text, "wrenfield-lease.md").stdout == PAPERS["wrenfield-lease.md"]
    assert tacet.ok(*text, "minutes.pdf", "--page", 2).stdout == hit["text"] + "\n"
    assert [page["page_number"] for page in tacet.json(*text, "minutes.pdf")["pages"]] == [1, 2]

    removed = tacet.json("corpus", "remove", NAME, papers / "decisions")
    assert has(ROW, removed["corpus"]) and removed["report"]["last_change"]["files_removed"] == 2
    report = tacet.json("corpus", "report", NAME)
    assert has(REPORT, report) and (report["files_ingested"], report["pdf_pages_seen"]) == (4, 2)
    assert "4 read, of 4" in tacet.ok("corpus", "report", NAME).stdout

    kept = tacet.json("corpus", "retain", NAME, "--for", "2h")
    assert (kept["corpus_id"], kept["retention_policy"]) == (made.id, "retain_for_duration")
    assert tacet.json("corpus", "reconcile", NAME)["lifecycle_state"] == "ready"
    assert tacet.json("corpus", "reconcile")["scanned"] == 1
    assert tacet.json("corpus", "cleanup", NAME)["lifecycle_state"] == "cleanup_succeeded"


def test_adding_again_embeds_only_what_changed(hybrid, papers):
    sections = [
        f"# Part {n}\n\n{f'Section {n} is about rivers and hills. ' * 9}\n\n" for n in range(5)
    ]
    write(papers, {"long.md": "".join(sections)})
    first = add(hybrid, NAME, papers)
    assert first.chunks_embedded == CHUNKS + 5
    same = add(hybrid, NAME, papers, papers / "garden.txt")
    assert (same.id, same.files_read, same.files_unchanged) == (first.id, 0, len(PAPERS) + 1)
    assert same.chunks_embedded == 0 and (hybrid.home / f"vault/objects/{same.id}/body-1").exists()

    sections[2] = sections[2].replace("rivers", "volcanoes")
    write(papers, {"long.md": "".join(sections), "new.txt": "Bees swarm in May."})
    third = add(hybrid, NAME, papers)
    assert (third.files_read, third.chunks_embedded, third.chunks_reused) == (2, 2, 4)
    assert ask(hybrid, NAME, "volcanoes", "bees") == [["long.md"], ["new.txt"]]


def test_changing_the_embedder(hybrid, embedder, papers, tmp_path):
    def vectors():
        return [c.vector for f in vault_reader.corpus(hybrid.home, id)[1] for c in f.chunks]

    id = add(hybrid, NAME, papers).id
    before = vectors()
    hybrid.ok("model", "add", shutil.copy(embedder, tmp_path / "other.gguf"))
    (papers / "clinic.txt").unlink()
    one = papers / "garden.txt"
    other = add(hybrid, NAME, one, "--embedder", "other")
    assert (other.row["embedding_model"], other.chunks_embedded) == ("other", CHUNKS)
    assert vectors() == before and add(hybrid, NAME, one).row["embedding_model"] == "other"

    hybrid.ok("model", "remove", "other")
    said = hybrid.ok("corpus", "query", NAME, "antibiotics").stdout
    assert "clinic.txt" in said and "words alone: the embedding model other is gone" in said
    hybrid.fails(2, "embedding model is gone; pull it again", "corpus", "add", NAME, one)

    assert add(hybrid, NAME, one, "--embedder", "").row["embedding_model"] is None
    again = hybrid.ok("corpus", "add", NAME, one)
    assert vectors() == [[]] * CHUNKS and "model pull" not in again.stderr
    assert "made without an embedder" in hybrid.ok("corpus", "query", NAME, "ferry").stdout


def test_words_alone_until_there_is_an_embedder(tacet, embedder, papers):
    assert "searched by words alone" in tacet.ok("corpus", "add", NAME, papers).stderr
    reply = tacet.json("corpus", "query", NAME, "doctor")
    assert (reply["embedding_model"], reply["results"]) == (None, [])
    assert "words alone: there is no embedding model" in reply["notes"][0]
    tacet.ok("model", "add", embedder)
    assert add(tacet, NAME, papers).chunks_embedded == CHUNKS
    assert ask(tacet, NAME, "doctor") == [["clinic.txt"]]


def test_the_config_chooses_the_embedder_and_the_ocr_languages(hybrid, papers):
    hybrid.configure('embedding_model = ""\nocr_languages = "eng+nosuch"')
    hybrid.fails(2, "tesseract-ocr-nosuch", "corpus", "add", NAME, papers)
    assert add(hybrid, NAME, papers, "--ocr-languages", "eng").row["embedding_model"] is None


def test_an_unfit_embedder_changes_nothing(hybrid, toy, papers):
    add(hybrid, NAME, papers)
    hybrid.ok("model", "add", toy)
    for wanted, message in (("toy", "is not an embedding model"), ("nosuch", "embedding model: ")):
        hybrid.fails(2, message, "corpus", "add", NAME, papers, "--embedder", wanted)
    assert ask(hybrid, NAME, "doctor") == [["clinic.txt"]]


def test_what_is_not_read_is_named_and_the_rest_goes_in(ordinary, papers):
    image = stream(
        b"\x80" * 4,
        "/Subtype /Image /Width 2 /Height 2 /ColorSpace /DeviceGray /BitsPerComponent 8",
    )
    pages = at(72, 700, "A typed cover sheet."), "600 0 0 780 0 0 cm /I Do"
    mixed = pdf(*pages, objects=[image], resources="/XObject << /I 4 0 R >>")
    write(papers, {"blob.bin": BINARY, "mixed.pdf": mixed, "shut.txt": "x", ".hidden/a.txt": "x"})
    (papers / "shut.txt").chmod(0)
    (papers / "loop").symlink_to(papers)
    os.mkfifo(papers / "fifo")
    made = add(ordinary, NAME, papers, papers.parent / "absent", "--no-ocr")
    assert sorted(line.split("/")[-1] for line in made.report["warnings"]) == [
        "absent: missing",
        "blob.bin: not text, PDF, DOCX, PNG, JPEG or TIFF",
        "fifo: not a regular file",
        "loop: a link to a folder, which is not followed",
        "mixed.pdf: Not read: page 2 (needs OCR, which is off).",
        "shut.txt: cannot be opened: Permission denied",
    ]
    counts = [made.report[f"files_{key}"] for key in ("ingested", "failed", "read_in_part")]
    assert counts == [len(PAPERS) + 1, 4, 1] and made.row["ocr_backend"] is None
    said = ordinary.ok("corpus", "query", NAME, "ferry").stdout
    assert "Not read, or only in part: papers/blob.bin, papers/fifo, papers/loop and 2 more" in said
    ordinary.fails(1, "that file was not read: not text", "corpus", "text", NAME, "blob.bin")


def test_a_file_that_can_no_longer_be_read_keeps_its_text(tacet, papers):
    add(tacet, NAME, papers)
    write(papers, {"wrenfield-lease.md": BINARY})
    assert "its earlier text stays" in tacet.ok("corpus", "add", NAME, papers).stdout
    assert LEASE in tacet.ok("corpus", "text", NAME, "wrenfield-lease.md").stdout


def test_a_mistyped_folder_is_missing_and_not_its_parent(tacet, papers):
    for _ in range(2):
        result = tacet.fails(1, "none of the files", "corpus", "add", NAME, "typo/", cwd=papers)
        assert result.stdout == f"{papers}/typo: missing\n" and not corpora.files(tacet, NAME)


def test_the_state_folder_is_passed_over(tacet, tmp_path):
    write(tmp_path, {"note.txt": "A note."})
    add(tacet, NAME, tmp_path)
    assert corpora.files(tacet, NAME) == {"note.txt": "read"}


def test_files_that_are_gone_from_the_disk_can_be_removed(tacet, papers):
    add(tacet, NAME, papers)
    shutil.rmtree(papers)
    said = tacet.ok("corpus", "remove", NAME, "papers/decisions/", cwd=papers.parent).stderr
    assert "Removed 2 files" in said
    tacet.ok("corpus", "remove", NAME, papers)
    assert "The corpus holds no text" in tacet.ok("corpus", "query", NAME, "ferry").stdout


def test_names_with_odd_bytes_stay_inert(tacet, tmp_path):
    folder = write(tmp_path / "odd", {"a\nb\x1b[2J\t\udcff.txt": "Herons nest in colonies."})
    add(tacet, NAME, folder)
    assert ask(tacet, NAME, "herons") == [["a\nb\x1b[2J\t\ufffd.txt"]]
    assert len(tacet.ok("corpus", "list", NAME).stdout.splitlines()) == 2
    assert "[1] odd/a b [2J \ufffd.txt" in tacet.ok("corpus", "query", NAME, "herons").stdout


def test_a_logs_colour_codes_are_not_part_of_its_words(tacet):
    add(
        tacet, NAME, "/dev/stdin", input="The build \x1b[1;31mfailed\x1b[0m\x1b[K at [2m] past nine"
    )
    (hit,) = tacet.json("corpus", "query", NAME, "failed")["results"]
    assert hit["text"] == "The build failed at [2m] past nine"


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_each_piped_document_is_a_file_of_its_own(who, request):
    tacet = request.getfixturevalue(who)
    counts = [
        add(tacet, NAME, "/dev/stdin", input=text).files_read for text in (LEASE, "Bees", LEASE)
    ]
    assert counts == [1, 1, 0] and len(corpora.files(tacet, NAME)) == 2
    ((name,),) = ask(tacet, NAME, "tenant")
    assert tacet.ok("corpus", "text", NAME, name).stdout == LEASE + "\n"
    assert "no text" in tacet.fails(1, "none of", "corpus", "add", NAME, "/dev/stdin").stdout


def test_a_named_pipe_is_waited_for_until_ctrl_c(tacet, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with tacet.start("corpus", "add", NAME, pipe) as process:
        pipe.write_bytes(PAPERS["minutes.pdf"])
        assert process.wait(60) == 0
    with tacet.start("corpus", "add", NAME, pipe) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert tacet.json("corpus", "query", NAME, "ferry")["results"][0]["page_number"] == 2


def test_a_pipe_has_a_limit(tacet):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        adding = ("corpus", "add", NAME, "/dev/stdin")
        tacet.fails(
            2, "larger than the limit of 256 MiB", *adding, stdin=endless.stdout, input=None
        )
        endless.kill()


def test_guards(tacet, papers, tmp_path):
    write(papers, {"old/garden.txt": "Mow weekly."})
    id = add(tacet, NAME, papers).id
    (tmp_path / "empty").mkdir()
    for code, message, *args in (
        (2, "name is UTF-8 text of 1 to 256 bytes", "add", " ", papers),
        (2, "name is UTF-8 text", "add", "x" * 257, papers),
        (2, "name is UTF-8 text", "add", "\udcff", papers),
        (2, "a path is empty", "add", NAME, ""),
        (2, "there are no files to read", "add", NAME, tmp_path / "empty"),
        (2, "--retain-for must be like", "add", NAME, papers, "--retain-for", "soon"),
        (2, "the query is empty", "query", NAME, " "),
        (2, "is not UTF-8 text", "query", NAME, "\udcff"),
        (2, "--top-k", "query", NAME, "x", "--top-k", 0),
        (2, "--top-k", "query", NAME, "x", "--top-k", 1001),
        (2, "no corpus has that name", "query", "other", "x"),
        (2, "no corpus has that name", "remove", "other", "x"),
        (2, "no corpus has that name", "cleanup", id[:3]),
        (2, "has no such file", "remove", NAME, "arden.txt"),
        (2, "has no such file", "remove", NAME, ""),
        (2, "has no such file", "text", NAME, papers),
        (2, "2 files of the corpus have that name", "remove", NAME, "garden.txt"),
        (1, "no text was read from page 3", "text", NAME, "minutes.pdf", "--page", 3),
    ):
        tacet.fails(code, message, "corpus", *args)
    (row,) = corpora.rows(tacet).values()
    assert (row["source_count"], row["lifecycle"]["state"]) == (len(PAPERS) + 1, "ready")


def test_a_short_name_is_not_taken_for_an_id(tacet, papers):
    first = add(tacet, NAME, papers).id
    assert add(tacet, first[:4], papers).id != first
    assert add(tacet, first[:8], papers).id == first


def test_states(tacet, papers):
    write(papers, {"blob.bin": BINARY})
    for path in ("blob.bin", "absent"):
        failed = tacet.fails(1, "none of the files", "corpus", "add", NAME, papers / path, "--json")
        row = json.loads(failed.stdout)["corpus"]
        assert row["lifecycle"]["state"] == "ingestion_failed"
    with tacet.start("corpus", "add", NAME, "/dev/stdin") as process:
        wait_for(lambda: corpora.state(tacet, row["corpus_id"]) == "building")
        tacet.fails(1, "in use by another process", "corpus", "add", NAME, papers)
        assert "1 read" in process.communicate(LEASE, 60)[0]
    tacet.ok("corpus", "cleanup", NAME)
    states = [r["state"] for r in vaults.ledger(tacet) if "state" in r and "corpus" in r]
    assert states == [
        *["building", "ingestion_failed"] * 2,
        "building",
        "ready",
        "cleanup_succeeded",
    ]


def test_progress_shows_on_a_terminal(tacet, papers):
    with Terminal(tacet, "corpus", "add", NAME, papers) as terminal:
        assert "Looking" in terminal.expect("6 read, 0 unchanged")
        terminal.expect("privacy verified")
