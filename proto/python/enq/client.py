"""The client, and the locks that it holds."""

import math
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_uint64, sizeof
from typing import Self

from . import _native as native
from ._convert import (encode, event_of, last_error, milliseconds, native_labels, native_request,
                       row_of)
from ._handle import SLICE_MS, Handle
from ._native import lib, reply_guard
from .errors import Invalid, LockLost, Refused, end_block
from .helpers import new_owner
from .model import Entry, Event, Labels, Mode, Outcome, Row, Scope, State, Tls


def _held_by(locks: Sequence[Entry]) -> list[Entry]:
    """The unlocks that give back what these locks took. A check takes nothing."""
    return [Entry(name, argument, "E" if mode == "R" else mode, scope or Scope.UPDATE)
            for name, argument, mode, scope in locks if mode not in "UVWC"]


class Client:
    """One session with a cluster. Threads may share it; a forked child opens its own.

    `hosts` is HOST[:PORT][,...]. Times are in seconds: a call may take `timeout` beyond its wait,
    and `lease` defaults to the server's. Closing the client releases its locks.
    """

    def __init__(self, hosts: str | Iterable[str] = "127.0.0.1", *, timeout: float = 10,
                 lease: float | None = None, labels: Labels = Labels(),
                 tls: Tls | None = None) -> None:
        options = native.Options(
            size=sizeof(native.Options),
            hosts=encode(hosts if isinstance(hosts, str) else ",".join(hosts)),
            timeout_ms=max(milliseconds(timeout), 1), lease_ms=milliseconds(lease or 0),
            labels=native_labels(labels))
        if tls:
            options.tls_ca, options.tls_certificate, options.tls_key = map(os.fsencode, tls)
        self._handle = Handle(options)
        weakref.finalize(self, self._handle.close)

    def close(self) -> None:
        """Ends the session. Calls that other threads are waiting in raise Invalid."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def state(self) -> State:
        """Read from the clock, with no round trip."""
        with self._handle as pointer:
            return State(lib.enq_session_state(pointer))

    def ping(self) -> None:
        """Raises unless a server serves and the session lives."""
        with self._handle as pointer, reply_guard:
            if lib.enq_ping(pointer):
                raise last_error()

    def lock(self, name: str, argument: str, mode: Mode = "E", *, wait: float = 0,
             owner: str | None = None, labels: Labels | None = None) -> "Held":
        """Takes a lock, queueing for up to `wait`, or raises Refused.

        Without an `owner` each call is a new one, so threads exclude each other.
        """
        return self.lock_all([Entry(name, argument, mode)], wait=wait, owner=owner, labels=labels)

    def lock_all(self, locks: Iterable[Entry], *, wait: float = 0, owner: str | None = None,
                 labels: Labels | None = None) -> "Held":
        """Takes all of the locks, or none."""
        held = Held(self, new_owner() if owner is None else owner, list(locks))
        held.token = self.request(held.owner, held.locks, wait=wait, labels=labels).token
        return held

    def request(self, owner: str, locks: Sequence[Entry] = (), unlocks: Sequence[Entry] = (), *,
                update_owner: str = "", wait: float = 0, detached: bool = False,
                labels: Labels | None = None) -> Outcome:
        """The general call: takes all of `locks` or none, then applies `unlocks`.

        Detached owners outlive the session. A request that only unlocks goes on in the background
        after a timeout or Ctrl-C; any other is undone.
        """
        def undo() -> None:
            self._handle.call_in_background(lib.enq_start_lock, native_request(
                owner, update_owner, (), _held_by(locks), 0, native.KEEP_TRYING, None))

        flags = (native.DETACHED if detached else 0) | (0 if locks else native.KEEP_TRYING)
        request = native_request(owner, update_owner, locks, unlocks, wait, flags, labels)
        token, _, not_held = self._handle.call(lib.enq_start_lock, request, undo=undo)
        return Outcome(token, not_held)

    def release(self, owner: str = "", update_owner: str = "", *,
                keep_handed_over: bool = False) -> int:
        """Clears a dialog owner's slots, an update owner's, or both. Returns how many."""
        flags = native.KEEP_TRYING | (native.KEEP_HANDED_OVER if keep_handed_over else 0)
        _, count, _ = self._handle.call(
            lib.enq_start_release, encode(owner), encode(update_owner), flags)
        return count

    def hand_over(self, update_owner: str) -> int:
        """Makes the update owner's slots outlive any session. Returns how many."""
        _, count, _ = self._handle.call(
            lib.enq_start_hand_over, encode(update_owner), native.KEEP_TRYING)
        return count

    def check_token(self, name: str, argument: str, token: int) -> bool:
        """Whether the grant with this token still holds the lock."""
        if not 0 <= token < 2**64:
            raise Invalid(f"{token} is not a token")
        try:
            self._handle.call(lib.enq_start_check_token, encode(name), encode(argument), token)
        except Refused as refusal:
            if refusal.result == "not_held":
                return False
            raise
        return True

    def rows(self, *, name: str = "", argument: str = "", owner: str = "",
             user: str = "") -> Iterator[Row]:
        """The rows that match every filter given, fetched page by page."""
        wanted = native.Filter(sizeof(native.Filter), *map(encode, (name, argument, owner, user)))
        cursor = c_uint64()
        while True:
            with self._handle as pointer, reply_guard:
                if lib.enq_list(pointer, wanted, cursor):
                    raise last_error()
                reply = native.last_reply()
                page = [row_of(row.contents) for row in reply.rows[:reply.row_count]]
            yield from page
            if not cursor.value:
                return

    def next_event(self, timeout: float | None = None) -> Event | None:
        """The next notice, late answer or change of state; None if `timeout` passes first."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            left_ms = math.ceil(min(max(deadline - time.monotonic(), 0) * 1000, SLICE_MS))
            with self._handle as pointer, reply_guard:
                if reply := lib.enq_next(pointer, left_ms):
                    return event_of(reply.contents)
            if self._handle.is_inherited():
                raise Invalid("the client belongs to the parent process: open a new one")
            if left_ms == 0:
                return None


class Held:
    """Locks that were granted together. Leaving its `with` block gives them back."""

    __slots__ = ("client", "owner", "locks", "token", "_is_unlocked")

    def __init__(self, client: Client, owner: str, locks: list[Entry]) -> None:
        self.client, self.owner, self.locks = client, owner, locks
        self.token = 0
        self._is_unlocked = False

    def is_held(self) -> bool:
        """Asks the server."""
        return all(self.client.check_token(lock.name, lock.argument, self.token)
                   for lock in _held_by(self.locks))

    def unlock(self) -> None:
        """Raises LockLost if a lock had gone meanwhile. A second call does nothing."""
        unlocks = [] if self._is_unlocked else _held_by(self.locks)
        self._is_unlocked = True
        if unlocks and (not_held := self.client.request(self.owner, (), unlocks).not_held):
            name, argument, _, _ = unlocks[not_held[0]]
            raise LockLost(f"the lock on {name!r} {argument!r} was taken away", "not_held")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, raised: BaseException | None, _traceback: object) -> None:
        end_block(self.unlock, raised)
