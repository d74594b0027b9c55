"""Convolution, and its gradient by the weights, in Winograd's domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.gemm import LINE, Stream, Tile, best_tile, matmul, pack
from netc.backends.tvm.cpu.toom_cook import Filtering, combine
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.moves import with_channels_last
from netc.backends.tvm.schedule import Schedule, filled
from netc.backends.tvm.tensor import Index, Tensor, coalesce
from netc.graph import Array, Shape, Window

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr


@dataclass(frozen=True)
class Tiling:
    """Outputs of [batch, height, width], cut into tiles, with the filtering down and across a tile."""

    shape: Shape
    down: Filtering
    across: Filtering

    @property
    def grid(self) -> Shape:
        batch, height, width = self.shape
        return batch, -(-height // self.down.outputs), -(-width // self.across.outputs)

    @property
    def tiles(self) -> int:
        return math.prod(self.grid)

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def filter_transform(self) -> Array:
        """[points, taps]."""
        return np.kron(self.down.matrices[1], self.across.matrices[1]).astype(np.float32)

    def transform_cycles(self, machine: Machine, channels: int, filters: int) -> float:
        """Transforms wait on the second-level cache, for about two cycles a line."""
        down, across = self.down, self.across
        into, back = (
            down.span * across.span + 2 * self.points,
            self.points + 2 * down.outputs * across.outputs,
        )
        return 2.2 * self.tiles * (-(-channels // machine.lanes) * into + -(-filters // machine.lanes) * back)


def tilings(shape: Shape, window: Window, multiple: int = 1) -> Iterator[Tiling]:
    """The ways to tile outputs of [batch, *spatial], with sides that are a `multiple`."""
    if len(window.kernel) != 2 or max(window.dilation) > 1 or max(window.stride) > 2:
        return
    if any(taps < stride for taps, stride in zip(window.kernel, window.stride, strict=True)):
        return
    sides = [
        [
            f
            for m in range(multiple, 8, multiple)
            if (f := Filtering(m, taps, stride)).is_precise and m <= size
        ]
        for taps, stride, size in zip(window.kernel, window.stride, shape[1:], strict=True)
    ]
    for down, across in product(*sides):
        if down.points * across.points < down.outputs * across.outputs * down.taps * across.taps:
            yield Tiling(shape, down, across)


def _transform(
    code: Code, down: Array, across: Array, lanes: int, column: Callable[[Index], list[Expr]]
) -> Callable[[Index], list[Expr]]:
    """down @ X @ across.T, from a function that gives X's columns to one that gives the result's rows."""
    width = across.shape[1]
    half = code.local(len(down) * width, lanes)
    for j in code.range(width):
        for i, value in enumerate(combine(code, down, column(j))):
            half[i * width + j] = value
    return lambda i: combine(code, across, [half[i * width + j] for j in range(width)])


@dataclass(frozen=True)
class Patches:
    """The patches of `x` under the tiles: of the input, or, with no `before`, of the output's gradient."""

    x: Tensor
    tiling: Tiling
    before: Shape
    zeros: Tensor

    @classmethod
    def of(cls, schedule: Schedule, x: Tensor, tiling: Tiling, before: Shape = ()) -> Patches:
        return cls(with_channels_last(schedule, x), tiling, before, filled(x.shape[1]))

    def transform(self, code: Code, number: Index, out: Tensor) -> None:
        """One tile's patch, into `out` of [point, channel]."""
        sides = self.tiling.down, self.tiling.across
        down, across = (side.matrices[0] if self.before else side.matrices[2].T for side in sides)
        item, *place = code.unravel(number, self.tiling.grid)
        steps = [side.outputs * (side.stride if self.before else 1) for side in sides]
        top, left = (
            code.let(i * step - before)
            for i, step, before in zip(place, steps, self.before or (0, 0), strict=True)
        )
        _, channels, height, width = self.x.shape
        rows = down.shape[1]
        addresses = code.local(rows * across.shape[1], element="int64")
        for j, i in code.grid((across.shape[1], rows)):
            inside = code.all(code.within(top + i, height), code.within(left + j, width))
            addresses[j * rows + i] = code.select(
                inside, self.x.at(item, 0, top + i, left + j), self.zeros.at()
            )
        lanes, next_patch = min(code.lanes, channels), steps[1] * self.x.strides[3]
        for c in code.overlapping(channels, lanes):

            def column(j: Index, c: Index = c) -> list[Expr]:
                cells = [addresses[j * rows + i] + c for i in range(rows)]
                for cell in cells:
                    code.prefetch(cell + next_patch)
                return [code.load(cell, lanes) for cell in cells]

            row = _transform(code, down, across, lanes, column)
            for i in code.range(len(down)):
                for j, value in enumerate(row(i)):
                    code.store(out.at(i * len(across) + j, c), value)


@dataclass(frozen=True)
class Transform:
    """All patches, into `out` of [tile, point, channel]."""

    patches: Patches
    out: Tensor

    def emit(self, code: Code) -> None:
        for (number,) in code.share([self.patches.tiling.tiles], self.out.size / 4):
            self.patches.transform(code, number, self.out.select(number))


@dataclass(frozen=True)
class Winograd:
    """A convolution into [batch, height, width, filters], chunk by chunk of tiles, within the cache.

    A thread transforms its chunk into its part of `v`, [worker, tile, point, channel]. For each panel of
    `u`, [panel, point, channel, width], it then leaves the products in `m`, [worker, tile, point, width],
    and transforms them back. Without `patches`, `v` holds all tiles already, and threads share the panels.
    """

    tiling: Tiling
    patches: Patches | None
    u: Tensor
    v: Tensor
    m: Tensor
    formula: Formula
    tile: Tile
    chunks: int
    pool: int

    @property
    def flops(self) -> int:
        return 2 * self.tiling.tiles * self.tiling.points * self.u.shape[2] * self.formula.shape[-1]

    def emit(self, code: Code) -> None:
        groups, panels = -(-self.tiling.tiles // self.tile.rows), self.u.shape[0]
        if not self.patches:
            for panel, chunk in code.share((panels, self.chunks)):
                first, last = code.part(chunk, self.chunks, groups)
                v = self.v.select(0).shifted(first * self.tile.rows * self.v.strides[1])
                self._panel(code, panel, first, last, v)
            return
        for (chunk,) in code.share([self.chunks]):
            first, last = code.part(chunk, self.chunks, groups)
            v = self.v.select(code.worker)
            for t, number in self._tiles(code, first, last):
                self.patches.transform(code, number, v.select(t))
            for panel in code.range(panels):
                self._panel(code, panel, first, last, v)

    def _tiles(self, code: Code, first: Index, last: Index) -> Iterator[tuple[Index, Index]]:
        """The tiles of some groups: the number of each among them, and among all."""
        start = first * self.tile.rows
        for t in code.range(code.min(last * self.tile.rows, self.tiling.tiles) - start):
            yield t, code.let(start + t)

    def _panel(self, code: Code, panel: Index, first: Index, last: Index, v: Tensor) -> None:
        m, vectors, width = self.m.select(code.worker), self.tile.vectors, self.u.shape[-1]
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
                sums = code.registers(height * vectors, code.lanes, 0.0)
                rows = [v.at(group * height + r, point) for r in range(height)]
                ahead = Stream(self.u.at(panel, point + 1) + group * channels * pace, pace)
                self.tile.accumulate(code, sums, rows, 1, self.u.select(panel, point), ahead)
                for r, i in product(range(height), range(vectors)):
                    code.store(m.at(group * height + r, point, i * code.lanes), sums[r * vectors + i])

    def _finish(self, code: Code, number: Index, m: Tensor, start: Index, lanes: int) -> None:
        down, across, pool = self.tiling.down, self.tiling.across, self.pool

        def column(j: Index) -> list[Expr]:
            return [code.load(m.at(i * across.points + j), code.lanes) for i in range(down.points)]

        row = _transform(code, down.matrices[2], across.matrices[2], code.lanes, column)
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


def _by_point(workers: int, tiles: int, points: int, channels: int) -> Tensor:
    """[worker, tile, point, channel], stored by point. Odd counts of lines spread over the cache."""
    pitch = channels + -channels % LINE
    block = tiles * pitch // LINE | 1
    # The processor's prefetcher runs on past the last point, and must not reach the next worker's lines.
    whole = Tensor.new((workers, points + 24 * (workers > 1), block * LINE)).slice(1, 0, points)
    return whole.split(2, tiles, pitch).slice(3, 0, channels).transpose(0, 2, 1, 3)


@dataclass(frozen=True)
class Plan:
    """One way to run a convolution of `channels` into `filters`, and what it should cost."""

    machine: Machine
    tiling: Tiling
    channels: int
    filters: int

    @property
    def tile(self) -> Tile:
        return best_tile(self.machine, self.tiling.tiles, self.channels, self.filters)

    @property
    def weights(self) -> int:
        return self.tiling.points * self.channels * self.filters

    @property
    def chunks(self) -> int:
        """A chunk should stay in the cache, and yet be long enough to pay for reading the weights again."""
        tile, cache = self.tile, self.machine.cache
        footprint = self.tiling.points * (self.channels + tile.vectors * self.machine.lanes)
        tiles = max(
            cache * 0.6 / footprint,
            12 if self.weights < cache / 2 else 36 if self.weights < 8 * cache else 96,
        )
        return max(1, min(round(self.tiling.tiles / tiles), self.tiling.tiles // tile.rows))

    def cycles(self, constant: bool) -> float:
        machine, tiling = self.machine, self.tiling
        products = tiling.points * self.tile.cycles(machine, tiling.tiles, self.channels, self.filters)
        cycles = streaming(machine, products, self.weights) + tiling.transform_cycles(
            machine, self.channels, self.filters
        )
        return cycles + (self.weights * 0.02 if constant else refreshing(machine, self.weights))


def refreshing(machine: Machine, weights: int) -> float:
    """The time to carry so many transformed weights to or from their filters: more, out of cache."""
    return weights * (1.2 if weights > 8 * machine.cache else 0.5)


def streaming(machine: Machine, cycles: float, weights: int) -> float:
    """The time of work that goes on while weights arrive from memory, whose bandwidth the threads share."""
    waiting = weights / 1.8 * math.pow(machine.threads, 0.4)
    return max(cycles, waiting) + 0.2 * min(cycles, waiting)


def convolve(
    schedule: Schedule, plan: Plan, formula: Formula, x: Tensor, w: Tensor, before: Shape, pool: int
) -> None:
    machine, tiling, tile, chunks = schedule.machine, plan.tiling, plan.tile, plan.chunks
    width, groups = tile.vectors * machine.lanes, -(-tiling.tiles // tile.rows)
    u = schedule.prepare(_transform_filters, w, tiling, width)
    patches = Patches.of(schedule, x, tiling, before)
    private = chunks >= machine.threads or (plan.weights < machine.cache and groups >= machine.threads)
    # Threads take even shares: of the chunks, or else of the chunks of all panels.
    while chunks < groups and chunks * (1 if private else u.shape[0]) % machine.threads:
        chunks += 1
    longest = -(-groups // chunks) * tile.rows
    m = _by_point(machine.threads, longest, tiling.points, width)
    if private:
        v = _by_point(machine.threads, longest, tiling.points, plan.channels)
    else:
        v = _by_point(1, groups * tile.rows, tiling.points, plan.channels)
        schedule.add(Transform(patches, v.select(0)))
    formula = formula.transpose(0, 2, 3, 1)
    schedule.add(Winograd(tiling, patches if private else None, u, v, m, formula, tile, chunks, pool))


def _transform_filters(schedule: Schedule, w: Tensor, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [panel, point, channel, width], which is itself a matrix product."""
    (packed,) = coalesce([pack(schedule, w.transpose(1, 2, 3, 0), 0, width)], 2, 4)
    panels, channels, *_ = packed.shape
    u = Tensor.new((panels, tiling.points, channels, width))
    matrix = Tensor.of(tiling.filter_transform).broadcast((panels, channels, tiling.points, packed.shape[2]))
    matmul(schedule, Formula(u.transpose(0, 2, 1, 3)), matrix, packed, batch=2)
    return u


def weight_gradient(
    schedule: Schedule, tiling: Tiling, out: Tensor, x: Tensor, dy: Tensor, before: Shape
) -> None:
    """The transpose of `convolve` in its weights: tiles are summed over, and filters transformed back."""
    sides = []
    for patches in Patches.of(schedule, x, tiling, before), Patches.of(schedule, dy, tiling):
        sides.append(_by_point(1, tiling.tiles, tiling.points, patches.x.shape[1]).select(0))
        schedule.add(Transform(patches, sides[-1]))
    du = Tensor.new((tiling.points, x.shape[1], dy.shape[1]))
    matmul(schedule, Formula(du), sides[0].transpose(1, 2, 0), sides[1].transpose(1, 0, 2), batch=1)
    matrix = Tensor.of(tiling.filter_transform).transpose(1, 0).split(0, *out.shape[2:])
    dw, du = Formula(out).transpose(1, 2, 3, 0), du.transpose(1, 0, 2)
    matmul(schedule, dw, matrix.broadcast((du.shape[0], *matrix.shape)), du, batch=1)
