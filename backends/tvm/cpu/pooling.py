"""Windows within one channel: pooling and depthwise convolution."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from netc.backends.tvm.cpu.microkernel import CACHE_LINE
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, channels_last, padding_row
from netc.backends.tvm.lowering.conv_views import coordinates
from netc.backends.tvm.lowering.copies import dense, fill, with_channels_last
from netc.graph import Window
from netc.graph.integers import ceil_div
from netc.graph.trace import is_traced, nominal, pinned

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Local


MAX_ACCUMULATORS = 8  # As many as two multiply-add units need to stay busy.
MAX_UNROLLED = 64  # Outputs of a run, times taps of a row.
RUN_OVERHEAD = 1.5  # Estimated: starting a run costs as much as so many of its outputs.


@dataclass(frozen=True)
class Stencil:
    """A register-blocked stencil: max pooling or, with `weights`, depthwise convolution.

    `x` is [batch, *spatial, channel], `weights` is [*kernel, channel] and the epilogue is [batch, *positions,
    channel]. A `run` of outputs along the last spatial axis stays in registers, with so many `vectors` of
    channels, and neighbours share their loads: 4 outputs of 3 taps load 6 cells of a row, and not 12.

    From where any run starts in `x`, so many cells are `inside` the row, and need no check for the padding.
    """

    x: Tensor
    weights: Tensor | None
    window: Window
    epilogue: Elementwise
    padding: Tensor
    run: int
    vectors: int
    inside: int

    @property
    def flops(self) -> int:
        return 2 * self.epilogue.out.size * math.prod(self.window.kernel)

    def emit(self, code: CpuBuilder) -> None:
        work = code.divide(self.flops, 2 * min(code.lanes, self.epilogue.shape[-1]))
        for item, *position in code.parallel_for(self.epilogue.shape[:-2], work):
            self.emit_row(code, item, position)

    def emit_row(self, code: CpuBuilder, item: Index, position: Sequence[Index]) -> None:
        """The outputs along the last spatial axis, at a `position` on the others."""
        *_, length, channels = self.epilogue.shape
        lanes = min(code.lanes, channels)
        for first in code.overlapping(length, self.run):
            for start in code.overlapping(channels, self.vectors * lanes):
                totals = [
                    (start + v * lanes, code.registers(self.run, lanes, 0.0 if self.weights else -math.inf))
                    for v in range(self.vectors)
                ]
                for tap in code.grid(self.window.kernel[:-1]):
                    row = coordinates(self.window, position, tap)
                    for _ in code.when(*map(code.within, row, self.x.shape[1:])):
                        self._add_row(code, self.x.select(item, *row), tap, first, totals, lanes)
                for i, (c, total) in product(range(self.run), totals):
                    self.epilogue.store(code, (item, *position, first + i, c), lanes, total[i])

    def _add_row(
        self,
        code: CpuBuilder,
        row: Tensor,
        tap: Sequence[Index],
        first: Index,
        totals: Sequence[tuple[Index, Local]],
        lanes: int,
    ) -> None:
        """A cell is loaded once for all outputs that meet it, and checked only if it can be padding."""
        stride, dilation, before = self.window.stride[-1], self.window.dilation[-1], self.window.before[-1]
        taps, meetings = range(self.window.kernel[-1]), defaultdict(list)
        for i, k in product(range(self.run), taps):
            meetings[i * stride + k * dilation - before].append((i, k))
        for c, total in totals:
            weights = [code.load(self.weights.at(*tap, k, c), lanes) for k in taps] if self.weights else []
            for shift in sorted(meetings):
                column = first * stride + shift
                inside = 0 <= shift < self.inside or code.within(column, row.shape[0])
                cell = code.load(code.select(inside, row.at(column), self.padding.at()) + c, lanes)
                for i, k in meetings[shift]:
                    total[i] = code.fma(cell, weights[k], total[i]) if weights else code.max(total[i], cell)


def slide(kernels: KernelList, epilogue: Elementwise, x: Tensor, w: Tensor | None, window: Window) -> None:
    """Max pooling, or a convolution with `w` of [channels, *kernel]."""
    order, window = channels_last(x.rank), pinned(window)
    epilogue, x = epilogue.pinned(1), x.pinned(1)
    w = w and kernels.precompute(dense, w.transpose(*range(1, w.rank), 0))
    length, usual = epilogue.shape[-1], nominal(epilogue.shape[-1])
    # Pixels that are a multiple of 1 KiB apart evict each other from L1, so each line is used up at once.
    vectors = min(ceil_div(CACHE_LINE, kernels.machine.lanes), 2) if x.shape[1] % 256 == 0 else 1
    most = min(usual, MAX_ACCUMULATORS // vectors, max(1, MAX_UNROLLED // window.kernel[-1]))
    run = min(range(1, most + 1), key=lambda run: ceil_div(usual, run) * (run + RUN_OVERHEAD))
    run = run if run <= length else 1
    inside = x.shape[-1] - (length - run) * window.stride[-1]
    if is_traced(inside):  # What the window promises holds at all sizes.
        inside = pinned(min((run - 1) * window.stride[-1] + window.overhang[-1], inside))
    padding = padding_row(x.shape[1], 0.0 if w else -math.inf)
    x = with_channels_last(kernels, x).transpose(*order)
    kernels.add(Stencil(x, w, window, epilogue.transpose(*order), padding, run, vectors, inside))


@dataclass(frozen=True)
class MaxPoolIndices:
    """The argmax of each window: where its first maximum lies in the flattened map.

    `x` is [batch, *spatial, channel] and `out` is [batch, *positions, channel]. Over the map
    [[1, 5], [5, 2]], a 2×2 window gives 1.
    """

    x: Tensor
    out: Tensor
    window: Window

    def emit(self, code: CpuBuilder) -> None:
        for index, _, argmax in _argmaxes(code, self.x, self.out, self.window):
            code.store(self.out.at(*index), argmax[0])


@dataclass(frozen=True)
class MaxPoolGradient:
    """Max pooling's backward pass, as a scatter: it finds each window's argmax again, and gives `dy` to it.

    All three tensors are channels last. Over [[1, 5], [5, 2]], a `dy` of 3 gives [[0, 3], [0, 0]]. Windows
    that tile the map write `dx` outright, and others `accumulate` into zeros.
    """

    x: Tensor
    dy: Tensor
    dx: Tensor
    window: Window
    accumulate: bool

    def emit(self, code: CpuBuilder) -> None:
        plane = Tensor.new(self.x.shape[1:-1])
        for (item, *position, c), lanes, argmax in _argmaxes(code, self.x, self.dy, self.window):
            dy = code.load(self.dy.at(item, *position, c), lanes)
            for cell in _window_cells(code, self.x, self.window, position):
                address = self.dx.at(item, *cell, c)
                is_argmax = code.equal(argmax[0], code.as_floats(plane.at(*cell), lanes))
                share = code.select(is_argmax, dy, 0.0)
                code.store(address, code.load(address, lanes) + share if self.accumulate else share)


def _argmaxes(
    code: CpuBuilder, x: Tensor, y: Tensor, window: Window
) -> Iterator[tuple[tuple[Index, ...], int, Local]]:
    """A loop over the vectors of the pooled map `y`: each one's index, its width and its windows' argmax."""
    plane = Tensor.new(x.shape[1:-1])
    for (item,) in code.parallel_for(x.shape[:1], code.divide(y.size * math.prod(window.kernel), 4)):
        for position in code.grid(y.shape[1:-1]):
            for c, lanes in code.vectors(x.shape[-1]):
                best, argmax = code.registers(1, lanes, -math.inf), code.registers(1, lanes, 0.0)
                for cell in _window_cells(code, x, window, position):
                    value = code.load(x.at(item, *cell, c), lanes)
                    place = code.as_floats(plane.at(*cell), lanes)
                    argmax[0] = code.select(value > best[0], place, argmax[0])
                    best[0] = code.max(best[0], value)
                yield (item, *position, c), lanes, argmax


def _window_cells(
    code: CpuBuilder, x: Tensor, window: Window, position: Sequence[Index]
) -> Iterator[list[Index]]:
    """A loop over the cells of one window that lie in the map."""
    padded = any(window.before + window.after)
    for tap in code.grid(window.kernel):
        cell = coordinates(window, position, tap)
        for _ in code.when(*map(code.within, cell * padded, x.shape[1:])):
            yield cell


def max_pool_indices(kernels: KernelList, out: Tensor, x: Tensor, *, window: Window) -> None:
    x, out = (t.transpose(*channels_last(x.rank)) for t in (with_channels_last(kernels, x), out))
    kernels.add(MaxPoolIndices(x, out, pinned(window)))


def max_pool_gradient(kernels: KernelList, dx: Tensor, dy: Tensor, x: Tensor, *, window: Window) -> None:
    window = pinned(window)
    covered = tuple(n * k for n, k in zip(dy.shape[2:], window.kernel, strict=True))
    accumulate = window != Window.of(window.kernel, window.kernel) or covered != x.shape[2:]
    if accumulate:
        fill(kernels, dx, 0.0)
    x, dy, dx = (with_channels_last(kernels, t).transpose(*channels_last(x.rank)) for t in (x, dy, dx))
    kernels.add(MaxPoolGradient(x, dy, dx, window, accumulate))
