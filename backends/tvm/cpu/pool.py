"""The process's one pool of threads, which help whichever thread runs a module.

Helpers are Python's own threads. They sleep on a lock, and work in generated code, outside the GIL.
"""

import ctypes
import os
import threading
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np

from netc.backends.cores import usable_cores
from netc.backends.tvm.cpu import affinity

LINE = 16  # Words between two that different threads write: a pair of cache lines.
_Entry = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


class Word(IntEnum):
    """Where the 64-bit words of a job lie. Whoever makes it fills in the first three, and zeroes the rest."""

    TABLE = 0  # A pointer to a pointer for each call, to its kernel's address and its arguments.
    TASKS = 1  # How many tasks each call is split into.
    PRIVATE = 2  # The floats of scratch that each task has.
    END = 3  # The count of steps that have been asked for, over all runs. A step makes one call.
    SHIFT = 4  # From a step's number to its call's.
    DONE = LINE  # The count of tasks that are finished, over all runs.
    CLAIMS = 2 * LINE  # A line for each task, with the count of steps for which it has been taken.


class Job:
    """What the threads that run one module share. `module` has the entries that `driver.py` writes."""

    def __init__(self, module: Any, table: int, tasks: int, private: int) -> None:
        self._module, self._words = module, np.zeros(Word.CLAIMS + LINE * (tasks + 1), np.int64)
        words = self._words[-self._words.ctypes.data // 8 % LINE :]
        words[: Word.END] = table, tasks, private
        self.pointer, self.tasks, self.is_running = words.ctypes.data, tasks, False
        self._lead, self.help = _Entry(module["lead"]()), _Entry(module["help"]())

    def run(self, first: int, last: int) -> None:
        """Make those calls, with whatever helpers are free, or become so."""
        self.is_running = True
        try:
            if self.tasks > 1:
                _own_pool().invite(self)
            self._lead(self.pointer, first, last)
        finally:
            self.is_running = False


class _Helper:
    """A thread of the pool. `wanted` tells its generated code which job it is invited to, or is 0."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self._task, self._wanted, self._asleep = 0, ctypes.c_int64(), threading.Lock()
        self._asleep.acquire()
        self._thread = threading.Thread(target=self._serve, name="netc-helper", daemon=True)
        self._thread.start()

    def invite(self, job: Job, task: int) -> None:
        if self._wanted.value != job.pointer:  # Otherwise it still spins, where it is.
            affinity.keep_away(self._thread.native_id or 0)
        self.job, self._task, self._wanted.value = job, task, job.pointer
        if self._asleep.locked():
            self._asleep.release()

    def _serve(self) -> None:
        while self._asleep.acquire():
            affinity.set_free()
            if job := self.job:
                job.help(job.pointer, self._task % job.tasks, ctypes.addressof(self._wanted))


class _Pool:
    def __init__(self) -> None:
        self._helpers, self._lock = list[_Helper](), threading.Lock()

    def invite(self, job: Job) -> None:
        """Wake a helper for each task but the caller's. Those that serve another run are left to it."""
        with self._lock:
            free = [
                each for each in self._helpers if not each.job or each.job is job or not each.job.is_running
            ]
            with suppress(RuntimeError):  # The system allows no more threads, or Python is exiting.
                while len(free) < job.tasks - 1 and len(self._helpers) < usable_cores() - 1:
                    self._helpers.append(_Helper())
                    free.append(self._helpers[-1])
            for task, helper in zip(range(1, job.tasks), free, strict=False):
                helper.invite(job, task)


# By process id: a forked child has none of its parent's threads, and so starts a pool of its own.
_pools = dict[int, _Pool]()


def _own_pool() -> _Pool:
    return _pools.get(process := os.getpid()) or _pools.setdefault(process, _Pool())
