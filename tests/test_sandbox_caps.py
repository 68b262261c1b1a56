"""A recipe's caps, and its end. Every program here is bounded by itself too."""

import os
import signal
from pathlib import Path

import pytest

from harness import wait_for
from processes import children
from sandboxes import python_script, write

pytest_plugins = ["sandboxes"]

MIB = 1 << 20


def test_processes(box):
    program = """
import os, time
for started in range(%d):
    try:
        os.fork() or (time.sleep(20), os._exit(0))
    except BlockingIOError:
        raise SystemExit(f"refused after {started}")
time.sleep(%d)"""
    edits = {
        "./run.sh": python_script(program % (5, 0)),
        "run.sh": python_script(program % (40, 9)),
    }
    _, within, over = box.run(edits, caps={"pids": 10})
    assert within["passed"]
    if over["limits"]["pids"] == "kernel":
        assert over["detail"] == "refused after 9\n"
    else:
        assert over["stopped_by"] == "pids" and "sandbox.pids" in over["text"]


SPREAD = """
import os, time
shared = b"x" * (24 << 20)
for _ in range(4):
    if not os.fork():
        own = b"x" * (%d << 20)
        break
time.sleep(%f)"""
HEADLESS = """
import ctypes, threading, time
def grow():
    time.sleep(0.05)
    own = b"x" * (96 << 20)
    time.sleep(9)
threading.Thread(target=grow).start()
ctypes.CDLL(None).pthread_exit(None)"""


def test_memory_is_summed_over_processes_and_shared_pages_count_once(box):
    edits = {
        "./run.sh": python_script(SPREAD % (0, 0.15)),
        "run.sh": python_script(SPREAD % (20, 9)),
    }
    _, within, over = box.run(edits, caps={"memory_bytes": 80 * MIB})
    assert within["passed"] and over["stopped_by"] == "memory"


def test_memory_of_a_process_whose_main_thread_has_ended(box):
    assert box.python(HEADLESS, caps={"memory_bytes": 64 * MIB})["stopped_by"] == "memory"


def test_disk_is_summed_over_files_and_folders(box):
    script = """
        for f in a "$HOME/a" "$TMPDIR/a"; do head -c %d /dev/zero >"$f" || exit; done; sleep %d"""
    write(box.project, {"large": "x" * 3 * MIB})  # The project itself does not count.
    edits = {"./run.sh": script % (MIB // 2, 0), "run.sh": script % (MIB, 9)}
    _, within, over = box.run(edits, caps={"tmpfs_bytes": 2 * MIB})
    assert within["passed"]
    if over["limits"]["disk"] == "kernel":
        assert "No space left" in over["detail"]
    else:
        assert over["stopped_by"] == "disk"


def test_output_of_both_streams(box):
    script = "yes | head -c %d; yes | head -c 600 >&2"
    edits = {"./run.sh": script % 400, "run.sh": script % 402}
    _, within, over = box.run(edits, caps={"max_combined_output_bytes": 1000})
    assert within["passed"] and len(within["detail"]) == 1000
    assert over["stopped_by"] == "output" and len(over["detail"]) == 1000


def test_time_and_cpus(box):
    script = f"{box.hold}trap '' TERM; nproc; setsid sleep 20 & sleep 20"
    check = box.shell(script, caps={"wall_time_seconds": 1, "cpus": 1})
    assert (check["stopped_by"], check["detail"]) == ("time", "1\n")
    assert not box.is_held()


# It takes a new id, and a new session, faster than a list of processes can be read.
HOPPER = """
import os, time
end = time.monotonic() + 20
os.fork() and (time.sleep(0.05), os._exit(0))
while time.monotonic() < end:
    try:
        os.fork() and os._exit(0)
        os.setsid()
    except OSError:
        pass"""


def test_nothing_outlives_the_run(box):
    scratch = box.outside / "scratch"
    scratch.mkdir()
    locked = "mkdir -p a/b/c; chmod 0 a/b a\n"
    script = f"{box.hold}{locked}(setsid sleep 20 &)\n{python_script(HOPPER)}"
    assert box.shell(script, caps={"scratch": str(scratch), "pids": 2000})["passed"]
    assert not box.is_held() and not list(scratch.iterdir())


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "interrupted"])
def test_nothing_outlives_tacet(box, how):
    scratch = box.outside / "scratch"
    scratch.mkdir()
    script = f"{box.hold}setsid sleep 60 & sleep 60"
    with box.task({"run.sh": script}, caps={"scratch": str(scratch)}) as process:
        wait_for(box.is_held)
        assert box.tier != "landlock" or list(scratch.iterdir())
        process.send_signal(how)
        wait_for(lambda: not box.is_held() and not list(scratch.iterdir()), 20)


def test_a_killed_warden_takes_the_recipe_along_and_its_stage_is_swept_later(box):
    scratch = box.outside / "scratch"
    scratch.mkdir()
    caps = {"scratch": str(scratch)}
    # Without a namespace, only the first process is tied to the warden.
    others = "setsid sleep 60 &" if box.tier == "bubblewrap" else ""
    with box.task({"run.sh": f"{box.hold}{others} exec sleep 60"}, caps=caps) as process:
        wait_for(box.is_held)
        (warden,) = children(process.pid, "tacet-warden")
        os.kill(warden, signal.SIGKILL)
        wait_for(lambda: not box.is_held(), 20)
        assert "the sandbox failed" in process.communicate()[1]
    if box.tier == "landlock":
        (stage,) = scratch.iterdir()
        os.utime(stage, (1, 1))
        box.run({}, caps=caps)
        assert not Path(stage).exists()
