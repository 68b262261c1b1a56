import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import corpora
import toy_model
from harness import BUILD, DEPS, NOBODY, SANITIZED, Tacet

pytest.register_assert_rewrite("agents")

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"
TEST_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2:Q8_0"


def pytest_ignore_collect(collection_path, config):
    """Only `make test-browser` installs what these import."""
    if collection_path.name.startswith("test_browser") and "not browser" in config.option.markexpr:
        return True


def pytest_runtest_setup(item):
    if SANITIZED and item.get_closest_marker("unsanitized"):
        pytest.skip("cannot run under AddressSanitizer")
    if os.geteuid() != 0 and item.get_closest_marker("traced"):
        pytest.skip("only root's strace can look into a guarded process")


@pytest.fixture(scope="session")
def public():
    """A folder that every user can read, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="tacet-test-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def tacet(tmp_path):
    """The real program, with a state folder of its own."""
    return Tacet(tmp_path / "home")


@pytest.fixture
def ordinary(public):
    """The same, run by a user who is not root."""
    home = Path(tempfile.mkdtemp(dir=public))
    if os.geteuid() != 0:
        return Tacet(home)
    os.chown(home, NOBODY, NOBODY)
    for needed in (BUILD / "bin/tacet", DEPS / "llama/lib/libllama.so"):
        if subprocess.run(["test", "-r", needed], user=NOBODY, group=NOBODY).returncode:
            pytest.skip(f"other users cannot read {needed}")
    return Tacet(home, user=NOBODY)


def pulled(name, path):
    """Copies to `path` a real model, which the program itself pulls once and keeps in .deps."""
    cache = Tacet(DEPS / "test-models")
    cache.ok("model", "pull", name, timeout=900)
    (found,) = (m for m in cache.json("model", "list")["models"] if m["name"] == name)
    shutil.copyfile(found["model_path"], path)
    path.chmod(0o644)
    return path


@pytest.fixture(scope="session")
def model(public):
    return pulled(TEST_MODEL, public / "SmolLM2-135M-Instruct.gguf")


@pytest.fixture(scope="session")
def embedder(public):
    return pulled(TEST_EMBEDDER, public / "minilm.gguf")


@pytest.fixture
def hybrid(tacet, embedder):
    """`tacet`, with an embedding model whose id is minilm."""
    tacet.ok("model", "add", embedder)
    return tacet


@pytest.fixture
def papers(public):
    """A folder with the files of corpora.PAPERS."""
    return corpora.write(Path(tempfile.mkdtemp(dir=public)) / "papers", corpora.PAPERS)


@pytest.fixture(scope="session")
def toy(public):
    """A model that loads at once and always answers toy_model.ANSWER."""
    return toy_model.write(public / "toy.gguf")


@pytest.fixture(scope="session")
def endless(public):
    """The same, but it repeats itself until it is stopped."""
    return toy_model.write(public / "endless.gguf", forever=True, window=32768)


@pytest.fixture(scope="session")
def outside_data():
    if not os.environ.get("TACET_TEST_DATA"):
        pytest.skip("TACET_TEST_DATA is not set")
    return Path(os.environ["TACET_TEST_DATA"])
