"""SAP's two owners, and the lock container."""

from collections.abc import Callable, Sequence
from typing import Self

from .client import Client
from .errors import Error, OutcomeUnknown, end_block
from .helpers import new_owner
from .model import Entry, Mode, Outcome, Scope, State


class Transaction:
    """A dialog owner with its current update owner, for one thread at a time.

    Leaving its `with` block releases everything that was not handed over.
    """

    def __init__(self, client: Client, owner: str | None = None) -> None:
        self.client = client
        self.owner = new_owner() if owner is None else owner
        self.update_owner = new_owner()
        self._locks: list[Entry] = []
        self._unlocks: list[Entry] = []

    def _request(self, locks: Sequence[Entry], unlocks: Sequence[Entry], wait: float) -> Outcome:
        return self.client.request(self.owner, locks, unlocks, update_owner=self.update_owner,
                                   wait=wait)

    def lock(self, name: str, argument: str, mode: Mode = "E", scope: Scope = Scope.UPDATE, *,
             wait: float = 0) -> int:
        """Returns the fencing token."""
        return self._request([Entry(name, argument, mode, scope)], (), wait).token

    def unlock(self, name: str, argument: str, mode: Mode = "E", scope: Scope = Scope.BOTH) -> bool:
        """Returns whether the lock was held."""
        return not self._request((), [Entry(name, argument, mode, scope)], 0).not_held

    def collect_lock(self, name: str, argument: str, mode: Mode = "E",
                     scope: Scope = Scope.UPDATE) -> None:
        """Puts a lock in the container, for flush."""
        self._locks.append(Entry(name, argument, mode, scope))

    def collect_unlock(self, name: str, argument: str, mode: Mode = "E",
                       scope: Scope = Scope.BOTH) -> None:
        """Puts an unlock in the container, for flush."""
        self._unlocks.append(Entry(name, argument, mode, scope))

    def flush(self, *, wait: float = 0) -> Outcome:
        """Sends the container as one request. Success empties it; a refusal does not."""
        # Unlocks alone are carried through whatever happens, so they must not be sent again.
        locks, unlocks = self._locks, self._unlocks
        if not locks:
            self.discard()
        outcome = self._request(locks, unlocks, wait)
        self.discard()
        return outcome

    def discard(self) -> None:
        """Empties the container."""
        self._locks, self._unlocks = [], []

    def commit(self) -> None:
        """With nothing to update: keeps every lock, and raises unless the session is safe."""
        if self.client.state is not State.SAFE:
            self.client.ping()

    def commit_update(self) -> str:
        """Hands the update owner's locks over. Returns its id, for the update task to release."""
        return self._retire_update_owner(self.client.hand_over)

    def rollback(self) -> None:
        """Releases the update owner's locks, and empties the container."""
        self.discard()
        self._retire_update_owner(lambda old: self.client.release(update_owner=old))

    def _retire_update_owner(self, retire: Callable[[str], int]) -> str:
        old, self.update_owner = self.update_owner, new_owner()
        try:
            retire(old)
        except Error as error:
            if not isinstance(error, OutcomeUnknown):
                self.update_owner = old
            raise
        return old

    def close(self) -> None:
        """Releases everything that was not handed over."""
        self.client.release(self.owner, self.update_owner, keep_handed_over=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _type: object, raised: BaseException | None, _traceback: object) -> None:
        end_block(self.close, raised)
