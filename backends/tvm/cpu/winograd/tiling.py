"""How Winograd's convolution cuts a map into tiles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from operator import lt, mul

import numpy as np

from netc.backends.tvm.cpu.winograd.matrices import Winograd1D
from netc.graph import Array, Shape, Window
from netc.graph.integers import ceil_div

MIN_SKIPPED = 0.02  # Of the points along an axis.
MAX_PIECE = 5  # Taps. More leave too few of the precise points for outputs.


@dataclass(frozen=True)
class Axis:
    """So many outputs in a line, cut into tiles. With a `dilation`, tiles interleave in blocks of so many.

    Code that was made for another size has partial tiles of a `fixed` count of outputs, or none.
    """

    size: int
    algorithm: Winograd1D
    dilation: int
    fixed: int = 0

    @cached_property
    def blocks(self) -> int:
        return ceil_div(self.size, self.algorithm.outputs * self.dilation)

    @property
    def last(self) -> int:
        """Where the last block starts."""
        return (self.blocks - 1) * self.algorithm.outputs * self.dilation

    @cached_property
    def needed(self) -> int:
        """The outputs that the last block's tiles compute."""
        algorithm, needed = self.algorithm, ceil_div((self.size - self.last), self.dilation)
        if self.fixed:
            return self.fixed if needed <= self.fixed else algorithm.outputs
        skipped = 1 - algorithm.points_for(needed) / algorithm.points
        return needed if skipped >= MIN_SKIPPED * self.blocks else algorithm.outputs

    @property
    def is_partial(self) -> bool:
        return self.needed < self.algorithm.outputs

    def starts(self, partial: bool) -> Array:
        """The first output of each whole tile, or of each `partial` one."""
        whole = self.blocks - self.is_partial
        blocks = np.arange(whole, self.blocks) if partial else np.arange(whole)
        return np.add.outer(blocks * self.algorithm.outputs * self.dilation, range(self.dilation)).ravel()


@dataclass(frozen=True)
class Tiling:
    """Outputs of [batch, height, width], cut into tiles, with the algorithms `down` and `across` a tile.

    A stride is either the algorithms' own, or a polyphase decomposition cuts the input into `phases` that
    count as more channels: 7×7 taps of stride 2 on 3 channels become 4×4 on 12. A long kernel has
    `consecutive` phases: shorter pieces, each of which meets a patch further on. With a `dilation`, a tile's
    outputs lie so far apart.

    Partial tiles, at the right and the bottom, skip some points. Tiles are numbered so that those which use
    any one point are a range, and so the rows of one GEMM: the right edge's, the whole ones, the bottom
    edge's, and the corner's. 10×10 outputs in tiles of 4×4 are numbered

        2 3 0
        4 5 1
        6 7 8
    """

    shape: Shape
    down: Winograd1D
    across: Winograd1D
    phases: Shape = (1, 1)
    dilation: Shape = (1, 1)
    consecutive: bool = False
    fixed: Shape = (0, 0)

    def at(self, shape: Shape) -> "Tiling":
        """For another shape, with the same code."""
        return replace(self, shape=shape, fixed=tuple(axis.needed for axis in self.axes))

    @property
    def algorithm(self) -> "Tiling":
        """What is the same for all shapes."""
        return replace(self, shape=(), fixed=(0, 0))

    @property
    def input_steps(self) -> tuple[Shape, Shape, Shape]:
        """The input's steps on each axis: between outputs, between a patch's cells, and between phases."""
        if self.consecutive:
            return (1, 1), self.dilation, tuple(map(mul, (self.down.taps, self.across.taps), self.dilation))
        strides = self.down.stride * self.phases[0], self.across.stride * self.phases[1]
        return strides, tuple(map(mul, self.phases, self.dilation)), (1, 1)

    @cached_property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(map(Axis, self.shape[1:], (self.down, self.across), self.dilation, self.fixed))

    @property
    def tiles(self) -> int:
        return self.shape[0] * math.prod(axis.blocks * axis.dilation for axis in self.axes)

    def corners(self) -> Array:
        """[tile, 3]: the item, row and column of each tile's first output."""
        (down, across), items = self.axes, range(self.shape[0])
        kinds = (False, True), (False, False), (True, False), (True, True)
        grids = (
            np.meshgrid(items, down.starts(low), across.starts(right), indexing="ij") for low, right in kinds
        )
        return np.concatenate([np.stack(grid, -1).reshape(-1, 3) for grid in grids])

    def tiles_using(self, by_bottom: bool, by_right: bool) -> range:
        """The tiles that need a point, given whether the bottom edge's and the right edge's do."""
        (down, across), each = self.axes, self.shape[0] * math.prod(self.dilation)
        upper, left = down.blocks - down.is_partial, across.blocks - across.is_partial
        start = 0 if by_right else upper * across.is_partial * each
        rows, columns = down.blocks if by_bottom else upper, across.blocks if by_right else left
        return range(start, start + rows * columns * each)

    def tiles_by_point(self) -> Array:
        """[2, point]: where the tiles that use each point start and stop."""
        needs = (map(any, axis.algorithm.matrices_for(axis.needed)[0]) for axis in self.axes)
        ranges = {kind: self.tiles_using(*kind) for kind in product((False, True), repeat=2)}
        return np.transpose([(ranges[kind].start, ranges[kind].stop) for kind in product(*needs)])

    @cached_property
    def work_per_point(self) -> tuple[tuple[int, int], ...]:
        """Pairs of so many points, and the count of tiles that need each of them."""
        kinds = []
        for axis in self.axes:
            kept = axis.algorithm.points_for(axis.needed)
            kinds.append([(kept, True), (axis.algorithm.points - kept, False)][: 1 + axis.is_partial])
        return tuple(
            (m * n, len(self.tiles_using(bottom, right))) for (m, bottom), (n, right) in product(*kinds)
        )

    @property
    def points(self) -> int:
        return self.down.points * self.across.points

    @property
    def gain(self) -> float:
        return self.down.gain * self.across.gain

    @property
    def suits_gradient(self) -> bool:
        """The gradient of a longer piece would lose too many digits."""
        return all(side.taps <= MAX_PIECE * side.stride for side in (self.down, self.across))

    @property
    def filter_transform(self) -> Array:
        """[points, taps]."""
        return _filter_transform(self.down, self.across)

    @property
    def distinct_filters(self) -> Array:
        """[matrix, taps]: the rows of the filters' transform that differ."""
        points, matrices = self.order
        return self.filter_transform[points[np.unique(matrices, return_index=True)[1]]]

    @property
    def order(self) -> tuple[Array, Array]:
        """The points in the order of their GEMMs, and for each the number of its matrix of weights."""
        return _order(self.down, self.across)


@cache
def _filter_transform(down: Winograd1D, across: Winograd1D) -> Array:
    return np.kron(down.matrices[1], across.matrices[1]).astype(np.float32)


@cache
def _order(down: Winograd1D, across: Winograd1D) -> tuple[Array, Array]:
    """Points that share a matrix follow each other, spread evenly among those that need a new one."""
    _, first, matrix, uses = np.unique(
        _filter_transform(down, across), axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    first, uses, progress = first[matrix], uses[matrix], np.zeros(len(matrix))
    together = np.argsort(first, kind="stable")
    for count in set(uses):
        alike = together[uses[together] == count]
        progress[alike] = np.linspace(0, 1, len(alike), endpoint=False)
    points, numbers = np.argsort(progress, kind="stable"), dict[int, int]()
    return points, np.array([numbers.setdefault(point, len(numbers)) for point in first[points]])


def tilings(shape: Shape, window: Window, multiple: int = 1) -> Iterator[Tiling]:
    """The ways to tile outputs of [batch, *spatial] that save work, with sides that are a `multiple`."""
    if len(window.kernel) != 2 or (max(window.dilation) > 1 and max(*window.stride, multiple) > 1):
        return
    if any(map(lt, window.kernel, window.stride)):
        return
    sizes = [ceil_div(size, gap) for size, gap in zip(shape[1:], window.dilation, strict=True)]
    for phases, strides, consecutive in _decompositions(window):
        sides = [
            [
                f
                for m in range(multiple, min(size, 7) + 1, multiple)
                if (f := Winograd1D(m, ceil_div(taps, n), stride)).is_precise
            ]
            for taps, stride, size, n in zip(window.kernel, strides, sizes, phases, strict=True)
        ]
        for down, across in product(*sides):
            tiling = Tiling(shape, down, across, phases, window.dilation, consecutive)
            if tiling.points * math.prod(phases) < down.outputs * across.outputs * math.prod(window.kernel):
                yield tiling


def _decompositions(window: Window) -> Iterator[tuple[Shape, Shape, bool]]:
    """The ways to cut a kernel: into so many phases, with these strides left, and whether consecutive."""
    if max(window.stride) <= 2:
        yield (1, 1), window.stride, False
    if max(window.stride) > 1:
        yield window.stride, (1, 1), False
    elif max(window.kernel) > MAX_PIECE:
        yield tuple(ceil_div(taps, MAX_PIECE) for taps in window.kernel), (1, 1), True
