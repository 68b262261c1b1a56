"""The commands around a task, and its routes."""

import json
import re
import tomllib

import vaults
from agents import CHECKED, DONE, FIX, FIXED, events, git, plant, read
from harness import ROOT
from serving import NO_ID

pytest_plugins = ["agents", "serve_fixtures"]


def test_a_patch_goes_to_standard_output_alone(anyone):
    done = anyone.tacet.ok(*anyone.arguments(FIX, DONE, policy=CHECKED))
    assert "Check test: not run" in done.stderr
    git(anyone.project, "apply", input=done.stdout.encode(), check=True)
    assert (anyone.project / "calc.py").read_text() == FIXED


def test_failing_checks_are_a_failure_with_a_patch(agent):
    wrong = {**FIX, "new": "a * b"}
    result = agent.run(wrong, policy=CHECKED, flags=["--approve", "test"], code=1)
    assert result["outcome"] == "checks_failed" and "a * b" in result["patch"]


def test_inspect_takes_its_question_from_a_pipe_and_cites(agent):
    args = agent.arguments(read("calc.py"), read("absent"), DONE, kind="inspect")
    del args[4:6]
    assert agent.tacet.ok(*args, input="Why?").stdout == "All done.\n\nFiles read:\n  calc.py\n"
    agent.tacet.fails(2, "say what to do", *args)


def test_init_writes_a_policy_that_works(agent):
    agent.add({"Makefile": "test:\n\ttrue\n"})
    init = ["agent", "init", "--workspace", agent.project]
    assert "make test" in agent.tacet.ok(*init).stdout
    agent.tacet.fails(2, "--force replaces it", *init)
    path = agent.tacet.json(*init, "--force")["path"]
    assert agent.tacet.json("agent", "dry-run")["policy"] == path
    assert agent.run(FIX, flags=["--approve", "test"])["checks"][0]["status"] == "passed"
    agent.tacet.ok(*init, "--output", agent.folder / "own.toml")
    written = tomllib.loads((agent.folder / "own.toml").read_text())
    assert written["recipes"] == {"test": {"argv": ["make", "test"]}}


def test_the_manual_has_every_key_with_its_default(agent):
    agent.tacet.ok("agent", "init", "--workspace", agent.project, "--output", agent.output)
    policy = tomllib.loads(agent.output.read_text())
    rows = re.findall(r"^\| .*", (ROOT / "docs/agent.md").read_text(), re.M)
    tables = [policy[name] for name in ("model", "task", "workspace", "sandbox")]
    for key, value in (pair for t in [*tables, *policy["tools"].values()] for pair in t.items()):
        default = json.dumps(int(value) if isinstance(value, float) else value)
        assert any(f"`{key}`" in row and default in row for row in rows), key


def test_a_policy_and_a_script_may_come_from_windows(agent):
    args = agent.arguments(policy="")
    texts = {"script": f"\n{json.dumps(FIX)}\n\n", "policy.toml": f"version = 1\n{CHECKED}"}
    plant(agent.folder, {n: "\ufeff" + text.replace("\n", "\r\n") for n, text in texts.items()})
    assert agent.tacet.json(*args, "--approve", "test")["checks"][0]["status"] == "passed"


def test_a_dry_run_reads_no_project_and_keeps_nothing(agent):
    trace = agent.folder / "trace"
    result = agent.tacet.json("agent", "dry-run", cwd=agent.project, prefix=["strace", "-o", trace])
    assert [event["event"] for event in result["events"]] == ["action", "decision", "result"]
    assert len(vaults.ledger(agent.tacet)) == 3 and not agent.tasks()
    assert str(agent.project) not in trace.read_text()
    advice = agent.tacet.ok("agent", "dry-run").stdout.partition("records: tacet ")[2]
    assert "agent_decision" in agent.tacet.ok(*advice.split()).stdout


def test_a_task_is_kept_shown_and_destroyed(agent):
    tacet, result = agent.tacet, agent.run(FIX, DONE)
    id = result["task_id"]
    assert re.search(rf"{id[:8]} .* script +completed +until", tacet.ok("agent", "list").stdout)
    assert tacet.ok("agent", "diff", id[:6]).stdout == result["patch"]
    assert "| Task: Fix it" in tacet.ok("agent", "audit", id).stdout
    assert "| Task" not in tacet.ok("agent", "audit", id, "--brief").stdout
    assert len(agent.audit()["events"]) == len(result["events"])
    assert tacet.json("agent", "retain", id, "--for", "forever")["retention_deadline"] is None
    tacet.ok("log", "verify", tacet.json("agent", "discard", id)["receipt_path"])
    assert not vaults.is_stored(tacet, id)
    for command in ("diff", "audit", "resume"):
        tacet.fails(1, "cleaned up", "agent", command, id)
        tacet.fails(2, "no retained task", "agent", command, NO_ID)


def test_clean_spares_unfinished_tasks_and_expiry_does_not(agent, mock):
    ended = agent.run(DONE)["task_id"]
    first, second = (mock.run(agent, b"", b"", b"", code=1)["task_id"] for _ in range(2))
    assert agent.tacet.json("agent", "clean") == {"destroyed": [ended]}
    assert agent.tacet.json("agent", "clean", first) == {"destroyed": [first]}
    vaults.expire(agent.tacet, second)
    assert {row["lifecycle"]["state"] for row in agent.tasks()} == {"cleanup_succeeded"}


def test_air_gapped_mode_has_no_agent(agent):
    agent.tacet.configure('default_mode = "air-gapped"')
    agent.refuses("gives up the ledger", DONE)


def test_the_routes(agent, server):
    result = agent.run(FIX, DONE, policy=CHECKED, flags=["--approve", "test"])
    path = f"/api/agent/tasks/{result['task_id']}"
    assert server.get("/api/agent/tasks").json()["tasks"] == agent.tasks()
    audit = server.get(path).json()
    assert audit == agent.audit() and len(events(audit, "check")) == 2
    assert server.get(f"{path}/diff").json()["patch"] == result["patch"]
    kept = server.post(f"{path}/retention", retention_policy="retain_until_manual_cleanup").json()
    assert kept["retention_deadline"] is None
    assert server.post(f"{path}/cleanup").json()["lifecycle_state"] == "cleanup_succeeded"
    assert "cleaned up" in server.get(path).error(410)
    assert "no retained task" in server.get(f"/api/agent/tasks/{NO_ID}/diff").error(404)
