"""Orders in SQLite, each edited by one user at a time.

The lock keeps a second editor out. The fence in each row keeps out an editor whose lock has ended
on the way from enq to the database.
"""

import contextlib
import hashlib
import sqlite3
from typing import NamedTuple

import enq

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    number TEXT PRIMARY KEY, quantity INTEGER NOT NULL, fence INTEGER NOT NULL DEFAULT 0);
INSERT OR IGNORE INTO orders (number, quantity) VALUES ('4711', 1), ('4712', 1), ('4713', 1);
"""


class Draft(NamedTuple):
    """What an editor starts from. The token must come back with each later request."""

    quantity: int
    token: int


def _owner(browser: str, number: str) -> str:
    """The same for a page reload. Others can see an owner's id, so it must not be the cookie."""
    return hashlib.sha256(f"{browser} {number}".encode()).hexdigest()[:32]


def _overtaken(number: str) -> enq.LockLost:
    return enq.LockLost(f"order {number} has a later editor", "not_held")


class Orders:
    """It keeps nothing between calls, so each may run in another process or on another host."""

    def __init__(self, locks: enq.Client, database: str, edit_seconds: float) -> None:
        self._locks, self._database, self._edit_seconds = locks, database, edit_seconds
        with self._connect() as connection:
            connection.executescript(SCHEMA)

    def _connect(self) -> contextlib.closing[sqlite3.Connection]:
        """A connection to SQLite must not cross a fork, so none is kept."""
        return contextlib.closing(sqlite3.connect(self._database, timeout=20, isolation_level=None))

    def _sql(self, statement: str, **values: str | int) -> list[sqlite3.Row]:
        with self._connect() as connection:
            return connection.execute(statement, values).fetchall()

    def quantities(self) -> dict[str, int]:
        return {row[0]: row[1] for row in self._sql("SELECT number, quantity FROM orders")}

    def edit(self, number: str, browser: str, user: str) -> Draft:
        """Raises Refused while another browser has the order."""
        held = self._locks.lock("ORDER", number, owner=_owner(browser, number),
                                ttl=self._edit_seconds, labels=enq.Labels(user=user))
        # The fence moves with the read. From here on, no earlier editor can change what was read.
        rows = self._sql("UPDATE orders SET fence = :token "
                         "WHERE number = :number AND fence <= :token RETURNING quantity",
                         number=number, token=held.token)
        if not rows:
            raise _overtaken(number)
        return Draft(rows[0][0], held.token)

    def renew(self, number: str, browser: str, token: int) -> enq.Held:
        """Raises LockLost if the edit has ended, as the calls below do."""
        return self._locks.resume("ORDER", number, owner=_owner(browser, number), token=token)

    def save(self, number: str, browser: str, token: int, quantity: int) -> None:
        held = self.renew(number, browser, token)
        if not self._sql("UPDATE orders SET quantity = :quantity "
                         "WHERE number = :number AND fence = :token RETURNING 1",
                         number=number, token=token, quantity=quantity):
            raise _overtaken(number)
        with contextlib.suppress(enq.Error):  # It is saved. At worst, the lock ends with its time.
            held.unlock()

    def cancel(self, number: str, browser: str, token: int) -> None:
        self.renew(number, browser, token).unlock()
