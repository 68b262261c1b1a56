"""The GPU path, on Mesa's lavapipe, and NVIDIA's figures, from stand-ins.

lavapipe takes many seconds to compile a whole layer's shaders, so only one test gives it one.
"""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, Tacet
from processes import family
from toy_model import ANSWER

MIB = 1 << 20
PROMPT = "QuillonMarsh"  # From 32 tokens on, llama.cpp sends every layer's work to the GPU.
OUTPUT_LAYER = ("--gpu-layers", 1, "--ctx", 256, "--no-lookup", "--chat-template", "generic")
ON_GPU = ("--gpu-device", 0, *OUTPUT_LAYER)
LAVAPIPE = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)

pytestmark = pytest.mark.skipif(not LAVAPIPE, reason="mesa-vulkan-drivers is not installed")


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


class Rig:
    """A copy of tacet whose engine sees only lavapipe, in a folder that takes stand-ins."""

    def __init__(self, plain):
        self.folder = folder = plain.home
        folder.mkdir(exist_ok=True)
        for name in ("tacet", "tacet-nvml"):
            shutil.copy(BUILD / "bin" / name, folder)
        self.tacet = Tacet(folder / "home", plain.user, folder / "tacet")
        self.started = []
        # Until a test replaces them, these fail, and hide the machine's own.
        (folder / "libnvidia-ml.so.1").write_text("not a library")
        script(folder / "nvidia-smi", "exit 9")
        self.preload(None)

    def preload(self, stand_in):
        library = BUILD / f"tests/{stand_in}.so" if stand_in else ""
        script(
            self.folder / "tacet-engine",
            f"export VK_ICD_FILENAMES={LAVAPIPE} LD_PRELOAD={library}\n"
            f'ASAN_OPTIONS=verify_asan_link_order=0 exec {BUILD}/bin/tacet-engine "$@"',
        )

    def nvml(self):
        shutil.copy(BUILD / "tests/nvml.so", self.folder / "libnvidia-ml.so.1")

    def smi(self, apps=None, pmon=None):
        """Each is what to print, as for printf. A line with $pid lasts as long as the engine."""
        answers = {
            "--query-compute-apps=pid,used_memory --format=csv,noheader,nounits": apps,
            "pmon -c 1 -s m": pmon,
            "--query-gpu=memory.used --format=csv,noheader,nounits": "$((100 + 300 * live))\n120\n",
        }
        cases = [f'"{asked}") printf "{text}";;' for asked, text in answers.items() if text]
        script(
            self.folder / "nvidia-smi",
            f'[ -z "$NOTE" ] || exit 3; read pid <{self.folder}/pid\n'
            "if kill -0 $pid; then live=1; else live=0 pid=2; fi\n"
            f'case "$*" in {" ".join(cases)} *) exit 2;; esac',
        )

    def start(self, model, *args, prompt=PROMPT, **options):
        env = {"PATH": f"{self.folder}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(self.folder)}
        env["NOTE"] = "not for the driver's tools"
        args = ("run", "--model", model, "--report", self.folder / "report", *args)
        process = self.tacet.start(*args, env=env, **options)
        self.started.append(process)
        self.engine = family(process.pid)["engine"]
        (self.folder / "pid").write_text(f"{self.engine}\n")
        process.stdin.write(prompt)
        process.stdin.close()
        return process

    def finish(self, process, status):
        self.answer, self.said = process.stdout.read(), process.stderr.read()
        assert process.wait(60) == status, self.said
        return json.loads((self.folder / "report").read_text())

    def run(self, model, *args, status=0, **options):
        return self.finish(self.start(model, *args, **options), status)

    def idle(self, model, *args, **options):
        """The engine's part of the report of a session that never computes, and so is quick."""
        return self.run(model, *args, prompt="", status=2, **options)["llama_runtime"]


@pytest.fixture
def rig(request):
    rig = Rig(request.getfixturevalue(getattr(request, "param", "tacet")))
    yield rig
    for process in rig.started:
        process.kill()
        process.wait()


def assert_cleared(report):
    runtime = report["llama_runtime"]
    assert (report["verdict"], runtime["backend"]) == ("verified", "Vulkan")
    assert "llvmpipe" in runtime["gpu"] and "gpu_clear" in runtime["cleanup_steps_observed"]
    gpu = runtime["wiped"]["gpu"]
    assert gpu["buffers"] >= gpu["buffers_that_held_data"] > 0
    assert gpu["bytes"] == gpu["bytes_read_back_zero"] > 0
    return gpu


@pytest.mark.unsanitized
def test_a_real_model_answers_and_its_kv_cache_is_cleared(rig, model):
    short = ("--temp", 0, "--max-tokens", 6, "--no-lookup", "--ctx", 256, "--system", "")
    question = "What is the capital of France?"
    report = rig.run(model, "--gpu-device", 0, "--gpu-layers", 2, *short, prompt=question)
    assert "Paris" in rig.answer and report["gpu_layers"] == 2
    # One layer's KV cache, the outputs, and the compute buffers of the device and of the host.
    assert assert_cleared(report)["buffers_that_held_data"] == 4


@pytest.mark.parametrize("rig", ["tacet", "ordinary"], indirect=True)
def test_a_toy_model_answers_air_gapped_and_nvml_sees_the_release(rig, toy):
    rig.nvml()
    rig.smi(apps="$pid, 1\n")
    report = rig.run(toy, *ON_GPU, "--mode", "air-gapped")
    assert rig.answer == ANSWER + "\n"
    assert_cleared(report)
    vram = report["llama_runtime"]["vram"]
    assert "not that it was zeroed" in vram.pop("claim_boundary")
    assert vram == {
        "status": "released",
        "source": "nvml",
        "before_bytes": 320 * MIB,
        "after_bytes": 0,
        "device_before_bytes": 520 * MIB,
        "device_after_bytes": 200 * MIB,
    }


def test_ctrl_c_clears_the_gpu(rig, endless):
    process = rig.start(endless, *ON_GPU, "--ctx", 32768)
    assert process.stdout.read(len(ANSWER)) == ANSWER
    process.send_signal(signal.SIGINT)
    assert_cleared(rig.finish(process, 130))


def test_a_killed_engine_cannot_clear_the_gpu(rig, endless):
    process = rig.start(endless, *ON_GPU, "--ctx", 32768)
    assert process.stdout.read(len(ANSWER)) == ANSWER
    os.kill(rig.engine, signal.SIGKILL)
    report = rig.finish(process, 1)
    assert "privacy partial: the engine ended before it could clear its GPU memory" in rig.said
    assert "gpu" not in report["llama_runtime"]["wiped"]


def test_a_gpu_that_does_not_clear_fails_the_verdict(rig, toy):
    rig.preload("deaf_gpu")
    gpu = rig.run(toy, *ON_GPU, status=1)["llama_runtime"]["wiped"]["gpu"]
    assert "privacy failed: GPU memory did not read back as zero" in rig.said
    assert gpu["bytes_read_back_zero"] < gpu["bytes"]


@pytest.mark.parametrize(
    "card, args, backend",
    [(True, (), "Vulkan"), (True, ("--gpu-layers", 0), "CPU"), (False, (), "CPU")],
)
def test_a_graphics_card_is_used_by_default_and_lavapipe_is_not(rig, toy, card, args, backend):
    dev = rig.folder / "dev"
    (dev / "dri").mkdir(parents=True)
    for name in ("null", "dri/renderD128"):
        (dev / name).touch()
    mounts = f"mount --bind /dev/null {dev}/null && mount --rbind {dev} /dev"
    prefix = ["unshare", "-Urm", "sh", "-c", f'{mounts} && exec "$@"', "-"]
    if subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("user namespaces are off")
    rig.preload("discrete_gpu" if card else None)
    assert rig.idle(toy, *args, prefix=prefix)["backend"] == backend


NEW_PMON = """\
# gpu         pid   type     fb   ccpm    command
# Idx           #    C/G     MB     MB    name
    0           1     G     100      0    two words
    0        $pid   C+G     300      0    tacet-engine
    1           -     -       -      -    -
"""
WIDE_PMON = "# gpu pid type sm mem fb command\n# Idx # C/G %% %% MB name\n0 $pid G 9 - 300 a\n"


@pytest.mark.parametrize(
    "outputs, source",
    [
        ({"apps": "1, 100\n$pid, 280\n$pid, 20\n", "pmon": NEW_PMON}, "compute_apps"),
        ({"pmon": NEW_PMON}, "pmon"),
        ({"apps": "1, 100\n", "pmon": WIDE_PMON}, "pmon"),
        ({"apps": "$pid, [N/A]\n", "pmon": NEW_PMON}, "pmon"),
    ],
)
def test_without_nvml_nvidia_smi_is_asked(rig, toy, outputs, source):
    rig.smi(**outputs)
    vram = rig.idle(toy, *ON_GPU, "--mode", "air-gapped")["vram"]
    assert (vram["status"], vram["source"]) == ("released", f"nvidia_smi_{source}")
    assert (vram["before_bytes"], vram["after_bytes"]) == (300 * MIB, 0)
    assert (vram["device_before_bytes"], vram["device_after_bytes"]) == (520 * MIB, 220 * MIB)


def test_memory_that_outlives_the_engine_is_reported(rig, toy):
    rig.smi(apps=f"$(cat {rig.folder}/pid), 300\n")
    vram = rig.idle(toy, *ON_GPU)["vram"]
    assert (vram["status"], vram["after_bytes"]) == ("still_held", 300 * MIB)


@pytest.mark.parametrize("apps", ["1, 100\n", "$pid, 99999999999999999999\n"])
def test_a_list_that_never_held_the_engine_proves_nothing(rig, toy, apps):
    rig.smi(apps=apps)
    vram = rig.idle(toy, *ON_GPU)["vram"]
    assert vram["status"] == "inconclusive" and "proves nothing" in vram["claim_boundary"]
    assert vram["after_bytes"]["status"] == "not_measured"
    assert vram["device_before_bytes"] == 520 * MIB


@pytest.mark.parametrize("tool", ["exit 9", "echo No devices were found", "yes", "exec sleep 999"])
def test_a_tool_that_fails_babbles_or_hangs_is_given_up(rig, toy, tool):
    script(rig.folder / "nvidia-smi", tool)
    vram = rig.idle(toy, *ON_GPU)["vram"]
    assert vram["status"] == "not_measured" and "nvidia-smi answered" in vram["reason"]


def test_mangled_output_is_never_taken_for_a_release(rig, toy):
    chance = random.Random(1)
    script(rig.folder / "nvidia-smi", f'sed "s/.pid/$(cat {rig.folder}/pid)/" {rig.folder}/output')
    statuses = set()
    for _ in range(12):
        text = bytearray(chance.choice([NEW_PMON, "1, 100\n$pid, 300\n"]).encode())
        for _ in range(3):
            at = chance.randrange(len(text))
            text[at : at + 1] = chance.choice([b"", b"\0", b"\xff", b"\n", b"9" * 30, b" #" * 20])
        (rig.folder / "output").write_bytes(text)
        statuses.add(rig.idle(toy, *ON_GPU)["vram"]["status"])
    # The output is the same before and after, so it can never show a release.
    assert statuses == {"still_held", "inconclusive", "not_measured"}


def test_without_a_gpu_the_driver_is_left_alone(rig, toy):
    script(rig.folder / "nvidia-smi", f"touch {rig.folder}/asked")
    assert rig.idle(toy)["vram"] == {"status": "not_measured", "reason": "no GPU was used"}
    assert not (rig.folder / "asked").exists()
