"""Credentials inside ordinary files."""

import json
import re
import shutil

import pytest

from agents import git, patch, read, recipe, replace, search, shell_recipe, told, write
from harness import ROOT

pytest_plugins = ["agents"]

MASK = re.compile(r"__SECRET_[0-9a-f]{8}__")
# Each value is in two halves, so that this file holds nothing that looks like a credential.
PLANTED = [
    ("a.py", "aws = '{}'", "AKIA" + "QWERTYUIOP123456"),
    ("b.js", "fetch(url, '{}')", "ghp_" + "a1B2" * 9),
    ("c.py", "client = Client('{}')", "sk-" + "proj-Zx81" * 4),
    ("d.py", 'DB_PASS: str = "{}"', "tr0ub4" + "dor&3"),
    ("e.json", '{{"client_secret": "{}"}}', "plainly-" + "only-letters"),
    ("f.yml", "password: {}  # live", "hunter" + "hunter"),
    ("g.ini", "api_key={}\r", "9f8e7d" + "6c5b4a"),
    ("h.txt", "postgres://app:{}@db/main", "p%40ss" + "w0rd77"),
    ("i.c", '#define AUTH_TOKEN "{}"', "k3J9x" + "Qm2Lp8"),
    ("j.txt", "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA", "MIIEow" + "IBAAKC1q" * 7),
    ("k.http", "Authorization: Bearer {}", "mF_9." + "B5f-4.1JqM" * 2),
    ("m.py", "password = '{}'", "super-secret-" + "password"),
    ("n.cfg", "aws_secret_access_key = {}", "/Jalr/XUtn" + "FEMI7MDENG"),
    ("l.txt", "{}", "eyJ" + ".".join(["hbGciOiJIUzI1"] * 3)),
]
VALUE = PLANTED[0][2]
LINE = f"key = '{VALUE}'"


@pytest.mark.parametrize("model", ["ollama:coder:7b", "openai:coder"])
def test_a_planted_secret_reaches_nothing(anyone, mock, model):
    anyone.add({name: f"top\n{form.format(value)}\nend\n" for name, form, value in PLANTED})
    anyone.add({"elsewhere.md": f"It was {PLANTED[3][2]} once.\n", f"{VALUE}.log": ""})
    typed, printed = "Xk29" + "fjq0Lm", "Vb73" + "hsk1Pq"
    names = [name for name, _, _ in PLANTED]
    actions = [read(name) for name in [*names, "elsewhere.md"]]
    actions += [search("a"), search(VALUE[:9]), {"type": "list_files"}, recipe()]
    edits = "".join(f"--- a/{n}\n+++ b/{n}\n@@\n-top\n+TOP\n@@\n-end\n+END\n" for n in names)
    result = mock.run(
        anyone,
        *map(json.dumps, [*actions, patch(edits), {"type": "show_diff"}]),
        "done",
        model=model,
        task=f"Log in with password={typed} or with {VALUE}, and tidy a.py",
        policy=shell_recipe(f"cat ?.*; printf 'TOKEN=%s%s\\n' {printed[:4]} {printed[4:]}"),
        flags=["--approve", "test", "--output", anyone.output],
    )
    seen = mock.requests[-1]["messages"][1:]
    assert len(set(MASK.findall(str(seen)))) == len(PLANTED) + 2
    assert told(result)[len(names) + 2] == "[nothing]\n"
    everything = f"{mock.requests} {result} {anyone.audit()} {anyone.output.read_text()}"
    for value in [typed, printed, *(value for _, _, value in PLANTED)]:
        assert value not in everything and value.encode() not in anyone.stored()
    git(anyone.project, "apply", anyone.output, check=True)
    for name, form, value in PLANTED:
        assert (anyone.project / name).read_bytes() == f"TOP\n{form.format(value)}\nEND\n".encode()


def test_a_placeholder_stays_on_its_own_line(agent, mock):
    agent.add({"keys.py": f"one\n{LINE}\ntwo\n"})

    def with_mask(action):
        def reply(_):
            mask = MASK.search(str(mock.requests[-1]["messages"][1:]))[0]
            return json.dumps(action).replace("MASK", mask)

        return reply

    refused = [
        (write("calc.py", "MASK\n"), "may not be copied"),
        (write("new.py", "key = 'MASK'\n"), "may not be copied"),
        (replace("keys.py", "two", "print('MASK')"), "may not be copied"),
        (replace("keys.py", "key =", "name ="), "holds a secret"),
        (write("keys.py", "one\nkey = '__SECRET_00000000__'\n"), "holds a secret"),
        ({"type": "delete_file", "path": "keys.py"}, "holds a secret"),
        (replace("keys.py", VALUE[:8], "x"), "not in the file"),
    ]
    rewrite = write("keys.py", "uno\nkey = 'MASK'\ndos\n")
    replies = [with_mask(action) for action in [*(action for action, _ in refused), rewrite]]
    result = mock.run(agent, "read keys.py", *replies, "done")
    for (_, why), text in zip(refused, told(result)[1:], strict=False):
        assert why in text
    assert "SECRET" not in result["patch"]
    git(agent.project, "apply", input=result["patch"].encode(), check=True)
    assert (agent.project / "keys.py").read_text() == f"uno\n{LINE}\ndos\n"


def test_a_secret_that_the_output_cap_cuts_is_dropped(agent):
    agent.add({"keys": f"some words {VALUE}"})
    policy = "[sandbox]\nmax_combined_output_bytes = 25\n" + shell_recipe("cat keys; sleep 9")
    result = agent.run(recipe(), policy=policy, flags=["--approve", "test"], code=1)
    assert "some words" in told(result)[0] and VALUE[:8] not in str(result)


ORDINARY = """
# As in http://user:password@host/ or ftp://name:pass@host
fields = {"password": "password", "token": "identifier", "secret": "client_secret"}
password = read_password2()
token = lexer.next_token1
api_key = os.environ["API_KEY"]
secret = "${VAULT_SECRET}"
end_token = "</message>"
number_token = r"\\d+(\\.\\d+)?"
token = "#ff00ff"
key_file = {"private_key": "./keys/id", "api_key": "OPENAI_API_KEY"}
first_pass = "resolve"
key = "a1b2c3d4e5"
sha256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
"""


def test_ordinary_code_is_not_masked(agent):
    shutil.copytree(ROOT / "src", agent.project / "src")
    agent.add({"code.py": ORDINARY, "notes.md": "The password: whatever you chose before\n"})
    agent.add({"control.py": LINE})
    (found,) = told(agent.run(search("__SECRET_")))
    places = (line.split(":")[0] for line in found.splitlines())
    assert [p for p in places if "__SECRET_" not in (agent.project / p).read_text()] == [
        "control.py"
    ]


def test_text_that_is_nearly_secrets_takes_no_longer(agent):
    """Each of these would take hours if the search went back over it."""
    parts = ["eyJ-", "token=", "-----BEGIN PRIVATE KEY-----", "://a:", "secret "]
    agent.add({f"{n}.txt": part * (2_000_000 // len(part)) + "(" for n, part in enumerate(parts)})
    agent.add({"many.txt": "".join(f"ghp_{n:030}\n" for n in range(20000))})
    (text,) = told(agent.run(read("many.txt", start_line=19999)))
    assert len(set(MASK.findall(text))) == 2
