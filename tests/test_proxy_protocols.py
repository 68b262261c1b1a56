"""What the proxy reads of each protocol, from recordings and from cases written here."""

import gzip
import json
import random
import zlib

import pytest
import zstandard

from proxying import CHAT, EVENTS, ask, cut, delta, encoded, event, named, reply, request

pytest_plugins = ["proxy_fixtures"]

GEMINI = "/v1beta/models/gemini-2.5-pro:streamGenerateContent"
CODINGS = {"identity": bytes, "gzip": gzip.compress, "zstd": zstandard.compress}


def told(call):
    usage = call["usage"]
    counts = usage["input_tokens"], usage["cached_tokens"], usage["output_tokens"]
    return *counts, call["finish_reason"], call["truncation_detected"]


def shape(tacet, call):
    blocks = tacet.json("context", "show", call["snapshot_id"])["blocks"]
    return [f"{block['role']}:{block['kind']}" for block in blocks]


@pytest.mark.parametrize("coding", CODINGS)
def test_recorded_traffic_passes_unchanged_and_is_read(outside_data, proxy, upstream, coding):
    exchanges = [
        json.loads(line)
        for file in sorted(outside_data.glob("traffic/*.jsonl"))
        for line in file.read_bytes().splitlines()
    ]
    assert exchanges
    generator, code = random.Random(coding), CODINGS[coding]
    with proxy.connect() as client:
        for x in exchanges:
            headers = {"Content-Encoding": coding, "content-TYPE": x["content_type"]}
            asked, answer = code(encoded(x["request"])), code(encoded(x["response"]))
            if generator.random() < 0.5:
                asked, answer = cut(asked, generator, 3), cut(answer, generator, 9)
            sent, answer = request(asked, x["path"], headers), reply(answer, x["status"], headers)
            upstream.answer = cut(answer, generator, 12)
            assert client.send(*cut(sent, generator, 4)).receive().raw == answer
            host = b"Host: 127.0.0.1:%d" % upstream.port
            assert upstream.requests[-1].raw == sent.replace(b"Host: localhost", host, 1)
    for x, call in zip(exchanges, proxy.calls(len(exchanges)), strict=True):
        keys = ("input_tokens", "cached_tokens", "output_tokens", "finish_reason")
        expected = (*(x["expect"][key] for key in keys), bool(x["expect"]["truncated"]))
        assert told(call) == expected, x["source"]
        assert (call["protocol"], call["http_status"]) == (x["protocol"], x["status"])
        assert call["status"] == ("ok" if x["expect"]["finish_reason"] else "error"), x["source"]
        assert call["composition"]["message_count"] and not call["unread"], x["source"]
    assert proxy.tacet.json("log", "verify")["valid"]


def candidate(reason=None, **usage):
    return {"candidates": [{"finishReason": reason}], "usageMetadata": usage}


def typed(kind, **members):
    return b"event: %s\n" % kind.encode() + event({"type": kind, **members})


STARTED = {"usage": {"input_tokens": 5, "cache_read_input_tokens": 70, "output_tokens": 1}}
DEEPSEEK = {"prompt_tokens": 9, "completion_tokens": 4, "prompt_cache_hit_tokens": 8}
INCOMPLETE = {
    "status": "incomplete",
    "incomplete_details": {"reason": "max_output_tokens"},
    "usage": {"input_tokens": 7, "input_tokens_details": {"cached_tokens": 2}, "output_tokens": 3},
}
GEMINI_PIECES = [
    candidate(promptTokenCount=1),
    candidate("MAX_TOKENS", promptTokenCount=6, cachedContentTokenCount=4, thoughtsTokenCount=9),
]
SECOND_CHOICE = event({"choices": [{"index": 1, "finish_reason": "stop"}]})
REPLIES = [
    (
        CHAT,
        b": ping\n\n" + delta("é" * 50_000, "length") + SECOND_CHOICE + event({"usage": DEEPSEEK}),
        (9, 8, 4, "length", True),
        None,
    ),
    (CHAT, b"\xef\xbb\xbf" + delta("a", "stop").replace(b"\n", b"\r"), "stop", None),
    (CHAT, (delta("a") + delta("b", "stop")).replace(b"\n\n", b"\n"), "stop", None),
    (CHAT, b'data:{"choices":\ndata:[{"finish_reason":"stop"}]}', "stop", None),
    (CHAT, delta("\ud83d", "stop"), "stop", None),
    (CHAT, delta("a", "a whole sentence of content"), "other", None),
    (CHAT, delta("a") + event({"error": {"message": "no"}}), None, "in_reply"),
    (CHAT, delta("a"), None, "unfinished"),
    (CHAT, delta("a") + b"data: [DONE]\n\n", None, None),
    (GEMINI, event({"response": candidate("STOP")}), "STOP", None),
    (CHAT, b"<html>A captive portal</html>", None, "not_protocol"),
    (CHAT, delta("a", "stop") + event({"usage": {"prompt_tokens": 2**63}}), "stop", None),
    (
        "/v1/responses",
        typed("response.created", response={"status": "in_progress"})
        + typed("response.incomplete", response=INCOMPLETE),
        (7, 2, 3, "max_output_tokens", True),
        None,
    ),
    ("/responses", typed("response.failed", response={"status": "failed"}), "failed", "in_reply"),
    (
        "/v1/messages",
        typed("message_start", message=STARTED)
        + typed(
            "message_delta",
            delta={"stop_reason": "model_context_window_exceeded"},
            usage={"input_tokens": None, "cache_creation_input_tokens": 100, "output_tokens": 8},
        ),
        (175, 70, 8, "model_context_window_exceeded", True),
        None,
    ),
    (
        "/v1/messages",
        typed("message_start", message=STARTED) + typed("error", error={"type": "overloaded"}),
        (75, 70, 1, None, False),
        "in_reply",
    ),
    (GEMINI, json.dumps(GEMINI_PIECES, indent=1), (6, 4, 9, "MAX_TOKENS", True), None),
    (GEMINI, json.dumps(GEMINI_PIECES)[:-9], (1, None, None, None, False), "unfinished"),
    (
        f"{GEMINI}?alt=sse",
        b"".join(map(event, GEMINI_PIECES)).replace(b"\n", b"\r\n"),
        (6, 4, 9, "MAX_TOKENS", True),
        None,
    ),
    (
        f"{GEMINI}?alt=sse",
        event(candidate()) + encoded(json.dumps({"error": {"code": 503}}, indent=2)),
        None,
        "in_reply",
    ),
    (
        "/api/chat",
        '{"done":false,"message":{"content":"}\\"{"}}\n'
        '{"done":true,"done_reason":"length","prompt_eval_count":3,"eval_count":2}\n',
        (3, None, 2, "length", True),
        None,
    ),
    ("/api/generate", '{"done":false}\n{"error":"out of memory"}\n', None, "in_reply"),
]


def test_usage_and_endings(proxy, upstream):
    for path, body, _, _ in REPLIES:
        upstream.answer = reply(body, headers=EVENTS)
        assert proxy.send(ask("Hi"), path).raw == upstream.answer
    for (_, body, expected, error), call in zip(REPLIES, proxy.calls(len(REPLIES)), strict=True):
        expected = expected if isinstance(expected, tuple) else (None, None, None, expected, False)
        assert (told(call), call["error"]) == (expected, error), body[:200]
        assert call["status"] == ("error" if error else "ok")


def text(words):
    return {"type": "text", "text": words}


FUNCTION = {"name": "read", "parameters": {}}
REQUESTS = {
    CHAT: {
        "tools": [{"type": "function", "function": FUNCTION}],
        "messages": [
            {"role": "developer", "content": "Be brief"},
            {"role": "user", "content": [text("See"), {"type": "image_url", "image_url": {}}]},
            {
                "role": "assistant",
                "content": None,
                "reasoning_content": "Hm",
                "tool_calls": [{"id": "1", "function": {"name": "read", "arguments": "{}"}}],
            },
            {"role": "tool", "tool_call_id": "1", "content": "A file"},
        ],
    },
    "/v1/responses": {
        "instructions": "Be brief",
        "tools": [{"type": "function", **FUNCTION}],
        "input": [
            {"role": "user", "content": [text("See"), {"type": "input_image", "file_id": "f"}]},
            {"type": "reasoning", "encrypted_content": "x", "summary": [text("Hm")]},
            {"type": "function_call", "call_id": "1", "name": "read", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "1", "output": "A file"},
        ],
    },
    "/v1/messages": {
        "system": [text("Be brief")],
        "tools": [FUNCTION],
        "messages": [
            {"role": "user", "content": [text("See"), {"type": "image", "source": {}}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Hm", "signature": "x"},
                    {"type": "tool_use", "id": "1", "name": "read", "input": {}},
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "content": [text("A file")]}]},
        ],
    },
    GEMINI: {
        "system_instruction": {"parts": [{"text": "Be brief"}]},
        "tools": [{"functionDeclarations": [FUNCTION]}],
        "contents": [
            {"parts": [{"text": "See"}, {"inlineData": {"mimeType": "image/png"}}]},
            {
                "role": "model",
                "parts": [{"text": "Hm", "thought": True}, {"functionCall": {"name": "read"}}],
            },
            {"role": "user", "parts": [{"functionResponse": {"response": {"a": "A file"}}}]},
        ],
    },
    "/api/chat": {
        "tools": [{"function": FUNCTION}],
        "messages": [
            {"role": "system", "content": "Be brief"},
            {"role": "user", "content": "See", "images": ["AAAA"]},
            {
                "role": "assistant",
                "content": "",
                "thinking": "Hm",
                "tool_calls": [{"function": {"name": "read", "arguments": {}}}],
            },
            {"role": "tool", "content": "A file"},
        ],
    },
}


def test_every_protocol_gives_the_same_shape_and_every_block_counts(tacet, proxy):
    for path, body in REQUESTS.items():
        proxy.send(body, path)
    for call in proxy.calls(len(REQUESTS)):
        assert shape(tacet, call) == [
            *("system:text", "tool:definition", "user:text", "user:image"),
            *("assistant:thinking", "assistant:tool_call", "user:tool_result"),
        ], call["protocol"]
        parts = call["composition"]
        assert (parts["tool_count"], parts["image_count"], parts["system_tokens"]) == (1, 1, 2)
        kinds = ("system", "tool", "message", "image")
        assert parts["total_tokens"] == sum(parts[f"{kind}_tokens"] for kind in kinds)
        assert all(parts[f"{kind}_tokens"] for kind in kinds)
    words = ("Be brief", "See", "Hm", "read", "A file")
    for path, body in REQUESTS.items():
        for word in words:
            proxy.send("!".join(json.dumps(body).rsplit(word, 1)), path)
    count = len(REQUESTS) * (1 + len(words))
    assert len({call["content_hash"] for call in proxy.calls(count)}) == count


def test_layout_and_cache_marks_change_no_hash(proxy):
    plain = ask("Café", "b", "c")
    marked = ask([{**text("Café"), "cache_control": {"type": "ephemeral"}}], [text("b")], "c")
    marked["messages"][1] |= {"refusal": None, "annotations": []}
    pretty = "\ufeff" + json.dumps(plain, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    turns = zip(("user", "model", "user"), ("Café", "b", "c"), strict=True)
    wrapped = {"request": {"contents": [{"role": r, "parts": [{"text": t}]} for r, t in turns]}}
    for body in (plain, marked, pretty, wrapped):
        proxy.send(body)
    assert len({call["content_hash"] for call in proxy.calls(4)}) == 1


def test_a_remembered_hash_is_that_of_just_the_same_text(tacet, start, upstream):
    proxy = start("--upstream", upstream.url, "--store-content")
    texts = ["a" * 2000, "a" * 1000 + "b" + "a" * 999, "a" * 2001]
    for _ in range(2):
        proxy.send(ask(*texts))
    assert len({call["content_hash"] for call in proxy.calls(2)}) == 1
    assert len({block["hash"] for block in tacet.json("context", "show")["blocks"]}) == 3
    assert "It matches" in tacet.ok("context", "replay").stderr  # which remembers nothing


def test_context_that_the_provider_holds_is_marked(proxy, upstream):
    upstream.answer = reply({"id": "resp_1", "status": "completed"})
    proxy.send({"input": "A long first question"}, "/v1/responses")
    proxy.calls(1)
    proxy.send({"input": "More", "previous_response_id": "resp_1"}, "/v1/responses")
    proxy.send({"contents": [], "cachedContent": "cachedContents/1"}, GEMINI)
    proxy.send({"prompt": "Hi", "context": [1, 2]}, "/api/generate")
    first, second, *_ = found = proxy.calls(4)
    keys = [None, "previous_response_id", "cachedContent", "context"]
    assert [call["outside_context"] for call in found] == keys
    assert second["session"] == first["session"] and second["health"]["drift"] is None
    assert not named(second) and not second["cache_miss"]
    assert found[2]["model"] == "gemini-2.5-pro"


def test_the_window_and_pressure(tacet, start, upstream):
    tacet.configure('[context_windows]\nmine = 100\n"Mine-v1.5" = 10\n')
    proxy = start("--upstream", upstream.url)
    for model in ("org/mine-v1.5-q4", "mine-v2", "gpt-4o-mini", "unheard-of"):
        proxy.send(ask("Hi", model=model))
    proxy.send(ask("Hi", model="mine", options={"num_ctx": 18}))
    proxy.stop()
    (proxy := start("--upstream", upstream.url, "--ctx", 90)).send(ask("Hi", model="mine"))
    found = proxy.calls(6)
    assert [call["context_window"] for call in found] == [10, 100, 128000, None, 18, 90]
    assert [call["health"]["pressure"] for call in found] == [9000, 900, 0, None, 5000, 1000]


BROTLI = bytes.fromhex("8b0680") + b'{"prompt":"a"}' + b"\x03"  # stored, not compressed


def test_what_cannot_be_read_is_forwarded_and_said_to_be_unread(proxy, upstream):
    body = encoded(ask("Hi"))
    cases = [
        (b"not JSON", None, "not_json"),
        (b"", None, "not_json"),
        (b"[" * 100_000 + b"]" * 100_000, None, "not_json"),
        (b'{"messages":[' + b"[" * 100_000 + b"]" * 100_000 + b"]}", None, None),
        (b'{"messages":[' + b"1," * 100_000 + b"1]}", None, "too_large"),
        (b'{"messages":[' + b"1," * 99_999 + b"1]}", None, None),
        (body.replace(b"Hi", b"\xff\\udc00\\\\ud800\\ud83d\\ude00"), None, None),
        (gzip.compress(body[:9]) + gzip.compress(body[9:]), "GZIP", None),
        (zlib.compress(body), "deflate", None),
        (zlib.compress(body)[2:-4], "deflate", None),
        (BROTLI, "br", None),
        (gzip.compress(body)[:-9], "gzip", "bad_coding"),
        (body, "zstd", "bad_coding"),
        (body, "br", "bad_coding"),
        (zstandard.compress(bytes(65 << 20)), "zstd", "too_large"),
        (body, "compress", "unknown_coding"),
    ]
    for sent, coding, _ in cases:
        assert proxy.send(sent, headers=coding and {"Content-Encoding": coding}).status == 200
        assert upstream.requests[-1].body == sent
    found = proxy.calls(len(cases))
    assert [call["unread"] for call in found] == [why for _, _, why in cases]
    assert all(call["usage"]["input_tokens"] == 9 for call in found)


def test_a_request_of_32_mb_is_read_and_one_past_the_limit_still_passes(proxy, upstream):
    for megabytes in (32, 65):
        body = b'{"prompt":"%s"}' % (b"x" * (megabytes << 20))
        assert proxy.send(body).status == 200 and upstream.requests.pop().body == body
    large, larger = proxy.calls(2)
    assert (large["composition"]["total_tokens"], larger["unread"]) == (8 << 20, "too_large")


def mutated(value, generator):
    if generator.random() < 0.08:
        return generator.choice([None, 1, -(2**63), "", "x", [], {}, [[]], [None], True, 1e300])
    if isinstance(value, dict):
        return {key: mutated(child, generator) for key, child in value.items()}
    return [mutated(child, generator) for child in value] if isinstance(value, list) else value


def test_mutated_requests_and_replies_are_all_recorded(proxy, upstream):
    generator = random.Random(8)
    with proxy.connect() as client:
        for _ in range(600):
            path, answer, _, _ = generator.choice(REPLIES[1:])
            body = mutated(generator.choice(list(REQUESTS.values())), generator)
            pieces = list(cut(encoded(answer), generator, 3))
            generator.shuffle(pieces)
            upstream.answer = reply(b"".join(pieces))
            session = {"X-Tacet-Session": generator.choice(["", "a", "b"])}
            assert client.send(request(json.dumps(body), path, session)).receive().status == 200
    proxy.calls(600)
    assert proxy.tacet.json("log", "verify")["valid"]
