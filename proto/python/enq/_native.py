"""enq.h, for ctypes."""

import ctypes
import os
import struct
import threading
from ctypes import (POINTER, Structure, c_char, c_char_p, c_int, c_size_t, c_ubyte, c_uint32,
                    c_uint64, c_void_p)

OK, DEADLOCK, NOT_HELD, SESSION_LOST = 0, 6, 9, 32
REFUSALS, LIMITS, INVALID = range(1, 20), range(20, 30), 30
UNREACHABLE, OUTCOME_UNKNOWN, PENDING = 100, 101, 102
LATE_ANSWER, NOTICE = 1, 2
DETACHED, KEEP_HANDED_OVER, KEEP_TRYING, DIALOG_ONLY = 1, 2, 4, 8
SAFE, LOST, NO_LOCKS = 1, 3, 4
READABLE, WRITABLE = 1, 2
CLOSE_AT_EXIT = 1
NEWS = 1
ARGUMENT_SIZE = 601
PARTY_OWNERS_MAX = 256

Watch = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_int)


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Labels(Structure):
    _fields_ = _fields(c_char_p, "user client transaction object host process")


class Options(Structure):
    _fields_ = [
        ("size", c_size_t), ("hosts", c_char_p), *_fields(c_uint32, "port timeout_ms lease_ms"),
        ("labels", Labels), *_fields(c_char_p, "tls_ca tls_certificate tls_key"),
        *_fields(c_void_p, "watch watch_context on_doubt doubt_context"),
        *_fields(c_uint32, "cluster_id flags")]


class Row(Structure):
    _fields_ = [
        *_fields(c_char_p, "name argument owner update_owner"), ("labels", Labels),
        *_fields(c_uint64, "token granted_at_s"), *_fields(c_uint32, "owner_count update_count"),
        ("mode", c_char), ("backup", c_ubyte), ("time_left_ms", c_uint32)]


class Reply(Structure):
    _fields_ = [
        *_fields(c_int, "kind result"), *_fields(c_uint64, "call tag token count"),
        ("message", c_char_p), ("row", POINTER(Row)),
        ("not_held", POINTER(c_uint32)), ("not_held_count", c_size_t),
        ("cycle", POINTER(c_char_p)), ("cycle_count", c_size_t),
        ("rows", POINTER(POINTER(Row))), ("row_count", c_size_t),
        *_fields(c_uint32, "lock_index retry_after_ms"), *_fields(c_int, "cause state"),
        ("time_left_ms", c_uint32), *_fields(c_uint64, "serial cursor")]


class Entry(Structure):
    _fields_ = [*_fields(c_char_p, "name argument"), ("mode", c_char), ("scope", c_ubyte)]


pack_entry = struct.Struct("PPcB0P").pack  # The same, with the addresses of its texts.


class Request(Structure):
    _fields_ = [
        ("size", c_size_t), *_fields(c_char_p, "owner update_owner"),
        ("locks", POINTER(Entry)), ("lock_count", c_size_t),
        ("unlocks", POINTER(Entry)), ("unlock_count", c_size_t),
        ("labels", POINTER(Labels)), *_fields(c_uint32, "wait_ms flags ttl_ms"),
        ("party", POINTER(c_char_p)), ("party_count", c_size_t), ("token", c_uint64)]


class Filter(Structure):
    _fields_ = [("size", c_size_t), *_fields(c_char_p, "name argument owner user")]


class Field(Structure):
    _fields_ = [("value", c_char_p), ("width", c_size_t)]


def _load(kind: type[ctypes.CDLL]) -> ctypes.CDLL:
    try:
        return kind(os.environ.get("ENQ_LIBRARY") or "libenq.so.0")
    except OSError as error:
        raise ImportError(f"{error}. Install libenq, or set ENQ_LIBRARY to its path.") from None


# A call through `lib` keeps the GIL, since getting it back among busy threads takes longer than the
# call. Whatever may wait goes through `waiting`, which releases it.
lib, waiting = _load(ctypes.PyDLL), _load(ctypes.CDLL)


def _declare(name: str, returns: type | None, *takes: type) -> None:
    for library in lib, waiting:
        function = getattr(library, name)
        function.restype, function.argtypes = returns, takes


def _declare_start(name: str, *takes: type) -> None:
    _declare(f"enq_start_{name}", c_int, c_void_p, *takes, c_uint64, POINTER(c_uint64))


_declare("enq_result_name", c_char_p, c_int)
_declare("enq_open", c_int, POINTER(Options), POINTER(c_void_p))
_declare("enq_close", c_int, c_void_p, c_uint32)
_declare("enq_session_state", c_int, c_void_p)
_declare("enq_owner_state", c_int, c_void_p, c_char_p)
_declare("enq_last_reply", POINTER(Reply))
_declare("enq_save_reply", c_void_p)
_declare("enq_restore_reply", None, c_void_p)
_declare_start("lock", POINTER(Request))
_declare_start("release", c_char_p, c_char_p, c_uint32)
_declare_start("release_after", c_char_p, c_uint32, c_uint64, c_uint32)
_declare_start("renew", c_char_p, c_uint32, c_uint64)
_declare_start("resume", c_char_p, c_uint32, c_uint64, c_char_p, c_char_p)
_declare_start("hand_over", c_char_p, c_uint32)
_declare_start("check_token", c_char_p, c_char_p, c_uint64)
_declare_start("check_owners", c_char_p, c_char_p)
_declare_start("list", POINTER(Filter), c_uint64)
_declare_start("ping")
_declare("enq_wait", c_int, c_void_p, c_uint64, c_int)
_declare("enq_next", POINTER(Reply), c_void_p, c_int)
_declare("enq_abandon", c_int, c_void_p, c_uint64)
_declare("enq_announce", None, c_void_p, c_uint64)
_declare("enq_next_announced", c_uint64, c_void_p, c_int)
_declare("enq_flush", c_int, c_void_p)
_declare("enq_process", None, c_void_p, c_int, c_int)
_declare("enq_make_argument", c_int, POINTER(Field), c_size_t, c_char_p)


class ReplyGuard(threading.local):
    """Held from a call until its reply has been read. A signal handler or a finalizer can run in
    between and make calls of its own; its guard then sets the first reply aside."""

    def __init__(self) -> None:
        self.saved: list[int | None] = []
        self.reply: Reply = lib.enq_last_reply().contents  # A thread's reply never moves.

    def __enter__(self) -> None:
        saved = self.saved
        saved.append(lib.enq_save_reply() if saved else None)

    def __exit__(self, _type: object, _raised: object, _traceback: object) -> None:
        if saved := self.saved.pop():
            lib.enq_restore_reply(saved)


reply_guard = ReplyGuard()


def last_reply() -> Reply:
    """Valid until this thread's next call."""
    return reply_guard.reply
