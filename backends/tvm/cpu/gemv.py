"""GEMV: one row times weights that are too large for the cache, so that memory sets the pace."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.ir.elementwise import Apply, Elementwise, Read
from netc.backends.tvm.ir.math import arithmetic
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.target import Machine
from netc.graph import Primitive, Shape, Value
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Builder, Expr

MIN_CACHES = 4  # Weights that fill fewer L2 caches than this are left to the GEMM.
ROWS_AT_ONCE = 8  # Memory gives several long rows at once much faster than one, or than short ones.
MAX_PANEL = 4096  # Columns, whose accumulators stay in L1.


def vectors_for(machine: Machine, columns: int) -> int:
    """The width of the panels, of which each thread gets as many."""
    panels = ceil_div(columns, MAX_PANEL * machine.threads) * machine.threads
    return ceil_div(columns, panels * machine.lanes)


@Primitive
def bfloat16_pair(low: Value, high: Value) -> Shape:
    """The upper halves of two floats, rounded, as one word."""
    return low.shape


@arithmetic(bfloat16_pair)
def _bfloat16_pair(code: Builder, *floats: Expr) -> Expr:
    """Rounding would carry some NaNs into the sign."""
    rounded = (
        code.bits_as(code.select(code.equal(x, x), x, math.nan), "int32") + 0x8000 >> 16 for x in floats
    )
    low, high = rounded
    return code.bits_as(low & 0xFFFF | high << 16, "float32")


def in_bfloat16(b: Tensor) -> Elementwise:
    """[depth, columns] as [depth, words], with the `out` still to be placed."""
    even, odd = (b.slice(1, first, b.shape[1] // 2, 2) for first in (0, 1))
    return Elementwise(even, (even, odd), (Read(0), Read(1), Apply(bfloat16_pair, (0, 1))))


@dataclass(frozen=True)
class SparseGemv:
    """A GEMV that uses the sparsity of its activations: it never reads the weights that meet a 0.

    `a` is [depth], `b` is [panel, depth, width] and the epilogue is [1, columns]. After a ReLU most of `a` is
    0, so it is first compacted into the scratch `terms`, as pairs of an element and its index. [0, 5, 0, 2]
    gives (5, 1) and (2, 3), and the result is 5 b[1] + 2 b[3].

    If it is `short`, `b` holds bfloat16, two to a word. Sums stay float32.
    """

    a: Tensor
    b: Tensor
    epilogue: Elementwise
    terms: Tensor
    acc: Tensor
    short: bool

    @classmethod
    def of(cls, a: Tensor, b: Tensor, epilogue: Elementwise, short: bool) -> SparseGemv:
        a = a.pinned(0)
        return cls(
            a, b, epilogue, Tensor.private((a.size, 2)), Tensor.private((b.shape[2] * (1 + short),)), short
        )

    def emit(self, code: CpuBuilder) -> None:
        (panels, depth, _), (width,), found = self.b.shape, self.acc.shape, code.local(1, element="int64")
        vectors, terms, acc, found[0] = (
            width // code.lanes,
            code.thread_local(self.terms),
            code.thread_local(self.acc),
            0,
        )
        for k in code.range(depth):
            element = code.load(self.a.at(k))
            code.store(terms.at(found[0], 0), element)
            code.store(terms.at(found[0], 1), code.as_floats(k, 1))
            found[0] = found[0] + code.select(code.equal(element, 0), 0, 1)
        count = found[0]
        each = code.divide(count, ROWS_AT_ONCE)
        for (panel,) in code.parallel_for([panels]):
            for v in code.range(vectors):
                code.store(acc.at(v * code.lanes), code.number(0.0, code.lanes))
            for i in code.range(each):
                self._add(
                    code, acc, [terms.select(i + j * each) for j in range(ROWS_AT_ONCE)], self.b.select(panel)
                )
            for i in code.range(each * ROWS_AT_ONCE, count):
                self._add(code, acc, [terms.select(i)], self.b.select(panel))
            for start, lanes in code.vectors(self.epilogue.shape[-1], panel * vectors, vectors):
                self.epilogue.store(code, (0, start), lanes, code.load(acc.at(start - panel * width), lanes))

    def _add(self, code: CpuBuilder, acc: Tensor, terms: list[Tensor], b: Tensor) -> None:
        elements = [code.load(term.at(0), code.lanes, 0) for term in terms]
        rows = [code.let(b.at(code.cast(code.load(term.at(1)), code.index))) for term in terms]
        for v in code.range(acc.size // code.lanes):
            total = code.load(acc.at(v * code.lanes), code.lanes)
            for element, row in zip(elements, rows, strict=True):
                total = code.fma(element, self._weights(code, row, v), total)
            code.store(acc.at(v * code.lanes), total)

    def _weights(self, code: CpuBuilder, row: Index, vector: Index) -> Expr:
        if not self.short:
            return code.load(row + vector * code.lanes, code.lanes)
        halves = code.bits_as(
            code.load(row + vector * (code.lanes // 2), code.lanes // 2), "uint16", code.lanes
        )
        return code.bits_as(code.cast(halves, "int32") << 16, "float32")
