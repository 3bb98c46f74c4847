"""A small file system that only one daemon sees, and that a test can fill or make read-only."""

import pytest

from harness import run


class SmallDisk:
    """A tmpfs in a mount namespace of its own. `wrapper` runs a daemon there."""

    def __init__(self, cluster, size="256k"):
        self.path = cluster.folder / "disk"
        self.path.mkdir()
        unshare = ["unshare", "--user", "--map-root-user", "--mount"]
        if run(["unshare", "--mount", "true"], expect=None).returncode == 0:
            unshare = ["unshare", "--mount"]
        mount = f'mount -t tmpfs -o size={size} tmpfs "$0"'
        if run([*unshare, "sh", "-c", mount, self.path], expect=None).returncode:
            pytest.skip("this user cannot mount a small file system")
        holder = cluster.background(
            "disk", [*unshare, "sh", "-c", f"{mount} && echo ready && exec sleep 600", self.path])
        holder.wait_for_log("ready")
        user = ["--user", "--preserve-credentials"] if "--user" in unshare else []
        self.wrapper = ["nsenter", "--target", holder.pid, *user, "--mount"]

    def fill(self):
        run([*self.wrapper, "dd", "if=/dev/zero", f"of={self.path}/filler", "bs=4k"], expect=1)

    def free(self):
        run([*self.wrapper, "rm", self.path / "filler"])

    def make_read_only(self, name):
        """Covers a directory with a read-only view of itself, although files in it are open."""
        run([*self.wrapper, "mount", "--bind", "-o", "ro", self.path / name, self.path / name])

    def make_writable(self, name):
        run([*self.wrapper, "umount", "--lazy", self.path / name])
