"""Convolution in Winograd's domain."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.fast_inner_product import ROW_TRAILER, Equilibrated, FastInnerProduct
from netc.backends.tvm.cpu.integer.columns import multiply
from netc.backends.tvm.cpu.integer.rows import Quantizer
from netc.backends.tvm.cpu.microkernel import CACHE_LINE, Microkernel, Prefetch, Prefetches
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.cpu.winograd.filters import quantize_filters, transform_filters
from netc.backends.tvm.cpu.winograd.input_transform import Patches, by_point
from netc.backends.tvm.cpu.winograd.matrices import transform_2d
from netc.backends.tvm.cpu.winograd.plan import Plan
from netc.backends.tvm.cpu.winograd.tiling import Tiling
from netc.backends.tvm.cpu.winograd.worklist import WorkList, chunk_bounds
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, is_always
from netc.backends.tvm.lowering.conv_views import by_group
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.graph.integers import ceil_div, round_up
from netc.graph.trace import derived, nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local


@dataclass(frozen=True)
class Winograd:
    """A fused Winograd convolution: both transforms and the GEMMs, chunk by chunk of tiles, within L2.

        u         [group, panel, matrix, channel, width]: the transformed filters
        v         [tile, point, channel]: scratch for a chunk's transformed input
        m         [tile, point, width]: scratch for its products with one panel
        epilogue  [group, batch, height, width, filter]

    A thread transforms a chunk into `v`. For each panel it then fills `m`, and transforms that back. Threads
    may take `parts` of the panels, and then each transforms the chunk for itself. A row block is the tiles
    that go through the microkernel together, as its rows.

    With F(4×4, 3×3), a 24×24 map from 64 to 128 channels is 36 GEMMs of [36 tiles, 64] times [64, 128].
    """

    patches: Patches
    u: Tensor
    v: Tensor
    m: Tensor
    worklist: WorkList
    epilogue: Elementwise
    microkernel: Microkernel
    chunks: int
    parts: int
    pool: int
    fip: FastInnerProduct | None
    prefetches_input: bool
    flops: int = field(compare=False, repr=False)

    @property
    def tiling(self) -> Tiling:
        return self.patches.tiling

    def emit(self, code: CpuBuilder) -> None:
        (groups, panels, *_, width), vectors = self.u.shape, self.microkernel.vectors
        v, m = code.thread_local(self.v), code.thread_local(self.m)
        for chunk, group, part in code.parallel_for((self.chunks, groups, self.parts)):
            bounds = chunk_bounds(chunk, self.chunks, self.patches.tiles, self.microkernel.rows, code.divide)
            first, last = map(code.let, bounds)
            count = code.let(code.min(last, self.patches.tiles) - first)
            for t in code.range(count):
                self._input_transform(code, group, first + t, v, t)
            for panel in code.range(*code.partition(part, self.parts, panels)):
                for _ in code.outlined():
                    self._multiply(code, (group, panel), chunk, count, v, m)
                for t in code.range(count):
                    corner = code.indices(self.patches.corners.select(first + t))
                    for start, lanes in code.vectors(self.epilogue.shape[-1], panel * vectors, vectors):
                        self._output_transform(
                            code, group, corner, m.select(t).shifted(start - panel * width), start, lanes
                        )

    def _input_transform(self, code: CpuBuilder, group: Index, number: Index, v: Tensor, t: Index) -> None:
        """The tile of that `number` into row `t` of `v`."""
        self.patches.of_group(group).transform(code, number, v.select(t))
        if self.fip:
            for point in code.range(self.tiling.points):
                row = code.let(v.at(t, point))
                self.fip.normalize_row(code, row, row, point)

    def _multiply(
        self, code: CpuBuilder, panel: tuple[Index, Index], chunk: Index, count: Index, v: Tensor, m: Tensor
    ) -> None:
        """The products of a chunk of `count` tiles, which are 0 at the points that they skip."""
        channels, height, vectors = self.v.shape[-1], self.microkernel.rows, self.microkernel.vectors
        for number in code.range(self.tiling.points):
            work, following = (self.worklist.read(code, chunk, number + i) for i in (0, 1))
            for row_block in code.range(code.divide(work.stop - work.start + (height - 1), height)):
                top, rate = code.let(work.start + row_block * height), self.worklist.rate
                prefetches = [Prefetch(self.u.at(*panel) + work.prefetch + row_block * channels * rate, rate)]
                if self.prefetches_input:
                    next_rows = v.at(following.start + row_block * height, following.point)
                    prefetches.append(Prefetch(next_rows, height))
                acc = self._accumulate(code, v, top, work.point, (*panel, work.matrix), prefetches)
                for r, i in product(range(height), range(vectors)):
                    code.store(m.at(top + r, work.point, i * code.lanes), acc[r * vectors + i])
            for skipped in (0, work.start), (work.stop, count):
                for t in code.range(*skipped):
                    for i in range(vectors):
                        code.store(m.at(t, work.point, i * code.lanes), code.number(0.0, code.lanes))

    def _accumulate(
        self,
        code: CpuBuilder,
        v: Tensor,
        top: Index,
        point: Index,
        matrix: tuple[Index, ...],
        prefetches: Prefetches,
    ) -> Local:
        rows = [v.at(top + r, point) for r in range(self.microkernel.rows)]
        if self.fip:
            return self.fip.multiply(code, self.microkernel, rows, self.u, matrix, prefetches)
        acc = code.registers(self.microkernel.accumulators, code.lanes, 0.0)
        self.microkernel.accumulate(code, acc, rows, 1, self.u.select(*matrix), prefetches)
        return acc

    def _output_transform(
        self, code: CpuBuilder, group: Index, corner: list[Index], m: Tensor, start: Index, lanes: int
    ) -> None:
        tiling, down, across, pool = self.tiling, self.tiling.down, self.tiling.across, self.pool

        def column(j: Index) -> list[Expr]:
            return [code.load(m.at(i * across.points + j), code.lanes) for i in range(down.points)]

        row = transform_2d(code, [(True, down.matrices[2])], [(True, across.matrices[2])], code.lanes, column)
        item, top, left = corner[0], *(code.divide(n, pool) for n in corner[1:])
        last_top, last_left = (
            code.divide(edge.last + (gap - 1), pool)
            for edge, gap in zip(self.patches.edges, tiling.dilation, strict=True)
        )
        (*_, height, width, _), (below, beside) = self.epilogue.shape, tiling.dilation
        tall, wide = down.outputs // pool, across.outputs // pool
        if (last_top + (tall - 1) * below < height) is not True:
            tall = code.min(tall, code.divide(height - top + (below - 1), below))
        for i in code.range(tall):
            y = top + i * below
            for tensor, j in product(self.epilogue.tensors, range(wide, 2 * wide)):
                if not is_always(tensor.strides[3], 0):
                    code.prefetch(tensor.at(group, item, y, left + j * beside, start), level=1)
            rows = [row(i * pool + k) for k in range(pool)]
            for j in range(wide):
                result = code.largest([value for cells in rows for value in cells[j * pool : (j + 1) * pool]])
                for _ in code.when((last_left + j * beside < width) is True or left + j * beside < width):
                    index = group, item, y, left + j * beside, start
                    self.epilogue.store(code, index, lanes, code.shuffle([result], range(lanes)))


@dataclass(frozen=True, kw_only=True)
class IntegerWinograd(Winograd):
    """The same with integer products. Each point of each tile, and of each filter, has a step of its own.

    A tile is transformed into the scratch `floats` of [point, channel], and rounded from there into `v`, with
    its `steps` of [tile, point]. The transforms stay float32.
    """

    quantizer: Quantizer
    floats: Tensor
    steps: Tensor

    def _input_transform(self, code: CpuBuilder, group: Index, number: Index, v: Tensor, t: Index) -> None:
        floats, steps = code.thread_local(self.floats), code.thread_local(self.steps)
        self.patches.of_group(group).transform(code, number, floats)
        self.quantizer.round_rows(
            code,
            group,
            self.tiling.points,
            lambda point: iter([(0, floats.at(point))]),
            v.select(t),
            steps.select(t),
        )

    def _accumulate(
        self,
        code: CpuBuilder,
        v: Tensor,
        top: Index,
        point: Index,
        matrix: tuple[Index, ...],
        prefetches: Prefetches,
    ) -> Local:
        words, steps = (
            each.shifted(top * each.strides[0]).transpose(1, 0, *range(2, each.rank)).select(point)
            for each in (v, code.thread_local(self.steps))
        )
        return multiply(code, self.microkernel, words, steps, self.u.select(*matrix), prefetches)


def convolve(
    kernels: KernelList,
    plan: Plan,
    epilogue: Elementwise,
    x: Tensor,
    w: Tensor,
    equilibrated: Equilibrated | None,
) -> None:
    problem, tiling, microkernel = plan.problem, plan.tiling, plan.microkernel
    width = microkernel.vectors * kernels.machine.lanes
    shape = x.shape[0], *(n * problem.pool for n in epilogue.shape[2:])
    options, quantizer = (problem.groups, tiling.algorithm, width), None
    if isinstance(plan.product, Integers):
        u, quantizer = kernels.precompute(quantize_filters, w, *options, plan.product)
    else:
        u = kernels.precompute(transform_filters, w, *options)
    first_group = with_channels_last(kernels, x).slice(1, 0, problem.channels)
    patches = Patches.of(kernels, first_group, tiling, shape, problem.window.before)
    chunks, row_blocks = derived(plan.chunks, patches.tiles), ceil_div(patches.tiles, microkernel.rows)
    fip, room = None, plan.words
    if equilibrated:
        fip = FastInnerProduct.of(kernels, equilibrated, u, np.linalg.norm(tiling.filter_transform, axis=1))
        room += ROW_TRAILER
    # A point's row blocks start at the first tile that uses it, and so the last may overhang the chunk.
    longest = (ceil_div(row_blocks, chunks) + tiling.axes[1].is_partial) * microkernel.rows
    v, m = (by_point(Tensor.private, longest, tiling.points, columns) for columns in (room, width))
    v = v.slice(2, 0, plan.words)
    epilogue, parts = epilogue.view(lambda t: by_group(t, problem.groups)), min(plan.parts, u.shape[1])
    # Input that overflows L2 is prefetched too, unless a wide panel leaves time to wait for it.
    overflows = nominal(v.size) > kernels.machine.cache and width <= 2 * CACHE_LINE
    flops = 2 * problem.groups * sum(map(prod, tiling.work_per_point)) * plan.depth * problem.filters
    work = WorkList.of(plan, shape, chunks, prod(u.shape[-2:])), epilogue, microkernel, chunks, parts
    kernel = Winograd(patches, u, v, m, *work, problem.pool, fip, overflows, flops)
    if quantizer:
        floats = by_point(Tensor.private, 1, tiling.points, plan.depth).select(0)
        steps = Tensor.private((longest, round_up(tiling.points, kernels.machine.lanes)))
        kernel = IntegerWinograd(**vars(kernel), quantizer=quantizer, floats=floats, steps=steps)
    kernels.add(kernel)
