"""The gRPC service, through the stock library."""

import json
import time

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

import raw_client as raw
from grpc_client import (NOT_SERVING, SERVICE_CONFIG, SERVICE_UNKNOWN, SERVING, SETTINGS, Caller,
                         Code, RawCaller, acquiring, duration, lock, message, pb, refusal)
from harness import program, wait_until
from test_security import Secured

THREADS = pytest.mark.parametrize("threads", [0, 2])


def failure(code, call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    assert caught.value.code() == code, caught.value.details()
    return caught.value


def wait_for_waiters(cluster, count):
    wait_until(lambda: cluster.status()["waiters"] == count, f"{count} waiters")


@pytest.fixture
def caller(cluster):
    return Caller(cluster.start_store().address)


def test_locks_are_acquired_renewed_checked_and_released(cluster, caller):
    granted = caller.call("Acquire", acquiring("a", "1", "2", ttl=60, labels={"user": "Zoë"}))
    grant = granted.grant
    assert (grant.owner, granted.time_left.ToSeconds()) == ("a", 60)
    assert [(row["argument"], row["token"]) for row in cluster.locks()] == [
        ("1", grant.token), ("2", grant.token)]
    renewed = caller.renew(grant, ttl=900)
    assert (renewed.grant, renewed.time_left.ToSeconds()) == (grant, 900)
    assert caller.renew(grant, ttl=1).time_left.ToSeconds() > 600
    assert caller.holds(grant, "1") and not caller.holds(grant, "3")
    held, = caller.list(argument_prefix="2")
    assert (held.lock, held.owner, held.labels.user) == (lock("2"), "a", "Zoë")
    assert held.time_left.ToSeconds() > 600 and held.granted_at.seconds > 0

    assert [caller.release(grant), caller.release(grant)] == [2, 0]
    assert not caller.holds(grant, "1")
    failure(Code.NOT_FOUND, caller.renew, grant)

    brief = caller.acquire("b", "1", ttl=1)
    assert caller.acquire("c", "1", wait=20).token > brief.token > grant.token
    failure(Code.NOT_FOUND, caller.renew, brief)


def test_a_refusal_names_its_holder(cluster, caller):
    grant = caller.acquire("jörg", "47%", labels={"user": "u", "host": "h"})
    error = failure(Code.ABORTED, caller.acquire, "b", "1", "47%")
    assert error.details() == "another owner is in the way: jörg of user u on h holds ORDER 47%"
    why = refusal(error)
    assert (why.reason, why.lock_index) == ("foreign_lock", 1)
    assert (why.holder.owner, why.holder.token) == ("jörg", grant.token)
    details = raw.parse(dict(error.trailing_metadata())["grpc-status-details-bin"])
    assert (details[1], details[2].decode()) == (Code.ABORTED.value[0], error.details())
    assert raw.parse(details[3]) == {1: b"type.googleapis.com/enq.v1.Refusal",
                                     2: why.SerializeToString()}

    # The longest that there is must fit the 8 KiB of trailers that the libraries take.
    longest = lock("😀" * 150, name="😀" * 30)
    labels = {field.name: "😀" * 32 for field in pb.Labels.DESCRIPTOR.fields}
    caller.acquire("😀" * 16, longest, labels=labels)
    error = failure(Code.ABORTED, caller.acquire, "b", longest)
    assert error.details().endswith("😀") and refusal(error).holder.lock == longest

    native = raw.RawClient(cluster.hosts[0]).greet()
    assert native.call(raw.lock(b"\xff\x00", b"1")) == raw.OK
    error = failure(Code.ABORTED, caller.acquire, "b", lock("1", name="RAW"))
    assert refusal(error).holder.owner == caller.list(name="RAW")[0].owner == r"\xff\u0000"


def test_every_mode_and_wildcards_only_on_request(caller):
    shared = lock("s", mode=pb.SHARED)
    caller.acquire("a", shared)
    caller.acquire("b", shared)
    failure(Code.ABORTED, caller.acquire, "c", lock("s", check_only=True))
    assert not caller.call("Acquire", acquiring("c", lock("t", check_only=True))).HasField("grant")
    assert caller.list(owner="c") == []

    caller.acquire("d", lock("x", mode=pb.STRICTLY_EXCLUSIVE))
    error = failure(Code.ABORTED, caller.acquire, "c", lock("x", mode=pb.SHARED))
    assert refusal(error).holder.lock.mode == pb.STRICTLY_EXCLUSIVE

    optimistic = [caller.acquire(owner, lock("o", mode=pb.OPTIMISTIC)) for owner in "ef"]
    promoted = caller.acquire("e", lock("o", mode=pb.PROMOTE))
    assert caller.acquire("e", lock("o", mode=pb.PROMOTE)).token == promoted.token
    failure(Code.NOT_FOUND, caller.renew, optimistic[1])
    failure(Code.FAILED_PRECONDITION, caller.acquire, "c", lock("o", mode=pb.PROMOTE))

    caller.acquire("g", "4*")
    caller.acquire("h", "41")
    generic = lock("5?*", wildcard="*")
    grant = caller.acquire("i", generic)
    assert caller.holds(grant, generic) and not caller.holds(grant, "5?*")
    caller.acquire("j", "511")
    shown = refusal(failure(Code.ABORTED, caller.acquire, "j", "5?1")).holder.lock
    assert shown.argument == "5?" + shown.wildcard and shown.wildcard not in ("", "?")
    assert caller.holds(grant, shown)


def test_a_late_copy_of_a_call_does_no_harm(cluster, caller):
    first = caller.acquire("a", "1")
    again = caller.acquire("a", "1")
    assert again.token == first.token and again.serial > first.serial
    assert refusal(failure(Code.FAILED_PRECONDITION, caller.release, first)).reason == "refused"
    assert caller.renew(first).grant == again
    assert caller.release(again) == 1

    later = caller.acquire("a", "1")
    failure(Code.FAILED_PRECONDITION, caller.release, again)
    failure(Code.NOT_FOUND, caller.renew, again)
    assert caller.holds(later, "1")

    copies = [Caller(cluster.hosts[0]).start_waiting("b", lock("1", mode=pb.STRICTLY_EXCLUSIVE))
              for _ in range(2)]
    wait_for_waiters(cluster, 2)
    caller.release(later)
    grants = [copy.result().grant for copy in copies]
    assert grants[0].token == grants[1].token
    assert caller.release(max(grants, key=lambda grant: grant.serial)) == 1


def test_other_kinds_of_owner_are_out_of_reach(cluster, caller):
    cluster.ctl("lock", "ORDER", "1", "--owner", "detached", "--scope", "1")
    native = raw.RawClient(cluster.hosts[0]).greet()
    dialog_lock = raw.field(3, raw.field(1, b"ORDER") + raw.field(2, b"2") + raw.field(4, 1))
    assert native.call(raw.field(5, raw.field(1, b"session") + dialog_lock)) == raw.OK
    for owner in "detached", "session":
        grant = pb.Grant(owner=owner, token=1, serial=2**63)
        failure(Code.FAILED_PRECONDITION, caller.release, grant)
        failure(Code.FAILED_PRECONDITION, caller.renew, grant)
        failure(Code.FAILED_PRECONDITION, caller.acquire, owner, "3")
    assert [(held.owner, held.HasField("time_left")) for held in caller.list(page_size=1)] == [
        ("detached", False), ("session", False)]


@THREADS
def test_a_wait_ends_with_its_call(cluster, threads):
    address = cluster.start_store({"enque/server/threadcount": threads}).address
    caller, leaving = Caller(address), Caller(address)
    grant = caller.acquire("a", "1")
    cancelled, left = caller.start_waiting("b", "1"), leaving.start_waiting("c", "1")
    wait_for_waiters(cluster, 2)
    cancelled.cancel()
    wait_for_waiters(cluster, 1)
    leaving.channel.close()
    wait_for_waiters(cluster, 0)
    assert left.exception().code() == Code.CANCELLED
    failure(Code.DEADLINE_EXCEEDED, caller.call, "Acquire", acquiring("d", "1", wait=600), 0.1)
    failure(Code.ABORTED, caller.acquire, "e", "1", wait=0.01)

    caller.acquire("f", "2")
    waiting = caller.start_waiting("f", "1")
    wait_for_waiters(cluster, 1)
    error = failure(Code.ABORTED, caller.acquire, "a", "2", wait=600)
    assert (refusal(error).reason, sorted(refusal(error).cycle)) == ("deadlock", ["a", "f"])
    caller.release(grant)
    assert waiting.result().grant.token > grant.token
    assert {held.owner for held in caller.list()} == {"f"}


def test_bad_input_gets_a_status_that_names_the_cause(cluster, caller):
    def with_bytes(owner=b"a", name=b"N", argument=b"1"):
        return (raw.field(1, owner) + raw.field(2, raw.field(1, name) + raw.field(2, argument)) +
                raw.field(3, raw.field(1, 60)))

    whole = pb.Grant(owner="a", token=1, serial=1)
    for method, request, cause in [
        ("Acquire", acquiring("", "1"), "owner is required"),
        ("Acquire", acquiring("a" * 65, "1"), "longer than 64 bytes"),
        ("Acquire", acquiring("a"), "names no lock"),
        ("Acquire", acquiring("a", "1", ttl=0), "ttl is required"),
        ("Acquire", acquiring("a", "1", ttl=0.5), "between a second and a week"),
        ("Acquire", acquiring("a", "1", ttl=2**32 / 1000 + 60), "between a second and a week"),
        ("Acquire", acquiring("a", "1", wait=-1), "negative"),
        ("Acquire", acquiring("a", "1", wait=2**62), "longer than 24 hours"),
        ("Acquire", acquiring("a", lock("1", mode=5)), "mode"),
        ("Acquire", acquiring("a", lock("1", name="")), "name"),
        ("Acquire", acquiring("a", "1" * 151), "150"),
        ("Acquire", acquiring("a", "1\uffff"), "U+FFFF"),
        ("Acquire", acquiring("a", lock("1\uffff", wildcard="?")), "U+FFFF"),
        ("Acquire", acquiring("a", lock("1", wildcard="??")), "single character"),
        ("Acquire", acquiring("a", "1", labels={"user": "a\0b"}), "label"),
        ("Acquire", with_bytes(owner=b"a\0b"), "NUL"),
        ("Acquire", with_bytes(name=b"N\0M"), "NUL"),
        ("Acquire", with_bytes(argument=b"1\0002"), "NUL"),
        ("Acquire", with_bytes(argument=b"\xff"), "UTF-8"),
        ("Acquire", b"\x0a\x7f", "not a request"),
        ("Renew", pb.RenewRequest(ttl=duration(5)), "grant is missing"),
        ("Renew", pb.RenewRequest(grant=whole), "ttl is required"),
        ("Release", pb.ReleaseRequest(grant={"owner": "a", "token": 1}), "grant is missing"),
        ("Check", pb.CheckRequest(token=1), "names no lock"),
        ("Check", pb.CheckRequest(lock=lock("1")), "token is required"),
        ("List", pb.ListRequest(page_token="x"), "page token"),
        ("List", pb.ListRequest(page_token="9" * 30), "page token"),
    ]:
        assert cause in failure(Code.INVALID_ARGUMENT, caller.call, method, request).details()
    assert cluster.locks() == []

    most = [f"{number:03}" + "😀" * 147 for number in range(1000)]
    assert "1000" in failure(Code.RESOURCE_EXHAUSTED, caller.acquire, "a", *most, "1").details()
    assert "2 MiB" in failure(Code.RESOURCE_EXHAUSTED, caller.acquire, "a", *most * 4).details()
    caller.acquire("a", *most)
    assert sorted(held.lock.argument for held in caller.list()) == most


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_describes_every_service(caller, version):
    listed, = caller.reflect(version, {"list_services": ""})
    names = [service.name for service in listed.list_services_response.service]
    assert {"enq.v1.Locks", "grpc.health.v1.Health"} < set(names)
    pool = descriptor_pool.DescriptorPool()
    for response in caller.reflect(version, *({"file_containing_symbol": name} for name in names)):
        for packed in reversed(response.file_descriptor_response.file_descriptor_proto):
            pool.Add(descriptor_pb2.FileDescriptorProto.FromString(packed))
    assert all(pool.FindServiceByName(name).methods for name in names)
    owner = pool.FindMessageTypeByName("enq.v1.Grant").fields_by_name["owner"]
    assert owner.type == owner.TYPE_STRING

    method, file, unknown = caller.reflect(
        version, {"file_containing_symbol": "enq.v1.Locks.Acquire"},
        {"file_by_filename": "lock_service.proto"}, {"file_containing_symbol": "enq.v1.Locksmith"})
    assert method.file_descriptor_response.file_descriptor_proto
    assert method.file_descriptor_response == file.file_descriptor_response
    assert unknown.error_response.error_code == Code.NOT_FOUND.value[0]


@THREADS
def test_only_a_server_that_serves_is_healthy_and_answers(cluster, threads):
    primary, standby, replica = cluster.start_pair({"enque/server/threadcount": threads})
    first, second = Caller(primary.address), Caller(standby.address)
    assert [first.health(), first.health("enq.v1.Locks"), second.health()] == [
        SERVING, SERVING, NOT_SERVING]
    failure(Code.NOT_FOUND, first.health, "other")
    assert next(first.watch("other")) == SERVICE_UNKNOWN
    grant = first.acquire("a", "1")
    for call in (lambda: second.acquire("b", "2"), lambda: second.renew(grant), second.list,
                 lambda: second.release(grant), lambda: second.holds(grant, "1")):
        failure(Code.UNAVAILABLE, call)

    watches = Caller(primary.address).watch(), second.watch()
    assert [next(watch) for watch in watches] == [SERVING, NOT_SERVING]
    waiting = first.start_waiting("b", "1")
    wait_for_waiters(cluster, 1)
    cluster.ctl("switchover")
    assert waiting.exception().code() == Code.UNAVAILABLE
    assert [next(watch) for watch in watches] == [NOT_SERVING, SERVING]
    assert second.renew(grant).grant == grant

    # Without its second copy, a server cannot know that it has not been replaced.
    replica.freeze()
    calls = [second.method("Renew").future(pb.RenewRequest(grant=grant, ttl=duration(60))),
             second.method("Check").future(pb.CheckRequest(lock=lock("1"), token=grant.token)),
             second.method("Acquire").future(acquiring("c", "1"))]
    assert [call.exception().code() for call in calls] == [Code.UNAVAILABLE] * 3
    assert next(watches[1]) == NOT_SERVING
    replica.thaw()


def test_a_server_whose_replies_are_held_is_not_healthy(cluster):
    primary, _, replica = cluster.start_pair({"enq/failover_timeout": "60s"})
    caller = Caller(primary.address)
    watch = caller.watch()
    assert next(watch) == SERVING
    replica.freeze()
    held = caller.method("Acquire").future(acquiring("a", "1"))
    wait_until(lambda: caller.health() == NOT_SERVING, "the stall")
    assert cluster.status()["stalled"] and next(watch) == NOT_SERVING
    replica.thaw()
    assert held.result().grant.token and next(watch) == caller.health() == SERVING


def test_the_service_configuration_hides_a_switchover_and_a_crash(cluster):
    _, standby, _ = cluster.start_pair()
    caller = Caller(*cluster.hosts, service_config=SERVICE_CONFIG)
    grant = caller.acquire("a", "1")
    waiting = caller.start_waiting("b", "1")
    wait_for_waiters(cluster, 1)
    cluster.ctl("switchover")
    assert caller.renew(grant).grant == grant
    assert cluster.wait_serving(standbys=1) is standby
    standby.kill()
    assert caller.release(grant) == 1
    assert waiting.result().grant.token > grant.token


def test_a_repeated_acquire_waits_for_the_backup_file_too(cluster):
    delay = cluster.folder / "sync-delay-ms"
    cluster.server(), cluster.server()
    cluster.replicator(wrapper=["env", f"LD_PRELOAD={program('tests/scenario/libslow_sync.so')}",
                                f"ENQ_SLOW_SYNC={delay}", "ASAN_OPTIONS=verify_asan_link_order=0"])
    caller = Caller(cluster.wait_serving().address)
    first = caller.acquire("a", "1", ttl=600)
    delay.write_text("200")
    began = time.monotonic()
    assert caller.acquire("a", "1", ttl=1).serial > first.serial  # Nothing else has changed.
    assert time.monotonic() - began >= 0.2
    delay.unlink()


def test_a_large_owner_meets_its_quota_and_is_released_at_once(cluster):
    server = cluster.start_store({"enque/table_size": "4MB"})
    caller, grants = Caller(server.address), []

    def fill():
        for page in range(100):
            grants.append(caller.acquire("a", *(f"{page}.{number}" for number in range(1000))))

    assert refusal(failure(Code.RESOURCE_EXHAUSTED, fill)).reason == "quota_exceeded"
    server.wait_for_log(r"overflow: .* owner 'a' .*127\.")
    failure(Code.ABORTED, caller.acquire, "b", lock("???9", wildcard="?"))
    assert caller.release(grants[-1]) == 1000 * len(grants) > 10_000
    assert caller.acquire("a", lock("???9", wildcard="?")).token > grants[-1].token
    assert len(caller.list()) == 1


def test_the_operator_tells_the_waiters_of_two_connections_apart(cluster, caller):
    grant = caller.acquire("a", "1")
    trace = cluster.background("trace", cluster.ctl_command("--json", "trace"))
    trace.wait_for_log("tracing")
    shared = lock("1", mode=pb.SHARED)
    calls = [Caller(cluster.hosts[0]).start_waiting(owner, shared) for owner in "bc"]
    wait_for_waiters(cluster, 2)
    caller.release(grant)
    tokens = {call.result().grant.owner: call.result().grant.token for call in calls}

    def traced():
        events = [json.loads(line) for line in trace.log().splitlines() if line.endswith("}")]
        return {event["owner"]: event["token"] for event in events if event.get("token")}

    wait_until(lambda: traced() == tokens, "both grants in the trace")


@THREADS
def test_a_server_greets_late_until_it_serves(cluster, threads):
    _, standby, _ = cluster.start_pair({"enque/server/threadcount": threads})
    start = time.monotonic()
    idle = RawCaller(standby.address)
    assert next(idle.frames())[0] == SETTINGS
    assert time.monotonic() - start > 0.7, "a library without health checks would call it"
    assert idle.call("List", message(pb.ListRequest()))[0] == Code.UNAVAILABLE


def test_a_quarantine_says_how_long_to_wait(cluster):
    primary, standby, replica = cluster.start_pair()
    cluster.ctl("lock", "ORDER", "1", "--owner", "job")
    for daemon in replica, standby, primary:
        daemon.kill()
    for daemon in primary, replica:
        daemon.start()
    wait_until(lambda: cluster.status().get("loss"), "the loss")
    cluster.ctl("recover", "--accept-loss", "--vouch-for", standby.address)
    caller = Caller(cluster.wait_serving().address)
    error = failure(Code.UNAVAILABLE, caller.acquire, "a", "2")
    pushback_ms = int(dict(error.trailing_metadata())["grpc-retry-pushback-ms"])
    assert refusal(error).reason == "quarantined"
    assert 0 < pushback_ms == refusal(error).retry_after.ToMilliseconds()
    assert caller.health() == SERVING and len(caller.list()) == 1


@THREADS
def test_an_owner_belongs_to_its_certificate(cluster, threads):
    secured = Secured(cluster).start({"enque/server/threadcount": threads})
    one, two, operator = (Caller(secured.primary.address, certificate=secured.root / folder)
                          for folder in ("clients/one", "clients/two", "operators/admin"))
    grant = one.acquire("a", "1")
    failure(Code.PERMISSION_DENIED, two.acquire, "a", "2")
    failure(Code.PERMISSION_DENIED, two.renew, grant)
    failure(Code.PERMISSION_DENIED, two.release, grant)
    assert two.holds(grant, "1")
    failure(Code.UNAVAILABLE, Caller(secured.primary.address).list)
    assert operator.release(grant) == 1
