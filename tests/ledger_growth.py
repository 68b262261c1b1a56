"""Grows a large ledger from a small real one, for tests and benchmarks."""

import json
import re
import subprocess
import uuid

OWN_KEYS = ("seq", "prev_hash", "record_hash", "chain_hash", "type", "time_ms", "v")
BATCH = 500


def entry_of(line):
    """What tests/programs/ledger_append.c takes to write a line's record again."""
    record = json.loads(line)
    return {"type": record["type"], "record": {k: record[k] for k in record if k not in OWN_KEYS}}


def repeated(lines):
    """Yields the entries of a whole ledger over and over, with new ids and their seqs moved on."""
    text = "\n".join(json.dumps(entry_of(line), separators=(",", ":")) for line in lines)
    ids = set(re.findall(r'"(?:session|snapshot_id)":"([^"]+)"', text))
    pieces = re.split(f'({"|".join(ids)}|(?<="base":)\\d+|(?<="snapshot_seq":)\\d+)', text)
    changing, offset = pieces[1::2], 0
    while True:
        fresh = {old: str(uuid.uuid4()) for old in ids}
        pieces[1::2] = [fresh.get(old) or str(int(old) + offset) for old in changing]
        yield from "".join(pieces).split("\n")
        offset += len(lines)


def grow(driver, home, lines, count):
    """Fills the empty ledger of the state folder `home` with `count` records."""
    entries = repeated(lines)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([driver], env={"TACET_HOME": str(home)}, text=True, **pipes) as process:
        for done in range(0, count, BATCH):
            batch = ",".join(next(entries) for _ in range(min(BATCH, count - done)))
            process.stdin.write(f"[{batch}]\n")
    assert process.returncode == 0
