"""Runs each cmocka program of tests/unit."""

import platform
import subprocess

import pytest

from harness import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(p.stem for p in (ROOT / "tests/unit").glob("test_*.c")))
def test_unit(name, tmp_path):
    result = subprocess.run(
        [BUILD / "tests" / name], cwd=tmp_path, capture_output=True, timeout=600
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")


@pytest.mark.unsanitized
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels are for x86-64")
def test_the_avx512_kernels_under_emulation():
    result = subprocess.run([BUILD / "tests/emulated_kernels"], capture_output=True, text=True)
    assert result.returncode == 0 and "OK ] avx512 products" in result.stdout, result.stderr
