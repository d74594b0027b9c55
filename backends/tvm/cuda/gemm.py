"""One GEMM kernel for every matrix product. Its operands are views, so windows are never copied out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import gcd, prod
from typing import TYPE_CHECKING

from netc.backends.tvm.cuda.cost_model import best_plans
from netc.backends.tvm.cuda.launch import CHUNK_WORDS, STEP_WORDS, WARP, gpu_of, per_word
from netc.backends.tvm.cuda.loaders import Loader, loader_for
from netc.backends.tvm.cuda.loops import combine_partials
from netc.backends.tvm.cuda.mma import WarpTile
from netc.backends.tvm.cuda.operand import Operand
from netc.backends.tvm.cuda.tile import COLUMNS, ROWS, TILES, WIDE, Tile
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList, Step
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.backends.tvm.target import Gpu
from netc.graph import ops
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cuda.builder import Address, CudaBuilder

MAX_STAGES = 4  # Of the largest tile they take 64 KB, which every GPU with `cp.async` has.


@dataclass(frozen=True)
class Gemm:
    """A block-tiled GEMM, pipelined through stages of shared memory, with an epilogue.

        a         [batch, *rows, *depth]
        b         [batch, *columns, *depth]
        epilogue  [k_slice, batch, *rows, columns]

    A block computes one tile, over one slice of the depth: more than one is a split-K. [676, 288] times
    [288, 64] in tiles of 128×64 is 6 blocks, whose main loops have 18 steps in fp32, and 9 in fp16.

    With a `pool_size`, a row of the result is the largest of so many neighbouring rows: that is max pooling.
    """

    a: Operand
    b: Operand
    epilogue: Elementwise
    gpu: Gpu
    pool_size: int = 1
    tile: Tile = TILES[0]

    @property
    def steps(self) -> int:
        """Of one block's main loop."""
        return ceil_div(self.a.depth, STEP_WORDS * per_word(self.gpu.precision) * self.epilogue.shape[0])

    def emit(self, code: CudaBuilder) -> None:
        tile, (split_k, batch, *_) = self.tile, self.epilogue.shape
        grid = split_k, batch, ceil_div(self.a.rows, tile.rows), ceil_div(self.b.rows, tile.columns)
        a, b = (loader_for(code, operand, self.gpu) for operand in (self.a, self.b))
        stages = min(MAX_STAGES if a.is_async or b.is_async else 2, self.steps + 1)
        for block, thread in code.launch(prod(grid), prod(tile.warps) * WARP):
            k_slice, item, down, across = code.unravel(block, grid)
            warp_row, warp_column, lane = code.unravel(thread, (*tile.warps, WARP))
            row, column = warp_row * tile.tall * ROWS, warp_column * WIDE * COLUMNS
            a.place(item, down * tile.rows, tile.rows, thread)
            b.place(item, across * tile.columns, tile.columns, thread)
            shared = code.shared(stages * (tile.rows + tile.columns) * STEP_WORDS)
            warp = WarpTile.zeros(code, tile.tall, lane)
            for rows, columns in self._main_loop(code, a, b, shared, stages, k_slice):
                warp.accumulate(rows + row * STEP_WORDS, columns + column * STEP_WORDS, self.gpu.precision)
            corner = k_slice, item, down * tile.rows + row, across * tile.columns + column
            self._epilogue(code, warp, shared + code.divide(thread, WARP) * ROWS * WARP, corner)

    def _main_loop(
        self,
        code: CudaBuilder,
        a: Loader,
        b: Loader,
        shared: Address,
        stages: int,
        k_slice: Index,
    ) -> Iterator[tuple[Address, Address]]:
        """The two tiles of each step, once they have arrived. The other stages are being filled meanwhile.

        With four stages, iteration 5 waits for step 2, multiplies it, and asks for step 5 in step 1's place.
        """
        tile, steps, is_async = self.tile, self.steps, a.is_async or b.is_async

        def stage(number: Index) -> tuple[Address, Address]:
            slot = code.let(number - code.divide(number, stages) * stages)
            start = shared + slot * (tile.rows + tile.columns) * STEP_WORDS
            return start, start + tile.rows * STEP_WORDS

        for i in code.rolled(steps + stages - 1):
            if is_async:
                code.ptx("cp.async.wait_group", stages - 2)
            code.barrier()
            filling = list(zip((a, b), stage(i), strict=True))
            for _ in code.when(i < steps):
                for loader, place in filling:
                    loader.begin(k_slice * steps + i, place)
            if is_async:
                code.ptx("cp.async.commit_group")
            for _ in code.when(i >= stages - 1):
                yield stage(i + 1)
            for _ in code.when(i < steps):
                for loader, place in filling:
                    loader.finish(place)

    def _epilogue(
        self, code: CudaBuilder, warp: WarpTile, staging: Address, corner: tuple[Index, ...]
    ) -> None:
        """Accumulators pass through shared memory, 16 rows at a time, so that a lane stores 16 bytes."""
        (k_slice, item, top, left), pooled = corner, self.pool_size
        lanes, rows = code.vector_length(self.epilogue.out), ROWS // pooled
        (g, t), (row, vector) = (code.unravel(warp.lane, (n, WARP // n)) for n in (8, lanes))
        column, piece = code.let(vector * lanes), gcd(lanes, CHUNK_WORDS)

        def staged(row: Index, column: Index) -> Index:
            """Swizzled, so that neither writing pairs nor reading vectors meets a bank twice."""
            return staging + row * WARP + (column ^ (((row & 3) << 1 | (row ^ row >> 2) & 1) * CHUNK_WORDS))

        def read(row: Index) -> list[Index]:
            return [
                x for i in range(0, lanes, piece) for x in code.load_several(staged(row, column + i), piece)
            ]

        for fragment_row in code.rolled(warp.tall):
            code.barrier()
            for i, j, first in warp.fragments():
                for _ in code.when(code.equal(i, fragment_row)):
                    for half in range(2):
                        pair = warp.acc[first + 2 * half], warp.acc[first + 2 * half + 1]
                        code.store_several(staged(g + 8 * half, j * COLUMNS + 2 * t), pair)
            code.barrier()
            start = code.divide(top + fragment_row * ROWS, pooled)
            for sweep in code.rolled(ceil_div(rows, lanes)):
                r = code.let(sweep * lanes + row)
                for _ in code.when(r < rows, start + r < self.a.rows // pooled, left + column < self.b.rows):
                    cells = zip(*(read(r * pooled + c) for c in range(pooled)), strict=True)
                    index = k_slice, item, *code.unravel(start + r, self.epilogue.shape[2:-1]), left + column
                    code.store_lanes(self.epilogue, index, [*map(code.largest, cells)])


def multiply(kernels: KernelList, epilogue: Elementwise, a: Operand, b: Operand, pool_size: int = 1) -> None:
    """A GEMM for an epilogue of [batch, *rows, columns]. Its tile is chosen later, among its `candidates`."""
    epilogue = epilogue.coalesce(1, epilogue.out.rank - 1).view(Tensor.in_batch_of_one)
    kernels.add(Gemm(a, b, epilogue, gpu_of(kernels), pool_size))


def candidates(kernels: KernelList, gemm: Gemm) -> Iterator[list[Step]]:
    """Ways to compute a GEMM, the likeliest first. After a split-K, a reduction runs the epilogue."""
    epilogue = gemm.epilogue.view(lambda tensor: tensor.select(0))
    sizes = epilogue.shape[0], gemm.a.rows, gemm.steps, gemm.b.rows
    for tile, split_k in best_plans(gemm.gpu, *sizes, divisible=gemm.pool_size == 1):
        way = replace(kernels, steps=[])
        if split_k == 1:
            way.add(replace(gemm, tile=tile))
        else:
            partial = Tensor.new((split_k, *epilogue.shape))
            way.add(replace(gemm, tile=tile, epilogue=Elementwise(partial)))
            combine_partials(way, ops.add, partial, epilogue)
        yield way.steps
