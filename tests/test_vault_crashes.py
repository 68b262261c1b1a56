"""Kills at random moments, and a failure at each step in turn."""

import collections
import json
import random
import re
import shutil
import signal
import time

import pytest

import vault_reader
import vaults
from harness import IN_CI, SANITIZED, Tacet
from toy_model import ANSWER
from vaults import PERSISTENT, SECRET, keep

KILLS, BATCHES = (20, 2) if SANITIZED else (200, 2) if IN_CI else (500, 5)
STEPS = ("write", "fdatasync", "fsync", "rename", "mkdir", "unlink", "rmdir", "ftruncate")


class Witness:
    """Knows what tacet has acknowledged, and checks that the state folder still has it."""

    def __init__(self, tacet):
        self.tacet = tacet
        self.turns = {}  # by session
        self.unplaced = set()  # acknowledged turns, not yet seen in a session
        self.doomed, self.destroyed = set(), set()
        self.records = b""
        self.acknowledged = 0

    def heard(self, asked, out):
        """An answer's line ends only once its turn is stored."""
        count = out.count(ANSWER + "\n")
        self.unplaced.update(asked[:count])
        self.acknowledged += count

    def check(self):
        listing = self.tacet.ok("session", "list", "--json")
        assert not listing.stderr
        rows = json.loads(listing.stdout)["sessions"]
        states = {row["session_id"]: row["lifecycle"]["state"] for row in rows}
        live = {id for id, state in states.items() if state != "cleanup_succeeded"}
        self.check_turns(live)
        self.check_files(set(states), live)
        self.check_ledger(states)
        return states

    def check_turns(self, live):
        assert set(self.turns) - self.doomed <= live and not live & self.destroyed
        self.turns = {id: self.turns.get(id, []) for id in live}
        for id, before in self.turns.items():
            now = [r["user"] for r in vault_reader.transcript(self.tacet.home, id) if "user" in r]
            assert now[: len(before)] == before
            self.turns[id] = now
            self.unplaced -= set(now)
        assert not self.unplaced
        self.doomed.clear()

    def check_files(self, known, live):
        def ids(place):
            return {path.stem for path in self.tacet.home.glob(f"{place}/*")}

        assert ids("keys") - {"master"} == ids("vault/objects") == ids("vault/live") == live
        assert ids("vault/ended") == known - live and live <= ids("vault/reports") <= known
        for place in ("keys", "vault/objects"):
            assert len(list(self.tacet.home.glob(f"{place}/*/*"))) == len(live)
        assert not [*self.tacet.home.glob("keys/**/*.tmp"), *self.tacet.home.glob("vault/**/*.tmp")]

    def check_ledger(self, states):
        records = (self.tacet.home / "ledger/records.jsonl").read_bytes()
        assert records.startswith(self.records)
        self.records = records[: records.rindex(b"\n") + 1]
        latest = re.findall(rb'"session":"([-\w]+)","state":"(\w+)"', self.records)
        assert states.items() <= {id.decode(): state.decode() for id, state in latest}.items()


def operation(chance, witness, toy, number):
    """A name, the arguments and the prompts."""
    asked = [f"{SECRET} {number}.{turn}" for turn in range(3)]
    ids = sorted(witness.turns, key=lambda id: witness.turns[id])
    name = "cleanup" if len(ids) > 4 else chance.choice(["run", "chat", "resume", "cleanup"])
    if name == "run" or not ids:
        return "run", ["run", "--model", toy, *PERSISTENT], asked[:1]
    if name == "chat":
        return name, ["chat", "--model", toy, *PERSISTENT], asked
    if name == "resume":
        return name, ["chat", "--resume", chance.choice(ids)], asked
    return name, ["session", "cleanup", chance.choice(ids)], []


@pytest.mark.parametrize("seed", range(BATCHES))
def test_kills_at_random_moments(tacet, toy, seed):
    chance, witness = random.Random(seed), Witness(tacet)
    seconds, killed, seen = {}, collections.Counter(), set()
    keep(tacet, toy)
    witness.check()
    for number in range(10 * KILLS):
        name, args, asked = operation(chance, witness, toy, number)
        with tacet.start(*args) as process:
            started = time.monotonic()
            process.stdin.write("\n".join(asked))
            process.stdin.close()
            if name in seconds:
                time.sleep(chance.uniform(0, seconds[name]))
                process.kill()
            out, said = process.stdout.read(), process.stderr.read()
        # The span follows the machine's load, so that about one kill in six comes too late.
        span = seconds.get(name, time.monotonic() - started)
        seconds[name] = span * (1.04 if process.returncode else 0.8)
        assert process.returncode in (0, -signal.SIGKILL), said
        witness.heard(asked, out)
        if name == "cleanup":
            witness.doomed.add(args[-1])
            witness.destroyed.update(args[-1:] if "DELETION RECEIPT" in out else [])
        seen.update(witness.check().values())
        killed[name] += process.returncode != 0
        if killed.total() == KILLS // BATCHES:
            break
    assert killed.total() == KILLS // BATCHES
    assert SANITIZED or (len(+killed) == 4 and "abandoned_active" in seen)
    assert seen <= {"completed_retained", "abandoned_active", "cleanup_succeeded"}
    observed = sum(record["type"] == "observation" for record in vaults.ledger(tacet))
    assert observed >= witness.acknowledged
    keep(tacet, toy)
    tacet.ok("log", "verify", "--strict")
    assert not list(tacet.home.rglob("*.tmp"))
    assert not any(SECRET.encode() in data for data in vaults.files(tacet.home).values())


def faults(trace, kills):
    """Every step of a traced command, failing once; and the disk filling up at each write."""
    for call in STEPS:
        for number, line in enumerate(re.findall(rf"^{call}\(.*", trace, re.M), 1):
            if not line.startswith(("write(1,", "write(2,")) and "= -1 E" not in line:
                yield f"{call}:error=EIO:when={number}"
                if call == "write":
                    yield f"write:error=ENOSPC:when={number}+"
                elif kills:
                    yield f"{call}:signal=KILL:when={number}"


@pytest.mark.parametrize("name", ["run", "resume", "cleanup", "expiry", "passphrase", "erase"])
def test_a_failure_at_each_step(tacet, toy, tmp_path, name):
    id, _ = keep(tacet, toy), keep(tacet, toy)
    args = {
        "run": ["run", "--model", toy, *PERSISTENT],
        "resume": ["run", "--resume", id],
        "cleanup": ["session", "cleanup", id],
        "expiry": ["session", "reconcile"],
        "passphrase": ["vault", "passphrase", "--remove"],
        "erase": ["vault", "erase", "--yes"],
    }[name]
    before = Witness(tacet)
    before.check()
    doomed = {"cleanup": {id}, "expiry": {id}, "erase": set(before.turns)}.get(name, set())
    if name == "expiry":
        vaults.expire(tacet, id)
    copy = Tacet(tmp_path / "copy")

    def attempt(prefix):
        shutil.rmtree(copy.home, ignore_errors=True)
        shutil.copytree(tacet.home, copy.home)
        return copy(*args, input="the new turn", prefix=prefix)

    assert attempt(["strace", "-o", tmp_path / "trace"]).returncode == 0
    codes = collections.Counter()
    every = list(faults((tmp_path / "trace").read_text(), kills=name not in ("run", "resume")))
    for fault in every[:: 12 if SANITIZED else 1]:
        result = attempt(vaults.injecting(fault))
        print(fault, result.returncode, result.stderr)
        codes[result.returncode] += 1
        if result.returncode == 1 and "EIO" in fault:
            assert re.search("Input/output error|no receipt yet", result.stderr)
        witness = Witness(copy)
        witness.turns, witness.records = dict(before.turns), before.records
        witness.doomed = set(doomed)
        witness.destroyed = doomed if result.returncode == 0 or name == "expiry" else set()
        if result.returncode == 0:
            witness.heard(["the new turn"], result.stdout)
        if name == "erase":
            if "ENOSPC" in fault:  # Nothing could be overwritten, so it has to be asked again.
                copy.ok(*args)
            keep(copy, toy)
        witness.check()
        if "the turn was not stored" in result.stderr:
            assert not any("the new turn" in turns for turns in witness.turns.values())
        copy.ok("log", "verify")
    assert codes[1] > 0 and set(codes) <= {0, 1, -signal.SIGKILL}


def test_a_full_disk_does_not_keep_content_alive(tacet, toy):
    id = keep(tacet, toy)
    full = [*vaults.injecting("write:error=ENOSPC"), "-P", tacet.home / "vault/live/next.tmp"]
    tacet.fails(1, "No space left on device", "session", "cleanup", id, prefix=full)
    assert not vaults.is_stored(tacet, id)
    assert Witness(tacet).check() == {id: "cleanup_succeeded"}
