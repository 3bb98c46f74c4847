"""Owner ids and arguments."""

import ctypes
import os

from . import _native as native
from ._convert import decode, encode, last_error

WILDCARD = "\uffff"


def new_owner() -> str:
    """An id that no other owner has."""
    return os.urandom(12).hex()


def argument(*fields: tuple[str | None, int]) -> str:
    """Joins (value, width) pairs. A value is padded with blanks, and None becomes wildcards.

    A value that contains WILDCARD is Invalid, so a user's text can never lock more than its key.
    """
    native_fields = (native.Field * len(fields))(
        *[native.Field(None if value is None else encode(value), width) for value, width in fields])
    joined = ctypes.create_string_buffer(native.ARGUMENT_SIZE)
    with native.reply_guard:
        if native.lib.enq_make_argument(native_fields, len(fields), joined):
            raise last_error()
    return decode(joined.value)
