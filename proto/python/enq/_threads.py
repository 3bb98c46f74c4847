"""How threads and greenlets wait.

A thread waits inside libenq. A greenlet must not, so it sleeps in gevent's hub, and one listener
thread waits inside libenq for all of them. The listener also watches for doubt, and runs only while
it has one of these jobs. Heartbeats stay with libenq's own thread, whatever the greenlets do.
"""

import _thread
import contextlib
import functools
import sys
from collections.abc import Hashable
from typing import Any

from . import _native as native
from ._handle import SLICE_MS, Action, Handle
from ._native import lib
from .errors import Invalid


def _gevent_hub() -> Any:
    """This thread's hub, if it has one. Without one, no other greenlet can be waiting to run."""
    hubs = sys.modules.get("gevent.hub")
    return hubs._get_hub() if hubs else None


def _start_real_thread(action: Action) -> None:
    monkey = sys.modules.get("gevent.monkey")
    start = monkey.get_original("_thread", "start_new_thread") if monkey else None
    (start or _thread.start_new_thread)(action, ())


class ThreadHandle(Handle):
    _collecting = native.waiting

    def __init__(self, options: native.Options) -> None:
        self._vacancy = [True]  # Whoever pops it starts the listener.
        super().__init__(options)

    def _prepare(self) -> bool:
        hub = _gevent_hub()
        return hub is None or hub is self.actor()

    async def _sleep(self, key: int, timeout: float | None) -> None:
        woken = sys.modules["gevent.event"].Event()
        self._sleepers[key] = functools.partial(_gevent_hub().loop.run_callback_threadsafe,
                                                woken.set)
        try:
            with self as pointer:
                lib.enq_announce(pointer, max(key, 0))
            self._attend()
            # The timer tells the hub that something is to come. After a fork, the listener is new.
            while not woken.wait(timeout or 1) and timeout is None:
                self._attend()
        finally:
            self._sleepers.pop(key, None)

    def actor(self) -> Hashable:
        greenlets = sys.modules.get("greenlet")
        actor: Hashable = greenlets.getcurrent() if greenlets else _thread.get_ident()
        return actor

    def apart(self, action: Action) -> Action:
        if hub := _gevent_hub():
            return functools.partial(hub.loop.run_callback_threadsafe, sys.modules["gevent"].spawn,
                                     action)
        return functools.partial(_start_real_thread, action)

    def _attend(self) -> None:
        if self._closed or not (self._sleepers or self._watched):
            return
        with contextlib.suppress(IndexError):
            self._vacancy.pop()
            _start_real_thread(self._listen)

    def _listen(self) -> None:
        with contextlib.suppress(Invalid):  # The client is closed.
            while True:
                with self as pointer:
                    call = native.waiting.enq_next_announced(pointer, SLICE_MS)
                if call:
                    self._take_announcement(call)
                elif not (self._sleepers or self._watched):
                    break
        self._vacancy.append(True)
        self._attend()

    def _after_fork(self) -> None:
        super()._after_fork()
        self._vacancy = [True]
