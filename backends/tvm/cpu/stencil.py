"""Windows within one channel: pooling and depthwise convolution."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import dense, fill, with_channels_last
from netc.backends.tvm.schedule import Schedule, filled
from netc.backends.tvm.tensor import Index, Tensor, channels_last
from netc.backends.tvm.windows import coordinates
from netc.graph import Window

if TYPE_CHECKING:
    from netc.backends.tvm.code import Code, Expr


@dataclass(frozen=True)
class Stencil:
    """The largest cell of each window, or with `weights` their weighted sum. All tensors end in channels.

    A `run` of outputs along the last spatial axis stays in registers, so that neighbours share their loads.
    """

    x: Tensor
    weights: Tensor | None
    window: Window
    formula: Formula
    padding: Tensor
    run: int

    @property
    def flops(self) -> int:
        return 2 * self.formula.out.size * math.prod(self.window.kernel)

    def emit(self, code: Code) -> None:
        *outer, length, channels = self.formula.shape
        lanes = min(code.lanes, channels)
        work = self.formula.out.size * math.prod(self.window.kernel) / lanes
        for item, *position in code.share(outer, work):
            for first in code.overlapping(length, self.run):
                for c in code.overlapping(channels, lanes):
                    totals = code.registers(self.run, lanes, 0.0 if self.weights else -math.inf)
                    for tap in code.grid(self.window.kernel[:-1]):
                        row = coordinates(self.window, position, tap)
                        for _ in code.when(*map(code.within, row, self.x.shape[1:])):
                            cells = self._cells(code, self.x.select(item, *row), first, c, lanes)
                            for k in range(self.window.kernel[-1]):
                                weight = self.weights and code.load(self.weights.at(*tap, k, c), lanes)
                                for i in range(self.run):
                                    cell, total = cells[i, k], totals[i]
                                    totals[i] = (
                                        code.fma(cell, weight, total)
                                        if self.weights
                                        else code.max(total, cell)
                                    )
                    for i in range(self.run):
                        self.formula.store(code, (item, *position, first + i, c), lanes, totals[i])

    def _cells(
        self, code: Code, row: Tensor, first: Index, c: Index, lanes: int
    ) -> dict[tuple[int, int], Expr]:
        """What each output of a run meets at each tap. Only cells that can be padding are checked."""
        stride, dilation, before = self.window.stride[-1], self.window.dilation[-1], self.window.before[-1]
        last_start = (self.formula.shape[-2] - self.run) * stride
        loaded, cells = {}, {}
        for i, k in product(range(self.run), range(self.window.kernel[-1])):
            shift = i * stride + k * dilation - before
            if shift not in loaded:
                column = first * stride + shift
                inside = 0 <= shift < row.shape[0] - last_start or code.within(column, row.shape[0])
                loaded[shift] = code.load(code.select(inside, row.at(column), self.padding.at()) + c, lanes)
            cells[i, k] = loaded[shift]
        return cells


def slide(schedule: Schedule, formula: Formula, x: Tensor, w: Tensor | None, window: Window) -> None:
    """Max pooling, or a convolution with `w` of [channels, *kernel]."""
    order = channels_last(x.rank)
    w = w and schedule.prepare(dense, w.transpose(*range(1, w.rank), 0))
    length = formula.shape[-1]
    most = min(length, schedule.machine.registers // 4, max(1, 64 // window.kernel[-1]))
    run = min(range(1, most + 1), key=lambda run: -(-length // run) * (run + 1.5))
    padding = filled(x.shape[1], 0.0 if w else -math.inf)
    x = with_channels_last(schedule, x).transpose(*order)
    schedule.add(Stencil(x, w, window, formula.transpose(*order), padding, run))


@dataclass(frozen=True)
class Winners:
    """Find each window's first maximum. Store its index in `y` or, given `dx`, pass `y` on to that cell."""

    x: Tensor
    y: Tensor
    dx: Tensor | None
    window: Window
    accumulate: bool = False

    def emit(self, code: Code) -> None:
        (batch, *sizes, channels), kernel = self.x.shape, self.window.kernel
        plane = Tensor.new(tuple(sizes))
        for (item,) in code.share([batch], self.y.size * math.prod(kernel) / 4):
            for position in code.grid(self.y.shape[1:-1]):
                for c, lanes in code.vectors(channels):
                    best, winner = code.registers(1, lanes, -math.inf), code.registers(1, lanes, 0.0)
                    for cell in self._cells(code, position):
                        value = code.load(self.x.at(item, *cell, c), lanes)
                        place = code.as_floats(plane.at(*cell), lanes)
                        winner[0] = code.select(value > best[0], place, winner[0])
                        best[0] = code.max(best[0], value)
                    if not self.dx:
                        code.store(self.y.at(item, *position, c), winner[0])
                        continue
                    dy = code.load(self.y.at(item, *position, c), lanes)
                    for cell in self._cells(code, position):
                        address = self.dx.at(item, *cell, c)
                        won = code.equal(winner[0], code.as_floats(plane.at(*cell), lanes))
                        share = code.select(won, dy, 0.0)
                        code.store(address, code.load(address, lanes) + share if self.accumulate else share)

    def _cells(self, code: Code, position: Sequence[Index]) -> Iterator[list[Index]]:
        padded = any(self.window.before + self.window.after)
        for tap in code.grid(self.window.kernel):
            cell = coordinates(self.window, position, tap)
            for _ in code.when(*map(code.within, cell * padded, self.x.shape[1:])):
                yield cell


def max_pool_indices(schedule: Schedule, out: Tensor, x: Tensor, *, window: Window) -> None:
    order = channels_last(x.rank)
    schedule.add(
        Winners(with_channels_last(schedule, x).transpose(*order), out.transpose(*order), None, window)
    )


def max_pool_gradient(schedule: Schedule, dx: Tensor, dy: Tensor, x: Tensor, *, window: Window) -> None:
    covered = tuple(n * k for n, k in zip(dy.shape[2:], window.kernel, strict=True))
    accumulate = window != Window.of(window.kernel, window.kernel) or covered != x.shape[2:]
    if accumulate:
        fill(schedule, dx, 0.0)
    x, dy, dx = (with_channels_last(schedule, t).transpose(*channels_last(x.rank)) for t in (x, dy, dx))
    schedule.add(Winners(x, dy, dx, window, accumulate))
