"""The vault's passphrase, from files and on a terminal."""

import shutil
import termios

import pytest

import vaults
from processes import Terminal
from vaults import SECRET, keep, prompts

WORDS = "café au lait"
NO_TERMINAL = {"start_new_session": True}


@pytest.fixture
def file(public, tmp_path):
    def write(data):
        path = public / f"{tmp_path.name}-{len(list(public.iterdir()))}"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        path.chmod(0o644)
        return path

    return write


def using(path):
    return {"env": {"TACET_PASSPHRASE_FILE": str(path)}, **NO_TERMINAL}


def erasure(tacet, id):
    return tacet.json("session", "report", id)["erasure"]


@pytest.mark.parametrize("who", ["tacet", "ordinary"])
def test_setting_changing_and_removing(who, toy, file, request):
    tacet = request.getfixturevalue(who)
    id, first, second = keep(tacet, toy), file(WORDS), file("another")
    with (
        (tacet.home / "keys/master").open("rb") as master,
        vaults.key_of(tacet, id).open("rb") as key,
    ):
        tacet.ok("vault", "passphrase", "--file", first)
        assert set(master.read()) == set(key.read()) == {0}
    tacet.fails(2, "no terminal: set TACET_PASSPHRASE_FILE", "session", "show", id, **NO_TERMINAL)
    tacet.ok("chat", "--resume", id, input="two", **using(first))

    tacet.fails(2, "does not hold the vault's", "vault", "passphrase", "--remove", **using(second))
    tacet.ok("vault", "passphrase", "--file", second, **using(first))
    tacet.fails(2, "does not hold the vault's", "session", "show", id, **using(first))
    tacet.ok("vault", "passphrase", "--remove", **using(second))
    assert prompts(tacet, id, **NO_TERMINAL) == [SECRET, "two"]


def test_only_opening_needs_it_and_the_report_says_what_it_covered(tacet, toy, file):
    before = keep(tacet, toy)
    tacet.ok("vault", "passphrase", "--file", file(WORDS))
    covered, later_exposed = (keep(tacet, toy, **NO_TERMINAL) for _ in range(2))
    tacet.ok("session", "retain", covered, "--for", "1h", **NO_TERMINAL)
    tacet.ok("session", "cleanup", covered, **NO_TERMINAL)
    tacet.ok("vault", "passphrase", "--remove", **using(file(WORDS)))
    assert "opens only with the passphrase" in erasure(tacet, covered)["remains"]
    for id in (before, later_exposed):
        assert not erasure(tacet, id)["key_was_under_passphrase"]
        assert "without a passphrase" in erasure(tacet, id)["remains"]


def test_a_forgotten_one_is_erased_with_the_vault(tacet, toy, file):
    tacet.ok("vault", "passphrase", "--file", file(WORDS))
    tacet.ok("vault", "erase", "--yes", **NO_TERMINAL)
    assert prompts(tacet, keep(tacet, toy), **NO_TERMINAL) == [SECRET]


def test_an_old_master_key_opens_no_later_key(tacet, toy, file, tmp_path):
    id = keep(tacet, toy)
    shutil.copy(tacet.home / "keys/master", tmp_path)
    tacet.ok("vault", "passphrase", "--file", file(WORDS))
    shutil.copy(tmp_path / "master", tacet.home / "keys")
    assert not tacet.fails(1, "another master key", "session", "show", id, **NO_TERMINAL).stdout


def test_the_same_words_open_it_however_they_were_saved(tacet, toy, file):
    id = keep(tacet, toy)
    tacet.ok("vault", "passphrase", "--file", file(WORDS + "\n"))
    for saved in (f"\ufeff{WORDS}\r\n", "\ncafe\u0301 au lait \n\n"):
        assert prompts(tacet, id, **using(file(saved))) == [SECRET]


@pytest.mark.parametrize(
    "data, message",
    [
        (" \r\n", "is empty"),
        (WORDS.encode("latin-1"), "is not UTF-8"),
        (WORDS.encode("utf-16"), "is not UTF-8"),
        ("plain".encode("utf-16-le"), "is not UTF-8"),
        (f"# For tacet\n{WORDS}\n", "must be one line"),
        ("long" * 2000, "larger than the limit"),
    ],
    ids=range(6),
)
def test_an_unusable_file_changes_nothing(tacet, file, data, message):
    tacet.fails(2, message, "vault", "passphrase", "--file", file(data))
    assert not (tacet.home / "keys").exists()


def test_other_refusals(tacet):
    tacet.fails(2, "cannot open missing", "vault", "passphrase", "--file", "missing")
    tacet.fails(2, "not both", "vault", "passphrase", "--file", "missing", "--remove")
    tacet.fails(2, "no terminal: use --file", "vault", "passphrase", **NO_TERMINAL)


def converse(tacet, args, dialogue, last, code):
    with Terminal(tacet, *args) as terminal:
        for prompt, keys in dialogue:
            terminal.expect(prompt)
            terminal.type(keys)
        terminal.expect(last)
        assert terminal.process.wait(60) == code and b"lait" not in terminal.screen
        assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO


def test_on_a_terminal(tacet, toy):
    id = keep(tacet, toy)
    right, wrong = WORDS + "\r", "lait\r"
    choose, show = ("vault", "passphrase"), ("session", "show", id)
    asked, again = "The vault's passphrase: ", "That is not it. Passphrase: "
    converse(tacet, choose, [("New passphrase: ", right), ("Again: ", wrong)], "the two differ", 2)
    converse(tacet, choose, [("New passphrase: ", right), ("Again: ", right)], "is set", 0)
    converse(tacet, show, [(asked, wrong), (again, right)], SECRET, 0)
    converse(tacet, show, [(asked, wrong), *[(again, wrong)] * 2], "not the vault's passphrase", 2)
    converse(tacet, show, [(asked, "lait\x03")], "interrupted", 130)


def test_nobody_waits_while_it_is_typed_and_an_open_chat_goes_on(tacet, toy, file):
    with vaults.open_chat(tacet, "--model", toy, *vaults.PERSISTENT) as chat:
        tacet.ok("vault", "passphrase", "--file", file(WORDS))
        (id,) = vaults.rows(tacet)
        with Terminal(tacet, "session", "show", id) as terminal:
            terminal.expect("passphrase: ")
            assert "privacy verified" in chat.communicate("meanwhile\n", 60)[1]
            terminal.type(WORDS + "\r")
            terminal.expect("> meanwhile")
