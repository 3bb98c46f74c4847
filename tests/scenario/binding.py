"""The Python binding from this checkout, over the library that was built."""

import contextlib
import ctypes
import os
import pathlib
import socket
import sys
import threading

import pytest

import harness

# A plain build of the library lets these tests run against sanitized daemons.
LIBRARY = pathlib.Path(os.environ.get("ENQ_LIBRARY") or harness.program("proto/libenq/libenq.so"))
PACKAGE_FOLDER = harness.ROOT / "proto/python"
ENVIRONMENT = {**os.environ, "ENQ_LIBRARY": str(LIBRARY), "PYTHONPATH": str(PACKAGE_FOLDER)}


def import_enq():
    """Skips the module if this interpreter cannot load a library built with a sanitizer."""
    for runtime in ("__asan_init", "__tsan_init"):
        if runtime.encode() in LIBRARY.read_bytes() and not hasattr(ctypes.CDLL(None), runtime):
            pytest.skip("libenq is sanitized: put the sanitizer's runtime in LD_PRELOAD",
                        allow_module_level=True)
    os.environ["ENQ_LIBRARY"] = str(LIBRARY)
    sys.path.insert(0, str(PACKAGE_FOLDER))
    import enq
    return enq


def next_event(client, kind, **fields):
    """Skips events until one of this kind, with these fields, comes."""
    while event := client.next_event(harness.PATIENCE_S):
        if isinstance(event, kind) and all(getattr(event, k) == v for k, v in fields.items()):
            return event
    pytest.fail(f"no {kind.__name__} with {fields} came")


def wait_for_waiters(cluster, count):
    harness.wait_until(lambda: cluster.status()["waiters"] == count, f"{count} waiters")


class Relay:
    """A TCP relay to one server. Each direction stands still while its event is clear."""

    def __init__(self, cluster, server):
        self.address = cluster.address(100)
        self.requests, self.replies = threading.Event(), threading.Event()
        self._target = (server.address, harness.CLIENT_PORT)
        self._listener = socket.create_server((self.address, harness.CLIENT_PORT))
        self._sockets = []
        self.heal()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset_connections()
        self.heal()

    def cut(self):
        self.requests.clear()
        self.replies.clear()

    def heal(self):
        self.requests.set()
        self.replies.set()

    def reset_connections(self):
        """What was held back is lost."""
        while self._sockets:
            with self._sockets.pop() as end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(self._target)
                self._sockets += [near, far]
                for ends in ((near, far, self.requests), (far, near, self.replies)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    @staticmethod
    def _carry(source, sink, flowing):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and flowing.wait():
                sink.sendall(data)
        flowing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


def start_script(cluster, source, *arguments):
    """Runs Python source in the background, with `enq`, `sys` and the cluster's `hosts`."""
    program = [sys.executable, "-u", "-c", f"import enq, sys\nhosts = sys.argv[1]\n{source}",
               cluster.host_list, *arguments]
    return cluster.background(f"script{len(cluster.processes)}", program, env=ENVIRONMENT)


def run_script(cluster, source, *arguments):
    """Returns what it printed."""
    script = start_script(cluster, source, *arguments)
    assert script.wait() == 0, script.log()
    return script.log()


def client_fixture(enq):
    """The fixture `client`, of a lone server."""
    @pytest.fixture
    def client(cluster):
        cluster.start_store()
        with enq.Client(cluster.host_list, timeout=harness.PATIENCE_S) as opened:
            yield opened
    return client
