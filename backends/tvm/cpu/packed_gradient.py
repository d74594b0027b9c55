"""The gradient of a convolution by its weights, as a GEMM that packs both sides and blocks its depth."""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd, prod
from typing import TYPE_CHECKING, NamedTuple

from netc.backends.tvm.cpu import loops
from netc.backends.tvm.cpu.cost_model import best_microkernel
from netc.backends.tvm.cpu.microkernel import Microkernel
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import ops
from netc.graph.integers import ceil_div
from netc.graph.trace import nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder

BLOCK = 64  # Pixels. Measured on Zen 3, where twice as many are 5% slower.
MIN_CHANNELS = 16  # A panel of the widest vectors.


class _Stretch(NamedTuple):
    """A `count` of tiles or panels, which span so many channels each, from channel `first` of `total` on."""

    first: Index
    count: Index
    span: int
    total: int

    @classmethod
    def of(cls, code: CpuBuilder, packed: Tensor, number: Index, total: int) -> _Stretch:
        most, _, span = packed.shape
        first = code.let(number * most * span)
        return cls(first, code.min(most, code.ceil_div(total - first, span)), span, total)

    def start(self, code: CpuBuilder, i: Index) -> Index:
        """The last of all steps back to fit."""
        return code.min(self.first + i * self.span, self.total - self.span)


@dataclass(frozen=True)
class PackedGradientGemm:
    """Goto's GEMM for xᵀ dy, whose depth is the pixels.

        x    [*taps, *pixels, channel]
        dy   [*pixels, filter]
        out  [part, *taps, channel, filter]: each part sums a stretch of the pixels

    In a map of 512 channels, a pixel lies 2 KiB from the next. Read in place, a microkernel's steps would all
    fall into two sets of L1. So a block of pixels at a time is copied: some channels into `tiles` of
    [tile, pixel, row], and some filters into `panels` of [panel, pixel, width]. Each panel stays in L1 while
    it meets the tiles, and the products add up in `sums`, of [panel, tile, accumulator, lane].
    """

    x: Tensor
    dy: Tensor
    out: Tensor
    microkernel: Microkernel
    tiles: Tensor
    panels: Tensor
    sums: Tensor

    @property
    def flops(self) -> int:
        return 2 * prod(self.out.shape[1:]) * prod(self.dy.shape[:-1])

    def emit(self, code: CpuBuilder) -> None:
        (parts, *taps, channels, filters), pixels = self.out.shape, self.dy.shape[:-1]
        tiles, panels, sums = map(code.thread_local, (self.tiles, self.panels, self.sums))
        grid = parts, *taps, _stretches(channels, tiles), _stretches(filters, panels)
        for part, *tap, down, across in code.parallel_for(grid):
            rows = _Stretch.of(code, tiles, down, channels)
            columns = _Stretch.of(code, panels, across, filters)
            for i in code.range(sums.size // code.lanes):
                code.store(sums.at() + i * code.lanes, code.number(0.0, code.lanes))
            first, last = code.partition(part, parts, prod(pixels))
            for block in code.range(code.ceil_div(last - first, BLOCK)):
                start = code.let(first + block * BLOCK)
                depth = code.min(BLOCK, last - start)
                for k in code.range(depth):
                    pixel = code.unravel(start + k, pixels)
                    _pack(code, code.let(self.x.at(*tap, *pixel)), rows, tiles, k)
                    _pack(code, code.let(self.dy.at(*pixel)), columns, panels, k)
                for panel, tile in code.grid((columns.count, rows.count)):
                    b = panels.select(panel).slice(0, 0, depth)
                    self._add_product(code, code.let(tiles.at(tile)), b, sums.select(panel, tile))
            self._store(code, sums, self.out.select(part, *tap), rows, columns)

    def _add_product(self, code: CpuBuilder, tile: Index, b: Tensor, sums: Tensor) -> None:
        height, accumulators = self.microkernel.rows, self.microkernel.accumulators
        acc = code.registers(accumulators, code.lanes, 0.0)
        self.microkernel.accumulate(code, acc, [tile + r for r in range(height)], height, b, [])
        for i in range(accumulators):
            code.store(sums.at(i), code.load(sums.at(i), code.lanes) + acc[i])

    def _store(self, code: CpuBuilder, sums: Tensor, out: Tensor, rows: _Stretch, columns: _Stretch) -> None:
        vectors = self.microkernel.vectors
        for tile, r, panel, v in code.grid((rows.count, rows.span, columns.count, vectors)):
            place = out.at(rows.start(code, tile) + r, columns.start(code, panel) + v * code.lanes)
            code.store(place, code.load(sums.at(panel, tile, r * vectors + v), code.lanes), out.strides[-1])


def _stretches(total: int, packed: Tensor) -> int:
    return ceil_div(total, packed.shape[0] * packed.shape[-1])


def _pack(code: CpuBuilder, pixel: Index, stretch: _Stretch, packed: Tensor, k: Index) -> None:
    for i in code.range(stretch.count):
        source = pixel + stretch.start(code, i)
        for j in range(0, stretch.span, code.lanes):
            code.store(packed.at(i, k, j), code.load(source + j, min(code.lanes, stretch.span - j)))


def pays(windows: Tensor, dy: Tensor) -> bool:
    wide = min(windows.shape[1], dy.shape[1]) >= MIN_CHANNELS
    return wide and windows.is_dense_along(1) and nominal(dy.size) >= BLOCK * dy.shape[1]


def weight_gradient(kernels: KernelList, dw: Tensor, windows: Tensor, dy: Tensor) -> None:
    """Into `dw` of [*taps, channel, filter]. The `windows` and `dy` have their channels last in memory."""
    machine, (*taps, channels, filters), pixels = kernels.machine, dw.shape, (0, *range(2, dy.rank))
    x, dy = windows.transpose(*range(dy.rank, windows.rank), *pixels, 1), dy.transpose(*pixels, 1)
    microkernel = best_microkernel(machine, channels, BLOCK, filters - filters % machine.lanes)

    def room(total: int, span: int) -> Tensor:
        """For the fewest even stretches, each of which fills at most half of L2."""
        count, most = ceil_div(total, span), max(machine.cache // 2 // (BLOCK * span), 1)
        return Tensor.private((ceil_div(count, ceil_div(count, most)), BLOCK, span))

    tiles, panels = room(channels, microkernel.rows), room(filters, microkernel.vectors * machine.lanes)
    sums = Tensor.private((panels.shape[0], tiles.shape[0], microkernel.accumulators, machine.lanes))
    tasks = prod(taps) * _stretches(channels, tiles) * _stretches(filters, panels)
    parts = machine.threads // gcd(machine.threads, tasks)
    out = Tensor.new((parts, *dw.shape)) if parts > 1 else dw.in_batch_of_one()
    kernels.add(PackedGradientGemm(x, dy, out, microkernel, tiles, panels, sums))
    if parts > 1:
        loops.reduce(kernels, ops.add, Elementwise.copy(out, dw.broadcast(out.shape)))
