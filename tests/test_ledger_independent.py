"""Verifiers with none of our code, and a ledger from the first release."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from harness import BUILD, ROOT
from ledgers import Ledger, chained, digest, entry, script

VERIFIERS = ROOT / "tests/verifiers"
FORMAT_1 = ROOT / "tests/fixtures/ledger-format-1"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert bool(done.returncode) == bool(done.stderr)
    return done.stderr or done.stdout


def python(ledger):
    return run(sys.executable, VERIFIERS / "verify.py", ledger.file)


@pytest.fixture(scope="module")
def go():
    program = BUILD / "tests/verify-go"
    offline = {**os.environ, "GO111MODULE": "off", "GOPATH": "/usr/share/gocode"}
    subprocess.run(["go", "build", "-o", program, VERIFIERS / "verify.go"], env=offline, check=True)
    return lambda *args: run(program, *args)


@pytest.fixture(scope="module")
def real(tmp_path_factory, toy):
    return Ledger(tmp_path_factory.mktemp("home")).hold_sessions(toy)


def test_the_reference_hash_is_blake3():
    assert digest("evorule") == "7758f03680f4593e860eb2fc5257cc78d78563d315debde26be7bdb82f18bed4"


def test_they_accept_a_real_ledger_its_checkpoint_and_its_proofs(real, go, tmp_path):
    records, key = real.records(), real.key()
    count = len(records)
    assert any(snapshot["skeleton"]["base"] for snapshot in real.records("snapshot"))
    assert python(real) == f"{count} records, ending in {records[-1]['chain_hash']}\n"
    assert go(key, real.folder / "checkpoint", real.file) == f"{count} records signed\n"
    real.tacet.ok("log", "prove", f"1..{count}", "--output", tmp_path / "all.json")
    assert go(key, tmp_path / "all.json") == f"{count} records proved\n"
    assert go(key, real.receipt) == "1 records proved\n"


def test_they_agree_on_awkward_values_and_on_every_shape_of_tree(go, tmp_path):
    ledger = Ledger(tmp_path)
    text = "".join(map(chr, range(128))) + "é\u2028\uffff😀"
    awkward = {key: [text, -(2**63), 2**64 - 1, {}, [], None] for key in ("z", "\uffff", "😀", "")}
    for size in range(1, 10):
        ledger.driver.ok(input=script(entry(**awkward, u={"b": True, "a": False})))
        ledger.tacet.ok("log", "prove", f"1..{size}", "--output", tmp_path / "bundle")
        assert go(ledger.key(), tmp_path / "bundle") == f"{size} records proved\n"
    assert python(ledger).startswith("9 records") and ledger.verify()["records"] == 9
    assert awkward.items() <= ledger.records()[0].items()


def test_they_reject_what_was_tampered_with(real, go, tmp_path):
    ledger, key, checkpoint = real.copy(tmp_path), real.key(), real.folder / "checkpoint"
    records = real.records()
    ledger.write(line.replace(b'"status":"ok"', b'"status":"no"') for line in real.lines())
    assert python(ledger) == "record 3 is bad: wrong record_hash\n"
    ledger.write(real.lines()[:4] + real.lines()[5:])
    assert python(ledger) == "record 5 is bad: wrong seq\n"
    records[1]["skeleton"]["parts"][0]["role"] = "system"
    ledger.write(chained(records))
    assert python(ledger) == "record 2 is bad: wrong skeleton_hash\n"
    assert "not the ones that the checkpoint signs" in go(key, checkpoint, ledger.file)
    ledger.write(real.lines()[:-1])
    assert f"record {len(records)} is missing" in go(key, checkpoint, ledger.file)
    assert "no verifiable signatures" in go(Ledger(tmp_path / "b").key(), checkpoint, real.file)

    bundle = real.tacet.json("log", "prove", 3)
    bundle["records"][0]["line"] = bundle["records"][0]["line"].replace('"ok"', '"no"')
    (tmp_path / "bundle").write_text(json.dumps(bundle))
    assert "record 3 is bad" in go(key, tmp_path / "bundle")


def test_a_bundle_holds_a_checkpoint_as_signed_however_it_was_saved(real, go, tmp_path):
    saved, bundle = real.witness(tmp_path / "checkpoint"), tmp_path / "bundle"
    saved.write_text("\ufeff" + saved.read_text(), newline="\r\n")
    real.tacet.ok("log", "prove", 1, "--checkpoint", saved, "--output", bundle)
    assert go(real.key(), bundle) == "1 records proved\n"


def test_a_ledger_of_format_1_verifies_and_can_be_continued(toy, tmp_path):
    ledger = Ledger(tmp_path)
    shutil.copytree(FORMAT_1, ledger.folder)
    old, tree = len(ledger.lines()), (ledger.folder / "tree").read_bytes()
    pinned = ["--strict", "--key", FORMAT_1 / "public-key"]
    assert ledger.verify(*pinned)["records"] == old
    receipt = ledger.tacet.ok("log", "verify", FORMAT_1 / "receipt.json", *pinned)
    assert receipt.stdout.startswith("DELETION RECEIPT")
    calls = ledger.tacet.ok("context", "list", "--json").stdout.splitlines()
    assert [json.loads(call)["status"] for call in calls] == ["ok"] * 3

    ledger.tacet.ok("run", "--model", toy, input="Years later")
    findings = ledger.verify(*pinned, "--checkpoint", FORMAT_1 / "checkpoint")
    assert findings["records"] > findings["witnessed_records"] == old
    assert (ledger.folder / "tree").read_bytes().startswith(tree)
