"""Convolution, and its gradient by the weights, in Winograd's domain."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.gemm import matmul, pack
from netc.backends.tvm.cpu.pairing import NOTES, Balanced, Pairing
from netc.backends.tvm.cpu.patches import Patches, Transform
from netc.backends.tvm.cpu.plans import Plan
from netc.backends.tvm.cpu.tile import LINE, Stream, Tile
from netc.backends.tvm.cpu.tiling import Tiling
from netc.backends.tvm.cpu.toom_cook import combine_square
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import copy, dense, fill_border
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor, coalesce
from netc.graph import Shape

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr


@dataclass(frozen=True)
class Winograd:
    """A convolution into [batch, height, width, filters], chunk by chunk of tiles, within the cache.

    A thread transforms a chunk into `v`, [tile, point, channel]. For each panel of `u`, [panel, point,
    channel, width], it then leaves the products in `m`, [tile, point, width], and transforms them back.
    Threads may take `parts` of the panels, and then each transforms the chunk for itself.
    """

    patches: Patches
    u: Tensor
    v: Tensor
    m: Tensor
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
    def flops(self) -> int:
        return 2 * self.tiling.tiles * self.tiling.points * self.u.shape[2] * self.formula.shape[-1]

    def emit(self, code: Code) -> None:
        groups, panels = -(-self.tiling.tiles // self.tile.rows), self.u.shape[0]
        for chunk, part in code.share((self.chunks, self.parts)):
            first, last = code.part(chunk, self.chunks, groups)
            for t, number in self._tiles(code, first, last):
                self._transform(code, number, code.own(self.v).select(t))
            for panel in code.range(*code.part(part, self.parts, panels)):
                self._panel(code, panel, first, last, code.own(self.v))

    def _tiles(self, code: Code, first: Index, last: Index) -> Iterator[tuple[Index, Index]]:
        """The tiles of some groups: the number of each among them, and among all."""
        start = first * self.tile.rows
        for t in code.range(code.min(last * self.tile.rows, self.tiling.tiles) - start):
            yield t, code.let(start + t)

    def _transform(self, code: Code, number: Index, v: Tensor) -> None:
        self.patches.transform(code, number, v)
        if self.pairing:
            for point in code.range(self.tiling.points):
                row = code.let(v.at(point))
                self.pairing.level(code, row, row, point)

    def _panel(self, code: Code, panel: Index, first: Index, last: Index, v: Tensor) -> None:
        m, vectors, width = code.own(self.m), self.tile.vectors, self.u.shape[-1]
        for _ in code.apart():
            self._multiply(code, panel, last - first, v, m)
        for t, number in self._tiles(code, first, last):
            for start, lanes in code.vectors(self.formula.shape[-1], panel * vectors, vectors):
                self._finish(code, number, m.select(t).shifted(start - panel * width), start, lanes)

    def _multiply(self, code: Code, panel: Index, groups: Index, v: Tensor, m: Tensor) -> None:
        (_, points, channels, width), height, vectors = self.u.shape, self.tile.rows, self.tile.vectors
        pace = -(-width // (-(-self.tiling.tiles // height) // self.chunks))
        for point in code.range(points):
            for group in code.range(groups):
                rows = [v.at(group * height + r, point) for r in range(height)]
                ahead = Stream(self.u.at(panel, point + 1) + group * channels * pace, pace)
                if self.pairing:
                    sums = self.pairing.multiply(code, self.tile, rows, self.u, (panel, point), ahead)
                else:
                    sums = code.registers(height * vectors, code.lanes, 0.0)
                    self.tile.accumulate(code, sums, rows, 1, self.u.select(panel, point), ahead)
                for r, i in product(range(height), range(vectors)):
                    code.store(m.at(group * height + r, point, i * code.lanes), sums[r * vectors + i])

    def _finish(self, code: Code, number: Index, m: Tensor, start: Index, lanes: int) -> None:
        down, across, pool = self.tiling.down, self.tiling.across, self.pool

        def column(j: Index) -> list[Expr]:
            return [code.load(m.at(i * across.points + j), code.lanes) for i in range(down.points)]

        row = combine_square(code, down.matrices[2], across.matrices[2], code.lanes, column)
        item, y, x = code.unravel(number, self.tiling.grid)
        _, height, width, _ = self.formula.shape
        tall, wide = down.outputs // pool, across.outputs // pool
        for i in code.range(code.min(tall, height - y * tall) if height % tall else tall):
            for tensor, j in product(self.formula.tensors, range(wide)):
                if tensor.strides[2]:
                    code.prefetch(tensor.at(item, y * tall + i, (x + 1) * wide + j, start), level=1)
            rows = [row(i * pool + k) for k in range(pool)]
            for j in range(wide):
                result = code.largest([value for cells in rows for value in cells[j * pool : (j + 1) * pool]])
                for _ in code.when(j < (width % wide or wide) or x * wide + j < width):
                    index = item, y * tall + i, x * wide + j, start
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
    machine, tiling, tile, chunks = schedule.machine, plan.tiling, plan.tile, plan.chunks
    width, groups = tile.vectors * machine.lanes, -(-tiling.tiles // tile.rows)
    u = schedule.prepare(_transform_filters, w, tiling, width)
    patches = Patches.of(schedule, x, tiling, plan.problem.window.before)
    pairing, room = None, plan.depth
    if balanced:
        pairing = Pairing.of(schedule, balanced, u, np.linalg.norm(tiling.filter_transform, axis=1))
        room += NOTES
    longest = -(-groups // chunks) * tile.rows
    v, m = (_by_point(Tensor.private, longest, tiling.points, columns) for columns in (room, width))
    formula, parts = formula.transpose(0, 2, 3, 1), min(plan.parts, u.shape[0])
    schedule.add(Winograd(patches, u, v, m, formula, tile, chunks, parts, plan.problem.pool, pairing))


def _transform_filters(schedule: Schedule, w: Tensor, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [panel, point, channel, width], which is itself a matrix product."""
    if tiling.phases != (1, 1):
        w = _by_phase(schedule, w, tiling)
    (packed,) = coalesce([pack(schedule, w.transpose(1, 2, 3, 0), 0, width)], 2, 4)
    panels, channels, *_ = packed.shape
    u = Tensor.new((panels, tiling.points, channels, width))
    matrix = Tensor.of(tiling.filter_transform).broadcast((panels, channels, tiling.points, packed.shape[2]))
    matmul(schedule, Formula(u.transpose(0, 2, 1, 3)), matrix, packed, batch=2)
    return u


def _by_phase(schedule: Schedule, w: Tensor, tiling: Tiling) -> Tensor:
    """Each phase's taps as channels of their own. A phase with fewer taps ends in zeros."""
    (filters, channels, *_), (down, across) = w.shape, tiling.phases
    taps = tiling.down.taps, tiling.across.taps
    padded = Tensor.new((filters, channels, taps[0] * down, taps[1] * across))
    copy(schedule, w, fill_border(schedule, padded, (0,) * 4, w.shape, 0.0))
    phased = padded.split(3, taps[1], across).split(2, taps[0], down).transpose(0, 3, 5, 1, 2, 4)
    return coalesce([dense(schedule, phased)], 1, 4)[0]


def weight_gradient(
    schedule: Schedule, tiling: Tiling, out: Tensor, x: Tensor, dy: Tensor, before: Shape
) -> None:
    """The transpose of `convolve` in its weights: tiles are summed over, and filters transformed back."""
    sides = []
    for patches in Patches.of(schedule, x, tiling, before), Patches.of(schedule, dy, tiling):
        sides.append(_by_point(Tensor.new, tiling.tiles, tiling.points, patches.x.shape[1]))
        schedule.add(Transform(patches, sides[-1]))
    du = Tensor.new((tiling.points, x.shape[1], dy.shape[1]))
    matmul(schedule, Formula(du), sides[0].transpose(1, 2, 0), sides[1].transpose(1, 0, 2), batch=1)
    matrix = Tensor.of(tiling.filter_transform).transpose(1, 0).split(0, *out.shape[2:])
    dw, du = Formula(out).transpose(1, 2, 3, 0), du.transpose(1, 0, 2)
    matmul(schedule, dw, matrix.broadcast((du.shape[0], *matrix.shape)), du, batch=1)
