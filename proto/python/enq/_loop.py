"""How asyncio's tasks wait: libenq's sockets and its timer are in the caller's loop."""

import asyncio
import contextlib
import ctypes
import functools
import math
from collections.abc import Hashable

from . import _native as native
from ._handle import Action, Handle
from ._native import lib
from .errors import Invalid


def _resolve(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)


class LoopHandle(Handle):
    _collecting = lib

    def __init__(self, options: native.Options) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._loop_forks = 0
        self._sockets: dict[int, int] = {}  # What each is polled for.
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = math.inf
        self._flush_is_due = False
        self._callback = native.Watch(self._watch_socket)
        options.watch = ctypes.cast(self._callback, ctypes.c_void_p)
        super().__init__(options)

    # ---- The loop ----

    def _poll_for(self, fd: int, events: int) -> None:
        loop = self._loop
        if not loop or loop.is_closed():
            return
        with contextlib.suppress(OSError):  # After a fork, the socket is closed already.
            loop.remove_writer(fd)
        loop.remove_reader(fd)
        if events & native.READABLE:
            loop.add_reader(fd, self._process, fd, native.READABLE)
        if events & native.WRITABLE:
            loop.add_writer(fd, self._process, fd, native.WRITABLE)

    def _watch_socket(self, _context: object, fd: int, events: int) -> None:
        self._poll_for(fd, events)
        self._sockets[fd] = events
        if not events:
            del self._sockets[fd]

    def _move_to(self, loop: asyncio.AbstractEventLoop | None) -> None:
        if self.forks != self._loop_forks:
            lib.enq_session_state(self._pointer)  # Drops the parent's sockets.
        for fd in self._sockets:
            self._poll_for(fd, 0)
        if self._timer:
            self._timer.cancel()
        self._loop, self._loop_forks = loop, self.forks
        self._timer_due, self._flush_is_due = math.inf, False
        for fd, events in self._sockets.items():
            self._poll_for(fd, events)

    def _prepare(self) -> bool:
        loop = asyncio.get_running_loop()
        if loop is not self._loop or self.forks != self._loop_forks:
            self._require_open()
            if self._loop and self._loop.is_running() and self.forks == self._loop_forks:
                raise Invalid("the client is in use on another event loop")
            self._move_to(loop)
            self._attend()
        return False

    def _process(self, fd: int, events: int) -> None:
        pointer = self._pointer
        lib.enq_process(pointer, fd, events)
        while call := lib.enq_next_announced(pointer, 0):
            self._take_announcement(call)
        self._flush()

    def _on_timer(self) -> None:
        self._timer_due = math.inf
        self._process(-1, 0)

    def _flush(self) -> None:
        """A timer that comes too early does no harm, so it is only ever moved forward."""
        self._flush_is_due = False
        loop = self._loop
        if not loop:
            return
        due = loop.time() + lib.enq_flush(self._pointer) / 1000
        if due < self._timer_due - 0.001:
            if self._timer:
                self._timer.cancel()
            self._timer, self._timer_due = loop.call_at(due, self._on_timer), due

    def _attend(self) -> None:
        """A lone call leaves at once. Beside others, it shares one write with its neighbours."""
        if self._flush_is_due or not self._loop or self._loop.is_closed():
            return
        if len(self._sleepers) > 1:
            self._flush_is_due = True
            self._loop.call_soon(self._flush)
        else:
            self._flush()

    # ---- Its tasks ----

    async def _sleep(self, key: int, timeout: float | None) -> None:
        assert self._loop
        woken = self._loop.create_future()
        self._sleepers[key] = functools.partial(_resolve, woken)
        try:
            if timeout is None:
                lib.enq_announce(self._pointer, key)
                self._attend()
                await woken
            else:
                await asyncio.wait([woken], timeout=timeout)
        finally:
            self._sleepers.pop(key, None)

    def actor(self) -> Hashable:
        return asyncio.current_task()

    def apart(self, action: Action) -> Action:
        return functools.partial(asyncio.get_running_loop().call_soon, action)

    # ---- Closing ----

    def _shut(self) -> None:
        if not self._closed:
            super()._shut()
            self._move_to(None)

    async def close_in_executor(self) -> None:
        """The goodbye takes a round trip, in which the loop must go on."""
        self._shut()
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._free))

    def drop(self) -> None:
        """A finalizer runs on any thread, and at any point of the loop's."""
        if self._loop and self._loop.is_running() and self.forks == self._loop_forks:
            self._loop.call_soon_threadsafe(super().drop)
        else:
            super().drop()
