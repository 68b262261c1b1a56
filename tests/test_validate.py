"""`tacet validate`: its stages, its history, and a gate that really closes."""

import json
import platform
import re
import shutil
import signal
import subprocess

import pytest

import vaults
from harness import BUILD, Tacet, wait_for
from test_gpu import LAVAPIPE, ON_GPU, Rig

RETURN = {"x86_64": "c3", "aarch64": "c0035fd6"}
WEAK = ["none", "free_only", "restart_and_churn", "kv_clear"]


def broken(tacet, folder, function):
    """A copy of tacet, on the same state, in whose engine `function` does nothing."""
    for name in ("tacet", "tacet-engine"):
        shutil.copy(BUILD / "bin" / name, folder)
    engine = folder / "tacet-engine"
    listing = subprocess.check_output(
        ["objdump", "-F", f"--disassemble={function}", engine], text=True
    )
    with engine.open("r+b") as file:
        file.seek(int(re.search(rf"<{function}> \(File Offset: (\w+)\):", listing)[1], 16))
        file.write(bytes.fromhex(RETURN[platform.machine()]))
    return Tacet(tacet.home, program=folder / "tacet")


def validate(tacet, model, *args, code=0, rounds=1):
    result = tacet("validate", "--model", model, "--rounds", rounds, "--json", *args, timeout=600)
    assert result.returncode == code, result.stderr
    card = json.loads(result.stdout)
    assert card["gate"] == ("failed" if code else "passed")
    assert not code or f"the release gate failed: {card['gate_reasons'][0]}" in result.stderr
    return card, {stage["stage"]: stage for stage in card["stages"]}


def reported(tacet, model):
    report = tacet.json("run", "--model", model, input=vaults.SECRET)["report"]
    return report["memory_validation"], report["memory_validation_history"]


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_the_control_finds_canaries_and_the_full_wipe_leaves_none(who, toy, request):
    tacet = request.getfixturevalue(who)
    card, stages = validate(tacet, toy, rounds=2)
    assert list(stages) == [*WEAK, "full_wipe"] and card["recommended_stage"] == "full_wipe"
    for name in ("none", "kv_clear"):
        assert stages[name]["runs"] == stages[name]["runs_with_residue"] == 2
        assert stages[name]["text_matches"] > 0 < stages[name]["token_matches"]
    assert stages["full_wipe"] == {
        "stage": "full_wipe",
        "evidence": "read_back_and_marker_scan",
        "runs": 8,
        **dict.fromkeys(["runs_with_residue", "inconclusive_runs", "bytes_not_zero"], 0),
        **dict.fromkeys(["text_matches", "token_matches"], 0),
    }
    assert vaults.ledger(tacet)[-1]["stages"] == card["stages"]
    assert not (tacet.home / "vault").exists()


@pytest.mark.unsanitized
def test_freeing_alone_leaves_canaries(tacet, toy):
    freed = validate(tacet, toy, rounds=2)[1]["free_only"]
    assert freed["runs_with_residue"] == 2 and freed["text_matches"] > 0


@pytest.mark.unsanitized
def test_a_real_model_passes_the_gate(tacet, model):
    shown = tacet.ok("validate", "--model", model, "--rounds", 1, timeout=600).stdout
    assert re.search(r"^none +1 of 1 ", shown, re.M) and re.search(r"full_wipe +0 of 4 ", shown)
    assert "Recommended: full_wipe" in shown and shown.endswith("Gate: passed\n")


def test_a_broken_wipe_fails_the_gate_and_shows_in_the_trend(tacet, toy, tmp_path):
    assert validate(tacet, toy)[0]["history"]["trend"] == "first_run"
    card, stages = validate(broken(tacet, tmp_path, "pages_zero"), toy, code=1)
    assert card["gate_reasons"] == ["something was left after the full wipe"]
    wipe = stages["full_wipe"]
    assert wipe["runs_with_residue"] == 4 and wipe["bytes_not_zero"] > 0 < wipe["text_matches"]
    assert (card["history"]["trend"], card["recommended_stage"]) == ("regressed", None)
    assert reported(tacet, toy)[0]["gate"] == "failed"
    history = validate(tacet, toy)[0]["history"]
    assert (history["trend"], history["runs"], history["gates_failed"]) == ("improved", 3, 1)


def test_a_blind_control_fails_the_gate(tacet, toy, tmp_path):
    card, stages = validate(broken(tacet, tmp_path, "evidence_scan_here"), toy, code=1)
    (reason,) = card["gate_reasons"]
    assert "the control is blind" in reason and not any(s["text_matches"] for s in stages.values())


def test_reports_carry_the_latest_scorecard_of_their_own_model(tacet, toy, endless):
    card, stages = validate(tacet, toy)
    latest, history = reported(tacet, toy)
    assert history == card["history"] and latest == {
        "status": "measured",
        **{key: card[key] for key in ("validated_at", "gate", "recommended_stage")},
        "runs_with_residue": {name: stage["runs_with_residue"] for name, stage in stages.items()},
    }
    tacet.configure("max_tokens = 5")
    latest, history = reported(tacet, endless)
    assert (latest["status"], history) == ("not_measured", None) and "has not run" in latest[
        "reason"
    ]


def test_the_history_keeps_the_latest_twenty(tacet, toy):
    validate(tacet, toy)
    (path,) = tacet.home.glob("validation/*.json")
    (card,) = json.loads(path.read_text())["scorecards"]
    older = [card | {"validated_at": str(number)} for number in range(20)]
    path.write_text(json.dumps({"format": 1, "scorecards": older}))
    history = validate(tacet, toy)[0]["history"]
    assert history == {"runs": 20, "gates_failed": 0, "since": "1", "trend": "unchanged"}
    assert json.loads(path.read_text())["scorecards"][:-1] == older[1:]

    for text in ("{", '{"format": 1}', '{"format": 2, "scorecards": []}'):
        path.write_text(text)
        assert "is damaged" in reported(tacet, toy)[0]["reason"]
    tacet.fails(1, "remove it to start a new history", "validate", "--model", toy, "--rounds", 1)
    assert path.read_text() == text


def test_a_run_that_does_not_finish_keeps_no_scorecard(tacet, toy):
    tacet.fails(2, "--rounds must be a whole number from 1", "validate", "--rounds", 0)
    with tacet.start("validate", "--model", toy, "--rounds", 1000) as process:
        wait_for((tacet.home / "ledger/records.jsonl").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert not (tacet.home / "validation").exists()


@pytest.mark.unsanitized
@pytest.mark.skipif(not LAVAPIPE, reason="mesa-vulkan-drivers is not installed")
@pytest.mark.parametrize("stand_in, code", [(None, 0), ("deaf_gpu", 1)])
def test_the_gpu_stage(tacet, toy, stand_in, code):
    rig = Rig(tacet)
    rig.preload(stand_in)
    card, stages = validate(rig.tacet, toy, *(a for a in ON_GPU if a != "--no-lookup"), code=code)
    gpu = stages["gpu_clear"]
    assert (gpu["runs"], gpu["inconclusive_runs"], gpu["runs_with_residue"]) == (4, 0, 4 * code)
    assert card["gate_reasons"] == ["GPU memory did not read back as zero"][:code]
