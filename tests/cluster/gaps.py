"""Splits the longest gap that clients saw between enq and Pacemaker, by Pacemaker's log.

enq's share is the time in the server's stop action, and all the time after Pacemaker's last word:
its call to start the server, or its report that a node is fenced. Pacemaker's is the rest, which is
noticing the fault, fencing, scheduling and moving the address.
"""

import datetime
import re

LAST_WORD = r"executing - rsc:enq-server action:start|notice: Peer \w+ was terminated .*: OK"
STOP = r"enq-server stop \(call .*execution time ([\d.]+)(m?)s"


def moments(log, pattern):
    """The Unix time in ms of each line that matches, with the match."""
    year = datetime.date.today().year
    for line in log.splitlines():
        if match := re.search(pattern, line):
            stamp = datetime.datetime.strptime(f"{year} {line[:19]}", "%Y %b %d %H:%M:%S.%f")
            yield stamp.timestamp() * 1000, match


def our_share_ms(log, begin_ms, end_ms):
    last_word = max([begin_ms] + [at for at, _ in moments(log, LAST_WORD) if at <= end_ms])
    share = end_ms - last_word
    for ended, match in moments(log, STOP):
        began = ended - float(match[1]) * (1 if match[2] else 1000)
        share += max(0, min(ended, last_word) - max(began, begin_ms))
    return share


def row(scenario, cluster, verdict):
    log = cluster.pacemaker_log()
    begin_ms, end_ms = (verdict["longest_gap"][key] for key in ("start_unix_ms", "end_unix_ms"))
    ours = our_share_ms(log, begin_ms, end_ms)
    return (f"| {scenario} | {len(cluster.nodes)} | {verdict['acknowledged']:,} "
            f"| {end_ms - begin_ms:,.0f} | {ours:,.0f} | {end_ms - begin_ms - ours:,.0f} |")


HEADING = ["| Scenario | Nodes | Operations checked | Gap, ms | enq | Pacemaker |",
           "|---|---|---|---|---|---|"]
