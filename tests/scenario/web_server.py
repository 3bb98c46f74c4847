"""Debian's gunicorn, on an address of a test's cluster."""

import http.client
import os
import pathlib
import re
import signal

import binding
import harness

PORT = 8000


class Gunicorn:
    """`command` is its command line, but for the address. It returns once `workers` are ready."""

    def __init__(self, cluster, number, command, workers, folder, **environment):
        self.address, self._count = cluster.address(number), workers
        hook = cluster.folder / "gunicorn.conf.py"
        hook.write_text("def post_worker_init(worker): worker.log.info('ready: %d.', worker.pid)")
        self.process = cluster.background(
            f"gunicorn{number}", [*command, "--bind", f"{self.address}:{PORT}", "--config", hook],
            cwd=folder, env={**binding.ENVIRONMENT, "ENQ_HOSTS": cluster.host_list,
                             "PYTHONDONTWRITEBYTECODE": "1", **environment})
        self._wait_for_workers(other_than=set())

    def workers(self):
        pid = self.process.pid
        return set(pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split())

    def _wait_for_workers(self, other_than):
        def are_ready():
            assert self.process.running, self.process.log()
            ready = set(re.findall(r"ready: (\d+)\.", self.process.log())) - other_than
            return len(workers := self.workers()) == self._count and workers <= ready

        harness.wait_until(are_ready, "gunicorn's workers")

    def kill_workers(self):
        old = self.workers()
        for pid in old:
            os.kill(int(pid), signal.SIGKILL)
        self._wait_for_workers(other_than=old)

    def reload(self):
        old = self.workers()
        self.process.signal(signal.SIGHUP)
        self._wait_for_workers(other_than=old)

    def request(self, method, path, body=None, headers=()):
        """Returns the response, with its `text`."""
        connection = http.client.HTTPConnection(self.address, PORT, timeout=harness.PATIENCE_S)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()
