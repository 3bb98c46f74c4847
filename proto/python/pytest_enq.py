"""Fixtures for testing code that uses enq, against a real server that is thrown away afterwards.

pytest loads this by itself once the package is installed. It is no part of the package `enq`, so
that other projects' tests still run on a machine where libenq is missing.
"""

import os
import pathlib
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    import enq

_PATIENCE_S = 30
_PORTS_TRIED = 5


def _find_server() -> str:
    wanted = os.environ.get("ENQ_SERVER") or "enqserver"
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/usr/local/sbin"])
    if found := shutil.which(wanted, path=path):
        return found
    raise FileNotFoundError(f"{wanted} is not found. Install it, or set ENQ_SERVER to its path.")


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class EnqServer:
    """A lone server on loopback, with its files in `folder`. Give `hosts` to your clients."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        self._log = folder / "server.log"
        for tries_left in reversed(range(_PORTS_TRIED)):
            self._port = _free_port()
            self.hosts = f"127.0.0.1:{self._port}"
            try:
                self.start()
                return
            except ChildProcessError:  # Another program may have taken the port meanwhile.
                if not tries_left:
                    raise

    def start(self) -> None:
        """Starts it again after stop(), with its locks and sessions. Returns once it serves."""
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [_find_server(), "enq/listen=127.0.0.1", f"enq/serverport={self._port}",
                 f"enq/state_dir={self.folder / 'state'}"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        deadline = time.monotonic() + _PATIENCE_S
        while "serving in epoch" not in self._log.read_text(errors="replace"):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise ChildProcessError(f"enqserver does not serve:\n{self._log.read_text()}")
            time.sleep(0.005)

    def stop(self) -> None:
        """Kills it, as a crash would."""
        self._process.kill()
        self._process.wait()


@pytest.fixture
def enq_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[EnqServer]:
    """An enq server with an empty table, for this test alone."""
    server = EnqServer(tmp_path_factory.mktemp("enq"))
    yield server
    server.stop()


@pytest.fixture
def enq_client(enq_server: EnqServer) -> Iterator["enq.Client"]:
    """A client of enq_server."""
    import enq
    with enq.Client(enq_server.hosts) as client:
        yield client
