import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

import toy_model
from harness import BUILD, DEPS, NOBODY, SANITIZED, Tacet

TEST_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0"


def pytest_runtest_setup(item):
    if SANITIZED and item.get_closest_marker("unsanitized"):
        pytest.skip("cannot run under AddressSanitizer")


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


@pytest.fixture(scope="session")
def model(public):
    """The path of a real chat model, which the program itself pulls once and keeps in .deps."""
    cache = Tacet(DEPS / "test-models")
    cache.ok("model", "pull", TEST_MODEL, timeout=900)
    path = public / "SmolLM2-135M-Instruct.gguf"
    shutil.copyfile(cache.json("model", "list")["models"][0]["model_path"], path)
    path.chmod(0o644)
    return path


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
