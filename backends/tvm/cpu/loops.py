"""Plain loops over tensors of any layout: maps and reductions."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from netc.backends.tvm.ir.elementwise import Elementwise, Read
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.math import arithmetic
from netc.backends.tvm.ir.tensor import Index, Tensor, is_always
from netc.graph import Primitive, Shape, ops
from netc.graph.family import MAX_GROWTH
from netc.graph.trace import derived, is_traced, nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder

GRAIN = 64  # A long axis is shared among threads in tasks of so many vectors.
MAX_ONE_ROUND = 1024  # Terms of a reduction.
MIN_ROW = 4  # Vectors. In a shorter row, a sum in memory would wait for its last store.


def _vectors(code: CpuBuilder, shape: Shape, work: Index) -> Iterator[tuple[tuple[Index, ...], Index, int]]:
    """Go over a shape on all threads, giving the outer indices, and each vector's start and width."""
    *outer, length = shape
    if not is_always(tasks := code.ceil_div(length, GRAIN * code.lanes), 1):
        tasks = code.select(math.prod(outer) < 8 * code.machine.threads, tasks, 1)
    count = code.ceil_div(length, tasks * code.lanes)
    for *index, task in code.parallel_for((*outer, tasks), work):
        for start, lanes in code.vectors(length, task * count, count):
            yield tuple(index), start, lanes


@dataclass(frozen=True)
class Map:
    """A vectorized elementwise loop: the body at each index of [*outer, inner, vectorized].

    The loop over `inner` runs innermost. To copy NCHW to NHWC, pixels are `inner` and channels are
    vectorized, and blocks of 8×8 (with 8 lanes) are transposed in registers.
    """

    body: Elementwise

    def emit(self, code: CpuBuilder) -> None:
        *outer, inner, length = self.body.shape
        work = code.divide(self.body.out.size * len(self.body.terms), code.lanes)
        for index, start, lanes in _vectors(code, (*outer, length), work):
            blocks = code.divide(inner, lanes) if lanes == code.lanes and self._transposed_operands else 0
            for block in code.range(blocks):
                self._transposed_block(code, index, block * lanes, start)
            for i in code.range(blocks * lanes, inner):
                self.body.store(code, (*index, i, start), lanes)

    @property
    def _transposed_operands(self) -> dict[int, Tensor]:
        read = (term.operand for term in self.body.terms if isinstance(term, Read))
        dense = {i: x for i in read if is_always((x := self.body.operands[i]).strides[-2], 1)}
        return {i: x for i, x in dense.items() if (x.strides[-1] <= 1) is not True}

    def _transposed_block(
        self, code: CpuBuilder, index: tuple[Index, ...], first: Index, start: Index
    ) -> None:
        """Operands that are dense along the inner axis are loaded that way, and transposed in registers."""
        lanes, half = code.lanes, code.lanes // 2
        zips = [[n for i in range(low, low + half) for n in (i, lanes + i)] for low in (0, half)]
        blocks = {}
        for number, x in self._transposed_operands.items():
            rows = [code.load(x.at(*index, first, start + j), lanes) for j in range(lanes)]
            for _ in range(half.bit_length()):
                rows = [code.shuffle([rows[j], rows[half + j]], order) for j in range(half) for order in zips]
            blocks[number] = code.local(lanes, lanes)
            for i, row in enumerate(rows):
                blocks[number][i] = row
        for i in code.range(lanes):
            loaded = {number: block[i] for number, block in blocks.items()}
            self.body.store(code, (*index, first + i, start), lanes, loaded=loaded)


def elementwise(kernels: KernelList, body: Elementwise) -> None:
    if not body.out.size:
        return
    body = body.transpose(*body.out.order).coalesce()
    axes = range(body.out.rank)
    vector = max(axes, key=lambda axis: (min(nominal(body.shape[axis]), 4), axis))
    # A tensor that is dense along another axis is gathered. Going along that axis uses its lines up.
    across = [
        axis for axis in axes if axis != vector and any(_crosses(t, axis, vector) for t in body.tensors)
    ]
    inner = across[-1:]
    body = body.transpose(*(axis for axis in axes if axis not in (*inner, vector)), *inner, vector)
    kernels.add(Map(body if inner else body.view(lambda t: t.split(t.rank - 1, 1, t.shape[-1]))))


def _crosses(tensor: Tensor, axis: int, vector: int) -> bool:
    return abs(nominal(tensor.strides[axis])) == 1 and abs(nominal(tensor.strides[vector])) > 1


@dataclass(frozen=True)
class Reduce:
    """A vectorized sum or maximum of the body's values, along the axes on which its `out` has no stride.

    The body is [*kept, *reduced, vectorized], and the last axis may be of either kind. Summing an NHWC map
    over its pixels accumulates a vector of channels. Summing a row ends in a horizontal reduction.
    """

    op: Primitive[...]
    body: Elementwise

    def emit(self, code: CpuBuilder) -> None:
        out, length = self.body.out, self.body.shape[-1]
        kept = tuple(n for n, stride in zip(out.shape, out.strides, strict=True) if not is_always(stride, 0))
        work = code.divide(out.size * len(self.body.terms), code.lanes)
        combine, neutral = partial(arithmetic[self.op], code), 0.0 if self.op is ops.add else -math.inf
        if not is_always(out.strides[-1], 0):
            for index, start, lanes in _vectors(code, kept, work):
                total = code.registers(1, lanes, neutral)
                for rest in code.grid(out.shape[len(index) : -1]):
                    value = self.body.compute(code, (*index, *rest, start), lanes)
                    total[0] = combine(total[0], value)
                code.store(out.at(*index) + start * out.strides[-1], total[0], out.strides[-1])
            return
        for index in code.parallel_for(kept, work):
            vector, scalar = code.registers(1, code.lanes, neutral), code.registers(1, 1, neutral)
            for rest in code.grid(out.shape[len(index) : -1]):
                for start, lanes in code.vectors(length):
                    value = self.body.compute(code, (*index, *rest, start), lanes)
                    total, value = (
                        (vector, value)
                        if lanes == code.lanes
                        else (scalar, code.reduce_lanes(value, combine))
                    )
                    total[0] = combine(total[0], value)
            code.store(out.at(*index), combine(scalar[0], code.reduce_lanes(vector[0], combine)))


@dataclass(frozen=True)
class RowSums:
    """Sums of bodies of one shape, [part, *reduced, vectorized], in one sweep along the rows of memory.

    A part's sums stay in L1, and so does a row from one body to the next. So the two sums of batch norm's
    gradient, which read the same map, cost little more than one.
    """

    bodies: tuple[Elementwise, ...]

    def emit(self, code: CpuBuilder) -> None:
        parts, *reduced, length = self.bodies[0].shape
        for (part,) in code.parallel_for((parts,)):
            for body in self.bodies:
                for start, lanes in code.vectors(length):
                    code.store(body.out.at(part) + start, code.number(0.0, lanes))
            for row in code.grid(reduced):
                for start, lanes in code.vectors(length):
                    values = [body.compute(code, (part, *row, start), lanes) for body in self.bodies]
                    for body, value in zip(self.bodies, values, strict=True):
                        code.store(total := body.out.at(part) + start, code.load(total, lanes) + value)


def _sum_rows(kernels: KernelList, body: Elementwise) -> None:
    """Join the last sweep, if that reads one of the same maps, and all the operands were ready by then."""
    read = {x.storage for x in body.operands}
    maps = {x.storage for x in body.operands if all(x.strides)}
    for number in reversed(range(len(kernels.steps))):
        match (step := kernels.steps[number]).work:
            case Map(other) | Reduce(_, other) if other.out.storage not in read:
                continue
            case RowSums(others) if others[0].shape == body.shape:
                ready = read.isdisjoint(other.out.storage for other in others)
                if ready and not maps.isdisjoint(x.storage for x in step.tensors):
                    kernels.steps[number] = replace(step, work=RowSums((*others, body)))
                    return
        break
    kernels.add(RowSums((body,)))


def reduce(kernels: KernelList, op: Primitive[...], body: Elementwise) -> None:
    """Long reductions go in two rounds, which spreads them over threads and keeps their sums precise."""
    largest = max(body.tensors, key=lambda tensor: (sum(map(bool, tensor.strides)), tensor is not body.out))
    body = body.transpose(*largest.order).coalesce()
    out = body.out
    reduced = [axis for axis in range(out.rank) if not out.strides[axis]]
    count = math.prod(out.shape[axis] for axis in reduced)
    if nominal(count) > MAX_ONE_ROUND or count > MAX_GROWTH * MAX_ONE_ROUND:
        axis, n = reduced[0], out.shape[reduced[0]]
        parts = derived(_parts, n, count if is_traced(n) else nominal(count))
        if is_traced(parts) or parts > 1:
            body = body.view(lambda tensor: tensor.split(axis, parts, n // parts))
            out = body.out
            shape = tuple(n if out.strides[i] or i == axis else 1 for i, n in enumerate(out.shape))
            sums = Tensor.new(shape)
            first_round = replace(body, out=sums.broadcast(out.shape))
            wide = out.strides[-1] and nominal(out.shape[-1]) >= MIN_ROW * kernels.machine.lanes
            if op is ops.add and wide and reduced == list(range(out.rank - 2)):
                _sum_rows(kernels, first_round)
            else:
                _reduce(kernels, op, first_round)
            body = Elementwise.copy(sums, out.restrided(shape, out.strides)).coalesce()
    _reduce(kernels, op, body)


def _parts(n: int, count: int) -> int:
    """The divisor of `n` that leaves both rounds of a reduction of `count` terms most alike."""
    return next(d for d in range(max(math.isqrt(count), 1), 0, -1) if n % d == 0)


def _reduce(kernels: KernelList, op: Primitive[...], body: Elementwise) -> None:
    *axes, last = range(body.out.rank)
    kernels.add(Reduce(op, body.transpose(*sorted(axes, key=lambda a: not body.out.strides[a]), last)))
