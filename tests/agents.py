"""Small projects, scripts of actions, and a server that stands in for a model."""

import contextlib
import http.server
import json
import os
import stat
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

import vaults
from processes import Terminal

BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = BROKEN.replace("-", "+")
LONG = "[task]\nmax_turns = 9000\nmax_tool_calls = 9000\n"
QUIET_GIT = {**os.environ, "GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}


def read(path, **lines):
    return {"type": "read_file", "path": path, **lines}


def listing(path="."):
    return {"type": "list_files", "path": path}


def search(query, path="."):
    return {"type": "search_text", "query": query, "path": path}


def write(path, content):
    return {"type": "write_file", "path": path, "content": content}


def replace(path, old, new):
    return {"type": "replace_text", "path": path, "old": old, "new": new}


def delete(path):
    return {"type": "delete_file", "path": path}


def patch(text):
    return {"type": "apply_patch", "patch": text}


def recipe(name="test"):
    return {"type": "run_task", "recipe_name": name}


FIX = replace("calc.py", "a - b", "a + b")
DONE = {"type": "complete", "summary": "All done."}


def shell_recipe(command, rules=""):
    """The part of a policy that makes `command` the recipe test."""
    return (
        f'[tools.run_task]\nallowed_recipes = ["test"]\n{rules}\n'
        f"[recipes.test]\nargv = {json.dumps(['sh', '-c', command])}\n"
    )


CHECKED = shell_recipe("grep -q 'a + b' calc.py")


def plant(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def snapshot(folder):
    """All that a write would change."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        status = path.lstat()
        data = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
        found[path] = status.st_mode, status.st_mtime_ns, status.st_ctime_ns, data
    return found


def git(folder, *args, **options):
    command = ["git", "-c", "safe.directory=*", *args]
    return subprocess.run(command, cwd=folder, env=QUIET_GIT, capture_output=True, **options)


def events(result, name):
    return [event for event in result["events"] if event["event"] == name]


def told(result):
    """What the model was told of each of its replies."""
    mine = (event for event in events(result, "result") if event["by"] == "model")
    return [event.get("detail", event["text"]) for event in mine]


class Agent:
    """tacet, a project with one bug, and room beside it for a policy, a script and a patch."""

    def __init__(self, tacet, folder):
        self.tacet, self.folder = tacet, folder
        self.project, self.output = folder / "project", folder / "out.patch"
        self.add({"calc.py": BROKEN})

    def add(self, files):
        plant(self.project, files)

    def arguments(self, *actions, policy=None, kind="run", model=None, task="Fix it", flags=()):
        lines = (a if isinstance(a, str) else json.dumps(a) for a in actions)
        plant(self.folder, {"script": "\n".join(lines)})
        if policy is not None:
            plant(self.folder, {"policy.toml": f"version = 1\n{policy}"})
            flags = ["--policy", self.folder / "policy.toml", *flags]
        model = model or f"script:{self.folder}/script"
        return [
            "agent",
            kind,
            "--workspace",
            self.project,
            "--task",
            task,
            "--model",
            model,
            *flags,
        ]

    def run(self, *actions, code=0, env=None, **choices):
        """The JSON of a task, with `stderr`. The project must be left as it was."""
        before = snapshot(self.project)
        done = self.tacet(*self.arguments(*actions, **choices), "--json", env=env)
        assert done.returncode == code, done.stderr
        assert snapshot(self.project) == before
        result = json.loads(done.stdout)
        assert result["report"]["verdict"] != "failed", result["report"]["verdict_reasons"]
        return {**result, "stderr": done.stderr}

    def expect(self, *pairs, **choices):
        """Plays each action, and looks for its text in what the model was told."""
        result = self.run(*(action for action, _ in pairs), **choices)
        for (_, wanted), text in zip(pairs, told(result), strict=True):
            assert wanted in text, text
        return result

    def refuses(self, message, *actions, env=None, **choices):
        self.tacet.fails(2, message, *self.arguments(*actions, **choices), env=env)

    def terminal(self, *actions, **choices):
        return Terminal(self.tacet, *self.arguments(*actions, **choices))

    def tasks(self):
        return self.tacet.json("agent", "list")["tasks"]

    def audit(self):
        return self.tacet.json("agent", "audit", self.tasks()[0]["task_id"])

    def stored(self):
        return b"".join(vaults.files(self.tacet.home).values())


def agent_of(tacet, public):
    folder = Path(tempfile.mkdtemp(dir=public))
    folder.chmod(0o755)
    if tacet.user is not None:
        os.chown(folder, tacet.user, tacet.user)
    return Agent(tacet, folder)


@pytest.fixture
def agent(tacet, public):
    return agent_of(tacet, public)


@pytest.fixture(params=["tacet", "ordinary"])
def anyone(request, public):
    """The same, as whoever runs the tests and as an ordinary user."""
    return agent_of(request.getfixturevalue(request.param), public)


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        with contextlib.suppress(OSError):
            self.send_response(status)
            for header in [("Content-Length", len(body)), *headers]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    def do_GET(self):
        self.server.paths.append(self.path)
        self.answer({"models": self.server.models})

    def do_POST(self):
        self.server.paths.append(self.path)
        self.server.keys.append(self.headers["Authorization"])
        self.server.requests.append(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        reply = self.server.replies.pop(0)
        if callable(reply) and (reply := reply(self)) is None:
            return
        if isinstance(reply, bytes):
            return self.answer(reply)
        message = reply if isinstance(reply, dict) else {"content": reply}
        is_ollama = self.path == "/api/chat"
        self.answer({"message": message} if is_ollama else {"choices": [{"message": message}]})


class Mock(http.server.ThreadingHTTPServer):
    """Speaks as Ollama and as OpenAI. A reply is a text, a message, raw bytes or a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.models, self.replies = [{"name": "coder:7b"}], []
        self.paths, self.requests, self.keys = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"OLLAMA_HOST": self.url, "OPENAI_BASE_URL": self.url}

    def run(self, agent, *replies, model="ollama:coder:7b", env=None, **choices):
        self.replies = list(replies)
        return agent.run(model=model, env={**self.env, **(env or {})}, **choices)


@pytest.fixture
def mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
