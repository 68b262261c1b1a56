"""Many sessions at once, with clients that leave and engines that are killed."""

import collections
import os
import random
from concurrent.futures import ThreadPoolExecutor

import toy_model
from harness import IN_CI, SANITIZED, wait_for
from processes import status
from serving import FRAME, kill, needs_root, of_type, report_of, text_of

pytest_plugins = ["serve_fixtures"]

CLIENTS = 16
WARM_UP, SESSIONS = (32, 100) if SANITIZED else (100, 300 if IN_CI else 1000)
SAYINGS = {name: [f"Only {name}", f" says {name}."] for name in ("ann", "bob", "cat", "dan")}


class Client:
    """One session. Its model decides its answer, and its number the length of its prompt."""

    def __init__(self, server, number):
        self.server, self.number, self.random = server, number, random.Random(number)
        self.model = self.random.choice(list(SAYINGS))
        self.answer = "".join(SAYINGS[self.model])
        self.prompt = f"question number {number} ".ljust(30 + number % 200, "?")

    def check(self, answer, prompt_tokens):
        assert (answer, prompt_tokens) == (self.answer, FRAME + len(self.prompt))
        return "answered"

    def check_events(self, events, report):
        if events[-1]["success"]:
            return self.check(text_of(events), report["session_profile"]["usage"]["input_tokens"])
        assert self.answer.startswith(text_of(events))
        assert "tacet-engine" in of_type(events, "error")[0]["message"]
        return "killed"

    def lost(self, exchange):
        """Whether it failed before its first byte, as only a killed engine may make it."""
        if exchange.reply.status != 200:
            assert "tacet-engine" in exchange.error(500)
        return exchange.reply.status != 200

    def run(self):
        exchange = self.server.post("/api/run/stream", prompt=self.prompt, model_id=self.model)
        if self.lost(exchange):
            return "killed"
        events = list(exchange)
        return self.check_events(events, report_of(events))

    def completion(self):
        messages = [{"role": "user", "content": self.prompt}]
        exchange = self.server.post("/v1/chat/completions", model=self.model, messages=messages)
        if self.lost(exchange):
            return "killed"
        reply = exchange.json()
        return self.check(
            reply["choices"][0]["message"]["content"], reply["usage"]["prompt_tokens"]
        )

    def chat(self):
        cancels = self.random.random() < 0.5
        start = self.server.post("/api/chat/start", model_id="endless" if cancels else self.model)
        if self.lost(start):
            return "killed"
        session = start.json()["session_id"]
        path = f"/api/chat/{session}"
        turn = self.server.post(f"{path}/message/stream", prompt=self.prompt)
        if turn.reply.status != 200:
            assert turn.reply.status == 404 or self.lost(turn)
            return "killed"
        if cancels and self.random.random() < 0.5:
            assert self.server.post(f"{path}/cancel").reply.status in (200, 404)
        events = [] if cancels else list(turn)
        end = self.server.post(f"{path}/end")
        if end.reply.status == 404:
            assert "tacet-engine" in str(self.server.report(session)["lifecycle"])
            return "killed"
        if cancels:
            assert not list(turn)[-1]["success"]
            return "cancelled"
        return self.check_events(events, end.json()["report"])

    def leave(self):
        exchange = self.server.post("/api/run/stream", prompt=self.prompt, model_id="endless")
        if self.random.random() < 0.7:
            exchange.reply.read(self.random.randrange(300))
        exchange.close()
        return "left"

    def upload(self):
        made = self.server.upload(("notes.txt", self.prompt.encode()), name=self.model).json()
        path = f"/api/corpora/{made['corpus']['corpus_id']}"
        found = self.server.post(f"{path}/query", query="question").json()
        assert [hit["text"] for hit in found["results"]] == [self.prompt]
        self.server.post(f"{path}/cleanup").json()
        return "searched"

    def kill_all(self):
        exchange = self.server.post("/api/run/stream", prompt=self.prompt, model_id="endless")
        if not self.lost(exchange):
            kill(*self.server.engines())
            assert "tacet-engine" in of_type(exchange, "error")[0]["message"]
        return "killed"

    def __call__(self):
        if self.number % 100 == 0:
            return self.kill_all()
        if self.random.random() < 0.05 and (engines := self.server.engines()):
            kill(self.random.choice(engines))
        kinds = [self.run, self.completion, self.chat, self.leave, self.upload]
        return self.random.choices(kinds, [6, 4, 6, 3, 1])[0]()


def settled(server):
    """The server's descriptors and memory, once it has only its spare engine and their keepers."""
    pid = server.process.pid
    wait_for(lambda: len(server.records("session_started")) == len(server.records("session_ended")))
    assert server.post("/api/run", prompt="hi").json()["success"]
    wait_for(lambda: len(server.processes()) == 6 and int(status(pid)["Threads"]) <= 3)
    return lambda: len(os.listdir(f"/proc/{pid}/fd")), int(status(pid)["RssAnon"].split()[0])


@needs_root
def test_mixed_sessions_neither_cross_nor_leak(serve, tmp_path):
    models = {k: toy_model.write(tmp_path / f"{k}.gguf", v) for k, v in SAYINGS.items()}
    server = serve("threads = 1", **models)

    def drive(numbers):
        with ThreadPoolExecutor(CLIENTS) as pool:
            return collections.Counter(pool.map(lambda n: Client(server, n)(), numbers))

    drive(range(WARM_UP))
    descriptors, kib_before = settled(server)
    descriptors_before = descriptors()
    outcomes = drive(range(WARM_UP, WARM_UP + SESSIONS))
    _, kib_after = settled(server)
    assert set(outcomes) == {"answered", "killed", "cancelled", "left", "searched"}
    assert outcomes["answered"] > SESSIONS / 2
    wait_for(lambda: descriptors() <= descriptors_before)
    assert SANITIZED or kib_after < kib_before + 4096  # LeakSanitizer checks the other build.
    server.stop()
    assert "failed" not in {r["report"]["verdict"] for r in server.records("session_ended")}
    server.tacet.ok("log", "verify")
