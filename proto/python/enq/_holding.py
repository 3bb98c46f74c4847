"""What a Held does, for the blocking client and for asyncio's."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native as native
from ._convert import native_request
from ._handle import Action
from ._ledger import Claim, Ledger, unlocks_for
from ._native import lib
from ._parties import Block
from .errors import Invalid, LockLost, Refused
from .model import Entry, Mode, Scope, State

if TYPE_CHECKING:
    from ._calls import Calls

_HELD_MODES: tuple[Mode, ...] = ("E", "S", "X", "O")


def _read_not_held(reply: native.Reply) -> list[int]:
    missing = reply.not_held_count
    return list(reply.not_held[:missing]) if missing else []


def _lost(lock: Entry) -> LockLost:
    return LockLost(f"the lock on {lock.name!r} {lock.argument!r} was taken away", "not_held")


class Holding(Block):
    # Most are never set, and the defaults save that work.
    token = 0
    _unpromoted_token = 0  # It stays the token of the locks that a promotion left alone.
    serial = 0
    time_left: float | None = None  # At the grant or the last renewal, if it has a time to live.
    _ledger: Ledger | None = None
    _claims: list[Claim]
    _watchers: tuple[Action, ...] = ()
    _is_unlocked = _is_entered = _is_resumed = _warns_if_dropped = False

    def __init__(self, client: "Calls", owner: str, locks: list[Entry], ttl: float | None) -> None:
        self.client, self.owner, self.locks, self._ttl = client, owner, locks, ttl

    def __repr__(self) -> str:
        locks = ", ".join(f"{lock.name!r} {lock.argument!r}" for lock in self.locks[:3])
        more = f" and {len(self.locks) - 3} more" if len(self.locks) > 3 else ""
        return f"<{type(self).__name__} {locks}{more}, owner {self.owner!r}, token {self.token}>"

    def __del__(self) -> None:
        """It does not unlock: the code that the lock protects may still run."""
        if (self._warns_if_dropped and not self._is_unlocked and not sys.is_finalizing()
                and self._to_unlock() and self.state is not State.LOST):
            warnings.warn(f"the lock on {self.locks[0].name!r} {self.locks[0].argument!r} was "
                          f"dropped without being unlocked. Its owner {self.owner!r} keeps it "
                          "until the client closes", RuntimeWarning, stacklevel=2)

    def _enter_in(self, ledger: Ledger) -> None:
        self._ledger, self._claims = ledger, ledger.claim(self.locks)

    def _owners(self) -> tuple[str, ...]:
        return (self.owner,)

    def _to_unlock(self) -> list[Entry]:
        if self._is_unlocked:
            return []
        if self._ledger:
            return [claim.unlock for claim in self._claims if claim.unlock]
        if self._ttl is None:
            return unlocks_for(self.locks)
        return [unlock._replace(scope=Scope.DIALOG) for unlock in unlocks_for(self.locks)]

    def _grant(self) -> int | None:
        """An owner with a time to live may have ended and locked again, which is not this grant."""
        return self.token if self._ttl is not None else None

    def _is_released(self) -> bool:
        return self._ledger is not None and self._ledger.is_released

    def _is_known_lost(self) -> bool:
        if self._is_released():
            return True
        return self._ttl is None and self.client._handle.owner_state(self.owner) == native.LOST

    def _require_session(self) -> None:
        if self._ttl is not None:
            raise Invalid("a lock with a time to live has no session: use renew() or is_held()")

    @property
    def state(self) -> State:
        """Read from the clock, with no round trip. LOST also once it is unlocked."""
        self._require_session()
        if self._is_unlocked or self._is_known_lost():
            return State.LOST
        return State(min(self.client._handle.owner_state(self.owner), native.LOST))

    def _on_doubt(self, callback: Callable[[Any], object]) -> None:
        self._watch(self.client._handle.apart(functools.partial(callback, self)))

    def _watch(self, warn: Action) -> None:
        self._require_session()
        self._watchers += (warn,)
        self.client._handle.watch(warn, self.owner)

    async def _is_held(self) -> bool:
        """Asks the server."""
        unlocks = self._to_unlock()
        if not unlocks or self._is_known_lost():
            return False
        check = self.client._check_token
        for name, argument, _, _ in unlocks:
            if not (await check(name, argument, self.token) or self._unpromoted_token
                    and await check(name, argument, self._unpromoted_token)):
                return False
        return True

    async def _renew(self, ttl: float | None = None) -> float:
        """For a lock with a time to live. Returns the time left, or raises LockLost."""
        if self._ttl is None or self._is_unlocked:
            raise Invalid("the lock has no time to live, or was unlocked")
        self.time_left = await self.client._renew(self.owner, ttl, token=self.token)
        return self.time_left

    async def _promote(self, *, wait: float = 0) -> int:
        """Turns the optimistic locks into exclusive ones, and returns the new token.

        Raises LockLost if another owner has promoted first, and Refused if one is in the way.
        """
        held = self._to_unlock()
        locks = [lock._replace(mode="R") for lock in held if lock.mode == "O" or self._is_resumed]
        if not locks:
            raise Invalid("there is no optimistic lock to promote")
        if self._is_released():
            raise _lost(locks[0])
        if self._ttl is not None and not self._is_resumed:  # So that one token unlocks them all.
            locks += [lock for lock in held if lock.mode != "O"]
        try:
            outcome = await self.client._request(self.owner, locks, wait=wait, ttl=self._ttl,
                                                 token=self._grant())
        except Refused as refusal:
            if refusal.result == "no_optimistic_lock":
                raise LockLost(str(_lost(locks[refusal.index])), refusal.result) from None
            raise
        self._unpromoted_token, self.token = self.token, outcome.token
        self.locks = [lock._replace(mode="E") if lock.mode == "O" else lock for lock in self.locks]
        return self.token

    def _take_unlocks(self) -> list[Entry]:
        """Whatever becomes of them, they must not be sent twice."""
        for warn in self._watchers:
            self.client._handle.unwatch(warn)
        unlocks = self._ledger.give_back(self._claims) if self._ledger else self._to_unlock()
        self._is_unlocked = True
        return unlocks

    def _unlock_request(self, unlocks: list[Entry]) -> native.Request:
        if self._is_resumed:  # Its mode is not known.
            unlocks = [unlocks[0]._replace(mode=mode) for mode in _HELD_MODES]
        request = native_request(self.owner, (), unlocks)
        if token := self._grant():
            request.token = token
        return request

    def _unlock_in_background(self) -> None:
        unlocks = self._take_unlocks()
        if unlocks and not self._is_released():
            self.client._handle.call_in_background(lib.enq_start_lock,
                                                   self._unlock_request(unlocks))

    async def _unlock(self) -> None:
        """Raises LockLost if a lock had gone meanwhile. A second call does nothing."""
        unlocks = self._take_unlocks()
        if not unlocks:
            return
        if self._is_released():
            raise _lost(unlocks[0])
        not_held = await self.client._handle.call(_read_not_held, lib.enq_start_lock,
                                                  self._unlock_request(unlocks))
        if not_held and (not self._is_resumed or len(not_held) == len(_HELD_MODES)):
            raise _lost(unlocks[not_held[0]])

    def _refuse_block(self, advice: str) -> None:
        """Python finds the wrong kind of `with` only after the lock has been taken."""
        if not self._is_entered:
            self._unlock_in_background()
        raise TypeError(advice)

    def _enter(self) -> None:
        if self._is_entered or self._is_unlocked or (self.locks and not self.token):
            raise Invalid("a `with` block needs a lock of its own: this one is a check, was "
                          "unlocked, or is in a block already")
        if self._is_known_lost():
            self._unlock_in_background()
            raise _lost(self.locks[0])
        self._is_entered = True
        self._join_party(self.client._handle.actor())
