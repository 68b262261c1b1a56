"""The four kinds of model."""

import json
import os
import socket
import subprocess
import threading

import pytest

import vaults
from agents import BROKEN, CHECKED, FIX, events, told
from harness import DEPS, wait_for
from toy_model import ANSWER

pytest_plugins = ["agents", "serve_fixtures"]

EDIT = "edit calc.py\n<<<<<<< SEARCH\nreturn a - b\n=======\nreturn a + b\n>>>>>>> REPLACE\n"
BOTH = pytest.mark.parametrize("name", ["ollama:coder:7b", "openai:coder"])
OUTSIDE = "the model ran on an outside server, which tacet cannot wipe"


def test_ollama_is_told_not_to_cut_the_prompt(agent, mock):
    result = mock.run(agent, EDIT, "done Fixed.", model="coder:7b", flags=["--ctx", 4096])
    assert mock.paths == ["/api/tags", "/api/chat", "/api/chat"]
    for request in mock.requests:
        assert request["model"] == "coder:7b" and request["options"]["num_ctx"] == 4096
        assert request["truncate"] is request["shift"] is False
    assert "+    return a + b" in result["patch"] and result["summary"] == "Fixed."
    assert result["report"]["verdict"] == "partial"
    assert OUTSIDE in result["report"]["verdict_reasons"]


def test_openai_takes_its_endpoint_from_the_policy_and_no_proxy(agent, mock):
    policy = f'[model]\nprovider = "openai"\nendpoint = "{mock.url}/own/v1/"'
    env = {"TACET_OPENAI_KEY": "mine", "OPENAI_API_KEY": "theirs", "http_proxy": mock.url}
    result = mock.run(agent, "done", model="coder", policy=policy, env={**env, "no_proxy": ""})
    assert (mock.paths, mock.keys) == (["/own/v1/chat/completions"], ["Bearer mine"])
    assert OUTSIDE in result["report"]["verdict_reasons"]


def test_a_model_in_a_cloud_is_refused(agent, mock):
    mock.models.append({"name": "big:latest", "remote_host": mock.url})
    agent.refuses("remote_host", model="ollama:big", env=mock.env)
    agent.refuses("has no model 'unlisted:cloud'", model="unlisted:cloud", env=mock.env)
    assert not mock.requests and not agent.tasks()


@pytest.mark.parametrize(
    "name, host",
    [
        ("openai:coder", "0.0.0.0"),
        ("openai:coder", "127.0.0.1@0.0.0.0"),
        ("ollama:coder:7b", "[::ffff:127.0.0.1]"),
    ],
)
def test_an_endpoint_that_is_not_loopback_is_never_tried(agent, mock, name, host):
    """None of these is a loopback address, yet without the guard each would lead to the mock."""
    url = f"http://{host}:{mock.server_port}"
    agent.refuses("must be loopback", model=name, env=dict.fromkeys(mock.env, url))
    agent.refuses("must be loopback", model=name, env=mock.env, policy=f'model.endpoint = "{url}"')
    assert not mock.paths


@BOTH
def test_reasoning_is_never_acted_on(agent, mock, name):
    thought = "write bad.py\n```\nbad\n```\n"
    result = mock.run(
        agent,
        {"content": "search 1", "thinking": thought, "reasoning_content": thought},
        f"<think>\n{thought}</think>\nsearch 2",
        f"{thought}No.</think>search 3",
        f"[THINK]\n{thought}[/THINK]search 4",
        f"<think>\n{thought}",
        {"content": None, "thinking": thought, "reasoning_content": thought},
        "write tags.py\n```\nend = '</think>'\n```",
        "done",
        model=name,
    )
    assert told(result)[:4] == ["[nothing]\n"] * 4 and result["files"] == ["tags.py"]
    assert "bad.py" not in str(mock.requests)


def test_a_malformed_reply_gets_a_correction_and_a_bounded_retry(agent, mock):
    result = mock.run(agent, "Sure!", "write a.py\nno fence", "edit calc.py\nno marks", code=1)
    assert result["limit"] == "task.max_model_failures"
    first, second = (request["messages"][-1]["content"] for request in mock.requests[1:])
    assert "must start with one of these words" in first and "between two lines of ```" in second


def test_each_verb_and_several_blocks(agent, mock):
    blocks = EDIT + "<<<<<<< SEARCH\ndef add(a, b):\n=======\ndef plus(a, b):\n>>>>>>> REPLACE"
    nested = "````md\n```sh\nls\n```\n````"
    replies = ["`read calc.py 2-2`", "**list .**", 'search "a - b"', blocks, "diff\r\n"]
    result = mock.run(agent, *replies, f"write a b.md\n{nested}", "delete x", "run test", "Done.")
    wanted = ["    return", "calc.py", "calc.py:2:", "The edit", "diff --git", "The edit"]
    wanted += ["Denied: x does not exist", "Denied: there is no such recipe", ""]
    assert all(text.startswith(start) for text, start in zip(told(result), wanted, strict=True))
    assert "+def plus(a, b):\n+    return a + b\n" in result["patch"]
    assert "+```sh\n+ls\n+```\n" in result["patch"]


def test_checks_run_by_themselves_and_end_the_task(agent, mock):
    result = mock.run(agent, EDIT, policy=CHECKED, flags=["--approve", "test"])
    assert "Recipe test failed" in str(mock.requests[0]) and "def add" in str(mock.requests[0])
    assert [check["ok"] for check in events(result, "check")] == [False, True]


@BOTH
@pytest.mark.parametrize(
    "reply, message",
    [
        (b"<html>", "not JSON"),
        (b"[]", "has no message"),
        pytest.param("x" * 3000, "model.max_response_bytes", id="large"),
        (lambda handler: handler.answer(b"def add", 500), "HTTP 500"),
        (lambda handler: handler.answer(b"", 307, [("Location", "/moved")]), "HTTP 307"),
    ],
)
def test_a_bad_server_leaves_the_task_to_be_resumed(agent, mock, name, reply, message):
    policy = "[model]\nmax_response_bytes = 2000"
    result = mock.run(agent, *[reply] * 3, model=name, policy=policy, code=1)
    assert message in result["error"] and result["outcome"] == "unfinished"
    assert len(mock.requests) == 3 and "/moved" not in mock.paths
    assert "def add" not in result["stderr"]


def test_a_silent_server_is_given_up(agent, mock):
    over = threading.Event()
    policy = "[model]\nrequest_timeout_seconds = 1\n[task]\nmax_model_failures = 1"
    result = mock.run(agent, lambda _: over.wait(200) and None, policy=policy, code=1)
    over.set()
    assert "model.request_timeout_seconds" in result["error"]


def test_old_exchanges_give_way_when_the_window_is_full(agent, mock):
    def full(handler):
        handler.answer({"error": "the input length exceeds the context length"}, 400)

    mock.run(agent, "search 1", "search 2", full, "done")
    assert [len(request["messages"]) for request in mock.requests][:3] == [2, 4, 6]
    assert len(mock.requests[-1]["messages"]) < 6


def test_the_audit_shows_what_the_model_saw(agent, mock):
    mock.run(agent, "read calc.py", json.dumps(FIX), "done")
    seen = []
    snapshots = {record.get("snapshot_id") for record in vaults.ledger(agent.tacet)}
    for call, request in zip(events(agent.audit(), "model_call"), mock.requests, strict=True):
        seen = seen[: call["kept"]] + call["messages"]
        assert seen == request["messages"] and call["snapshot_id"] in snapshots
    agent.tacet.ok("context", "show", call["snapshot_id"])


@pytest.fixture
def ollama(tmp_path, model):
    """The environment of a real one that serves `model` as small."""
    program = DEPS / "ollama/bin/ollama"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = {"OLLAMA_HOST": f"127.0.0.1:{listener.getsockname()[1]}"}
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "OLLAMA_NO_CLOUD": "1", **host}
    log = tmp_path / "ollama.log"
    (tmp_path / "Modelfile").write_text(f"FROM {model}\n")
    with log.open("w") as out, subprocess.Popen([program, "serve"], env=env, stderr=out) as server:
        try:
            wait_for(lambda: "Listening on" in log.read_text(), 120)
            subprocess.run([program, "create", "small"], cwd=tmp_path, env=env, check=True)
            yield host
        finally:
            server.terminate()


def test_a_real_ollama(agent, ollama):
    choices = {"kind": "inspect", "model": "ollama:small", "env": ollama}
    flags = ["--ctx", 512, "--max-tokens", 4, "--temp", 0]
    result = agent.run(task="What does add do?", flags=flags, **choices)
    assert result["summary"] and result["files_read"] == ["calc.py"]
    assert OUTSIDE in result["report"]["verdict_reasons"]
    refused = agent.run(task="Why? " * 600, flags=flags, code=1, **choices)
    assert "does not fit its window" in refused["error"]


def test_openai_against_our_own_server(agent, server):
    env = {"OPENAI_BASE_URL": server.url}
    assert agent.run(kind="inspect", model="openai:toy", env=env)["summary"] == ANSWER


def test_our_own_engine(agent, model):
    question = "What does the function add in calc.py return?"
    result = agent.run(kind="inspect", model=model, task=question, flags=["--max-tokens", 16])
    assert result["summary"] and result["files_read"] == ["calc.py"]
    agent.add({"calc.py": BROKEN.replace(":\n", ':\n    """Returns the sum of a and b."""\n')})
    agent.add({"check.py": "from calc import add\nassert add(2, 3) == 5\n"})
    result = agent.run(model=model, task="Fix add", flags=["--approve", "test", "--seed", 1])
    assert result["checks"][0]["status"] == "passed" and result["files"] == ["calc.py"]
    assert result["report"]["verdict"] == "verified", result["report"]["verdict_reasons"]
