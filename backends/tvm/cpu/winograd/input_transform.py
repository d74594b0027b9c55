"""Winograd's input transform, Bᵀ d B, of the patch d under each tile."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.microkernel import CACHE_LINE
from netc.backends.tvm.cpu.winograd.matrices import Winograd1D, transform_2d
from netc.backends.tvm.cpu.winograd.tiling import Axis, Tiling
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, padding_row
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Shape
from netc.graph.integers import round_up
from netc.graph.trace import derived

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.cpu.winograd.matrices import Cases
    from netc.backends.tvm.ir.builder import Expr


@dataclass(frozen=True)
class Edge:
    """Along one axis, no tile starts after `last`, and those from there on compute the outputs `needed`."""

    last: int
    needed: int

    @classmethod
    def of(cls, axis: Axis, size: int) -> Edge:
        """For a `size` whose last tiles may need more outputs than the partial ones of the `axis` give."""

        def last(size: int) -> int:
            other = replace(axis, size=size, fixed=axis.needed)
            return other.last if other.needed == axis.needed else size

        return cls(derived(last, size), axis.needed)


@dataclass(frozen=True)
class Patches:
    """The patches of `x` under the tiles: of the input, or, with no `before`, of the output's gradient.

    The `tiling` has only the algorithm. What depends on the map's size is in `corners` and `edges`.
    """

    x: Tensor
    tiling: Tiling
    before: Shape
    zeros: Tensor
    corners: Tensor
    edges: tuple[Edge, ...]

    @classmethod
    def of(cls, kernels: KernelList, x: Tensor, tiling: Tiling, shape: Shape, before: Shape = ()) -> Patches:
        """For outputs of a `shape` of [batch, height, width], which need not be the tiling's own."""
        corners = Tensor.table((tiling.at(shape).tiles, 3), lambda shape: tiling.at(shape).corners(), shape)
        edges = tuple(map(Edge.of, tiling.axes, shape[1:]))
        return cls(
            with_channels_last(kernels, x), tiling.algorithm, before, padding_row(x.shape[1]), corners, edges
        )

    @property
    def tiles(self) -> int:
        return self.corners.shape[0]

    @property
    def phases(self) -> Shape:
        return self.tiling.phases if self.before else (1, 1)

    def of_group(self, group: Index) -> Patches:
        return replace(self, x=self.x.shifted(group * self.x.shape[1]))

    def transform(self, code: CpuBuilder, number: Index, out: Tensor) -> None:
        """One tile's patch, into `out` of [point, channel]."""
        out = out.split(1, *self.phases, self.x.shape[1]).transpose(1, 2, 0, 3)
        for phase in code.grid(self.phases):
            self._phase(code, number, phase, out.select(*phase))

    def _phase(self, code: CpuBuilder, number: Index, phase: tuple[Index, ...], out: Tensor) -> None:
        tiling, sides = self.tiling, (self.tiling.down, self.tiling.across)
        item, *corner = code.indices(self.corners.select(number))
        down, across = map(self._transforms, sides, self.edges, corner)
        strides, gaps, shifts = tiling.input_steps if self.before else ((1, 1), tiling.dilation, (0, 0))
        before = self.before or (0, 0)
        top, left = (code.let(corner[i] * strides[i] + phase[i] * shifts[i] - before[i]) for i in (0, 1))
        _, channels, height, width = self.x.shape
        rows, columns = (side.span if self.before else side.outputs for side in sides)
        addresses = code.local(rows * columns, element="int64")
        for j, i in code.grid((columns, rows)):
            y, x = top + i * gaps[0], left + j * gaps[1]
            inside = code.all(code.within(y, height), code.within(x, width))
            addresses[j * rows + i] = code.select(inside, self.x.at(item, 0, y, x), self.zeros.at())
        lanes, next_patch = (
            min(code.lanes, channels),
            tiling.across.outputs * strides[1] * tiling.dilation[1] * self.x.strides[3],
        )
        for c in code.overlapping(channels, lanes):

            def column(j: Index, c: Index = c) -> list[Expr]:
                cells = [addresses[j * rows + i] + c for i in range(rows)]
                for cell in cells:
                    code.prefetch(cell + next_patch)
                return [code.load(cell, lanes) for cell in cells]

            row = transform_2d(code, down, across, lanes, column)
            for i in code.range(tiling.down.points):
                for j, value in enumerate(row(i)):
                    code.store(out.at(i * tiling.across.points + j, c), value)

    def _transforms(self, side: Winograd1D, edge: Edge, start: Index) -> Cases:
        whole, _, back = side.matrices
        if not (self.before and edge.needed < side.outputs):
            return [(True, whole if self.before else back.T)]
        return [(start < edge.last, whole), (start >= edge.last, side.matrices_for(edge.needed)[0])]


@dataclass(frozen=True)
class InputTransform:
    """The transform as a kernel of its own, for the gradient by the weights, which needs all tiles at once.

    `out` is [tile, point, channel]. With F(2×2, 3×3), a 4×4 map gives 4 tiles of 16 points.
    """

    patches: Patches
    out: Tensor

    def emit(self, code: CpuBuilder) -> None:
        for (number,) in code.parallel_for([self.patches.tiles], code.divide(self.out.size, 4)):
            self.patches.transform(code, number, self.out.select(number))


def by_point(new: Callable[[Shape], Tensor], tiles: int, points: int, channels: int) -> Tensor:
    """[tile, point, channel], stored by point. Odd counts of lines spread over the cache."""
    pitch = round_up(channels, CACHE_LINE)
    block = tiles * pitch // CACHE_LINE // 2 * 2 + 1
    return new((points, block * CACHE_LINE)).split(1, tiles, pitch).slice(2, 0, channels).transpose(1, 0, 2)
