"""The operands of an integer product, rounded with one step for each row and one for each column.

Maps stay float32. A kernel rounds its rows as it gathers them, so nothing is calibrated and nothing clipped.

In 16 bits a row is scaled to a Euclidean length of 32767, and a column to about twice that. By Cauchy-Schwarz
no sum can then overflow int32. [3, 4] has a length of 5, and becomes [19660, 26214] with a step of 5 / 32767.
In 8 bits sums have room, and a row's largest term becomes 127.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.equilibration import inverse, mean_sizes, sinkhorn
from netc.backends.tvm.cpu.microkernel import Microkernel, Prefetches
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import Shape
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

    # For a row's number, a loop over its pieces: each one's number, and the address of its floats.
    Pieces = Callable[[Index], Iterator[tuple[Index, Index]]]

_ROUNDER = (
    1.5 * 2**23
)  # A float that is added to this is rounded, and the integer stands in the sum's low bits.
_LEAST_SQUARE = 2e-38  # A smaller one may underflow.
_LEAST_STEP = 1e-35
_MAX_SUM = 0.999 * 2**31  # With room for the rounding errors of a length.


def _length(code: CpuBuilder, squares: Expr, depth: Index) -> Expr:
    return code.math("sqrt", squares + code.as_floats(depth, code.lanes) * _LEAST_SQUARE)


def new_panels(product: Integers, shape: Shape) -> Tensor:
    """Room for columns of [*batch, depth, width] in words. After those come the trailer's rows."""
    *batch, depth, width = shape
    return Tensor.new((*batch, panel_rows(product, depth), width))


def panel_rows(product: Integers, depth: int) -> int:
    return ceil_div(depth, product.terms) + _trailer(product)


def _trailer(product: Integers) -> int:
    """A row has the columns' steps, and perhaps another what the rows' offset adds to their sums, negated."""
    return 2 if product.offset else 1


@dataclass(frozen=True)
class QuantizeColumns:
    """Round `source` of [*batch, depth, width] into `out`, whose layout is that of `new_panels`.

    It is first multiplied by the `factors` of [*batch, depth].
    """

    source: Tensor
    factors: Tensor | None
    out: Tensor
    product: Integers

    def emit(self, code: CpuBuilder) -> None:
        (*batch, depth, width), product, lanes = self.source.shape, self.product, code.lanes
        for *item, vector in code.parallel_for(
            (*batch, width // lanes), code.divide(self.source.size, lanes)
        ):
            column = partial(self._terms, code, item, vector * lanes)
            step = self._step(code, column)
            factor, total = code.let(1.0 / step), code.registers(1, lanes, 0.0)
            for word, terms in column(product.terms):
                rounded = [code.fma(term, factor, _ROUNDER) for term in terms]
                words = product.weight_words(code, [code.bits_as(term, "int32") for term in rounded])
                code.store(self.out.at(*item, word, vector * lanes), code.bits_as(words, "float32"))
                total[0] = total[0] + reduce(add, (term - _ROUNDER for term in rounded))
            trailer = step, code.bits_as(code.cast(total[0], "int32") * -product.offset, "float32")
            for row, value in enumerate(trailer[: _trailer(product)]):
                code.store(
                    self.out.at(*item, code.ceil_div(depth, product.terms) + row, vector * lanes), value
                )

    def _terms(
        self, code: CpuBuilder, item: Sequence[Index], start: Index, count: int
    ) -> Iterator[tuple[Index, list[Expr]]]:
        """A loop down a vector of columns, so many terms at a time. The last group ends in zeros."""
        depth = self.source.shape[-2]

        def term(k: Index) -> Expr:
            x = code.load(self.source.at(*item, k, start), code.lanes)
            return code.let(x * code.load(self.factors.at(*item, k), code.lanes, 0)) if self.factors else x

        whole, zero = code.divide(depth, count), code.number(0.0, code.lanes)
        for group in code.range(whole):
            yield group, [term(group * count + i) for i in range(count)]
        for _ in code.when(whole * count < depth):
            rest = [whole * count + i for i in range(count)]
            yield whole, [code.select(k < depth, term(code.min(k, depth - 1)), zero) for k in rest]

    def _step(self, code: CpuBuilder, column: Callable[[int], Iterator[tuple[Index, list[Expr]]]]) -> Expr:
        """The least with which no term, no partial sum and no sum can overflow."""
        product, depth = self.product, self.source.shape[-2]
        squares, largest, partial_sum = (code.registers(1, code.lanes, 0.0) for _ in range(3))
        for _, terms in column(4 * product.steps):
            squares[0] = squares[0] + reduce(
                lambda total, x: code.fma(x, x, total), terms[1:], terms[0] * terms[0]
            )
            largest[0] = code.max(largest[0], code.largest([code.math("fabs", x) for x in terms]))
            for half in (0, 1) if product.partial_sum else ():
                own = [x for k, x in enumerate(terms) if k // 2 % 2 == half]
                both, net = reduce(add, (code.math("fabs", x) for x in own)), reduce(add, own)
                partial_sum[0] = code.max(partial_sum[0], (both + code.math("fabs", net)) * 0.5)
        # Rounding moves each term by up to a half, and so a length by half the root of the depth.
        root = code.math("sqrt", code.as_floats(depth, code.lanes))
        row = root * 0.5 + product.largest if product.bits == 16 else root * product.largest
        steps = [
            largest[0] / product.largest,
            _length(code, squares[0], depth) / (_MAX_SUM / row - root * 0.5),
        ]
        if product.partial_sum:
            steps.insert(0, partial_sum[0] / (product.partial_sum - product.steps))
        return code.largest(steps)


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
                return cls(product, pieces, length, Tensor.of(scales)), Tensor.of(
                    np.tile(inverse(scales), pieces)
                )
        return cls(product, pieces, length, None), None

    @property
    def words(self) -> int:
        return self.pieces * ceil_div(self.length, self.product.terms)

    def round_rows(
        self, code: CpuBuilder, group: Index, count: Index, pieces: Pieces, out: Tensor, steps: Tensor
    ) -> None:
        """So many rows, into `out` of [row, word] and their `steps`, which has room for a whole last vector.

        A vector's worth of rows are measured together, which shares the horizontal sums and the divisions.
        """
        product, lanes = self.product, code.lanes
        sizes, factors = code.registers(lanes, lanes, 0.0), code.local(lanes)
        for batch in code.range(code.ceil_div(count, lanes)):
            first = code.let(batch * lanes)
            rows = code.min(lanes, count - first)
            for r in code.range(rows):
                sizes[r] = self._measure(code, self._vectors(code, group, pieces(first + r)))
            size = code.reduce_each([sizes[r] for r in range(lanes)], partial(self._combine, code))
            size = _length(code, size, self.pieces * self.length) if product.bits == 16 else size
            step = code.max(_LEAST_STEP, size * (1 / product.largest))
            code.store(steps.at(first), step)
            factor = code.let(1.0 / step)
            for r in range(lanes):
                factors[r] = code.shuffle([factor], [r])
            for r in code.range(rows):
                wide = code.broadcast(factors[r], lanes * product.terms)
                for word, count_of_words, x in self._vectors(code, group, pieces(first + r)):
                    rounded = code.bits_as(code.fma(x, wide, _ROUNDER + product.offset), "int32")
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

    def multiply(
        self,
        code: CpuBuilder,
        microkernel: Microkernel,
        a: Tensor,
        steps: Tensor,
        b: Tensor,
        prefetches: Prefetches,
    ) -> Local:
        """The first rows of `a` of [row, word], with their `steps`, times the panel `b`, in float32."""
        lanes, vectors, words = code.lanes, microkernel.vectors, self.words
        sums, acc = (code.local(microkernel.accumulators, lanes, kind) for kind in ("int32", "float32"))
        for i in range(microkernel.accumulators):
            start = b.at(words + 1, i % vectors * lanes)
            sums[i] = code.bits_as(
                code.load(start, lanes) if self.product.offset else code.number(0.0, lanes), "int32"
            )
        rows = [a.at(r) for r in range(microkernel.rows)]
        microkernel.accumulate(code, sums, rows, 1, b.slice(0, 0, words), prefetches)
        columns = [code.load(b.at(words, v * lanes), lanes) for v in range(vectors)]
        for r in range(microkernel.rows):
            step = code.load(steps.at(r), lanes, 0)
            for i, column in enumerate(columns, r * vectors):
                acc[i] = code.cast(sums[i], "float32") * step * column
        return acc
