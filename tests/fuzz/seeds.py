"""Examples for each fuzz target, in the form that fuzz.h describes. `python -m fuzz.seeds FOLDER`,
run in tests/, writes them and the inputs that once failed to FOLDER/TARGET/."""

import difflib
import gzip
import json
import struct
import sys
from pathlib import Path

import vault_reader

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "fixtures"

PYTHON = 'import os\n\ndef area(w,\n         h):\n    """Of a box."""\n    return w + h\n\nx = 1\n'
BRACES = "static int\tn;\nint area(int w) {\n#if A\n    return w;\n}\nconst f = (a) => {\n  a;\n}\n"
SETTINGS = 'a = 1\npassword = "c0rrect-h0rse-battery"\nurl=https://u:hunter2hunter2@h/\nb = 2\n'


def case(number, *parts):
    def encoded(part):
        text = part if isinstance(part, str | bytes) else json.dumps(part)
        return text.encode() if isinstance(text, str) else text

    return str(number).encode() + b"\n%%\n".join(map(encoded, parts))


def patch_between(old, new):
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), "a/f.py", "b/f.py")
    return "".join(lines)


def actions():
    for action in (
        {"type": "read_file", "path": "a.py", "start_line": 1, "end_line": 9, "version": 1},
        {"type": "replace_text", "path": "a.py", "old": "+", "new": "*"},
        {"type": "search_text", "query": "é\n", "path": None},
        {"type": "run_task", "recipe_name": "test"},
    ):
        yield case(0, action)
        yield case(1, f"```json\n{json.dumps(action)}\n```")
    block = "<<<<<<< SEARCH\nw + h\n=======\nw * h\n>>>>>>> REPLACE\n"
    for reply in (
        *("read `a.py` 4-9\n", "**list** .\n", 'search "w"\r\n', "delete a\n", "diff\n", "run t\n"),
        *(f"edit a.py\n{block}", f"edit a.py\n{block}{block}So.\n", "Done: it works.", "I think"),
        f"write a.md\n````md\n```py\n{PYTHON}```\n````\n",
    ):
        yield case(1, reply)
    for source in (PYTHON, BRACES, "pub fn f() {\n}\nfunc (a A) g() {\n}\n"):
        yield case(2, source, "    more\n}\n```\n")


def patches():
    for old in (PYTHON, BRACES, SETTINGS):
        new = old.replace("w", "width").replace("1", "2")
        yield case(0, patch_between(old, new), old)
        yield case(1, old, old[20:50], new[20:55])
        yield case(2, ".env", old, new)
        yield case(2, "a.py", b"\xef\xbb\xbf\xe9" + old.replace("\n", "\r\n").encode()[:-2], new)
        yield case(3, "a.toml", old, new)
    created = '--- /dev/null\n+++ "b/\\303\\251"\n@@ -0,0 +1 @@\n+x\n\\ No newline at end of file\n'
    yield case(0, f"diff --git a/f b/f\nnew file mode 100755\n{created}")
    yield case(0, "--- a/f\t2020\n+++ /dev/null\n@@\n-x\n\n", "x\n")
    yield case(1, PYTHON, "return  w + h\n", "# ... rest unchanged\nreturn 0\n")
    yield case(
        2, "k", "-----BEGIN PRIVATE KEY-----\nQUJDREVGR0hJSktMTU5P\n-----END PRIVATE KEY-----"
    )
    yield case(4, "# c\n*.o\n!/a/**/[b-d]?.o\nbuild/\n\\#x\\ \r\n", "a/x/c1.o", "build", "#x ")


def stream():
    yield case(0, "<think>\nhm, é\n</think>\n\nParis. 日本 END more", "END", "\n\n\n")
    yield case(0, b" <thi\xff\xe2\x82 ababac", "abac")
    yield case(1, "a\x1b[2J\r\n\u202e\x9b\t😀")


def events(*values):
    return (
        "".join(f"event: e\r\ndata: {json.dumps(v)}\r\n\r\n" for v in values) + "data: [DONE]\n\n"
    )


def proxy():
    head = (
        "POST /openai/chat/completions?a=b HTTP/1.1\r\nHost: localhost:1\r\nX-Tacet-Session: s\r\n"
    )
    chunked = "Transfer-Encoding: chunked\r\n\r\n2;x=y\r\n{}\r\n0\r\nA: b\r\n\r\n"
    yield case(0, f"{head}Expect: 100-continue\r\nsession_id: a\r\nContent-Length: 2\r\n\r\n{{}}")
    yield case(0, f"{head}X-Tacet-Token: a-token-for-other-users\r\n{chunked}", "a stranger")
    yield case(1, f"HTTP/1.1 200 OK\r\n{chunked}")
    for coding, body in (
        (b"gzip", gzip.compress(b"{}" * 9, mtime=0)),
        (b"zstd", b"\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00{}"),
        (b"br", b"\x8b\x00\x80{}\x03"),
    ):
        yield case(1, b"HTTP/1.0 200 OK\r\nContent-Encoding: %b\r\n\r\n%b" % (coding, body))

    function = {"name": "f", "arguments": "{}"}
    kinds = ("text", "image", "image_url", "thinking", "tool_use", "tool_result", "input_text")
    parts = [{"type": kind, "text": "é", "content": "x", "input": {}} for kind in kinds]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": parts, "images": ["QQ=="]},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": "\ud800"},
    ]
    asked = {"model": "gpt-4o", "stream": True, "tools": [function], "system": "s"}
    chat = asked | {"messages": messages, "options": {"num_ctx": 9}}
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 2,
        "prompt_tokens_details": {"cached_tokens": 1},
    }
    ending = {"id": "r", "choices": [{"finish_reason": "length"}], "usage": usage}
    yield case(2, "/v1/chat/completions", chat, events({"choices": [{"delta": {}}]}, ending))
    usage = {"input_tokens": 9, "output_tokens": 2, "cache_read_input_tokens": 1}
    start = {"type": "message_start", "message": {"id": "m", "usage": usage}}
    delta = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}
    yield case(2, "/v1/messages", chat, events(start, delta, {"type": "message_stop"}))
    items = [*messages, {"type": "function_call", **function}, {"type": "reasoning"}]
    follows = {
        "input": items,
        "instructions": "i",
        "previous_response_id": "r",
        "conversation": "c",
    }
    done = {"type": "response.completed", "response": {"status": "completed", "usage": usage}}
    yield case(2, "/v1/responses", asked | follows, events(done))
    parts = [{"text": "a"}, {"functionCall": function}, {"inlineData": {"data": "QQ=="}}]
    contents = {
        "contents": [{"role": "model", "parts": parts}],
        "systemInstruction": {"parts": parts},
    }
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 1}
    reply = [{"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}]
    yield case(2, "/models/gemini-2.5-pro:streamGenerateContent", contents, reply)
    done = {"done": True, "done_reason": "stop", "prompt_eval_count": 9, "eval_duration": 10**9}
    yield case(2, "/api/chat", chat, f'{{"done": false}}\n{json.dumps(done)}\n')
    yield case(2, "/api/generate", asked | {"prompt": "p", "context": [1]}, {"error": "no"})


def ledger():
    files = {file.name: file.read_bytes() for file in (FIXTURES / "ledger-format-1").iterdir()}
    lines = files["records.jsonl"].splitlines()
    own = {"seq", "prev_hash", "record_hash", "chain_hash", "type", "time_ms", "v"}
    forged = []
    for line in lines:
        record = json.loads(line)
        yield case(0, line)
        if record["type"] in ("snapshot", "deletion"):
            body = {key: value for key, value in record.items() if key not in own}
            yield case(5, record["type"], body)
            forged += [record["type"], body]
        else:
            forged += ["note", {}]
    yield case(1, {"a": [1, -2, None, True, {"": "\u0000\x7f\né"}], "b": 2**63})
    yield case(2, files["checkpoint"], files["public-key"], files["signing-key"])
    yield case(3, files["receipt.json"], files["checkpoint"])
    yield case(4, files["records.jsonl"], files["checkpoint"], files["public-key"], files["tree"])
    yield case(4, b"\n".join(lines[:3]), files["checkpoint"], files["public-key"], files["tree"])
    yield case(5, *forged)


def vault():
    for state in (FIXTURES / "vault-1", FIXTURES / "corpus-1"):
        (key,) = state.glob("keys/*/*")
        master = (state / "keys/master").read_bytes()
        yield case(0, (state / "vault/objects" / key.parent.name / "log").read_bytes())
        yield case(2, master[:-16], key.read_bytes()[:-16])
        yield case(2, master, key.read_bytes(), "as they are")
        for entry in sorted([*state.glob("vault/live/*"), *state.glob("vault/ended/*")]):
            yield case(3, entry.read_bytes())
    yield case(1, "", "first", "", "x" * 256)
    yield case(1, b"\x01\x40\x00", "first", "second")
    state = FIXTURES / "corpus-1"
    body = vault_reader.body(state, next(state.glob("vault/objects/*")).name)
    query = b" ".join(file.text for file in vault_reader.corpus(state, key.parent.name)[1])
    yield case(4, body, query)
    yield case(5, body, query, b"\x05\x00\x00" * 8)


def workers():
    counts = {"input_tokens": 3, "output_tokens": 2, "prompt_us": 9, "finish_reason": "stop"}
    yield case(0, bytes(range(32)) + struct.pack("<I", 256) + bytes(272))
    yield case(
        1,
        *({"type": "ready", "threads": 2}, {"type": "configure", "threads": 2}),
        *({"type": "prepare", "last_tokens": [1, 2, 3, 4]}, {"type": "progress", "done": 1}),
        *({"type": "reasoning", "text": "hm"}, {"type": "text", "text": "é"}),
        *({"type": "doubts", "list": []}, {"type": "generate", **counts}),
        {"type": "error", "message": "no", "setup": True},
    )
    yield case(
        2,
        {"dimensions": 2, "passage_tokens": 64, "threads": 1, "multilingual": False},
        {"type": "count", "tokens": [3, 2]},
        {"type": "embed", "tokens": [3, 2], "letters_per_token": 3.1},
        struct.pack("<4f", 1, 0, 0.6, 0.8),
    )
    outline = {"cause": 0, "pages": 3, "numbered": True, "pdf": True}
    page = {"cause": 0, "size": 5, "ocr_ran": True, "by_ocr": True}
    yield case(3, outline, page, "héll", {"cause": 4, "size": 0}, page | {"cause": 7}, "world")
    yield case(4, {"type": "scan", "complete": True, "found": [{"matches": 1, "at": 4096}]})
    yield case(5, {"type": "result", "exit_code": 1, "stopped_by": "time", "output_bytes": 2}, "ok")


TARGETS = {f.__name__: f for f in (actions, patches, stream, proxy, ledger, vault, workers)}


def write(target, folder):
    """Returns the paths."""
    failed = {path.name: path.read_bytes() for path in (HERE / "failed" / target).glob("*")}
    inputs = {f"seed-{i}": seed for i, seed in enumerate(TARGETS[target]())} | failed
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in inputs.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in inputs]


if __name__ == "__main__":
    for name in TARGETS:
        write(name, Path(sys.argv[1]) / name)
