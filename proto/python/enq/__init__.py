"""Client of the enq lock cluster.

    with enq.Client("host1,host2") as client:
        with client.lock("VBAK", "0000004711", wait=5) as held:
            update_order(fencing_token=held.token)

libenq does the work: it finds the serving server, sends heartbeats and retries across a failover.
"""

from .asynchronous import AsyncClient, AsyncHeld, AsyncTransaction
from .client import Client, Held, Transaction
from .errors import (Deadlock, Error, Invalid, LimitExceeded, LockLost, OutcomeUnknown, Refused,
                     SessionLost, Unreachable)
from .helpers import WILDCARD, argument, new_owner
from .model import (Cause, Entry, Event, Labels, LateAnswer, Mode, Notice, Outcome, Row, Scope,
                    State, StateChange, Tls)

__all__ = [
    "WILDCARD", "AsyncClient", "AsyncHeld", "AsyncTransaction", "Cause", "Client", "Deadlock",
    "Entry", "Error", "Event", "Held", "Invalid", "Labels", "LateAnswer", "LimitExceeded",
    "LockLost", "Mode", "Notice", "Outcome", "OutcomeUnknown", "Refused", "Row", "Scope",
    "SessionLost", "State", "StateChange", "Tls", "Transaction", "Unreachable", "argument",
    "new_owner",
]
