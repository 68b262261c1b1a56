"""Runs each target of tests/fuzz on its seeds, on the inputs that once failed, and on seeded
changes to them. `make fuzz` does the real search."""

import random
import subprocess

import pytest

from fuzz import seeds
from harness import BUILD

CHANGES = 300


def changed(data, chance):
    at = chance.randrange(1, len(data))
    end = at + chance.choice((0, 1, 1, 8, len(data)))
    return data[:at] + chance.choice((b"", chance.randbytes(1), data[at:end] * 2)) + data[end:]


def test_every_target_has_seeds():
    assert {path.stem for path in (seeds.HERE / "targets").glob("*.c")} == set(seeds.TARGETS)
    assert {path.name for path in (seeds.HERE / "failed").glob("[!.]*")} <= set(seeds.TARGETS)


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_the_properties_hold(target, tmp_path):
    chance = random.Random(target)
    paths = seeds.write(target, tmp_path)
    for i, original in enumerate(chance.choices(sorted(paths), k=CHANGES)):
        paths.append(tmp_path / f"changed-{i}")
        paths[-1].write_bytes(changed(original.read_bytes(), chance))
    result = subprocess.run(
        [BUILD / f"tests/fuzz_{target}", *paths], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr.rpartition("Running: ")[2]
    assert result.stderr.count("Running: ") == len(paths)
