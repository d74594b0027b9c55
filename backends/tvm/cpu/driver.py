"""The CPU's driver: one loop over a table of calls, which any number of threads may run together.

A *step* makes one call, as a fixed count of tasks. A thread claims its own task, so that its share of a map
stays in its cache from layer to layer, and then any that nobody has claimed. The count of finished tasks
tells which step is under way. So no thread is ever waited for but one that is in the middle of a task.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.cpu.pool import LINE, Word
from netc.backends.tvm.ir.builder import Local
from netc.backends.tvm.ir.tensor import Index
from netc.backends.tvm.target import Machine

# A wait is counted in spins, of some 30 ns each.
STEAL_AFTER = 64  # Its owner would have claimed a task by then.
YIELD_AFTER = 2048  # From then on each spin offers the core to other threads, and takes some 500 ns.
IDLE_YIELDS = 2000  # What all helpers together spend on waiting for the next run, before they sleep.

# What TVM's loop IR cannot say. LLVM inlines these.
_INSTRUCTIONS = """
define i64 @word_load(i64 %at) {
  %word = inttoptr i64 %at to ptr
  %value = load atomic i64, ptr %word acquire, align 8
  ret i64 %value
}
define i64 @word_store(i64 %at, i64 %value) {
  %word = inttoptr i64 %at to ptr
  store atomic i64 %value, ptr %word release, align 8
  ret i64 0
}
define i64 @word_add(i64 %at, i64 %value) {
  %word = inttoptr i64 %at to ptr
  %old = atomicrmw add ptr %word, i64 %value acq_rel
  ret i64 %old
}
define i64 @word_swap_if(i64 %at, i64 %expected, i64 %value) {
  %word = inttoptr i64 %at to ptr
  %outcome = cmpxchg ptr %word, i64 %expected, i64 %value acq_rel acquire
  %old = extractvalue { i64, i1 } %outcome, 0
  ret i64 %old
}
define i64 @call_kernel(i64 %at, i64 %arguments, i64 %task, i64 %tasks, i64 %scratch) {
  %kernel = inttoptr i64 %at to ptr
  call i32 %kernel(ptr null, i64 %arguments, i64 %task, i64 %tasks, i64 %scratch)
  ret i64 0
}
"""
_PAUSE = {"x86_64": ("llvm.x86.sse2.pause",), "aarch64": ("llvm.aarch64.isb", 15)}


class DriverBuilder(HostBuilder):
    """The builder of an entry, whose first parameter is a job's pointer. Pointers here count bytes."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.parameters, self.blocks, self.machine = [], [[]], machine  # It does without `memory`.
        self.job = self.parameter()

    def lead(self) -> Any:
        """`lead(job, first, last)` makes those calls, and returns when all are finished."""
        first, last = self.parameter(), self.parameter()
        for _ in self.importing(_INSTRUCTIONS):
            start, tasks, steals = self.get(Word.END), self.get(Word.TASKS), self.variable(0)
            self.set(Word.DONE, start * tasks)  # It is so already, unless a fork has cut a run short.
            self.set(Word.SHIFT, first - start)
            self.set(Word.END, end := self.let(start + last - first))
            for step in self.range(start, end):
                self.take_part(step, self.integer(0), tasks, steals)
        return self.function()

    def help(self) -> Any:
        """`help(job, task, wanted)` joins in a job's runs, with a task of its own.

        Between runs it returns if the word at `wanted` no longer points at the job. It also does so if no run
        has come for a while, and then zeroes that word.
        """
        task, wanted = self.parameter(), self.parameter()
        for _ in self.importing(_INSTRUCTIONS):
            tasks, steals, spins = self.get(Word.TASKS), self.variable(0), self.variable(0)
            patience = self.let(YIELD_AFTER + tirx.Div(self.integer(IDLE_YIELDS), tasks - 1))
            for _ in self.repeat_while(spins.slot(0) < patience):
                step, end = self.let(tirx.Div(self.get(Word.DONE), tasks)), self.get(Word.END)
                for _ in self.when(step < end):
                    self.take_part(step, task, tasks, steals)
                    spins[0] = 0
                for _ in self.when(step >= end):
                    self.spin(spins)
                    for _ in self.when(tirx.NE(self.read(wanted), self.job)):
                        spins[0] = patience
            self.extern("int64", "word_swap_if", wanted, self.job, self.integer(0))
        return self.function()

    def take_part(self, step: Index, own: Index, tasks: Index, steals: Local) -> None:
        """Work on a step until it is finished. A thread that had to steal last time does so without delay."""
        delay, spins = self.select(steals[0] > 0, self.integer(0), STEAL_AFTER), self.variable(0)
        steals[0] = 0
        for _ in self.claiming(step, own):
            self.run_task(step, own, tasks)
        done = tirx.call_extern("int64", "word_load", self.job + 8 * Word.DONE)
        for _ in self.repeat_while(done < (step + 1) * tasks):
            for _ in self.when(self.equal(spins[0], delay)):
                for other in self.range(1, tasks):
                    task = self.let(tirx.Mod(own + other, tasks))
                    for _ in self.claiming(step, task):
                        self.run_task(step, task, tasks)
                        steals[0] = 1
            self.spin(spins)

    def claiming(self, step: Index, task: Index) -> Iterator[None]:
        """A block that only one thread enters, for each task of each step."""
        claim = self.let(self.job + 8 * (Word.CLAIMS + LINE * task))
        seen = self.read(claim)
        for _ in self.when(seen <= step):
            yield from self.when(
                self.equal(self.extern("int64", "word_swap_if", claim, seen, step + 1), seen)
            )

    def run_task(self, step: Index, task: Index, tasks: Index) -> None:
        """The run cannot end before this task does, so its table is still there."""
        call = self.read(self.get(Word.TABLE) + 8 * (step + self.get(Word.SHIFT)))
        arguments, scratch = self.divide(call + 8, 4), task * self.get(Word.PRIVATE)
        self.extern("int64", "call_kernel", self.read(call), arguments, task, tasks, scratch)
        self.extern("int64", "word_add", self.job + 8 * Word.DONE, self.integer(1))

    def spin(self, spins: Local) -> None:
        self.add(tirx.Evaluate(tirx.call_llvm_intrin("void", *_PAUSE[self.machine.family])))
        for _ in self.when(spins[0] > YIELD_AFTER):
            self.extern("int32", "SwitchToThread" if self.machine.system == "win32" else "sched_yield")
        spins[0] = spins[0] + 1

    # Words

    def read(self, pointer: Index) -> Index:
        return self.extern("int64", "word_load", pointer)

    def get(self, word: Word) -> Index:
        return self.read(self.job + 8 * word)

    def set(self, word: Word, value: Index) -> None:
        self.extern("int64", "word_store", self.job + 8 * word, self.integer(value))
