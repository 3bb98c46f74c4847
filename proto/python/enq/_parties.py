"""The `with` blocks that each task, greenlet or thread is in. While it waits for another lock,
their owners cannot act, and the server's search for deadlocks has to know that.

Locks outside a block do not count, since anyone may be about to unlock them. Nor does a task
inherit the blocks of the one that started it, which goes on by itself.
"""

import os
from collections.abc import Hashable

from ._native import PARTY_OWNERS_MAX

_blocks: dict[Hashable, list["Block"]] = {}

# The parent's blocks end whatever the child does.
os.register_at_fork(after_in_child=_blocks.clear)


class Block:
    __slots__ = ("_actor",)

    _actor: Hashable

    def _owners(self) -> tuple[str, ...]:
        raise NotImplementedError

    def _join_party(self, actor: Hashable) -> None:
        self._actor = actor
        _blocks.setdefault(actor, []).append(self)

    def _leave_party(self) -> None:
        blocks = _blocks.get(self._actor, [])
        if self in blocks:
            blocks.remove(self)
            if not blocks:
                del _blocks[self._actor]


def party_of(actor: Hashable) -> list[str]:
    """If there are too many, the innermost."""
    owners = {owner: None for block in _blocks.get(actor, ()) for owner in block._owners()}
    return list(owners)[-PARTY_OWNERS_MAX:]
