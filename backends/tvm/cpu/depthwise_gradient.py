"""The gradient of a depthwise convolution by its weights."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu import loops
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, channels_last, padding_row
from netc.backends.tvm.lowering.conv_views import coordinates
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph import Window, ops
from netc.graph.integers import round_up
from netc.graph.trace import nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder

RUN = 4  # Positions along a row, which share their loads of cells and of sums.


@dataclass(frozen=True)
class StencilGradient:
    """The sums of products for each tap, in one sweep along the rows of both maps.

    `x` is [batch, *spatial, channel], `dy` is [batch, *positions, channel], and `sums` is
    [part, *taps, channel], with a part for each stretch of rows. Outside a map it reads `zeros`.
    """

    x: Tensor
    dy: Tensor
    sums: Tensor
    window: Window
    zeros: Tensor

    @property
    def flops(self) -> int:
        return 2 * self.dy.size * prod(self.window.kernel)

    def emit(self, code: CpuBuilder) -> None:
        (*rows, length, _), (parts, *taps, _, _) = self.dy.shape, self.sums.shape
        for (part,) in code.parallel_for((parts,), code.divide(self.flops, code.lanes)):
            sums = self.sums.select(part)
            for start, lanes in code.vectors(sums.size):
                code.store(sums.at() + start, code.number(0.0, lanes))
            for number in code.range(*code.partition(part, parts, prod(rows))):
                item, *position = code.unravel(number, rows)
                for run, *tap in code.grid((code.ceil_div(length, RUN), *taps)):
                    row = coordinates(self.window, position, tap)
                    for _ in code.when(*map(code.within, row, self.x.shape[1:])):
                        x, dy = self.x.select(item, *row), self.dy.select(item, *position)
                        self._add_run(code, sums.select(*tap), x, dy, run * RUN)

    def _add_run(self, code: CpuBuilder, sums: Tensor, x: Tensor, dy: Tensor, first: Index) -> None:
        """For one row each of the window, of `x` and of `dy`."""

        def address(row: Tensor, column: Index) -> Index:
            return code.select(code.within(column, row.shape[0]), row.at(column), self.zeros.at())

        stride, dilation, before = self.window.stride[-1], self.window.dilation[-1], self.window.before[-1]
        shifts = [[i * stride + k * dilation for i in range(RUN)] for k in range(sums.shape[0])]
        cells = {shift: address(x, first * stride + shift - before) for shift in sorted({*chain(*shifts)})}
        outputs = [address(dy, first + i) for i in range(RUN)]
        for c, lanes in code.vectors(sums.shape[1]):
            gradients = [code.load(output + c, lanes) for output in outputs]
            loaded = {shift: code.load(cell + c, lanes) for shift, cell in cells.items()}
            for k, met in enumerate(shifts):
                total = code.load(sums.at(k, c), lanes)
                for shift, gradient in zip(met, gradients, strict=True):
                    total = code.fma(loaded[shift], gradient, total)
                code.store(sums.at(k, c), total)


def depthwise_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, window: Window
) -> None:
    """`dy` has its channels last in memory."""
    dw, order = out.transpose(*range(2, out.rank), 0), channels_last(x.rank)
    sums = Tensor.new((round_up(nominal(dy.shape[0]), kernels.machine.threads), *dw.shape))
    x, zeros = with_channels_last(kernels, x).transpose(*order), padding_row(x.shape[1])
    kernels.add(StencilGradient(x, dy.transpose(*order), sums, window, zeros))
    loops.reduce(kernels, ops.add, Elementwise.copy(sums, dw.broadcast(sums.shape)))
