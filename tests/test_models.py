"""`model add`, `list` and `remove`, and the registry."""

import hashlib
import json
import os
import shutil

import pytest

from toy_model import ANSWER


def registry(tacet):
    path = tacet.home / "models/registry.json"
    return json.loads(path.read_text())["models"] if path.exists() else []


def stored(tacet):
    """The files of finished and unfinished models."""
    return sorted((tacet.home / "models").glob("*/*"))


def answer(tacet, *flags):
    return tacet.ok("run", *flags, input="Hello").stdout.strip()


def test_an_empty_list_says_what_to_pull_and_writes_nothing(tacet):
    result = tacet.ok("model", "list")
    assert result.stdout == "" and "tacet model pull" in result.stderr
    assert not tacet.home.exists()


def test_a_file_is_used_where_it_lies_and_outlives_its_entry(tacet, toy, tmp_path):
    file = shutil.copy(toy, tmp_path / "My Toy.GGUF")
    for _ in range(2):
        assert "Added My Toy." in tacet.ok("model", "add", "My Toy.GGUF", cwd=tmp_path).stderr
    assert [entry["file"] for entry in registry(tacet)] == [str(file)] and not stored(tacet)
    row = tacet.ok("model", "list").stdout.splitlines()[1]
    assert row.startswith("My Toy  chat") and row.endswith("4096     ready, default")
    assert answer(tacet) == ANSWER
    assert f"stays at {file}" in tacet.ok("model", "remove", "my toy").stderr
    assert file.exists() and not registry(tacet)


def test_what_is_not_a_model_is_refused(tacet, toy, tmp_path):
    (tmp_path / "text.gguf").write_text("hello")
    (tmp_path / "cut.gguf").write_bytes(toy.read_bytes()[:-999])
    (tmp_path / "odd.gguf").write_bytes(toy.read_bytes().replace(b"llama", b"llamb"))
    os.mkfifo(tmp_path / "pipe.gguf")
    causes = {"text": "not a GGUF", "cut": "truncated", "odd": "cannot load", "pipe": "not a file"}
    for name, cause in (causes | {"none": "No such file", "no/ne": "No such file"}).items():
        tacet.fails(2, cause, "model", "add", tmp_path / f"{name}.gguf")
    assert not registry(tacet)


def test_the_list_checks_each_file_and_shows_names_as_text(tacet, toy, tmp_path):
    files = [shutil.copy(toy, tmp_path / f"{name}.gguf") for name in ("a", "b", "c\x1b[2J\tc\nc")]
    for file in files:
        tacet.ok("model", "add", file)
    files[0].unlink()
    os.truncate(files[1], 20000)
    models = tacet.json("model", "list")["models"]
    assert [m["validation_status"] for m in models] == ["missing", "invalid", "ready"]
    table = tacet.ok("model", "list").stdout
    assert "truncated" in table and "\x1b" not in table and len(table.splitlines()) == 4


def test_remove_takes_only_a_name_that_means_one_added_model(tacet, toy, tmp_path):
    tacet.configure(f'[[models]]\nid = "set"\nmodel_path = "{toy}"\n')
    for name in ("one/toy-a", "two/toy-a", "one/toy-b"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tacet.ok("model", "add", shutil.copy(toy, tmp_path / f"{name}.gguf"))
    causes = {
        "toy": "any of: toy-a, toy-a-2, toy-b",
        "x": "no model 'x'",
        "": "name the",
        "set": "config",
    }
    for name, cause in causes.items():
        tacet.fails(2, cause, "model", "remove", name)
    assert [e["id"] for e in registry(tacet)] == ["toy-a", "toy-a-2", "toy-b"]
    tacet.ok("model", "remove", "toy-a")
    assert "Added toy-a-2." in tacet.ok("model", "add", tmp_path / "two/toy-a.gguf").stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 2, "models": []}', "later release"),
        ("[]", "not a model registry"),
        ('{"version": 1, "mod', "registry.json"),
        (
            '{"version": 1, "models": [{"id": "a", "name": "a", "file": "a", "folder": ".."}]}',
            "not in the store",
        ),
    ],
)
def test_an_unsound_registry_is_reported_and_left_alone(tacet, toy, text, cause):
    path = tacet.home / "models/registry.json"
    path.parent.mkdir(parents=True)
    path.write_text(text)
    tacet.fails(2, cause, "model", "add", toy)
    tacet.fails(2, cause, "model", "remove", "a")
    assert path.read_text() == text


def test_the_list_warns_of_a_default_that_is_not_there(tacet, toy):
    tacet.ok("model", "add", toy)
    assert not tacet.ok("model", "list").stderr
    tacet.configure('default_model = "gone"')
    assert "default_model in" in tacet.ok("model", "list").stderr


def test_a_registry_saved_by_an_editor_still_reads(tacet, toy):
    tacet.ok("model", "add", toy)
    path = tacet.home / "models/registry.json"
    path.write_text("\ufeff" + path.read_text(), newline="\r\n")
    tacet.ok("model", "remove", "toy")


def test_models_added_at_once_are_all_recorded(tacet, toy, tmp_path):
    files = [shutil.copy(toy, tmp_path / f"{number}.gguf") for number in range(6)]
    for process in [tacet.start("model", "add", file) for file in files]:
        assert "Added" in process.communicate()[1]
    assert sorted(entry["id"] for entry in registry(tacet)) == list("012345")


@pytest.fixture
def ollama(tmp_path, toy, monkeypatch):
    """Ollama's store, with the toy's blob; returns a function that writes a manifest."""
    store, digest = tmp_path / "ollama", hashlib.sha256(toy.read_bytes()).hexdigest()
    (store / "blobs").mkdir(parents=True)
    blob = shutil.copy(toy, store / f"blobs/sha256-{digest}")
    monkeypatch.setenv("OLLAMA_MODELS", str(store))

    def publish(name, kinds=("template", "model"), digest=digest):
        path = store / "manifests" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        layers = [
            {"mediaType": f"application/vnd.ollama.image.{kind}", "digest": f"sha256:{digest}"}
            for kind in kinds
        ]
        path.write_text(json.dumps({"layers": layers}))
        return blob

    return publish


@pytest.mark.parametrize(
    ("name", "manifest"),
    [
        ("toy", "registry.ollama.ai/library/toy/latest"),
        ("acme/toy:1b", "registry.ollama.ai/acme/toy/1b"),
        ("hf.co/acme/toy:Q8_0", "hf.co/acme/toy/Q8_0"),
    ],
)
def test_ollamas_model_is_used_without_a_copy(tacet, ollama, name, manifest):
    blob = ollama(manifest)
    tacet.ok("model", "add", f"ollama:{name}")
    assert registry(tacet)[0]["file"] == str(blob) and not stored(tacet)
    assert answer(tacet, "--model", name) == ANSWER
    tacet.ok("model", "remove", name)
    assert blob.exists()


def test_an_ollama_model_that_cannot_be_used_is_refused(tacet, ollama):
    ollama("registry.ollama.ai/library/tuned/latest", kinds=("model", "adapter"))
    ollama("registry.ollama.ai/library/stray/latest", digest="../../toy.gguf")
    causes = {"tuned": "has an adapter", "stray": "names no model file", "none": "Ollama has no"}
    for name, cause in (causes | dict.fromkeys(["../x", "a/b/c/d", ""], "not the name")).items():
        tacet.fails(2, cause, "model", "add", f"ollama:{name}")
