"""Bundles, receipts, and `log show`."""

import copy
import json
import shutil
from pathlib import Path

import pytest

from ledgers import Ledger, chained, entry, script


@pytest.fixture(scope="module")
def real(tmp_path_factory, toy):
    return Ledger(tmp_path_factory.mktemp("home")).hold_sessions(toy)


def proved(ledger, *args):
    bundle = ledger.tacet.json("log", "prove", *args)
    return [json.loads(proof["line"])["seq"] for proof in bundle["records"]]


def test_records_are_chosen_by_seq_range_or_id(real):
    session = [r["seq"] for r in real.records() if r["session"] == real.session]
    calls = [r["seq"] for r in real.records("snapshot") if r["session"] == real.session]
    assert proved(real, 4, "1..3", 1) == [1, 2, 3, 4]
    assert proved(real, real.session[:8].upper()) == session
    assert proved(real, calls[-1]) == calls
    for operand, message in [
        (0, "no record 0"),
        ("1..999", "no record 999"),
        ("3..2", "the end of a range"),
        ("nobody", "no session or corpus with that id"),
    ]:
        real.tacet.fails(2, message, "log", "prove", operand)


def test_a_receipt_and_a_copy_verify_elsewhere_and_write_nothing(real, ordinary):
    shutil.copytree(real.folder, ordinary.home / "copy")
    shutil.copy(real.receipt, ordinary.home / "receipt")
    files = sorted(ordinary.home.rglob("*"))
    for path in files:
        path.chmod(0o555)
    told = ordinary.ok("log", "verify", ordinary.home / "receipt", "--key", real.key()).stdout
    page = Path(f"{real.receipt}.txt").read_text()
    assert told.startswith(page) and f"Destroyed     session {real.session}" in page
    assert real.records("deletion")[0]["chain_hash"] in page and "pinned key" in told
    assert ordinary.json("log", "verify", ordinary.home / "copy")["records"] == len(real.lines())
    assert sorted(ordinary.home.rglob("*")) == files
    (ordinary.home / "copy").chmod(0o755)


def test_a_tampered_receipt_prints_no_page(real, tacet, tmp_path):
    text = Path(real.receipt).read_text()
    (tmp_path / "receipt").write_text(text.replace(real.session, real.records()[0]["session"]))
    result = tacet.fails(1, "does not match its record_hash", "log", "verify", tmp_path / "receipt")
    assert result.stdout == ""


def test_a_tampered_bundle_is_refused(real, tmp_path):
    auditor, path = Ledger(tmp_path / "auditor"), tmp_path / "bundle"
    last_call = real.records("snapshot")[-1]["seq"]
    good = real.tacet.json("log", "prove", 1, last_call)
    forged = chained([{**real.records()[0], "model": "another"}])[0].decode().strip()
    other = Ledger(tmp_path / "other").add().tacet.json("log", "prove", 1)
    for alter, message in [
        (lambda b: b["records"][0].update(line=forged), "record 1 is bad: its path does not lead"),
        (lambda b: b["records"][0]["path"].pop(), "its path does not lead"),
        (lambda b: b["records"][0]["path"].append("x"), "its path does not lead"),
        (lambda b: b["records"][0]["path"].extend(["0" * 64] * 99), "its path does not lead"),
        (lambda b: b["records"].append(b["records"][0]), "repeated or out of order"),
        (lambda b: b["records"].pop(1), "which its skeleton copies from"),
        (lambda b: b["records"].clear(), "holds no records"),
        (lambda b: b.update(format=2), "not a bundle of format 1"),
        (lambda b: b.update(other), "not signed by the key"),
        (
            lambda b: b.update(checkpoint=b["checkpoint"].replace("\n", "\n1", 1)),
            "its signature is not valid",
        ),
    ]:
        alter(bundle := copy.deepcopy(good))
        path.write_text(json.dumps(bundle))
        auditor.refused(message, path, "--key", real.folder / "public-key")


def test_proving_against_an_earlier_checkpoint(tmp_path):
    ledger, bundle = Ledger(tmp_path / "home").add(5), tmp_path / "bundle"
    fork = ledger.copy(tmp_path / "fork").add(2).witness(tmp_path / "forked")
    witness = ["--checkpoint", ledger.witness(tmp_path / "checkpoint")]
    ledger.add(4).tacet.ok("log", "prove", 2, "--output", bundle)
    ledger.refused("leads to another checkpoint", bundle, *witness)
    ledger.tacet.ok("log", "prove", 2, "--output", bundle, *witness)
    assert ledger.verify(bundle, *witness)["witnessed_records"] == 5
    ledger.tacet.fails(1, "record 6 is later than that checkpoint", "log", "prove", 6, *witness)
    ledger.tacet.fails(1, "not part of that checkpoint", "log", "prove", 2, "--checkpoint", fork)


def test_a_lost_or_damaged_tree_file_is_made_again(tmp_path):
    ledger = Ledger(tmp_path).add(11)
    tree = ledger.folder / "tree"
    whole = tree.read_bytes()
    for damaged in (b"", whole[:100], bytes(64) + whole[64:]):
        tree.write_bytes(damaged)
        assert proved(ledger, 1) == [1] and tree.read_bytes() == whole


@pytest.mark.unsanitized
def test_a_bundle_has_a_limit_at_both_ends(tmp_path):
    ledger = Ledger(tmp_path).add()
    ledger.write(chained([{**ledger.records()[0], "text": "\\" * 7_900_000}] * 9))
    ledger.forget("checkpoint")
    ledger.tacet.fails(1, "would be larger than the limit of 256 MiB", "log", "prove", "1..9")
    with (tmp_path / "bundle").open("wb") as file:
        file.truncate(2**28 + 1)
    ledger.refused("larger than the limit of 256 MiB", tmp_path / "bundle")
    ledger.forget("records.jsonl")


def test_show_prints_the_lines_as_they_are_and_filters_them(real):
    def seqs(*args):
        rows = real.tacet.ok("log", "show", *args).stdout.splitlines()
        return [int(row.split()[0]) for row in rows]

    assert real.tacet.ok("log", "show", "--json").stdout == real.file.read_text()
    assert seqs("--from", 7) == list(range(7, len(real.lines()) + 1))
    calls = [record["seq"] for record in real.records("snapshot")]
    assert seqs("--type", "snapshot") == calls
    assert seqs(real.session[:8], "--type", "snapshot") == calls[1:]


def test_an_empty_ledger_and_an_ambiguous_id(tmp_path):
    ledger = Ledger(tmp_path)
    assert "The ledger is empty." in ledger.tacet.ok("log", "show").stderr
    ledger.tacet.fails(1, "nothing to sign", "log", "checkpoint")
    ledger.driver.ok(input=script(entry(session="abc"), entry(corpus="abd")))
    ledger.tacet.fails(2, "several ids start like that", "log", "show", "ab")
    assert ledger.tacet.json("log", "show", "abd")["seq"] == 2
