"""One kernel for every matrix product. Its factors are views, so windows are never copied out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cuda.factor import PITCH, VECTOR, WORDS, Factor, Loader, per_word
from netc.backends.tvm.cuda.loops import WARP, combine_parts, gpu_of
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Gpu
from netc.backends.tvm.schedule import Schedule
from netc.backends.tvm.tensor import Index, Tensor
from netc.graph import ops

if TYPE_CHECKING:
    from netc.backends.tvm.builder import Local
    from netc.backends.tvm.cuda.code import Address, Code

# A warp's sums are fragments of 16 rows by 8 columns, four side by side. Of each, lane 4g + t holds rows g
# and g + 8 at columns 2t and 2t + 1. That is the tensor cores' layout, and fp32 keeps to it.
ROWS, COLUMNS, WIDE = 16, 8, 4
MMA = {
    "fp16": "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
    "tf32": "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
}
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x4.shared.b16"


@dataclass(frozen=True)
class Tile:
    """A block's sums. Each warp has a column of `tall` fragments."""

    rows: int
    columns: int
    tall: int

    @property
    def warps(self) -> tuple[int, int]:
        return self.rows // (self.tall * ROWS), self.columns // (WIDE * COLUMNS)

    def cycles(self, gpu: Gpu, batch: int, rows: int, steps: int, columns: int, parts: int) -> float:
        """A product's time by the published rates of a processor. No GPU has been timed to check them."""
        arithmetic = self.rows * self.columns * WORDS / (128 if gpu.precision == "fp32" else 512)
        loading = (self.rows + self.columns) * WORDS * per_word(gpu.precision) / 8
        turns = -(-batch * parts * -(-rows // self.rows) * -(-columns // self.columns) // gpu.processors)
        resident = 32 // (self.tall * prod(self.warps))
        step = max(turns * (arithmetic + loading / 2), turns * loading, -(-turns // resident) * 700)
        adding = 5000 + 2 * parts * batch * rows * columns / (4 * gpu.processors) if parts > 1 else 0
        return (-(-steps // parts) + 3) * step + adding


TILES = Tile(128, 128, 4), Tile(128, 64, 2), Tile(64, 64, 2), Tile(128, 32, 2), Tile(32, 64, 1)


@cache
def best_plan(gpu: Gpu, batch: int, rows: int, steps: int, columns: int, divisible: bool) -> tuple[Tile, int]:
    """A tile, and into how many parts to cut the depth if tiles alone would leave processors idle."""
    counts = [1 << n for n in range(9) if n == 0 or (divisible and 4 << n <= steps)]
    plans = ((tile, parts) for parts in counts for tile in TILES)
    return min(plans, key=lambda plan: plan[0].cycles(gpu, batch, rows, steps, columns, plan[1]))


@dataclass(frozen=True)
class Product:
    """The lines of `a` times the lines of `b`, for a formula of [part, batch, *rows, columns].

    Each part takes a stretch of the depth. With several `cells`, a
    row is the largest of so many lines of `a`: that is max pooling.
    """

    a: Factor
    b: Factor
    formula: Formula
    tile: Tile
    precision: str
    cells: int = 1

    def emit(self, code: Code) -> None:
        tile, (parts, batch, *_) = self.tile, self.formula.shape
        grid = parts, batch, -(-self.a.lines // tile.rows), -(-self.b.lines // tile.columns)
        steps, stage = -(-_steps(self.a, self.precision) // parts), (tile.rows + tile.columns) * PITCH
        for block, thread in code.launch(prod(grid), prod(tile.warps) * WARP):
            part, item, down, across = code.unravel(block, grid)
            shared, sums = code.shared(2 * stage), code.local(tile.tall * WIDE * 4)
            for i in code.unrolled(tile.tall * WIDE * 4):
                sums[i] = code.number(0.0)
            warp_row, warp_column, lane = code.unravel(thread, (*tile.warps, WARP))
            a = Loader(code, self.a, self.precision, item, (down, tile.rows), thread)
            b = Loader(code, self.b, self.precision, item, (across, tile.columns), thread)
            # One stage of shared memory is filled while the other is multiplied.
            for step in code.rolled(steps + 1):
                filling, full = shared + (step & 1) * stage, shared + (1 - (step & 1)) * stage
                for _ in code.when(step < steps):
                    a.fetch(part * steps + step)
                    b.fetch(part * steps + step)
                for _ in code.when(step > 0):
                    rows = full + warp_row * tile.tall * ROWS * PITCH
                    columns = full + (tile.rows + warp_column * WIDE * COLUMNS) * PITCH
                    (self._fma if self.precision == "fp32" else self._mma)(code, sums, rows, columns, lane)
                for _ in code.when(step < steps):
                    a.stash(filling)
                    b.stash(filling + tile.rows * PITCH)
                code.barrier()
            row = down * tile.rows + warp_row * tile.tall * ROWS
            column = across * tile.columns + warp_column * WIDE * COLUMNS + lane
            own = shared + code.divide(thread, WARP) * ROWS * (WARP + COLUMNS)
            self._finish(code, sums, own, lane, (part, item, row, column))

    def _fragments(self, code: Code) -> Iterator[tuple[Index, Index, Index]]:
        """The row and column of each of a warp's fragments, and the first of its four sums."""
        for i in code.unrolled(self.tile.tall):
            for j in code.unrolled(WIDE):
                yield i, j, (i * WIDE + j) * 4

    def _fma(self, code: Code, sums: Local, rows: Address, columns: Address, lane: Index) -> None:
        g, t = code.unravel(lane, (8, 4))
        for quad in code.rolled(WORDS // VECTOR):
            a, b = code.local(2 * self.tile.tall, VECTOR), code.local(2 * WIDE, VECTOR)
            for i in code.unrolled(2 * self.tile.tall):
                a[i] = code.load(rows + (i * 8 + g) * PITCH + quad * VECTOR, VECTOR)
            for j in code.unrolled(2 * WIDE):
                b[j] = code.load(
                    columns + ((j >> 1) * COLUMNS + 2 * t + (j & 1)) * PITCH + quad * VECTOR, VECTOR
                )
            for i, j, first in self._fragments(code):
                for e in code.unrolled(4):
                    pair, total = (a[2 * i + (e >> 1)], b[2 * j + (e & 1)]), sums[first + e]
                    for k in range(VECTOR):
                        total = code.fma(code.shuffle(pair[:1], [k]), code.shuffle(pair[1:], [k]), total)
                    sums[first + e] = total

    def _mma(self, code: Code, sums: Local, rows: Address, columns: Address, lane: Index) -> None:
        """An instruction takes eight words of depth. For ldmatrix, each lane names one line of four words."""
        high, low, line = code.unravel(lane, (2, 2, 8))
        for half in code.unrolled(WORDS // 8):
            a, b = code.local(4 * self.tile.tall, element="uint32"), code.local(2 * WIDE, element="uint32")
            for i in code.unrolled(self.tile.tall):
                source = rows + (i * ROWS + low * 8 + line) * PITCH + half * 8 + high * 4
                code.ptx(LDMATRIX, *(a.slot(4 * i + e) for e in range(4)), source)
            for j in code.unrolled(WIDE // 2):
                source = columns + ((2 * j + high) * COLUMNS + line) * PITCH + half * 8 + low * 4
                code.ptx(LDMATRIX, *(b.slot(4 * j + e) for e in range(4)), source)
            for i, j, first in self._fragments(code):
                factors = *(a.slot(4 * i + e) for e in range(4)), b.slot(2 * j), b.slot(2 * j + 1)
                totals = [sums.slot(first + e) for e in range(4)]
                code.ptx(MMA[self.precision], *totals, *factors, *totals)

    def _finish(self, code: Code, sums: Local, own: Address, lane: Index, corner: tuple[Index, ...]) -> None:
        """Sums pass through the warp's `own` shared memory, so that each lane stores one column."""
        (part, item, top, column), shape, pitch = corner, self.formula.shape, WARP + COLUMNS
        g, t = code.unravel(lane, (8, 4))
        for turn in code.rolled(self.tile.tall):
            for i, j, first in self._fragments(code):
                for _ in code.when(code.equal(i, turn)):
                    for half in range(2):
                        pair = sums[first + 2 * half], sums[first + 2 * half + 1]
                        code.store_several(own + (g + 8 * half) * pitch + j * COLUMNS + 2 * t, pair)
            code.barrier()
            start = code.divide(top + turn * ROWS, self.cells)
            for _ in code.when(column < self.b.lines):
                for r in code.interleaved(code.min(ROWS // self.cells, self.a.lines // self.cells - start)):
                    cells = [code.load(own + (r * self.cells + c) * pitch + lane) for c in range(self.cells)]
                    index = part, item, *code.unravel(start + r, shape[2:-1]), column
                    self.formula.store(code, index, 1, code.largest(cells))
            code.barrier()


def _steps(factor: Factor, precision: str) -> int:
    return -(-factor.depth // (WORDS * per_word(precision)))


def multiply(schedule: Schedule, formula: Formula, a: Factor, b: Factor, cells: int = 1) -> None:
    """A product for a formula of [batch, *rows, columns]."""
    gpu, formula = gpu_of(schedule), formula.coalesce(1, formula.out.rank - 1)
    tile, parts = best_plan(gpu, formula.shape[0], a.lines, _steps(a, gpu.precision), b.lines, cells == 1)
    if parts == 1:
        schedule.add(Product(a, b, formula.view(Tensor.in_batch_of_one), tile, gpu.precision, cells))
        return
    partial = Tensor.new((parts, *formula.shape))
    schedule.add(Product(a, b, Formula(partial), tile, gpu.precision))
    combine_parts(schedule, ops.add, partial, formula)
