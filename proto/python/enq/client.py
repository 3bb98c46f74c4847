"""The blocking client, for threads and for gevent's greenlets."""

import functools
from collections.abc import Callable, Coroutine, Iterator
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar, cast

from ._calls import Calls
from ._holding import Holding
from ._orphans import mind_the_current_job
from ._threads import ThreadHandle
from ._transaction import Owners
from .errors import end_block
from .model import Row

P = ParamSpec("P")
T = TypeVar("T")


def _run(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise AssertionError("a blocking call never suspends")


def _blocking(function: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(function)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        return _run(function(*arguments, **options))
    return run


def _locking(function: Callable[P, Coroutine[Any, Any, Holding]]) -> Callable[P, "Held"]:
    return cast(Callable[P, "Held"], _blocking(function))


class Held(Holding):
    """Locks that were granted together. Leaving its `with` block gives them back."""

    client: "Client"

    is_held = _blocking(Holding._is_held)
    renew = _blocking(Holding._renew)
    promote = _blocking(Holding._promote)
    unlock = _blocking(Holding._unlock)

    def on_doubt(self, callback: Callable[["Held"], object]) -> None:
        """Calls back once, on a new thread or greenlet, if the lock comes into doubt or is lost."""
        self._on_doubt(callback)

    def __enter__(self) -> Self:
        self._enter()
        return self

    def __exit__(self, _type: object, raised: BaseException | None, _traceback: object) -> None:
        self._leave_party()
        _run(end_block(self._unlock(), raised))

    if not TYPE_CHECKING:  # So that a type checker still finds the mistake.
        def __aenter__(self, *_):
            self._refuse_block("a Client's lock needs `with`; for `async with`, use AsyncClient")

        __aexit__ = __aenter__


class Client(Calls):
    """A client of one cluster, for as long as the process lives. Threads and greenlets may share
    it, and a forked child may go on using it. Closing it releases its session's locks."""

    _handle_type = ThreadHandle
    _held_type = Held
    _after_wait = staticmethod(mind_the_current_job)

    ping = _blocking(Calls._ping)
    lock = _locking(Calls._lock)
    lock_all = _locking(Calls._lock_all)
    resume = _locking(Calls._resume)
    renew = _blocking(Calls._renew)
    request = _blocking(Calls._request)
    release = _blocking(Calls._release)
    hand_over = _blocking(Calls._hand_over)
    check_token = _blocking(Calls._check_token)
    next_event = _blocking(Calls._next_event)

    def rows(self, *, name: str = "", argument: str = "", owner: str = "",
             user: str = "") -> Iterator[Row]:
        """The rows that match every filter given, fetched page by page."""
        cursor = None
        while cursor != 0:
            rows, cursor = _run(self._page((name, argument, owner, user), cursor or 0))
            yield from rows

    def close(self) -> None:
        """Ends the session. Calls that others are waiting in raise Invalid."""
        self._handle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Transaction(Owners):
    """A dialog owner with its current update owner, for one thread at a time.

    Leaving its `with` block releases everything that was not handed over.
    """

    client: Client

    lock = _blocking(Owners._lock)
    unlock = _blocking(Owners._unlock)
    flush = _blocking(Owners._flush)
    commit = _blocking(Owners._commit)
    commit_update = _blocking(Owners._commit_update)
    rollback = _blocking(Owners._rollback)
    close = _blocking(Owners._close)

    def __enter__(self) -> Self:
        self._enter()
        return self

    def __exit__(self, _type: object, raised: BaseException | None, _traceback: object) -> None:
        _run(end_block(self._leave(raised is not None), raised))
