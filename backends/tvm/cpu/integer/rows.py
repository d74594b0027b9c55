"""Rows, rounded as a kernel gathers them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.cost_model import L1_FLOATS
from netc.backends.tvm.cpu.equilibration import inverse, mean_sizes, sinkhorn
from netc.backends.tvm.cpu.integer.columns import ROUNDER, euclidean
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr

    # For a row's number, a loop over its pieces: each one's number, and the address of its floats.
    Pieces = Callable[[Index], Iterator[tuple[Index, Index]]]

MAX_BLOCK = 64  # Rows.
_LEAST_STEP = 1e-35


@dataclass(frozen=True)
class Quantizer:
    """The rows' side of an integer product. A row is so many `pieces`, such as taps, each of one `length`.

    A piece is first multiplied by the `channels` of [group, length], as `equilibration.py` explains.
    """

    product: Integers
    pieces: int
    length: int
    channels: Tensor | None

    @classmethod
    def of(
        cls, product: Integers, w: Tensor, groups: int, pieces: int, length: int
    ) -> tuple[Quantizer, Tensor | None]:
        """For weights of [filter, channel, *kernel]. It also gives their factors, as [group, depth]."""
        if (sizes := mean_sizes(w)) is not None:
            scales = np.array([np.resize(sinkhorn(group)[1], length) for group in np.split(sizes, groups)])
            if np.isfinite(scales).all():
                factors = Tensor.of(np.tile(inverse(scales), pieces))
                return cls(product, pieces, length, Tensor.of(scales)), factors
        return cls(product, pieces, length, None), None

    @property
    def words(self) -> int:
        return self.pieces * ceil_div(self.length, self.product.terms)

    def round_rows(
        self, code: CpuBuilder, group: Index, count: Index, pieces: Pieces, out: Tensor, steps: Tensor
    ) -> None:
        """So many rows, into `out` of [row, word] and their `steps`, which has room for a whole last vector.

        Rows go in blocks that stay in L1: all are measured, then all get their steps, a vector of them at a
        time, and then all are rounded. So no row waits for a horizontal sum, a root or a division.
        """
        product, lanes, depth = self.product, code.lanes, self.pieces * self.length
        block = lanes * min(max(L1_FLOATS // (2 * lanes * depth), 1), MAX_BLOCK // lanes)
        sizes, factors, combine = code.local(block, lanes), code.local(block), partial(self._combine, code)
        for number in code.range(code.ceil_div(count, block)):
            first = code.let(number * block)
            rows = code.min(block, count - first)
            for r in code.range(rows):
                sizes[r] = self._measure(code, self._vectors(code, group, pieces(first + r)))
            for r in code.range(rows, (vectors := code.ceil_div(rows, lanes)) * lanes):
                sizes[r] = code.number(0.0, lanes)
            for v in code.range(vectors):
                size = code.reduce_each([sizes[v * lanes + r] for r in range(lanes)], combine)
                size = euclidean(code, size, depth) if product.bits == 16 else size
                step = code.max(_LEAST_STEP, size * (1 / product.largest))
                code.store(steps.at(first + v * lanes), step)
                factor = code.let(1.0 / step)
                for r in range(lanes):
                    factors[v * lanes + r] = code.shuffle([factor], [r])
            for r in code.range(rows):
                wide = code.broadcast(factors[r], lanes * product.terms)
                for word, count_of_words, x in self._vectors(code, group, pieces(first + r)):
                    rounded = code.bits_as(code.fma(x, wide, ROUNDER + product.offset), "int32")
                    words = code.bits_as(code.cast(rounded, f"int{product.bits}"), "float32", lanes)
                    code.store(out.at(first + r, word), code.shuffle([words], range(count_of_words)))

    def _vectors(
        self, code: CpuBuilder, group: Index, pieces: Iterator[tuple[Index, Index]]
    ) -> Iterator[tuple[Index, int, Expr]]:
        """A loop over a row by vectors of words: the first word, the count of words, and the floats."""
        terms = self.product.terms
        wide = code.lanes * terms
        whole, rest = divmod(self.length, wide)
        for piece, address in pieces:
            for vectors, width in ((0, whole), wide), ((whole, whole + bool(rest)), rest):
                for v in code.range(*vectors):
                    x = code.load(address + v * wide, width)
                    if self.channels:
                        x = code.let(x * code.load(self.channels.at(group, v * wide), width))
                    x = code.shuffle([x, code.number(0.0, wide)], range(wide))
                    yield piece * (self.words // self.pieces) + v * code.lanes, ceil_div(width, terms), x

    def _measure(self, code: CpuBuilder, row: Iterator[tuple[Index, int, Expr]]) -> Expr:
        """A vector whose lanes combine to a row's sum of squares or, in 8 bits, to its largest magnitude."""
        lanes, terms = code.lanes, self.product.terms
        total = code.registers(1, lanes * terms, 0.0)
        for *_, x in row:
            if self.product.bits == 16:
                total[0] = code.fma(x, x, total[0])
            else:
                total[0] = self._combine(code, total[0], code.math("fabs", x))
        parts = (code.shuffle([total[0]], range(i * lanes, (i + 1) * lanes)) for i in range(terms))
        return reduce(partial(self._combine, code), parts)

    def _combine(self, code: CpuBuilder, a: Expr, b: Expr) -> Expr:
        """As integers, magnitudes have the same order, and NaN is above them all."""
        if self.product.bits == 16:
            return code.let(a + b)
        return code.bits_as(code.max(code.bits_as(a, "int32"), code.bits_as(b, "int32")), "float32")
