"""A project, a place outside it, and a scripted model that writes what the recipe runs.

PYTEST_DONT_REWRITE: tests import this before they name it as a plugin.
"""

import fcntl
import functools
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import NOBODY, SANITIZER_EXIT, wait_for

PYTHON = "/usr/bin/python3"
SYSTEM_PATH = "/usr/bin:/bin"
IS_ROOT = os.geteuid() == 0
# Whoever starts tacet, this is who the recipe is. Fixtures are theirs, so that it is the sandbox
# that refuses, and not a file's mode.
AS_RECIPE = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if IS_ROOT else {}

ATTEMPTS = """
import ctypes, errno, fcntl, json, os, resource, signal, struct
from socket import *
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result
results = {}
for name, statement in %r.items():
    try:
        exec(statement)
        results[name] = "done"
    except OSError as error:
        results[name] = errno.errorcode[error.errno]
print(json.dumps(results))
"""

# Runs a command on a kernel that seems to refuse some system calls, as Docker's filter does.
WITHOUT = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
for name in sys.argv[1].split():
    call = seccomp.seccomp_syscall_resolve_name(name.encode())
    assert seccomp.seccomp_rule_add(rules, 0x50000 | errno.EPERM, call, 0) == 0
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def without(calls):
    return PYTHON, "-c", WITHOUT, calls


@functools.cache
def has_namespaces():
    command = "bwrap --unshare-all --ro-bind / / --proc /proc true"
    return subprocess.run(command, shell=True, cwd="/", **AS_RECIPE).returncode == 0


def need_namespaces():
    if not has_namespaces():
        pytest.skip("bubblewrap does not work here")


def give(*paths):
    if IS_ROOT:
        subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", *paths], check=True)


def write(folder, files):
    """A Path is a link's target, and a text that starts with #! can be executed."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_text(content)
            path.chmod(0o755 if content.startswith("#!") else 0o644)


def snapshot(folder):
    """All that can change about each file, but for when it was last read."""

    def facts(path):
        s = path.lstat()
        content = path.read_bytes() if path.is_file() and not path.is_symlink() else None
        return content, s.st_mode, s.st_uid, s.st_mtime_ns, s.st_ctime_ns

    return {path: facts(path) for path in (folder, *folder.rglob("*"))}


class Box:
    def __init__(self, tacet, public, tier):
        self.tacet, self.tier = tacet, tier
        self.folder = Path(tempfile.mkdtemp(dir=public))
        self.folder.chmod(0o755)
        self.project, self.outside = self.folder / "project", self.folder / "outside"
        self.gate = self.folder / "gate"  # which recipes may read
        write(self.project, {"run.sh": "exit 1\n"})
        write(self.outside, {"file": "outside\n"})
        write(self.gate, {"lock": ""})
        # Shell lines. Every process that follows the first holds the lock.
        self.hold = f"exec 9<{self.gate}/lock; flock -s 9\n"
        self.pause = f"{self.hold}until [ -e {self.gate}/open ]; do sleep 0.01; done\n"

    def flags(self, argv, caps):
        """With no `argv`, the project's test command is detected."""
        table = {"tier": self.tier, "read_only": [str(self.gate)], "wall_time_seconds": 60, **caps}
        lines = ["version = 1", "[tools.run_task]", 'allowed_recipes = ["test"]', "[sandbox]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        lines += ["[recipes.test]", f"argv = {json.dumps(argv)}"] if argv else []
        write(self.folder, {"policy.toml": "\n".join(lines)})
        return "--workspace", self.project, "--policy", self.folder / "policy.toml", "--json"

    @contextmanager
    def task(self, edits, argv=("sh", "run.sh"), caps=None, env=None, gives=True, **options):
        """Starts a task. The recipe runs on the original, and again after each edit."""
        actions = [{"type": "write_file", "path": p, "content": c} for p, c in edits.items()]
        write(self.folder, {"script": "".join(json.dumps(action) + "\n" for action in actions)})
        if gives:
            give(self.project, self.outside)
        self.before = snapshot(self.project)
        model = f"script:{self.folder}/script"
        words = "agent", "run", "--task", "Do it", "--model", model, "--approve", "test"
        env = {"PATH": SYSTEM_PATH, **(env or {})}
        with self.tacet.start(*words, *self.flags(argv, caps or {}), env=env, **options) as process:
            try:
                yield process
            finally:
                process.kill()

    def checks(self, process):
        """Waits for the task. Each run of the recipe has its output as `detail`."""
        out, err = process.communicate(timeout=120)
        assert process.returncode != SANITIZER_EXIT and "Sanitizer" not in err, err
        assert "runtime error" not in err and out, err
        found = [event for event in json.loads(out)["events"] if event["event"] == "check"]
        assert found and all(self.tier in ("auto", check["tier"]) for check in found), err
        return found

    def run(self, edits, **options):
        """Every run of the recipe, after which the original must be as it was."""
        with self.task(edits, **options) as process:
            found = self.checks(process)
        assert len(found) == len(edits) + 1
        assert snapshot(self.project) == self.before
        return found

    def shell(self, script, **options):
        return self.run({"run.sh": script}, **options)[-1]

    def python(self, program, **options):
        return self.shell(python_script(program), **options)

    def attempt(self, statements, **options):
        """For each Python statement, "done" or the name of its error."""
        return results_of(self.shell(attempts(statements), **options))

    def unconfined(self, script):
        return subprocess.run(
            ["sh", "-c", script],
            cwd=self.project,
            env={"PATH": SYSTEM_PATH},
            capture_output=True,
            text=True,
            **AS_RECIPE,
        )

    def control(self, statements):
        """The names of those that succeed without the sandbox."""
        ran = self.unconfined(attempts(statements))
        assert ran.returncode == 0, ran.stderr
        return done(json.loads(ran.stdout))

    def is_held(self):
        """Whether a process of a recipe that began with `hold` is alive."""
        with open(self.gate / "lock") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @contextmanager
    def paused(self):
        """Runs its body while a recipe waits at `pause`."""
        wait_for(self.is_held)
        yield
        (self.gate / "open").touch()


def python_script(program):
    return f"exec {PYTHON} -S - <<'END'\n{program}\nEND\n"


def attempts(statements):
    return python_script(ATTEMPTS % (statements,))


def results_of(check):
    assert check["passed"], check["detail"]
    return json.loads(check["detail"])


def done(results):
    return {name for name, result in results.items() if result == "done"}


def reads(*paths):
    return {str(path): f"open({str(path)!r}).read()" for path in paths}


def make_box(request, tier, user):
    if tier == "bubblewrap":
        need_namespaces()
    if user == "root" and not IS_ROOT:
        pytest.skip("needs root")
    tacet = request.getfixturevalue("tacet" if user == "root" else "ordinary")
    return Box(tacet, request.getfixturevalue("public"), tier)


@pytest.fixture(params=["bubblewrap-root", "bubblewrap-user", "landlock-root", "landlock-user"])
def box(request):
    return make_box(request, *request.param.split("-"))


@pytest.fixture(params=["root", "user"])
def auto(request):
    """One that chooses its tier."""
    return make_box(request, "auto", request.param)
