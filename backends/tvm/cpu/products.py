"""The inner step of a microkernel: the types of its operands, the instructions that multiply them, its cost.

Memory is addressed in words of 32 bits. A word holds one float, two int16 or four int8, which are consecutive
*terms* of a sum. So every product has the same step: broadcast a word of each row, load a vector of words of
the weights, and add to each 32-bit lane the dot product of two words.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import sqrt
from operator import or_
from typing import TYPE_CHECKING, ClassVar

from netc.backends.tvm.ir.tensor import Index
from netc.backends.tvm.target import Machine

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

    # For some steps of the depth: each accumulator's number, with its row's and its columns' words at those.
    Operands = Callable[..., Iterator[tuple[int, Sequence[Expr], Sequence[Expr]]]]

# The root mean square of a sum's error, relative to that of the sum, on white noise.
BFLOAT16_ERROR = 2.3e-3
INT16_ERROR = 1e-5  # Times the root of the depth.
MAX_INT8_GAIN = 5  # That of F(4×4, 3×3), with which a trained ResNet-18's logits are off by a tenth.


@dataclass(frozen=True)
class Product:
    """Multiply-adds in float32, and the base of the others.

    One step for one accumulator takes as much `time` as so many of those. The loop takes `steps` at once.
    """

    time: float = 1

    bits: ClassVar[int] = 32
    steps: ClassVar[int] = 1
    offset: ClassVar[int] = 0  # It is added to the rows' terms, for an instruction that takes those unsigned.
    is_symmetric: ClassVar[bool] = True  # Whether a row's words are laid out and scaled as a column's can be.

    # Estimated, in cycles for one step. An accumulator waits for its last sum, so no step is shorter than the
    # latency. The overheads are for each row and each vector of the register tile.
    latency: ClassVar[float] = 4.5
    row_overhead: ClassVar[float] = 0.05
    vector_overhead: ClassVar[float] = 0.04
    # Estimated cycles, if rows are first copied: for a row, for a vector of it, and for a vector of results.
    copying: ClassVar[tuple[float, float, float]] = 0, 0, 0

    @cached_property
    def terms(self) -> int:
        return 32 // self.bits

    def registers(self, vectors: int) -> int:
        """Those that a tile of that width needs besides its accumulators."""
        return vectors + 1

    def suits(self, depth: int, gain: float) -> bool:
        """Whether it may take sums of so many terms, whose rounding errors are amplified by `gain`."""
        return True

    def add(self, code: CpuBuilder, acc: Local, operands: Operands, steps: Sequence[Index]) -> None:
        for k in steps:
            for i, (a,), (b,) in operands(k):
                acc[i] = self.multiply_add(code, a, b, acc[i])

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        return code.fma(a, b, total)


@dataclass(frozen=True)
class Paired(Product):
    """Two steps in every three as one multiplication, by the method of `fast_inner_product.py`."""

    time: float = 0.72  # Measured on Zen 5.

    steps, copying = 3, (24, 3, 1.5)

    def registers(self, vectors: int) -> int:
        return 2 * vectors + 4

    def suits(self, depth: int, gain: float) -> bool:
        """Shorter rows are never worth normalizing."""
        return depth >= 32

    def add(self, code: CpuBuilder, acc: Local, operands: Operands, steps: Sequence[Index]) -> None:
        if len(steps) == self.steps:
            for i, a, b in operands(*steps[:2]):
                acc[i] = code.fma(a[0] + b[1], a[1] + b[0], acc[i])
            steps = steps[2:]
        super().add(code, acc, operands, steps)


@dataclass(frozen=True)
class Integers(Product):
    """Products of rounded operands, summed exactly in int32. The package `integer` rounds them.

    If sums pass through 16 bits, the weights of one sign in such a sum may add up to `partial_sum` at most.
    """

    is_symmetric, copying = False, (6, 3.5, 1.2)
    partial_sum: ClassVar[int | None] = None

    @property
    def largest(self) -> int:
        return (1 << self.bits - 1) - 1

    def suits(self, depth: int, gain: float) -> bool:
        """16 bits must be as precise as a direct sum in bfloat16."""
        if self.bits == 8:
            return gain <= MAX_INT8_GAIN
        return INT16_ERROR * sqrt(depth) * gain <= BFLOAT16_ERROR

    def weight_words(self, code: CpuBuilder, terms: Sequence[Expr]) -> Expr:
        """One vector from a vector for each term, whose lanes have it in their low bits."""
        mask = (1 << self.bits) - 1
        return code.let(reduce(or_, ((term & mask) << i * self.bits for i, term in enumerate(terms))))

    def _unpacked(self, code: CpuBuilder, *words: Expr) -> list[Expr]:
        return [code.bits_as(word, f"int{self.bits}", code.lanes * self.terms) for word in words]


_PMADDWD = {4: "x86.sse2.pmadd.wd", 8: "x86.avx2.pmadd.wd", 16: "x86.avx512.pmaddw.d.512"}
_PMADDUBSW = {4: "x86.ssse3.pmadd.ub.sw.128", 8: "x86.avx2.pmadd.ub.sw", 16: "x86.avx512.pmaddubs.w.512"}


@dataclass(frozen=True)
class _Unfused(Integers):
    """A multiplication into a spare register, and then an addition. Costs are measured on Zen 3."""

    latency, row_overhead, vector_overhead = 3, 0.12, 0.25

    def registers(self, vectors: int) -> int:
        return vectors + 2


@dataclass(frozen=True)
class Pmaddwd(_Unfused):
    """int16 on any x86."""

    bits, is_symmetric = 16, True

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        return total + code.intrinsic(_PMADDWD[code.lanes], "int32", *self._unpacked(code, a, b))


@dataclass(frozen=True)
class Pmaddubsw(_Unfused):
    """int8 on any x86. Widening a product costs as much as making it, so several are first summed in 16 bits.

    Each half of a lane then sums 8 terms. Rows reach 255, and 255 * 128 fits.
    """

    bits, steps, offset, partial_sum = 8, 4, 128, 128

    def suits(self, depth: int, gain: float) -> bool:
        """Its weights have about one bit less."""
        return super().suits(depth, 2 * gain)

    def add(self, code: CpuBuilder, acc: Local, operands: Operands, steps: Sequence[Index]) -> None:
        sums: dict[int, Expr] = {}
        for k in steps:
            for i, (a,), (b,) in operands(k):
                pairs = code.intrinsic(_PMADDUBSW[code.lanes], "int16", *self._unpacked(code, a, b))
                sums[i] = code.let(sums[i] + pairs) if i in sums else pairs
        ones = code.number(1, 2 * code.lanes, "int16")
        for i, halves in sums.items():
            acc[i] = acc[i] + code.intrinsic(_PMADDWD[code.lanes], "int32", halves, ones)


@dataclass(frozen=True)
class Vpdpwssd(Integers):
    """int16 with VNNI."""

    bits, is_symmetric = 16, True

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        name = f"x86.avx512.vpdpwssd.{32 * code.lanes}"
        return code.intrinsic(name, "int32", total, *self._unpacked(code, a, b))


@dataclass(frozen=True)
class Vpdpbusd(Integers):
    """int8 with VNNI."""

    bits, offset = 8, 128

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        name = f"x86.avx512.vpdpbusd.{32 * code.lanes}"
        return code.intrinsic(name, "int32", total, *self._unpacked(code, a, b))


@dataclass(frozen=True)
class Smlal(Integers):
    """int16 with NEON's widening multiply-add. It is as fast as float32, and gains by its shorter weights.

    The first half of a vector of weights has the first term of each column, and the second half the second.
    """

    time: float = 2

    bits = 16

    def weight_words(self, code: CpuBuilder, terms: Sequence[Expr]) -> Expr:
        return code.bits_as(
            code.cast(code.shuffle(terms, range(2 * code.lanes)), "int16"), "int32", code.lanes
        )

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        (a, b), lanes = self._unpacked(code, a, b), code.lanes
        for term in 0, 1:
            x, w = (
                code.shuffle([a], [term] * lanes),
                code.shuffle([b], range(term * lanes, (term + 1) * lanes)),
            )
            total = code.let(total + code.cast(x, "int32") * code.cast(w, "int32"))
        return total


@dataclass(frozen=True)
class Sdot(Integers):
    """int8 with NEON's dot products."""

    bits = 8

    def multiply_add(self, code: CpuBuilder, a: Expr, b: Expr, total: Expr) -> Expr:
        return code.intrinsic("aarch64.neon.sdot", "int32", total, *self._unpacked(code, a, b))


FLOATS, PAIRED = Product(), Paired()


def products_for(machine: Machine, bits: int) -> tuple[Product, ...]:
    """The plain one, and the machine's integer ones of at least so many bits."""
    products: tuple[Integers, ...]
    if machine.family == "aarch64":
        products = (Smlal(), Sdot()) if machine.has_dot_products else (Smlal(),)
    elif machine.has_dot_products:
        products = Vpdpwssd(), Vpdpbusd()
    elif machine.lanes == 16:  # Skylake, whose additions take the same two ports as its multiplications.
        products = Pmaddwd(time=2), Pmaddubsw(time=2.25)
    else:  # Measured on Zen 3.
        products = Pmaddwd(time=1.22), Pmaddubsw(time=1.55)
    return FLOATS, *(product for product in products if product.bits >= bits)
