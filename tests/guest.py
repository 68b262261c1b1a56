"""A QEMU guest whose physical RAM and swap disk this process can search.

The guest runs a shell on its serial port. It is never told a secret, which would leave copies in
the kernel's buffers: the secret is written from outside, straight into the page of a file.
"""

import lzma
import mmap
import os
import re
import secrets
import select
import shutil
import string
import subprocess
from collections import Counter

from harness import DEPS, wait_for

RAM, SWAP = 384 << 20, 64 << 20
KERNEL = DEPS / "kernel"
MODULES = """virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk
    netfs fscache 9pnet 9pnet_virtio 9p"""
CGROUP = "/sys/fs/cgroup/job"
PROMPT = "The witness is called {}, and nobody else may know it.\n"
SECRET_LETTERS = 16

# ramfs never moves a page or swaps it out.
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /planted
mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev
mount -t cgroup2 none /sys/fs/cgroup; mount -t ramfs none /planted
ln -s /proc/self/fd /dev/fd; ln -s fd/0 /dev/stdin
echo +memory >/sys/fs/cgroup/cgroup.subtree_control; mkdir {CGROUP}
for module in /modules/*; do insmod $module; done
stty -echo -onlcr
echo '<status 0>'
while read -r line; do eval "$line"; echo "<status $?>"; done
"""


def letters(count):
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(count))


def forms(secret):
    """The ways in which tacet spells a prompt. A toy model's id for a byte is 3 more than it."""
    return {
        "text": secret.encode(),
        "hex": secret.encode().hex().encode(),
        "token ids": b"".join((byte + 3).to_bytes(4, "little") for byte in secret.encode()),
    }


def offsets(memory, needle):
    at = -1
    while (at := memory.find(needle, at + 1)) >= 0:
        yield at


def make_initrd(folder):
    root = folder / "root"
    for name in ("bin", "modules"):
        (root / name).mkdir(parents=True)
    for name in ("lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    shutil.copy(shutil.which("busybox"), root / "bin")
    for place, name in enumerate(MODULES.split()):
        for file in KERNEL.glob(f"{name}.ko*"):  # A missing one is built in.
            with (lzma.open if file.suffix == ".xz" else open)(file, "rb") as module:
                (root / f"modules/{place:02}.ko").write_bytes(module.read())
    (root / "init").write_text(INIT)
    pack = "chmod -R 755 . && find . | cpio --quiet -o -H newc -R 0:0 >../initrd"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    return folder / "initrd"


class Guest:
    def __init__(self, folder, shares):
        """The guest sees /usr and each folder of `shares`, read-only, at the same path."""
        self.shares = ["/usr", *shares]
        self.areas, paths, fds = {}, {}, []
        for name, size in (("RAM", RAM), ("swap", SWAP)):
            fds.append(os.memfd_create(name))
            os.ftruncate(fds[-1], size)
            self.areas[name] = mmap.mmap(fds[-1], size)
            paths[name] = f"/proc/self/fd/{fds[-1]}"
        options = [
            ("-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", f"{RAM}B", "-no-reboot"),
            ("-nodefaults", "-display", "none", "-serial", "stdio"),
            ("-object", f"memory-backend-file,id=ram,size={RAM},mem-path={paths['RAM']},share=on"),
            ("-machine", "memory-backend=ram"),
            ("-drive", f"file={paths['swap']},format=raw,if=virtio"),
            ("-kernel", next(KERNEL.glob("vmlinuz-*")), "-initrd", make_initrd(folder)),
            ("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
        ]
        for tag, path in enumerate(self.shares):
            access = "security_model=none,readonly=on,multidevs=remap"
            options.append(("-virtfs", f"local,path={path},mount_tag=share{tag},{access}"))
        self.qemu = subprocess.Popen(
            ["qemu-system-x86_64", *(word for option in options for word in option)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            pass_fds=fds,
        )
        for fd in fds:
            os.close(fd)

    def close(self):
        self.qemu.kill()
        self.qemu.communicate()

    def boot(self):
        print(self.reply()[1], end="")
        for tag, path in enumerate(self.shares):
            options = "trans=virtio,ro,cache=loose,msize=262144"
            self.ok(f"mkdir -p '{path}' && mount -t 9p -o {options} share{tag} '{path}'")
        # Written in two halves, the label is whole only in the file's own page.
        label = letters(len(PROMPT.format(letters(SECRET_LETTERS))))
        self.ok(f"printf {label[:9]} >/planted/prompt; printf {label[9:]} >>/planted/prompt")
        (self.page,) = offsets(self.areas["RAM"], label.encode())

    def reply(self):
        heard = b""
        while not (end := re.search(rb"<status (\d+)>\n", heard)):
            assert select.select([self.qemu.stdout], [], [], 120)[0], heard
            more = self.qemu.stdout.read(65536)
            assert more, heard
            heard += more
        return int(end[1]), heard[: end.start()].decode(errors="replace")

    def run(self, line):
        """The exit status and output of one line of shell."""
        self.qemu.stdin.write(f"{line}\n".encode())
        return self.reply()

    def ok(self, line):
        status, output = self.run(line)
        assert status == 0, (line, output)
        return output

    def children(self, parent, name):
        rows = [line.split()[:3] for line in self.ok("ps -o pid,ppid,comm").splitlines()]
        return sorted(int(row[0]) for row in rows if row[1:] == [str(parent), name])

    def reset(self, swap):
        """Ends what an earlier job left. With `swap`, the next job's memory.swap.max, there is a
        swap disk in clear."""
        self.run(f"echo 1 >{CGROUP}/cgroup.kill; swapoff /dev/vda")
        if swap:
            self.ok(f"mkswap /dev/vda && swapon /dev/vda && echo {swap} >{CGROUP}/memory.swap.max")

    def push_out(self):
        """Has the kernel take from the job every page that it can."""
        self.ok(f"echo 1 >{CGROUP}/cgroup.freeze")  # or the job would bring them straight back
        self.run(f"echo {RAM} >{CGROUP}/memory.reclaim")  # It fails once no more can be had.
        self.ok(f"echo 0 >{CGROUP}/cgroup.freeze")

    def start(self, command, user):
        """Starts `command` with a new secret in its input and a new TACET_HOME. Returns its pid."""
        self.secret = letters(SECRET_LETTERS)
        prompt = PROMPT.format(self.secret).encode()
        self.areas["RAM"][self.page : self.page + len(prompt)] = prompt
        self.ok(f"rm -rf /state /out /err; mkdir /state; chown {user} /state")
        become = f"/usr/bin/setpriv --reuid={user} --regid={user} --clear-groups"
        job = f"echo 0 >{CGROUP}/cgroup.procs; TACET_HOME=/state exec {become} {command}"
        return int(self.ok(f"({job}) </planted/prompt >/out 2>/err & echo $!"))

    def finish(self):
        """Waits for all of the job's processes, and returns its exit status.

        Only the shell's built-ins run: a new process would be given the pages just freed."""
        wait_for(lambda: self.run(f"read -r pid <{CGROUP}/cgroup.procs")[0] != 0, 120)
        return self.run("wait $!")[0]

    def copies(self):
        """How many copies of the secret there are, by area and form, beside the planted one."""
        found = Counter(
            (area, form)
            for area, memory in self.areas.items()
            for form, needle in forms(self.secret).items()
            for _ in offsets(memory, needle)
        )
        assert found["RAM", "text"], "the search does not even find the planted copy"
        return found - Counter([("RAM", "text")])
