"""Runs the real programs."""

import json
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = ROOT / ".deps"
BUILD = ROOT / os.environ.get("TACET_BUILD", "build")
SANITIZED = BUILD.name == "sanitized"
IN_CI = bool(os.environ.get("CI"))  # where the longest tests are shortened
NOBODY = 65534
SANITIZER_EXIT = 97


class Tacet:
    def __init__(self, home, user=None, program=BUILD / "bin/tacet"):
        self.program = program
        self.home = Path(home)
        self.user = user

    def start(self, *args, env=None, prefix=(), **options):
        """A Popen with pipes of text. `prefix` is a command to run it under."""
        environment = {
            **os.environ,
            "TACET_HOME": str(self.home),
            "PYTEST_CURRENT_TEST": "",  # It may quote the prompt, and ASan copies the environment.
            # LeakSanitizer needs ptrace, which a tracer in `prefix` would be holding.
            "ASAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:detect_leaks={int(not prefix)}",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_EXIT}:print_stacktrace=1",
            **(env or {}),
        }
        if self.user is not None:
            options = {"user": self.user, "group": self.user, "extra_groups": [], **options}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*map(str, prefix), self.program, *map(str, args)],
            env=environment,
            encoding="utf-8",
            errors="surrogateescape",
            **{**pipes, **options},
        )

    def __call__(self, *args, input="", timeout=120, **options):
        with self.start(*args, **options) as process:
            try:
                out, err = process.communicate(input, timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise
        assert process.returncode != SANITIZER_EXIT and "Sanitizer" not in (err or ""), err
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    def ok(self, *args, **options):
        result = self(*args, **options)
        assert result.returncode == 0, result.stderr
        return result

    def json(self, *args, **options):
        return json.loads(self.ok(*args, "--json", **options).stdout)

    def fails(self, code, message, *args, **options):
        result = self(*args, **options)
        assert (result.returncode, message in result.stderr) == (code, True), result.stderr
        return result

    def configure(self, text):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(text, newline="")


def wait_for(condition, seconds=30):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return value
