"""The official SDKs through the proxy, by base URL alone."""

import os
import socket
import subprocess
import sys

import anthropic
import ollama
import openai
import pytest
from google import genai

from harness import DEPS, wait_for
from proxying import COMPLETION, EVENTS, calls, delta, event, reply

pytest_plugins = ["proxy_fixtures", "serve_fixtures"]

HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")


def events(*values):
    pieces = (b"event: %s\n" % value["type"].encode() + event(value) for value in values)
    return reply(tuple(pieces), headers=EVENTS)


def counts(found):
    assert {call["status"] for call in found} == {"ok"}
    return [(c["usage"]["input_tokens"], c["usage"]["output_tokens"], c["stream"]) for c in found]


def test_openai(proxy, upstream):
    client = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="key", max_retries=0)
    assert client.chat.completions.create(model="m", messages=HI).choices[0].message.content == "Hi"
    usage = event({"choices": [], "usage": COMPLETION["usage"]})
    pieces = delta("H"), delta("i", "stop"), usage, b"data: [DONE]\n\n"
    upstream.answer = reply(pieces, headers=EVENTS)
    stream = client.chat.completions.create(model="m", messages=HI, stream=True)
    assert [c.choices[0].delta.content for c in stream if c.choices] == ["H", "i"]
    response = {
        "status": "completed",
        "output": [],
        "usage": {"input_tokens": 4, "output_tokens": 1},
    }
    upstream.answer = events({"type": "response.completed", "response": response})
    (last,) = client.responses.create(model="m", input="Hi", stream=True)
    assert last.response.usage.input_tokens == 4
    assert counts(proxy.calls(3)) == [(9, 2, False), (9, 2, True), (4, 1, True)]
    assert {got.headers["authorization"] for got in upstream.requests} == {"Bearer key"}
    upstream.answer = [None]
    with pytest.raises(openai.InternalServerError, match="tacet proxy: .* closed the connection"):
        client.chat.completions.create(model="m", messages=HI)


def test_anthropic_over_tls(start, mock, authority, trusting):
    upstream = mock(authority.issue_cert("localhost"))
    proxy = start("--upstream", upstream.url, env=trusting)
    client = anthropic.Anthropic(base_url=proxy.url, api_key="its-key", max_retries=0)
    message = {"type": "message", "content": [], "usage": {"input_tokens": 5, "output_tokens": 1}}
    upstream.answer = reply({**message, "stop_reason": "end_turn"})
    assert client.messages.create(model="m", max_tokens=9, messages=HI).stop_reason == "end_turn"
    upstream.answer = events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"output_tokens": 3},
        },
        {"type": "message_stop"},
    )
    with client.messages.stream(model="m", max_tokens=9, messages=HI) as stream:
        assert stream.get_final_text() == "Hi"
    assert counts(proxy.calls(2)) == [(5, 1, False), (5, 3, True)]
    assert b"its-key" in upstream.requests[0].raw


GEMINI = {
    "candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}],
    "usageMetadata": {"promptTokenCount": 3, "candidatesTokenCount": 1},
}
OLLAMA = {"done": True, "response": "Hi", "message": HI[0], "prompt_eval_count": 6, "eval_count": 2}


def test_google_and_ollama(proxy, upstream):
    client = genai.Client(api_key="key", http_options={"base_url": proxy.url})
    upstream.answer = reply(GEMINI)
    assert client.models.generate_content(model="g", contents="Hi").text == "Hi"
    upstream.answer = reply((event(GEMINI).replace(b"\n", b"\r\n"),), headers=EVENTS)
    assert [p.text for p in client.models.generate_content_stream(model="g", contents="Hi")] == [
        "Hi"
    ]
    upstream.answer = reply(OLLAMA)
    assert ollama.Client(proxy.url).chat("m", HI).message.content == "Hi"
    assert [p.response for p in ollama.Client(proxy.url).generate("m", "Hi", stream=True)] == ["Hi"]
    assert counts(proxy.calls(4)) == [(3, 1, False), (3, 1, True), (6, 2, False), (6, 2, True)]
    upstream.answer = [None]
    with pytest.raises(ollama.ResponseError, match="tacet proxy: .* closed the connection"):
        ollama.Client(proxy.url).chat("m", HI)


UNCHANGED_PROGRAM = """import anthropic, ollama, openai
from google import genai
hi = [{"role": "user", "content": "Hi"}]
openai.OpenAI().chat.completions.create(model="m", messages=hi)
anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=hi)
(client := genai.Client()).models.generate_content(model="m", contents="Hi")
ollama.chat("m", hi)"""


def test_an_unchanged_program_is_recorded_as_a_command(tacet, upstream):
    answers = {"completions": COMPLETION, "messages": {"type": "message"}, "chat": OLLAMA}
    upstream.answer = lambda got: reply(answers.get(got.target.rpartition("/")[2], GEMINI))
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "key")
    flags = "--api-port", 0, "--upstream", upstream.url
    tacet.ok("proxy", *flags, "--", sys.executable, "-c", UNCHANGED_PROGRAM, env=keys)
    found = [(call["provider"], call["status"]) for call in calls(tacet)]
    assert found == [(name, "ok") for name in ("openai", "anthropic", "gemini", "ollama")]


def test_against_tacet_serve(server, start):
    client = openai.OpenAI(base_url=f"{start('--upstream', server.url).url}/v1", api_key="none")
    whole = client.chat.completions.create(model="toy", messages=HI)
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 2}
    assert len(list(client.chat.completions.create(model="toy", messages=HI, **options))) > 2
    assert "toy" in [model.id for model in client.models.list()]
    wait_for(lambda: len(server.records("observation")) == 4)
    own, proxied = (
        [
            (c["usage"]["input_tokens"], c["usage"]["output_tokens"], c["truncation_detected"])
            for c in calls(server.tacet)
            if c["provider"] == provider
        ]
        for provider in ("tacet", "openai")
    )
    assert own == proxied and own[0][0] == whole.usage.prompt_tokens and own[1][2]


@pytest.fixture
def real_ollama(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    program, host = DEPS / "ollama/bin/ollama", "{}:{}".format(*address)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_HOST": host}
    quiet = {
        "env": env | {"OLLAMA_NO_CLOUD": "1"},
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    (tmp_path / "Modelfile").write_text(f"FROM {model}\nPARAMETER num_thread 1\n")

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with subprocess.Popen([program, "serve"], **quiet) as process:
        try:
            wait_for(is_up)
            subprocess.run([program, "create", "small"], cwd=tmp_path, check=True, **quiet)
            yield f"http://{host}"
        finally:
            process.terminate()


def test_against_a_real_ollama(real_ollama, start):
    proxy = start("--upstream", real_ollama)
    client, options = ollama.Client(proxy.url), {"num_predict": 3, "temperature": 0}
    story = [{"role": "user", "content": "Tell me a long story."}]
    chat = client.chat("small", story, options=options)
    *_, last = client.generate("small", "Count to ten.", stream=True, options=options)
    compatible = openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none").chat.completions
    usage = compatible.create(model="small", messages=story, max_tokens=3).usage
    messages = anthropic.Anthropic(base_url=proxy.url, api_key="none").messages
    with messages.stream(model="small", messages=story, max_tokens=3) as stream:
        final = stream.get_final_message().usage
    found = proxy.calls(4)
    assert counts(found) == [
        (chat.prompt_eval_count, chat.eval_count, False),
        (last.prompt_eval_count, last.eval_count, True),
        (usage.prompt_tokens, usage.completion_tokens, False),
        (final.input_tokens, final.output_tokens, True),
    ]
    assert all(call["truncation_detected"] for call in found)
