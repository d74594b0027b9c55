"""Convolution, and its gradient by the weights, in Winograd's domain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.gemm import matmul, pack
from netc.backends.tvm.cpu.pairing import NOTES, Balanced, Pairing
from netc.backends.tvm.cpu.patches import Patches, Transform
from netc.backends.tvm.cpu.plans import Plan
from netc.backends.tvm.cpu.tile import LINE, Ahead, Stream, Tile
from netc.backends.tvm.cpu.tiling import Tiling
from netc.backends.tvm.cpu.toom_cook import combine_square
from netc.backends.tvm.cpu.turns import Turns
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import copy, dense, fill_border, with_channels_last
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor, coalesce
from netc.backends.tvm.windows import by_group
from netc.graph import Shape

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr, Local


@dataclass(frozen=True)
class Winograd:
    """A convolution into [group, batch, height, width, filters], chunk by chunk of tiles, within the cache.

    A thread transforms a chunk into `v`, [tile, point, channel]. For each panel of `u`, [group, panel,
    matrix, channel, width], it then leaves the products in `m`, [tile, point, width], and transforms them
    back. Threads may take `parts` of the panels, and then each transforms the chunk for itself. A chunk is
    made of stacks, which are the tiles that share a register tile.
    """

    patches: Patches
    u: Tensor
    v: Tensor
    m: Tensor
    turns: Turns
    formula: Formula
    tile: Tile
    chunks: int
    parts: int
    pool: int
    pairing: Pairing | None

    @property
    def tiling(self) -> Tiling:
        return self.patches.tiling

    @property
    def stacks(self) -> int:
        return -(-self.tiling.tiles // self.tile.rows)

    @property
    def flops(self) -> int:
        groups, *_, depth, _ = self.u.shape
        return 2 * groups * sum(map(prod, self.tiling.loads)) * depth * self.formula.shape[-1]

    def emit(self, code: Code) -> None:
        (groups, panels, *_, width), vectors = self.u.shape, self.tile.vectors
        v, m = code.own(self.v), code.own(self.m)
        for chunk, group, part in code.share((self.chunks, groups, self.parts)):
            first, last = (code.let(n * self.tile.rows) for n in code.part(chunk, self.chunks, self.stacks))
            count = code.let(code.min(last, self.tiling.tiles) - first)
            for t in code.range(count):
                self._transform(code, group, first + t, v.select(t))
            for panel in code.range(*code.part(part, self.parts, panels)):
                for _ in code.apart():
                    self._multiply(code, (group, panel), chunk, count, v, m)
                for t in code.range(count):
                    corner = code.indices(self.patches.corners.select(first + t))
                    for start, lanes in code.vectors(self.formula.shape[-1], panel * vectors, vectors):
                        self._finish(
                            code, group, corner, m.select(t).shifted(start - panel * width), start, lanes
                        )

    def _transform(self, code: Code, group: Index, number: Index, v: Tensor) -> None:
        x = self.patches.x
        replace(self.patches, x=x.shifted(group * x.shape[1])).transform(code, number, v)
        if self.pairing:
            for point in code.range(self.tiling.points):
                row = code.let(v.at(point))
                self.pairing.level(code, row, row, point)

    def _multiply(
        self, code: Code, panel: tuple[Index, Index], chunk: Index, count: Index, v: Tensor, m: Tensor
    ) -> None:
        """The products of a chunk of `count` tiles, which are 0 at the points that they spare."""
        (*_, channels, width), height, vectors = self.u.shape, self.tile.rows, self.tile.vectors
        for number in code.range(self.tiling.points):
            turn, following = (self.turns.read(code, chunk, number + i) for i in (0, 1))
            for stack in code.range(code.divide(turn.stop - turn.start + (height - 1), height)):
                top, pace = code.let(turn.start + stack * height), self.turns.pace
                ahead = [Stream(self.u.at(*panel) + turn.ahead + stack * channels * pace, pace)]
                if v.size > code.machine.cache and width <= 2 * LINE:  # A wider panel leaves time to wait.
                    ahead.append(Stream(v.at(following.start + stack * height, following.point), height))
                rows = [v.at(top + r, turn.point) for r in range(height)]
                sums = self._sums(code, rows, (*panel, turn.matrix), ahead)
                for r, i in product(range(height), range(vectors)):
                    code.store(m.at(top + r, turn.point, i * code.lanes), sums[r * vectors + i])
            for spared in (0, turn.start), (turn.stop, count):
                for t in code.range(*spared):
                    for i in range(vectors):
                        code.store(m.at(t, turn.point, i * code.lanes), code.number(0.0, code.lanes))

    def _sums(self, code: Code, rows: list[Index], matrix: tuple[Index, ...], ahead: Ahead) -> Local:
        if self.pairing:
            return self.pairing.multiply(code, self.tile, rows, self.u, matrix, ahead)
        sums = code.registers(self.tile.rows * self.tile.vectors, code.lanes, 0.0)
        self.tile.accumulate(code, sums, rows, 1, self.u.select(*matrix), ahead)
        return sums

    def _finish(
        self, code: Code, group: Index, corner: list[Index], m: Tensor, start: Index, lanes: int
    ) -> None:
        tiling, down, across, pool = self.tiling, self.tiling.down, self.tiling.across, self.pool

        def column(j: Index) -> list[Expr]:
            return [code.load(m.at(i * across.points + j), code.lanes) for i in range(down.points)]

        row = combine_square(
            code, [(True, down.matrices[2])], [(True, across.matrices[2])], code.lanes, column
        )
        item, top, left = corner[0], *(code.divide(n, pool) for n in corner[1:])
        last_top, last_left = ((axis.last + axis.dilation - 1) // pool for axis in tiling.axes)
        (*_, height, width, _), (below, beside) = self.formula.shape, tiling.dilation
        tall, wide = down.outputs // pool, across.outputs // pool
        if last_top + (tall - 1) * below >= height:
            tall = code.min(tall, code.divide(height - top + (below - 1), below))
        for i in code.range(tall):
            y = top + i * below
            for tensor, j in product(self.formula.tensors, range(wide, 2 * wide)):
                if tensor.strides[3]:
                    code.prefetch(tensor.at(group, item, y, left + j * beside, start), level=1)
            rows = [row(i * pool + k) for k in range(pool)]
            for j in range(wide):
                result = code.largest([value for cells in rows for value in cells[j * pool : (j + 1) * pool]])
                for _ in code.when(last_left + j * beside < width or left + j * beside < width):
                    index = group, item, y, left + j * beside, start
                    self.formula.store(code, index, lanes, code.shuffle([result], range(lanes)))


def _by_point(new: Callable[[Shape], Tensor], tiles: int, points: int, channels: int) -> Tensor:
    """[tile, point, channel], stored by point. Odd counts of lines spread over the cache."""
    pitch = channels + -channels % LINE
    block = tiles * pitch // LINE | 1
    return new((points, block * LINE)).split(1, tiles, pitch).slice(2, 0, channels).transpose(1, 0, 2)


def convolve(
    schedule: Schedule,
    plan: Plan,
    formula: Formula,
    x: Tensor,
    w: Tensor,
    balanced: Balanced | None,
) -> None:
    problem, tiling, tile = plan.problem, plan.tiling, plan.tile
    width, stacks = tile.vectors * schedule.machine.lanes, -(-tiling.tiles // tile.rows)
    u = schedule.prepare(_transform_filters, w, problem.groups, tiling, width)
    first_group = with_channels_last(schedule, x).slice(1, 0, problem.channels)
    patches = Patches.of(schedule, first_group, tiling, problem.window.before)
    pairing, room = None, plan.depth
    if balanced:
        pairing = Pairing.of(schedule, balanced, u, np.linalg.norm(tiling.filter_transform, axis=1))
        room += NOTES
    # A point's stacks start at its first user, and so the last may overhang the chunk.
    longest = (-(-stacks // plan.chunks) + tiling.axes[1].is_cut) * tile.rows
    v, m = (_by_point(Tensor.private, longest, tiling.points, columns) for columns in (room, width))
    formula, parts = formula.view(lambda t: by_group(t, problem.groups)), min(plan.parts, u.shape[1])
    schedule.add(
        Winograd(patches, u, v, m, Turns.of(plan), formula, tile, plan.chunks, parts, problem.pool, pairing)
    )


def _transform_filters(schedule: Schedule, w: Tensor, groups: int, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [group, panel, matrix, channel, width], which is itself a product."""
    if tiling.phases != (1, 1):
        w = _by_phase(schedule, w, tiling)
    grouped = w.split(0, groups, w.shape[0] // groups).transpose(0, 2, 3, 4, 1)
    (packed,) = coalesce([pack(schedule, grouped, 1, width)], 3, 5)
    _, panels, channels, taps, _ = packed.shape
    points, matrices = tiling.order
    rows = tiling.filter_transform[points[np.unique(matrices, return_index=True)[1]]]
    u = Tensor.new((groups, panels, len(rows), channels, width))
    transform = Tensor.of(rows).broadcast((groups, panels, channels, len(rows), taps))
    matmul(schedule, Formula(u.transpose(0, 1, 3, 2, 4)), transform, packed, batch=3)
    return u


def _by_phase(schedule: Schedule, w: Tensor, tiling: Tiling) -> Tensor:
    """Each phase's taps as channels of their own. A phase with fewer taps ends in zeros."""
    padded, phased = _room_for_phases(w, tiling)
    copy(schedule, w, fill_border(schedule, padded, (0,) * 4, w.shape, 0.0))
    return coalesce([dense(schedule, phased)], 1, 4)[0]


def _room_for_phases(w: Tensor, tiling: Tiling) -> tuple[Tensor, Tensor]:
    """New weights whose phases are all as long, and the same as [filter, *phase, channel, *taps]."""
    (down, across), taps = tiling.phases, (tiling.down.taps, tiling.across.taps)
    padded = Tensor.new((*w.shape[:2], taps[0] * down, taps[1] * across), w.order)
    if tiling.consecutive:
        return padded, padded.split(3, across, taps[1]).split(2, down, taps[0]).transpose(0, 2, 4, 1, 3, 5)
    return padded, padded.split(3, taps[1], across).split(2, taps[0], down).transpose(0, 3, 5, 1, 2, 4)


def weight_gradient(
    schedule: Schedule, tiling: Tiling, out: Tensor, x: Tensor, dy: Tensor, before: Shape
) -> None:
    """The transpose of `convolve` in its weights: tiles are summed over, and filters transformed back."""
    sides = []
    for patches in Patches.of(schedule, x, tiling, before), Patches.of(schedule, dy, tiling):
        depth = prod(patches.phases) * patches.x.shape[1]
        sides.append(_by_point(Tensor.new, tiling.tiles, tiling.points, depth))
        schedule.add(Transform(patches, sides[-1]))
    du = Tensor.new((tiling.points, sides[0].shape[2], dy.shape[1]))
    matmul(schedule, Formula(du), sides[0].transpose(1, 2, 0), sides[1].transpose(1, 0, 2), batch=1)
    whole = tiling.phases == (1, 1)
    padded, dw = (out, out.split(1, 1, 1, x.shape[1])) if whole else _room_for_phases(out, tiling)
    back = Tensor.of(tiling.filter_transform).transpose(1, 0).split(0, *dw.shape[4:])
    du = du.transpose(1, 0, 2).split(0, *dw.shape[1:4])
    formula = Formula(dw).transpose(*range(1, 6), 0)
    matmul(schedule, formula, back.broadcast(dw.shape[1:4] + back.shape), du, batch=3)
    if not whole:
        copy(schedule, padded.restrided(out.shape, padded.strides), out)
