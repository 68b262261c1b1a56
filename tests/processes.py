"""Finding and talking to the processes of a running tacet."""

import contextlib
import fcntl
import os
import pty
import select
import termios
from pathlib import Path

from harness import wait_for


def status(pid):
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def alive(pid):
    return status(pid).get("State", "Z")[0] not in "ZX"


def writable_memory(pid):
    """A process may end, or unmap a region, at any moment."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode = line.split()[:2]
            start, end = (int(address, 16) for address in span.split("-"))
            if "w" in mode:
                with contextlib.suppress(OSError):
                    yield os.pread(memory.fileno(), end - start, start)


def children(parent, name):
    everyone = {int(p.name): status(p.name) for p in Path("/proc").glob("[0-9]*")}
    return sorted(
        pid for pid, s in everyone.items() if (s.get("PPid"), s.get("Name")) == (str(parent), name)
    )


def family(controller, children=children):
    """The six processes of a session, by role."""
    (engine,) = wait_for(lambda: children(controller, "tacet-engine"))
    found = {"controller": controller, "engine": engine}
    for owner, pid in list(found.items()):
        wait_for(lambda pid=pid: len(children(pid, "tacet-keeper")) == 2)
        for number, keeper in enumerate(children(pid, "tacet-keeper"), 1):
            found[f"{owner}-keeper-{number}"] = keeper
    return found


class Terminal:
    """tacet on a pseudo-terminal."""

    def __init__(self, tacet, *args, env=None):
        self.fd, child = pty.openpty()
        self.process = tacet.start(
            *args,
            env={"TERM": "xterm", **(env or {})},
            stdin=child,
            stdout=child,
            stderr=child,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child)
        self.screen = b""
        self.seen = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        """Waits for `text`, and returns what came before it since the last call."""
        while (at := self.screen.find(text.encode(), self.seen)) < 0:
            assert select.select([self.fd], [], [], 60)[0], self.screen[-2000:]
            try:
                self.screen += os.read(self.fd, 65536)
            except OSError:
                raise AssertionError(self.screen[-2000:]) from None
        before, self.seen = self.screen[self.seen : at], at + len(text.encode())
        return before.decode()
