"""What the Helds of one owner have to know of each other."""

from collections.abc import Sequence

from .model import Entry, Scope


def unlocks_for(locks: Sequence[Entry]) -> list[Entry]:
    """The unlocks that give back what these locks took. A check takes nothing."""
    return [Entry(name, argument, "E" if mode == "R" else mode, scope or Scope.UPDATE)
            for name, argument, mode, scope in locks if mode not in "UVWC"]


class Claim:
    """One count of one lock. `unlock` is None once it has been given back."""

    def __init__(self, unlock: Entry) -> None:
        self.unlock: Entry | None = unlock


def _key(lock: Entry) -> tuple[str, str]:
    return lock.name, lock.argument.rstrip(" ")


class Ledger:
    """A promotion takes no new count. So its Held shares the claim of the Held that took the O, and
    the first of the two to unlock gives it back."""

    def __init__(self) -> None:
        self.is_released = False
        self._optimistic: dict[tuple[str, str], list[Claim]] = {}

    def claim(self, locks: Sequence[Entry]) -> list[Claim]:
        claims = []
        for lock in locks:
            for unlock in unlocks_for([lock]):
                promoted = self.promote(lock) if lock.mode == "R" else []
                claims.append(promoted[-1] if promoted else Claim(unlock))
                if lock.mode == "O":
                    self._optimistic.setdefault(_key(lock), []).append(claims[-1])
        return claims

    def promote(self, lock: Entry) -> list[Claim]:
        promoted = self._optimistic.pop(_key(lock), [])
        for claim in promoted:
            claim.unlock = claim.unlock and claim.unlock._replace(mode="E")
        return promoted

    def give_back(self, claims: list[Claim]) -> list[Entry]:
        unlocks = []
        for claim in claims:
            unlock, claim.unlock = claim.unlock, None
            if unlock:
                unlocks.append(unlock)
            if unlock and unlock.mode == "O":
                others = self._optimistic[_key(unlock)]
                others.remove(claim)
                if not others:
                    del self._optimistic[_key(unlock)]
        return unlocks
