"""What a corpus leaves on disk, through changes, crashes and its cleanup."""

import shutil
import signal
import struct

import nacl.exceptions
import pytest
from nacl import secret

import corpora
import vault_reader
import vaults
from corpora import LEASE, NAME, PAPERS, add, ask, write
from documents import pdf
from harness import ROOT, Tacet, wait_for
from processes import Terminal, children
from test_extract_bounds import ENDLESS, FORMS
from test_extract_formats import picture
from vaults import PERSISTENT


def body_of(tacet, id):
    (path,) = (tacet.home / "vault/objects" / id).glob("body-*")
    return path


def keys_of(tacet, id):
    """The log's and the body's."""
    return vault_reader.object_keys(tacet.home, vault_reader.master_key(tacet.home), id)[1:]


def seal(path, key, record):
    padded = record + b"\x80" + bytes(-(len(record) + 1) % 256)
    sealed = secret.Aead(key).encrypt(padded, struct.pack("<Q", 8))
    text, tag = sealed.ciphertext[:-16], sealed.ciphertext[-16:]
    head = struct.pack("<II24s16s", len(text), len(text) ^ 0xFFFFFFFF, sealed.nonce, tag)
    path.write_bytes(b"tacetV1\n" + head + text)


def rewrite_body(tacet, id, change):
    seal(body_of(tacet, id), keys_of(tacet, id)[1], change(vault_reader.body(tacet.home, id)))


def test_no_file_holds_text_or_names_in_clear(hybrid, toy, papers):
    def check():
        for name, data in vaults.files(hybrid.home).items():
            stored = (name.encode() + data).lower()
            assert [word for word in words if word.encode() in stored] == [], name

    words = ["tollgate", "wrenfield", "marchbanks", "postgres", "strange", papers.parent.name]
    write(papers, {"strange.bin": b"\x00\x01\xff"})
    id = add(hybrid, NAME, papers).id
    assert b"Marchbanks" in vault_reader.body(hybrid.home, id)
    hybrid.fails(1, "none of the files", "corpus", "add", "strange", papers / "strange.bin")
    hybrid.fails(2, "no such file", "corpus", "remove", NAME, "strange")
    hybrid.ok("corpus", "query", NAME, "Marchbanks")
    for corpus in (NAME, papers):
        hybrid.ok("run", "--model", toy, *PERSISTENT, "--corpus", corpus, input="Marchbanks?")
    hybrid.ok("corpus", "remove", NAME, "billing.txt")
    check()
    hybrid.ok("corpus", "cleanup", NAME)
    check()


def test_a_removed_file_is_gone_from_the_stored_bytes(hybrid, papers):
    id = add(hybrid, NAME, papers).id
    old = body_of(hybrid, id).read_bytes()
    with body_of(hybrid, id).open("rb") as still_open:
        hybrid.ok("corpus", "remove", NAME, "wrenfield-lease.md")
        assert set(still_open.read()) == {0}
    with pytest.raises(nacl.exceptions.CryptoError):
        next(vault_reader.records(old, keys_of(hybrid, id)[1]))

    (papers / "wrenfield-lease.md").unlink()
    never_had_it = add(hybrid, "other", papers).id
    now = vault_reader.body(hybrid.home, id)
    assert now == vault_reader.body(hybrid.home, never_had_it) and b"Marchbanks" not in now


@pytest.mark.parametrize("how, code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
@pytest.mark.parametrize("embedder_id", ["minilm", "other"])
def test_an_add_that_is_cut_short_loses_nothing(hybrid, embedder, papers, how, code, embedder_id):
    id = add(hybrid, NAME, papers).id
    hybrid.ok("model", "add", shutil.copy(embedder, papers.parent / "other.gguf"))
    write(papers, {"zz-long.txt": "A line that takes its time to embed.\n" * 300_000})
    with hybrid.start("corpus", "add", NAME, papers, "--embedder", embedder_id) as process:
        wait_for(lambda: children(process.pid, "tacet-engine"))
        process.send_signal(how)
        assert process.wait(60) == code
    row = corpora.rows(hybrid)[id]
    assert (row["lifecycle"]["state"], row["embedding_model"]) == ("ready", "minilm")
    assert row["source_count"] == len(PAPERS) and ask(hybrid, NAME, "doctor") == [["clinic.txt"]]


def test_ctrl_c_keeps_the_files_that_were_finished(hybrid, papers):
    write(papers, {"zz-long.txt": "A line that takes its time to embed.\n" * 300_000})
    with Terminal(hybrid, "corpus", "add", NAME, papers) as terminal:
        terminal.expect("Indexing")
        terminal.expect(" 1%")
        terminal.type("\x03")
        terminal.expect("6 read")
        assert terminal.process.wait(60) == 130
    assert len(corpora.files(hybrid, NAME)) == len(PAPERS)


def test_ctrl_c_keeps_the_scans_that_were_read(hybrid, tmp_path):
    write(tmp_path / "in", {"a.png": picture(tmp_path, "-png")[0], "b.pdf": pdf(ENDLESS, **FORMS)})
    with Terminal(hybrid, "corpus", "add", NAME, tmp_path / "in") as terminal:
        terminal.expect(" 50%")
        terminal.type("\x03")
        terminal.expect("1 read")
        assert terminal.process.wait(60) == 130
    assert corpora.files(hybrid, NAME) == {"a.png": "read"}


@pytest.mark.parametrize("fault", ["error=ENOSPC", "signal=KILL"])
@pytest.mark.parametrize("call", ["fdatasync", "rename"])
def test_a_failure_at_each_step_leaves_the_old_corpus_or_the_new(tacet, papers, call, fault):
    id = add(tacet, NAME, papers / "garden.txt").id
    saved, sizes = shutil.copytree(tacet.home, papers.parent / "saved"), set()
    for step in range(1, 40):
        shutil.rmtree(tacet.home)
        shutil.copytree(saved, tacet.home)
        prefix = vaults.injecting(f"{call}:{fault}:when={step}")
        result = tacet("corpus", "add", NAME, papers / "clinic.txt", "--no-ocr", prefix=prefix)
        row, files = corpora.rows(tacet)[id], corpora.files(tacet, NAME)
        assert row["lifecycle"]["state"] == "ready" and files["garden.txt"] == "read"
        assert "clinic.txt" in files or "1 read" not in result.stdout
        sizes.add(len(files))
        if result.returncode == 0:
            break
    assert sizes == {1, 2} and result.returncode == 0


def test_a_first_add_that_cannot_be_stored_says_so(tacet, papers):
    write(papers, {"large.txt": "Many words. " * 20_000})
    prefix = ["sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=100000 "$@"', "-"]
    result = tacet.fails(1, "corpus was not changed", "corpus", "add", NAME, papers, prefix=prefix)
    (row,) = corpora.rows(tacet).values()
    assert (row["lifecycle"]["state"], row["source_count"]) == ("ingestion_failed", 0)
    assert not result.stdout


def test_cleanup_gives_a_receipt_that_verifies_elsewhere(tacet, papers, tmp_path):
    id = add(tacet, NAME, papers).id
    page = tacet.ok("corpus", "cleanup", NAME, "--receipt", tmp_path / "receipt").stdout
    assert (
        "DELETION RECEIPT" in page and "original files" in page and not vaults.is_stored(tacet, id)
    )
    elsewhere = Tacet(tmp_path / "elsewhere")
    assert id in elsewhere.ok("log", "verify", tmp_path / "receipt").stdout
    (tmp_path / "forged").write_text((tmp_path / "receipt").read_text().replace(id[:8], "0" * 8))
    assert elsewhere("log", "verify", tmp_path / "forged").returncode == 1

    report = tacet.json("corpus", "report", id)
    assert (report["name"], report["erasure"]["verdict"]) == (None, "verified")
    assert vaults.ledger(tacet)[report["erasure"]["ledger"]["seq"] - 1]["corpus"] == id
    tacet.fails(2, "no corpus has that name", "corpus", "query", NAME, "ferry")
    tacet.fails(1, "cleaned up", "corpus", "query", id, "ferry")
    assert add(tacet, NAME, papers).id != id


def test_cleanup_names_the_sessions_that_used_it(tacet, toy, papers):
    id = add(tacet, NAME, papers).id
    add(tacet, "other", papers)
    bound, apart = vaults.keep(tacet, toy, "--corpus", NAME), vaults.keep(tacet, toy)
    tacet.ok("chat", "--resume", bound, "--corpus", "other", input="ferry")
    said = tacet.ok("corpus", "cleanup", NAME, start_new_session=True).stderr
    assert bound in said and apart not in said and vaults.is_stored(tacet, bound)
    reply = tacet.json("corpus", "cleanup", id[:8], "--with-sessions")
    assert (reply["quoting_sessions"], reply["quoting_sessions_destroyed"]) == ([bound], True)
    assert not vaults.is_stored(tacet, bound) and vaults.is_stored(tacet, apart)


def test_on_a_terminal_cleanup_offers_to_destroy_them(tacet, toy, papers):
    add(tacet, NAME, papers)
    bound = vaults.keep(tacet, toy, "--corpus", NAME)
    with Terminal(tacet, "corpus", "cleanup", NAME) as terminal:
        terminal.expect("Destroy those sessions too?")
        terminal.type("yes\n")
        terminal.expect("Destroyed them too")
    assert not vaults.is_stored(tacet, bound)


def test_an_expired_corpus_never_opens(tacet, toy, papers):
    made = add(tacet, NAME, papers, "--retain-for", "1h")
    assert made.row["lifecycle"]["retention_deadline"] > made.row["created_at"]
    vaults.expire(tacet, made.id)
    asking = ("run", "--model", toy, "--mode", "air-gapped", "--corpus", made.id, "ferry")
    tacet.fails(1, "expired", *asking)
    assert vaults.is_stored(tacet, made.id)
    tacet.fails(2, "no corpus has that name", "corpus", "text", NAME, "garden.txt")
    life = corpora.rows(tacet)[made.id]["lifecycle"]
    assert life["cleanup_reason"] == "scheduled_retention_expiry"
    assert not vaults.is_stored(tacet, made.id)


def test_a_corpus_without_its_key_is_an_orphan(tacet, papers):
    id = add(tacet, NAME, papers).id
    vaults.key_of(tacet, id).unlink()
    assert tacet.json("corpus", "reconcile")["orphaned"] == 1
    assert corpora.state(tacet, id) == "cleanup_succeeded" and not vaults.is_stored(tacet, id)


def test_the_passphrase(tacet, toy, papers, tmp_path):
    id = add(tacet, NAME, papers).id
    (tmp_path / "words").write_text("four words or more")
    tacet.ok("vault", "passphrase", "--file", tmp_path / "words")
    locked = {"start_new_session": True}
    for args in (["query", id, "ferry"], ["add", NAME, papers], ["list"], ["report", id]):
        assert not tacet.fails(2, "TACET_PASSPHRASE_FILE", "corpus", *args, **locked).stdout
    asking = ("run", "--model", toy, "ferry", "--corpus")
    assert "minutes.pdf" in tacet.ok(*asking, papers, **locked).stdout
    env = {"TACET_PASSPHRASE_FILE": str(tmp_path / "words")}
    assert "minutes.pdf" in tacet.ok(*asking, NAME, env=env).stdout
    tacet.ok("corpus", "cleanup", id[:8], **locked)
    assert not vaults.is_stored(tacet, id)


def put(data, at, value):
    return data[:at] + struct.pack("<I", value) + data[at + 4 :]


def first_file(data):
    return 24 + struct.unpack_from("<Q", data, 8)[0]


def without_vector(data, file):
    """For a file of one page and one chunk."""
    vector = file + 72 + 12 + 28
    return put(data[:vector], file + 20, 0) + data[vector + 384 :]


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda d: put(d, 0, 2), "it has format 2, and this tacet knows only 1"),
        (lambda d: put(d, 16, 1 << 30), "its head is damaged"),
        (lambda d: d[: first_file(d) + 80], "a file: need"),
        (lambda d: put(d, first_file(d) + 80, 1 << 30), "a file's tables point outside it"),
    ],
)
def test_a_body_that_makes_no_sense_is_refused(tacet, papers, change, message):
    id = add(tacet, NAME, papers / "garden.txt").id
    rewrite_body(tacet, id, change)
    tacet.fails(1, f"the corpus does not open: {message}", "corpus", "query", NAME, "apple")
    tacet.ok("corpus", "cleanup", NAME)


def test_vectors_of_another_width_are_refused(hybrid, papers):
    id = add(hybrid, NAME, papers / "garden.txt").id
    rewrite_body(hybrid, id, lambda data: without_vector(data, first_file(data)))
    hybrid.fails(1, "is not the one that made the corpus", "corpus", "query", NAME, "apple")


def test_two_of_one_name_need_an_id(tacet, papers):
    """The HTTP API can make such a pair."""
    add(tacet, NAME, papers)
    id = add(tacet, "other", papers).id
    seal(vaults.log_of(tacet, id), keys_of(tacet, id)[0], NAME.encode())
    tacet.fails(2, "several corpora have that name", "corpus", "cleanup", NAME)
    tacet.ok("corpus", "cleanup", id)
    assert ask(tacet, NAME, "ferry") == [["minutes.pdf"]]


def test_a_damaged_body_is_named_and_kept(tacet, papers):
    id = add(tacet, NAME, papers).id
    vaults.flip(body_of(tacet, id), 100)
    tacet.fails(1, "body-1 does not open with its key", "corpus", "add", NAME, papers)
    vaults.flip(body_of(tacet, id), 100)
    assert LEASE in tacet.ok("corpus", "query", NAME, "tenant").stdout


def test_a_format_1_corpus_still_opens(tacet, papers):
    """Its index has the terms of version 1, so it is made again."""
    shutil.copytree(ROOT / "tests/fixtures/corpus-1", tacet.home)
    said = tacet.ok("corpus", "query", "Format one", "ferry").stdout
    assert "[1] papers/minutes.pdf, page 2" in said and "papers/blob.bin" in said
    assert ask(tacet, "Format one", "IŞIK", "tenants") == [["grüße.txt"], ["lease.md"]]
    assert add(tacet, "Format one", papers / "garden.txt").row["source_count"] == 4
