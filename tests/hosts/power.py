"""Hosts whose power can be cut. Each has a disk that then loses what was not synced."""

import pathlib
import shutil

from harness import run, spawn, wait_until
from lab import EtcdLab, TwoHostsLab

DISK_SIZE = "512M"  # Sparse. etcd reserves 128 MiB for its log.


def why_unavailable():
    if not shutil.which("mkfs.ext4"):
        return "mkfs.ext4 is not installed"
    return None if pathlib.Path("/dev/loop-control").exists() else "there are no loop devices"


class Disk:
    """An ext4 image, mounted at `path` in a mount namespace of its own, which `enter` enters."""

    def __init__(self, image, path):
        self.image, self.path = image, path
        run(["mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", image, DISK_SIZE])
        self.holder = spawn(["unshare", "--mount", "sleep", "infinity"])
        name = pathlib.Path(f"/proc/{self.holder.pid}/comm")
        wait_until(lambda: name.read_text() == "sleep\n", "a namespace")
        self.enter = ["nsenter", f"--mount=/proc/{self.holder.pid}/ns/mnt"]
        self._mount()

    def _mount(self):
        # The journal is committed only when somebody syncs.
        run([*self.enter, "mount", "-o", "loop,commit=600", self.image, self.path])

    def drop_unsynced_writes(self):
        """The image has only what reached the device. The rest is in the file system's cache."""
        canary = self.path / "never-synced"
        run([*self.enter, "touch", canary])
        written = self.image.with_suffix(".written")
        run(["cp", "--sparse=always", self.image, written])
        run([*self.enter, "umount", self.path])
        written.replace(self.image)
        self._mount()
        return run([*self.enter, "rm", canary], expect=(0, 1)).returncode == 1

    def close(self):
        self.holder.kill()
        self.holder.wait()
        self.image.unlink()


class WithDisks:
    """Mixed into a Lab."""

    disks = {}

    def populate(self):
        self.data_folder = self.folder / "disk"
        self.data_folder.mkdir()
        self.disks = {address: Disk(self.folder / f"{address}.img", self.data_folder)
                      for address in self.residents}
        super().populate()

    def enter(self, address):
        return [*super().enter(address),
                *(self.disks[address].enter if address in self.disks else [])]

    def cut_power(self, order):
        """Of all hosts, in that order. Returns how many disks lost a write that was not synced."""
        for address in order:
            self.crash(address)
        return sum(disk.drop_unsynced_writes() for disk in self.disks.values())

    def close(self):
        problems = super().close()
        for disk in self.disks.values():
            disk.close()
        return problems


class PairWithDisks(WithDisks, TwoHostsLab):
    pass


class EtcdWithDisks(WithDisks, EtcdLab):
    pass
