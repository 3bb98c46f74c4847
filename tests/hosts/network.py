"""Network namespaces on one bridge, with no route out. They end with the process that made them."""

import os
import shutil

from harness import run, spawn, wait_until

PREFIX = "10.88.0"
HUB_ADDRESS = f"{PREFIX}.254"

# Packets are dropped on the bridge, so that no sender learns of it from its own kernel.
RULES = """
table bridge lab {
    set blocked { type ipv4_addr . ipv4_addr; }
    chain from_hosts { type filter hook prerouting priority 0; ip saddr . ip daddr @blocked drop; }
    chain from_hub { type filter hook output priority 0; ip saddr . ip daddr @blocked drop; }
}
"""


def why_unavailable():
    if missing := [tool for tool in ("ip", "nft", "nsenter", "unshare") if not shutil.which(tool)]:
        return f"{', '.join(missing)} not installed"
    if os.geteuid() != 0 or run(["unshare", "--net", "true"], expect=None).returncode:
        return "network namespaces need root"
    return None


class Namespace:
    def __init__(self):
        self.holder = spawn(["unshare", "--net", "sleep", "infinity"])
        path = f"/proc/{self.holder.pid}/ns/net"
        wait_until(lambda: os.readlink(path) != os.readlink("/proc/self/ns/net"), "a namespace")
        self.enter = ["nsenter", f"--net={path}"]

    def ip(self, *commands):
        run([*self.enter, "ip", "-batch", "-"], input="\n".join(["link set lo up", *commands, ""]))

    def close(self):
        self.holder.kill()
        self.holder.wait()


class Network:
    """The hub has the bridge and the clients. `hosts` maps an address to its namespace."""

    def __init__(self, host_count):
        self.hub = Namespace()
        self.hosts = {f"{PREFIX}.{number + 1}": Namespace() for number in range(host_count)}
        # Without an address of its own, a bridge changes it as ports are added.
        self.hub.ip("link add lab address 02:00:00:00:00:fe type bridge",
                    f"address add {HUB_ADDRESS}/24 dev lab", "link set lab up")
        for number, (address, host) in enumerate(self.hosts.items()):
            self.hub.ip(f"link add port{number} type veth peer name eth0 netns {host.holder.pid}",
                        f"link set port{number} master lab up")
            host.ip(f"address add {address}/24 dev eth0", "link set eth0 up")
        self._nft(RULES)

    def _nft(self, script):
        run([*self.hub.enter, "nft", "-f", "-"], input=script)

    def block(self, *directions):
        """Drops the packets of each (source, destination), from one moment on."""
        elements = ", ".join(f"{source} . {destination}" for source, destination in directions)
        self._nft(f"add element bridge lab blocked {{ {elements} }}\n")

    def isolate(self, address):
        others = [other for other in [*self.hosts, HUB_ADDRESS] if other != address]
        self.block(*((address, other) for other in others), *((other, address) for other in others))

    def heal(self):
        self._nft("flush set bridge lab blocked\n")

    def close(self):
        for namespace in [self.hub, *self.hosts.values()]:
            namespace.close()
