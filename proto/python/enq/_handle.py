"""An enq_client that Python cannot misuse: it is freed only when no thread is inside it."""

import os
import time
from collections.abc import Callable
from ctypes import c_uint64, c_void_p
from threading import RLock, get_ident

from . import _native as native
from ._convert import last_error
from ._native import lib, reply_guard
from .errors import Invalid

# How long a wait stays in C before it looks for Ctrl-C, or for a close by another thread.
SLICE_MS = 100

Answer = tuple[int, int, tuple[int, ...]]  # The token, the count, and the unlocks not held.


def _answer_of(reply: native.Reply) -> Answer:
    missing = reply.not_held_count
    return reply.token, reply.count, tuple(reply.not_held[:missing]) if missing else ()


class Handle:
    """`with handle as pointer` lends the client to this thread."""

    def __init__(self, options: native.Options) -> None:
        self._pointer = c_void_p()
        with reply_guard:
            if lib.enq_open(options, self._pointer):
                raise last_error()
        self._close_timeout_ms: int = options.timeout_ms
        self._pid = os.getpid()
        self._borrowers: list[int] = []
        self._closed = False
        self._freeing = RLock()

    def __enter__(self) -> c_void_p:
        self._borrowers.append(get_ident())
        if self._closed:
            self.__exit__()
            self.require_open()
        return self._pointer

    def __exit__(self, *_: object) -> None:
        self._borrowers.remove(get_ident())
        if self._closed and not self._borrowers:
            self._free()

    def require_open(self) -> None:
        if self._closed:
            raise Invalid("the client is closed")

    def is_inherited(self) -> bool:
        return os.getpid() != self._pid

    def _free(self) -> None:
        with self._freeing, reply_guard:
            pointer, self._pointer = self._pointer, c_void_p()
            lib.enq_close(pointer, self._close_timeout_ms)

    def close(self) -> None:
        self._closed = True
        if self.is_inherited():
            self._borrowers = [each for each in self._borrowers if each == get_ident()]
        # In a signal handler this thread may be a borrower. Then it frees the client as it leaves.
        if get_ident() in self._borrowers:
            return
        while self._borrowers:
            time.sleep(SLICE_MS / 10_000)
        self._free()

    def call(self, start: Callable[..., int], *arguments: object,
             undo: Callable[[], None] | None = None) -> Answer:
        """Runs a call to its end. If an exception such as Ctrl-C comes between, the library gives
        the call up; `undo` is for the moment in which it has just handed over its answer."""
        call = c_uint64()
        with self as pointer, reply_guard:
            try:
                result = start(pointer, *arguments, 0, call) or native.PENDING
                while result == native.PENDING:
                    self.require_open()
                    result = lib.enq_wait(pointer, call, SLICE_MS)
                answer = None if result else _answer_of(native.last_reply())
            except BaseException:
                was_collected = call.value and not lib.enq_abandon(pointer, call)
                if undo and was_collected and native.last_reply().token:
                    undo()
                raise
            if not answer:
                raise last_error()
            return answer

    def call_in_background(self, start: Callable[..., int], *arguments: object) -> None:
        """For a call with KEEP_TRYING."""
        call = c_uint64()
        with self as pointer, reply_guard:
            start(pointer, *arguments, 0, call)
            lib.enq_abandon(pointer, call)
