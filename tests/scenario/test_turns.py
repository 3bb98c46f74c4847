"""Requests that wait for turns still run once each, in order."""

import socket

import pytest

import harness
import raw_client as raw

CLIENTS, LOCKS = 30, 1000


@pytest.mark.parametrize("threads", [0, 2])
def test_heavy_pipelines_run_in_order_even_if_their_senders_leave(cluster, threads):
    primary, _, _ = cluster.start_pair({"enque/server/threadcount": threads, "enq/lease": "60s"})
    clients = [raw.RawClient(primary.address).greet() for _ in range(CLIENTS)]
    pipelines = []
    for number in range(CLIENTS):
        owner, keys = b"%d" % number, [b"%d-%d" % (number, key) for key in range(LOCKS)]
        take, give = raw.lock(owner, *keys), raw.lock(owner, *keys, unlock=True)
        pipelines.append([take, give, take, give, raw.lock(owner, keys[0])])
    for client, pipeline in zip(clients, pipelines):
        for slot, body in enumerate(pipeline):
            client.send(body, slot)
    for client in clients[::2]:
        client.socket.shutdown(socket.SHUT_WR)
    for client in clients[1::2]:
        replies = [client.receive() for _ in pipelines[0]]
        assert [(reply[1], reply.get(2, raw.OK)) for reply in replies] == [
            (request_id, raw.OK) for request_id in range(2, 7)]
    for client in clients[::2]:
        client.wait_closed()
    harness.wait_until(lambda: cluster.json("stats")["lifetime"]["enqueue_requests"] == 3 * CLIENTS)
    assert cluster.status()["locks"] == CLIENTS
