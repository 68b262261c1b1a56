"""Runs each cmocka program of tests/unit."""

import subprocess

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name, tmp_path):
    result = subprocess.run(
        [BUILD / "tests" / name], cwd=tmp_path, capture_output=True, timeout=600
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
