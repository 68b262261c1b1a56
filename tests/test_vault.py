"""What the vault writes, what erasure leaves, and damaged files."""

import json
import os
import re
import shutil
import stat

import pytest
from nacl.exceptions import CryptoError

import vault_reader
import vaults
from harness import ROOT, Tacet
from processes import Terminal
from toy_model import ANSWER
from vaults import PERSISTENT, SECRET, entry_of, flip, is_stored, keep, key_of, log_of, prompts

CONTENT = "Quillon|witness|spoken|Discreet"
FRAME = 48 + 256


def cut(path, count):
    os.truncate(path, path.stat().st_size - count)


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_files_are_private_and_hold_no_content_in_clear(who, toy, request):
    tacet = request.getfixturevalue(who)
    ids = [keep(tacet, toy, "--system", "Discreet always", umask=0) for _ in range(2)]
    tacet.ok("chat", "--resume", ids[0], input=SECRET, umask=0)
    tacet.ok("session", "cleanup", ids[1], umask=0)
    for path in tacet.home.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    for name, data in vaults.files(tacet.home).items():
        assert not re.search(CONTENT.encode(), name.encode() + data), name
    assert len(set(re.findall(CONTENT, tacet.ok("session", "show", ids[0], "--json").stdout))) == 4


@pytest.mark.traced
def test_no_write_holds_content_but_to_standard_output(tacet, toy, tmp_path):
    calls = "/^(p?writev?[0-9]*|sendfile|splice|copy_file_range)$"
    trace = ["strace", "-fyA", "-s1000000", f"-etrace={calls}", "-o", tmp_path / "trace"]
    id = keep(tacet, toy, "--system", "Discreet always", prefix=trace)
    for command in (["chat", "--resume"], ["session", "show"], ["session", "cleanup"]):
        tacet.ok(*command, id, input=SECRET, prefix=trace)
    writes = (tmp_path / "trace").read_text().splitlines()
    holding = [line for line in writes if re.search(CONTENT, line)]
    assert len(holding) == 3 and all("write(1<pipe:" in line for line in holding)
    assert sum(f"{id}/log>" in line for line in writes) == 5


def test_after_a_cleanup_an_earlier_copy_no_longer_opens(tacet, toy, tmp_path):
    id, other = keep(tacet, toy), keep(tacet, toy)
    shutil.copytree(tacet.home / "vault", tmp_path / "backup")
    ciphertext = log_of(tacet, id).read_bytes()

    def restored(name):
        shutil.copytree(tmp_path / "backup", tmp_path / name / "vault")
        shutil.copytree(tacet.home / "keys", tmp_path / name / "keys")
        return Tacet(tmp_path / name)

    assert prompts(restored("control"), id) == [SECRET]
    with key_of(tacet, id).open("rb") as key, log_of(tacet, id).open("rb") as log:
        tacet.ok("session", "cleanup", id)
        assert set(key.read()) == set(log.read()) == {0}
    after = restored("after")
    assert not after.fails(1, "was cleaned up", "session", "show", id).stdout
    assert prompts(after, other) == [SECRET]
    assert {path.name for path in (tacet.home / "keys").iterdir()} == {"master", other}
    remaining = vault_reader.log_key(tacet.home, vault_reader.master_key(tacet.home), other)
    with pytest.raises(CryptoError):
        next(vault_reader.records(ciphertext, remaining))


def test_an_overwrite_that_does_not_happen_is_noticed(tacet, toy):
    id = keep(tacet, toy)
    key = key_of(tacet, id)
    deaf = [*vaults.injecting(f"write:retval={key.stat().st_size}"), "-P", key]
    tacet.fails(1, "did not read back as zero", "session", "cleanup", id, prefix=deaf)
    pretend = [*vaults.injecting("rmdir,unlink:retval=0"), "-P", key]
    tacet.fails(1, "is still there", "session", "cleanup", id, prefix=pretend)


def test_a_cleanup_follows_no_link(tacet, toy, tmp_path):
    id = keep(tacet, toy)
    (tmp_path / "mine").write_text("untouched")
    log_of(tacet, id).with_name("link").symlink_to(tmp_path / "mine")
    tacet.ok("session", "cleanup", id)
    assert (tmp_path / "mine").read_text() == "untouched" and not is_stored(tacet, id)


def test_a_reader_written_from_the_docs_opens_a_session(tacet, toy, tmp_path):
    asked = ["é 𝄞", "long " * 200 + "end"]
    id = keep(tacet, toy, "--system", "Be brief", prompts=asked)
    settings, *turns = vault_reader.transcript(tacet.home, id)
    assert settings == {"format": 1, "model": str(toy), "system": "Be brief"}
    assert [(turn["user"], turn["assistant"]) for turn in turns] == [(q, ANSWER) for q in asked]
    (tmp_path / "words").write_text("café au lait\n")
    tacet.ok("vault", "passphrase", "--file", tmp_path / "words")
    assert vault_reader.transcript(tacet.home, id, "café au lait") == [settings, *turns]
    with pytest.raises(CryptoError):
        vault_reader.transcript(tacet.home, id)


def test_a_format_1_vault_still_opens(tacet, toy, tmp_path):
    shutil.copytree(ROOT / "tests/fixtures/vault-1", tacet.home)
    (tmp_path / "words").write_text("format one")
    env = {"TACET_PASSPHRASE_FILE": str(tmp_path / "words")}
    destroyed, kept = vaults.rows(tacet)
    assert vaults.lifecycle(tacet, destroyed)["state"] == "cleanup_succeeded"
    assert tacet.json("session", "report", kept)["verdict"] == "partial"
    tacet.ok("chat", "--resume", kept, "--model", toy, input="Still there?", env=env)
    shown = tacet.json("session", "show", kept, env=env)
    assert [turn["user"] for turn in shown["turns"]] == ["Grüße", "Second turn", "Still there?"]
    assert shown["system"] == "Be brief"
    assert "DELETION RECEIPT" in tacet.ok("session", "cleanup", kept).stdout


@pytest.mark.parametrize(
    "file, damage, message",
    [
        (log_of, lambda p: flip(p, 0), "log is damaged"),
        (log_of, lambda p: flip(p, 9), "log is damaged"),
        (log_of, lambda p: flip(p, 100), "does not open with its key at byte 8"),
        (log_of, lambda p: p.write_bytes(b""), "log is damaged: it is empty"),
        (log_of, lambda p: p.write_bytes(p.read_bytes() + p.read_bytes()[-FRAME:]), "at byte 616"),
        (key_of, lambda p: flip(p, 8), "is damaged"),
        (key_of, lambda p: flip(p, 60), "is damaged"),
        (key_of, lambda p: cut(p, 1), "is damaged"),
        (key_of, lambda p: p.write_bytes(b""), "is damaged"),
        (entry_of, lambda p: cut(p, 9), "is damaged: it is not JSON"),
        (entry_of, lambda p: p.write_text("[]"), "remove it to have its object destroyed"),
        (entry_of, lambda p: p.write_text(p.read_text().replace("completed", "")), "state must be"),
        (entry_of, lambda p: p.write_text('{"format": 2}'), "written by a later tacet"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_lost(tacet, toy, file, damage, message):
    id, other = keep(tacet, toy), keep(tacet, toy)
    path = file(tacet, id)
    sound = path.read_bytes()
    damage(path)
    for command in (["session", "show"], ["chat", "--resume"]):
        assert str(path) in tacet.fails(1, message, *command, id).stderr
    assert prompts(tacet, other) == prompts(tacet, keep(tacet, toy)) == [SECRET]
    path.write_bytes(sound)
    assert prompts(tacet, id) == [SECRET]


def test_a_damaged_session_can_be_destroyed(tacet, toy):
    by_command, by_removal = keep(tacet, toy), keep(tacet, toy)
    flip(key_of(tacet, by_command), 60)
    tacet.ok("session", "cleanup", by_command)
    entry_of(tacet, by_removal).unlink()
    assert "was not in the registry, and was removed" in tacet.ok("session", "reconcile").stdout
    assert not is_stored(tacet, by_command) and not is_stored(tacet, by_removal)
    assert vaults.ledger(tacet)[-1]["type"] == "orphan_removed"
    assert [path.stem for path in tacet.home.glob("vault/reports/*")] == [by_command]


def test_files_restored_after_a_cleanup_are_destroyed_again(tacet, toy, tmp_path):
    id = keep(tacet, toy)
    folders = [key_of(tacet, id).parent, log_of(tacet, id).parent]
    copies = [shutil.copytree(folder, tmp_path / folder.parent.name) for folder in folders]
    tacet.ok("session", "cleanup", id)
    for copy, folder in zip(copies, folders, strict=True):
        copy.rename(folder)
    tacet.fails(1, "was cleaned up", "session", "show", id)
    assert not is_stored(tacet, id) and tacet.json("session", "report", id)["cleanup"]["successful"]


@pytest.mark.parametrize(
    "damage, message",
    [
        *((lambda p, at=at: flip(p, at), "master is damaged") for at in (0, 11, 16, 40, 100, -1)),
        (lambda p: p.unlink(), "Restore it, or start again with 'tacet vault erase'"),
    ],
)
def test_a_damaged_master_key_destroys_nothing(tacet, toy, damage, message):
    id = keep(tacet, toy)
    master = tacet.home / "keys/master"
    sound = master.read_bytes()
    damage(master)
    tacet.fails(1, message, "session", "show", id)
    refused = tacet.fails(1, message, "run", "--model", toy, *PERSISTENT, input=SECRET)
    assert "no content stored" in refused.stderr
    assert tacet.ok("run", "--model", toy, input=SECRET).stdout == ANSWER + "\n"
    master.write_bytes(sound)
    assert prompts(tacet, id) == [SECRET]


def test_an_older_master_key_destroys_nothing(tacet, toy):
    id = keep(tacet, toy)
    master = tacet.home / "keys/master"
    older = master.read_bytes()
    tacet.ok("vault", "passphrase", "--remove")
    newer = master.read_bytes()
    master.write_bytes(older)
    tacet.fails(1, "belongs to another master key", "session", "show", id)
    master.write_bytes(newer)
    assert prompts(tacet, id) == [SECRET]


def test_the_turns_before_a_damaged_one_are_shown(tacet, toy):
    id = keep(tacet, toy, prompts=["one", "two"])
    flip(log_of(tacet, id), -1)
    assert tacet.fails(1, "it is damaged", "session", "show", id).stdout == f"> one\n{ANSWER}\n\n"


@pytest.mark.parametrize("lost, zeros", [(1, 0), (FRAME - 5, 0), (FRAME, FRAME)])
def test_an_unfinished_last_record_is_dropped(tacet, toy, lost, zeros):
    id = keep(tacet, toy, prompts=["one", "two"])
    cut(log_of(tacet, id), lost)
    cut(log_of(tacet, id), -zeros)
    tacet.ok("chat", "--resume", id, input="three")
    assert prompts(tacet, id) == ["one", "three"]


@pytest.mark.parametrize("text, message", [("{", "is not JSON"), ("[]", "is damaged")])
def test_a_damaged_report_stops_nothing_else(tacet, toy, text, message):
    id = keep(tacet, toy)
    (tacet.home / f"vault/reports/{id}.json").write_text(text)
    tacet.fails(1, message, "session", "report", id)
    assert prompts(tacet, id) == [SECRET]
    assert tacet.json("session", "cleanup", id)["lifecycle_state"] == "cleanup_succeeded"


def test_a_chat_does_not_write_over_an_entry_that_it_cannot_read(tacet, toy):
    with vaults.open_chat(tacet, "--model", toy, *PERSISTENT) as chat:
        (id,) = vaults.rows(tacet)
        vaults.amend_entry(tacet, id, unheard_of=1)
        assert "unknown key 'unheard_of'" in chat.communicate("", 60)[1]
    assert json.loads(entry_of(tacet, id).read_text())["object"]["unheard_of"] == 1


def test_no_receipt_is_given_until_the_ledger_has_the_deletion(tacet, toy):
    id = keep(tacet, toy)
    full = [*vaults.injecting("write:error=ENOSPC"), "-P", tacet.home / "ledger/records.jsonl"]
    for _ in range(2):
        tacet.fails(1, "destroyed, but that is not recorded", "session", "cleanup", id, prefix=full)
        assert not is_stored(tacet, id) and not list(tacet.home.glob("receipts/*"))
    assert "DELETION RECEIPT" in tacet.ok("session", "cleanup", id).stdout


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_erasing_keeps_the_ledger(who, toy, request):
    tacet = request.getfixturevalue(who)
    ids = {keep(tacet, toy), keep(tacet, toy)}
    tacet.fails(2, "nothing was destroyed", "vault", "erase", input="y\n")
    assert "its keys and 2 objects. The ledger" in tacet.ok("vault", "erase", "--yes").stderr
    assert {name for name in vaults.files(tacet.home) if "ledger/" not in name} == {"vault/lock"}
    records = vaults.ledger(tacet)
    assert {r["session"] for r in records if r["type"] == "deletion"} == ids
    assert (records[-1]["type"], records[-1]["objects"]) == ("vault_erased", 2)
    tacet.ok("log", "verify", "--strict")
    assert not vaults.rows(tacet) and prompts(tacet, keep(tacet, toy)) == [SECRET]


@pytest.mark.parametrize("damaged", [False, True])
def test_erasing_the_ledger_too_leaves_only_the_config(tacet, toy, tmp_path, damaged):
    tacet.configure("max_tokens = 50")
    (tmp_path / "disk").mkdir()
    (tacet.home / "ledger").symlink_to(tmp_path / "disk")
    id = keep(tacet, toy)
    tacet.ok("session", "cleanup", keep(tacet, toy))
    tacet.ok("validate", "--model", toy, "--rounds", 1)
    if damaged:
        for path in (entry_of(tacet, id), tacet.home / "keys/master"):
            path.write_text("rubbish")
        flip(tacet.home / "ledger/records.jsonl", -9)
    tacet.ok("vault", "erase", "--yes", "--ledger")
    assert set(vaults.files(tmp_path)) == {"home/config.toml", "home/vault/lock"}
    assert prompts(tacet, keep(tacet, toy)) == [SECRET]
    tacet.ok("log", "verify", "--strict")


def test_a_damaged_ledger_does_not_keep_content_alive(tacet, toy):
    id = keep(tacet, toy)
    flip(tacet.home / "ledger/records.jsonl", -9)
    tacet.fails(1, "the vault was destroyed, but that is not recorded", "vault", "erase", "--yes")
    assert not is_stored(tacet, id)


@pytest.mark.parametrize("answer, code", [("", 2), ("no", 2), ("y", 0)])
def test_erasing_asks_first(tacet, toy, answer, code):
    id = keep(tacet, toy)
    with Terminal(tacet, "vault", "erase") as terminal:
        terminal.expect("[y/N]")
        terminal.type(answer + "\r")
        assert terminal.process.wait(60) == code
    assert is_stored(tacet, id) == bool(code)
