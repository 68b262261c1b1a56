"""Sessions, findings, the context API and the export."""

import json
import random
import socket

import jsonschema
import pytest
from google.protobuf.json_format import Parse
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from harness import wait_for
from ledgers import Ledger, entry, script
from proxying import COMPLETION, Client, ask, calls, named, reply, request

pytest_plugins = ["proxy_fixtures", "serve_fixtures"]

MESSAGES = "/v1/messages"


def prose(seed, words=60):
    generator = random.Random(seed)
    return " ".join("".join(generator.choices("aeiourstln", k=5)) for _ in range(words))


class Agent:
    """A coding agent's conversation, in Anthropic's form, whose cache mark moves as theirs do."""

    def __init__(self, task):
        self.system = prose("system")
        self.tools = [{"name": name, "description": prose(name)} for name in ("read", "run", "fly")]
        self.messages = [{"role": "user", "content": [{"type": "text", "text": task}]}]
        self.task, self.steps = task, 0

    def step(self, path=None, words=60):
        self.steps += 1
        id, name = f"{self.task}-{self.steps}", "read" if path or self.steps % 2 else "run"
        call = {"type": "tool_use", "id": id, "name": name, "input": {"path": path or id}}
        result = {"type": "tool_result", "tool_use_id": id, "content": prose(path or id, words)}
        self.messages.append({"role": "assistant", "content": [call]})
        self.messages.append({"role": "user", "content": [result]})

    def body(self):
        (last,) = self.messages[-1]["content"]
        marked = {"role": "user", "content": [{**last, "cache_control": {"type": "ephemeral"}}]}
        messages = [*self.messages[:-1], marked]
        return {"model": "m", "system": self.system, "tools": self.tools, "messages": messages}


def stopped(reason="tool_use", **usage):
    return reply({"type": "message", "stop_reason": reason, "usage": usage})


def snapshot_sizes(tacet):
    lines = (tacet.home / "ledger/records.jsonl").read_bytes().splitlines()
    return [len(line) for line in lines if b'"type":"snapshot"' in line]


@pytest.mark.parametrize("headers", [{"X-Tacet-Session": "agent"}, {}], ids=["named", "history"])
def test_each_planted_event_is_named_at_its_turn(tacet, proxy, upstream, headers):
    agent = Agent("task")
    with proxy.connect() as client:
        for turn in range(1, 201):
            if turn == 40:
                agent.system += " Version 2."
            if turn == 70:
                agent.tools.reverse()
            if turn == 120:
                summary = {"role": "user", "content": [{"type": "text", "text": prose("summary")}]}
                agent.messages = [summary, *agent.messages[-4:]]
            upstream.answer = stopped("max_tokens" if turn == 150 else "tool_use")
            assert client.send(request(agent.body(), MESSAGES, headers)).receive().status == 200
            agent.step("same.c" if 177 <= turn <= 184 else None, 6000 if turn == 89 else 60)
    found = proxy.calls(200)
    assert len({call["session"] for call in found}) == 1
    assert {turn: named(call) for turn, call in enumerate(found, 1) if named(call)} == {
        21: ["unused_tools"],
        40: ["SystemPromptChanged"],
        70: ["ToolSetChanged", "tools_reordered"],
        90: ["oversized_tool_result"],
        120: ["ContextReset", "dropped_turns"],
        150: ["reply_cut"],
        180: ["loop"],
    }
    misses = {turn: call["cache_miss"] for turn, call in enumerate(found, 1) if call["cache_miss"]}
    places = {turn: (miss["block_index"], miss["role"]) for turn, miss in misses.items()}
    assert places == {40: (0, "system"), 70: (1, "tool"), 120: (4, "user")}
    assert misses[40]["tokens"] == found[38]["composition"]["total_tokens"]
    assert "Block 1, in the system prompt, is the first" in misses[40]["text"]
    assert found[20]["findings"][0].items() >= {"block_index": 3, "count": 1}.items()
    assert [turn for turn, call in enumerate(found, 1) if call["health"]["truncation"]] == [150]
    assert (found[170]["bands"]["repetition"], found[182]["bands"]["repetition"]) == (
        "healthy",
        "critical",
    )
    assert (found[118]["bands"]["drift"], found[119]["bands"]["drift"]) == ("healthy", "critical")
    sizes = snapshot_sizes(tacet)
    assert max(sizes) < 2 * sizes[1] and sum(sizes[100:]) < 1.02 * sum(sizes[:100])
    assert tacet.json("log", "verify")["valid"]
    shown = tacet.ok("context", "show", found[69]["snapshot_id"]).stdout
    assert "The tools came in another order" in shown and "a tool's definition" in shown
    assert tacet.ok("context", "health").stdout.splitlines()[180].endswith("loop ")
    changes = [
        b["change"] for b in tacet.json("context", "diff", found[69]["snapshot_id"])["blocks"]
    ]
    assert (changes.count("added"), changes.count("removed")) == (4, 2)


def converse(proxy, systems):
    agent = Agent(str(systems))
    for agent.system in systems:
        proxy.send(agent.body(), MESSAGES)
        agent.step()


def test_a_nonce_is_one_finding_and_hides_no_real_change(proxy):
    converse(proxy, [f"It is 12:00:0{n}. Be {'long' if n > 3 else 'brief'}." for n in range(7)])
    converse(proxy, [f"Call {prose(n, 1)}." for n in range(7)])
    converse(proxy, ["Until 2030-01-01"] * 2 + ["Until 2031-01-01"] * 2)
    found = [named(call) for call in proxy.calls(18)]
    changed, nonce = ["SystemPromptChanged"], ["system_nonce"]
    assert found[:7] == [[], nonce, [], [], changed, [], []]
    assert found[7:14] == [[], changed, changed, nonce, [], [], []]
    assert found[14:] == [[], [], changed, []]


def test_a_cache_that_should_have_hit_is_told_once(proxy, upstream):
    agent = Agent("task")
    for cached in (0, 0, 0, 9000, 0):
        upstream.answer = stopped(input_tokens=10000 - cached, cache_read_input_tokens=cached)
        proxy.send(agent.body(), MESSAGES)
        agent.step()
    found = proxy.calls(5)
    assert [named(call) for call in found] == [[], ["cache_idle"], [], [], ["cache_idle"]]
    assert [call["bands"]["cache_hit"] for call in found[::3]] == [None, "healthy"]


def test_input_that_ollama_dropped_is_truncation(proxy, upstream):
    texts = [prose(n, 500) for n in range(9)]
    for body, counted in [
        (ask(*texts[:3]), 2200),
        (ask(*texts[:5]), 3700),
        (ask(*texts[:7]), 3700),
        (ask(*texts), 3900),
        (ask(prose("long", 6000)), 3900),
        (ask("full", options={"num_ctx": 512}), 512),
    ]:
        upstream.answer = reply({"done": True, "prompt_eval_count": counted})
        proxy.send(body, "/api/chat")
    assert [named(call) for call in proxy.calls(6)] == [[], [], *[["input_dropped"]] * 4]


def reference_repetition(texts):
    seen, repeated, recent = set(), 0, 0
    for index, text in enumerate(texts):
        words = text.replace("天", " 天 ").split()
        for shingle in zip(*(words[n:] for n in range(8)), strict=False):
            recent += index >= len(texts) - 5
            repeated += index >= len(texts) - 5 and shingle in seen
            seen.add(shingle)
    return 10000 * repeated // recent if recent else None


def test_repetition_agrees_with_its_definition(proxy):
    generator = random.Random(5)
    words = [
        "a",
        "bb",
        "café",
        "天",
        "eight888",
        "ninenine9",
        "x" * 9 + "y" * 9,
        "x" * 10 + "y" * 8,
    ]

    def message(vocabulary):
        chosen = generator.choices(vocabulary, k=generator.randrange(120))
        return "".join(word + generator.choice([" ", "\n\t", "\u00a0"]) for word in chosen)[:-1]

    cases = []
    for _ in range(60):
        vocabulary = generator.sample(words, 2)
        cases.append([message(vocabulary) for _ in range(generator.randrange(1, 9))])
        proxy.send(ask(*cases[-1]))
    expected = list(map(reference_repetition, cases))
    assert [call["health"]["repetition"] for call in proxy.calls(60)] == expected
    assert len(set(expected)) > 40


def sessions_of(found):
    """A letter for each call's session."""
    order = list(dict.fromkeys(call["session"] for call in found))
    return "".join(chr(ord("a") + order.index(call["session"])) for call in found)


def test_headers_bind_in_their_order_and_are_stored_only_as_hashes(tacet, proxy):
    for number, headers in enumerate(
        [
            {"X-Tacet-Session": "first-name", "X-Evorule-Session": "second-name"},
            {"x-evorule-session": "first-name", "session_id": "second-name"},
            {"X-Claude-Code-Session-Id": "second-name"},
            {"session_id": "second-name"},
            {},
        ]
    ):
        proxy.send(ask(str(number)), headers=headers)
    found = proxy.calls(5)
    assert sessions_of(found) == "aabbc"
    assert [call["session_binding"] for call in found] == [*["header"] * 2, *["client"] * 2, "none"]
    assert b"-name" not in (tacet.home / "ledger/records.jsonl").read_bytes()
    assert (
        proxy.api.get("/api/sessions/first-name/context/snapshots").json()["snapshots"] == found[:2]
    )
    assert proxy.api.get("/api/context/unattributed").json()["snapshots"] == found[4:]


def test_shared_history_tells_conversations_apart(proxy):
    for texts in [
        ("one",),
        ("two",),
        ("one", "1", "go on"),
        ("two", "2", "go on"),
        ("one", "1", "go on", "11", "go on"),
        ("one", "1", "go on", "11", "go on"),
        ("one", "1", "go on", "11", "an edit"),
        ("go on",),
        ("two", "2", "go on", "22", "go on"),
        ("one",),
    ]:
        proxy.send(ask(*texts))
    found = proxy.calls(10)
    assert sessions_of(found) == "ababaaacbd" and not any(map(named, found))
    assert found[6]["cache_miss"]["block_index"] == 4


def test_a_sub_agent_does_not_cost_its_parent_its_history(tacet, proxy):
    agents = Agent("parent"), Agent("child")
    agents[1].system = "You are a sub-agent."
    for _ in range(15):
        for agent in agents:
            proxy.send(agent.body(), MESSAGES, {"X-Tacet-Session": "both"})
            agent.step()
    found, sizes = proxy.calls(30), snapshot_sizes(tacet)
    assert sessions_of(found) == "a" * 30 and not any(map(named, found[2:]))
    assert max(sizes[2:]) < min(sizes[2:]) + 40 and tacet.json("log", "verify")["valid"]


def test_the_stalest_conversation_is_forgotten_past_the_limit(tacet, proxy):
    with proxy.connect() as client:
        for texts in [*((f"q{n}",) for n in range(1025)), ("q1", "a", "b"), ("q0", "a", "c")]:
            client.send(request(ask(*texts))).receive()
    *_, kept, forgotten = proxy.calls(1027)
    assert (kept["session_binding"], forgotten["session_binding"]) == ("history", "none")
    assert tacet.json("log", "verify")["valid"]


def check_api(api, tacet, session):
    found = calls(tacet, session)
    listed = api.get("/api/context/sessions").json()["sessions"][0]
    assert (listed["session"], listed["calls"]) == (session, len(found))
    assert listed["last_pressure"] == found[-1]["health"]["pressure"] is not None
    for id in (session, session[:8].upper()):
        assert api.get(f"/api/sessions/{id}/context/snapshots").json()["snapshots"] == found
    first, last = found[0]["snapshot_id"], found[-1]["snapshot_id"]
    assert api.get(f"/api/context/calls/{first}").json() == tacet.json("context", "show", first)
    changes = api.post("/api/context/diff", **{"from": first, "to": last}).json()
    assert changes == tacet.json("context", "diff", first, last)
    assert api.post("/api/context/diff", to=last).json()["from"] == found[-2]["snapshot_id"]
    health = api.get(f"/api/sessions/{session}/context/health").json()
    assert (health["calls"], health["health"]) == (len(found), found[-1]["health"])
    assert api.post("/services/context_session_health", session_id=session).json() == health
    assert api.get("/api/context/verify").json()["valid"]
    assert "no session" in api.get("/api/sessions/nobody/context/snapshots").error(404)
    assert "no call or session" in api.get("/api/context/calls/nobody").error(404)
    assert "to is missing" in api.post("/api/context/diff").error(400)
    return health


def test_the_api_of_the_proxy(tacet, proxy):
    assert proxy.api.get("/api/context/sessions").json() == {"sessions": []}
    proxy.send(ask("an older session"))
    for system in ("a", "a", "b"):
        proxy.send(ask("Hi", model="gpt-4o", system=system), headers={"X-Tacet-Session": "7"})
    health = check_api(proxy.api, tacet, proxy.calls(4)[-1]["session"])
    assert [(event["turn"], event["kind"]) for event in health["events"]] == [
        (3, "SystemPromptChanged")
    ]
    assert proxy.api.post("/services/context_session_health", session_id=7).json() == health


def test_the_api_of_the_server_and_of_a_damaged_ledger(server):
    chat = server.chat()
    for prompt in ("a", "b"):
        list(chat.say(prompt))
    chat.end()
    check_api(server, server.tacet, chat.id)
    assert not (server.tacet.home / "proxy").exists()
    file = server.tacet.home / "ledger/records.jsonl"
    file.write_bytes(file.read_bytes().replace(b'"provider":"tacet"', b'"provider":"other"', 1))
    verdict = server.get("/api/context/verify").json()
    assert (verdict["valid"], verdict["first_bad_record"]) == (False, 2)
    assert server.post("/services/context_verify_chain").json() == verdict
    file.parent.rename(file.parent.with_name("aside"))
    assert server.get("/api/context/sessions").json() == {"sessions": []}


@pytest.mark.parametrize("host", ["proxy", "serve"])
def test_a_port_for_each_session(request, tacet, upstream, host):
    if host == "serve":
        api = request.getfixturevalue("serve")(f'[upstreams]\nmock = "{upstream.url}"')
    else:
        tacet.configure(f'[upstreams]\nmock = "{upstream.url}"')
        api = request.getfixturevalue("start")().api
    check_bindings(api, upstream)


def check_bindings(api, upstream):
    one = api.post("/admin/bindings", session_id="one").json()
    two = api.post("/admin/bindings", session_id=2, port=0).json()
    assert (
        19101 <= one["port"] < 19200 and api.post("/admin/bindings", session_id="one").json() == one
    )
    assert api.get("/admin/bindings").json()["bindings"] == [two, one]
    for binding, text in ((one, "a"), (two, "a"), (one, "b")):
        with Client(binding["port"]) as client:
            assert client.send(request(ask(text), "/mock/v1/completions")).receive().status == 200
    assert api.send("DELETE", f"/admin/bindings/{one['port']}").json() == one
    found = api.get("/api/sessions/one/context/snapshots").json()["snapshots"]
    assert [(c["session"], c["session_binding"]) for c in found] == [(one["session"], "port")] * 2
    api.send("DELETE", f"/admin/bindings/{two['port']}").json()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", two["port"]))
    assert "no session is bound" in api.send("DELETE", f"/admin/bindings/{two['port']}").error(404)
    assert "in use" in api.post("/admin/bindings", session_id="x", port=upstream.port).error(409)
    assert "session_id is missing" in api.post("/admin/bindings").error(400)
    assert "1 to 63 bytes" in api.post("/admin/bindings", session_id="x" * 64).error(400)
    assert "unknown key" in api.post("/admin/bindings", session_id="x", upstream="y").error(400)


def test_there_is_a_limit_on_bindings(proxy):
    ports = [
        proxy.api.post("/admin/bindings", session_id=n, port=0).json()["port"] for n in range(256)
    ]
    assert "256 bindings" in proxy.api.post("/admin/bindings", session_id="more").error(409)
    assert "already" in proxy.api.post("/admin/bindings", session_id=0, port=ports[1]).error(409)


def test_the_plugin(tacet, proxy, upstream):
    api = proxy.api
    manifest = api.get("/plugin.json").json()
    assert (manifest["contract_version"], manifest["base_url"]) == (
        "1.2",
        f"http://127.0.0.1:{api.port}",
    )
    assert (
        api.get("/services").json()["services"] == manifest["services"]
        and api.get("/health").json()
    )
    proxy.send(ask("Hi"), headers={"X-Evorule-Session": "1"})
    proxy.calls(1)
    for service in manifest["services"]:
        jsonschema.validate({"session_id": 1}, service["parameters"])
        assert api.post(f"/services/{service['name']}", session_id=1).json()
    assert "session_id is missing" in api.post("/services/context_session_health").error(400)
    assert "no such service" in api.post("/services/other").error(404)
    assert api.post("/services/context_reconcile").json()["consistent"]

    upstream.answer = b""
    Ledger(tacet.home).driver.ok(
        input=script([entry("observation", snapshot_seq=1, response_to="x")])
    )
    with proxy.connect() as client:
        client.send(request(ask("Never answered")))
        wait_for(lambda: len(proxy.records("snapshot")) == 2)
        found = api.post("/services/context_reconcile").json()
        assert api.post("/services/context_reconcile", session_id=1).json()["consistent"]
    open_call = {key: proxy.records("snapshot")[1][key] for key in ("seq", "snapshot_id")}
    assert not found["consistent"] and found["snapshots_without_observation"] == [open_call]
    assert [row["snapshot_id"] for row in found["observations_without_snapshot"]] == ["x"]


def test_the_export_is_otlp_without_content(tacet, proxy, upstream):
    assert json.loads(tacet.ok("log", "export").stdout)["resourceSpans"]
    upstream.answer = reply({**COMPLETION, "choices": [{"finish_reason": "length"}]})
    proxy.send(ask("swordfish"))
    upstream.answer = reply({}, 429)
    with proxy.connect() as client:
        for _ in range(1000):
            client.send(request(ask("again"))).receive()
    found = proxy.calls(1001)
    text = tacet.ok("log", "export").stdout
    assert "swordfish" not in text
    lines = list(map(json.loads, text.splitlines()))
    batches = [line["resourceSpans"][0]["scopeSpans"][0]["spans"] for line in lines]
    assert list(map(len, batches)) == [1000, 1]
    for span in batches[0]:  # OTLP has hex where Protobuf's own JSON has base64.
        assert (len(bytes.fromhex(span["traceId"])), len(bytes.fromhex(span["spanId"]))) == (16, 8)
    first, second, *_ = (
        Parse(json.dumps(lines[0]), TracesData()).resource_spans[0].scope_spans[0].spans
    )
    values = {pair.key: pair.value for pair in first.attributes}
    assert (first.name, first.kind, first.events[0].name) == (
        "chat m",
        first.SPAN_KIND_CLIENT,
        "reply_cut",
    )
    assert values["gen_ai.provider.name"].string_value == "openai"
    assert values["gen_ai.conversation.id"].string_value == found[0]["session"]
    assert [values[f"gen_ai.usage.{way}_tokens"].int_value for way in ("input", "output")] == [9, 2]
    assert values["gen_ai.response.finish_reasons"].array_value.values[0].string_value == "length"
    assert (
        first.end_time_unix_nano - first.start_time_unix_nano
        == 1000 * found[0]["timing"]["total_us"]
    )
    assert (first.status.code, second.status.code) == (0, second.status.STATUS_CODE_ERROR)
    for args in ([found[-1]["session"][:8], "--from", found[-1]["seq"]], [found[0]["session"]]):
        assert tacet.ok("log", "export", *args).stdout.count("spanId") == 1
