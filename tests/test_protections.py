"""Confinement, endings, swap, and what reaches a file."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, NOBODY, wait_for
from processes import alive, family, status
from toy_model import ANSWER

SECRET = "the witness is called Quillon Marchbanks"
EVERYTHING = {"read-granted", "read-other", "write", "truncate", "create", "remove", "socket"}
EVERYTHING |= {"signal", "fork", "discard-memory", "exec"}


@pytest.mark.parametrize(
    "kind, allowed",
    [
        ("none", EVERYTHING),
        ("worker", {"read-granted"}),
        ("air-gap", EVERYTHING - {"write", "truncate", "create", "remove", "socket"}),
    ],
)
def test_what_a_confined_process_can_do(tmp_path, kind, allowed):
    files = [tmp_path / "granted", tmp_path / "other"]
    for file in files:
        file.write_text("data")
    listed = subprocess.check_output([BUILD / "tests/confined", kind, *files], text=True)
    assert set(listed.split()) == allowed


@pytest.mark.parametrize(
    "call, message",
    [
        ("landlock_create_ruleset", "the kernel lacks Landlock"),
        ("landlock_restrict_self", "Landlock refused to confine"),
        ("seccomp", "the kernel refused a seccomp filter"),
        ("pidfd_open", "the kernel offers no pidfd"),
    ],
)
def test_without_confinement_nothing_runs(tacet, toy, call, message):
    trace = ["strace", "-f", "-o", "/dev/null", "-e", f"inject={call}:error=EINVAL"]
    assert not tacet.fails(2, message, "run", "--model", toy, input=SECRET, prefix=trace).stdout


def test_a_keeper_needs_nothing_that_it_wipes():
    objects = [
        next(BUILD.glob(f"CMakeFiles/*/src/os/{name}.c.o")) for name in ("keeper_main", "pages")
    ]
    symbols = subprocess.check_output(["nm", *objects], text=True)
    assert set(re.findall(r" U (\w+)", symbols)) <= {
        "pages_walk",
        "pages_zero",
        "_GLOBAL_OFFSET_TABLE_",
    }
    assert " T keeper_main" in symbols and not re.search(r" [bBdD] ", symbols)


@pytest.fixture
def answering(endless, tmp_path):
    """Starts an answer that goes on until its unread output fills the pipe."""
    started = []

    def start(tacet, *args, **options):
        process = tacet.start("run", "--model", endless, *args, **options)
        started.append(process)
        process.stdin.write(SECRET)
        process.stdin.close()
        assert process.stdout.read(len(ANSWER)) == ANSWER
        return process, family(process.pid)

    yield start
    for process in started:
        process.kill()
        process.wait()


def test_the_live_processes_are_closed_to_their_own_user(ordinary, answering):
    _, pids = answering(ordinary, "--system", "a system prompt", env={"TOKEN": "for the shell"})
    user = {"user": NOBODY, "group": NOBODY} if ordinary.user else {}
    with subprocess.Popen(["sleep", "60"], **user) as control:
        for name, pid in {**pids, "control": control.pid}.items():
            opened = subprocess.run(
                ["dd", f"if=/proc/{pid}/mem", "count=0"], capture_output=True, **user
            )
            assert (opened.returncode == 0) == (name == "control")
        control.kill()
    for name, pid in pids.items():
        assert name == "controller" or status(pid)["Seccomp"] == "2"
    for name in ("controller", "engine"):
        assert re.search(r"core file size +0 +0", Path(f"/proc/{pids[name]}/limits").read_text())
    assert "system prompt" not in Path(f"/proc/{pids['controller']}/cmdline").read_text()
    if os.geteuid() == 0:
        assert Path(f"/proc/{pids['engine']}/environ").read_text() == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_a_signal_ends_with_a_verified_wipe(answering, who, number, request):
    process, pids = answering(request.getfixturevalue(who))
    process.send_signal(number)
    assert process.wait(60) == 130 and "privacy verified" in process.stderr.read()
    wait_for(lambda: not any(map(alive, pids.values())))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_killed_engine_is_named_and_wiped(tacet, answering, tmp_path, number):
    process, pids = answering(tacet, "--report", tmp_path / "report")
    os.kill(pids["engine"], number)
    process.stdout.read()
    assert process.wait(60) == 1
    assert re.search(
        "tacet-engine (was killed by SIG(KILL|SEGV)|exited with status 1)", process.stderr.read()
    )
    report = json.loads((tmp_path / "report").read_text())
    wiped = report["llama_runtime"]["wiped"]
    assert wiped["engine_bytes"] == wiped["engine_bytes_read_back_zero"] > 0
    assert (report["verdict"], report["process_scan"]["overall_status"]) == (
        "partial",
        "inconclusive",
    )
    assert not report["process_exited_cleanly"]


@pytest.mark.parametrize(
    "victims, verdict, code",
    [
        (["engine-keeper-1"], "verified", 130),
        (["engine-keeper-2"], "verified", 130),
        (["controller-keeper-1"], "verified", 130),
        (["controller-keeper-1", "controller-keeper-2"], "partial: both of the controller's", 130),
        (
            ["engine-keeper-1", "engine-keeper-2"],
            "failed: the engine's memory could not be read",
            1,
        ),
    ],
)
def test_killed_keepers(tacet, answering, victims, verdict, code):
    process, pids = answering(tacet)
    for victim in victims:
        os.kill(pids[victim], signal.SIGKILL)
        wait_for(lambda victim=victim: not alive(pids[victim]))
    process.terminate()
    assert process.wait(60) == code and f"privacy {verdict}" in process.stderr.read()


@pytest.mark.parametrize("engine_hangs", [False, True])
def test_a_killed_controller_leaves_no_orphan(tacet, answering, engine_hangs):
    process, pids = answering(tacet)
    if engine_hangs:
        os.kill(pids["engine"], signal.SIGSTOP)
    process.kill()
    wait_for(lambda: not any(map(alive, pids.values())))


def traced(tacet, toy, tmp_path, *args):
    trace = ["strace", "-f", "-y", "-s", "1000000", "-o", tmp_path / "trace"]
    assert (
        tacet.ok("run", "--model", toy, *args, input=SECRET, prefix=trace).stdout == ANSWER + "\n"
    )
    return (tmp_path / "trace").read_text().splitlines()


@pytest.mark.traced
def test_no_write_holds_content_but_the_answer_on_standard_output(tacet, toy, tmp_path):
    lines = traced(tacet, toy, tmp_path, "--report", tmp_path / "report")
    writes = [line for line in lines if re.match(r"\d+ +(p?writev?\d*|send\w*)\(", line)]
    holding = [line for line in writes if re.search("Quillon|witness|spoken", line)]
    assert len(holding) == 1 and re.search(r'write\(1<pipe:.*" spoken"', holding[0])
    assert any("report>" in line for line in writes) and any("sendto" in line for line in writes)


@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", ["air-gapped", "secure"])
def test_an_air_gapped_run_writes_nothing(tacet, toy, tmp_path, mode):
    lines = traced(tacet, toy, tmp_path, "--mode", mode)
    changes = r"\d+ +(mkdir|rename|unlink|link|symlink|f?truncate|socket\(|"
    changes += r".*O_(CREAT|WRONLY)|\w*write\w*\(\d+</)"
    attempts = [line for line in lines if re.match(changes, line)]
    succeeded = [line for line in attempts if not re.search(r"= -1 E|<unfinished", line)]
    assert bool(succeeded) == tacet.home.exists() == (mode == "secure"), succeeded


@pytest.fixture
def with_swap(public):
    """A command prefix under which /proc/swaps lists a file in clear."""
    swaps = public / "swaps"
    swaps.write_text(f"Filename Type Size Used Priority\n{swaps} file 1024 0 -2\n")
    swaps.chmod(0o644)
    prefix = ["unshare", "-Urm", "sh", "-c", f'mount --bind {swaps} /proc/swaps && exec "$@"', "-"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("user namespaces are off")
    return ["prlimit", "--memlock=65536", *prefix]


def fake_systemd_run(folder, script):
    (folder / "systemd-run").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "systemd-run").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_swap_in_clear_is_partial_and_air_gapped_refuses(tacet, toy, with_swap, tmp_path):
    options = {"input": SECRET, "prefix": with_swap, "env": fake_systemd_run(tmp_path, "exit 1")}
    result = tacet.ok("run", "--model", toy, **options)
    assert re.search("privacy partial: .*swapped to disk.*swapoff", result.stderr)
    tacet.fails(
        2, "will not start with swap", "run", "--model", toy, "--mode", "air-gapped", **options
    )


def test_with_swap_a_systemd_scope_is_tried_once(tacet, toy, with_swap, tmp_path):
    script = f'echo "$@" >>{tmp_path}/calls; while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
    result = tacet.ok(
        "run",
        "--model",
        toy,
        input=SECRET,
        prefix=with_swap,
        env=fake_systemd_run(tmp_path, script),
    )
    probe, restart = (tmp_path / "calls").read_text().splitlines()
    assert (
        "--user --scope" in probe
        and "MemorySwapMax=0" in restart
        and f"run --model {toy}" in restart
    )
    # The fake made no cgroup, and the verdict follows what is in force.
    assert result.stdout == ANSWER + "\n" and "privacy partial" in result.stderr
