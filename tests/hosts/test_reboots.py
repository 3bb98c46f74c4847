"""Each host reboots in turn, under load, and nobody has to move anything."""

import itertools

import pytest

import reboots
from load import Load


@pytest.mark.parametrize("deployment", ["two_hosts", "trio"])
def test_each_host_reboots_in_turn(deployment, request):
    lab = request.getfixturevalue(deployment)
    lab.ctl("bench", "--fill", "2000", "--owner", "lasting")
    held = lab.locks("--owner", "lasting")
    assert held
    load = Load(lab)
    played = [reboots.play(lab, address, order, down_s=0) for address, order
              in zip(reboots.each_host_twice(lab), itertools.cycle(reboots.ORDERS))]
    assert {"primary", "replica"} <= {each.role for each in played}
    print(load.finish())
    assert lab.locks("--owner", "lasting") == held


@pytest.mark.parametrize("order", reboots.ORDERS)
def test_a_host_with_both_copies_hands_both_over(two_hosts, order):
    load = Load(two_hosts)
    home = two_hosts.settle()["host"]
    two_hosts.ctl("replica", "adopt")
    assert two_hosts.status()["shared_host"] == home
    reboots.shut_down(two_hosts, home, order)
    assert two_hosts.grants(timeout_s=10)
    two_hosts.repair(*two_hosts.residents[home])
    assert two_hosts.settle()["host"] != home
    load.finish()
