"""`model pull`, against a mock of the hub."""

import contextlib
import hashlib
import os
import pty
import signal
import subprocess

import pytest

from harness import DEPS, wait_for
from hub_mock import COMMIT, mock_hub  # noqa: F401
from test_models import answer, registry, stored
from test_models_import import INDEX, changed, config, encoded, sharded, toy_llama
from toy_model import ANSWER

PULL = ("model", "pull", "Acme/Toy")
FILE = "toy-Q4_K_M.gguf"


@pytest.fixture(autouse=True)
def content(hub, toy):
    hub.files = {FILE: toy.read_bytes(), "README.md": b"A toy."}
    return hub.files[FILE]


@contextlib.contextmanager
def stalled_pull(tacet, hub):
    """A pull that has 50,000 bytes and waits for more."""
    hub.cuts = [50000]
    hub.may_hang_up.clear()
    with tacet.start(*PULL) as process:
        try:
            wait_for(lambda: [file.stat().st_size for file in stored(tacet)] == [50000])
            yield process
        finally:
            hub.may_hang_up.set()


def test_a_gguf_file_is_fetched_once_recorded_and_removed(tacet, hub, content):
    result = tacet.ok("model", "pull", "https://huggingface.co/acme/toy")
    assert (result.stdout, result.stderr) == ("", "Pulled and checked Toy:Q4_K_M.\n")
    assert registry(tacet)[0]["source"] == {
        "kind": "hub_gguf",
        "repository": "Acme/Toy",
        "commit": COMMIT,
        "quantization": "Q4_K_M",
        "files": [
            {"path": FILE, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        ],
    }
    hub.requests.clear()
    assert "already here" in tacet.ok(*PULL).stderr and answer(tacet) == ANSWER
    assert not hub.requests
    tacet.ok("model", "remove", "Acme/Toy")
    assert not registry(tacet) and not stored(tacet)


def test_a_model_that_was_cut_short_is_fetched_again(tacet, content):
    tacet.ok(*PULL)
    os.truncate(stored(tacet)[0], 99999)
    assert "Pulled" in tacet.ok(*PULL).stderr
    assert [file.read_bytes() for file in stored(tacet)] == [content] and len(registry(tacet)) == 1


@pytest.mark.parametrize(
    ("names", "suffix", "chosen"),
    [
        ("t-F16 t-IQ4_K_M t-Q4_K_M t-Q8_0", "", "t-Q4_K_M"),
        ("mmproj-Q8_0 the.toy.f16 the.toy.q8_0", "", "the.toy.q8_0"),
        ("t-BF16 t-F16 t-Q4_K_M", ":f16", "t-F16"),
        ("t-Q4_K_M t-UD-Q4_K_XL", ":UD-Q4_K_XL", "t-UD-Q4_K_XL"),
        ("t-UD-Q4_K_M t-Q4_K_M", ":UD-Q4_K_M", "t-UD-Q4_K_M"),
        ("t-UD-Q4_K_M t-Q4_K_M", "", "t-Q4_K_M"),
        ("Q2_K/model Q6_K/model", ":Q2_K", "Q2_K/model"),
        ("imatrix plain", "", "plain"),
    ],
)
def test_the_choice_of_quantization(tacet, hub, content, names, suffix, chosen):
    hub.files, hub.page_size = {f"{name}.gguf": content for name in names.split()}, 1
    tacet.ok("model", "pull", f"Acme/Toy{suffix}")
    assert hub.downloads() == [(f"{chosen}.gguf", 0)]


def test_a_variant_is_a_model_of_its_own(tacet, hub, content):
    hub.files["toy-UD-Q4_K_M.gguf"] = content
    for suffix in ("", ":ud-q4_k_m", ":UD-Q4_K_M"):
        tacet.ok("model", "pull", f"Acme/Toy{suffix}")
    assert [entry["id"] for entry in registry(tacet)] == ["Toy:Q4_K_M", "Toy:UD-Q4_K_M"]
    assert len(hub.downloads()) == 2


def test_a_repository_with_nothing_suitable_says_what_it_has(tacet, hub, content):
    tacet.fails(2, "no Q8_0; after a colon, name one of: Q4_K_M", "model", "pull", "Acme/Toy:q8_0")
    hub.files = {"t-IQ1_S.gguf": content, "t-Q2_K.gguf": content}
    tacet.fails(2, "name one of: IQ1_S Q2_K", *PULL)
    hub.files = {"pytorch_model.bin": b"x"}
    tacet.fails(2, "neither a GGUF model nor model.safetensors", *PULL)


def test_a_split_model_needs_all_its_parts(tacet, hub, toy, tmp_path):
    split = [DEPS / "llama/bin/llama-gguf-split", "--split-max-tensors", "5"]
    subprocess.run([*split, toy, tmp_path / "t-Q8_0"], check=True, capture_output=True)
    parts = [(f"Q8_0/{p.name}", p.read_bytes()) for p in sorted(tmp_path.glob("*.gguf"))]
    hub.files = dict(parts[:2])
    tacet.fails(1, "lacks the part Q8_0/t-Q8_0-00003-of-00003.gguf", *PULL)
    hub.files = {"t-Q8_0-00001-of-01000.gguf": b"x"}
    tacet.fails(1, "more than 999 parts", *PULL)
    assert not hub.downloads()
    hub.files = dict(parts)
    tacet.ok(*PULL)
    assert len(stored(tacet)) == 3 and answer(tacet) == ANSWER
    tacet.ok("model", "remove", "toy")
    assert not stored(tacet)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_connection_is_made_again(tacet, hub, content, ranges):
    hub.cuts, hub.ranges = [1000], ranges
    tacet.ok(*PULL)
    assert [start for _, start in hub.downloads()] == ([0, 1000] if ranges else [0, 1000, 0])
    assert stored(tacet)[0].read_bytes() == content


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_pull_resumes(tacet, hub, content, ending, code):
    with stalled_pull(tacet, hub) as process:
        process.send_signal(ending)
        assert process.wait(30) == code
    assert not registry(tacet)
    tacet.ok(*PULL)
    assert hub.downloads() == [(FILE, 0), (FILE, 50000)]
    assert [file.read_bytes() for file in stored(tacet)] == [content]


def test_a_damaged_partial_file_is_fetched_afresh(tacet, hub, content):
    hub.cuts = [1000, 0]
    tacet.fails(1, "The same command resumes", *PULL)
    stored(tacet)[0].write_bytes(bytes(1000))
    tacet.ok(*PULL)
    assert [file.read_bytes() for file in stored(tacet)] == [content]


def test_content_that_is_not_as_listed_is_never_installed(tacet, hub, content):
    for sent, cause in [(content[:-1] + b"x", "its hash is not"), (content[:-1], "sent only")]:
        hub.sent[FILE] = sent
        tacet.fails(1, cause, *PULL)
        assert not registry(tacet) and bool(stored(tacet)) == (cause == "sent only")
    hub.sent[FILE] = content + b"x"
    tacet.fails(1, "sends more than", *PULL)
    assert not registry(tacet)


def test_a_download_that_is_no_model_is_deleted(tacet, hub):
    hub.files[FILE] = b"<html>"
    tacet.fails(2, "not a GGUF file", *PULL)
    assert not registry(tacet) and not stored(tacet)


def test_a_download_too_large_for_the_disk_does_not_start(tacet, hub):
    hub.listed[FILE] = {"lfs": {"oid": "0" * 64, "size": 2**50}}
    tacet.fails(1, "not enough disk space", *PULL)
    assert not hub.downloads()


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_the_token_goes_to_the_endpoint_alone(tacet, hub, host):
    hub.token, hub.page_size = "hf_secret", 1
    hub.storage_url = f"http://{host}:{hub.storage.server_port}"
    tacet.ok(*PULL, env={"HF_TOKEN": "hf_secret\r\n", "HF_ENDPOINT": f"{hub.url}/"})
    assert {(request.port, request.authorization) for request in hub.requests} == {
        (hub.api.server_port, "Bearer hf_secret"),
        (hub.storage.server_port, None),
    }
    assert "hf_secret" not in str(registry(tacet))


def test_a_gated_or_missing_repository_says_what_to_do(tacet, hub):
    tacet.fails(2, "Check the name", "model", "pull", "Acme/Other")
    hub.token = "hf_secret"
    tacet.fails(2, "set HF_TOKEN", *PULL)
    result = tacet.fails(2, "see that HF_TOKEN is valid", *PULL, env={"HF_TOKEN": "hf_wrong"})
    assert "hf_wrong" not in result.stderr
    for hub.status, code, cause in [(404, 2, "not found"), (503, 1, "try again later")]:
        tacet.fails(code, cause, *PULL)


def test_bad_names_and_variables_send_nothing(tacet, hub):
    for name in ("toy", "a/b/c", "../b", "a/b?c", "a/" + "b" * 200):
        tacet.fails(2, "not a Hugging Face name", "model", "pull", name)
    tacet.fails(2, "HF_ENDPOINT must start", *PULL, env={"HF_ENDPOINT": "file:///"})
    tacet.fails(2, "HF_TOKEN holds", *PULL, env={"HF_TOKEN": "a\r\nX-Other: b"})
    assert not hub.requests


def test_a_hub_that_misbehaves_is_reported(tacet, hub, toy):
    hub.storage_url = f"file://{toy}?"
    tacet.fails(1, "cannot fetch from the hub", *PULL)
    hub.listed[FILE] = {"lfs": {"oid": "../../escaped", "size": 1}}
    tacet.fails(1, "without a sound hash", *PULL)
    hub.files, hub.page_size = {f"{number}": b"" for number in range(51)}, 1
    tacet.fails(1, "over 50 pages", *PULL)
    hub.commit = "main"
    tacet.fails(1, "names no commit", *PULL)
    hub.commit = "0" * (16 << 20)
    tacet.fails(1, "over 16 MiB", *PULL)


def test_the_hubs_file_names_never_reach_the_disk(tacet, hub, content, tmp_path):
    for name in ("../../escaped.gguf", f"{tmp_path}/escaped.gguf"):
        hub.files = {name: content}
        tacet.fails(1, "not a path in a repository", *PULL)
    name = "$(a) %2e%2e?b#c\x1b[2J\n.gguf"
    hub.files = {name: content, "d.gguf": content}
    assert "\x1b" not in tacet.fails(2, "name one of: $(a)", *PULL).stderr
    hub.files = {name: content}
    tacet.ok(*PULL)
    assert [file.name for file in tmp_path.rglob("*.gguf")] == ["model.gguf"]


def test_a_terminal_shows_progress(tacet):
    ours, theirs = pty.openpty()
    tacet.ok(*PULL, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    bar, last = shown.decode().split("Pulled")
    assert FILE in bar and "%" in bar and "KiB" in bar and "%" not in last


def test_pulls_at_once_fetch_each_model_once(tacet, hub, content):
    hub.files["toy-Q8_0.gguf"] = content
    with stalled_pull(tacet, hub) as first:
        others = [tacet.start(*PULL) for _ in range(2)]
        assert all("Waiting for another" in other.stderr.readline() for other in others)
        tacet.ok("model", "pull", "Acme/Toy:Q8_0")
        hub.may_hang_up.set()
        assert "Pulled" in first.communicate()[1]
    assert all("already here" in other.communicate()[1] for other in others)
    assert hub.downloads() == [(FILE, 0), ("toy-Q8_0.gguf", 0), (FILE, 50000)]
    assert len(registry(tacet)) == len(stored(tacet)) == 2


def test_an_ordinary_user_pulls_sharded_safetensors(ordinary, hub, toy):
    hub.files = encoded(sharded(toy_llama(toy)))
    assert "Toy:Q8_0" in ordinary.ok(*PULL).stderr
    source = registry(ordinary)[0]["source"]
    assert (source["kind"], source["commit"]) == ("hub_safetensors", COMMIT)
    assert {record["path"] for record in source["files"]} == set(hub.files)
    assert [file.name for file in stored(ordinary)] == ["model.gguf"]
    assert not any(path.stat().st_mode & 0o077 for path in ordinary.home.rglob("*"))
    assert answer(ordinary) == ANSWER
    ordinary.ok("model", "remove", "toy")
    assert not stored(ordinary)


def test_settings_are_checked_before_weights_are_fetched(tacet, hub, toy):
    files = sharded(toy_llama(toy))
    hub.files = encoded(changed(files, config(mlp_bias=True)))
    tacet.fails(2, "pull a GGUF repository", *PULL)
    assert not stored(tacet)
    hub.files = encoded(changed(files, {INDEX: {"weight_map": {"x": "gone.safetensors"}}}))
    tacet.fails(1, "lacks gone.safetensors", *PULL)
    hub.files, hub.sent = encoded(files), {INDEX: encoded(files)[INDEX].replace(b"0", b"1")}
    tacet.fails(1, "its hash is not", *PULL)
    hub.listed["config.json"] = {"size": 2**28}
    tacet.fails(1, "larger than the limit", *PULL)
    assert not hub.downloads()
