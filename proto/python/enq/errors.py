"""What calls raise."""

from collections.abc import Awaitable

from .model import Row


class Error(Exception):
    """`result` is the name that enqctl prints too, such as "foreign_lock"."""

    def __init__(self, message: str, result: str = "invalid") -> None:
        super().__init__(message)
        self.result = result


class Refused(Error):
    """The lock rules said no, and nothing changed. `index` says which lock of the request."""

    holder: Row | None = None
    index: int = 0


class Deadlock(Refused):
    """Each owner in `cycle` would wait for the next."""

    cycle: tuple[str, ...] = ()


class LimitExceeded(Error):
    """The table, a quota or another limit is full. Nothing changed."""


class Invalid(Error, ValueError):
    """Bad input, or a closed client. Nothing changed."""


class LockLost(Error):
    """A lock was gone before its holder gave it back."""


class SessionLost(LockLost):
    """The session has ended, or belongs to the parent process. New owners can still lock."""


class Unreachable(Error):
    """No server was serving in time. The request was never sent."""


class OutcomeUnknown(Error):
    """The answer did not come in time. A LateAnswer with this `call` tells how it ended."""

    call: int = 0


async def end_block(giving_back: Awaitable[None], raised: BaseException | None) -> None:
    """Leaves a `with` block, without hiding an exception that is already on its way."""
    try:
        await giving_back
    except Error as error:
        if raised is None:
            raise
        raised.add_note(f"Giving the locks back failed too: {error}")
