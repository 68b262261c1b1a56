"""The sandbox on Debian 12's kernel, in a guest: with a delegated cgroup, with a Landlock that has
neither scopes nor a right to truncate, and with no overlay."""

import json

import pytest

from guest import Guest
from harness import BUILD, DEPS, NOBODY
from sandboxes import Box, write

pytestmark = [pytest.mark.residue, pytest.mark.unsanitized]

DELEGATED = "/sys/fs/cgroup/delegated"
BECOME = f"/usr/bin/setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
SET_UP = [
    "dmesg -n 1",  # or the kernel tells of each process that it kills
    "mkdir -p /tmp /dev/shm /new /state /own; chmod 1777 /tmp; mount -t tmpfs none /dev/shm",
    f"echo +pids >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {DELEGATED}/shell",
    f"echo +memory +pids >{DELEGATED}/cgroup.subtree_control",
    f"mkdir {DELEGATED}/tacet-recipe-999999",  # as if left by a tacet that was killed
    f"echo whole >/own/file; chown -R {NOBODY}:{NOBODY} {DELEGATED} /state /own",
    # No process can leave the first root file system, so bubblewrap needs another on top.
    "mount --rbind / /new && cd /new && mount --move . /",
]
# Perl starts fast even when emulated. It counts the processes it can start, and then grows.
GROWS = """
$| = 1;
for (; $n < 20 && defined($pid = fork); $n++) { $pid or sleep 20, exit }
print "started $n\\n";
$a = "x" x ($n + (96 << 20));
print "grew\\n";"""
REACHES = """
use Fcntl;
$pid = fork or sleep 20, exit;
print "child\\n" if kill 9, $pid;
print "signal\\n" if kill 0, %s;
print "truncate\\n" if truncate "/own/file", 0;
print "as a reader\\n" if sysopen F, "/own/file", O_RDONLY | O_TRUNC;
print "for neither\\n" if sysopen F, "/own/file", 3 | O_TRUNC;"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory, public):
    guest = Guest(tmp_path_factory.mktemp("guest"), [BUILD / "bin", DEPS / "llama", public])
    try:
        guest.boot()
        for line in SET_UP:
            guest.ok(line)
        yield guest
    finally:
        guest.close()


def run(guest, box, program, caps):
    write(box.project, {"run.pl": program})
    flags = " ".join(map(str, box.flags(["perl", "run.pl"], caps)))
    command = f"/usr/sbin/chroot . {BECOME} {BUILD}/bin/tacet agent sandbox-run {flags}"
    job = f"echo 0 >{DELEGATED}/shell/cgroup.procs; TACET_HOME=/state PATH=/usr/bin exec {command}"
    output = guest.run(f"({job}) </dev/null 2>/err")[1]
    assert output, guest.ok("cat /err")
    return json.loads(output)


@pytest.mark.parametrize("tier", ["bubblewrap", "landlock"])
def test_a_delegated_cgroup_holds_memory_and_processes(guest, public, tier):
    result = run(guest, Box(None, public, tier), GROWS, {"pids": 5, "memory_bytes": 32 << 20})
    assert (result["tier"], result["tree"]) == (tier, "copy")
    assert result["limits"]["memory"] == result["limits"]["pids"] == "kernel"
    assert (result["output"], result["stopped_by"]) == ("started 4\n", "memory")
    assert "tacet-recipe" not in guest.ok(f"ls {DELEGATED}")


def test_an_old_landlocks_gaps_are_closed(guest, public):
    other = guest.ok(f"{BECOME} /usr/bin/sleep 300 </dev/null & echo $!").strip()
    box = Box(None, public, "landlock")
    result = run(guest, box, REACHES % other, {"read_only": ["/own"]})
    assert (result["output"], guest.ok("cat /own/file")) == ("child\n", "whole\n")
    control = guest.ok(f"{BECOME} /usr/bin/perl {box.project}/run.pl")
    assert control == "child\nsignal\ntruncate\nas a reader\nfor neither\n"
