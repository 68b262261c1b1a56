"""What the proxy keeps, and what it does not: memory, files, stored content and gaps."""

import base64
import contextlib
import fcntl
import gzip
import json
import random
import resource
import secrets
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard
from blake3 import blake3

from harness import ROOT, Tacet, wait_for
from ledgers import Ledger, chained
from processes import writable_memory
from proxying import CHAT, ask, calls, chunk, delta, encoded, head, reply, request, stream_start
from serving import needs_root

pytest_plugins = ["proxy_fixtures"]


def in_memory(proxy, *texts):
    regions = list(writable_memory(proxy.process.pid))
    return {text for text in texts if any(text.encode() in region for region in regions)}


def on_disk(tacet, *texts):
    files = [path.read_bytes() for path in tacet.home.rglob("*") if path.is_file()]
    return {text for text in texts if any(text.encode() in data for data in files)}


class Secrets:
    def __init__(self):
        self.all = [secrets.token_hex(8) for _ in range(6)]
        self.key, self.query, self.session, self.prompt, self.result, self.answer = self.all
        self.path = f"{CHAT}?key={self.query}"
        self.headers = {"Authorization": f"Bearer {self.key}", "X-Tacet-Session": self.session}
        self.body = ask(f"{self.prompt} " * 100, system=self.prompt)
        self.body["messages"].append({"role": "tool", "tool_call_id": "1", "content": self.result})

    def request(self, code=bytes, coding="identity"):
        headers = {**self.headers, "Content-Encoding": coding}
        return request(code(encoded(self.body)), self.path, headers)


@needs_root
@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", [(), ("--store-content",)], ids=["plain", "storing"])
def test_nothing_is_left_in_memory_or_on_disk(tacet, start, mock, authority, trusting, flags):
    upstream, s = mock(authority.issue_cert("localhost")), Secrets()
    proxy = start("--upstream", upstream.url, *flags, env=trusting)
    upstream.answer = stream_start(delta(s.answer))
    with proxy.connect() as client:
        client.send(s.request()).expect(upstream.answer)
        assert in_memory(proxy, *s.all) == set(s.all)  # the control
    text = delta(s.answer * 3000, "stop")
    exchanges = [
        (s.request(), reply(text)),
        (
            s.request(gzip.compress, "gzip"),
            reply(gzip.compress(text), headers={"Content-Encoding": "gzip"}),
        ),
        (
            s.request(zstandard.compress, "zstd"),
            reply((zstandard.compress(text),), headers={"Content-Encoding": "zstd"}),
        ),
        (
            request((encoded(s.body), b" " * 300_000), s.path, s.headers),
            stream_start(text) + chunk(b""),
        ),
        (s.request(lambda body: body[:-9]), reply({"error": {"message": s.prompt}}, 400)),
        (s.request(lambda body: body.replace(b" ", b"\\ud800", 9)), [stream_start(text), None]),
        (s.request(), s.answer.encode() + b"\r\n"),
    ]
    for count, (sent, upstream.answer) in enumerate(exchanges, 2):
        with proxy.connect() as client:
            got = client.send(sent).receive()
            assert got.status != 502 or not any(text.encode() in got.raw for text in s.all)
        proxy.calls(count)
        wait_for(lambda: not in_memory(proxy, *s.all), 10)
    for sent in (s.request().replace(b"localhost", b"example.com"), s.request()[:-20]):
        with proxy.connect() as client:
            client.send(sent)
    upstream.stop()
    refusal = proxy.send(s.body, s.path, s.headers).error(502)
    wait_for(lambda: not in_memory(proxy, *s.all), 10)
    said = proxy.stop() + refusal + tacet.ok("context", "list", "--json").stdout
    assert not any(text in said for text in s.all) and not on_disk(tacet, *s.all)
    assert on_disk(tacet, "openai-chat")  # the control


def test_replay_gives_the_exact_bytes(tacet, start, upstream):
    proxy = start("--upstream", upstream.url, "--store-content")
    generator = random.Random(4)
    texts = [generator.randbytes(1000).hex() for _ in range(99)]
    bodies = [json.dumps(ask(*texts[:n])).encode() for n in range(1, 100, 2)]
    odd = [b'{ "prompt" :"caf\xe9\\u00e9"}\r\n', b"not JSON", b""]
    for body in bodies + odd:
        proxy.send(body)
    upstream.answer = reply(
        gzip.compress(delta("Hello", "stop")), headers={"Content-Encoding": "gzip"}
    )
    proxy.send(gzip.compress(bodies[0]), headers={"Content-Encoding": "gzip"})
    found = proxy.calls(54)
    for index in (0, 1, 49, 50, 51, 52):
        with tacet.start("context", "replay", found[index]["snapshot_id"]) as process:
            assert process.stdout.buffer.read() == (bodies + odd)[index]
            assert "It matches" in process.stderr.read() and process.wait() == 0
    assert tacet.ok("context", "replay").stdout.encode() == bodies[0]
    assert tacet.ok("context", "replay", "--reply").stdout.encode() == delta("Hello", "stop")
    (log,) = tacet.home.glob("vault/objects/*/log")
    assert log.stat().st_size < sum(map(len, bodies)) / 6


def test_replay_refuses_what_the_ledger_does_not_say(tacet, start, upstream):
    proxy = start("--upstream", upstream.url, "--store-content")
    proxy.send(ask("one")), proxy.send(ask("two"))
    proxy.stop()
    ledger = Ledger(tacet.home)
    records = ledger.records()
    first, second = (record for record in records if record["type"] == "snapshot")
    for second["request_hash"], message in [
        (first["request_hash"], "does not have the blocks that the ledger names"),
        ("0" * 64, "does not have that content"),
    ]:
        ledger.write(chained(records))
        tacet.fails(1, message, "context", "replay")
    ledger.forget("checkpoint")
    (proxy := start("--upstream", upstream.url)).send(ask("three"))
    proxy.stop()
    tacet.fails(1, "was not stored", "context", "replay")
    tacet.fails(1, "was not stored", "log", "prove", "--disclose", calls(tacet)[-1]["seq"])


def test_a_disclosure_shows_one_call_and_nothing_else(tacet, start, upstream, tmp_path):
    proxy = start("--upstream", upstream.url, "--store-content")
    upstream.answer = reply(delta("an answer", "stop") + b"\xff")
    for texts in (
        ["first"],
        ["other session"],
        ["first", "reply", "second"],
        ["first", "reply", "second", "x", "later"],
    ):
        proxy.send(ask(*texts))
    call, path = proxy.calls(4)[2], tmp_path / "bundle.json"
    tacet.ok("log", "prove", "--disclose", call["snapshot_id"], "--output", path)
    assert "later" not in path.read_text() and "other session" not in path.read_text()
    assert "disclosures" not in tacet.json("log", "prove", call["snapshot_id"])
    bundle = json.loads(path.read_text())
    assert (
        tacet.json("log", "prove", "--disclose", call["seq"])["disclosures"]
        == bundle["disclosures"]
    )
    tacet.fails(2, "is no snapshot", "log", "prove", "--disclose", call["observation_seq"])
    tacet.fails(2, "at most 100 calls", "log", "prove", "--disclose", *[call["seq"]] * 101)
    (shown,) = bundle["disclosures"]
    assert [block["text"] for block in shown["blocks"]] == ["first", "reply", "second"]
    assert json.loads(shown["request"]["text"]) == ask("first", "reply", "second")
    assert base64.b64decode(shown["reply"]["base64"]).endswith(b"\xff")
    recorded = tacet.json("context", "show", call["snapshot_id"])["blocks"]
    for block, expected in zip(shown["blocks"], recorded, strict=True):  # as docs/formats.md has it
        digest = blake3(block["text"].encode(), key=bytes(32)).digest()
        assert blake3(digest, key=bytes.fromhex(block["key"])).hexdigest() == expected["hash"]
    assert len({block["key"] for block in shown["blocks"]}) == 3

    auditor = Tacet(tmp_path / "auditor")
    assert auditor.json("log", "verify", path)["disclosed_calls"] == 1
    assert "Disclosed: the text of 1 call" in auditor.ok("log", "verify", path).stdout
    first, second, third = shown["blocks"]
    for change, message in [
        ({"blocks": [first, second, {**third, "text": "Second"}]}, "block 3 is not the one"),
        ({"blocks": [second, first, third]}, "block 1 is not the one"),
        ({"blocks": [first, {**second, "base64": "AA=="}, third]}, "block 2 is not the one"),
        ({"blocks": [first, second]}, "it has 2 blocks, and the call had 3"),
        ({"request": first}, "its request is not"),
        ({"reply": first}, "its reply is not"),
        ({"snapshot_seq": 1}, "lacks its snapshot"),
        ({"note": "unchecked"}, "one too many"),
    ]:
        path.write_text(json.dumps({**bundle, "disclosures": [shown | change]}))
        auditor.fails(1, message, "log", "verify", path)
    path.write_text(json.dumps({**bundle, "disclosures": {}}))
    auditor.fails(1, "not a list", "log", "verify", path)
    path.write_text(json.dumps(bundle)[:-1] + ', "disclosures": []}')
    auditor.fails(1, "two lists", "log", "verify", path)


def test_a_recording_is_kept_and_destroyed_like_any_object(tacet, start, upstream):
    assert "There is no recording" in tacet.ok("context", "recordings").stderr
    proxy = start("--upstream", upstream.url, "--store-content", "--retain-for", "1h")
    proxy.send(ask("same"))
    (before,) = proxy.calls(1)
    (listed,) = tacet.json("context", "recordings")["recordings"]
    assert (listed["recording_id"], listed["stores_content"]) == (before["recording"], True)
    assert listed["lifecycle"]["retention_deadline"]
    tacet.ok("context", "retain", before["recording"][:8], "--for", "forever")
    assert "until it is cleaned up" in tacet.ok("context", "recordings").stdout
    receipt = tacet.json("context", "cleanup", before["recording"])["receipt_path"]
    assert tacet.json("log", "verify", receipt)["valid"]
    tacet.fails(1, "the call's recording", "context", "replay")

    def has_new_key():
        proxy.send(ask("same"))
        return proxy.records("snapshot")[-1]["recording"] != before["recording"]

    wait_for(lambda: len(tacet.json("context", "recordings")["recordings"]) == 2)
    wait_for(has_new_key)
    proxy.stop()
    assert calls(tacet)[-1]["content_hash"] != before["content_hash"]
    assert json.loads(tacet.ok("context", "replay").stdout) == ask("same")
    assert tacet.json("log", "verify", "--strict")["valid"]
    tacet.fails(2, "see 'tacet context recordings'", "context", "cleanup", "nobody")


def test_the_next_start_records_the_gap_of_a_crash(tacet, start, upstream):
    running, doomed = (start("--upstream", upstream.url) for _ in range(2))
    doomed.send(ask("Hi"))
    (call,) = doomed.calls(1)
    doomed.kill()
    start().stop(), start().stop()
    (gap,) = running.records("gap")
    assert (gap["reason"], gap["recording"], gap["snapshots_lost"]) == (
        "crash",
        call["recording"],
        None,
    )
    assert gap["from_ms"] <= gap["to_ms"] and tacet.json("log", "verify")["valid"]


def test_an_unwritable_ledger_stops_no_call_and_leaves_a_gap(tacet, start, upstream):
    proxy, texts = start("--upstream", upstream.url), [str(n) for n in range(11)]

    def limit(size):
        resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def lose(count):
        limit((tacet.home / "ledger/records.jsonl").stat().st_size + 100)
        assert proxy.send(ask(*texts[:count])).status == 200
        assert "calls are being forwarded, but not recorded" in proxy.process.stderr.readline()

    proxy.send(ask(*texts[:1]))
    proxy.calls(1)
    wait_for(lambda: not tacet.json("log", "verify")["unsigned_tail"])
    lose(3)
    limit(resource.RLIM_INFINITY)
    wait_for(lambda: sum(gap["observations_lost"] for gap in proxy.records("gap")) == 1)
    proxy.send(ask(*texts[:5]))
    assert [call["composition"]["message_count"] for call in proxy.calls(2)] == [1, 5]
    wait_for(lambda: not tacet.json("log", "verify")["unsigned_tail"])
    lose(7)
    proxy.stop()
    start().stop()
    gaps = proxy.records("gap")
    assert {gap["reason"] for gap in gaps} == {"ledger_unwritable"}
    assert [sum(gap[f"{half}_lost"] for gap in gaps) for half in ("snapshots", "observations")] == [
        2,
        2,
    ]
    assert tacet.json("log", "verify")["valid"]


def test_a_ledger_that_hangs_holds_traffic_only_for_a_while(tacet, proxy):
    with open(tacet.home / "ledger/records.jsonl") as file, proxy.connect() as client:
        fcntl.flock(file, fcntl.LOCK_EX)
        for _ in range(400):
            assert client.send(request(ask("Hi"))).receive().status == 200
    proxy.stop()
    gaps = proxy.records("gap")
    assert {gap["reason"] for gap in gaps} == {"ledger_stalled"}
    assert len(calls(tacet)) + sum(gap["snapshots_lost"] for gap in gaps) == 400


def test_two_busy_proxies_share_a_ledger_and_lose_nothing(tacet, start, upstream):
    proxies = [start("--upstream", upstream.url, *flags) for flags in ((), ("--store-content",))]

    def converse(number):
        texts = [f"{number} {turn} " + "x" * 20_000 * (turn % 9 == 0) for turn in range(79)]
        with proxies[number % 2].connect() as client:
            for count in range(1, 80, 2):
                client.send(request(ask(*texts[:count], model=str(number)))).receive()

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(converse, range(12)))
    for proxy in proxies:
        proxy.stop()
    found = calls(tacet)
    assert len(found) == 480 and {call["status"] for call in found} == {"ok"}
    assert len({(call["model"], call["session"]) for call in found}) == 12
    assert tacet.json("log", "verify", "--strict")["valid"] and not proxy.records("gap")
    verifier = [
        sys.executable,
        ROOT / "tests/verifiers/verify.py",
        tacet.home / "ledger/records.jsonl",
    ]
    subprocess.run(verifier, check=True, capture_output=True)


def test_a_ledger_that_is_moved_aside_is_begun_anew(tacet, proxy, upstream):
    upstream.answer = stream_start()
    with proxy.connect() as client:
        client.send(request(ask("a"))).expect(stream_start())
        wait_for(
            lambda: proxy.records("snapshot") and not tacet.json("log", "verify")["unsigned_tail"]
        )
        (tacet.home / "ledger").rename(tacet.home / "aside")
    upstream.answer = reply()
    proxy.send(ask("a", "b", "c"))
    proxy.stop()
    assert [call["session_binding"] for call in calls(tacet)] == ["history"]
    assert [gap["observations_lost"] for gap in proxy.records("gap")] == [1]
    assert tacet.json("log", "verify", "--strict")["valid"]


@pytest.mark.unsanitized
def test_copies_in_memory_have_a_limit(proxy, upstream):
    upstream.on_head = lambda connection: not upstream.requests.append(None)
    large = head(f"POST {CHAT} HTTP/1.1", {"Host": "localhost", "Content-Length": 64 << 20})
    with contextlib.ExitStack() as stack:
        for count in range(1, 16):
            stack.enter_context(proxy.connect()).send(large)
            wait_for(lambda count=count: len(upstream.requests) == count)
        assert proxy.send(bytes(64 << 20)).status == 200
        assert proxy.calls(1)[0]["unread"] == "overloaded"


def test_a_recording_of_format_1_still_replays(tacet):
    """It also shows that each protocol's blocks are still read as they were hashed."""
    shutil.copytree(ROOT / "tests/fixtures/recording-1", tacet.home)
    found = calls(tacet)
    assert len({call["protocol"] for call in found}) == 5
    for call in found:
        assert "A file" in tacet.ok("context", "replay", call["snapshot_id"]).stdout
