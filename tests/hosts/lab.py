"""Clusters on three hosts in network namespaces, set up as an operator would, with TLS."""

from etcd_members import Etcd
from harness import Cluster, program, run, wait_until
from network import PREFIX, Network

HOST_COUNT = 3
RECOVERY_PATIENCE_S = 90


class Lab(Cluster):
    """A daemon's enq/hostname is its host's address. Clients run on the hub."""

    server_count = HOST_COUNT

    def __init__(self, folder):
        super().__init__(folder)
        self.network = None
        self.prefix = PREFIX
        self.use_hosts(self.server_count)
        self.residents = {self.address(number + 1): [] for number in range(HOST_COUNT)}
        self.ctl_arguments = [f"enq/tls/dir={folder}/setup/operators/admin"]

    def start(self):
        self.network = Network(HOST_COUNT)
        run([program("enqctl"), "setup", "--dir", self.folder / "setup", *self.residents])
        self.populate()
        self.settle()

    def populate(self):
        raise NotImplementedError

    def enter(self, address):
        return self.network.hosts.get(address, self.network.hub).enter

    def place(self, make_daemon, address):
        settings = {"enq/hostname": address, "enq/tls/dir": self.folder / "setup/hosts" / address}
        self.residents[address].append(make_daemon(settings, wrapper=self.enter(address)))

    def ctl_command(self, *arguments, host=None):
        return [*self.network.hub.enter, *super().ctl_command(*arguments, host=host)]

    def is_ready_for_a_fault(self, status):
        return status["failover_safe"]

    def settle(self):
        """Returns the status, once both copies are proven equal and a failover would work."""
        def settled():
            status = self.status()
            return (self.is_ready_for_a_fault(status) and self.verifies()
                    and self.status()["epoch"] == status["epoch"] and status)

        return wait_until(settled, "the cluster to settle", RECOVERY_PATIENCE_S)

    def verifies(self):
        outcome = self.json("--timeout", "2", "verify", expect=None)
        assert outcome.get("equal", True), f"the copies differ: {outcome}"
        return outcome.get("equal", False)

    def grants(self, timeout_s):
        """Whether a lock can be taken and given back."""
        return self.ctl("--timeout", timeout_s, "run", "PROBE", "", "--mode", "S", "--", "true",
                        expect=None).returncode == 0

    def crash(self, address):
        """Loss of power: the other hosts do not even get a reset."""
        self.network.isolate(address)
        for process in self.residents[address]:
            process.kill()

    def freeze(self, address):
        for process in self.residents[address]:
            if process.running:
                process.freeze()

    def cut_off(self, address):
        self.network.isolate(address)

    def repair(self, *killed):
        """Ends every partition and freeze, and starts what was killed. Nothing else may be down."""
        self.network.heal()
        for process in (process for host in self.residents.values() for process in host):
            if process in killed:
                process.start()
            assert process.running, f"{process} has exited by itself"
            process.thaw()

    def close(self):
        if self.network:
            self.network.heal()
        problems = super().close()
        if self.network:
            self.network.close()
        return problems


class PairLab(Lab):
    """A server, a standby and a replicator, each on a host of its own."""

    server_count = 2

    def populate(self):
        *server_hosts, replicator_host = self.residents
        for address in server_hosts:
            self.place(self.server, address)
        self.place(self.replicator, replicator_host)


class FullHostsLab(Lab):
    """A server and a replicator on each host."""

    def populate(self):
        for address in self.hosts:
            self.place(self.server, address)
            self.place(self.replicator, address)

    def is_ready_for_a_fault(self, status):
        count = len(self.hosts)
        return (status["failover_safe"] and status["standbys"] == count - 1
                and [each["phase"] for each in status["replicators"]] == ["in_sync"] * count
                and replica_host(status) != status["host"])


class TwoHostsLab(FullHostsLab):
    """The pair of docs/install.md."""

    server_count = 2


class EtcdLab(FullHostsLab):
    """Three hosts, each with an etcd member too."""

    etcd = None

    def populate(self):
        self.etcd = Etcd(self, self.hosts, self.enter)
        self.settings.update(self.etcd.settings)
        self.etcd.wait_healthy()
        for address in self.hosts:
            self.residents[address].append(self.etcd.members[address])
        super().populate()

    def close(self):
        if self.etcd:
            self.etcd.kill()  # A member that stops cleanly waits for the others.
        return super().close()


def replica_host(status):
    return next(replicator["host"] for replicator in status["replicators"]
                if replicator["role"] == "replica")
