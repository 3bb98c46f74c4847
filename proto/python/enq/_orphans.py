"""A lock that was taken through asyncio.to_thread or run_in_executor, for a task that is cancelled.

The thread cannot be stopped, and nobody gets its result. Any other Held that is dropped may still
protect running code, so only this case is unlocked. Python has no public way to recognise it. If
the private ones change, the Held warns like any other that is dropped.
"""

import contextlib
import sys
from types import FrameType
from typing import Any

from ._holding import Holding
from .errors import Error

_FRAMES_SEARCHED = 12


def _unlock_if_cancelled(awaited: Any, held: Holding) -> None:
    if awaited.cancelled() and held._ttl is None:
        with contextlib.suppress(Error):
            held._unlock_in_background()


def _after_job(job: Any) -> None:
    held = None if job.exception() else job.result()
    if not isinstance(held, Holding):
        return
    for callback in job._done_callbacks:
        for cell in getattr(callback, "__closure__", None) or ():
            if sys.modules["asyncio"].isfuture(awaited := cell.cell_contents):
                try:  # This runs after the loop has passed the result on, or failed to.
                    awaited.get_loop().call_soon_threadsafe(_unlock_if_cancelled, awaited, held)
                except RuntimeError:
                    _unlock_if_cancelled(awaited, held)


def mind_the_current_job() -> None:
    pools = sys.modules.get("concurrent.futures.thread")
    if not pools or "asyncio" not in sys.modules:
        return
    frame: FrameType | None = sys._getframe()
    with contextlib.suppress(AttributeError, KeyError):
        run = pools._WorkItem.run.__code__
        for _ in range(_FRAMES_SEARCHED):
            if frame and frame.f_code is run:
                job = frame.f_locals["self"].future
                if _after_job not in job._done_callbacks:
                    job.add_done_callback(_after_job)
                return
            frame = frame and frame.f_back
