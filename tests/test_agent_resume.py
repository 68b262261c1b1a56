"""Tasks that are killed, and tasks that cannot be recorded."""

import json
import re
import shutil
import signal
import struct

import pytest
from nacl import secret, utils

import vault_reader
import vaults
from agents import (
    BROKEN,
    CHECKED,
    DONE,
    FIX,
    delete,
    events,
    recipe,
    replace,
    shell_recipe,
    told,
    write,
)
from harness import ROOT, SANITIZED, wait_for

pytest_plugins = ["agents"]

APPROVE = ["--approve", "test"]


def steps(agent, args, calls):
    """Each of those system calls that the command makes, by name and number."""
    trace = agent.folder / "trace"
    agent.tacet.ok(*args, prefix=["strace", "-y", "-o", trace])
    for call in calls:
        for number, line in enumerate(re.findall(rf"^{call}\(.*", trace.read_text(), re.M), 1):
            if str(agent.tacet.home) in line or str(agent.folder) in line:
                yield call, number, line


def start_afresh(agent):
    shutil.rmtree(agent.tacet.home, ignore_errors=True)
    agent.output.unlink(missing_ok=True)


@pytest.mark.traced
def test_a_kill_at_each_step_resumes_to_the_same_patch(agent):
    """A kill at a sync leaves what one at the next write does, so only writes are tried."""
    actions = [FIX, replace("calc.py", "a + b", "a + b + 0"), DONE]
    args = agent.arguments(*actions, policy=CHECKED, flags=[*APPROVE, "--output", agent.output])
    every = list(steps(agent, args, ["write", "linkat"]))
    wanted, resumed = agent.output.read_text(), 0
    assert "a + b + 0" in wanted
    for call, number, _ in every[:: 9 if SANITIZED else 1]:
        print(call, number)
        start_afresh(agent)
        killed = agent.tacet(*args, prefix=vaults.injecting(f"{call}:signal=KILL:when={number}"))
        assert killed.returncode == -signal.SIGKILL
        assert not agent.output.exists() or agent.output.read_text() == wanted
        rows = [row for row in agent.tasks() if not row["cleanup_attempted"]]
        if not rows:
            assert "began" not in killed.stderr
            continue
        agent.tacet.ok("agent", "resume", rows[0]["task_id"])
        resumed += 1
        assert agent.output.read_text() == wanted
        entry = json.loads(vaults.entry_of(agent.tacet, rows[0]["task_id"]).read_text())
        assert entry["object"]["facts"]["outcome"] == "completed"
        agent.tacet.ok("log", "verify")
    assert resumed > len(every) // (18 if SANITIZED else 2)


def interrupt(agent, *actions, policy="", flags=()):
    """Kills a task at the question that follows `actions`, and returns its id."""
    agent.add({"spare": ""})
    with agent.terminal(*actions, delete("spare"), DONE, policy=policy, flags=flags) as terminal:
        terminal.expect("deletes  spare")
    return agent.tasks()[0]["task_id"]


def test_the_best_generation_outlasts_a_kill(anyone):
    id = interrupt(anyone, FIX, write("calc.py", "worse\n"), policy=CHECKED, flags=APPROVE)
    assert anyone.tasks()[0]["outcome"] == "unfinished"
    before = anyone.tacet.json("agent", "diff", id)["patch"]
    result = anyone.tacet.json("agent", "resume", id)
    assert result["patch"] == before and "+    return a + b" in before
    assert result["checks"][0]["status"] == "passed"
    assert "already ended" in anyone.tacet.ok("agent", "resume", id).stderr


def test_a_model_goes_on_from_the_stored_edits(agent, mock):
    mock.run(agent, json.dumps(FIX), b"", b"", b"", code=1)
    mock.replies = ["read calc.py", "done"]
    result = agent.tacet.json("agent", "resume", agent.tasks()[0]["task_id"], env=mock.env)
    assert "a + b" in told(result)[0] and "+    return a + b" in result["patch"]


def test_an_interrupted_recipe_is_unknown_and_loses_its_grant(anyone):
    policy = shell_recipe("test ! -e slow || sleep 200")
    args = anyone.arguments(write("slow", ""), recipe(), policy=policy, flags=APPROVE)
    with anyone.tacet.start(*args) as process:
        id = re.search(r"Task (\w+) began", process.stderr.readline())[1]
        wait_for(lambda: len(events(anyone.audit(), "recipe")) == 2)
        anyone.tacet.fails(1, "in use", "agent", "resume", id)
        process.kill()
    result = anyone.tacet.json("agent", "resume", id)
    assert [event["unknown"] for event in events(result, "check")] == [True]
    assert "did not approve" in told(result)[0] and not events(result, "grant")
    assert result["files"] == ["slow"] and result["checks"][0]["status"] == "not_run"


def test_a_changed_policy_voids_the_grant(agent):
    id = interrupt(agent, FIX, policy=CHECKED, flags=APPROVE)
    with (agent.folder / "policy.toml").open("a") as policy:
        policy.write("[sandbox]\npids = 9000\n")
    result = agent.tacet.json("agent", "resume", id)
    assert not events(result, "grant") and not events(result, "recipe")


def test_a_grant_from_the_terminal_ends_with_its_process(agent):
    with agent.terminal(recipe(), delete("calc.py"), recipe(), policy=CHECKED) as terminal:
        terminal.expect("[o]nce")
        terminal.type("r\n")
        terminal.expect("deletes  calc.py")
    result = agent.tacet.json("agent", "resume", agent.tasks()[0]["task_id"])
    assert [event["answer"] for event in events(result, "approval")] == ["deny", "deny"]


def test_a_changed_project_is_refused(agent):
    id = interrupt(agent, FIX)
    agent.add({"calc.py": BROKEN + "# more\n"})
    agent.tacet.fails(1, "has changed in the project", "agent", "resume", id)
    agent.add({"calc.py": BROKEN})
    assert agent.tacet.json("agent", "resume", id)["files"] == ["calc.py"]


def reseal(home, id, records):
    """Writes the log again, as one who holds its key could."""
    key, data = vault_reader.log_key(home, vault_reader.master_key(home), id), b"tacetV1\n"
    for record in records:
        text, nonce = json.dumps(record).encode() + b"\x80", utils.random(24)
        text += bytes(-len(text) % 256)
        sealed = secret.Aead(key).encrypt(text, struct.pack("<Q", len(data)), nonce).ciphertext
        data += struct.pack("<II", len(text), len(text) ^ 0xFFFFFFFF) + nonce
        data += sealed[-16:] + sealed[:-16]
    (home / "vault/objects" / id / "log").write_bytes(data)


@pytest.mark.parametrize("key", ["bytes", "patch"])
def test_a_tampered_generation_is_refused(agent, key):
    id = interrupt(agent, FIX)
    records = vault_reader.transcript(agent.tacet.home, id)
    (generation,) = (record for record in records if record.get("event") == "generation")
    generation["changes"][0][key] = {"size": 3, "base64": "YWJj"}
    reseal(agent.tacet.home, id, records)
    agent.tacet.fails(1, "does not match its hash in the ledger", "agent", "resume", id)
    vaults.flip(vaults.log_of(agent.tacet, id), 600)
    agent.tacet.fails(1, "log", "agent", "resume", id)


@pytest.mark.traced
def test_no_effect_comes_before_its_record(agent):
    args = agent.arguments(FIX, policy=CHECKED, flags=[*APPROVE, "--output", agent.output])
    written = [n for _, n, line in steps(agent, args, ["write"]) if "records.jsonl" in line]
    kinds = [record["type"] for record in vaults.ledger(agent.tacet)]
    assert len(written) == len(kinds)
    trace = agent.folder / "trace"
    for kind in (
        "agent_grant",
        "agent_recipe",
        "agent_decision",
        "agent_generation",
        "agent_export",
    ):
        start_afresh(agent)
        fault = f"-einject=write:error=ENOSPC:when={written[kinds.index(kind)]}"
        prefix = ["strace", "-f", "-b", "execve", "-o", trace, fault]
        agent.tacet.fails(1, "the ledger cannot be written", *args, prefix=prefix)
        assert not agent.output.exists()
        assert ("tacet-warden" in trace.read_text()) == (
            kind not in ("agent_grant", "agent_recipe")
        )
        assert bool(events(agent.audit(), "generation")) == (kind == "agent_export")
        agent.tacet.ok("log", "verify")


def test_a_task_of_format_1_still_opens(agent):
    shutil.copytree(ROOT / "tests/fixtures/task-1", agent.tacet.home)
    ended, unfinished = agent.tasks()
    assert (ended["outcome"], unfinished["outcome"]) == ("completed", "unfinished")
    assert agent.audit()["task"] == "Fix it, bitte schön"
    assert "Recipe test passed" in agent.tacet.ok("agent", "audit", ended["task_id"]).stdout
    for row in (ended, unfinished):
        assert "+    return a + b" in agent.tacet.ok("agent", "diff", row["task_id"]).stdout
    id = unfinished["task_id"]
    label, *rest = vault_reader.transcript(agent.tacet.home, id)
    reseal(agent.tacet.home, id, [{**label, "workspace": str(agent.project)}, *rest])
    agent.arguments(write("more", "x"))
    result = agent.tacet.json("agent", "resume", id, "--model", f"script:{agent.folder}/script")
    assert result["files"] == ["calc.py", "more"]
    agent.tacet.ok("log", "verify")
    reseal(agent.tacet.home, id, [{**label, "format": 2}])
    agent.tacet.fails(1, "written by a later tacet", "agent", "audit", id)
