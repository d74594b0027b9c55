"""Keeps the worker threads off the calling thread's core, and pins nothing.

Linux often wakes a thread on its waker's core though another is idle. Since the two then yield to each other
at every barrier, it may leave them there for a tenth of a second.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator

from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.ir.tensor import Index

_WORDS = 16  # In a cpu_set_t.


def spread(code: HostBuilder, region: Iterator[None]) -> Iterator[None]:
    """The parallel `region`, at whose start a thread that shares the leader's core moves away."""
    if sys.platform != "linux":
        yield from region
        return
    leader, core = code.extern("int64", "pthread_self"), _core(code)
    for _ in region:
        follows = tirx.NE(code.extern("int64", "pthread_self"), leader)
        for _ in code.when(follows, core >= 0, code.equal(_core(code), core)):
            _leave(code, core)
        yield None


def _core(code: HostBuilder) -> Index:
    return code.cast(code.extern("int32", "sched_getcpu"), code.index)


def _leave(code: HostBuilder, core: Index) -> None:
    """Forbid this thread the core, which moves it at once, and allow it again."""
    allowed, (word, bit) = code.local(_WORDS, element="int64"), code.unravel(core, (_WORDS, 64))
    arguments = 0, code.integer(8 * _WORDS), tirx.address_of(allowed.slot(0))
    for _ in code.when(code.equal(code.extern("int32", "sched_getaffinity", *arguments), 0)):
        for _ in range(2):
            allowed[word] = allowed[word] ^ (code.integer(1) << bit)
            code.extern("int32", "sched_setaffinity", *arguments)
