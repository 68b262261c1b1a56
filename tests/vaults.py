"""Making retained sessions, and looking at a state folder from outside."""

import contextlib
import json
import re

from toy_model import ANSWER

PERSISTENT = ("--mode", "standard", "--persistent")
SECRET = "the witness is called Quillon Marchbanks"


def keep(tacet, model, *args, prompts=(SECRET,), **options):
    """Holds a persistent chat, and returns its id."""
    lines = "".join(f"{prompt}\n" for prompt in prompts)
    said = tacet.ok("chat", "--model", model, *PERSISTENT, *args, input=lines, **options).stderr
    short = re.search(r"privacy verified: .* kept encrypted as session (\w{8})", said)[1]
    return next(tacet.home.glob(f"vault/objects/{short}*")).name


@contextlib.contextmanager
def open_chat(tacet, *args, **options):
    """A chat that has stored one turn, and waits for the next."""
    with tacet.start("chat", *args, **options) as process:
        try:
            process.stdin.write(SECRET + "\n")
            process.stdin.flush()
            assert process.stdout.readline() == ANSWER + "\n"
            yield process
        finally:
            process.kill()


def rows(tacet):
    return {row["session_id"]: row for row in tacet.json("session", "list")["sessions"]}


def lifecycle(tacet, id):
    return rows(tacet)[id]["lifecycle"]


def prompts(tacet, id, **options):
    return [turn["user"] for turn in tacet.json("session", "show", id, **options)["turns"]]


def ledger(tacet):
    lines = (tacet.home / "ledger/records.jsonl").read_bytes().split(b"\n")[:-1]
    return [json.loads(line) for line in lines]


def states_recorded(tacet, id):
    return [r["state"] for r in ledger(tacet) if r.get("session") == id and "state" in r]


def entry_of(tacet, id):
    return tacet.home / f"vault/live/{id}.json"


def log_of(tacet, id):
    return tacet.home / f"vault/objects/{id}/log"


def key_of(tacet, id):
    (key,) = (tacet.home / "keys" / id).iterdir()
    return key


def is_stored(tacet, id):
    return any((tacet.home / place / id).exists() for place in ("keys", "vault/objects"))


def amend_entry(tacet, id, **changes):
    entry = json.loads(entry_of(tacet, id).read_text())
    entry["object"] |= changes
    (tacet.home / "amended").write_text(json.dumps(entry))
    (tacet.home / "amended").chmod(0o644)
    (tacet.home / "amended").replace(entry_of(tacet, id))


def expire(tacet, id):
    """Does to the deadline what waiting would."""
    amend_entry(tacet, id, policy="retain_for_duration", deadline=1)


def flip(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def injecting(*faults):
    """A command prefix. Each fault is as for strace, and hits the controller alone."""
    return ["strace", "-o", "/dev/null", *(f"-einject={fault}" for fault in faults)]
