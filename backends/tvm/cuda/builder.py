"""The builder for GPUs. It writes what one thread does, and values are scalars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

from tvm import ir, tirx
from tvm.backend.cuda.op import cuda_cta_sync
from tvm.backend.cuda.ptx import PTXNamespace

from netc.backends.tvm.cuda.launch import BLOCK
from netc.backends.tvm.ir.builder import Builder, Expr
from netc.backends.tvm.ir.kernel import Kernel, tensors_of
from netc.backends.tvm.ir.tensor import Index
from netc.errors import Error
from netc.graph.integers import ceil_div

MAX_ELEMENTS = 1 << 30
_PTX = PTXNamespace()
_DEVICE_KERNEL = 2  # TVM's calling convention.


@dataclass(frozen=True)
class Address:
    """Each tensor has a pointer of its own, so that indices need only 32 bits."""

    buffer: Any
    index: Index = 0

    def __add__(self, shift: Index) -> Address:
        return Address(self.buffer, self.index + shift)


class CudaBuilder(Builder):
    """`launched` is the count of blocks, and of threads in each."""

    index = "int32"

    def __init__(self) -> None:
        super().__init__()
        self.parameters: list[Expr] = []
        self.launched = 1, 1
        # Whether the kernel may write through one pointer what it reads through another.
        self.in_place = False

    def write(self, kernel: Kernel) -> Any:
        if (size := max(tensor.storage.size for tensor in tensors_of(kernel))) > MAX_ELEMENTS:
            cause = f"a tensor on a GPU holds up to {MAX_ELEMENTS} numbers, and this net has one of {size}"
            raise Error(cause, remedy="Use a smaller batch or input.")
        return super().write(kernel)

    def parameter(self) -> Address:
        self.parameters.append(tirx.Var("tensor", ir.PointerType(ir.PrimType("float32"))))
        buffer = tirx.decl_buffer((MAX_ELEMENTS,), "float32", "tensor", layout=None)
        self.add(tirx.DeclBuffer(buffer, data=self.parameters[-1]))
        return Address(buffer)

    def function(self) -> Any:
        return tirx.PrimFunc(self.parameters, self._sequence(self.blocks[0])).with_attr(
            {
                "calling_conv": _DEVICE_KERNEL,
                "tirx.kernel_launch_params": ["blockIdx.x", "threadIdx.x"],
                "tirx.noalias": not self.in_place,
            }
        )

    # Threads

    def launch(self, blocks: int, threads: int) -> Iterator[tuple[Index, Index]]:
        """The body of the kernel, with the numbers of its block and thread."""
        self.launched = blocks, threads
        for block in self._axis("blockIdx.x", blocks):
            for thread in self._axis("threadIdx.x", threads):
                yield block, thread

    def _axis(self, name: str, count: int) -> Iterator[Index]:
        axis = tirx.IterVar((0, count), tirx.Var(name, self.index), tirx.IterVar.ThreadIndex, name)
        for _ in self._nested(lambda body: tirx.AttrStmt(axis, "thread_extent", self.integer(count), body)):
            yield axis.var

    def parallel_for(self, shape: Sequence[int], work: float = 0) -> Iterator[tuple[Index, ...]]:
        """The body of a kernel with a thread for each cell of a grid."""
        count = prod(shape)
        for block, thread in self.launch(ceil_div(count, BLOCK), min(count, BLOCK)):
            cell = self.let(block * BLOCK + thread)
            for _ in self.when(cell < count):
                yield self.unravel(cell, shape)

    def barrier(self) -> None:
        self.add(tirx.Evaluate(cuda_cta_sync()))

    # Statements

    def unrolled(self, count: int) -> Iterator[Index]:
        """A loop whose index is a constant to the compiler, and so may choose registers."""
        return self._loop(0, count, tirx.ForKind.UNROLLED)

    def rolled(self, count: int) -> Iterator[Index]:
        """A loop with a body so long that copies of it would only cost time to compile."""
        return self._loop(0, count, tirx.ForKind.SERIAL, disable_unroll=True)

    def interleaved(self, count: Index) -> Iterator[Index]:
        """A loop of which four iterations at a time wait for memory together. Its body must not branch."""
        return self._loop(0, count, tirx.ForKind.SERIAL, pragma_unroll=4)

    def let(self, value: Expr) -> Expr:
        return value if isinstance(value, int | Address) else self._bind(value, "v")

    def ptx(self, instruction: str, *operands: Expr) -> None:
        operands = tuple(tirx.address_of(self._at(x)) if isinstance(x, Address) else x for x in operands)
        self.add(tirx.Evaluate(_PTX[instruction](*operands)))

    # Memory

    def allocate(self, length: int, dtype: str, scope: str = "local") -> Any:
        buffer = tirx.decl_buffer((length,), dtype, scope, scope=scope, data_alignment=16, layout=None)
        self.add(tirx.AllocBuffer(buffer))
        return buffer

    def shared(self, length: int) -> Address:
        """Floats that all the threads of a block see."""
        return Address(self.allocate(length, "float32", "shared"))

    def _index(self, address: Address, lanes: int) -> Expr:
        index = self.integer(address.index)
        # A vector is always aligned. TVM moves it in one piece only where the index shows that.
        return index if lanes == 1 else tirx.Ramp((index >> lanes.bit_length() - 1) * lanes, 1, lanes)

    def _at(self, address: Address, lanes: int = 1) -> Expr:
        return tirx.BufferLoad(address.buffer, [self._index(address, lanes)])

    def load(self, address: Address, lanes: int = 1, stride: int = 1) -> Expr:
        return self.let(self._at(address, lanes))

    def gather(self, address: Address, shifts: Expr, stride: int) -> Expr:
        return self.load(address + shifts)

    def store(self, address: Address, value: Expr, stride: int = 1) -> None:
        self.add(tirx.BufferStore(address.buffer, value, [self._index(address, self.width(value))]))

    def load_several(self, address: Address, count: int) -> list[Expr]:
        """One, two or four neighbours, in one instruction."""
        vector = self.load(address, count)
        return [self.shuffle([vector], [lane]) for lane in range(count)]

    def store_several(self, address: Address, values: Sequence[Expr]) -> None:
        self.store(address, self.shuffle(values, range(len(values))))

    # Arithmetic

    def min(self, a: Expr, b: Expr) -> Expr:
        """CUDA's own would drop a NaN."""
        a, b = self._alike(a, b)
        return self.select(a < b, a, b)

    def max(self, a: Expr, b: Expr) -> Expr:
        a, b = self._alike(a, b)
        return self.select(a > b, a, b)

    def fma(self, a: Expr, b: Expr, c: Expr) -> Expr:
        return self.math("fma", a, b, c)

    def math(self, function: str, *operands: Expr) -> Expr:
        return self.let(tirx.call_pure_extern("float32", f"{function}f", *self._alike(*operands)))
