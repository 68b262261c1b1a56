"""Keeping, resuming, expiring and cleaning up sessions."""

import json
import os
import shutil
import subprocess
import time
from datetime import datetime

import pytest

import vaults
from harness import Tacet, wait_for
from toy_model import ANSWER
from vaults import PERSISTENT, SECRET, is_stored, keep, lifecycle, open_chat, prompts, rows

ROW = """session_id started_at security_mode model_id model_name workspace report_path
artifacts_detected cleanup_attempted cleanup_successful workspace_deleted report_available
lifecycle corpus_ids"""
LIFECYCLE = """retention_policy retention_deadline cleanup_requested_at cleanup_completed_at
cleanup_reason state_note updated_at"""
OUTCOME = {"session_id", "message", "lifecycle_state", *LIFECYCLE.split()}


def ending(tacet, id):
    found = lifecycle(tacet, id)
    return found["state"], found["cleanup_reason"]


def minutes_left(found):
    return round(
        (datetime.fromisoformat(found["retention_deadline"]).timestamp() - time.time()) / 60
    )


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_a_session_from_start_to_receipt(who, toy, request):
    tacet = request.getfixturevalue(who)
    older, id = keep(tacet, toy), keep(tacet, toy, "--system", "Be brief", prompts=["é\t𝄞", "two"])
    assert list(rows(tacet)) == [id, older]
    row = rows(tacet)[id]
    assert set(row) == set(ROW.split()) and set(row["lifecycle"]) == {"state", *LIFECYCLE.split()}
    assert (row["security_mode"], row["model_id"]) == ("standard", "toy.gguf")
    assert row["report_available"] and not (row["cleanup_attempted"] or row["workspace_deleted"])
    assert "completed_retained  until it is cleaned up" in tacet.ok("session", "list").stdout

    shown = tacet.json("session", "show", id[:8].upper())
    assert (shown["session_id"], shown["system"], shown["model"]) == (id, "Be brief", str(toy))
    assert shown["turns"] == [{"user": text, "assistant": ANSWER} for text in ("é\t𝄞", "two")]
    assert tacet.ok("session", "show", older).stdout == f"> {SECRET}\n{ANSWER}\n\n"
    report = tacet.json("session", "report", id)
    assert (report["verdict"], report["history_stored"]) == ("verified", True)
    assert (
        vaults.ledger(tacet)[report["ledger"]["seq"] - 1]["chain_hash"] == report["ledger"]["hash"]
    )

    stored = sum(path(tacet, id).stat().st_size for path in (vaults.key_of, vaults.log_of))
    reply = tacet.json("session", "cleanup", id[:8])
    assert set(reply) == OUTCOME | {"receipt_path"} and not is_stored(tacet, id)
    assert ending(tacet, id) == ("cleanup_succeeded", "manual_operator_request")
    assert vaults.states_recorded(tacet, id) == [
        "active",
        "completed_retained",
        "cleanup_succeeded",
    ]
    report = tacet.json("session", "report", id)
    assert report["cleanup"]["successful"] and report["cleanup"]["files_removed"] == 2
    assert (
        report["erasure"]["bytes_overwritten"] == stored and "SSD" in report["erasure"]["remains"]
    )
    with open(row["report_path"]) as file:
        assert json.load(file) == report
    assert id in tacet.ok("log", "verify", reply["receipt_path"]).stdout
    tacet.fails(1, "was cleaned up at", "session", "show", id)
    tacet.fails(1, "was cleaned up at", "session", "retain", id, "--for", "1d")
    assert tacet.json("session", "cleanup", id) == reply and prompts(tacet, older) == [SECRET]


def test_nullcontexts_spellings(tacet, toy):
    tacet.configure(f'model_path = "{toy}"')
    assert "No session is retained" in tacet.ok("--list-sessions").stderr
    assert tacet.ok(*PERSISTENT, "--stdin", input=SECRET).stdout == ANSWER + "\n"
    (id,) = rows(tacet)
    assert id[:8] in tacet.ok("--list-sessions").stdout
    assert f"Session   {id}, standard mode" in tacet.ok("--show-report", id).stdout
    assert tacet.json(f"--show-report={id[:6]}") == tacet.json("session", "report", id)


@pytest.mark.parametrize(
    "args, message",
    [
        (["--persistent"], "secure mode stores nothing"),
        (["--persistent", "--mode", "air-gapped"], "air-gapped mode stores nothing"),
        (["--resume", "ab", "--mode", "secure"], "needs standard mode"),
        (["--resume", "ab"], "no retained session has that id"),
        (["--resume", ""], "no retained session has that id"),
        (["--mode", "standard", "--retain-for", "1h"], "is for a new session with --persistent"),
        *(
            ([*PERSISTENT, "--retain-for", bad], "must be like 90m")
            for bad in ("0", "-1", "1.5h", "1y", "", "9" * 30, "99999w")
        ),
    ],
)
def test_what_cannot_be_kept_is_refused(tacet, toy, args, message):
    tacet.fails(2, message, "run", "--model", toy, *args, input=SECRET)
    assert not (tacet.home / "vault").exists()


@pytest.mark.parametrize("mode", ["secure", "standard"])
def test_a_session_that_is_not_kept_still_has_a_report(tacet, toy, mode):
    report = tacet.json("run", "--model", toy, "--mode", mode, input=SECRET)["report"]
    assert tacet.json("session", "report", report["session_id"][:8]) == report
    assert not rows(tacet) and not (tacet.home / "vault").exists()
    tacet.fails(2, "no session or corpus with that id", "session", "report", "zz")


def test_a_prefix_must_be_unique(tacet, toy):
    id = keep(tacet, toy)
    tacet.ok("session", "cleanup", id)
    twin = id[:-1] + ("1" if id[-1] == "0" else "0")
    shutil.copy(*(tacet.home / f"vault/ended/{name}.json" for name in (id, twin)))
    for command in ("show", "report", "cleanup", "reconcile"):
        tacet.fails(2, "several ids start like that", "session", command, id[:8])


@pytest.mark.parametrize("text, minutes", [("5", 5), ("90m", 90), ("12H", 720), ("2w", 20160)])
def test_durations(tacet, toy, text, minutes):
    id = keep(tacet, toy, "--retain-for", text)
    assert minutes_left(lifecycle(tacet, id)) == minutes
    reply = tacet.json("session", "retain", id, "--for", "7d")
    assert set(reply) == OUTCOME and minutes_left(reply) == 7 * 24 * 60
    assert reply["retention_policy"] == "retain_for_duration"
    assert "until it is cleaned up" in tacet.ok("session", "retain", id, "--for", "forever").stderr
    assert lifecycle(tacet, id)["retention_deadline"] is None


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "say how long"),
        (["--policy", "soon"], "--policy must be one of"),
        (["--policy", "retain_for_duration"], "--for TIME goes with"),
        (["--policy", "ephemeral_immediate", "--for", "1h"], "--for TIME goes with"),
    ],
)
def test_a_bad_policy_is_refused(tacet, args, message):
    tacet.fails(2, message, "session", "retain", "ab", *args)


def test_an_ephemeral_session_lasts_while_it_is_in_use(tacet, toy):
    ephemeral = ("--policy", "ephemeral_immediate")
    closed = keep(tacet, toy)
    assert "Destroyed session" in tacet.ok("session", "retain", closed, *ephemeral).stderr
    with open_chat(tacet, "--model", toy, *PERSISTENT) as chat:
        id = next(iter(rows(tacet)))
        assert "while it is in use" in tacet.ok("session", "retain", id, *ephemeral).stderr
        assert ending(tacet, id) == ("active", None) and prompts(tacet, id) == [SECRET]
        assert "the stored transcript was destroyed" in chat.communicate("", 60)[1]
    assert not is_stored(tacet, id) and not is_stored(tacet, closed)
    assert ending(tacet, id) == ending(tacet, closed) == ("cleanup_succeeded", "ephemeral_policy")


def test_a_real_model_remembers_across_a_resume(tacet, model):
    short = ("--temp", 0, "--max-tokens", 20)
    question = "What is my dog called?"
    id = keep(tacet, model, *short, prompts=["My dog is called Biscuit."])
    assert "Biscuit" not in tacet.ok("run", "--model", model, *short, input=question).stdout
    assert "Biscuit" in tacet.ok("chat", "--resume", id[:8], *short, input=question).stdout


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_a_resume_sends_every_token_that_one_chat_would(who, toy, request):
    tacet = request.getfixturevalue(who)
    system = ("--system", "Always there")
    keep(tacet, toy, *system, prompts=[SECRET, "two", "three"])
    id = keep(tacet, toy, *system, "--retain-for", "1h", prompts=[SECRET, "two"])
    assert "privacy verified" in tacet.ok("chat", "--resume", id, input="three").stderr
    sent = [r["composition"] for r in vaults.ledger(tacet) if r["type"] == "snapshot"]
    assert sent[2] == sent[5] != sent[4] and prompts(tacet, id) == [SECRET, "two", "three"]
    assert minutes_left(lifecycle(tacet, id)) == 60


def test_turns_that_the_model_no_longer_sees_are_still_kept(tacet, toy):
    tacet.configure("chat_context_turn_limit = 1")
    id = keep(tacet, toy, prompts="abcd")
    assert "no longer sees the oldest 3" in tacet.ok("chat", "--resume", id, input="e").stderr
    assert prompts(tacet, id) == list("abcde")


def test_a_second_resume_is_refused(tacet, toy):
    id = keep(tacet, toy)
    with open_chat(tacet, "--resume", id) as first:
        tacet.fails(1, "is in use by another process", "chat", "--resume", id, input="refused")
        assert vaults.ledger(tacet)[-1]["report"]["lifecycle"]["state"] == "active"
        assert ending(tacet, id) == ("active", None)
        first.communicate("last\n", 60)
        assert first.returncode == 0
    assert prompts(tacet, id) == [SECRET, SECRET, "last"]


def test_a_resume_that_was_overtaken_is_refused(tacet, toy, tmp_path):
    id = keep(tacet, toy)
    shutil.copy(tacet.program, tmp_path)
    engine, gate = tmp_path / "tacet-engine", tmp_path / "gate"
    os.mkfifo(gate)
    engine.write_text(f'#!/bin/sh\nread _ <{gate}\nexec {tacet.program}-engine "$@"\n')
    engine.chmod(0o755)
    with Tacet(tacet.home, program=tmp_path / "tacet").start("chat", "--resume", id) as slow:
        with gate.open("w"):
            tacet.ok("chat", "--resume", id, input="quicker")
        assert "the session has just changed" in slow.communicate("slower", 60)[1]
    assert prompts(tacet, id) == [SECRET, "quicker"]


@pytest.mark.parametrize(
    "command",
    ["run", "chat", "doctor", "validate", "model list", "session list", "session reconcile"]
    + ["context list", "log show", "log key", "vault passphrase --remove"],
)
def test_every_command_begins_with_expiry(tacet, toy, command):
    id, later = keep(tacet, toy), keep(tacet, toy, "--retain-for", "1h")
    vaults.expire(tacet, id)
    tacet(*command.split())
    assert not is_stored(tacet, id) and is_stored(tacet, later)
    assert ending(tacet, id) == ("cleanup_succeeded", "scheduled_retention_expiry")


def test_air_gapped_runs_and_verifying_leave_even_what_has_expired(tacet, toy):
    vaults.expire(tacet, keep(tacet, toy))
    before = vaults.files(tacet.home)
    tacet.ok("run", "--model", toy, "--mode", "air-gapped", input=SECRET)
    tacet.ok("log", "verify")
    assert vaults.files(tacet.home) == before


def test_what_has_expired_never_opens_even_if_it_cannot_be_removed(ordinary, toy):
    id = keep(ordinary, toy)
    vaults.expire(ordinary, id)
    paths = [ordinary.home / "vault/live", vaults.key_of(ordinary, id), vaults.log_of(ordinary, id)]
    for path in paths:
        path.chmod(0o500)
    for command in (["session", "show"], ["chat", "--resume"], ["session", "retain", "--for=1d"]):
        result = ordinary.fails(1, "expired at 1970", *command, id)
        assert "the vault needs attention" in result.stderr and not result.stdout
    assert is_stored(ordinary, id)
    for path in paths:
        path.chmod(0o700)
    assert ending(ordinary, id) == ("cleanup_succeeded", "scheduled_retention_expiry")


@pytest.mark.parametrize(
    "end, message, verdict",
    [
        (lambda t, id: t.ok("session", "cleanup", id), "was cleaned up at", "was destroyed"),
        (vaults.expire, "expired at", "was destroyed"),
        (lambda t, id: t.ok("vault", "erase", "--yes"), "was erased", "no content stored"),
    ],
)
def test_an_open_chat_ends_with_its_session(tacet, toy, end, message, verdict):
    with open_chat(tacet, "--model", toy, *PERSISTENT) as chat:
        (id,) = rows(tacet)
        end(tacet, id)
        assert chat.wait(60) == 1
        reason, last = chat.stderr.read().splitlines()
    assert message in reason and "privacy verified" in last and verdict in last
    assert not is_stored(tacet, id)


def test_a_killed_chat_is_abandoned_and_can_be_resumed(tacet, toy):
    with open_chat(tacet, "--model", toy, *PERSISTENT):
        (id,) = rows(tacet)
    wait_for(
        lambda: not subprocess.run(["flock", "-n", vaults.log_of(tacet, id), "true"]).returncode
    )
    tally = tacet.json("session", "reconcile")
    assert "a process that died" in tally.pop("notes")[0]
    assert tally == {
        "scanned": 1,
        "changed": 1,
        "orphaned": 0,
        "abandoned_active": 1,
        "unchanged": 0,
    }
    report = tacet.json("session", "report", id)
    assert (report["verdict"], report["lifecycle"]["state"]) == ("partial", "abandoned_active")
    assert tacet.ok("session", "reconcile").stdout == "1 checked, 0 changed.\n"
    tacet.ok("chat", "--resume", id, input="and then")
    assert prompts(tacet, id) == [SECRET, "and then"]
    reply = tacet.json("session", "reconcile", id[:8])
    assert set(reply) == OUTCOME and reply["lifecycle_state"] == "completed_retained"


@pytest.mark.parametrize("lost", [vaults.key_of, vaults.log_of])
def test_half_a_session_is_an_orphan(tacet, toy, lost):
    id, other = keep(tacet, toy), keep(tacet, toy)
    lost(tacet, id).unlink()
    assert tacet.json("session", "reconcile")["orphaned"] == 1 and not is_stored(tacet, id)
    assert ending(tacet, id) == ("cleanup_succeeded", "startup_orphan_reconciliation")
    assert vaults.states_recorded(tacet, id)[-2:] == ["orphaned", "cleanup_succeeded"]
    assert prompts(tacet, other) == [SECRET]


def test_an_interrupted_cleanup_is_finished(tacet, toy):
    id = keep(tacet, toy)
    tacet("session", "cleanup", id, prefix=vaults.injecting("unlink:signal=KILL"))
    assert '"cleanup_pending"' in vaults.entry_of(tacet, id).read_text() and is_stored(tacet, id)
    assert "finished its cleanup" in tacet.ok("session", "reconcile").stdout
    assert ending(tacet, id) == ("cleanup_succeeded", "manual_operator_request")
    assert not is_stored(tacet, id)


def test_a_failed_cleanup_is_told_and_tried_again(ordinary, toy):
    id = keep(ordinary, toy)
    vaults.log_of(ordinary, id).chmod(0o400)
    ordinary.fails(1, "the cleanup failed, and will be tried again", "session", "cleanup", id)
    assert not (ordinary.home / "keys" / id).exists()
    report = ordinary.json("session", "report", id)
    assert (report["lifecycle"]["state"], report["erasure"]["verdict"]) == (
        "cleanup_failed",
        "failed",
    )
    assert "Permission denied" in report["cleanup"]["error"]
    ordinary.fails(1, "its state is cleanup_failed", "session", "show", id)
    ordinary.fails(1, "Permission denied", "session", "reconcile")
    vaults.log_of(ordinary, id).chmod(0o600)
    assert ordinary.json("session", "report", id)["cleanup"]["error"] is None
    assert vaults.states_recorded(ordinary, id)[-2:] == ["cleanup_failed", "cleanup_succeeded"]


def test_a_receipt_that_could_not_be_written_can_be_had_later(tacet, toy, tmp_path):
    cleanup = ("session", "cleanup", keep(tacet, toy), "--receipt", tmp_path / "new/receipt")
    tacet.fails(1, "it was destroyed, but there is no receipt yet", *cleanup)
    (tmp_path / "new").mkdir()
    assert "DELETION RECEIPT" in tacet.ok(*cleanup).stdout
    tacet.ok("log", "verify", tmp_path / "new/receipt")
