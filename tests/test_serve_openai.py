"""The OpenAI-compatible routes, through the official SDKs and as Open WebUI calls them."""

import json
import os
import subprocess

import numpy as np
import openai
import pytest

from harness import DEPS, ROOT
from serving import FRAME, kill
from toy_model import ANSWER, WORDS

pytest_plugins = ["serve_fixtures"]

COMPLETIONS = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]


def sdk(server):
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key="unused", max_retries=0, http_client=direct
    )


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


def content_of(exchange):
    return exchange.json()["choices"][0]["message"]["content"]


def test_the_python_sdk_chats_and_streams_with_a_real_model(serve, model):
    client = sdk(serve(smol=model))
    assert [m.id for m in client.models.list()] == ["toy", "endless", "smol"]
    assert client.models.retrieve("smol").owned_by == "tacet"
    messages = [
        {"role": "user", "content": "My dog is called Biscuit."},
        {"role": "assistant", "content": "That is a fine name."},
        {"role": "user", "content": [{"type": "text", "text": "What is my dog called?"}]},
    ]
    request = {"model": "smol", "messages": messages, "temperature": 0, "max_tokens": 20}
    whole = client.chat.completions.create(**request)
    assert "Biscuit" in whole.choices[0].message.content and whole.tacet["verdict"] == "verified"
    with client.chat.completions.stream(
        **request, stream_options={"include_usage": True}
    ) as stream:
        stream.until_done()
        streamed = stream.current_completion_snapshot
    assert streamed.choices[0].message.content == whole.choices[0].message.content
    assert streamed.usage == whole.usage
    with pytest.raises(openai.NotFoundError, match="there is no model 'gpt-4'"):
        client.chat.completions.create(model="gpt-4", messages=HELLO)


def test_the_python_sdk_embeds(embedding_server):
    texts = ["A cat sat on the mat.", "A kitten rests on a rug.", "Interest rates rose."] * 7
    embed = sdk(embedding_server).embeddings.create
    made = embed(model="mini", input=texts)
    vectors = np.array([row.embedding for row in made.data])
    assert vectors.shape == (21, 384) and np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert vectors[0] @ vectors[1] > 0.5 > vectors[0] @ vectors[2]
    assert made.usage.prompt_tokens > 21 and made.tacet["verdict"] == "verified"
    last = embed(model="mini", input=texts[-1], encoding_format="float", dimensions=384)
    assert vectors[-1] @ last.data[0].embedding > 0.999


def test_the_javascript_sdk(embedding_server):
    script = ROOT / "tests/programs/openai_client.cjs"
    done = subprocess.run(
        ["node", script, f"{embedding_server.url}/v1", "toy", "mini"],
        env={**os.environ, "NODE_PATH": str(DEPS / "node/node_modules")},
        stdout=subprocess.PIPE,
        check=True,
    )
    seen = json.loads(done.stdout)
    assert seen["models"] == ["toy", "endless", "mini"]
    assert seen["whole"] == seen["streamed"] == seen["gathered"] == ANSWER
    (row,) = embedding_server.post("/v1/embeddings", input="Hello").json()["data"]
    assert np.allclose(seen["vector"], row["embedding"], atol=1e-6)
    assert seen["refusal"].startswith("400 the parameter 'n'")


def test_open_webuis_default_requests(server):
    assert server.get("/v1/models").json()["data"][0]["id"] == "toy"
    assert server.get("/v1/models/toy").json()["id"] == "toy"
    offered = [tool(name) for name in ("get_current_timestamp", "search_chats", "write_note")]
    for extra in ({}, {"tools": offered}):
        *chunks, done = server.post(COMPLETIONS, model="toy", messages=HELLO, stream=True, **extra)
        choices = [chunk["choices"][0] for chunk in chunks]
        assert [choice["delta"].get("content") for choice in choices] == [*WORDS, None]
        assert (choices[-1]["finish_reason"], done) == ("stop", "[DONE]")
    task = {"model": "toy", "messages": HELLO, "stream": False}
    title = server.post(COMPLETIONS, **task, max_completion_tokens=1000)
    tags = server.post(COMPLETIONS, **task, metadata={"task": "tags_generation"})
    assert content_of(title) == content_of(tags) == ANSWER


def test_stops_and_lengths(server):
    for parameters, content, reason in [
        ({"stop": "del has"}, "The toy mo", "stop"),
        ({"stop": ["", *"0123456789abcd".upper(), "The"]}, "", "stop"),
        ({"max_tokens": 2}, "The toy", "length"),
        ({"max_completion_tokens": 1}, "The", "length"),
    ]:
        (choice,) = server.post(COMPLETIONS, messages=HELLO, **parameters).json()["choices"]
        assert (choice["message"]["content"], choice["finish_reason"]) == (content, reason)
        *chunks, last, _ = server.post(COMPLETIONS, messages=HELLO, stream=True, **parameters)
        assert "".join(chunk["choices"][0]["delta"]["content"] for chunk in chunks) == content
        assert last["choices"][0]["finish_reason"] == reason


def test_the_model_sees_every_message_or_the_client_is_told(serve):
    server = serve("chat_context_turn_limit = 1\nchat_context_token_budget = 1")
    turn = [*HELLO, {"role": "assistant", "content": "Hi"}]
    usage = server.post(COMPLETIONS, messages=turn * 3 + HELLO).json()["usage"]
    assert usage["prompt_tokens"] == 4 * (FRAME + len("Hello")) + 3 * len("Hi..")
    assert "do not fit the window" in server.post(COMPLETIONS, messages=turn * 200 + HELLO).error(
        400
    )


def test_a_parameter_is_honoured_harmless_or_refused_by_name(server):
    harmless = {"n": 1, "logprobs": False, "logit_bias": {}, "top_k": None, "user": "me"}
    for tools in ({"tools": []}, {"tools": [tool("add")], "tool_choice": "none"}):
        assert content_of(server.post(COMPLETIONS, messages=HELLO, **harmless, **tools)) == ANSWER
    for name, value in {
        "n": 2,
        "logprobs": True,
        "logit_bias": {"7": 100},
        "tools": [tool("add")],
        "tool_choice": "required",
        "response_format": {"type": "json_object"},
        "reasoning_effort": "high",
        "top_k": 40,
        "temperature": [1],
        "max_tokens": "many",
        "stop": ["a"] * 17,
        "messages": [],
    }.items():
        assert name in server.post(COMPLETIONS, **{"messages": HELLO, name: value}).error(400)
    for message, wrong in [
        ("only text", {"role": "user", "content": [{"type": "image_url"}]}),
        ("needs content", {"role": "user"}),
        ("roles", {"role": "tool", "content": "4"}),
        ("ends with one from the user", {"role": "assistant", "content": "Hi"}),
    ]:
        assert message in server.post(COMPLETIONS, messages=[*HELLO, wrong]).error(400)


def test_wrong_embedding_requests(embedding_server):
    for message, body in [
        ("token ids are not supported", {"input": [[1, 2]]}),
        ("none may be empty", {"input": ["a", ""]}),
        ("up to 2048", {"input": ["a"] * 2049}),
        ("dimensions must be 384", {"input": "a", "dimensions": 64}),
        ("the model's window is", {"input": "word " * 600}),
        ("embed", {"input": "a", "model": "toy"}),
    ]:
        assert message in embedding_server.post("/v1/embeddings", **body).error(400)
    assert "cannot chat" in embedding_server.post(COMPLETIONS, model="mini", messages=HELLO).error(
        400
    )


def test_without_an_embedder_it_says_what_to_pull(server):
    assert "tacet model pull" in server.post("/v1/embeddings", input="a").error(404)


def test_a_failure_in_a_stream_is_raised_by_the_sdk(server):
    stream = sdk(server).chat.completions.create(model="endless", messages=HELLO, stream=True)
    next(stream)
    kill(*server.engines())
    with pytest.raises(openai.APIError, match="killed by SIGKILL"):
        list(stream)
