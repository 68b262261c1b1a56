"""What `make install` and `make package` give."""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import BUILD, DEPS, NOBODY, ROOT, Tacet
from toy_model import ANSWER

pytestmark = pytest.mark.unsanitized
USER = NOBODY if os.geteuid() == 0 else None
WITH_OUR_LLAMA = f"{DEPS}/llama" in (BUILD / "compile_commands.json").read_text()


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*words):
    """`make` itself, but for building, which has been done."""
    return run("make", "-C", ROOT, "-o", "all", "MAKE=true", *words)


def files(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]


@pytest.fixture(scope="module")
def prefix(public):
    folder = public / "a prefix, 100%"
    make("install", f"PREFIX={folder}")
    return folder


@pytest.fixture
def installed(prefix, public, request):
    """Run by an ordinary user."""
    home = public / request.node.name
    home.mkdir()
    if USER:
        os.chown(home, USER, USER)
    return Tacet(home, USER, prefix / "bin/tacet")


@pytest.fixture
def away():
    """Options for a run to which the checkout is an empty folder."""
    if USER:
        user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
        space = ["unshare", "-m"]
    else:
        user = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        space = ["unshare", "-Urm"]
    hidden = [DEPS.resolve(), ROOT]
    script = "".join(f"mount -t tmpfs none {shlex.quote(str(path))} && " for path in hidden)
    prefix = [*space, "sh", "-c", script + 'exec "$@"', "-", *user]
    if subprocess.run([*prefix, "test", "!", "-e", BUILD]).returncode:
        pytest.skip("mount namespaces are off")
    return {"prefix": prefix, "cwd": "/", "user": None, "group": None, "extra_groups": None}


def test_it_answers_without_the_checkout(installed, away, model):
    question = "What is the capital of France?"
    result = installed.ok("run", "--model", model, "--temp", 0, input=question, **away)
    assert "Paris" in result.stdout and "privacy verified" in result.stderr


def test_it_reads_documents_without_the_checkout(installed, away, embedder, papers):
    installed.ok("model", "add", embedder, **away)
    installed.ok("corpus", "add", "papers", papers, **away)
    assert "minutes.pdf" in installed.ok("corpus", "query", "papers", "boat money", **away).stdout


def test_it_runs_a_recipe_without_the_checkout(installed, away):
    project = installed.home.with_name("project")
    project.mkdir()
    (project / "Makefile").write_text("test:\n\t@echo $$((6 * 7))\n")
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    result = installed.ok("agent", "sandbox-run", "--workspace", project, env=env, **away)
    assert result.stdout == "42\n"


def test_a_server_goes_on_after_an_upgrade(installed, away, prefix, toy):
    installed.configure(f'model_path = "{toy}"')
    with installed.start("serve", "--port", 0, env={"TACET_TOKEN": "t" * 32}, **away) as server:
        try:
            url = server.stdout.readline().split()[-1]
            shutil.copy(prefix / "lib/tacet/tacet", prefix / "new")
            (prefix / "new").replace(prefix / "lib/tacet/tacet")
            body = {"model": "default", "messages": [{"role": "user", "content": "Well?"}]}
            headers = {"Authorization": "Bearer " + "t" * 32}
            for _ in range(3):  # Engines that were started ahead would hide a fault.
                request = urllib.request.Request(
                    f"{url}/v1/chat/completions", json.dumps(body).encode(), headers
                )
                with urllib.request.urlopen(request, timeout=60) as reply:
                    assert json.load(reply)["choices"][0]["message"]["content"] == ANSWER
        finally:
            server.terminate()
    assert server.returncode == 0


def test_the_version_names_the_libraries(installed, away):
    first, *rest = installed.ok("--version", **away).stdout.splitlines()
    versions = dict(line.split(" ") for line in rest)
    assert re.fullmatch(r"tacet \d+\.\d+\.\d+", first)
    assert versions["libsodium"] == run("pkg-config", "--modversion", "libsodium").strip()
    assert versions["Poppler"] == run("pkg-config", "--modversion", "poppler").strip()
    assert {"llama.cpp", "ggml", "OpenSSL", "Tesseract"} < set(versions)


def test_the_version_tells_of_a_missing_worker(tmp_path):
    alone = Tacet(tmp_path, program=shutil.copy(BUILD / "bin/tacet", tmp_path))
    assert "libsodium" in alone.fails(2, "cannot start", "--version").stdout


@pytest.mark.skipif(not WITH_OUR_LLAMA, reason="built on another llama.cpp")
def test_llama_cpp_comes_with_its_licence_and_nothing_leads_to_the_checkout(prefix):
    programs = files(prefix / "lib")
    assert not re.search(f"{ROOT}|{DEPS.resolve()}|not found|mkl", run("ldd", *programs))
    assert set(re.findall(r"path: \[(.*)\]", run("readelf", "-d", *programs))) <= {
        "$ORIGIN/llama",
        "$ORIGIN/",
        "$ORIGIN/.",
    }
    licences = (prefix / "share/doc/tacet/copyright").read_text()
    assert "The ggml authors" in licences and "LLVM Exceptions" in licences


def test_the_unit_starts_the_installed_program(prefix):
    unit = (prefix / "share/systemd/user/tacet.service").read_text()
    assert f'\nExecStart="{prefix}%/bin/tacet" serve\n' in unit


def test_a_staged_install_is_public_and_is_removed_whole(tmp_path):
    words = (f"DESTDIR={tmp_path}", "PREFIX=/opt/t")
    other = tmp_path / "opt/t/bin/other"
    before = os.umask(0o077)
    try:
        make("install", *words)
    finally:
        os.umask(before)
    assert all(path.stat().st_mode & 0o026 == 0o004 for path in tmp_path.rglob("*"))
    assert (tmp_path / "opt/t/bin/tacet").readlink() == Path("../lib/tacet/tacet")
    assert '"/opt/t/bin/tacet"' in next(tmp_path.rglob("tacet.service")).read_text()
    other.touch()
    make("uninstall", *words)
    assert files(tmp_path) == [other]


@pytest.mark.skipif(not shutil.which("dpkg-deb") or not WITH_OUR_LLAMA, reason="is for Debian")
def test_the_package(tmp_path, toy):
    for old in BUILD.glob("tacet_*.deb"):
        old.unlink()
    make("package")
    (package,) = BUILD.glob("tacet_*.deb")
    depends = run("dpkg-deb", "-f", package, "Depends")
    for name in ("libsodium", "libpoppler", "libvulkan1", "libstdc++6", "bubblewrap"):
        assert name in depends
    assert all(" root/root " in line for line in run("dpkg-deb", "-c", package).splitlines())
    run("dpkg-deb", "-x", package, tmp_path)
    unpacked = Tacet(tmp_path / "home", program=tmp_path / "usr/bin/tacet")
    assert unpacked.ok("run", "--model", toy, input="Well?").stdout == ANSWER + "\n"


def flags_by_command(tacet, *words):
    help = tacet.ok(*words, "--help").stdout
    if "[FLAGS]" in help:
        return {" ".join(("tacet", *words)): re.findall(r"^  (--[\w-]+)", help, re.M)}
    below = (flags_by_command(tacet, *words, name) for name in re.findall(r"^  (\S+)", help, re.M))
    return {command: flags for found in below for command, flags in found.items()}


def test_the_man_page_has_every_command_and_flag(prefix, tacet):
    source = gzip.decompress((prefix / "share/man/man1/tacet.1.gz").read_bytes()).decode()
    page = re.sub(".\b", "", run("mandoc", "-Werror", "-Tascii", input=source))
    sections = dict(re.findall(r"^   (tacet .*)\n((?:(?: {7}.*)?\n)+)", page, re.M))
    commands = flags_by_command(tacet)
    assert len(commands) > 40 and set(commands) == set(sections)
    for command, flags in commands.items():
        listed = re.findall(r"^ {7}(--[\w-]+)", sections[command], re.M)
        assert set(flags) - {"--help", "--config"} <= set(listed), command


BASH = """source "$1/share/bash-completion/completions/tacet"
compopt() { compgen -f -- "${COMP_WORDS[-1]}"; }
read -ra COMP_WORDS <<<"$2|"; COMP_WORDS[-1]=${COMP_WORDS[-1]%|}
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
_tacet; printf '%s\\n' "${COMPREPLY[@]}"
"""
FISH = "source $argv[1]/share/fish/vendor_completions.d/tacet.fish; complete -C $argv[2]"
# zsh completes only on a terminal. There it types the line, and lists what compadd is given.
ZSH = r"""zmodload zsh/zpty; export FUNCTIONS=$1/share/zsh/site-functions
zpty shell zsh -f
zpty -w shell 'fpath=($FUNCTIONS $fpath); autoload compinit; compinit -uD
compadd() { local -a got
[[ $* == *-[ADO]\ * ]] || { builtin compadd -O got "$@"; print -l -- $got >>.offered }
builtin compadd "$@" }
after() { exit }; comppostfuncs=(after); : >.offered'
zpty -wn shell "$2"$'\t'
while zpty -r shell >/dev/null; do :; done
cat .offered
"""


@pytest.mark.parametrize(
    "shell",
    [["bash", "-c", BASH, "-"], ["fish", "-Nc", FISH], ["zsh", "-fc", ZSH, "-"]],
    ids=lambda shell: shell[0],
)
def test_completion(prefix, tmp_path, shell):
    (tmp_path / "notes.txt").touch()
    for line, expected in {
        "tacet co": {"corpus", "context"},
        "tacet log ver": {"verify"},
        "tacet --vers": {"--version"},
        "tacet corpus query --top": {"--top-k"},
        "tacet agent run --ta": {"--task"},
        "tacet run --json --report no": {"notes.txt"},
        "tacet corpus add name no": {"notes.txt"},
        "tacet run --seed no": set(),
        "tacet run no": set(),
    }.items():
        env = {**os.environ, "HOME": str(tmp_path / ".home"), "TERM": "xterm"}
        env["PATH"] = f"{prefix}/bin:{env['PATH']}"
        offered = run(*shell, prefix, line, cwd=tmp_path, env=env).splitlines()
        assert {word.split("\t")[0] for word in offered if word} == expected, line
