"""An enq_client that Python cannot misuse: it is freed only when no thread is inside it.

Everything above this is written once, as coroutines. A subclass says how they wait. If it blocks
the thread, they never suspend, and the blocking client runs them to their end in one step.
"""

import abc
import itertools
import math
import os
import time
import warnings
import weakref
from collections.abc import Callable, Hashable
from ctypes import CDLL, c_uint64, c_void_p
from threading import get_ident
from typing import TypeVar

from . import _native as native
from ._convert import encode, event_of, last_error
from ._native import lib, reply_guard
from .errors import Invalid
from .model import Event

# How long a wait stays in C before it looks for Ctrl-C, or for a close by another thread.
SLICE_MS = 100

T = TypeVar("T")
Start = Callable[..., int]
Action = Callable[[], object]

_all: "weakref.WeakSet[Handle]" = weakref.WeakSet()
_dropped_with_locks: list["Handle"] = []
_news_keys = itertools.count(-1, -1)


class Handle(abc.ABC):
    """`with handle as pointer` lends the client to this thread."""

    _collecting: CDLL

    def __init__(self, options: native.Options) -> None:
        self.forks = 0
        self._close_timeout_ms: int = options.timeout_ms
        self._borrowers: list[int] = []
        self._closed = self._frees_on_leaving = False
        # How to wake those that sleep: by their call, or by a negative key if they want events.
        self._sleepers: dict[int, Action] = {}
        self._watched: dict[Action, str] = {}
        self._pointer = c_void_p()
        with reply_guard:
            if lib.enq_open(options, self._pointer):
                raise last_error()
        self._unfreed = [self._pointer]
        _all.add(self)

    # ---- How a caller waits ----

    @abc.abstractmethod
    def _prepare(self) -> bool:
        """Comes before each call. Returns whether the caller may block its thread."""

    @abc.abstractmethod
    async def _sleep(self, key: int, timeout: float | None) -> None:
        """Lets others run until the sleeper with this key is woken. A call has no timeout."""

    @abc.abstractmethod
    def actor(self) -> Hashable:
        """The caller: its task, greenlet or thread."""

    @abc.abstractmethod
    def apart(self, action: Action) -> Action:
        """Returns what starts `action` where it may use the client and take its time."""

    @abc.abstractmethod
    def _attend(self) -> None:
        """Sees to it that what is started gets sent, and that _take_announcement gets called."""

    # ---- Its life ----

    def __enter__(self) -> c_void_p:
        self._borrowers.append(get_ident())
        if self._closed:
            self.__exit__(None, None, None)
            self._require_open()
        return self._pointer

    def __exit__(self, _type: object, _raised: object, _traceback: object) -> None:
        self._borrowers.remove(get_ident())
        if self._frees_on_leaving and not self._borrowers:
            self._free()

    def _require_open(self) -> None:
        if self._closed:
            raise Invalid("the client is closed")

    def _free(self) -> None:
        try:
            pointer = self._unfreed.pop()
        except IndexError:
            return
        with reply_guard:
            native.waiting.enq_close(pointer, self._close_timeout_ms)

    def _shut(self) -> None:
        self._closed = True
        for wake in list(self._sleepers.values()):
            wake()
        self._warn_watchers()

    def close(self) -> None:
        self._shut()
        # In a signal handler this thread may be a borrower. Then it frees the client as it leaves.
        if get_ident() in self._borrowers:
            self._frees_on_leaving = True
            return
        while self._borrowers:
            time.sleep(SLICE_MS / 10_000)
        self._free()

    def drop(self) -> None:
        """The client is garbage, but the code that its locks protect may still run."""
        if self.owner_state(None) == native.NO_LOCKS:
            self.close()
        elif not self._closed:
            _dropped_with_locks.append(self)
            warnings.warn("an enq client was dropped without being closed, and keeps its locks "
                          "until the process ends", RuntimeWarning)

    def _after_fork(self) -> None:
        self.forks += 1
        self._borrowers = [each for each in self._borrowers if each == get_ident()]
        self._watched.clear()

    # ---- Calls ----

    async def call(self, read: Callable[[native.Reply], T], start: Start, *arguments: object,
                   undo: Action | None = None) -> T:
        """Runs a call to its end. If a cancellation or Ctrl-C comes between, the library gives the
        call up; `undo` is for the moment in which it has just handed over a grant."""
        may_block = self._prepare()
        call = c_uint64()
        try:
            with self as pointer, reply_guard:
                if start(pointer, *arguments, 0, call):
                    raise last_error()
                if may_block:
                    return self._collect(pointer, call, read, undo)
            await self._sleep(call.value, None)
            with self as pointer, reply_guard:
                return self._collect(pointer, call, read, undo)
        except BaseException:
            self._abandon(call)
            raise

    def _collect(self, pointer: c_void_p, call: c_uint64, read: Callable[[native.Reply], T],
                 undo: Action | None) -> T:
        try:
            while (result := self._collecting.enq_wait(pointer, call, SLICE_MS)) == native.PENDING:
                self._require_open()
            reply = native.last_reply()
            if not result or reply.not_held_count:
                return read(reply)
        except BaseException:
            reply = native.last_reply()
            if undo and reply.call == call.value and reply.token:
                undo()
            raise
        raise last_error()

    def _abandon(self, call: c_uint64) -> None:
        if self._closed:
            return
        with self as pointer:
            if lib.enq_abandon(pointer, call):
                self._attend()

    def call_in_background(self, start: Start, *arguments: object) -> None:
        """For a call with KEEP_TRYING."""
        call = c_uint64()
        with self as pointer, reply_guard:
            start(pointer, *arguments, 0, call)
        self._abandon(call)

    async def next_event(self, timeout: float | None) -> Event | None:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            may_block = self._prepare()
            left_ms = math.ceil(min(max(deadline - time.monotonic(), 0) * 1000, SLICE_MS))
            with self as pointer, reply_guard:
                if reply := self._collecting.enq_next(pointer, left_ms if may_block else 0):
                    return event_of(reply.contents)
            if left_ms == 0:
                return None
            if not may_block:
                await self._sleep(next(_news_keys), left_ms / 1000)

    def _take_announcement(self, call: int) -> None:
        if call != native.NEWS:
            if wake := self._sleepers.pop(call, None):
                wake()
            return
        for key, wake in list(self._sleepers.items()):
            if key < 0:
                wake()
        self._warn_watchers()

    # ---- Doubt ----

    def owner_state(self, owner: str | None) -> int:
        try:
            with self as pointer:
                state: int = lib.enq_owner_state(pointer, None if owner is None else encode(owner))
                return state
        except Invalid:
            return native.LOST

    def watch(self, warn: Action, owner: str) -> None:
        """Calls `warn` once, when the owner's locks are no longer safe. It must be quick."""
        self._watched[warn] = owner
        self._warn_unless_safe(warn, owner)
        self._attend()

    def unwatch(self, warn: Action) -> None:
        self._watched.pop(warn, None)

    def _warn_unless_safe(self, warn: Action, owner: str) -> None:
        if self.owner_state(owner) != native.SAFE and self._watched.pop(warn, ""):
            warn()

    def _warn_watchers(self) -> None:
        for warn, owner in list(self._watched.items()):
            self._warn_unless_safe(warn, owner)


def _after_fork() -> None:
    for handle in _all:
        handle._after_fork()


os.register_at_fork(after_in_child=_after_fork)
