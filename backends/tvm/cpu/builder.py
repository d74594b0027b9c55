"""The builder of the CPU's kernels: loops over threads and over vectors, and prefetches."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

from tvm import ir, tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.cpu import affinity
from netc.backends.tvm.ir.builder import Expr
from netc.backends.tvm.ir.kernel import Kernel
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.target import Machine
from netc.graph.integers import ceil_div

# Less than so many vector operations do not pay for moving their data to another core.
MIN_PARALLEL_WORK = 4096


class CpuBuilder(HostBuilder):
    """Kernels are SPMD: every thread runs the same function, with its own number as the `worker`."""

    def __init__(self, machine: Machine, private: int = 0) -> None:
        super().__init__()
        self.machine, self.lanes, self.private = machine, machine.lanes, private
        self.worker: Index = 0

    def write(self, kernel: Kernel) -> Any:
        """Every worker calls a kernel's function, with its own number."""
        if self.machine.threads > 1:
            self.worker = self.parameter()
        return super().write(kernel)

    # Statements

    def parallel_for(
        self, shape: Sequence[int], work: float = MIN_PARALLEL_WORK
    ) -> Iterator[tuple[Index, ...]]:
        """This worker's part of a grid, by a static schedule. With little `work`, the first takes it all."""
        count = prod(shape)
        workers = min(self.machine.threads, count) if work >= MIN_PARALLEL_WORK else 1
        for _ in self.when(workers == self.machine.threads or self.worker < workers):
            if workers <= 1:
                yield from self.grid(shape)
                continue
            for task in self.range(*self.partition(self.worker, workers, count)):
                yield self.unravel(task, shape)

    def vectors(self, length: int, first: Index = 0, count: int | None = None) -> Iterator[tuple[Index, int]]:
        """The start and width of each vector along an axis, or of `count` of them from the `first`."""
        whole, rest = divmod(length, self.lanes)
        count = whole + 1 if count is None else count
        for vector in self.range(count if whole % count == 0 == rest else self.min(count, whole - first)):
            yield self.let((first + vector) * self.lanes), self.lanes
        if rest:
            for _ in self.when(first + count > whole):
                yield whole * self.lanes, rest

    def overlapping(self, length: int, width: int) -> Iterator[Index]:
        """The starts of pieces of one width. The last steps back to fit, and so does some work again."""
        for piece in self.range(ceil_div(length, width)):
            yield self.start_of(piece, length, width)

    def outlined(self) -> Iterator[None]:
        """A block that is a function of its own, so that nothing around it competes for its registers."""
        return self._marked("compute_scope", "outlined")

    def parallel_region(self) -> Iterator[None]:
        """A block that all threads run. They are woken once, however many calls it has."""
        if self.machine.threads == 1:
            return super().parallel_region()
        return affinity.spread(self, self._marked("pragma_parallel_launch_point"))

    def call(self, name: str, addresses: Sequence[Index]) -> None:
        """Run a kernel for each worker, and wait for all. With too few threads, some stand in for several."""
        if self.machine.threads == 1:
            self._call(name, *addresses)
            return
        for _ in self._marked("pragma_parallel_barrier_when_finish"):
            for worker in self._loop(0, self.machine.threads, tirx.ForKind.PARALLEL):
                self._call(name, worker, *addresses)

    def _call(self, name: str, *arguments: Index) -> None:
        self.extern("int32", name, self.parameters[0], *arguments)

    def _marked(self, key: str, value: str = "") -> Iterator[None]:
        return self._nested(lambda body: tirx.AttrStmt(0, key, ir.StringImm(value), body))

    # Memory

    def thread_local(self, tensor: Tensor) -> Tensor:
        """This thread's copy of a private tensor."""
        return tensor.shifted(self.worker * self.private)

    def indices(self, row: Tensor) -> list[Index]:
        """The whole numbers in a row of a table."""
        return [self.cast(self.load(row.at(i)), self.index) for i in range(row.size)]

    def prefetch(self, address: Index, level: int = 2) -> None:
        """Ask for a line in that level of the cache. Any address is safe."""
        line = self._pointer(address)
        self.add(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", line, 0, 4 - level, 1)))

    # Indices

    def partition(self, i: Index, parts: int, count: int) -> tuple[Index, Index]:
        """The start and end of one of `parts` even stretches of `count` things."""
        return self.divide(i * count, parts), self.divide((i + 1) * count, parts)

    def start_of(self, piece: Index, length: int, width: int) -> Index:
        return self.let(self.min(piece * width, length - width) if length % width else piece * width)

    # Arithmetic

    def broadcast(self, scalar: Expr) -> Expr:
        return self.let(tirx.Broadcast(scalar, self.lanes))

    def reduce_lanes(self, vector: Expr, combine: Callable[[Expr, Expr], Expr] = operator.add) -> Expr:
        """A horizontal reduction: combine a vector's lanes, by halves."""
        lanes = self.width(vector)
        if lanes == 1:
            return vector
        half = lanes // 2
        halves = self.shuffle([vector], range(half)), self.shuffle([vector], range(half, 2 * half))
        total = self.reduce_lanes(self.let(combine(*halves)), combine)
        return combine(total, self.shuffle([vector], [lanes - 1])) if lanes % 2 else total
