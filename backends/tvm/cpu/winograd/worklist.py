"""The GEMMs that Winograd's convolution does for one panel of weights, as a table that the kernel reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from operator import floordiv
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from netc.backends.tvm.cpu.winograd.plan import Plan
from netc.backends.tvm.ir.tensor import Index, Tensor
from netc.graph import Array, Shape
from netc.graph.integers import ceil_div

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder


def chunk_bounds(
    chunk: Index, chunks: Index, tiles: Index, height: int, divide: Callable[..., Index] = floordiv
) -> tuple[Index, Index]:
    """Where a chunk's tiles start and stop: in NumPy or, with a builder's `divide`, in a kernel.

    Chunks share the row blocks evenly, so the last may stop past the end. 20 tiles in blocks of a `height` of
    6 make two chunks of (0, 12) and (12, 24).
    """
    row_blocks = divide(tiles + (height - 1), height)
    start, stop = (divide(i * row_blocks, chunks) for i in (chunk, chunk + 1))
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
    def of(cls, plan: Plan, shape: Shape, chunks: int, matrix: int) -> WorkList:
        """For outputs of that shape, and a `matrix` of so many words. The rate suits the plan's own shape."""
        layout = chunks, plan.tiling.points + 1, len(WorkItem._fields)
        table = Tensor.table(layout, lambda shape: _items(plan, shape, matrix)[0], shape)
        return cls(table, _items(plan, plan.tiling.shape, matrix)[1])

    def read(self, code: CpuBuilder, chunk: Index, number: Index) -> WorkItem:
        return WorkItem(*code.indices(self.table.select(chunk, number)))


@lru_cache(64)  # Layers repeat.
def _items(plan: Plan, shape: Shape, matrix: int) -> tuple[Array, int]:
    """The table and the rate."""
    tiling, height = plan.tiling.at(shape), plan.microkernel.rows
    chunks, (points, matrices) = plan.chunks(tiling.tiles), tiling.order
    first, last = chunk_bounds(np.arange(chunks)[:, None], chunks, tiling.tiles, height)
    starts, stops = np.clip(tiling.tiles_by_point()[:, None, points], first, last) - first
    row_blocks, count = ceil_div(stops - starts, height), matrices.max() + 1
    fetched = (row_blocks.cumsum(1) - row_blocks) / row_blocks.sum(1, keepdims=True) * count
    fetched += np.max(matrices + 1 - fetched, 1, keepdims=True)
    table = np.empty((chunks, len(points) + 1, len(WorkItem._fields)), np.float32)
    for i, field in enumerate(WorkItem(points, matrices, starts, stops, fetched * matrix)):
        table[:, :-1, i] = field
    table[:, -1] = table[:, 0]
    return table, ceil(matrix / plan.words * count * chunks / row_blocks.sum())
