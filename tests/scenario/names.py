"""Host names of a test's own, for the programs that it runs in a mount namespace."""

import os
import pathlib

import pytest

import harness

# Each file that is given replaces the one of that name in /etc.
ENTER = 'while [ "$1" != -- ]; do mount --bind "$1" "/etc/${1##*/}"; shift; done; shift; exec "$@"'


class Names:
    """`wrapper` runs a command that knows these names and asks no name server."""

    def __init__(self, folder, **addresses):
        folder.mkdir()
        self.hosts = folder / "hosts"
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (folder / "host.conf").write_text("multi on\n")
        self.set(**addresses)
        self.wrapper = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []),
                        "sh", "-ec", ENTER, "sh", *folder.iterdir(), "--"]
        if harness.run([*self.wrapper, "true"], expect=None).returncode != 0:
            pytest.skip("mount namespaces are not permitted here")

    def set(self, **addresses):
        """Each name gets its addresses, separated by blanks."""
        self.hosts.write_text("".join(f"{address} {name}\n" for name, each in addresses.items()
                                      for address in each.split()))

    def hang(self):
        """For programs started from now on: a look-up waits for ever to open the file."""
        self.hosts.unlink()
        os.mkfifo(self.hosts)


def thread_count(process):
    return len(list(pathlib.Path(f"/proc/{process.pid}/task").iterdir()))
