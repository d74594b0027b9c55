"""Convolution, and its gradient by the weights, in Winograd's domain."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from netc.backends.tvm.cpu.fast_inner_product import ROW_TRAILER, Equilibrated, FastInnerProduct
from netc.backends.tvm.cpu.gemm import matmul, pack
from netc.backends.tvm.cpu.microkernel import CACHE_LINE, Microkernel, Prefetch, Prefetches
from netc.backends.tvm.cpu.products import Integers
from netc.backends.tvm.cpu.quantization import QuantizeColumns, Quantizer, new_panels
from netc.backends.tvm.cpu.winograd.input_transform import InputTransform, Patches
from netc.backends.tvm.cpu.winograd.matrices import transform_2d
from netc.backends.tvm.cpu.winograd.plan import Plan
from netc.backends.tvm.cpu.winograd.tiling import Tiling
from netc.backends.tvm.cpu.winograd.worklist import WorkList, chunk_bounds
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Index, Tensor, coalesce, is_always
from netc.backends.tvm.lowering.conv_views import by_group
from netc.backends.tvm.lowering.copies import copy, dense, fill_border, with_channels_last
from netc.graph import Shape
from netc.graph.integers import ceil_div, round_up
from netc.graph.trace import derived, nominal

if TYPE_CHECKING:
    from netc.backends.tvm.cpu.builder import CpuBuilder
    from netc.backends.tvm.ir.builder import Expr, Local

FLOATS_AT_ONCE = 1 << 21  # Of transformed filters that wait to be rounded. They stay in L3.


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
        return self.quantizer.multiply(
            code, self.microkernel, words, steps, self.u.select(*matrix), prefetches
        )


def _by_point(new: Callable[[Shape], Tensor], tiles: int, points: int, channels: int) -> Tensor:
    """[tile, point, channel], stored by point. Odd counts of lines spread over the cache."""
    pitch = round_up(channels, CACHE_LINE)
    block = tiles * pitch // CACHE_LINE // 2 * 2 + 1
    return new((points, block * CACHE_LINE)).split(1, tiles, pitch).slice(2, 0, channels).transpose(1, 0, 2)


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
        u, quantizer = kernels.precompute(_quantize_filters, w, *options, plan.product)
    else:
        u = kernels.precompute(_transform_filters, w, *options)
    first_group = with_channels_last(kernels, x).slice(1, 0, problem.channels)
    patches = Patches.of(kernels, first_group, tiling, shape, problem.window.before)
    chunks, row_blocks = derived(plan.chunks, patches.tiles), ceil_div(patches.tiles, microkernel.rows)
    fip, room = None, plan.words
    if equilibrated:
        fip = FastInnerProduct.of(kernels, equilibrated, u, np.linalg.norm(tiling.filter_transform, axis=1))
        room += ROW_TRAILER
    # A point's row blocks start at the first tile that uses it, and so the last may overhang the chunk.
    longest = (ceil_div(row_blocks, chunks) + tiling.axes[1].is_partial) * microkernel.rows
    v, m = (_by_point(Tensor.private, longest, tiling.points, columns) for columns in (room, width))
    v = v.slice(2, 0, plan.words)
    epilogue, parts = epilogue.view(lambda t: by_group(t, problem.groups)), min(plan.parts, u.shape[1])
    # Input that overflows L2 is prefetched too, unless a wide panel leaves time to wait for it.
    overflows = nominal(v.size) > kernels.machine.cache and width <= 2 * CACHE_LINE
    flops = 2 * problem.groups * sum(map(prod, tiling.work_per_point)) * plan.depth * problem.filters
    work = WorkList.of(plan, shape, chunks, prod(u.shape[-2:])), epilogue, microkernel, chunks, parts
    kernel = Winograd(patches, u, v, m, *work, problem.pool, fip, overflows, flops)
    if quantizer:
        floats = _by_point(Tensor.private, 1, tiling.points, plan.depth).select(0)
        steps = Tensor.private((longest, round_up(tiling.points, kernels.machine.lanes)))
        kernel = IntegerWinograd(**vars(kernel), quantizer=quantizer, floats=floats, steps=steps)
    kernels.add(kernel)


def _transform_filters(kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [group, panel, matrix, channel, width]."""
    return _transform_panels(kernels, _pack_filters(kernels, w, groups, tiling, width), tiling)


def _quantize_filters(
    kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int, product: Integers
) -> tuple[Tensor, Quantizer]:
    """The same in words. A few panels are transformed at a time, so that all of them are never in float32."""
    packed = _pack_filters(kernels, w, groups, tiling, width)
    (_, panels, depth, *_), matrices = packed.shape, len(tiling.distinct_filters)
    quantizer, factors = Quantizer.of(product, w, groups, 1, depth)
    u = new_panels(product, (groups, panels, matrices, depth, width))
    at_once = max(1, FLOATS_AT_ONCE // (groups * matrices * depth * width))
    for first in range(0, panels, at_once):
        source, out = (each.slice(1, first, min(at_once, panels - first)) for each in (packed, u))
        floats = _transform_panels(kernels, source, tiling)
        each = factors and factors.split(0, groups, 1, 1).broadcast(floats.shape[:-1])
        kernels.add(QuantizeColumns(floats, each, out, product))
    return u, quantizer


def _pack_filters(kernels: KernelList, w: Tensor, groups: int, tiling: Tiling, width: int) -> Tensor:
    """[filters, channels, *kernel] to [group, panel, channel, tap, width]."""
    if tiling.phases != (1, 1):
        w = _by_phase(kernels, w, tiling)
    grouped = w.split(0, groups, w.shape[0] // groups).transpose(0, 2, 3, 4, 1)
    return coalesce([pack(kernels, grouped, 1, width)], 3, 5)[0]


def _transform_panels(kernels: KernelList, packed: Tensor, tiling: Tiling) -> Tensor:
    """G g Gᵀ, which is itself a GEMM."""
    (groups, panels, channels, taps, width), rows = packed.shape, tiling.distinct_filters
    u = Tensor.new((groups, panels, len(rows), channels, width))
    transform = Tensor.of(rows).broadcast((groups, panels, channels, len(rows), taps))
    matmul(kernels, Elementwise(u.transpose(0, 1, 3, 2, 4)), transform, packed, batch=3)
    return u


def _by_phase(kernels: KernelList, w: Tensor, tiling: Tiling) -> Tensor:
    """Each phase's taps as channels of their own. A phase with fewer taps ends in zeros."""
    padded, phased = _room_for_phases(w, tiling)
    copy(kernels, w, fill_border(kernels, padded, (0,) * 4, w.shape, 0.0))
    return coalesce([dense(kernels, phased)], 1, 4)[0]


def _room_for_phases(w: Tensor, tiling: Tiling) -> tuple[Tensor, Tensor]:
    """New weights whose phases are all as long, and the same as [filter, *phase, channel, *taps]."""
    (down, across), taps = tiling.phases, (tiling.down.taps, tiling.across.taps)
    padded = Tensor.new((*w.shape[:2], taps[0] * down, taps[1] * across), w.order)
    if tiling.consecutive:
        return padded, padded.split(3, across, taps[1]).split(2, down, taps[0]).transpose(0, 2, 4, 1, 3, 5)
    return padded, padded.split(3, taps[1], across).split(2, taps[0], down).transpose(0, 3, 5, 1, 2, 4)


def weight_gradient(
    kernels: KernelList, tiling: Tiling, out: Tensor, x: Tensor, dy: Tensor, before: Shape
) -> None:
    """The transpose of `convolve` in its weights: tiles are summed over, and filters transformed back."""
    sides, shape = [], (dy.shape[0], *dy.shape[2:])
    for patches in Patches.of(kernels, x, tiling, shape, before), Patches.of(kernels, dy, tiling, shape):
        depth = prod(patches.phases) * patches.x.shape[1]
        sides.append(_by_point(Tensor.new, patches.tiles, tiling.points, depth))
        kernels.add(InputTransform(patches, sides[-1]))
    du = Tensor.new((tiling.points, sides[0].shape[2], dy.shape[1]))
    matmul(kernels, Elementwise(du), sides[0].transpose(1, 2, 0), sides[1].transpose(1, 0, 2), batch=1)
    whole = tiling.phases == (1, 1)
    padded, dw = (out, out.split(1, 1, 1, x.shape[1])) if whole else _room_for_phases(out, tiling)
    back = Tensor.of(tiling.filter_transform).transpose(1, 0).split(0, *dw.shape[4:])
    du = du.transpose(1, 0, 2).split(0, *dw.shape[1:4])
    epilogue = Elementwise(dw).transpose(*range(1, 6), 0)
    matmul(kernels, epilogue, back.broadcast(dw.shape[1:4] + back.shape), du, batch=3)
    if not whole:
        copy(kernels, padded.restrided(out.shape, padded.strides), out)
