"""Panels of rounded columns, and a register tile's product with one.

A panel is [word, width], and then a trailer. That has a row of the columns' steps and, if the product adds an
offset to the rows' terms, a row of the sums that make up for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from math import prod
from operator import add
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.cost_model import FLOATS_AT_ONCE
from netc.backends.tvm.cpu.microkernel import Microkernel, Prefetches
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import Shape
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

    # A loop down a vector of columns, so many terms at a time: each group's number, and its terms.
    Column = Callable[[int], Iterator[tuple[Index, list[Expr]]]]

ROUNDER = 1.5 * 2**23  # Adding this rounds a float, and leaves the integer in the low bits of the sum.
_ROUNDER_BITS = 0x4B400000
_LEAST_SQUARE = 2e-38  # A smaller one may underflow.
_MAX_SUM = 0.999 * 2**31  # With room for the rounding errors of a length.


def euclidean(code: CpuBuilder, squares: Expr, depth: Index) -> Expr:
    """A length from the sum of so many squares. It is never too short, and never 0."""
    return code.math("sqrt", squares + code.as_floats(depth, code.lanes) * _LEAST_SQUARE)


def new_panels(product: Integers, shape: Shape) -> Tensor:
    """Room for the rounded form of [*batch, depth, width]."""
    *batch, depth, width = shape
    return Tensor.new((*batch, ceil_div(depth, product.terms) + 1 + bool(product.offset), width))


@dataclass(frozen=True)
class QuantizeColumns:
    """Round `source` of [*batch, depth, width], times any `factors` of [*batch, depth], into panels.

    With `as_rows` they are to be a product's left side, and so get the length of a row.
    """

    source: Tensor
    factors: Tensor | None
    out: Tensor
    product: Integers
    as_rows: bool = False

    def emit(self, code: CpuBuilder) -> None:
        (*batch, depth, width), product, lanes = self.source.shape, self.product, code.lanes
        work, words = code.divide(self.source.size, lanes), code.ceil_div(depth, product.terms)
        for *item, vector in code.parallel_for((*batch, width // lanes), work):
            column = partial(self._column, code, item, vector * lanes)
            step, out = self._step(code, column), self.out.select(*item).shifted(vector * lanes)
            factor, total = code.let(1.0 / step), code.local(1, lanes, "int32")
            total[0] = code.number(0, lanes, "int32")
            for word, terms in column(product.terms):
                integers = [code.bits_as(code.fma(x, factor, ROUNDER), "int32") for x in terms]
                code.store(out.at(word), code.bits_as(product.weight_words(code, integers), "float32"))
                total[0] = reduce(add, (x - _ROUNDER_BITS for x in integers), total[0])
            code.store(out.at(words), step)
            if product.offset:
                code.store(out.at(words + 1), code.bits_as(total[0] * -product.offset, "float32"))

    def _column(
        self, code: CpuBuilder, item: Sequence[Index], start: Index, count: int
    ) -> Iterator[tuple[Index, list[Expr]]]:
        """The last group ends in zeros."""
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

    def _step(self, code: CpuBuilder, column: Column) -> Expr:
        """The least with which no term, no partial sum and no sum can overflow."""
        product, depth, absolute = self.product, self.source.shape[-2], partial(code.math, "fabs")
        squares, largest, partial_sum = (code.registers(1, code.lanes, 0.0) for _ in range(3))
        for _, terms in column(4 * product.steps):
            squares[0] = squares[0] + reduce(add, (x * x for x in terms))
            largest[0] = code.max(largest[0], code.largest([*map(absolute, terms)]))
            for half in (0, 1) if product.partial_sum else ():
                own = [x for k, x in enumerate(terms) if k // 2 % 2 == half]
                of_one_sign = (reduce(add, map(absolute, own)) + absolute(reduce(add, own))) * 0.5
                partial_sum[0] = code.max(partial_sum[0], of_one_sign)
        if self.as_rows:
            return code.let(euclidean(code, squares[0], depth) / product.largest)
        # Rounding moves a term by up to a half, and so a length by less than the root of the depth.
        root = code.math("sqrt", code.as_floats(depth, code.lanes))
        row = root + product.largest if product.bits == 16 else root * product.largest
        steps = [largest[0] / product.largest, euclidean(code, squares[0], depth) / (_MAX_SUM / row - root)]
        if product.partial_sum:
            steps.insert(0, partial_sum[0] / (product.partial_sum - product.steps))
        return code.largest(steps)


def quantize_in_blocks(
    kernels: KernelList,
    product: Integers,
    shape: Shape,
    factors: Tensor | None,
    floats: Callable[[int, int], Tensor],
) -> Tensor:
    """Weights of [group, panel, ..., depth, width], a few panels at a time, so that never all are float32.

    `floats(first, count)` makes those panels. The `factors` are [group, depth].
    """
    out, (groups, panels, *inner) = new_panels(product, shape), shape
    at_once = max(1, FLOATS_AT_ONCE // (groups * prod(inner)))
    for first in range(0, panels, at_once):
        source = floats(first, count := min(at_once, panels - first))
        each = factors and factors.split(0, groups, *[1] * (len(inner) - 1)).broadcast(source.shape[:-1])
        kernels.add(QuantizeColumns(source, each, out.slice(1, first, count), product))
    return out


def multiply(
    code: CpuBuilder, microkernel: Microkernel, a: Tensor, steps: Tensor, b: Tensor, prefetches: Prefetches
) -> Local:
    """The first rows of `a` of [row, word], with their `steps`, times the panel `b`, in float32."""
    product, lanes, vectors, words = microkernel.product, code.lanes, microkernel.vectors, a.shape[1]
    sums, acc = (code.local(microkernel.accumulators, lanes, kind) for kind in ("int32", "float32"))
    for v in range(vectors):
        start = code.load(b.at(words + 1, v * lanes), lanes) if product.offset else code.number(0.0, lanes)
        for i in range(v, microkernel.accumulators, vectors):
            sums[i] = code.bits_as(start, "int32")
    rows = [a.at(r) for r in range(microkernel.rows)]
    microkernel.accumulate(code, sums, rows, a.strides[1], b.slice(0, 0, words), prefetches)
    columns = [code.load(b.at(words, v * lanes), lanes) for v in range(vectors)]
    for r in range(microkernel.rows):
        step = code.load(steps.at(r), lanes, 0)
        for i, column in enumerate(columns, r * vectors):
            acc[i] = code.cast(sums[i], "float32") * step * column
    return acc
