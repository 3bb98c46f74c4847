"""The values that calls take and return."""

import enum
import os
from typing import Literal, NamedTuple

Mode = Literal["E", "S", "X", "O", "R", "U", "V", "W", "C"]


class Scope(enum.IntEnum):
    """Which owner's slot a lock addresses. DEFAULT is UPDATE to lock, and BOTH to unlock."""

    DEFAULT = 0
    DIALOG = 1
    UPDATE = 2
    BOTH = 3


class State(enum.Enum):
    """Whether the session's locks can be relied on. IN_DOUBT becomes SAFE or LOST."""

    CONNECTING = 0
    SAFE = 1
    IN_DOUBT = 2
    LOST = 3


class Cause(enum.Enum):
    """Why a lock was taken away. MISSED stands for notices that were too many to keep."""

    DELETED = 0
    PROMOTED = 1
    RELEASED = 2
    MISSED = 3


class Entry(NamedTuple):
    """One lock of a request."""

    name: str
    argument: str
    mode: Mode = "E"
    scope: Scope = Scope.DEFAULT


class Labels(NamedTuple):
    """Shown with a lock; they play no part in who owns it."""

    user: str = ""
    client: str = ""
    transaction: str = ""
    object: str = ""
    host: str = ""
    process: str = ""


class Tls(NamedTuple):
    """PEM files."""

    ca: str | os.PathLike[str]
    certificate: str | os.PathLike[str]
    key: str | os.PathLike[str]

    @classmethod
    def from_directory(cls, directory: str | os.PathLike[str]) -> "Tls":
        """The files that `enqctl setup` writes for one certificate."""
        return cls(*(os.path.join(directory, name) for name in ("ca.pem", "cert.pem", "key.pem")))


class Row(NamedTuple):
    """A row of the lock table. An empty slot has the count 0.

    `owner` always names a holder: the dialog owner, or else the update owner. `time_left` is in
    seconds, and None unless the owner has a time to live.
    """

    name: str
    argument: str
    mode: str
    owner: str
    owner_count: int
    update_owner: str
    update_count: int
    backup: bool
    token: int
    granted_at: int
    labels: Labels
    time_left: float | None = None


class Outcome(NamedTuple):
    """The fencing token of a request's locks, and the indexes of unlocks that found nothing."""

    token: int
    not_held: tuple[int, ...]


class Notice(NamedTuple):
    """A lock was taken from this session. `row` is None if the cause is MISSED."""

    cause: Cause
    row: Row | None


class LateAnswer(NamedTuple):
    """What became of a call that timed out or was interrupted; `call` is OutcomeUnknown.call."""

    call: int
    took_effect: bool
    result: str
    token: int


class StateChange(NamedTuple):
    """The session has entered this state."""

    state: State


Event = Notice | LateAnswer | StateChange
