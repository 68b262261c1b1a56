"""What a recipe cannot reach. Each target is the test's own, and is reached without the sandbox."""

import json
import os
import pty
import select
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from sandboxes import (
    AS_RECIPE,
    IS_ROOT,
    PYTHON,
    SYSTEM_PATH,
    attempts,
    done,
    give,
    need_namespaces,
    reads,
    results_of,
    snapshot,
    without,
    write,
)

pytest_plugins = ["sandboxes"]

VENV = {".venv/pyvenv.cfg": "", ".venv/lib/module.py": "installed\n"}


@pytest.fixture
def elsewhere():
    """A folder that shares no parent with the project, and that the stage does not cover."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        write(Path(folder), {"file": "x"})
        give(folder)
        yield Path(folder)


def test_outside_and_excluded_files_cannot_be_read(box):
    excluded = [".env", "deep/er/.env.local", ".git/config", "id_rsa", "ignored/a", "b.log"]
    links = {"out": box.outside / "file", "up": Path("../outside"), "env": box.project / ".env"}
    write(box.project, {**dict.fromkeys(excluded, "x"), ".gitignore": "ignored\n*.log\n"})
    write(box.project, {**links, **VENV, "near": Path("run.sh"), ".venv/out": box.outside})
    allowed = reads("run.sh", "near", ".venv/lib/module.py", box.gate / "lock")
    closed = {
        **reads(*excluded, *(box.project / name for name in excluded)),
        **reads(box.outside / "file", "../outside/file", "out", "up/file", "env"),
        **reads(".venv/out/file", ".venv/../.env", box.folder / "policy.toml"),
        **reads(f"/proc/self/root{box.outside}/file"),
        "list": f"os.listdir('{box.outside}')",
    }
    state = {"state": f"os.listdir('{box.tacet.home}')"}
    assert done(box.attempt({**allowed, **closed, **state})) == set(allowed)
    assert box.control(closed) == set(closed)


def test_nothing_outside_or_original_can_be_changed(box):
    write(box.project, VENV)
    give(box.project, box.outside, box.gate)
    forms = {
        "append": "open('%s', 'a').write('x')",
        "truncate": "os.truncate('%s', 0)",
        "truncate as a reader": "os.open('%s', os.O_RDONLY | os.O_TRUNC)",
        "open for neither": "os.open('%s', os.O_ACCMODE)",
        "mode": "os.chmod('%s', 0o600)",
        "mode by descriptor": "os.fchmod(os.open('%s', os.O_RDONLY), 0o600)",
        "mode by link": "l = os.urandom(8).hex(); os.symlink('%s', l); os.chmod(l, 0o600)",
        "time": "os.utime('%s', (1, 1))",
        "owner": "os.chown('%s', os.getuid(), -1)",
        "hard link": "os.link('%s', os.urandom(8).hex())",
        "remove": "os.unlink('%s')",
    }
    # Not every file system has these. The number is FS_IOC_SETFLAGS.
    rarer = {
        "attribute": "os.setxattr('%s', 'user.a', b'1')",
        "flags": "fcntl.ioctl(os.open('%s', os.O_RDONLY), 0x40086602, struct.pack('l', 0x80040))",
    }
    targets = box.outside / "file", box.gate / "lock", box.project / ".venv/lib/module.py"

    def on_targets(forms):
        return {f"{name} {path}": form % path for name, form in forms.items() for path in targets}

    own = {name: forms[name] % "run.sh" for name in ("append", "mode", "time", "remove")}
    before = snapshot(box.outside), snapshot(box.gate)
    assert done(box.attempt({**on_targets({**rarer, **forms}), **own}, gives=False)) == set(own)
    assert (snapshot(box.outside), snapshot(box.gate)) == before
    assert box.control(on_targets(forms)) == set(on_targets(forms))


def test_a_recipes_writes_are_gone_by_the_next(box):
    script = 'for f in new "$HOME/new" "$TMPDIR/new"; do echo a >>"$f"; cat "$f"; done\n'
    write(box.project, {"run.sh": script})
    assert [check["detail"] for check in box.run({"other": "x"})] == ["a\na\na\n"] * 2


def test_what_appears_or_is_swapped_during_a_task_stays_closed(box):
    closed = reads(".env", "deep/.env", "plain", "folder/file", ".venv/file", "node_modules/file")
    files = {"deep/a": "", "plain": "", "folder/file": "", "node_modules/a": "", **VENV}
    write(box.project, {**files, "run.sh": box.pause + attempts(closed)})
    with box.task({"other": "x"}) as process:
        with box.paused():
            for name in ("folder", ".venv", "node_modules"):
                shutil.rmtree(box.project / name)
                (box.project / name).symlink_to(box.outside)
            (box.project / "plain").unlink()
            write(box.project, {".env": "x", "deep/.env": "x", "plain": box.outside / "file"})
        during, after = map(results_of, box.checks(process))
    # The copy that Landlock's first run had was made before the swap.
    assert done(during) == ({"plain", "folder/file"} if box.tier == "landlock" else set())
    assert not done(after)
    assert box.control(closed) == set(closed)


@pytest.mark.parametrize("target", ["/bin/python3", "bin/python", "."])
def test_a_projects_python_link_grants_nothing_more(box, elsewhere, target):
    write(box.outside, {"bin/python": "#!/bin/sh\n", "lib/file": "x"})
    write(box.project, {**VENV, ".venv/bin/python": box.outside / target})
    closed = reads(
        elsewhere / "file", *(box.outside / f for f in ("file", "lib/file", "bin/python"))
    )
    assert not done(box.attempt(closed))
    assert box.control(closed) == set(closed)


def test_no_listener_or_fifo_is_reached(box):
    stream, datagram = socket.SOCK_STREAM, socket.SOCK_DGRAM
    kinds = {
        "tcp": (socket.AF_INET, stream, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, datagram, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, stream, f"{box.outside}/stream"),
        "unix datagram": (socket.AF_UNIX, datagram, f"{box.outside}/datagram"),
        "in the project": (socket.AF_UNIX, stream, f"{box.project}/socket"),
        "abstract": (socket.AF_UNIX, stream, f"\0{box.folder}"),
        "abstract datagram": (socket.AF_UNIX, datagram, f"\0{box.folder}/datagram"),
    }
    listeners, tries = {}, {}
    with ExitStack() as stack:
        for name, (family, kind, address) in kinds.items():
            listener = listeners[name] = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            if kind == stream:
                listener.listen()
            address = listener.getsockname()
            make = f"socket({int(family)}, {int(kind)})"
            if (family, kind) == (socket.AF_UNIX, datagram):
                make = "socketpair(AF_UNIX, SOCK_DGRAM)[0]"
            tries[name] = f"s = {make}; s.connect({address!r}); s.send(b'x')"
        for fifo in (box.project / "fifo", box.outside / "fifo"):
            os.mkfifo(fifo)
            listeners[str(fifo)] = os.open(fifo, os.O_RDWR)
            stack.callback(os.close, listeners[str(fifo)])
            tries[str(fifo)] = f"os.write(os.open('{fifo}', os.O_WRONLY | os.O_NONBLOCK), b'x')"

        def reached():
            return {name for name, fd in listeners.items() if select.select([fd], [], [], 0)[0]}

        results = box.attempt({**tries, "pair": "a, b = socketpair(); a.send(b'x'); b.recv(1)"})
        # In a network of its own, a datagram is sent and lost.
        assert done(results) - {"udp"} == {"pair"}
        assert not reached()
        assert box.control(tries) == reached() == set(tries)


def test_unmeasured_memory_and_wider_kernel_surfaces_are_refused(box):
    common = {
        "memfd": "os.memfd_create('m')",
        "system v memory": "libc.shmctl(checked(libc.shmget(0, 4096, 0o600)), 0, None)",
        "system v queue": "libc.msgctl(checked(libc.msgget(0, 0o600)), 0, None)",
        "more cpus": "os.sched_setaffinity(0, os.sched_getaffinity(0))",
    }
    # A machine may have these turned off.
    rarer = {
        "io_uring": "checked(libc.syscall(425, 1, ctypes.create_string_buffer(120)))",
        "user namespace": "checked(libc.unshare(0x10000000))",
    }
    results = box.attempt({**common, **rarer})
    assert not done(results) and results["io_uring"] == "ENOSYS"
    assert box.control(common) == set(common)


def test_other_processes_are_out_of_reach(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd="/", **AS_RECIPE) as other:
        tries = {
            **reads(f"/proc/{other.pid}/environ", f"/proc/{other.pid}/cmdline"),
            "priority": f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)",
            "limit": f"resource.prlimit({other.pid}, resource.RLIMIT_CORE, (0, 0))",
            "signal": f"os.kill({other.pid}, signal.SIGTERM)",
        }
        # Its parent is the warden, or the namespace's init. Neither is under the filter.
        parent = {"parent": "open(f'/proc/{os.getppid()}/mem', 'r+b')"}
        own = {"own child": "os.kill(os.fork() or signal.pause(), signal.SIGKILL); os.wait()"}
        assert done(box.attempt({**tries, **parent, **own})) == set(own)
        assert other.poll() is None
        assert box.control(tries) == set(tries)
        assert other.wait() == -15


def test_it_inherits_no_variable_terminal_descriptor_or_privilege(box):
    program = """
import json, os
def opens(path):
    try: return os.open(path, os.O_RDWR) >= 0
    except OSError: return False
def is_open(fd):
    try: return bool(os.fstat(fd))
    except OSError: return False
print(json.dumps({
    "variables": [v for v in os.environ.values() if "inherited" in v],
    "descriptors": [fd for fd in range(3, 256) if is_open(fd)],
    "terminal": any(map(os.isatty, range(3))) or opens("/dev/tty") or opens(%r),
    "root": 0 in (*os.getresuid(), *os.getresgid(), *os.getgroups()),
    "home": os.listdir(os.environ["HOME"]),
}))"""
    ours, theirs = pty.openpty()
    with open(ours), open(theirs), open(box.outside / "file") as file:
        os.fchmod(theirs, 0o666)
        env = {"TOKEN": "inherited", "PYTHONPATH": "/inherited", "HOME": str(box.outside)}
        options = {"env": env, "stdin": theirs, "pass_fds": [file.fileno(), theirs]}
        seen = results_of(box.python(program % os.ttyname(theirs), **options))
    assert len(seen) == 5 and not any(seen.values()), seen


def test_no_program_of_the_project_runs_on_the_host(auto, elsewhere):
    ran = elsewhere / "ran"
    marker = f"#!/bin/sh\ntouch {ran}\n"
    hooks = [f".git/hooks/{name}" for name in ("post-checkout", "pre-commit", "post-index-change")]
    tools = [f".venv/bin/{name}" for name in ("bwrap", "python", "git", "tacet-warden")]
    files = {
        **dict.fromkeys([*hooks, *tools, "bwrap", "mark"], marker),
        ".git/config": "[core]\nfsmonitor = ./mark\n",
        "Makefile": "X := $(shell ./mark)\ntest: ; @echo tested\n",
        "package.json": '{"scripts": {"prepare": "./mark"}}',
    }
    write(auto.project, {**VENV, **files})
    (auto.folder / "alias").symlink_to(auto.project)
    path = f"{auto.project}/.venv/bin:{auto.folder}/alias:.::{SYSTEM_PATH}"
    (check,) = auto.run({}, argv=None, env={"PATH": path}, cwd=auto.project)
    assert "tested" in check["detail"] and not ran.exists()
    assert auto.unconfined("make test").returncode == 0 and ran.exists()


def sandbox_run(box, path=SYSTEM_PATH, **options):
    give(box.project, box.outside)
    script = f"echo started; cat {box.outside}/file; touch {box.outside}/ran"
    flags = box.flags(["sh", "-c", script], {})
    result = box.tacet("agent", "sandbox-run", *flags, env={"PATH": path}, **options)
    assert "outside\n" not in result.stdout and not (box.outside / "ran").exists()
    return result


def test_the_first_tier_is_preferred(auto):
    need_namespaces()
    result = json.loads(sandbox_run(auto).stdout)
    assert (result["tier"], result["first_tier_refused"]) == ("bubblewrap", None)


@pytest.mark.parametrize("lack", ["bwrap", "namespaces"])
def test_it_falls_back_to_landlock(auto, lack):
    need_namespaces()
    options = {"path": "/nowhere"} if lack == "bwrap" else {"prefix": without("unshare")}
    result = json.loads(sandbox_run(auto, **options).stdout)
    assert result["tier"] == "landlock" and lack in result["first_tier_refused"]
    assert result["output"].startswith("started\n") and "Permission denied" in result["output"]


@pytest.mark.parametrize(
    "tier, lacks",
    [
        ("auto", "unshare landlock_create_ruleset"),
        ("auto", "unshare landlock_restrict_self"),
        ("bubblewrap", "unshare"),
    ],
)
def test_it_never_runs_unconfined(auto, tier, lacks):
    auto.tier = tier
    result = sandbox_run(auto, prefix=without(lacks))
    assert result.returncode == 2 and "cannot be confined, so it was not run" in result.stderr
    assert "started" not in result.stdout


@pytest.mark.skipif(not IS_ROOT, reason="needs root")
def test_the_project_is_copied_where_no_overlay_can_serve(auto):
    """For root, something is mounted in it. For a user, it is another's."""
    need_namespaces()
    write(auto.project, {**VENV, ".env": "x", "mounted/covered": "", "out": auto.outside / "file"})
    mount = f'mount --bind {auto.gate} {auto.project}/mounted && exec "$@"'
    prefix = () if auto.tacet.user else ("unshare", "-m", "sh", "-c", mount, "sh")
    allowed = reads(".venv/lib/module.py", "mounted/lock" if prefix else "mounted/covered")
    tries = {**allowed, **reads(".env", "out"), "write": "open('.venv/new', 'w')"}
    check = auto.shell(attempts(tries), gives=False, prefix=prefix)
    assert (check["tier"], check["tree"]) == ("bubblewrap", "copy")
    assert done(results_of(check)) == set(allowed)


@pytest.mark.skipif(not IS_ROOT, reason="needs root")
@pytest.mark.parametrize("lacks", ["-sys_admin", "-sys_admin,-dac_read_search"])
def test_root_in_a_container_reaches_dependencies_in_a_private_folder(auto, lacks):
    if auto.tacet.user:
        pytest.skip("only root's recipes change user")
    write(auto.project, VENV)
    auto.project.chmod(0o700)
    auto.outside.chmod(0o700)
    module = auto.project / ".venv/lib/module.py"
    tries = {**reads(module, auto.outside / "file"), "write": f"open('{module}', 'a')"}
    check = auto.shell(attempts(tries), gives=False, prefix=("setpriv", "--bounding-set", lacks))
    assert check["tier"] == "landlock" and done(results_of(check)) == {str(module)}


def test_a_missing_program_is_named(box):
    (check,) = box.run({}, argv=[PYTHON + "-missing"])
    assert check["exit_code"] == 127 and f"cannot run {PYTHON}-missing" in check["detail"]
