"""The builder for CPUs. All memory is one array of floats, so an address is an integer."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from math import prod
from typing import Any

from tvm import ir, tirx

from netc.backends.tvm import affinity
from netc.backends.tvm.builder import Builder, Expr, Local
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.schedule import Kernel
from netc.backends.tvm.tensor import Index, Tensor

__all__ = ["Code", "Expr", "Local"]

# Less than so many vector operations do not pay for moving their data to another core.
WORTH_SHARING = 4096


class Code(Builder):
    index = "int64"

    def __init__(self, machine: Machine, private: int = 0) -> None:
        super().__init__()
        self.machine, self.lanes, self.private = machine, machine.lanes, private
        self.parameters = [tirx.Var("memory", ir.PointerType(ir.PrimType("float32")))]
        self.memory = tirx.decl_buffer((self.integer(1 << 60),), "float32", "memory", layout=None)
        self.add(tirx.DeclBuffer(self.memory, data=self.parameters[0]))
        self.worker: Index = 0

    def write(self, kernel: Kernel) -> Any:
        """Every worker calls a kernel's function, with its own number."""
        if self.machine.threads > 1:
            self.worker = self.parameter()
        return super().write(kernel)

    def parameter(self) -> Expr:
        self.parameters.append(tirx.Var("address", "int64"))
        return self.parameters[-1]

    def function(self) -> Any:
        body = self._sequence([*self.blocks[0], tirx.Return(tirx.IntImm("int32", 0))])
        return tirx.PrimFunc(self.parameters, body, ir.PrimType("int32")).with_attr("tirx.noalias", True)

    # Statements

    def allocate(self, length: int, dtype: str) -> Any:
        buffer = tirx.decl_buffer((length,), dtype, "local", layout=None)
        self.add(tirx.AllocBuffer(buffer))
        return buffer

    def let(self, value: Expr) -> Expr:
        """The value must not be a vector of conditions, which TVM stores wrongly."""
        if isinstance(value, int):
            return value
        if str(value.ty.dtype) == self.index:
            return self._bind(value, "index")
        # TVM analyses what is bound to a name, and fails on some vectors. LLVM turns a slot into a register.
        slot = self.allocate(1, value.ty.dtype)
        self.add(tirx.BufferStore(slot, value, [0]))
        return tirx.BufferLoad(slot, [0])

    def share(self, shape: Sequence[int], work: float = WORTH_SHARING) -> Iterator[tuple[Index, ...]]:
        """This worker's stretch of a grid."""
        count = prod(shape)
        workers = min(self.machine.threads, count) if work >= WORTH_SHARING else 1
        for _ in self.when(workers == self.machine.threads or self.worker < workers):
            if workers <= 1:
                yield from self.grid(shape)
                continue
            for task in self.range(*self.part(self.worker, workers, count)):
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
        for piece in self.range(-(-length // width)):
            yield self.start_of(piece, length, width)

    def apart(self) -> Iterator[None]:
        """A block that is a function of its own, so that nothing around it competes for its registers."""
        return self._marked("compute_scope", "apart")

    def team(self) -> Iterator[None]:
        """A block that all threads run. They are woken once, however many calls it has."""
        if self.machine.threads == 1:
            return iter([None])
        return affinity.spread(self, self._marked("pragma_parallel_launch_point"))

    def extern(self, dtype: str, name: str, *arguments: Expr) -> Expr:
        """Call a function of C's."""
        return self._bind(tirx.call_extern(dtype, name, *arguments), name)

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

    def launch(self, name: str, addresses: Sequence[Index], blocks: int, threads: int) -> None:
        """Start a kernel on the GPU, whose memory lies in the same space of addresses."""
        self.add(tirx.Evaluate(tirx.call_packed(name, *map(self._pointer, addresses), blocks, threads)))

    # Memory

    def _pointer(self, address: Index) -> Expr:
        return tirx.address_of(tirx.BufferLoad(self.memory, [self.integer(address)]))

    def own(self, tensor: Tensor) -> Tensor:
        """This thread's copy of a private tensor."""
        return tensor.shifted(self.worker * self.private)

    def region(self, table: Index, number: int) -> Index:
        """Where a region starts, from a table of 64-bit addresses, each as wide as two floats."""
        return self.bits_as(self.load(table + 2 * number, 2), "int64", lanes=1)

    def load(self, address: Index, lanes: int = 1, stride: int = 1) -> Expr:
        if stride == 0 and lanes > 1:
            return self.let(tirx.Broadcast(self.load(address), lanes))
        return self.let(tirx.BufferLoad(self.memory, [self.ramp(address, lanes, stride)]))

    def indices(self, row: Tensor) -> list[Index]:
        """The whole numbers in a row of a table."""
        return [self.cast(self.load(row.at(i)), self.index) for i in range(row.size)]

    def gather(self, address: Index, shifts: Expr, stride: int) -> Expr:
        addresses = self.ramp(address, self.width(shifts), stride) + shifts
        return self.let(tirx.BufferLoad(self.memory, [addresses]))

    def store(self, address: Index, value: Expr, stride: int = 1) -> None:
        self.add(tirx.BufferStore(self.memory, value, [self.ramp(address, self.width(value), stride)]))

    def prefetch(self, address: Index, level: int = 2) -> None:
        """Ask for a line in that level of the cache. Any address is safe."""
        line = self._pointer(address)
        self.add(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", line, 0, 4 - level, 1)))

    # Indices

    def _unsigned(self, index: Expr) -> Expr:
        """TVM would look through a cast, and fails on a comparison whose left side it finds to be 0."""
        return tirx.reinterpret(f"u{self.index}", index)

    def part(self, i: Index, parts: int, count: int) -> tuple[Index, Index]:
        """The start and end of one of `parts` even stretches of `count` things."""
        return self.divide(i * count, parts), self.divide((i + 1) * count, parts)

    def start_of(self, piece: Index, length: int, width: int) -> Index:
        return self.let(self.min(piece * width, length - width) if length % width else piece * width)

    def ramp(self, start: Index, lanes: int, stride: int) -> Expr:
        return (
            self.integer(start) if lanes == 1 else tirx.Ramp(self.integer(start), self.integer(stride), lanes)
        )

    # Arithmetic

    def fma(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return self.math("fmuladd", a, b, c)

    def spread(self, scalar: Expr) -> Expr:
        return self.let(tirx.Broadcast(scalar, self.lanes))

    def across(self, vector: Expr, combine: Callable[[Expr, Expr], Expr] = operator.add) -> Expr:
        """Combine a vector's lanes, by halves."""
        lanes = self.width(vector)
        if lanes == 1:
            return vector
        half = lanes // 2
        halves = self.shuffle([vector], range(half)), self.shuffle([vector], range(half, 2 * half))
        total = self.across(self.let(combine(*halves)), combine)
        return combine(total, self.shuffle([vector], [lanes - 1])) if lanes % 2 else total

    def math(self, function: str, *operands: Expr) -> Expr:
        alike = self._alike(*operands)
        return self.let(tirx.call_llvm_pure_intrin(str(alike[0].ty.dtype), f"llvm.{function}", *alike))
