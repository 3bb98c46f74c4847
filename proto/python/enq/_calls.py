"""What a client does, for the blocking one and for asyncio's."""

import operator
import weakref
from collections.abc import Iterable, Sequence
from ctypes import c_char_p, sizeof
from typing import NamedTuple

from . import _native as native
from ._convert import (checked_number, encode, lifetime_ms, milliseconds, native_labels,
                       native_options, native_request, row_of)
from ._handle import Handle
from ._holding import Holding
from ._ledger import Ledger, unlocks_for
from ._native import lib
from ._parties import party_of
from .errors import Invalid, LockLost
from .helpers import new_owner
from .model import Entry, Event, Labels, Mode, Outcome, Row, State, Tls

_read_count = operator.attrgetter("count")
_read_grant = operator.attrgetter("token", "time_left_ms", "serial")


def _read_time_left(reply: native.Reply) -> float:
    return float(reply.time_left_ms / 1000)


def _read_outcome(reply: native.Reply) -> Outcome:
    missing = reply.not_held_count
    return Outcome(reply.token, tuple(reply.not_held[:missing]) if missing else ())


class Page(NamedTuple):
    rows: list[Row]
    cursor: int


def _read_page(reply: native.Reply) -> Page:
    return Page([row_of(row.contents) for row in reply.rows[:reply.row_count]], reply.cursor)


class Calls:
    _handle_type: type[Handle]
    _held_type: type[Holding]

    def __init__(self, hosts: str | Iterable[str] = "127.0.0.1", *, timeout: float = 10,
                 lease: float | None = None, labels: Labels = Labels(), tls: Tls | None = None,
                 cluster: str | None = None) -> None:
        """`hosts` is HOST[:PORT][,...]. Times are in seconds: a call may take `timeout` beyond its
        wait, and `lease` defaults to the server's. `cluster` is the table id that `enqctl status`
        shows; with it, no other cluster will do."""
        self._handle = self._handle_type(
            native_options(hosts, timeout, lease, labels, tls, cluster))
        self._ledgers: weakref.WeakValueDictionary[str, Ledger] = weakref.WeakValueDictionary()
        # Other threads and exit handlers still run after Python's own. libenq closes it later.
        weakref.finalize(self, self._handle.drop).atexit = False

    @property
    def state(self) -> State:
        """Read from the clock, with no round trip. It stays LOST until each owner of a lost session
        is released or unlocked."""
        with self._handle as pointer:
            return State(lib.enq_session_state(pointer))

    async def _ping(self) -> None:
        """Raises unless a server serves and the session lives."""
        await self._handle.call(_read_count, lib.enq_start_ping)

    async def _lock(self, name: str, argument: str, mode: Mode = "E", *, wait: float = 0,
                    owner: str | None = None, ttl: float | None = None,
                    labels: Labels | None = None) -> Holding:
        """Takes a lock, queueing for up to `wait`, or raises Refused.

        Without an `owner` each call is a new one, so threads and tasks exclude each other. With a
        `ttl` the lock outlives this process, and ends after that time unless it is renewed.
        """
        return await self._hold([Entry(name, argument, mode)], mode == "O", wait, owner, ttl,
                                labels)

    async def _lock_all(self, locks: Iterable[Entry], *, wait: float = 0, owner: str | None = None,
                        ttl: float | None = None, labels: Labels | None = None) -> Holding:
        """Takes all of the locks, or none."""
        locks = list(locks)
        try:
            is_optimistic = "O" in map(operator.attrgetter("mode"), locks)
        except AttributeError:
            raise TypeError("each lock must be an enq.Entry") from None
        return await self._hold(locks, is_optimistic, wait, owner, ttl, labels)

    async def _hold(self, locks: list[Entry], is_optimistic: bool, wait: float, owner: str | None,
                    ttl: float | None, labels: Labels | None) -> Holding:
        held = self._held_type(self, new_owner() if owner is None else owner, locks, ttl)
        request = self._build(held.owner, locks, (), wait, ttl, labels)
        held.token, time_left_ms, held.serial = await self._handle.call(
            _read_grant, lib.enq_start_lock, request,
            undo=held._unlock_in_background if ttl is None else None)
        if ttl is not None:
            held.time_left = time_left_ms / 1000
        elif owner is not None or is_optimistic:
            held._enter_in(self._ledgers.setdefault(held.owner, Ledger()))
        held._warns_if_dropped = owner is None and ttl is None
        if wait:
            self._after_wait()
        return held

    def _after_wait(self) -> None:
        """A lock that may have queued is granted."""

    async def _resume(self, name: str, argument: str, *, owner: str, token: int,
                      ttl: float | None = None) -> Holding:
        """Goes on with a lock that has a time to live, in any process, and renews it.

        Raises LockLost unless the grant with this token still holds it. It never locks anew.
        """
        time_left = await self._handle.call(
            _read_time_left, lib.enq_start_resume, encode(owner), lifetime_ms(ttl),
            checked_number(token, "token", 1), encode(name), encode(argument))
        held = self._held_type(self, owner, [Entry(name, argument)], ttl or max(time_left, 1))
        held.token, held.time_left, held._is_resumed = token, time_left, True
        return held

    async def _renew(self, owner: str, ttl: float | None = None, *,
                     token: int | None = None) -> float:
        """Gives an owner `ttl` from now, or what it last asked for. Returns the time left.

        Raises LockLost if it has ended or lost a lock, or has ended since it was granted `token`.
        """
        return await self._handle.call(
            _read_time_left, lib.enq_start_renew, encode(owner), lifetime_ms(ttl),
            0 if token is None else checked_number(token, "token", 1))

    def _build(self, owner: str, locks: Sequence[Entry], unlocks: Sequence[Entry], wait: float,
               ttl: float | None, labels: Labels | None) -> native.Request:
        request = native_request(owner, locks, unlocks)
        if wait != 0:  # None must fail: elsewhere in Python it means for ever.
            request.wait_ms = milliseconds(wait)
            if party := party_of(self._handle.actor()):
                request.party = (c_char_p * len(party))(*map(encode, party))
                request.party_count = len(party)
        if ttl is not None:
            request.ttl_ms = lifetime_ms(ttl)
        if labels:
            request.labels = (native.Labels * 1)(native_labels(labels))
        return request

    async def _request(self, owner: str, locks: Sequence[Entry] = (), unlocks: Sequence[Entry] = (),
                       *, update_owner: str = "", wait: float = 0, detached: bool = False,
                       ttl: float | None = None, labels: Labels | None = None,
                       token: int | None = None) -> Outcome:
        """The general call: takes all of `locks` or none, then applies `unlocks`.

        Detached owners outlive the session. A request that only unlocks goes on in the background
        after a timeout, a cancellation or Ctrl-C; any other is undone. With a `token`, it is only
        about what the owner has from that grant.
        """
        def undo() -> None:
            reversal = native_request(owner, (), unlocks_for(locks))
            reversal.update_owner = request.update_owner
            self._handle.call_in_background(lib.enq_start_lock, reversal)

        request = self._build(owner, locks, unlocks, wait, ttl, labels)
        request.update_owner = encode(update_owner)
        if token is not None:
            request.token = checked_number(token, "token", 1)
        if detached:
            request.flags |= native.DETACHED
        outcome = await self._handle.call(_read_outcome, lib.enq_start_lock, request,
                                          undo=undo if ttl is None else None)
        if ledger := self._ledgers.get(update_owner or owner):
            for lock in locks:
                if lock.mode == "R":
                    ledger.promote(lock)
        return outcome

    async def _release(self, owner: str = "", update_owner: str = "", *,
                       keep_handed_over: bool = False, dialog_only: bool = False, after: float = 0,
                       serial: int = 0) -> int:
        """Frees all that an owner holds, whatever the counts. Returns how many slots that was.

        `after` and `serial` are for an owner with a time to live. It then stays for that long, and
        the call is Refused if the owner has locked again since the Held with that serial.
        """
        flags = (native.KEEP_TRYING | (native.KEEP_HANDED_OVER if keep_handed_over else 0)
                 | (native.DIALOG_ONLY if dialog_only else 0))
        count: int
        if after or serial:
            if update_owner:
                raise Invalid("an owner with a time to live has no update owner")
            count = await self._handle.call(
                _read_count, lib.enq_start_release_after, encode(owner), milliseconds(after),
                checked_number(serial, "serial", 0), flags)
            return count
        # The id may lock again, and the Helds from before must not unlock that.
        if not dialog_only and (ledger := self._ledgers.pop(update_owner or owner, None)):
            ledger.is_released = True
        count = await self._handle.call(_read_count, lib.enq_start_release, encode(owner),
                                        encode(update_owner), flags)
        return count

    async def _hand_over(self, update_owner: str) -> int:
        """Makes the update owner's slots outlive any session. Returns how many."""
        count: int = await self._handle.call(_read_count, lib.enq_start_hand_over,
                                             encode(update_owner), native.KEEP_TRYING)
        return count

    async def _check_owners(self, owner: str, update_owner: str) -> None:
        await self._handle.call(_read_count, lib.enq_start_check_owners, encode(owner),
                                encode(update_owner))

    async def _check_token(self, name: str, argument: str, token: int) -> bool:
        """Whether the grant with this token still holds the lock."""
        try:
            await self._handle.call(_read_count, lib.enq_start_check_token, encode(name),
                                    encode(argument), checked_number(token, "token", 0))
        except LockLost as error:
            if error.result == "not_held":
                return False
            raise
        return True

    async def _page(self, filters: tuple[str, ...], cursor: int) -> Page:
        wanted = native.Filter(sizeof(native.Filter), *map(encode, filters))
        return await self._handle.call(_read_page, lib.enq_start_list, wanted, cursor)

    async def _next_event(self, timeout: float | None = None) -> Event | None:
        """The next notice, late answer or change of state; None if `timeout` passes first."""
        return await self._handle.next_event(timeout)
