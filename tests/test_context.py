"""The records of model calls, and `tacet context`."""

import hashlib
import json
import signal
import subprocess

import pytest
from blake3 import blake3

from ledgers import KEPT, Ledger, canonical, chained, digest, entry, script
from toy_model import ANSWER, WORDS

# The toy model has a token for each byte.
FRAME = 19  # the template around a lone prompt
TURN = FRAME + len(ANSWER) + 2  # and with the answer and its end
SYSTEM_FRAME = 10


@pytest.fixture
def ledger(tacet):
    return Ledger(tacet.home)


@pytest.fixture
def chat(tacet, toy):
    def talk(prompts, *flags):
        tacet.ok("chat", "--model", toy, *flags, input="".join(f"{p}\n" for p in prompts))
        return calls(tacet)[-len(prompts) :]

    return talk


def calls(tacet, *args):
    return list(map(json.loads, tacet.ok("context", "list", "--json", *args).stdout.splitlines()))


def figures(found, key):
    return [call["health"][key] for call in found]


def table(tacet, *args):
    return [row.split() for row in tacet.ok("context", *args).stdout.splitlines()]


def test_token_counts_are_exact(tacet, chat):
    found = chat(["aaaa", "bb", "c"], "--system", "Be brief", "--ctx", 512)
    first = SYSTEM_FRAME + 8 + FRAME + 4
    totals = [first, first + TURN + 2, first + 2 * TURN + 3]
    for turn, (call, total) in enumerate(zip(found, totals, strict=True)):
        parts = call["composition"]
        assert parts["total_tokens"] == call["usage"]["input_tokens"] == total
        assert (parts["system_tokens"], parts["message_tokens"]) == (8, total - 8)
        assert (parts["message_count"], parts["token_source"]) == (2 * turn + 1, "tokenizer")
        assert call["usage"]["output_tokens"] == len(WORDS) + 1
        assert (call["status"], call["response_to"]) == ("ok", call["snapshot_id"])
    cached = [0, *totals[:-1]]
    assert [call["usage"]["cached_tokens"] for call in found] == cached
    assert figures(found, "pressure") == [10000 * total // 512 for total in totals]
    assert figures(found, "cache_hit") == [10000 * cached[i] // totals[i] for i in range(3)]
    assert figures(found, "drift") == [None, 10000 * 2 // 3, 10000 * 2 // 5]
    assert figures(found, "events") == [[]] * 3 and figures(found, "truncation") == [False] * 3
    listed = [row[-4:-1] for row in table(tacet, "list")[1:]]
    assert listed == [[str(totals[i]), str(cached[i]), "9"] for i in range(3)]


def test_a_cold_cache_is_no_alarm_but_a_missed_one_is(tacet, chat):
    chat(["a", "b" * 400])
    first, second = tacet.json("context", "health")["calls"]
    assert (first["health"]["cache_hit"], first["bands"]["cache_hit"]) == (0, None)
    assert second["bands"]["cache_hit"] == "critical"
    rows = table(tacet, "health")
    assert rows[1][3:5] == ["0.0%", "-"] and rows[2][3:5] == ["4.2%", "critical"]


def test_each_band_starts_where_it_should(tacet, ledger):
    edges = {
        "pressure": [(5999, "healthy"), (6000, "warning"), (7999, "warning"), (8000, "critical")]
        + [(9499, "critical"), (9500, "overflow"), (None, None)],
        "cache_hit": [(999, "critical"), (1000, "warning"), (2999, "warning"), (3000, "healthy")],
        "drift": [(7000, "healthy"), (7001, "warning"), (9000, "warning"), (9001, "critical")],
        "repetition": [(5000, "healthy"), (5001, "warning"), (8000, "warning"), (8001, "critical")],
    }
    cases = [(key, value, band) for key in edges for value, band in edges[key]]
    snapshots = [entry("snapshot", health={key: value}) for key, value, _ in cases]
    observations = [
        entry("observation", snapshot_seq=seq, health={key: value})
        for seq, (key, value, _) in enumerate(cases, 1)
    ]
    ledger.driver.ok(input=script(snapshots + observations[::-1]))
    found = zip(cases, tacet.json("context", "health")["calls"], strict=True)
    assert [(key, call["health"][key], call["bands"][key]) for (key, _, _), call in found] == cases


NINE = "one two three four five six seven eight nine"


@pytest.mark.parametrize(
    "prompts, expected",
    [
        (["too short to tell"], None),
        ([NINE], 0),
        ([NINE, NINE.replace(" ", " \u00a0")], 10000 * 2 // 4),
        ([NINE, "a", "b", NINE + " ten"], 10000 * 2 // 3),
        (["天地玄黄宇宙洪荒" * 3], 10000 * (17 - 8) // 17),
    ],
)
def test_repetition(chat, prompts, expected):
    assert figures(chat(prompts), "repetition")[-1] == expected


def test_a_cut_reply_and_dropped_turns_are_truncation(tacet, chat):
    (call,) = chat(["aaaa"], "--max-tokens", 2)
    assert call["finish_reason"] == "length"
    assert call["truncation_detected"] and call["health"]["truncation"]
    tacet.configure("chat_context_token_budget = 200")
    found = chat(["a", "b", "c" * 200, "d"])
    assert figures(found, "truncation") == [False, False, False, True]
    assert figures(found, "events") == [[], [], [], ["ContextReset"]]
    assert figures(found, "drift")[-1] == 10000
    assert table(tacet, "health")[-1][-3:] == ["ContextReset", "dropped_turns", "Truncated"]


def test_halving_either_messages_or_tokens_is_a_reset(tacet, chat):
    tacet.configure("chat_context_turn_limit = 1")
    assert figures(chat(["a" * 300, "b", "c"]), "events") == [[], [], ["ContextReset"]]
    tacet.configure("chat_context_token_budget = 200")
    found = chat(["a", "b", "c" * 200, "d" * 400])
    assert figures(found, "events")[-1] == ["ContextReset"]


def test_a_resumed_session_goes_on_from_its_last_call(tacet, ledger, chat):
    session = chat(["a", "b"], "--system", "Be brief", *KEPT)[0]["session"]
    chat(["another session"])
    (same,) = chat(["c"], "--resume", session)
    (other,) = chat(["d"], "--resume", session, "--system", "Be long")
    assert figures([same, other], "drift") == [10000 * 2 // 5, 10000 * 2 // 7]
    assert figures([same, other], "events") == [[], ["SystemPromptChanged"]]
    assert tacet.json("context", "show", same["snapshot_id"])["bands"]["cache_hit"] is None
    snapshots = ledger.records("snapshot")
    stored = snapshots[3]["skeleton"]
    assert (stored["base"], stored["parts"][0]) == (snapshots[1]["seq"], [0, 4])
    assert len(stored["parts"]) == 3 and ledger.verify()["valid"]
    assert [call["session"] for call in calls(tacet, session[:8])] == [session] * 4

    changes = tacet.json("context", "diff")
    assert (changes["from"], changes["to"]) == (same["snapshot_id"], other["snapshot_id"])
    assert (changes["token_change"], changes["common_prefix"]) == (TURN + 1 - 1, 0)
    words = [block["change"] for block in changes["blocks"]]
    assert words == ["added", "removed", *["kept"] * 5, "added", "added"]


def test_a_resume_sees_a_tool_that_is_gone_and_refuses_an_altered_call(tacet, ledger, chat):
    session = chat(["a"], *KEPT)[0]["session"]
    records = ledger.records()
    blocks = records[2]["skeleton"]["parts"]
    blocks.insert(0, {"hash": "0" * 64, "kind": "text", "role": "tool"})
    records[2]["skeleton_hash"] = digest(canonical(blocks))
    ledger.write(chained(records))
    ledger.forget("checkpoint")
    assert figures(chat(["b"], "--resume", session), "events") == [["ToolSetChanged"]]
    ledger.write(
        line.replace(b'"provider":"tacet"', b'"provider":"other"') for line in ledger.lines()
    )
    tacet.fails(1, "last call cannot be read from the ledger", "chat", "--resume", session)
    tacet.fails(1, "record 3 is bad: it does not match its record_hash", "context", "list")


def test_show_and_diff(tacet, chat):
    tacet.fails(2, "no model call has been recorded yet", "context", "show")
    assert "No model call" in tacet.ok("context", "list").stderr
    first, _, third = chat(["same", "other", "same"], "--system", "Be brief")
    (later,) = chat(["same"])
    assert tacet.json("context", "show")["snapshot_id"] == later["snapshot_id"]
    shown = tacet.json("context", "show", first["session"][:8])
    assert third.items() <= shown.items()
    assert digest(canonical(shown["blocks"])) == third["skeleton_hash"]
    roles = ["system", *["user", "assistant"] * 2, "user"]
    assert [block["role"] for block in shown["blocks"]] == roles
    assert shown["blocks"][1] == shown["blocks"][5] != shown["blocks"][3]
    rows = table(tacet, "show", third["snapshot_id"][:8].upper())
    assert [row[2] for row in rows if row[0] == "Block"] == [f"{role}," for role in roles]

    pair = first["snapshot_id"], third["snapshot_id"]
    assert tacet.json("context", "diff", *pair)["common_prefix"] == 2
    assert [row[0] for row in table(tacet, "diff", *pair[::-1])[1:]] == ["kept"] * 2 + [
        "removed"
    ] * 4
    tacet.fails(2, "the first call of its session", "context", "diff", pair[0])
    tacet.fails(2, "no call or session has that id", "context", "show", "nobody")


def test_an_ambiguous_id_is_refused(tacet, ledger):
    ledger.driver.ok(input=script([entry("snapshot", snapshot_id=name) for name in ("ab", "ac")]))
    tacet.fails(2, "several ids start like that", "context", "show", "a")


@pytest.mark.parametrize("sent, status", [(signal.SIGINT, "cancelled"), (signal.SIGKILL, None)])
def test_a_call_that_does_not_finish(tacet, ledger, endless, sent, status):
    with tacet.start("run", "--model", endless, "Hello", stdin=subprocess.DEVNULL) as process:
        assert process.stdout.read(1)
        process.send_signal(sent)
        process.communicate(timeout=30)
    assert [call["status"] for call in calls(tacet)] == [status]
    assert table(tacet, "list")[1][-1] == (status or "unanswered")


@pytest.mark.parametrize("window", [4096, 512])
def test_records_grow_with_what_is_new(ledger, chat, window):
    found = chat([f"{turn:04}" for turn in range(40)], "--system", "Be brief", "--ctx", window)
    sizes = [len(line) for line in ledger.lines() if b'"type":"snapshot"' in line]
    assert found[-1]["composition"]["message_count"] >= (79 if window == 4096 else 7)
    assert max(sizes) < sizes[1] + 60 and ledger.verify()["valid"]


def test_no_content_and_no_hash_that_could_be_guessed(tacet, ledger, chat):
    prompt, system = "the secret is swordfish", "a confidential instruction"
    one, two = (chat([prompt], "--system", system, *flags)[0] for flags in ((), KEPT))
    stored = b"".join(path.read_bytes() for path in ledger.folder.iterdir())
    for text in (prompt.encode(), system.encode(), ANSWER.encode()):
        guesses = [blake3(text), blake3(text, key=bytes(32)), hashlib.sha256(text)]
        assert not any(form in stored for form in (text[:12], text[-12:], text.hex().encode()))
        assert not any(guess.hexdigest().encode() in stored for guess in guesses)
    assert all(one[key] != two[key] for key in ("skeleton_hash", "content_hash", "reply_hash"))
    changes = tacet.json("context", "diff", one["snapshot_id"], two["snapshot_id"])
    assert [block["change"] for block in changes["blocks"]] == ["added"] * 2 + ["removed"] * 2
