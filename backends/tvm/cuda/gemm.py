"""One GEMM kernel for every matrix product. Its operands are views, so windows are never copied out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cuda.cost_model import best_plan
from netc.backends.tvm.cuda.launch import WARP, gpu_of
from netc.backends.tvm.cuda.loops import combine_partials
from netc.backends.tvm.cuda.operand import PITCH, VECTOR, WORDS, Loader, Operand, per_word
from netc.backends.tvm.cuda.tile import COLUMNS, ROWS, WIDE, Tile
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import ops
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import Address, CudaBuilder
    from netc.backends.tvm.ir.builder import Local

MMA = {
    "fp16": "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
    "tf32": "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32",
}
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x4.shared.b16"


@dataclass(frozen=True)
class Gemm:
    """A block-tiled GEMM, double-buffered in shared memory, on FMA units or tensor cores, with an epilogue.

        a         [batch, *rows, *depth]
        b         [batch, *columns, *depth]
        epilogue  [k_slice, batch, *rows, columns]

    A block computes one tile, over one slice of the depth: more than one is a split-K. [676, 288] times
    [288, 64] in tiles of 128×64 is 6 blocks, whose main loops have 18 steps in fp32.

    With a `pool_size`, a row of the result is the largest of so many neighbouring rows: that is max pooling.
    """

    a: Operand
    b: Operand
    epilogue: Elementwise
    tile: Tile
    precision: str
    pool_size: int = 1

    def emit(self, code: CudaBuilder) -> None:
        tile, (split_k, batch, *_) = self.tile, self.epilogue.shape
        grid = split_k, batch, ceil_div(self.a.rows, tile.rows), ceil_div(self.b.rows, tile.columns)
        steps, stage = ceil_div(_steps(self.a, self.precision), split_k), (tile.rows + tile.columns) * PITCH
        for block, thread in code.launch(prod(grid), prod(tile.warps) * WARP):
            k_slice, item, down, across = code.unravel(block, grid)
            shared, acc = code.shared(2 * stage), code.local(tile.tall * WIDE * 4)
            for i in code.unrolled(tile.tall * WIDE * 4):
                acc[i] = code.number(0.0)
            warp_row, warp_column, lane = code.unravel(thread, (*tile.warps, WARP))
            a = Loader(code, self.a, self.precision, item, (down, tile.rows), thread)
            b = Loader(code, self.b, self.precision, item, (across, tile.columns), thread)
            # One stage of shared memory is filled while the other is multiplied.
            for step in code.rolled(steps + 1):
                filling, full = shared + (step & 1) * stage, shared + (1 - (step & 1)) * stage
                for _ in code.when(step < steps):
                    a.load_global(k_slice * steps + step)
                    b.load_global(k_slice * steps + step)
                for _ in code.when(step > 0):
                    rows = full + warp_row * tile.tall * ROWS * PITCH
                    columns = full + (tile.rows + warp_column * WIDE * COLUMNS) * PITCH
                    (self._fma if self.precision == "fp32" else self._mma)(code, acc, rows, columns, lane)
                for _ in code.when(step < steps):
                    a.store_shared(filling)
                    b.store_shared(filling + tile.rows * PITCH)
                code.barrier()
            row = down * tile.rows + warp_row * tile.tall * ROWS
            column = across * tile.columns + warp_column * WIDE * COLUMNS + lane
            staging = shared + code.divide(thread, WARP) * ROWS * (WARP + COLUMNS)
            self._epilogue(code, acc, staging, lane, (k_slice, item, row, column))

    def _fragments(self, code: CudaBuilder) -> Iterator[tuple[Index, Index, Index]]:
        """The row and column of each of a warp's fragments, and the first of its four accumulators."""
        for i in code.unrolled(self.tile.tall):
            for j in code.unrolled(WIDE):
                yield i, j, (i * WIDE + j) * 4

    def _fma(self, code: CudaBuilder, acc: Local, rows: Address, columns: Address, lane: Index) -> None:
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
                    pair, total = (a[2 * i + (e >> 1)], b[2 * j + (e & 1)]), acc[first + e]
                    for k in range(VECTOR):
                        total = code.fma(code.shuffle(pair[:1], [k]), code.shuffle(pair[1:], [k]), total)
                    acc[first + e] = total

    def _mma(self, code: CudaBuilder, acc: Local, rows: Address, columns: Address, lane: Index) -> None:
        """An instruction takes eight words of depth. For ldmatrix, each lane names one row of four words."""
        high, low, row = code.unravel(lane, (2, 2, 8))
        for half in code.unrolled(WORDS // 8):
            a, b = code.local(4 * self.tile.tall, element="uint32"), code.local(2 * WIDE, element="uint32")
            for i in code.unrolled(self.tile.tall):
                source = rows + (i * ROWS + low * 8 + row) * PITCH + half * 8 + high * 4
                code.ptx(LDMATRIX, *(a.slot(4 * i + e) for e in range(4)), source)
            for j in code.unrolled(WIDE // 2):
                source = columns + ((2 * j + high) * COLUMNS + row) * PITCH + half * 8 + low * 4
                code.ptx(LDMATRIX, *(b.slot(4 * j + e) for e in range(4)), source)
            for i, j, first in self._fragments(code):
                operands = *(a.slot(4 * i + e) for e in range(4)), b.slot(2 * j), b.slot(2 * j + 1)
                totals = [acc.slot(first + e) for e in range(4)]
                code.ptx(MMA[self.precision], *totals, *operands, *totals)

    def _epilogue(
        self, code: CudaBuilder, acc: Local, staging: Address, lane: Index, corner: tuple[Index, ...]
    ) -> None:
        """Accumulators pass through the warp's `staging` in shared memory, so that a lane stores a column."""
        (k_slice, item, top, column), shape, pitch = corner, self.epilogue.shape, WARP + COLUMNS
        (g, t), pooled = code.unravel(lane, (8, 4)), self.pool_size
        for fragment_row in code.rolled(self.tile.tall):
            for i, j, first in self._fragments(code):
                for _ in code.when(code.equal(i, fragment_row)):
                    for half in range(2):
                        pair = acc[first + 2 * half], acc[first + 2 * half + 1]
                        code.store_several(staging + (g + 8 * half) * pitch + j * COLUMNS + 2 * t, pair)
            code.barrier()
            start = code.divide(top + fragment_row * ROWS, pooled)
            for _ in code.when(column < self.b.rows):
                for r in code.interleaved(code.min(ROWS // pooled, self.a.rows // pooled - start)):
                    cells = [code.load(staging + (r * pooled + c) * pitch + lane) for c in range(pooled)]
                    index = k_slice, item, *code.unravel(start + r, shape[2:-1]), column
                    self.epilogue.store(code, index, 1, code.largest(cells))
            code.barrier()


def _steps(operand: Operand, precision: str) -> int:
    return ceil_div(operand.depth, WORDS * per_word(precision))


def multiply(kernels: KernelList, epilogue: Elementwise, a: Operand, b: Operand, pool_size: int = 1) -> None:
    """A GEMM for an epilogue of [batch, *rows, columns]. After a split-K, a reduction runs the epilogue."""
    gpu, epilogue = gpu_of(kernels), epilogue.coalesce(1, epilogue.out.rank - 1)
    tile, split_k = best_plan(
        gpu, epilogue.shape[0], a.rows, _steps(a, gpu.precision), b.rows, pool_size == 1
    )
    if split_k == 1:
        kernels.add(Gemm(a, b, epilogue.view(Tensor.in_batch_of_one), tile, gpu.precision, pool_size))
        return
    partial = Tensor.new((split_k, *epilogue.shape))
    kernels.add(Gemm(a, b, Elementwise(partial), tile, gpu.precision))
    combine_partials(kernels, ops.add, partial, epilogue)
