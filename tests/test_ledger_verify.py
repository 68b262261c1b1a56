"""What `log verify` catches, and what it says that it proved."""

import json
import random

import pytest

from ledgers import Ledger, canonical, chained, digest, entry, script


@pytest.fixture(scope="module")
def real(tmp_path_factory, toy):
    return Ledger(tmp_path_factory.mktemp("home")).hold_sessions(toy)


@pytest.fixture
def ledger(real, tmp_path):
    return real.copy(tmp_path / "copy")


def changed(lines, at):
    return [*lines[:at], lines[at].replace(b'"time_ms":', b'"time_ms":1'), *lines[at + 1 :]]


def removed(lines, at):
    return lines[:at] + lines[at + 1 :]


def swapped(lines, at):
    other = min(at + 1, len(lines) - 1)
    return [*lines[:at], lines[other], lines[at], *lines[other + 1 :]] if other > at else None


def added(lines, at):
    return [*lines[:at], lines[at - 1], *lines[at:]]


@pytest.mark.parametrize("alter", [changed, removed, swapped, added])
def test_any_altered_record_is_named(real, ledger, alter):
    for at in range(len(real.lines())):
        if lines := alter(real.lines(), at):
            ledger.write(lines)
            assert ledger.refused(" is ") == at + 1


@pytest.mark.parametrize("alter", [changed, removed, swapped, added])
def test_it_is_named_when_the_chain_was_made_again_too(tmp_path, alter):
    ledger = Ledger(tmp_path).add(7)
    original = ledger.lines()
    assert chained(ledger.records()) == original
    for at in range(7):
        if lines := alter(original, at):
            ledger.write(chained(map(json.loads, lines)))
            assert ledger.refused("its checkpoint signs") == at + 1


def test_threads_blame_the_first_bad_record(real, tmp_path):
    ledger = Ledger(tmp_path).grow(real, 1500)
    lines = ledger.lines()
    middle = ledger.file.read_bytes()[: ledger.file.stat().st_size // 2].count(b"\n")
    assert ledger.verify("--strict")["records"] == 1500
    for at in (*range(middle - 2, middle + 3), 1499):
        ledger.write(changed(changed(lines, 1499), at))
        assert ledger.refused("record_hash") == at + 1
        ledger.write(removed(lines, at))
        assert ledger.refused(" is ") == at + 1


@pytest.mark.parametrize(
    "old, new, message",
    [
        (b"\n", b"\r\n", "its line ending was changed to CRLF"),
        (b',"v":1', b', "v":1', "not in canonical form"),
        (b"note", b"\\u006eote", "not in canonical form"),
        (b',"v":1', b',"v":1,"v":1', "repeated or out of order"),
        (b',"v":1', b',"type":"x","v":1', "two keys named 'type'"),
        (b',"v":1', b',"v":1.0', "not a 64-bit integer"),
        (b',"v":1', b"", "lacks time_ms or v"),
        (b',"v":1', b',"v":' + b"[" * 99999 + b"]" * 99999, "nested more than 32 deep"),
        (b'"chain_hash":"', b'"chain_hash":"0', "its chain_hash does not follow"),
        (b'"seq":2', b'"seq":' + b"9" * 19, "lacks a valid seq"),
        (b"}", b"", "not JSON"),
    ],
    ids=range(11),
)
def test_a_line_must_be_exactly_canonical(tmp_path, old, new, message):
    ledger = Ledger(tmp_path).add(2)
    first, second = ledger.lines()
    ledger.write([first, second.replace(old, new)])
    assert ledger.refused(message) == 2


def test_a_line_from_another_chain_or_a_later_version(real, ledger):
    records = real.records()
    ledger.write([real.lines()[0], *chained([records[4], *records[1:]])[1:]])
    assert ledger.refused("its prev_hash is not the chain_hash") == 2
    ledger.write(chained([records[0], {**records[1], "v": 2}]))
    assert ledger.refused("format version 2, and this tacet knows only 1") == 2


def snapshot(base, parts, blocks=()):
    skeleton = {"base": base, "parts": parts}
    return entry("snapshot", skeleton=skeleton, skeleton_hash=digest(canonical(list(blocks))))


BLOCKS = [{"hash": "a"}, {"hash": "b" * 2**20}]


@pytest.mark.parametrize(
    "base, parts, message",
    [
        (2, [[0, 1]], "does not match its skeleton_hash"),
        (2, [[1, 2]], "blocks that its base does not have"),
        (2, [[-1, 1]], "blocks that its base does not have"),
        (None, [[0, 1]], "blocks that its base does not have"),
        (2, [["0", 1]], "neither a block nor a range"),
        (2, None, "has no parts"),
        (1, [[0, 1]], "record 1, which is no snapshot"),
        (3, [[0, 1]], "not an earlier one"),
        (2, [[0, 1]] * (2**18 + 1), "larger than the limit of 262144 blocks"),
        (2, [[1, 1]] * 65, "or 64 MiB"),
    ],
)
def test_skeletons_are_recomputed(tmp_path, base, parts, message):
    ledger = Ledger(tmp_path)
    ledger.driver.ok(input=script([entry(), snapshot(None, BLOCKS, BLOCKS), snapshot(base, parts)]))
    assert ledger.refused(message) == 3


def test_a_base_is_found_again_and_later_damage_is_not_blamed_on_its_user(tmp_path):
    ledger, first = Ledger(tmp_path), BLOCKS[:1]
    others = [snapshot(None, [], [])] * 300
    start = [snapshot(None, first, first), snapshot(1, [[0, 1]], first)]
    ledger.driver.ok(input=script([*start, *others, snapshot(2, [[0, 1]] * 2, first * 2)]))
    assert ledger.verify()["records"] == 303
    ledger.write(ledger.lines() + [b"x" * 100 + b"\n"] * 1200)
    assert ledger.refused("not JSON") == 304


def test_it_says_what_it_proved(real, tmp_path):
    count, key, witness = len(real.lines()), real.key(), real.witness(tmp_path / "checkpoint")
    for flags, proved, words in [
        ([], "self_consistent", "by a key that came with it"),
        (["--key", key], "signed_by_pinned_key", f"the pinned key, up to record {count}."),
        (["--key", key, "--checkpoint", witness], "witnessed", f"Witnessed up to record {count} "),
    ]:
        findings, text = real.verify(*flags), real.tacet.ok("log", "verify", *flags).stdout
        assert (findings["proved"], findings["public_key"]) == (proved, key)
        assert words in text and "Never proved" in text


def test_truncation_and_rollback_need_an_earlier_checkpoint(ledger, tmp_path):
    backup, count = ledger.copy(tmp_path / "backup"), len(ledger.lines())
    witness = ["--checkpoint", ledger.add(3).witness(tmp_path / "checkpoint")]
    assert ledger.add(2).verify(*witness)["witnessed_records"] == count + 3
    assert backup.verify("--strict", "--key", ledger.key())["valid"]
    assert backup.refused("truncated or rolled back", *witness) == count + 1
    assert backup.add(5).refused("rolled back and continued", *witness) is None

    ledger.write(ledger.lines()[:2])
    assert ledger.refused("its checkpoint signs") == 3
    ledger.forget("checkpoint")
    assert ledger.verify()["unsigned_tail"] == 2
    assert ledger.refused("the given checkpoint signs", *witness) == 3
    ledger.forget("records.jsonl")
    assert ledger.refused("truncated", *witness) == 1


def test_signing_again_with_another_key(real, ledger, tmp_path):
    key, witness = real.key(), real.witness(tmp_path / "checkpoint")
    ledger.write(chained(real.records()[:4]))
    ledger.forget("checkpoint", "signing-key", "public-key", "tree")
    ledger.refused("has no checkpoint, so nothing in it is signed", "--key", key)
    assert ledger.add().verify("--strict")["public_key"] != key
    ledger.refused(f"not signed by the key {key.split('+')[0]}", "--key", key)
    ledger.refused("the given checkpoint: it is not signed by the key", "--checkpoint", witness)


def test_an_unsigned_tail_is_reported_and_fails_strict(ledger):
    count = len(ledger.lines())
    ledger.write(chained(ledger.records() + ledger.records()[:1] * 2))
    assert ledger.verify()["unsigned_tail"] == 2
    told = ledger.tacet.ok("log", "verify").stdout
    assert f"Unsigned tail: records {count + 1} to {count + 2}." in told
    assert ledger.refused("is not signed", "--strict") == count + 1
    ledger.tacet.ok("log", "checkpoint")
    assert ledger.verify("--strict")["signed_records"] == count + 2


@pytest.mark.parametrize("mark, ending", [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", " \r\n")])
def test_files_as_editors_save_them(real, tmp_path, mark, ending):
    for name, command in {"key": ["key"], "note": ["checkpoint"], "bundle": ["prove", 1]}.items():
        text = real.tacet.ok("log", *command).stdout
        (tmp_path / name).write_text(mark + (text + "\n").replace("\n", ending), newline="")
    trust = ["--key", tmp_path / "key", "--checkpoint", tmp_path / "note"]
    for subject in (real.folder, tmp_path / "bundle"):
        assert real.verify(subject, *trust)["proved"] == "witnessed"


def test_other_signatures_on_a_checkpoint_are_passed_over(real, tmp_path):
    path = real.witness(tmp_path / "checkpoint")
    signed = path.read_text()
    path.write_text(signed.replace("\n\n", f"\n\n— a.witness {'A' * 104}\n"))
    assert real.verify("--checkpoint", path)["proved"] == "witnessed"
    path.write_text(signed + "Approved by the auditor\n")
    real.refused("a line that is not a signature", "--checkpoint", path)


def test_wrong_operands_are_explained(real, tacet, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "large").write_bytes(b"x" * (2**16 + 1))
    for code, message, *args in [
        (2, "cannot open", tmp_path / "missing"),
        (1, "holds no records", tmp_path),
        (1, "name the folder that it is in", real.file),
        (2, "it is not a public key", "--key", real.folder / "signing-key"),
        (2, "larger than the limit of 64 KiB", "--key", tmp_path / "large"),
        (2, "larger than the limit of 64 KiB", "--checkpoint", tmp_path / "large"),
        (2, "is empty", "--checkpoint", tmp_path / "empty"),
        (1, "it is not a checkpoint", real.folder, "--checkpoint", real.folder / "public-key"),
    ]:
        assert "PRIVATE" not in tacet.fails(code, message, "log", "verify", *args).stderr
    assert tacet.json("log", "verify")["records"] == 0 and not tacet.home.exists()


def mutate(chance, text):
    at, length = chance.randrange(len(text)), chance.choice([1, 1, 2, 9, 70])
    piece = chance.choice([b'"', b"\\", b"\0", b"\xff", b"{", b"[", b"-", b"9" * 30, b"+", b"\n"])
    return chance.choice(
        [
            text[:at] + bytes([text[at] ^ 1 << chance.randrange(8)]) + text[at + 1 :],
            text[:at] + text[at + length :],
            text[:at] + piece + text[at:],
            text[: at + length] + text[at:],
            text[:at],
        ]
    )


def meaning(name, text):
    """What is left when the white space that readers pass over is taken out."""
    if name == "records.jsonl":
        return text
    if name != "bundle":
        return [line.strip() for line in text.strip().split(b"\n")]
    try:
        bundle = json.loads(text)
        texts = [meaning("", bundle.pop(key).encode()) for key in ("public_key", "checkpoint")]
        return bundle, texts
    except (ValueError, LookupError):
        return None


@pytest.mark.parametrize("name", ["records.jsonl", "checkpoint", "public-key", "bundle"])
def test_mutations_never_crash_and_never_verify(ledger, name):
    chance, path = random.Random(name), ledger.folder / name
    last_call = ledger.records("snapshot")[-1]["seq"]
    ledger.tacet.ok("log", "prove", last_call, "--output", ledger.folder / "bundle")
    original = path.read_bytes()
    for _ in range(80):
        path.write_bytes(mutant := mutate(chance, original))
        result = ledger.tacet("log", "verify", "--strict", *[path] * (name == "bundle"))
        assert result.returncode == (meaning(name, mutant) != meaning(name, original)), mutant
        if name == "records.jsonl":
            reader = chance.choice(["log show", "context list", "context diff", "context health"])
            assert ledger.tacet(*reader.split()).returncode in (0, 1, 2), mutant
