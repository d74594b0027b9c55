"""The gradient of a depthwise convolution by its weights."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu import loops
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor
from netc.backends.tvm.lowering.conv_views import padded_windows
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Window, ops

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder


@dataclass(frozen=True)
class StencilGradient:
    """Each item's sums of products, with an accumulator for each tap in a row of the window.

    `cells` is [batch, *positions, *taps, channel], `dy` is [batch, *positions, channel] and `sums` is
    [batch, *taps, channel]. With 3×3 taps a map is read 3 times, a row at a time, and not 9.
    """

    cells: Tensor
    dy: Tensor
    sums: Tensor

    @property
    def flops(self) -> int:
        return 2 * self.cells.size

    def emit(self, code: CpuBuilder) -> None:
        (batch, *rows, length, channels), (_, *taps, width, _) = self.dy.shape, self.sums.shape
        for item, *tap in code.parallel_for((batch, *taps), code.divide(prod(self.cells.shape), code.lanes)):
            sums = self.sums.select(item, *tap)
            for start, lanes in code.vectors(width * channels):
                code.store(sums.at() + start, code.number(0.0, lanes))
            for row in code.grid(rows):
                for c, lanes in code.vectors(channels):
                    totals = code.registers(width, lanes, 0.0)
                    for i in code.range(length):
                        dy = code.load(self.dy.at(item, *row, i, c), lanes)
                        for k in range(width):
                            cell = code.load(self.cells.at(item, *row, i, *tap, k, c), lanes)
                            totals[k] = code.fma(cell, dy, totals[k])
                    for k in range(width):
                        code.store(sums.at(k, c), code.load(sums.at(k, c), lanes) + totals[k])


def depthwise_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, window: Window
) -> None:
    """`dy` has its channels last in memory."""
    cells = padded_windows(kernels, with_channels_last(kernels, x), window, dy.shape[2:])
    dw = out.transpose(*range(2, out.rank), 0)
    sums = Tensor.new((dy.shape[0], *dw.shape))
    cells, dy = (each.transpose(0, *range(2, each.rank), 1) for each in (cells, dy))
    kernels.add(StencilGradient(cells, dy, sums))
    loops.reduce(kernels, ops.add, Elementwise.copy(sums, dw.broadcast(sums.shape)))
