#!/usr/bin/python3
"""Measures clusters on hosts in namespaces. Needs root; ENQ_BUILD names a release build."""

import argparse
import collections
import contextlib
import pathlib
import statistics
import sys
import tempfile

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "scenario"))

import network  # noqa: E402
import reboots  # noqa: E402
import rounds  # noqa: E402
from lab import EtcdLab, Lab, PairLab, TwoHostsLab  # noqa: E402
from load import Load  # noqa: E402

LOCKS = 100000
SHAPES = [(1, 1), (64, 1), (16, 64)]


@contextlib.contextmanager
def running(kind: type[Lab]):
    with tempfile.TemporaryDirectory() as folder:
        lab = kind(pathlib.Path(folder))
        try:
            lab.start()
            lab.ctl("bench", "--fill", str(LOCKS))
            lab.settle()
            yield lab
        finally:
            if problems := lab.close():
                sys.exit("\n".join(problems))


def measure_gaps(options: argparse.Namespace) -> None:
    with running(EtcdLab) as lab, contextlib.redirect_stdout(sys.stderr):
        load = Load(lab, rate=2000)
        # The host stays away until the replica has settled where it belongs.
        played = [rounds.play(lab, fault, role, options.hit_leader, down_s=2)
                  for _ in range(options.runs) for role in options.roles for fault in rounds.FAULTS]
        print(load.finish())
    gaps_ms = collections.defaultdict(list)
    for each in played:
        gaps_ms[each.role, each.fault].append(load.longest_gap_ms(each.start_ms, each.repaired_ms))
    print("| Lost host | Fault | Gaps, ms |\n|---|---|---|")
    for (role, fault), gaps in gaps_ms.items():
        print(f"| {role} | {fault} | {', '.join(f'{gap:.0f}' for gap in sorted(gaps))} |")


def measure_reboots(options: argparse.Namespace) -> None:
    print("| Cluster | Rebooted host | Stops | Longest gap of each reboot, ms |\n|---|---|---|---|")
    for name, kind in ("pair", TwoHostsLab), ("etcd", EtcdLab):
        with running(kind) as lab, contextlib.redirect_stdout(sys.stderr):
            load = Load(lab, rate=2000)
            played = [reboots.play(lab, address, order, down_s=2) for _ in range(options.runs)
                      for order in options.orders for address in reboots.each_host_twice(lab)]
            print(load.finish())
        gaps_ms = collections.defaultdict(list)
        for each in played:
            gaps_ms[each.role, each.order].append(load.longest_gap_ms(each.start_ms, each.end_ms))
        for (role, order), gaps in sorted(gaps_ms.items()):
            shown = ", ".join(f"{gap:.0f}" if gap else "<20" for gap in sorted(gaps))
            print(f"| {name} | {role} | {order} | {shown} |")


def measure_throughput(options: argparse.Namespace) -> None:
    print("| Connections x depth | Pair | With etcd | Ratio |\n|---|---|---|---|")
    with running(PairLab) as pair, running(EtcdLab) as trio:
        for connections, depth in SHAPES:
            bench = ["bench", "--held", "0",
                     "--connections", str(connections), "--depth", str(depth),
                     "--seconds", "1"]
            rates = [[lab.json(*bench)["ops_per_second"] for lab in (pair, trio)]
                     for _ in range(options.runs)]
            plain, spared = map(statistics.median, zip(*rates))
            print(f"| {connections} x {depth} | {plain:,.0f} | {spared:,.0f} "
                  f"| {spared / plain:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    measures = {"gaps": measure_gaps, "reboots": measure_reboots, "throughput": measure_throughput}
    parser.add_argument("what", choices=measures)
    parser.add_argument("--orders", nargs="+", choices=reboots.ORDERS, default=reboots.ORDERS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--roles", nargs="+", choices=rounds.ROLES, default=rounds.ROLES)
    parser.add_argument("--hit-leader", action="store_true", help="etcd's leader is on that host")
    options = parser.parse_args()
    if reason := network.why_unavailable():
        sys.exit(reason)
    measures[options.what](options)


if __name__ == "__main__":
    main()
