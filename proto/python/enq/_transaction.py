"""SAP's two owners and the lock container, for the blocking client and for asyncio's."""

from collections.abc import Awaitable, Callable, Sequence

from . import _native as native
from ._calls import Calls
from ._parties import Block
from .errors import Error, Invalid, OutcomeUnknown, SessionLost, Unreachable
from .helpers import new_owner
from .model import Entry, Mode, Outcome, Scope

_LOSSES = ("not_held", "session_lost", "no_optimistic_lock")


class Owners(Block):
    def __init__(self, client: Calls, owner: str | None = None) -> None:
        self.client = client
        self.owner = new_owner() if owner is None else owner
        self.update_owner = new_owner()
        self._forks = client._handle.forks
        self._locks: list[Entry] = []
        self._unlocks: list[Entry] = []
        self._is_checked = True  # The caller has heard of any loss since its last lock.

    def _owners(self) -> tuple[str, ...]:
        return self.owner, self.update_owner

    def _require_own_process(self) -> None:
        """The parent goes on using the same owners, so nothing may be sent in their name."""
        if self._forks != self.client._handle.forks:
            raise SessionLost("the transaction belongs to the parent process", "session_lost")

    async def _request(self, locks: Sequence[Entry], unlocks: Sequence[Entry],
                       wait: float) -> Outcome:
        self._require_own_process()
        try:
            outcome = await self.client._request(self.owner, locks, unlocks,
                                                 update_owner=self.update_owner, wait=wait)
        except Error as error:
            self._is_checked |= error.result in _LOSSES
            raise
        self._is_checked = bool(outcome.not_held) or (self._is_checked and not locks)
        return outcome

    async def _lock(self, name: str, argument: str, mode: Mode = "E", scope: Scope = Scope.UPDATE,
                    *, wait: float = 0) -> int:
        """Returns the fencing token."""
        return (await self._request([Entry(name, argument, mode, scope)], (), wait)).token

    async def _unlock(self, name: str, argument: str, mode: Mode = "E",
                      scope: Scope = Scope.BOTH) -> bool:
        """Returns whether the lock was held."""
        return not (await self._request((), [Entry(name, argument, mode, scope)], 0)).not_held

    def collect_lock(self, name: str, argument: str, mode: Mode = "E",
                     scope: Scope = Scope.UPDATE) -> None:
        """Puts a lock in the container, for flush."""
        self._locks.append(Entry(name, argument, mode, scope))

    def collect_unlock(self, name: str, argument: str, mode: Mode = "E",
                       scope: Scope = Scope.BOTH) -> None:
        """Puts an unlock in the container, for flush."""
        self._unlocks.append(Entry(name, argument, mode, scope))

    async def _flush(self, *, wait: float = 0) -> Outcome:
        """Sends the container as one request. Success empties it; a refusal does not."""
        # Unlocks alone are carried through whatever happens, so they must not be sent again.
        locks, unlocks = self._locks, self._unlocks
        if not locks:
            self.discard()
        outcome = await self._request(locks, unlocks, wait)
        self.discard()
        return outcome

    def discard(self) -> None:
        """Empties the container."""
        self._locks, self._unlocks = [], []

    async def _check(self) -> None:
        self._is_checked = True
        self._require_own_process()
        await self.client._check_owners(self.owner, self.update_owner)

    async def _commit(self) -> None:
        """With nothing to update: keeps every lock. Raises LockLost if one was lost."""
        if self._locks:
            raise Invalid("locks are still in the container: flush or discard it")
        await self._check()

    async def _commit_update(self) -> str:
        """Hands the update owner's locks over. Returns its id, for the update task to release."""
        try:
            await self._commit()
        except OutcomeUnknown as error:
            raise Unreachable(f"nothing is handed over: {error}", "unreachable") from None
        return await self._retire_update_owner(self.client._hand_over)

    async def _rollback(self) -> None:
        """Releases the update owner's locks, and empties the container."""
        self.discard()
        self._require_own_process()
        await self._retire_update_owner(lambda old: self.client._release(update_owner=old))

    async def _retire_update_owner(self, retire: Callable[[str], Awaitable[int]]) -> str:
        old, self.update_owner = self.update_owner, new_owner()
        try:
            await retire(old)
        except Error as error:
            if not isinstance(error, OutcomeUnknown):
                self.update_owner = old
            raise
        return old

    async def _close(self) -> None:
        """Releases everything that was not handed over."""
        self._is_checked = True
        if self._forks == self.client._handle.forks:
            await self.client._release(self.owner, self.update_owner, keep_handed_over=True)
            return
        for owner in self._owners():  # Releasing an owner of a lost session sends nothing.
            if self.client._handle.owner_state(owner) == native.LOST:
                await self.client._release(owner)

    def _enter(self) -> None:
        self._join_party(self.client._handle.actor())

    async def _leave(self, has_failed: bool) -> None:
        """A block that ends well must have had its locks."""
        self._leave_party()
        try:
            if not (has_failed or self._is_checked):
                await self._check()
        finally:
            await self._close()
