"""Convolution and its gradient by the weights: which kernel runs each, by a model of its cost."""

from collections import Counter
from dataclasses import replace
from itertools import product
from math import gcd, prod

import numpy as np

from netc.backends.tvm.cpu import loops, winograd
from netc.backends.tvm.cpu.gemm import Border, PairedProduct, Product, matmul, panels_for
from netc.backends.tvm.cpu.pairing import Balanced, balance
from netc.backends.tvm.cpu.plans import Direct, Problem, choose, tiling_for_gradient
from netc.backends.tvm.cpu.stencil import slide
from netc.backends.tvm.cpu.tile import best_tile
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.moves import with_channels_last
from netc.backends.tvm.schedule import Schedule, filled
from netc.backends.tvm.tensor import Tensor, coalesce
from netc.backends.tvm.windows import (
    by_group,
    depthwise_weight_gradient,
    is_depthwise,
    margins,
    padded_windows,
)
from netc.graph import Shape, Value, Window, ops


def merge_narrow_groups(lanes: int, value: Value, _: Counter[Value]) -> Value | None:
    """Groups with fewer filters than a vector holds go together, with zeros between their weights."""
    if value.op is not ops.conv or value.inputs[1].op is not ops.constant:
        return None
    (x, w), groups = value.inputs, value.attrs.get("groups", 1)
    (filters, channels, *kernel), each = w.shape, w.shape[0] // groups
    together = gcd(groups, lanes // each) if lanes >= each else 1
    if together == 1 or each == 1 or prod(kernel) == 1 or channels > each:
        return None
    blocks = w.array.reshape(-1, together, each, 1, w.size // filters) * np.eye(together)[:, None, :, None]
    merged = ops.as_value(blocks.reshape(filters, together * channels, *kernel))
    return ops.conv(x, merged, window=value.attrs["window"], groups=groups // together)


def conv(
    schedule: Schedule,
    formula: Formula,
    x: Tensor,
    w: Tensor,
    *,
    window: Window,
    groups: int = 1,
    pool: int = 1,
) -> None:
    if is_depthwise(w, groups):
        slide(schedule, formula, x, w.transpose(0, *range(2, w.rank)), window)
        return
    (filters, channels, *kernel), positions = w.shape, tuple(n * pool for n in formula.shape[2:])
    shape, constant = (x.shape[0], *positions), w.storage.constant
    problem = Problem(schedule.machine, shape, window, channels, filters // groups, groups, pool, constant)
    # Rows are levelled where they are gathered: in Winograd's transform, or from pixels inside the map.
    pairable = constant and groups == 1 and (prod(kernel) > 1 or not _is_bordered(x, window, positions))
    plan = choose(replace(problem, pairing=pairable))
    balanced = schedule.prepare(balance, w) if plan.tile.paired else None
    if balanced:
        scales = balanced.filters.split(0, filters, *[1] * len(kernel))
        w, formula = balanced.w, formula.after_scaling(scales)
    elif plan.tile.paired:
        plan = choose(problem)
    if isinstance(plan, Direct):
        _direct(schedule, formula, x, w, window, groups, pool, balanced)
    else:
        winograd.convolve(schedule, plan, formula, x, w, balanced)


def _is_bordered(x: Tensor, window: Window, positions: Shape) -> bool:
    return any(map(any, margins(x, window, positions)))


def _direct(
    schedule: Schedule,
    formula: Formula,
    x: Tensor,
    w: Tensor,
    window: Window,
    groups: int,
    pool: int,
    balanced: Balanced | None,
) -> None:
    """A product whose rows are the output's pixels, and whose depth is the taps and the channels."""
    filters, channels, *kernel = w.shape
    spatial, positions = len(kernel), tuple(n * pool for n in formula.shape[2:])
    bordered = _is_bordered(x, window, positions)
    # Testing for the border on each tap pays only where many channels follow.
    if channels < 16 or pool > 1:
        a, bordered = by_group(padded_windows(schedule, x, window, positions), groups), False
    else:
        x = with_channels_last(schedule, x)
        a = by_group(x.windows(window, positions), groups)
    cells = tuple(a.at(0, 0, *cell) - a.offset for cell in product(range(pool), repeat=spatial))
    for axis in range(2, 2 + spatial):
        a = a.slice(axis, 0, a.shape[axis] // pool, pool)
    b = w.split(0, groups, filters // groups).transpose(0, *range(3, w.rank + 1), 2, 1)
    if not x.is_dense_along(1):
        # With a row's taps innermost, a tile meets the same cells again, and LLVM keeps those in registers.
        # Where those are few it would spill sums for that, so there these taps go outermost.
        few = schedule.machine.registers <= 16
        order = (*range(spatial)[::-1], spatial) if few else (spatial, *range(spatial))
        a = a.transpose(*range(2 + spatial), *(2 + spatial + axis for axis in order))
        b = b.transpose(0, *(1 + axis for axis in order), b.rank - 1)
    formula = formula.view(lambda tensor: by_group(tensor, groups))
    sizes = x.shape[0] * prod(positions), prod(w.shape[1:]), b.shape[-1]
    if sizes[1] < 64 and max(kernel, default=1) > 1:  # Too shallow to pay for tiles that span rows.
        sizes = positions[-1] * pool ** (spatial - 1), *sizes[1:]
    # Near a border each row has an address of its own, and those have to stay in registers too.
    tile = best_tile(
        schedule.machine, *sizes, multiple=len(cells), most=8 if bordered else 14, pairing=bool(balanced)
    )
    b = panels_for(schedule, b, 1, tile.vectors)
    if bordered:
        borders = tuple(map(Border, window.stride, window.dilation, window.before, x.shape[2:]))
        schedule.add(Product(a, b, formula, 1, tile, cells, borders, filled(channels)))
        return
    a, *tensors = coalesce([a, *formula.tensors], 1, 2 + spatial)
    rows = tensors[0].rank - 2
    depth_a, depth_b = coalesce([a.select(*[0] * (1 + rows)), b.select(0, 0)], 0, spatial + 1)
    a = a.restrided(a.shape[: 1 + rows] + depth_a.shape, a.strides[: 1 + rows] + depth_a.strides)
    b = b.restrided(b.shape[:2] + depth_b.shape, b.strides[:2] + depth_b.strides)
    plain = Product(a, b, formula.on(tensors), 1, tile, cells)
    schedule.add(PairedProduct.of(schedule, plain, balanced) if balanced else plain)


def conv_weight_gradient(
    schedule: Schedule, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    machine, (filters, channels, *kernel), positions = schedule.machine, out.shape, dy.shape[2:]
    problem = Problem(machine, (dy.shape[0], *positions), window, channels, filters)
    if groups == 1 and (tiling := tiling_for_gradient(problem)):
        winograd.weight_gradient(schedule, tiling, out, x, dy, window.before)
        return
    dy = with_channels_last(schedule, dy)
    if is_depthwise(out, groups):
        depthwise_weight_gradient(schedule, out, x, dy, window)
        return
    cells = padded_windows(schedule, x, window, positions)
    spatial = range(2, 2 + len(kernel))
    taps = range(spatial.stop, cells.rank)
    # [group, *taps, channel, batch, *positions] times [group, batch, *positions, filter].
    a = by_group(cells, groups).transpose(0, *taps, cells.rank, 1, *spatial)
    b = by_group(dy, groups)
    dw = out.split(0, groups, filters // groups).transpose(0, *range(3, out.rank + 1), 2, 1)
    if dy.size <= machine.cache or out.size > dy.size // dy.shape[0]:
        matmul(schedule, Formula(dw), a, b, batch=1)
        return
    # Each item of the batch gives its own sum, within the cache and on any thread.
    partial = Tensor.new((dy.shape[0], *dw.shape))
    a = a.transpose(dw.rank - 1, *range(dw.rank - 1), *range(dw.rank, a.rank))
    matmul(schedule, Formula(partial), a, b.transpose(1, 0, *range(2, b.rank)), batch=2)
    loops.reduce(schedule, ops.add, Formula.copy(partial, dw.broadcast(partial.shape)))
