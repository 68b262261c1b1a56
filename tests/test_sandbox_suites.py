"""Real test suites run in the sandbox, and on the edited code."""

import shutil
import subprocess
from pathlib import Path

import pytest

from sandboxes import PYTHON, SYSTEM_PATH, Box, write

pytest_plugins = ["sandboxes"]
needs_node = pytest.mark.skipif(not shutil.which("npm", path=SYSTEM_PATH), reason="no system Node")

SUITE = """
import asyncio, os, subprocess, unittest
import calc

class Tests(unittest.TestCase):
    def test_all(self):
        async def ask():
            script = await asyncio.create_subprocess_exec("calc", stdout=subprocess.PIPE, cwd="/")
            return await asyncio.to_thread(int, (await script.communicate())[0])
        import dependency
        print("answers", calc.ANSWER, asyncio.run(ask()), dependency.NAME)
        self.assertEqual(calc.ANSWER, 42)
"""
# As setuptools writes them.
FINDER = """
import sys, importlib.util
MAPPING = {'calc': %r}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name in MAPPING:
            return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')
sys.meta_path.append(Finder)
"""


def make_venv(project):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (packages,) = project.glob(".venv/lib/python3*/site-packages")
    return packages


@pytest.mark.parametrize("style, layout", [("pth", "src"), ("finder", "."), ("finder", "lib")])
def test_python_with_an_editable_install(box, style, layout):
    box.project = box.folder / "prøject[1]"
    package = Path(layout, "calc")
    packages = make_venv(box.project)
    installs = {
        "pth": {"__editable__.calc.pth": f"{box.project / layout}\n"},
        "finder": {
            "__editable__.calc.pth": "import __editable___calc_finder\n",
            "__editable___calc_finder.py": FINDER % str(box.project / package),
        },
    }
    write(packages, {**installs[style], "dependency.py": "NAME = 'installed'\n"})
    script = f"#!{box.project}/.venv/bin/python\nimport calc\nprint(calc.ANSWER)\n"
    files = {".gitignore": ".venv\n", ".venv/bin/calc": script, "tests/test_calc.py": SUITE}
    write(box.project, {**files, package / "__init__.py": "ANSWER = 1\n"})
    before, after = box.run({f"{package}/__init__.py": "ANSWER = 42\n"}, argv=None)
    assert not before["passed"] and "answers 1 1 installed" in before["detail"], before["detail"]
    assert after["passed"] and "answers 42 42 installed" in after["detail"], after["detail"]


@needs_node
def test_node_with_packages_workspace_links_and_scripts(box):
    ran = box.outside / "ran"
    scripts = f'{{"pretest": "touch {ran}; true", "test": "runner"}}'
    suite = """
        const answers = [require("calc"), require("@own/calc"), require("dependency")];
        require("fs").mkdirSync("node_modules/.cache/runner", { recursive: true });
        console.log("answers", ...answers);
        process.exit(answers[0] === 42 ? 0 : 1);"""
    files = {
        ".gitignore": "node_modules\n",
        "package.json": f'{{"scripts": {scripts}, "workspaces": ["packages/*"]}}',
        "suite.js": suite,
        "packages/calc/index.js": "module.exports = 1;\n",
        "node_modules/calc": Path("../packages/calc"),
        "node_modules/@own/calc": box.project / "packages/calc",
        "node_modules/dependency/index.js": 'module.exports = require("deeper");',
        "node_modules/deeper/index.js": 'module.exports = "installed";',
        "node_modules/runner/cli.js": '#!/usr/bin/env node\nrequire(process.cwd() + "/suite.js");',
        "node_modules/.bin/runner": Path("../runner/cli.js"),
    }
    write(box.project, files)
    before, after = box.run({"packages/calc/index.js": "module.exports = 42;\n"}, argv=None)
    assert not before["passed"] and "answers 1 1 installed" in before["detail"], before["detail"]
    assert after["passed"] and "answers 42 42 installed" in after["detail"], after["detail"]
    assert not ran.exists()


def test_c_with_make_in_a_private_project_with_a_stale_build(box):
    box.project = box.folder / "my project"
    makefile = "test: calc\n\t./calc\ncalc: calc.c\n\t$(CC) -o calc calc.c\n"
    write(box.project, {"Makefile": makefile, "calc.c": "int main(void) { return 1; }\n"})
    write(box.project, {"calc": "#!/bin/sh\necho stale; exit 1\n"})
    subprocess.run(["chmod", "-R", "go=", box.project], check=True)
    before, after = box.run({"calc.c": "int main(void) { return 0; }\n"}, argv=None)
    assert not before["passed"] and "stale" in before["detail"], before["detail"]
    assert after["passed"], after["detail"]


def test_shell_pipelines_and_file_tools(box):
    """The end of one process of a pipeline interrupts the shell while it forks the next."""
    script = """set -e
        for i in $(seq 40); do true | true | true; done
        cd "$TMPDIR"; mkdir -p a/b; echo text >a/b/c; chmod 700 a/b/c; touch -d @1000 a/b/c
        cp -p a/b/c d; mv d a/e; ln -s e a/f; truncate -s 2 "$HOME/g"; setsid true
        stat -L -c '%a %Y' a/f >/dev/stdout; rm -r a"""
    assert box.shell(script)["detail"] == "700 1000\n"


def test_an_interpreter_behind_links_as_uv_makes_them(box):
    real, named = box.outside / "uv/cpython-3.1.2", box.outside / "uv/cpython-3.1"
    interpreter = f"#!/bin/sh\ncat {named}/lib/python3.1/os.py {real}/private\n"
    write(real, {"bin/python3": interpreter, "lib/python3.1/os.py": "found\n", "private": "!"})
    write(box.outside, {named: real, ".local/bin/python3": named / "bin/python3"})
    link = box.outside / ".local/bin/python3"
    write(box.project, {".venv/pyvenv.cfg": "", ".venv/bin/python": link})
    assert box.shell("python 2>/dev/null")["detail"] == "found\n"


CASE = "import unittest\nclass T(unittest.TestCase):\n    def test(self): print('ran %s')\n"


@pytest.mark.parametrize(
    "files",
    [
        {"tests/test_a.py": "import near\n" + CASE % 1, "tests/near.py": ""},
        {"a/test_a.py": CASE % 1, "b/test_b.py": CASE % 2},
        {"t/__init__.py": "", "t/near.py": "", "t/test_a.py": "from . import near\n" + CASE % 1},
        {"test_a.py": "print('ran 1')", "test_b.py": "print('ran 2')"},
        {"Makefile": "all check: ; @echo ran 1", "test_a.py": "exit(1)"},
        pytest.param(
            {
                "package.json": '{"scripts": {"test": "echo no"}}',
                "a.test.js": "console.log('ran 1')",
            },
            marks=needs_node,
        ),
    ],
    ids=["unittest", "two-folders", "package", "scripts", "make-check", "node"],
)
def test_the_detected_command_runs_every_test(ordinary, public, files):
    box = Box(ordinary, public, "auto")
    write(box.project, files)
    (check,) = box.run({}, argv=None)
    assert check["passed"], check["detail"]
    for mark in ("ran 1", "ran 2"):
        assert (mark in check["detail"]) == (mark in "".join(files.values()))
