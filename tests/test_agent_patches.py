"""Patches and exclusions, against git and GNU patch."""

import random
import shlex
import shutil
import subprocess

import pytest

import vaults
from agents import (
    FIX,
    FIXED,
    LONG,
    QUIET_GIT,
    delete,
    git,
    listing,
    patch,
    plant,
    replace,
    told,
    write,
)

pytest_plugins = ["agents"]

BOM = b"\xef\xbb\xbf"
SECRET = b"key = 'AKIA" + b"QWERTYUIOP123456'"
NAMES = [
    "plain",
    "with space",
    "grüße",
    "日本 語",
    'a"b',
    "back\\slash",
    "-dash",
    "in a/folder",
    "end ",
]
FILLERS = [
    b"",
    b"}",
    b"  same",
    b"caf\xe9",
    "é".encode(),
    b"-- a",
    b"++ b",
    b"\\ x",
    b"@@",
    b"a\rb",
]
FREE = LONG + "[workspace]\nmax_generations = 900\n[tools.apply_patch]\nask_on_delete = false\n"
FREE += "ask_above_files = 900\n"


def check_applies(agent, expected, has_secrets=False):
    """Only a hunk beside a secret may need GNU patch's fuzz."""
    fuzz = ["--fuzz=1", "--no-backup-if-mismatch"] if has_secrets else ["--fuzz=0"]
    appliers = [["git", "apply"], ["patch", "-p1", "--force", *fuzz, "--input"]]
    modes = {name: (agent.project / name).stat().st_mode for name in vaults.files(agent.project)}
    for number, command in enumerate(appliers):
        copy = shutil.copytree(agent.project, agent.folder / f"copy-{number}")
        done = subprocess.run(
            [*command, agent.output], cwd=copy, env=QUIET_GIT, capture_output=True
        )
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        assert vaults.files(copy) == expected, command
        for name in modes.keys() & expected.keys():
            assert (copy / name).stat().st_mode == modes[name], (command, name)


def random_edits(chance, name, fillers):
    """A file, the actions that edit it, and what it must become. Only its marks are edited."""
    endings = chance.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n", b"\r\r\n"]])
    texts = [chance.choice(fillers) for _ in range(chance.choice([0, 1, 2, 25]))]
    marks = [b"<%d>" % n for n in range(chance.randint(1, 4))]
    for mark in marks:
        texts.insert(chance.randint(0, len(texts)), mark)
    lines = [[text, chance.choice(endings)] for text in texts]
    start = BOM if chance.random() < 0.3 and SECRET not in texts[:5] else b""
    is_open = chance.random() < 0.4 and texts[-1] and texts[-1] != marks[-1]
    if is_open or (chance.random() < 0.4 and texts[-1] and len(endings) == 1 and len(texts) > 1):
        lines[-1][1], is_open = b"", True
    before, actions = start + b"".join(map(b"".join, lines)), []
    for mark in marks:
        ends = [end for _, end in lines if end]
        usual = b"\r\n" if 2 * sum(b"\r" in end for end in ends) > len(ends) else b"\n"
        at = [text for text, _ in lines].index(mark)
        new = [b"new %s %d" % (mark[1:-1], n) for n in range(chance.randint(0, 2))]
        how = chance.choice(["instead", "before", "after"]) if new else "instead"
        kept = {"instead": new, "before": [*new, mark], "after": [mark, *new]}[how]
        if not kept and (len(lines) == 1 or (is_open and at == len(lines) - 1)):
            continue
        old_end = lines[at][1] or usual
        lines[at : at + 1] = [[text, old_end if text == mark else usual] for text in kept]
        if is_open:
            lines[-1][1] = b""
        actions.append(
            replace(name, f"{mark.decode()}\n", "".join(f"{t.decode()}\n" for t in kept))
        )
    return before, actions, start + b"".join(map(b"".join, lines))


@pytest.mark.parametrize("secrets", [0, 2, 9])
def test_random_edits_apply_with_both_tools(agent, secrets):
    chance, actions = random.Random(secrets), []
    agent.add({"empty": "", "doomed": "a\r\nb", "doomed empty é": ""})
    expected = {**vaults.files(agent.project), "empty": b"x\n", "new é/é": b"no end", "nil": b""}
    del expected["doomed"], expected["doomed empty é"]
    for number in range(40):
        name = f"{number}/{chance.choice(NAMES)}"
        before, edits, expected[name] = random_edits(chance, name, FILLERS + [SECRET] * secrets)
        agent.add({name: before})
        (agent.project / name).chmod(chance.choice([0o644, 0o755]))
        actions += edits
    actions += [write("empty", "x\n"), write("new é/é", "no end"), write("nil", "")]
    actions += [delete("doomed"), delete("doomed empty é")]
    result = agent.run(*actions, policy=FREE, flags=["--output", agent.output])
    assert all(text.startswith("The edit was made") for text in told(result)), told(result)
    assert SECRET[8:-1] not in agent.output.read_bytes()
    check_applies(agent, expected, secrets)
    stored = agent.tacet.start("agent", "diff", result["task_id"])
    assert stored.stdout.buffer.read() == agent.output.read_bytes() and stored.wait() == 0


def test_edits_beside_a_secret_at_either_end_of_its_file(agent):
    line = SECRET + b"\n"
    cases = {
        "alone": (line, "@@ -1,0 +2 @@\n+new\n", line + b"new\n"),
        "above": (line, "@@ -0,0 +1 @@\n+new\n", b"new\n" + line),
        "first": (line + b"a\n", "@@ -1,0 +2 @@\n+new\n", line + b"new\na\n"),
        "last": (b"a\n" + line, "@@ -2,0 +3 @@\n+new\n", b"a\n" + line + b"new\n"),
        "between": (line * 2, "@@ -1,0 +2 @@\n+new\n", line + b"new\n" + line),
        "open": (line + b"a", "@@ -2 +1,0 @@\n-a\n", line),
        "only": (b"a\n" + SECRET, "@@ -1 +0,0 @@\n-a\n", SECRET),
    }
    agent.add({name: before for name, (before, _, _) in cases.items()})
    expected = vaults.files(agent.project) | {name: case[2] for name, case in cases.items()}
    text = "".join(f"--- a/{name}\n+++ b/{name}\n{case[1]}" for name, case in cases.items())
    agent.expect((patch(text), "The edit was made"), flags=["--output", agent.output])
    check_applies(agent, expected, has_secrets=True)


@pytest.mark.parametrize("context", [0, 3])
def test_gits_own_patches_are_read(agent, context):
    chance, words = random.Random(context), ["", "a", "b", "  c", "-- d", "++ e", "@@", "é"]

    def text():
        return "".join(f"{chance.choice(words)}\n" for _ in range(chance.choice([0, 3, 30])))

    names = [f"{n}/{chance.choice(NAMES)}" for n in range(60)]
    agent.add({name: text() for name in names[:50]})
    theirs = shutil.copytree(agent.project, agent.folder / "theirs")
    git(theirs, "init", check=True), git(theirs, "add", ".", check=True)
    plant(theirs, {name: text() for name in names[10:]})
    for name in names[:10]:
        (theirs / name).unlink()
    git(theirs, "add", "-N", "--ignore-removal", ".", check=True)
    made = git(theirs, "diff", f"-U{context}", "--no-renames", check=True).stdout.decode()
    shutil.rmtree(theirs / ".git")
    agent.expect((patch(made), "The edit was made"), policy=FREE, flags=["--output", agent.output])
    check_applies(agent, vaults.files(theirs))


def test_the_advice_works_below_the_top_of_a_repository(agent):
    git(agent.folder, "init", check=True)
    said = agent.tacet.ok(*agent.arguments(FIX, flags=["--output", agent.folder / "my patch"]))
    git(agent.project, *shlex.split(said.stdout.partition("with: git")[2]), check=True)
    assert (agent.project / "calc.py").read_text() == FIXED


@pytest.mark.parametrize("seed", range(4))
def test_ignore_rules_agree_with_git(agent, seed):
    chance = random.Random(seed)
    names = ["a", "b", "ab", "B", "a.o", "#a", "!b", "a b", "é"]
    globs = [*names, "*", "**", "**", "?", "a*", "*.o", "[ab]", "[!a]", "\\#a", "\\!b"]

    def rule():
        body = "/".join(chance.choices(globs, k=chance.choice([1, 1, 2, 3, 6])))
        ends = chance.choice(["", "", "/"]) + chance.choice(["", "", " ", "\r"])
        return chance.choice(["", "", "!"]) + chance.choice(["", "", "/"]) + body + ends + "\n"

    def fill(folder, depth):
        folder.mkdir(exist_ok=True)
        if chance.random() < 0.6:
            plant(folder, {".gitignore": "".join(rule() for _ in range(4))})
        for name in chance.sample(names, 4):
            fill(folder / name, depth - 1) if depth and chance.random() < 0.6 else plant(
                folder, {name: ""}
            )

    git(agent.folder, "init", check=True)
    plant(agent.folder, {".gitignore": "/project/0/a\n", ".git/info/exclude": "**/**/1/**/**/b\n"})
    for number in range(12):
        fill(agent.project / str(number), 3)
    paths = set(vaults.files(agent.project))
    asked = "\0".join(paths).encode()
    ignored = git(agent.project, "check-ignore", "-z", "--stdin", input=asked).stdout.decode()
    policy = "[tools.list_files]\nmax_results = 9000\nmax_bytes = 900000"
    (seen,) = told(agent.run(listing(), policy=policy))
    assert set(seen.splitlines()) == paths - set(ignored.split("\0")) != paths
