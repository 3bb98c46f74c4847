"""Between Python's values and the library's. ctypes cuts off what does not fit, so check first."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from ctypes import Array, c_char_p, c_size_t, sizeof
from itertools import accumulate

from . import _native as native
from . import errors
from .model import Cause, Entry, Event, Labels, LateAnswer, Notice, Row, State, StateChange, Tls

_MODES = {mode: mode.encode() for mode in "ESXORUVWC"}
_SCOPES = frozenset(range(4))
_REQUEST_SIZE = sizeof(native.Request)
_ONE_ENTRY = native.Entry * 1
_MILLISECONDS_MAX = 2**32 - 1


def _utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise errors.Invalid(f"{text[error.start]!r} is not a character") from None


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected str, not {type(text).__name__}")
    if "\0" in text:
        raise errors.Invalid(f"{text!r} contains NUL")
    return _utf8(text)


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def milliseconds(seconds: float) -> int:
    try:
        is_in_range = 0 <= seconds <= _MILLISECONDS_MAX / 1000
    except TypeError:
        raise TypeError(f"expected a number of seconds, not {seconds!r}") from None
    if not is_in_range:
        raise errors.Invalid(f"{seconds} seconds is out of range")
    return math.ceil(seconds * 1000)


def lifetime_ms(ttl: float | None) -> int:
    """To the library 0 means none, so a ttl of 0 must not get there."""
    if ttl is None:
        return 0
    if ttl == 0:
        raise errors.Invalid(f"a ttl of {ttl} seconds is out of range")
    return milliseconds(ttl)


def checked_number(number: int, what: str, least: int) -> int:
    if not isinstance(number, int):
        raise TypeError(f"a {what} is an int, not {type(number).__name__}")
    if not least <= number < 2**64:
        raise errors.Invalid(f"{number} is not a {what}")
    return number


def native_labels(labels: Labels) -> native.Labels:
    if not isinstance(labels, Labels):  # A dict or a str would pass as its keys or its letters.
        raise TypeError(f"expected enq.Labels, not {type(labels).__name__}")
    return native.Labels(*map(encode, labels))


def native_options(hosts: str | Iterable[str], timeout: float, lease: float | None, labels: Labels,
                   tls: Tls | None, cluster: str | None) -> native.Options:
    options = native.Options(
        size=sizeof(native.Options),
        hosts=encode(hosts if isinstance(hosts, str) else ",".join(hosts)),
        timeout_ms=max(milliseconds(timeout), 1), lease_ms=milliseconds(lease or 0),
        labels=native_labels(labels), flags=native.CLOSE_AT_EXIT)
    if not options.hosts:  # To the library that means 127.0.0.1.
        raise errors.Invalid("hosts: the list is empty")
    if tls:
        options.tls_ca, options.tls_certificate, options.tls_key = map(os.fsencode, tls)
    if cluster is not None:
        if not re.fullmatch("(?!0{8})([0-9a-fA-F]{8}){1,2}", cluster):
            raise errors.Invalid(f"{cluster!r} is neither a table id nor its first eight digits")
        options.cluster_id = int(cluster[:8], 16)
    return options


def _native_entries(entries: Sequence[Entry]) -> "Array[native.Entry]":
    """Works on whole columns: a ctypes object for each entry would cost more than the server."""
    if len(entries) == 1:
        name, argument, mode, scope = entries[0]
        if mode in _MODES and scope in _SCOPES:
            return _ONE_ENTRY(native.Entry(encode(name), encode(argument), _MODES[mode], scope))
    names, arguments, modes, scopes = zip(*entries, strict=True)
    if not (_MODES.keys() >= set(modes) and _SCOPES.issuperset(scopes)):
        raise errors.Invalid(f"a mode is one of {''.join(_MODES)}, and a scope is 0 to 3")
    texts = _utf8("\0".join(names + arguments))
    sizes = [len(text) + 1 for text in texts.split(b"\0")]
    if len(sizes) > 2 * len(names):
        for text in names + arguments:
            encode(text)
    pointer = c_char_p(texts)
    addresses = list(accumulate(sizes, initial=c_size_t.from_buffer(pointer).value))
    packed = b"".join(map(native.pack_entry, addresses, addresses[len(names):],
                          map(_MODES.__getitem__, modes), scopes))
    array = (native.Entry * len(names)).from_buffer_copy(packed)
    vars(array)["texts"] = pointer  # It keeps them alive.
    return array


def native_request(owner: str, locks: Sequence[Entry], unlocks: Sequence[Entry]) -> native.Request:
    """One that only unlocks goes on in the background when it is given up."""
    request = native.Request(_REQUEST_SIZE, encode(owner))
    if locks:
        request.locks, request.lock_count = _native_entries(locks), len(locks)
    else:
        request.flags = native.KEEP_TRYING
    if unlocks:
        request.unlocks, request.unlock_count = _native_entries(unlocks), len(unlocks)
    return request


def row_of(row: native.Row) -> Row:
    labels = row.labels
    return Row(decode(row.name), decode(row.argument), decode(row.mode), decode(row.owner),
               row.owner_count, decode(row.update_owner), row.update_count, bool(row.backup),
               row.token, row.granted_at_s,
               Labels(*[decode(getattr(labels, name)) for name in Labels._fields]),
               row.time_left_ms / 1000 or None)


def _named_row(reply: native.Reply) -> Row | None:
    return row_of(reply.row.contents) if reply.row else None


def _result_name(reply: native.Reply) -> str:
    return decode(native.lib.enq_result_name(reply.result))


def event_of(reply: native.Reply) -> Event:
    if reply.kind == native.NOTICE:
        return Notice(Cause(reply.cause), _named_row(reply))
    if reply.kind == native.LATE_ANSWER:
        return LateAnswer(reply.call, reply.result == native.OK, _result_name(reply), reply.token)
    return StateChange(State(reply.state))


def _refusal(reply: native.Reply, message: str, name: str) -> errors.Refused:
    holder = _named_row(reply)
    if holder:
        message += (f": {holder.name!r} {holder.argument!r} is held in mode {holder.mode} by "
                    f"{holder.owner!r} (user {holder.labels.user!r})")
        if holder.time_left:
            message += f", for another {math.ceil(holder.time_left)} s"
    refusal = errors.Refused(message, name)
    if reply.result == native.DEADLOCK:
        refusal = errors.Deadlock(message, name)
        refusal.cycle = tuple(map(decode, reply.cycle[:reply.cycle_count]))
    refusal.holder, refusal.index = holder, reply.lock_index
    return refusal


def last_error() -> errors.Error:
    """The exception for the result that this thread has just got."""
    reply = native.last_reply()
    message, name = decode(reply.message), _result_name(reply)
    if reply.result == native.NOT_HELD:
        return errors.LockLost(message, name)
    if reply.result in native.REFUSALS:
        return _refusal(reply, message, name)
    if reply.result in native.LIMITS:
        return errors.LimitExceeded(message, name)
    if reply.result == native.OUTCOME_UNKNOWN:
        unknown = errors.OutcomeUnknown(message, name)
        unknown.call = reply.call
        return unknown
    kinds = {native.INVALID: errors.Invalid, native.SESSION_LOST: errors.SessionLost,
             native.UNREACHABLE: errors.Unreachable}
    return kinds.get(reply.result, errors.Error)(message, name)
