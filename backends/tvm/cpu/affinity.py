"""Wakes a helper on another core than the caller's, and pins nothing.

Linux often queues a thread on its waker's core though another is idle, and leaves it there for milliseconds.
Other systems are left to themselves.
"""

import ctypes
import os
import sys
from contextlib import suppress

if sys.platform == "linux":
    _own_core = ctypes.PyDLL(None).sched_getcpu


def keep_away(thread: int) -> None:
    """Forbid a thread, by its native id, the core that this one is on."""
    if sys.platform == "linux":
        with suppress(OSError):  # There is no other core.
            os.sched_setaffinity(thread, os.sched_getaffinity(os.getpid()) - {_own_core()})


def set_free() -> None:
    """Allow this thread all the process's cores again."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setaffinity(0, os.sched_getaffinity(os.getpid()))
