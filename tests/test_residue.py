"""What is left of a prompt or a document in a guest's RAM and swap disk: make test-residue."""

import os
from dataclasses import dataclass

import pytest

from guest import Guest
from harness import BUILD, DEPS, NOBODY, wait_for
from processes import family

pytestmark = [pytest.mark.residue, pytest.mark.unsanitized]

SUPERUSER = 0
RUN = f"{BUILD}/bin/tacet run --model $TOY"
ENDLESS = f"{BUILD}/bin/tacet run --model $ENDLESS"
ASK = f"{RUN} --config /embedding.toml 'Who is the witness?' --corpus"
ADD = f"{BUILD}/bin/tacet corpus add --config /embedding.toml papers /planted/prompt"
COMPLETION = f"{DEPS}/llama/bin/llama-completion -m $TOY -f /dev/stdin -no-cnv -n 8 -c 256 -t 1"
KEEPERS = [f"{owner}-keeper-{n}" for owner in ("controller", "engine") for n in (1, 2)]
CTRL_C = "INT controller"


@dataclass
class Case:
    command: str  # Its standard input is a file that holds the secret. TACET_HOME is empty.
    signals: tuple = ()  # "SIGNAL role", each sent in turn once the answer has begun
    status: int = 0
    says: str = "privacy verified"  # on standard error
    cites: str = ""  # on standard output
    users: tuple = (SUPERUSER, NOBODY)
    swap: str = ""  # The job's memory.swap.max. With it there is swap, and the job is pushed out.
    leaves: str = ""  # A control must leave a copy there: "RAM" or "swap".


def interrupted(*first, **options):
    return Case(ENDLESS, (*first, CTRL_C), 130, **options)


def grounded(command, source):
    """The secret is in the document alone. Its own page, the planted one, is not counted."""
    return Case(command, cites=source, users=(NOBODY,))


CASES = {
    "dd": Case("/usr/bin/dd of=/dev/null", says="records out", leaves="RAM"),
    "llama-completion": Case(
        f"{COMPLETION} --no-display-prompt", says="", users=(NOBODY,), leaves="RAM"
    ),
    "run": Case(RUN),
    "air-gapped": Case(f"{RUN} --mode air-gapped", users=(NOBODY,)),
    "ctrl-c": interrupted(),
    # The planted page is the document's own page cache, which is not counted.
    "document-by-grep": Case("/usr/bin/grep -c witness /planted/prompt", says="", leaves="RAM"),
    "grounded": grounded(f"{ASK} /planted/prompt </dev/null", "[1] prompt"),
    "grounded-piped": grounded(f"{ASK} /dev/stdin", "[1] piped-"),
    "grounded-stored": grounded(f'/bin/sh -c "{ADD} && {ASK} papers" </dev/null', "[1] prompt"),
    "kill-controller": Case(ENDLESS, ("KILL controller",), 137, says=""),
    "kill-engine": Case(ENDLESS, ("KILL engine",), 1, says="privacy partial"),
    **{f"kill-{keeper}": interrupted(f"KILL {keeper}") for keeper in KEEPERS},
    # Without its keepers tacet does leave copies, so the cases above can fail.
    "kill-all": Case(
        ENDLESS,
        tuple(f"KILL {role}" for role in (*KEEPERS, "engine", "controller")),
        137,
        says="",
        users=(NOBODY,),
        leaves="RAM",
    ),
    "swap-locked-out": interrupted(swap="max", users=(SUPERUSER,)),
    "swap-barred-by-cgroup": interrupted(swap="0", users=(NOBODY,)),
    "swap-exposed": interrupted(swap="max", users=(NOBODY,), says="swapped to disk", leaves="swap"),
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory, public, toy, endless, embedder):
    shares = [BUILD / "bin", DEPS / "llama", public, os.environ.get("LLAMA_PREFIX")]
    guest = Guest(tmp_path_factory.mktemp("guest"), [share for share in shares if share])
    try:
        guest.boot()
        guest.ok(f"TOY={toy} ENDLESS={endless}")
        settings = f'embedding_model = "e"\\n[[models]]\\nid = "e"\\nmodel_path = "{embedder}"'
        guest.ok(f"printf '{settings}' >/embedding.toml")
        # Read by no job, the libraries stay cached when one is pushed out.
        guest.ok(f"echo hello | TACET_HOME=/warm {RUN}")
        yield guest
    finally:
        guest.close()


def disturb(guest, controller, case):
    wait_for(lambda: guest.run("[ -s /out ] || [ -s /err ]")[0] == 0, 120)
    pids = family(controller, guest.children)
    assert {("RAM", "text"), ("RAM", "token ids")} <= set(guest.copies()), "not seen while alive"
    if case.swap:
        guest.push_out()
    signals = map(str.split, case.signals)
    guest.ok(" && ".join(f"kill -{name} {pids[role]}" for name, role in signals))


@pytest.mark.parametrize(
    "case, user",
    [
        pytest.param(case, user, id=f"{name}-as-{'user' if user else 'root'}")
        for name, case in CASES.items()
        for user in case.users
    ],
)
def test_copies_left(guest, case, user):
    guest.reset(case.swap)
    pid = guest.start(case.command, user)
    if case.signals:
        disturb(guest, pid, case)
    status = guest.finish()
    copies = guest.copies()
    print(dict(copies) or "0 copies")
    said = guest.ok("cat /err")
    assert (status, case.says in said) == (case.status, True), said
    if case.cites:
        answer = guest.ok("cat /out")
        assert case.cites in answer and "words alone" not in answer, answer
    assert copies[case.leaves, "text"] if case.leaves else not copies
