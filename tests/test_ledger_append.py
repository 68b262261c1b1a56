"""Appending through crashes, failed writes and other writers; signing, and the hook."""

import itertools
import json
import random
import re
import time

import pytest
from blake3 import blake3

from harness import wait_for
from ledgers import Ledger, chained, entry, script

LINE_LIMIT = 16 << 20
FILES = ("records.jsonl", "tree", "checkpoint", "signing-key", "public-key")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "home")


def assert_kept(ledger, output):
    """The ledger goes on, and has every record that `output` acknowledges. Returns their number."""
    assert ledger.add().verify("--strict")["valid"]
    acknowledged = re.findall(r"^\d+ \w{64}$", output, re.MULTILINE)
    assert set(acknowledged) <= {f"{r['seq']} {r['chain_hash']}" for r in ledger.records()}
    return len(set(acknowledged))


def test_sixteen_processes_make_one_chain(ledger):
    writers = [ledger.driver.start() for _ in range(16)]
    for number, writer in enumerate(writers):
        entries = [[entry(writer=number, n=n), entry(writer=number, n=n + 1)] for n in range(40)]
        writer.stdin.write(script(*entries[:20], None, *entries[20:]))
    for writer in writers:
        writer.stdin.close()
    assert all(ledger.verify()["torn_bytes"] == 0 for _ in range(5))
    output = "".join(writer.stdout.read() for writer in writers)
    assert [writer.wait() for writer in writers] == [0] * 16
    assert assert_kept(ledger, output) == 16 * 80 == len(ledger.lines()) - 1
    order = [record["writer"] for record in ledger.records()[:-1]]
    assert order[::2] == order[1::2] and len(list(itertools.groupby(order))) > 16


def test_kills_at_random_moments(ledger, tmp_path):
    chance, output = random.Random(4), ""
    work = [entry(), [entry(text="x" * 30_000)] * 3, None]
    (tmp_path / "work").write_text(script(*work * 100))
    for _ in range(60):
        with (tmp_path / "work").open() as given, ledger.driver.start(stdin=given) as writer:
            output += writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.004))
            writer.kill()
            output += writer.stdout.read() + "\n"
        assert writer.returncode in (0, -9)
    assert assert_kept(ledger, output) >= 60


def strace(log, call, fault, paths=()):
    only = [f"--trace-path={path}" for path in paths]
    return ["strace", "-qq", "-y", "-o", log, f"--trace={call}", f"--inject={call}:{fault}", *only]


@pytest.mark.parametrize("fault", ["error=ENOSPC", "signal=KILL"])
@pytest.mark.parametrize("torn", [False, True])
def test_a_fault_at_each_step_in_turn(tmp_path, fault, torn):
    template = Ledger(tmp_path / "template").add(2)
    template.write([*template.lines(), b"x" * 2000])
    template.forget("tree")
    for call in ("write", "fdatasync", "fsync", "/^rename", *["ftruncate"] * torn):
        for step in itertools.count(1):
            home = tmp_path / f"{call.strip('/^')}-{step}"
            ledger = template.copy(home) if torn else Ledger(home)
            paths = [ledger.folder / f"{name}{end}" for name in FILES for end in ("", ".tmp")]
            tracer = strace(tmp_path / "log", call, f"{fault}:when={step}", [ledger.folder, *paths])
            result = ledger.driver(input=script(entry(), None, [entry()] * 2), prefix=tracer)
            log = (tmp_path / "log").read_text()
            if not re.search("INJECTED|SIGKILL", log):
                assert step > 1 and result.returncode == 0
                break
            assert result.returncode == -9 or "No space left on device" in result.stderr, log
            acknowledged = assert_kept(ledger, result.stdout)
            if "error" in fault:
                assert len(ledger.records("note")) == 2 * torn + acknowledged + 1, log
            assert bool(ledger.records("recovery")) == torn, log


def test_a_write_that_stops_halfway_leaves_nothing(ledger):
    before = ledger.add().file.read_bytes()
    limit = ["prlimit", f"--fsize={len(before) + 500}"]
    result = ledger.driver.fails(1, "File too large", input=script([entry()] * 3), prefix=limit)
    assert result.stdout == "" and ledger.file.read_bytes() == before


@pytest.mark.parametrize("kept", [1, 200, -2, -1])
def test_a_torn_last_line_is_recovered_and_recorded(ledger, kept):
    records = ledger.add(2).records()
    *whole, last = chained([*records, {**records[0], "text": "x" * 5000}])
    ledger.write([*whole, torn := last[:kept]])
    assert ledger.verify()["torn_bytes"] == len(torn)
    assert ledger.refused("is not signed", "--strict") == 3
    assert ledger.add().verify("--strict")["records"] == 4 + (kept == -1)
    (recovery,) = ledger.records("recovery")
    assert (recovery["torn_bytes"], recovery["torn_hash"]) == (len(torn), blake3(torn).hexdigest())
    assert recovery["action"] == ("completed" if kept == -1 else "discarded")
    assert (last in ledger.lines()) == (kept == -1)


def test_a_damaged_ledger_is_not_continued(ledger, toy):
    lines, records = ledger.add(3).lines(), ledger.records()
    for damaged, message in [
        (lines[:2], "ends at record 2, but 3 were signed"),
        ([*lines, b"[]\n"], "is damaged: it is not a JSON object"),
        ([*lines, b"x" * (LINE_LIMIT + 4096)], "longer than the limit of 16 MiB"),
    ]:
        ledger.write(damaged)
        assert ledger.tacet.fails(1, message, "run", "--model", toy, input="Hello").stdout == ""
        assert ledger.lines() == damaged
    for damaged, message in [
        (chained(records[::-1]), "no longer match their last checkpoint"),
        ([*lines, lines[0]], "record 4 is out of place"),
    ]:
        ledger.write(damaged)
        ledger.tacet.fails(1, message, "log", "checkpoint")
    ledger.write([*lines, b"x" * 2 * LINE_LIMIT + b"\n", *lines])
    ledger.tacet.fails(1, "longer than the limit of 16 MiB", "log", "show")
    ledger.forget("records.jsonl")
    ledger.file.symlink_to("/dev/null")
    ledger.driver.fails(1, "is not a regular file", input=script(entry()))


@pytest.mark.parametrize("text, message", [("", "is empty"), ("a\nb\n", "it is not a checkpoint")])
def test_a_damaged_checkpoint_is_not_taken_for_none(ledger, text, message):
    (ledger.add().folder / "checkpoint").write_text(text)
    ledger.driver.fails(1, message, input=script(entry()))
    assert ledger.refused(message) is None and len(ledger.lines()) == 1


def test_a_lost_key_is_not_replaced_in_silence(ledger, toy):
    assert {path.stat().st_mode & 0o777 for path in ledger.add().folder.iterdir()} == {0o600}
    (ledger.folder / "signing-key").write_text("something else")
    ledger.tacet.fails(1, "it is not a signing key", "log", "key")
    ledger.forget("signing-key")
    told = ledger.tacet.ok("run", "--model", toy, input="Hello").stderr
    assert "records are not signed" in told and "signing-key is missing" in told
    assert ledger.verify()["signed_records"] == 1


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize(
    "record, message",
    [
        ({"share": 0.5}, "in 'share': it holds a number that is not a 64-bit integer"),
        ({"seq": 1}, "the key 'seq' is the ledger's own"),
        ({"list": nested(32)}, "nested more than 32 deep"),
        ({"text": "x" * LINE_LIMIT}, "larger than the limit of 16 MiB"),
    ],
)
def test_a_record_that_cannot_be_taken_spoils_only_its_group(ledger, record, message):
    ledger.driver.fails(
        1, message, input=script(entry(list=nested(31)), [entry(), entry(**record)])
    )
    assert ledger.verify()["records"] == 1


def hook(ledger, command):
    ledger.tacet.configure(f"checkpoint_hook = {json.dumps(command)}")


def test_the_hook_gets_checkpoints_by_count_when_idle_and_on_exit(ledger, tmp_path):
    (held := tmp_path / "held").mkdir()
    hook(ledger, f"cat > '{held}'/$1")
    ledger.driver.ok(input=script(entry(), None, None, [entry()] * 998, *[entry()] * 3))
    assert sorted(int(path.name) for path in held.iterdir()) == [1, 1000, 1002]
    for path in held.iterdir():
        assert ledger.verify("--checkpoint", path)["witnessed_records"] == int(path.name)


def test_a_chat_signs_while_it_waits(ledger, toy):
    with ledger.tacet.start("chat", "--model", toy) as chat:
        print("Hello", file=chat.stdin, flush=True)
        wait_for(lambda: ledger.verify()["signed_records"] == 3)
        assert chat.poll() is None


def test_a_failed_hook_is_told_and_can_be_run_again(ledger, toy, tmp_path):
    hook(ledger, "exit 3")
    warning = "checkpoint_hook exited with status 3, so checkpoint {} may not be held elsewhere"
    ledger.driver.fails(1, warning.format(1000), input=script([entry()] * 1000))
    assert warning.format(1004) in ledger.tacet.ok("run", "--model", toy, input="Hello").stderr
    ledger.write(chained(ledger.records() + ledger.records()[:1]))
    assert warning.format(1005) in ledger.tacet.ok("log", "prove", 1005).stderr
    hook(ledger, f"cat > '{tmp_path}/held'")
    assert ledger.tacet.ok("log", "checkpoint").stdout == (tmp_path / "held").read_text()


def test_a_hook_that_hangs_is_stopped(ledger):
    hook(ledger.add(), "sleep 600")
    ledger.tacet.fails(1, "stopped after 10 seconds", "log", "checkpoint")


@pytest.mark.traced
def test_an_append_and_a_resume_read_little_of_a_large_ledger(ledger, toy, tmp_path):
    ledger.tacet.ok("run", "--model", toy, "--mode", "standard", "--persistent", input="Hello")
    session = ledger.records()[0]["session"]
    tracer = ["strace", "-qq", "-o", tmp_path / "log", "--trace=/read", "-P", ledger.file]
    ledger.add(30_000).tacet.ok("chat", "--resume", session, input="Again\n", prefix=tracer)
    reads = re.findall(r"= (\d+)$", (tmp_path / "log").read_text(), re.MULTILINE)
    assert 0 < sum(map(int, reads)) < ledger.file.stat().st_size / 10
    assert ledger.records("snapshot")[1]["skeleton"]["base"] == 3
