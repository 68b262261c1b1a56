"""Makes, reads and alters ledgers."""

import json
import shutil

from blake3 import blake3

import ledger_growth
from harness import BUILD, Tacet

DRIVER = BUILD / "tests/ledger_append"
CHAIN_KEYS = ("seq", "prev_hash", "record_hash", "chain_hash")
KEPT = ("--mode", "standard", "--persistent")


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(text):
    return blake3(text.encode()).hexdigest()


def entry(kind="note", **record):
    return {"type": kind, "record": record}


def script(*entries):
    """Input for the driver. An item is an entry, a list of them, or None for a checkpoint."""
    return "".join(f"{json.dumps(item) if item else ''}\n" for item in entries)


def chained(records):
    """The lines of these records, with every seq and hash made again as a forger would."""
    lines, previous = [], "genesis"
    for seq, record in enumerate(records, 1):
        body = {key: record[key] for key in record if key not in CHAIN_KEYS}
        record_hash = digest(canonical(body))
        head = dict(zip(CHAIN_KEYS, (seq, previous, record_hash, ""), strict=True))
        head["chain_hash"] = previous = digest(previous + record_hash)
        head["type"] = body.pop("type")
        opening = json.dumps(head, separators=(",", ":"))[:-1]
        lines.append(f"{opening},{canonical(body)[1:]}\n".encode())
    return lines


class Ledger:
    """The ledger of one state folder."""

    def __init__(self, home):
        self.tacet = Tacet(home)
        self.driver = Tacet(home, program=DRIVER)
        self.folder = self.tacet.home / "ledger"
        self.file = self.folder / "records.jsonl"

    def hold_sessions(self, model):
        """A question, then a chat that is kept and destroyed. Sets `session` and `receipt`."""
        self.tacet.ok("run", "--model", model, input="A question")
        self.tacet.ok("chat", "--model", model, "--system", "Be brief", *KEPT, input="a\nb\nc\n")
        self.session = self.records()[-1]["session"]
        self.receipt = self.tacet.json("session", "cleanup", self.session)["receipt_path"]
        return self

    def add(self, count=1, **options):
        self.driver.ok(input=script([entry(number=n) for n in range(count)]), **options)
        return self

    def grow(self, sample, count):
        ledger_growth.grow(DRIVER, self.tacet.home, sample.lines(), count)
        return self

    def copy(self, home):
        shutil.copytree(self.folder, home / "ledger")
        return Ledger(home)

    def lines(self):
        return self.file.read_bytes().splitlines(keepends=True)

    def records(self, kind=None):
        return [r for r in map(json.loads, self.lines()) if kind in (None, r["type"])]

    def write(self, lines):
        self.file.write_bytes(b"".join(lines))

    def key(self):
        return self.tacet.ok("log", "key").stdout.strip()

    def witness(self, path):
        """Saves a checkpoint elsewhere."""
        path.write_text(self.tacet.ok("log", "checkpoint").stdout)
        return path

    def forget(self, *names):
        for name in names:
            (self.folder / name).unlink()

    def verify(self, *args):
        return self.tacet.json("log", "verify", *args)

    def refused(self, message, *args):
        """Returns the record that `log verify` blames."""
        result = self.tacet.fails(1, message, "log", "verify", "--json", *args)
        findings = json.loads(result.stdout)
        assert findings["valid"] is False and message in findings["error"]
        blamed = findings["first_bad_record"]
        assert blamed is None or f"record {blamed} " in result.stderr
        return blamed
