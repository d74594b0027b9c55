"""The builder of the CPU's kernels: loops over threads and over vectors, and prefetches."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from math import prod

from tvm import tirx

from netc.backends.tvm.codegen.host_builder import HostBuilder
from netc.backends.tvm.ir.builder import Expr, dtype_of
from netc.backends.tvm.ir.tensor import Index, Tensor, is_always, is_known
from netc.backends.tvm.target import Machine

# Less than so many vector operations do not pay for moving their data to another core.
MIN_PARALLEL_WORK = 4096


class CpuBuilder(HostBuilder):
    """A call is split into so many `tasks`. Each runs the kernel's function, with its own number as `task`.

    The function reads its `arguments` from the table of calls. The task's private tensors lie `scratch`
    floats further on than the first task's.
    """

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self.machine, self.lanes, self._taken = machine, machine.lanes, 0
        self.arguments, self.task, self.tasks, self.scratch = (HostBuilder.parameter(self) for _ in range(4))

    def parameter(self) -> Expr:
        self._taken += 1
        return self.word(self.arguments, self._taken - 1)

    # Statements

    def parallel_for(
        self, shape: Sequence[Index], work: Index = MIN_PARALLEL_WORK
    ) -> Iterator[tuple[Index, ...]]:
        """This task's part of a grid. With little `work`, the first takes it all."""
        count = prod(shape)
        if self.machine.threads == 1:
            yield from self.grid(shape)
        elif (count <= 1) is True or (work < MIN_PARALLEL_WORK) is True:
            for _ in self.when(self.task < 1):
                yield from self.grid(shape)
        else:
            tasks = self.select(work < MIN_PARALLEL_WORK, 1, self.tasks)
            first, last = (self.let(tirx.Div((self.task + i) * count, tasks)) for i in (0, 1))
            for cell in self.range(first, last if is_known(work) else self.min(last, count)):
                yield self.unravel(cell, shape)

    def vectors(self, length: Index, first: Index = 0, count: Index = None) -> Iterator[tuple[Index, int]]:
        """The start and width of each vector along an axis, or of `count` of them from the `first`.

        What whole vectors leave is one narrower vector or, if the length is an argument, single elements.
        """
        whole = self.divide(length, self.lanes)
        rest, count = length - whole * self.lanes, whole + 1 if count is None else count
        even = is_always(rest, 0) and is_known(count) and whole % count == 0
        for vector in self.range(count if even else self.min(count, whole - first)):
            yield self.let((first + vector) * self.lanes), self.lanes
        for _ in self.when(not is_always(rest, 0), first + count > whole):
            if is_known(rest):
                yield whole * self.lanes, rest
            else:
                yield from ((i, 1) for i in self.range(whole * self.lanes, length))

    def overlapping(self, length: Index, width: int) -> Iterator[Index]:
        """The starts of pieces of one width. The last steps back to fit, and so does some work again."""
        for piece in self.range(self.ceil_div(length, width)):
            yield self.start_of(piece, length, width)

    def outlined(self) -> Iterator[None]:
        """A block that is a function of its own, so that nothing around it competes for its registers."""
        return self._marked("compute_scope", "outlined")

    # Memory

    def thread_local(self, tensor: Tensor) -> Tensor:
        """This task's copy of a private tensor."""
        return tensor.shifted(self.scratch)

    def indices(self, row: Tensor) -> list[Index]:
        """The whole numbers in a row of a table."""
        return [self.cast(self.load(row.at(i)), self.index) for i in range(row.size)]

    def prefetch(self, address: Index, level: int = 2) -> None:
        """Ask for a line in that level of the cache. Any address is safe."""
        line = self.pointer(address)
        self.add(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", line, 0, 4 - level, 1)))

    # Indices

    def partition(self, i: Index, parts: Index, count: Index) -> tuple[Index, Index]:
        """The start and end of one of `parts` even stretches of `count` things."""
        return self.divide(i * count, parts), self.divide((i + 1) * count, parts)

    def start_of(self, piece: Index, length: Index, width: int) -> Index:
        even = is_known(length) and length % width == 0
        return self.let(piece * width if even else self.min(piece * width, length - width))

    # Arithmetic

    def broadcast(self, scalar: Expr, lanes: int = 0) -> Expr:
        return self.let(tirx.Broadcast(scalar, lanes or self.lanes))

    def intrinsic(self, name: str, element: str, *operands: Expr) -> Expr:
        """One of the processor's instructions, by LLVM's name. It gives a register of that `element`."""
        result = dtype_of(self.lanes * 32 // int(element.removeprefix("int")), element)
        return self.let(tirx.call_llvm_pure_intrin(result, f"llvm.{name}", *operands))

    def reduce_each(self, vectors: Sequence[Expr], combine: Callable[[Expr, Expr], Expr]) -> Expr:
        """The horizontal reductions of as many vectors as one has lanes, as the lanes of one vector."""
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            halves = range(0, 2 * self.lanes, 2), range(1, 2 * self.lanes, 2)
            vectors = [combine(*(self.shuffle(pair, half) for half in halves)) for pair in pairs]
        return vectors[0]

    def reduce_lanes(self, vector: Expr, combine: Callable[[Expr, Expr], Expr] = operator.add) -> Expr:
        """A horizontal reduction: combine a vector's lanes, by halves."""
        lanes = self.width(vector)
        if lanes == 1:
            return vector
        half = lanes // 2
        halves = self.shuffle([vector], range(half)), self.shuffle([vector], range(half, 2 * half))
        total = self.reduce_lanes(self.let(combine(*halves)), combine)
        return combine(total, self.shuffle([vector], [lanes - 1])) if lanes % 2 else total
