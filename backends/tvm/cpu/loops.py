"""Plain loops over tensors of any layout: maps and reductions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from netc.backends.tvm.arithmetic import arithmetic
from netc.backends.tvm.formula import Formula, Read
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor
from netc.graph import Primitive, Shape, ops

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code

STRETCH = 64  # A long axis is shared among threads in stretches of so many vectors.


def _vectors(code: Code, shape: Shape, work: float) -> Iterator[tuple[tuple[Index, ...], Index, int]]:
    """Go over a shape on all threads, giving the outer indices, and each vector's start and width."""
    *outer, length = shape
    stretches = -(-length // (STRETCH * code.lanes)) if math.prod(outer) < 8 * code.machine.threads else 1
    count = -(-length // (stretches * code.lanes))
    for *index, stretch in code.share((*outer, stretches), work):
        for start, lanes in code.vectors(length, stretch * count, count):
            yield tuple(index), start, lanes


@dataclass(frozen=True)
class Map:
    """A formula at each index of [*outer, inner, vectorised]. The loop over `inner` runs innermost."""

    formula: Formula

    def emit(self, code: Code) -> None:
        *outer, inner, length = self.formula.shape
        work = self.formula.out.size * len(self.formula.terms) / code.lanes
        for index, start, lanes in _vectors(code, (*outer, length), work):
            squares = inner // lanes if lanes == code.lanes and self._crossing else 0
            for square in code.range(squares):
                self._square(code, index, square * lanes, start)
            for i in code.range(squares * lanes, inner):
                self.formula.store(code, (*index, i, start), lanes)

    @property
    def _crossing(self) -> dict[int, Tensor]:
        read = (term.operand for term in self.formula.terms if isinstance(term, Read))
        return {i: x for i in read if (x := self.formula.operands[i]).strides[-2] == 1 and x.strides[-1] > 1}

    def _square(self, code: Code, index: tuple[Index, ...], first: Index, start: Index) -> None:
        """Operands that are dense along the inner axis are loaded that way, and transposed in registers."""
        lanes, half = code.lanes, code.lanes // 2
        zips = [[n for i in range(low, low + half) for n in (i, lanes + i)] for low in (0, half)]
        squares = {}
        for number, x in self._crossing.items():
            rows = [code.load(x.at(*index, first, start + j), lanes) for j in range(lanes)]
            for _ in range(half.bit_length()):
                rows = [code.shuffle([rows[j], rows[half + j]], order) for j in range(half) for order in zips]
            squares[number] = code.local(lanes, lanes)
            for i, row in enumerate(rows):
                squares[number][i] = row
        for i in code.range(lanes):
            loaded = {number: square[i] for number, square in squares.items()}
            self.formula.store(code, (*index, first + i, start), lanes, loaded=loaded)


def elementwise(schedule: Schedule, formula: Formula) -> None:
    if not formula.out.size:
        return
    formula = formula.transpose(*formula.out.order).coalesce()
    axes = range(formula.out.rank)
    vector = max(axes, key=lambda axis: (min(formula.shape[axis], 4), axis))
    # A tensor that is dense along another axis is gathered. Going along that axis uses its lines up.
    across = [
        axis for axis in axes if axis != vector and any(_crosses(t, axis, vector) for t in formula.tensors)
    ]
    inner = across[-1:]
    formula = formula.transpose(*(axis for axis in axes if axis not in (*inner, vector)), *inner, vector)
    schedule.add(Map(formula if inner else formula.view(lambda t: t.split(t.rank - 1, 1, t.shape[-1]))))


def _crosses(tensor: Tensor, axis: int, vector: int) -> bool:
    return abs(tensor.strides[axis]) == 1 and abs(tensor.strides[vector]) > 1


@dataclass(frozen=True)
class Reduce:
    """A formula's values, combined along the axes on which its `out` has no stride.

    Those come last, but for the vectorised axis, which may be of either kind.
    """

    op: Primitive[...]
    formula: Formula

    def emit(self, code: Code) -> None:
        out, length = self.formula.out, self.formula.shape[-1]
        kept = tuple(n for n, stride in zip(out.shape, out.strides, strict=True) if stride)
        work = out.size * len(self.formula.terms) / code.lanes
        combine, neutral = partial(arithmetic[self.op], code), 0.0 if self.op is ops.add else -math.inf
        if out.strides[-1]:
            for index, start, lanes in _vectors(code, kept, work):
                total = code.registers(1, lanes, neutral)
                for rest in code.grid(out.shape[len(index) : -1]):
                    value = self.formula.compute(code, (*index, *rest, start), lanes)
                    total[0] = combine(total[0], value)
                code.store(out.at(*index) + start * out.strides[-1], total[0], out.strides[-1])
            return
        for index in code.share(kept, work):
            vector, scalar = code.registers(1, code.lanes, neutral), code.registers(1, 1, neutral)
            for rest in code.grid(out.shape[len(index) : -1]):
                for start, lanes in code.vectors(length):
                    value = self.formula.compute(code, (*index, *rest, start), lanes)
                    total, value = (
                        (vector, value) if lanes == code.lanes else (scalar, code.across(value, combine))
                    )
                    total[0] = combine(total[0], value)
            code.store(out.at(*index), combine(scalar[0], code.across(vector[0], combine)))


def reduce(schedule: Schedule, op: Primitive[...], formula: Formula) -> None:
    """Long reductions go in two rounds, which spreads them over threads and keeps their sums precise."""
    largest = max(
        formula.tensors, key=lambda tensor: (sum(map(bool, tensor.strides)), tensor is not formula.out)
    )
    formula = formula.transpose(*largest.order).coalesce()
    out = formula.out
    reduced = [axis for axis in range(out.rank) if not out.strides[axis]]
    count = math.prod(out.shape[axis] for axis in reduced)
    if count > 1024:
        axis, n = reduced[0], out.shape[reduced[0]]
        parts = max(d for d in range(1, math.isqrt(count) + 1) if n % d == 0)
        if parts > 1:
            formula = formula.view(lambda tensor: tensor.split(axis, parts, n // parts))
            out = formula.out
            shape = tuple(n if out.strides[i] or i == axis else 1 for i, n in enumerate(out.shape))
            sums = Tensor.new(shape)
            _reduce(schedule, op, replace(formula, out=sums.broadcast(out.shape)))
            formula = Formula.copy(sums, out.restrided(shape, out.strides)).coalesce()
    _reduce(schedule, op, formula)


def _reduce(schedule: Schedule, op: Primitive[...], formula: Formula) -> None:
    *axes, last = range(formula.out.rank)
    schedule.add(Reduce(op, formula.transpose(*sorted(axes, key=lambda a: not formula.out.strides[a]), last)))
