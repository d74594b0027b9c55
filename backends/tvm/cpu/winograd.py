"""Convolution, and its gradient by the weights, in Winograd's domain."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.gemm import matmul, pack
from netc.backends.tvm.cpu.pairing import NOTES, Balanced, Pairing
from netc.backends.tvm.cpu.tile import LINE, Stream, Tile, best_tile
from netc.backends.tvm.cpu.toom_cook import Filtering, combine
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.moves import copy, dense, fill_border, with_channels_last
from netc.backends.tvm.schedule import Schedule, filled
from netc.backends.tvm.tensor import Index, Tensor, coalesce
from netc.graph import Array, Shape, Window

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr


@dataclass(frozen=True)
class Tiling:
    """Outputs of [batch, height, width], cut into tiles, with the filtering down and across a tile.

    A stride is either the filterings' own, or it cuts the input into `phases` that count as more channels.
    """

    shape: Shape
    down: Filtering
    across: Filtering
    phases: Shape = (1, 1)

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
        """For one tile. Transforms wait on the second-level cache, for about two cycles a line."""
        down, across = self.down, self.across
        phases = math.prod(self.phases) * (1 if channels < machine.lanes or self.phases == (1, 1) else 2)
        into, back = (
            down.span * across.span + 2 * self.points,
            self.points + 2 * down.outputs * across.outputs,
        )
        return 2.2 * (phases * -(-channels // machine.lanes) * into + -(-filters // machine.lanes) * back)


def tilings(shape: Shape, window: Window, multiple: int = 1) -> Iterator[Tiling]:
    """The ways to tile outputs of [batch, *spatial], with sides that are a `multiple`."""
    if len(window.kernel) != 2 or max(window.dilation) > 1:
        return
    if any(taps < stride for taps, stride in zip(window.kernel, window.stride, strict=True)):
        return
    for phases in dict.fromkeys([(1, 1), window.stride][max(window.stride) > 2 :]):
        sides = [
            [Filtering(m, -(-taps // n), stride // n) for m in range(multiple, min(size, 7) + 1, multiple)]
            for taps, stride, size, n in zip(window.kernel, window.stride, shape[1:], phases, strict=True)
        ]
        for down, across in product(*sides):
            direct = down.outputs * across.outputs * math.prod(window.kernel)
            if (
                down.is_precise
                and across.is_precise
                and down.points * across.points * math.prod(phases) < direct
            ):
                yield Tiling(shape, down, across, phases)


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
    pairing: Pairing | None = None
    magnitudes: Tensor | None = None

    @classmethod
    def of(cls, schedule: Schedule, x: Tensor, tiling: Tiling, before: Shape = ()) -> Patches:
        return cls(with_channels_last(schedule, x), tiling, before, filled(x.shape[1]))

    def transform(self, code: Code, number: Index, out: Tensor) -> None:
        """One tile's patch, into `out` of [point, channel]."""
        out = out.split(1, *self.tiling.phases, self.x.shape[1]).transpose(1, 2, 0, 3)
        for phase in code.grid(self.tiling.phases):
            self._phase(code, number, phase, out.select(*phase))
        if self.pairing and self.magnitudes:
            for point in code.range(self.tiling.points):
                place = code.let(out.at(0, 0, point))
                self.pairing.level(code, place, place, code.load(self.magnitudes.at(point)))

    def _phase(self, code: Code, number: Index, phase: tuple[Index, ...], out: Tensor) -> None:
        sides, gaps = (self.tiling.down, self.tiling.across), self.tiling.phases
        down, across = (side.matrices[0] if self.before else side.matrices[2].T for side in sides)
        item, *place = code.unravel(number, self.tiling.grid)
        steps = [
            side.outputs * (side.stride * gap if self.before else 1)
            for side, gap in zip(sides, gaps, strict=True)
        ]
        top, left = (
            code.let(i * step + first - before)
            for i, step, first, before in zip(place, steps, phase, self.before or (0, 0), strict=True)
        )
        _, channels, height, width = self.x.shape
        rows = down.shape[1]
        addresses = code.local(rows * across.shape[1], element="int64")
        for j, i in code.grid((across.shape[1], rows)):
            y, x = top + i * gaps[0], left + j * gaps[1]
            inside = code.all(code.within(y, height), code.within(x, width))
            addresses[j * rows + i] = code.select(inside, self.x.at(item, 0, y, x), self.zeros.at())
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

    A thread transforms a chunk into `v`, [tile, point, channel]. For each panel of `u`, [panel, point,
    channel, width], it then leaves the products in `m`, [tile, point, width], and transforms them back.
    Threads may take `parts` of the panels, and then each transforms the chunk for itself.
    """

    tiling: Tiling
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
    def flops(self) -> int:
        return 2 * self.tiling.tiles * self.tiling.points * self.u.shape[2] * self.formula.shape[-1]

    def emit(self, code: Code) -> None:
        groups, panels = -(-self.tiling.tiles // self.tile.rows), self.u.shape[0]
        for chunk, part in code.share((self.chunks, self.parts)):
            first, last = code.part(chunk, self.chunks, groups)
            for t, number in self._tiles(code, first, last):
                self.patches.transform(code, number, code.own(self.v).select(t))
            for panel in code.range(*code.part(part, self.parts, panels)):
                self._panel(code, panel, first, last, code.own(self.v))

    def _tiles(self, code: Code, first: Index, last: Index) -> Iterator[tuple[Index, Index]]:
        """The tiles of some groups: the number of each among them, and among all."""
        start = first * self.tile.rows
        for t in code.range(code.min(last * self.tile.rows, self.tiling.tiles) - start):
            yield t, code.let(start + t)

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


def _by_point(new: Callable[[Shape], Tensor], tiles: int, points: int, channels: int) -> Tensor:
    """[tile, point, channel], stored by point. Odd counts of lines spread over the cache."""
    pitch = channels + -channels % LINE
    block = tiles * pitch // LINE | 1
    return new((points, block * LINE)).split(1, tiles, pitch).slice(2, 0, channels).transpose(1, 0, 2)


@dataclass(frozen=True)
class Plan:
    """One way to run a convolution of `channels` into `filters`, and what it should cost."""

    machine: Machine
    tiling: Tiling
    channels: int
    filters: int
    parts: int
    pairing: bool

    @property
    def teams(self) -> int:
        """Each takes its share of the tiles, and has a thread for each of the `parts` of the filters."""
        return self.machine.threads // self.parts

    @property
    def depth(self) -> int:
        return self.channels * math.prod(self.tiling.phases)

    @property
    def share(self) -> tuple[int, int, int]:
        """One thread's tiles, depth and filters."""
        return -(-self.tiling.tiles // self.teams), self.depth, -(-self.filters // self.parts)

    @property
    def tile(self) -> Tile:
        return best_tile(self.machine, *self.share, pairing=self.pairing)

    @property
    def weights(self) -> int:
        return self.tiling.points * self.depth * self.filters

    @property
    def chunks(self) -> int:
        """A chunk should stay in the cache, and yet be long enough to pay for reading the weights again."""
        tile, cache, weights = self.tile, self.machine.cache, self.weights / self.parts
        footprint = self.tiling.points * (self.depth + tile.vectors * self.machine.lanes)
        tiles = max(cache * 0.6 / footprint, 12 if weights < cache / 2 else 36 if weights < 8 * cache else 96)
        return min(max(1, round(self.share[0] / tiles)) * self.teams, -(-self.tiling.tiles // tile.rows))

    def cycles(self, constant: bool) -> float:
        """Summed over the threads, as if all were as slow as the slowest."""
        machine, tiling, (tiles, depth, filters) = self.machine, self.tiling, self.share
        products = machine.threads * tiling.points * self.tile.cycles(machine, tiles, depth, filters)
        transforms = machine.threads * tiles * tiling.transform_cycles(machine, self.channels, filters)
        cycles = streaming(machine, products, self.weights, self.teams) + transforms
        return cycles + (self.weights * 0.02 if constant else refreshing(machine, self.weights))


def refreshing(machine: Machine, weights: int) -> float:
    """The time to carry so many transformed weights to or from their filters: more, out of cache."""
    return weights * (1.2 if weights > 8 * machine.cache else 0.5)


def streaming(machine: Machine, cycles: float, weights: int, readers: int = 1) -> float:
    """The time of work that goes on while weights arrive from memory, whose bandwidth the threads share."""
    waiting = weights / 1.8 * max(readers, math.pow(machine.threads, 0.4))
    return max(cycles, waiting) + 0.2 * min(cycles, waiting)


def convolve(
    schedule: Schedule,
    plan: Plan,
    formula: Formula,
    x: Tensor,
    w: Tensor,
    before: Shape,
    pool: int,
    balanced: Balanced | None,
) -> None:
    machine, tiling, tile, chunks = schedule.machine, plan.tiling, plan.tile, plan.chunks
    width, groups = tile.vectors * machine.lanes, -(-tiling.tiles // tile.rows)
    u = schedule.prepare(_transform_filters, w, tiling, width)
    patches = Patches.of(schedule, x, tiling, before)
    pairing, room = balanced and Pairing.of(schedule, balanced, u), plan.depth + NOTES * tile.paired
    if pairing:
        magnitudes = Tensor.of(np.linalg.norm(tiling.filter_transform, axis=1))
        patches = replace(patches, pairing=pairing, magnitudes=magnitudes)
    longest = -(-groups // chunks) * tile.rows
    v, m = (_by_point(Tensor.private, longest, tiling.points, columns) for columns in (room, width))
    formula, parts = formula.transpose(0, 2, 3, 1), min(plan.parts, u.shape[0])
    schedule.add(Winograd(tiling, patches, u, v, m, formula, tile, chunks, parts, pool, pairing))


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
