"""Keeps the helpers off the calling thread's core, and pins nothing.

Linux often wakes a thread on its waker's core though another is idle. Since the two then take turns, it may
leave them there for a tenth of a second.
"""

from __future__ import annotations

from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.ir.tensor import Index
from netc.backends.tvm.target import Machine

_WORDS = 16  # In a cpu_set_t.


def core(code: HostBuilder, machine: Machine) -> Index:
    """The one that this thread is on, or -1."""
    return code.cast(code.extern("int32", "sched_getcpu"), code.index) if machine.system == "linux" else -1


def leave(code: HostBuilder, machine: Machine, taken: Index) -> None:
    """If this thread is on that core, forbid it the core, which moves it at once, and allow it again."""
    if machine.system != "linux":
        return
    for _ in code.when(code.within(taken, 64 * _WORDS), code.equal(core(code, machine), taken)):
        allowed, (word, bit) = code.local(_WORDS, element="int64"), code.unravel(taken, (_WORDS, 64))
        arguments = 0, code.integer(8 * _WORDS), tirx.address_of(allowed.slot(0))
        for _ in code.when(code.equal(code.extern("int32", "sched_getaffinity", *arguments), 0)):
            for _ in range(2):
                allowed[word] = allowed[word] ^ (code.integer(1) << bit)
                code.extern("int32", "sched_setaffinity", *arguments)
