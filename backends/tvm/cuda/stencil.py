"""Windows within one channel: pooling and depthwise convolution. Tensors end in channels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING

from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import dense
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor, channels_last
from netc.backends.tvm.windows import coordinates
from netc.graph import Window

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.code import Code


def _cells(code: Code, x: Tensor, window: Window, position: Sequence[Index]) -> Iterator[tuple[Index, Index]]:
    """Each tap of a window that meets the map, and the cell that it meets."""
    for tap in code.grid(window.kernel):
        cell = coordinates(window, position, tap)
        for _ in code.when(*map(code.within, cell, x.shape[1:])):
            yield tap, cell


def _last(tensor: Tensor) -> Tensor:
    return tensor.transpose(*channels_last(tensor.rank))


@dataclass(frozen=True)
class Stencil:
    """The largest cell of each window, or with `weights` their weighted sum."""

    x: Tensor
    weights: Tensor | None
    window: Window
    formula: Formula

    def emit(self, code: Code) -> None:
        for item, *position, c in code.share(self.formula.shape):
            total = code.registers(1, 1, 0.0 if self.weights else -inf)
            for tap, cell in _cells(code, self.x, self.window, position):
                value = code.load(self.x.at(item, *cell, c))
                if self.weights:
                    total[0] = code.fma(value, code.load(self.weights.at(*tap, c)), total[0])
                else:
                    total[0] = code.max(total[0], value)
            self.formula.store(code, (item, *position, c), 1, total[0])


def max_pool(schedule: Schedule, formula: Formula, x: Tensor, *, window: Window) -> None:
    schedule.add(Stencil(_last(x), None, window, formula.view(_last)))


def depthwise(schedule: Schedule, formula: Formula, x: Tensor, w: Tensor, window: Window) -> None:
    w = schedule.prepare(dense, w.transpose(*range(2, w.rank), 0))
    schedule.add(Stencil(_last(x), w, window, formula.view(_last)))


@dataclass(frozen=True)
class Winners:
    """The index of each window's first maximum."""

    x: Tensor
    out: Tensor
    window: Window

    def emit(self, code: Code) -> None:
        plane = Tensor.new(self.x.shape[1:-1])
        for item, *position, c in code.share(self.out.shape):
            best, winner = code.registers(1, 1, -inf), code.registers(1, 1, 0.0)
            for _, cell in _cells(code, self.x, self.window, position):
                value = code.load(self.x.at(item, *cell, c))
                winner[0] = code.select(value > best[0], code.as_floats(plane.at(*cell), 1), winner[0])
                best[0] = code.max(best[0], value)
            code.store(self.out.at(item, *position, c), winner[0])


def max_pool_indices(schedule: Schedule, out: Tensor, x: Tensor, *, window: Window) -> None:
    schedule.add(Winners(_last(x), _last(out), window))


@dataclass(frozen=True)
class Winnings:
    """Each cell collects `dy` from the windows that it has won, so no two threads write one place."""

    winners: Tensor
    dy: Tensor
    dx: Tensor
    window: Window

    def emit(self, code: Code) -> None:
        window, plane = self.window, Tensor.new(self.dx.shape[1:-1])
        for item, *cell, c in code.share(self.dx.shape):
            total, place = code.registers(1, 1, 0.0), code.as_floats(plane.at(*cell), 1)
            # These are the last windows that start at or before the cell, as many as can reach it.
            last = [
                code.divide(i + before, stride)
                for i, before, stride in zip(cell, window.before, window.stride, strict=True)
            ]
            for back in code.grid(
                [-(-span // stride) for span, stride in zip(window.span, window.stride, strict=True)]
            ):
                position = [i - steps for i, steps in zip(last, back, strict=True)]
                for _ in code.when(*map(code.within, position, self.dy.shape[1:])):
                    for _ in code.when(code.equal(code.load(self.winners.at(item, *position, c)), place)):
                        total[0] += code.load(self.dy.at(item, *position, c))
            code.store(self.dx.at(item, *cell, c), total[0])


def max_pool_gradient(schedule: Schedule, dx: Tensor, dy: Tensor, x: Tensor, *, window: Window) -> None:
    winners = Tensor.new(dy.shape, channels_last(dy.rank))
    max_pool_indices(schedule, winners, x, window=window)
    schedule.add(Winnings(_last(winners), _last(dy), _last(dx), window))
