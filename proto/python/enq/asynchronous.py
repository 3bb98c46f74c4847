"""The client for asyncio."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Coroutine, Generator
from typing import TYPE_CHECKING, Any, ParamSpec, Self, cast

from ._calls import Calls
from ._holding import Holding
from ._loop import LoopHandle
from ._transaction import Owners
from .errors import Invalid, LockLost, end_block
from .model import Row, State

P = ParamSpec("P")

_IN_DOUBT = "the lock came into doubt, or was lost"


class AsyncHeld(Holding):
    """Locks that were granted together. Leaving its `async with` block gives them back."""

    client: "AsyncClient"
    _cancelled: "asyncio.Task[Any] | None" = None

    is_held = Holding._is_held
    renew = Holding._renew
    promote = Holding._promote
    unlock = Holding._unlock

    def on_doubt(self, callback: Callable[["AsyncHeld"], object]) -> None:
        """Calls back once, on the loop, if the lock comes into doubt or is lost."""
        self._on_doubt(callback)

    def cancel_on_doubt(self) -> None:
        """Cancels this `async with` block if the lock comes into doubt or is lost. The block then
        raises LockLost."""
        def cancel() -> None:
            if not self._cancelled:
                self._cancelled = cast("asyncio.Task[Any]", self._actor)
                self._cancelled.cancel()

        if not self._is_entered:
            raise Invalid("only an `async with` block can be cancelled")
        if self.state is not State.SAFE:
            raise LockLost(_IN_DOUBT, "in_doubt")
        self._watch(cancel)

    async def __aenter__(self) -> Self:
        self._enter()
        return self

    async def __aexit__(self, _type: object, raised: BaseException | None,
                        _traceback: object) -> None:
        self._leave_party()
        if not self._cancelled:
            await end_block(self._unlock(), raised)
            return
        with contextlib.suppress(Invalid):  # There may be no server to wait for, or no client.
            self._unlock_in_background()
        is_ours_alone = self._cancelled.uncancel() == 0
        if raised is None or (is_ours_alone and isinstance(raised, asyncio.CancelledError)):
            raise LockLost(_IN_DOUBT, "in_doubt") from raised

    if not TYPE_CHECKING:  # So that a type checker still finds the mistake.
        def __enter__(self, *_):
            self._refuse_block("an AsyncClient's lock needs `async with`")

        __exit__ = __enter__


class Locking(Coroutine[Any, Any, AsyncHeld]):
    """A lock that is about to be taken. Await it, or use it in `async with`."""

    __slots__ = ("_taking", "_held")

    def __init__(self, taking: Coroutine[Any, Any, AsyncHeld]) -> None:
        self._taking = taking

    def __await__(self) -> Generator[Any, None, AsyncHeld]:
        return self._taking.__await__()

    def send(self, value: Any) -> Any:
        return self._taking.send(value)

    def throw(self, *thrown: Any) -> Any:
        return self._taking.throw(*thrown)

    def close(self) -> None:
        self._taking.close()

    async def __aenter__(self) -> AsyncHeld:
        self._held = await self._taking
        self._held._enter()
        return self._held

    def __aexit__(self, kind: object, raised: BaseException | None,
                  traceback: object) -> Coroutine[Any, Any, None]:
        return self._held.__aexit__(kind, raised, traceback)


def _locking(function: Callable[P, Coroutine[Any, Any, Holding]]) -> Callable[P, Locking]:
    @functools.wraps(function)
    def lock(*arguments: P.args, **options: P.kwargs) -> Locking:
        taking: Coroutine[Any, Any, Any] = function(*arguments, **options)
        return Locking(taking)
    return lock


class AsyncClient(Calls):
    """Client's calls, to be awaited. It does its I/O on the running loop, heartbeats included."""

    _handle: LoopHandle
    _handle_type = LoopHandle
    _held_type = AsyncHeld

    ping = Calls._ping
    lock = _locking(Calls._lock)
    lock_all = _locking(Calls._lock_all)
    resume = _locking(Calls._resume)
    renew = Calls._renew
    request = Calls._request
    release = Calls._release
    hand_over = Calls._hand_over
    check_token = Calls._check_token
    next_event = Calls._next_event

    async def rows(self, *, name: str = "", argument: str = "", owner: str = "",
                   user: str = "") -> AsyncIterator[Row]:
        """The rows that match every filter given, fetched page by page."""
        cursor = None
        while cursor != 0:
            rows, cursor = await self._page((name, argument, owner, user), cursor or 0)
            for row in rows:
                yield row

    async def close(self) -> None:
        """Ends the session. Calls that other tasks are waiting in raise Invalid."""
        await self._handle.close_in_executor()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class AsyncTransaction(Owners):
    """Transaction's calls, to be awaited, for one task at a time."""

    client: AsyncClient

    lock = Owners._lock
    unlock = Owners._unlock
    flush = Owners._flush
    commit = Owners._commit
    commit_update = Owners._commit_update
    rollback = Owners._rollback
    close = Owners._close

    async def __aenter__(self) -> Self:
        self._enter()
        return self

    async def __aexit__(self, _type: object, raised: BaseException | None,
                        _traceback: object) -> None:
        await end_block(self._leave(raised is not None), raised)
