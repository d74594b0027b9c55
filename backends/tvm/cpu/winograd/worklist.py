"""The GEMMs that Winograd's convolution does for one panel of weights, as a table that the kernel reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from operator import floordiv
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netc.backends.tvm.cpu.winograd.plan import Plan
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder


def chunk_bounds(
    chunk: Index, chunks: int, tiles: int, height: int, divide: Callable[[Index, int], Index] = floordiv
) -> tuple[Index, Index]:
    """Where a chunk's tiles start and stop: in NumPy or, with a builder's `divide`, in a kernel.

    Chunks share the row blocks evenly, so the last may stop past the end. 20 tiles in blocks of a `height` of
    6 make two chunks of (0, 12) and (12, 24).
    """
    start, stop = (divide(i * ceil_div(tiles, height), chunks) for i in (chunk, chunk + 1))
    return start * height, stop * height


class WorkItem(NamedTuple):
    """One GEMM: a chunk's tiles from `start` to `stop`, at one point, times one `matrix` of the panel.

    Meanwhile the weights from the offset `prefetch` on are to be fetched.
    """

    point: Index
    matrix: Index
    start: Index
    stop: Index
    prefetch: Index


@dataclass(frozen=True)
class WorkList:
    """A `table` of [chunk, item, field of `WorkItem`]. After the last item, the first stands again.

    Items differ in length, since partial tiles skip points, and memory should never be idle. So weights are
    prefetched at one `rate` throughout, in floats for each step of the depth, and early enough for the item
    that needs them soonest. If two items take 3 row blocks and 1, and each needs a new matrix, every row
    block fetches half a matrix.
    """

    table: Tensor
    rate: int

    @classmethod
    def of(cls, plan: Plan) -> WorkList:
        tiling, height = plan.tiling, plan.microkernel.rows
        width = plan.microkernel.vectors * plan.problem.machine.lanes
        points, matrices = tiling.order
        first, last = chunk_bounds(np.arange(plan.chunks)[:, None], plan.chunks, tiling.tiles, height)
        starts, stops = np.clip(tiling.tiles_by_point()[:, None, points], first, last) - first
        row_blocks, count = ceil_div(stops - starts, height), matrices.max() + 1
        fetched = (row_blocks.cumsum(1) - row_blocks) / row_blocks.sum(1, keepdims=True) * count
        fetched += np.max(matrices + 1 - fetched, 1, keepdims=True)
        fields = WorkItem(points, matrices, starts, stops, fetched * plan.depth * width)
        table = np.pad(np.stack(np.broadcast_arrays(*fields), 2), [(0, 0), (0, 1), (0, 0)], "wrap")
        return cls(Tensor.of(table), ceil(width * count * plan.chunks / row_blocks.sum()))

    def read(self, code: CpuBuilder, chunk: Index, number: Index) -> WorkItem:
        return WorkItem(*code.indices(self.table.select(chunk, number)))
