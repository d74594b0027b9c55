"""Winograd's input transform, Bᵀ d B, of the patch d under each tile."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.winograd.matrices import transform_2d
from netc.backends.tvm.cpu.winograd.tiling import Axis, Tiling
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, padding_row
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Shape

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.cpu.winograd.matrices import Cases
    from netc.backends.tvm.ir.builder import Expr


@dataclass(frozen=True)
class Patches:
    """The patches of `x` under the tiles: of the input, or, with no `before`, of the output's gradient."""

    x: Tensor
    tiling: Tiling
    before: Shape
    zeros: Tensor
    corners: Tensor

    @classmethod
    def of(cls, kernels: KernelList, x: Tensor, tiling: Tiling, before: Shape = ()) -> Patches:
        return cls(
            with_channels_last(kernels, x),
            tiling,
            before,
            padding_row(x.shape[1]),
            Tensor.of(tiling.corners()),
        )

    @property
    def phases(self) -> Shape:
        return self.tiling.phases if self.before else (1, 1)

    def transform(self, code: CpuBuilder, number: Index, out: Tensor) -> None:
        """One tile's patch, into `out` of [point, channel]."""
        out = out.split(1, *self.phases, self.x.shape[1]).transpose(1, 2, 0, 3)
        for phase in code.grid(self.phases):
            self._phase(code, number, phase, out.select(*phase))

    def _phase(self, code: CpuBuilder, number: Index, phase: tuple[Index, ...], out: Tensor) -> None:
        tiling, sides = self.tiling, (self.tiling.down, self.tiling.across)
        item, *corner = code.indices(self.corners.select(number))
        down, across = map(self._transforms, tiling.axes, corner)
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

    def _transforms(self, axis: Axis, start: Index) -> Cases:
        whole, _, back = axis.algorithm.matrices
        if not (self.before and axis.is_partial):
            return [(True, whole if self.before else back.T)]
        return [(start < axis.last, whole), (start >= axis.last, axis.algorithm.matrices_for(axis.needed)[0])]


@dataclass(frozen=True)
class InputTransform:
    """The transform as a kernel of its own, for the gradient by the weights, which needs all tiles at once.

    `out` is [tile, point, channel]. With F(2×2, 3×3), a 4×4 map gives 4 tiles of 16 points.
    """

    patches: Patches
    out: Tensor

    def emit(self, code: CpuBuilder) -> None:
        for (number,) in code.parallel_for([self.patches.tiling.tiles], self.out.size / 4):
            self.patches.transform(code, number, self.out.select(number))
