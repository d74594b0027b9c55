"""A builder of TVM's loop IR, with which a kernel reads like the loops that it generates.

The body of `for i in code.range(n)` runs once in Python, and leaves a loop behind. All memory is one
array of floats, so an address is an integer. Kernels reach TVM only through this class, which lets a
cached module be planned and loaded without importing the compiler.
"""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from functools import reduce
from math import prod
from typing import Any

from tvm import ir, tirx

from netc.backends.tvm.machine import Machine
from netc.backends.tvm.tensor import Index

Expr = Any

# Waking the other threads costs about as much as this many vector operations.
WORTH_SHARING = 4096


def _int(index: Index) -> Expr:
    return tirx.IntImm("int64", index) if isinstance(index, int) else index


def _dtype(lanes: int, element: str = "float32") -> str:
    return element if lanes == 1 else f"{element}x{lanes}"


class Local:
    """An array on the stack. With constant indices alone, LLVM keeps it in registers."""

    def __init__(self, code: Code, length: int, dtype: str) -> None:
        self.code, self.buffer = code, tirx.decl_buffer((length,), dtype, "local", layout=None)
        code.add(tirx.AllocBuffer(self.buffer))

    def __getitem__(self, index: Index) -> Expr:
        return self.code.let(tirx.BufferLoad(self.buffer, [_int(index)]))

    def __setitem__(self, index: Index, value: Expr) -> None:
        self.code.add(tirx.BufferStore(self.buffer, _int(value), [_int(index)]))


class Code:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.lanes = machine, machine.lanes
        self.parameters = [tirx.Var("memory", ir.PointerType(ir.PrimType("float32")))]
        self.memory = tirx.decl_buffer((_int(1 << 60),), "float32", "memory", layout=None)
        self.blocks = [[tirx.DeclBuffer(self.memory, data=self.parameters[0])]]
        self.worker: Index = 0

    def parameter(self) -> Expr:
        self.parameters.append(tirx.Var("address", "int64"))
        return self.parameters[-1]

    def function(self) -> Any:
        body = self._sequence([*self.blocks[0], tirx.Return(tirx.IntImm("int32", 0))])
        return tirx.PrimFunc(self.parameters, body, ir.PrimType("int32")).with_attr("tirx.noalias", True)

    # Statements

    def add(self, statement: Any) -> None:
        self.blocks[-1].append(statement)

    @staticmethod
    def _sequence(statements: list[Any]) -> Any:
        return tirx.SeqStmt(statements) if len(statements) > 1 else (statements or [tirx.Evaluate(0)])[0]

    def let(self, value: Expr) -> Expr:
        """Compute a value here, once. It must not be a vector of conditions, which TVM stores wrongly."""
        if isinstance(value, int):
            return value
        if str(value.ty.dtype) == "int64":
            name = tirx.Var("index", value.ty)
            self.add(tirx.Bind(name, value))
            return name
        # TVM analyses what is bound to a name, and fails on some vectors. LLVM turns a slot into a register.
        slot = tirx.decl_buffer((1,), value.ty.dtype, "slot", layout=None)
        self.add(tirx.AllocBuffer(slot))
        self.add(tirx.BufferStore(slot, value, [0]))
        return tirx.BufferLoad(slot, [0])

    def range(self, start: Index, stop: Index = None, parallel: bool = False) -> Iterator[Index]:
        start, stop = (0, start) if stop is None else (start, stop)
        if isinstance(count := stop - start, int) and count <= 1:
            yield from builtins.range(start, stop)
            return
        i, kind = tirx.Var("i", "int64"), tirx.ForKind.PARALLEL if parallel else tirx.ForKind.SERIAL
        self.blocks.append([])
        yield i + start
        body = self._sequence(self.blocks.pop())
        self.add(tirx.For(i, _int(0), _int(count), kind, body))

    def grid(self, shape: Sequence[int]) -> Iterator[tuple[Index, ...]]:
        """Nested loops."""
        if not shape:
            yield ()
            return
        for i in self.range(shape[0]):
            for rest in self.grid(shape[1:]):
                yield i, *rest

    def share(self, shape: Sequence[int], work: float = WORTH_SHARING) -> Iterator[tuple[Index, ...]]:
        """A grid, cut into one stretch for each thread. Inside it, `worker` numbers the thread."""
        count = prod(shape)
        workers = min(self.machine.threads, count)
        if workers <= 1 or work < WORTH_SHARING:
            yield from self.grid(shape)
            return
        for self.worker in self.range(workers, parallel=True):  # noqa: B020
            for task in self.range(*self.part(self.worker, workers, count)):
                yield self.unravel(task, shape)
        self.worker = 0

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

    def when(self, *conditions: Expr) -> Iterator[None]:
        """A loop that runs once or not at all."""
        condition = self.all(*conditions)
        if isinstance(condition, bool):
            yield from [None] * condition
            return
        self.blocks.append([])
        yield None
        body = self._sequence(self.blocks.pop())
        self.add(tirx.IfThenElse(condition, body, None))

    def apart(self) -> Iterator[None]:
        """A block that is a function of its own, so that nothing around it competes for its registers."""
        self.blocks.append([])
        yield None
        body = self._sequence(self.blocks.pop())
        self.add(tirx.AttrStmt(0, "compute_scope", ir.StringImm("apart"), body))

    def call(self, name: str, addresses: Sequence[Index]) -> None:
        self.add(tirx.Evaluate(tirx.call_extern("int32", name, self.parameters[0], *addresses)))

    # Memory

    def region(self, table: Index, number: int) -> Index:
        """Where a region starts, from a table of 64-bit addresses, each as wide as two floats."""
        return self.bits_as(self.load(table + 2 * number, 2), "int64", lanes=1)

    def load(self, address: Index, lanes: int = 1, stride: int = 1) -> Expr:
        if stride == 0 and lanes > 1:
            return self.let(tirx.Broadcast(self.load(address), lanes))
        return self.let(tirx.BufferLoad(self.memory, [self.ramp(address, lanes, stride)]))

    def gather(self, addresses: Expr) -> Expr:
        return self.let(tirx.BufferLoad(self.memory, [addresses]))

    def store(self, address: Index, value: Expr, stride: int = 1) -> None:
        self.add(tirx.BufferStore(self.memory, value, [self.ramp(address, self.width(value), stride)]))

    def prefetch(self, address: Index, level: int = 2) -> None:
        """Ask for a line in that level of the cache. Any address is safe."""
        line = tirx.address_of(tirx.BufferLoad(self.memory, [_int(address)]))
        self.add(tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", line, 0, 4 - level, 1)))

    def local(self, length: int, lanes: int = 1, element: str = "float32") -> Local:
        return Local(self, length, _dtype(lanes, element))

    def registers(self, count: int, lanes: int, initial: float) -> Local:
        registers = self.local(count, lanes)
        for i in builtins.range(count):
            registers[i] = self.number(initial, lanes)
        return registers

    # Indices, which are never negative where they are divided

    def divide(self, index: Index, by: int) -> Index:
        return index // by if isinstance(index, int) else self.let(tirx.Div(index, _int(by)))

    def unravel(self, flat: Index, shape: Sequence[int]) -> tuple[Index, ...]:
        index = []
        for axis in reversed(builtins.range(len(shape))):
            outer = self.divide(flat, shape[axis]) if prod(shape[:axis]) > 1 else 0
            index.append(self.let(flat - outer * shape[axis]) if shape[axis] > 1 else 0)
            flat = outer
        return tuple(reversed(index))

    def part(self, i: Index, parts: int, count: int) -> tuple[Index, Index]:
        """The start and end of one of `parts` even stretches of `count` things."""
        return self.divide(i * count, parts), self.divide((i + 1) * count, parts)

    def start_of(self, piece: Index, length: int, width: int) -> Index:
        return self.let(self.min(piece * width, length - width) if length % width else piece * width)

    @staticmethod
    def within(index: Index, length: int) -> Expr:
        """0 <= index < length, in one comparison."""
        if isinstance(index, int):
            return 0 <= index < length
        return tirx.LT(tirx.Cast("uint64", index), tirx.IntImm("uint64", length))

    def position(self, index: Expr, length: int) -> Index:
        """An index that was read from a tensor, held within its axis. A NaN counts as 0."""
        return self.cast(self.min(self.max(index, 0.0), length - 1.0), "int64")

    @staticmethod
    def ramp(start: Index, lanes: int, stride: int) -> Expr:
        return _int(start) if lanes == 1 else tirx.Ramp(_int(start), _int(stride), lanes)

    # Arithmetic

    @staticmethod
    def width(value: Expr) -> int:
        return int(value.ty.dtype.lanes) if not isinstance(value, int) else 1

    @staticmethod
    def number(value: float, lanes: int = 1, element: str = "float32") -> Expr:
        scalar = tirx.FloatImm(element, value) if element == "float32" else tirx.IntImm(element, value)
        return scalar if lanes == 1 else tirx.Broadcast(scalar, lanes)

    def _alike(self, *operands: Expr) -> list[Expr]:
        """The operands, with plain numbers in the type of the others."""
        model = next((x for x in operands if not isinstance(x, int | float)), None)
        if model is None:
            return [_int(x) for x in operands]
        element = str(model.ty.dtype).partition("x")[0]
        return [
            self.number(x, self.width(model), element) if isinstance(x, int | float) else x for x in operands
        ]

    def min(self, a: Expr, b: Expr) -> Expr:
        """A NaN in `b` comes through, here and in `max`."""
        return (
            min(a, b) if isinstance(a, int) and isinstance(b, int) else self.let(tirx.Min(*self._alike(a, b)))
        )

    def max(self, a: Expr, b: Expr) -> Expr:
        return (
            max(a, b) if isinstance(a, int) and isinstance(b, int) else self.let(tirx.Max(*self._alike(a, b)))
        )

    def largest(self, values: Sequence[Expr]) -> Expr:
        return reduce(self.max, values)

    def equal(self, a: Expr, b: Expr) -> Expr:
        return tirx.EQ(*self._alike(a, b))

    def all(self, *conditions: Expr) -> Expr:
        open_ones = [condition for condition in conditions if condition is not True]
        if any(condition is False for condition in open_ones):
            return False
        return reduce(tirx.And, open_ones) if open_ones else True

    def select(self, condition: Expr, a: Expr, b: Expr) -> Expr:
        if isinstance(condition, bool):
            return a if condition else b
        return self.let(tirx.Select(condition, *self._alike(a, b)))

    def fma(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return self.llvm("fmuladd", a, b, c)

    def llvm(self, intrinsic: str, *operands: Expr) -> Expr:
        alike = self._alike(*operands)
        return self.let(tirx.call_llvm_pure_intrin(str(alike[0].ty.dtype), f"llvm.{intrinsic}", *alike))

    def cast(self, value: Expr, element: str) -> Expr:
        return self.let(tirx.Cast(_dtype(self.width(value), element), _int(value)))

    def as_floats(self, index: Index, lanes: int) -> Expr:
        scalar = self.cast(_int(index), "float32")
        return scalar if lanes == 1 else tirx.Broadcast(scalar, lanes)

    def bits_as(self, value: Expr, element: str, lanes: int = 0) -> Expr:
        return self.let(tirx.reinterpret(_dtype(lanes or self.width(value), element), value))

    def shuffle(self, vectors: Sequence[Expr], lanes: Sequence[int]) -> Expr:
        """Some lanes of the vectors, taken as one long vector."""
        if list(lanes) == list(builtins.range(self.width(vectors[0]))):
            return vectors[0]
        return self.let(tirx.Shuffle(list(vectors), list(lanes)))
