"""Convolution and its gradient by the weights: which kernel runs each, by a model of its cost."""

from collections import Counter
from dataclasses import replace
from itertools import product
from math import gcd, prod

import numpy as np

from netc.backends.tvm.cpu import loops, packed_gradient
from netc.backends.tvm.cpu.cost_model import Direct, Problem, best_microkernel
from netc.backends.tvm.cpu.depthwise_gradient import depthwise_weight_gradient
from netc.backends.tvm.cpu.fast_inner_product import Equilibrated, equilibrate
from netc.backends.tvm.cpu.gemm import FastInnerProductGemm, Gemm, borders_of, pack, panels_for
from netc.backends.tvm.cpu.integer import gemm as integer_gemm
from netc.backends.tvm.cpu.integer.gradient import GradientGemm
from netc.backends.tvm.cpu.microkernel import MAX_BORDERED_ROWS, MAX_ROWS
from netc.backends.tvm.cpu.narrow_gemm import add_narrow_gemm, terms_for
from netc.backends.tvm.cpu.pooling import slide
from netc.backends.tvm.cpu.products import FLOATS, PAIRED, Integers, products_for
from netc.backends.tvm.cpu.winograd import kernel as winograd
from netc.backends.tvm.cpu.winograd.gradient import weight_gradient
from netc.backends.tvm.cpu.winograd.plan import choose, tiling_for_gradient
from netc.backends.tvm.ir.elementwise import Elementwise
from netc.backends.tvm.ir.kernel_list import KernelList
from netc.backends.tvm.ir.tensor import Tensor, coalesce, padding_row
from netc.backends.tvm.lowering.conv_views import (
    by_group,
    is_depthwise,
    padded_windows,
)
from netc.backends.tvm.lowering.copies import with_channels_last
from netc.backends.tvm.passes.static_bounds import is_static
from netc.backends.tvm.target import Machine
from netc.graph import Shape, Value, Window, ops
from netc.graph.integers import ceil_div
from netc.graph.ops.selection import LONGEST_INDEXED_AXIS
from netc.graph.trace import nominal, pinned

# All are estimated.
MIN_BORDERED_CHANNELS = 16  # Testing for the border on each tap pays only where many channels follow.
MIN_SPANNING_DEPTH = 64  # A shallower GEMM does not pay for register tiles that span rows of the map.
MIN_PACKING_ROWS = 64  # So many pixels pay for packing weights that change, which could be read in place.


def merge_narrow_groups(lanes: int, value: Value, _: Counter[Value]) -> Value | None:
    """Groups with fewer filters than a vector holds are merged, with block-diagonal weights.

    With 16 lanes, 32 groups of 4 channels and 4 filters become 8 groups of 16 and 16.
    """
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


def phases_as_filters(lanes: int, value: Value, _: Counter[Value]) -> Value | None:
    """A transposed convolution with fewer filters than a vector holds, as a plain one and a pixel shuffle.

    Enlarging one channel by 16 with 32×32 taps becomes 256 filters of 2×2, and not 256 convolutions.
    """
    if value.op is not ops.conv_transpose or value.shape[1] >= lanes or not is_static(value):
        return None
    (dy, w), window, rank = value.inputs, value.attrs["window"], value.rank - 2
    if value.attrs.get("groups", 1) > 1 or rank != 2 or prod(window.stride) == 1 or max(window.dilation) > 1:
        return None
    (channels, filters, *kernel), (down, across) = w.shape, window.stride
    taps = ceil_div(kernel[0], down), ceil_div(kernel[1], across)
    w = ops.padded(w, (0, 0), (taps[0] * down - kernel[0], taps[1] * across - kernel[1]))
    w = w.reshape(channels, filters, taps[0], down, taps[1], across).transpose(1, 3, 5, 0, 2, 4)
    w = ops.take(w.reshape(-1, channels, prod(taps)), ops.as_value(np.arange(prod(taps))[::-1]), axis=2)
    # One more position covers the `extra` cells, which are fewer than a stride.
    y = ops.conv(dy, w.reshape(-1, channels, *taps), window=Window.of(taps, 1, [n - 1 for n in taps], taps))
    batch, (rows, columns) = y.shape[0], y.shape[2:]
    y = y.reshape(batch, filters, down, across, rows, columns).transpose(0, 1, 4, 2, 5, 3)
    y = y.reshape(batch, filters, rows * down, columns * across)
    for axis, start in enumerate(window.before, 2):
        y = ops.slice(y, axis=axis, start=start, length=value.shape[axis])
    return y


def conv(
    kernels: KernelList,
    epilogue: Elementwise,
    x: Tensor,
    w: Tensor,
    *,
    window: Window,
    groups: int = 1,
    pool: int = 1,
) -> None:
    epilogue, x, w, window = epilogue.pinned(1), x.pinned(1), w.pinned(*range(w.rank)), pinned(window)
    if is_depthwise(w, groups):
        slide(kernels, epilogue, x, w.transpose(0, *range(2, w.rank)), window)
        return
    (filters, channels, *kernel), positions = w.shape, tuple(n * pool for n in epilogue.shape[2:])
    machine = _machine_for(kernels, (x.shape[0], *positions))
    shape, constant = nominal((x.shape[0], *positions)), w.storage.constant
    sizes = shape, window, channels, filters // groups, groups, pool
    problem = Problem(machine, *sizes, constant, kernels.conv_weights, products_for(machine, kernels.bits))
    # Rows are normalized where they are gathered: in Winograd's transform, or from pixels inside the map.
    pairable = machine.has_fadd_ports and constant and groups == 1
    pairable = pairable and (prod(kernel) > 1 or not borders_of(x, window, positions))
    plan = choose(replace(problem, products=(*problem.products, PAIRED)) if pairable else problem)
    equilibrated = kernels.precompute(equilibrate, w) if plan.product == PAIRED else None
    if equilibrated:
        scales = equilibrated.filters.split(0, filters, *[1] * len(kernel))
        w, epilogue = equilibrated.w, epilogue.after_scaling(scales)
    elif plan.product == PAIRED:
        plan = choose(problem)
    if not isinstance(plan, Direct):
        winograd.convolve(kernels, plan, epilogue, x, w, equilibrated)
    elif isinstance(plan.product, Integers):
        integer_gemm.convolve(kernels, plan.microkernel, epilogue, x, w, window, groups)
    else:
        _direct(kernels, epilogue, x, w, window, groups, pool, equilibrated)


def _machine_for(kernels: KernelList, shape: Shape) -> Machine:
    """Winograd's tables hold positions as floats, so it cannot take axes that are too long for those."""
    fits = all(n <= LONGEST_INDEXED_AXIS for n in shape)
    return kernels.machine if fits else replace(kernels.machine, winograd=False)


def _direct(
    kernels: KernelList,
    epilogue: Elementwise,
    x: Tensor,
    w: Tensor,
    window: Window,
    groups: int,
    pool: int,
    equilibrated: Equilibrated | None,
) -> None:
    """Direct convolution as an implicit GEMM: rows are the output's pixels, and depth is taps and channels.

    A 3×3 layer from 32 to 64 channels on a 26×26 map is [676, 288] times [288, 64]. The left side is only a
    view of the map, so no im2col buffer is filled.
    """
    filters, channels, *kernel = w.shape
    spatial, positions = len(kernel), tuple(n * pool for n in epilogue.shape[2:])
    borders = borders_of(x, window, positions)
    if channels < MIN_BORDERED_CHANNELS or pool > 1:
        a, borders = by_group(padded_windows(kernels, x, window, positions), groups), ()
    else:
        x = with_channels_last(kernels, x)
        a = by_group(x.windows(window, positions), groups)
    pool_offsets = tuple(
        replace(a, offset=0).at(0, 0, *cell) for cell in product(range(pool), repeat=spatial)
    )
    for axis in range(2, 2 + spatial):
        a = a.slice(axis, 0, a.shape[axis] // pool, pool)
    b = w.split(0, groups, filters // groups).transpose(0, *range(3, w.rank + 1), 2, 1)
    if not x.is_dense_along(1):
        # With a row's taps innermost, a tile meets the same cells again, and LLVM keeps those in registers.
        # Where those are few it would spill accumulators, so there these taps go outermost.
        few = kernels.machine.registers <= 16
        order = (*range(spatial)[::-1], spatial) if few else (spatial, *range(spatial))
        a = a.transpose(*range(2 + spatial), *(2 + spatial + axis for axis in order))
        b = b.transpose(0, *(1 + axis for axis in order), b.rank - 1)
    epilogue = epilogue.view(lambda tensor: by_group(tensor, groups))
    is_plain = prod(kernel) == pool == 1 and x.is_dense_along(1) and not (borders or equilibrated)
    if is_plain and w.storage.constant and (terms := terms_for(kernels.machine.lanes, *b.shape[-2:])) > 1:
        a, b = a.transpose(*range(2 + spatial), a.rank - 1), b.transpose(0, b.rank - 2, b.rank - 1)
        a, *tensors = coalesce([a, *epilogue.tensors], 1, 2 + spatial)
        add_narrow_gemm(kernels, epilogue.on(tensors), a, b, terms)
        return
    sizes = x.shape[0] * prod(positions), prod(w.shape[1:]), b.shape[-1]
    if sizes[1] < MIN_SPANNING_DEPTH and max(kernel, default=1) > 1:
        sizes = positions[-1] * pool ** (spatial - 1), *sizes[1:]
    microkernel = best_microkernel(
        kernels.machine,
        *nominal(sizes),
        multiple=len(pool_offsets),
        max_rows=MAX_BORDERED_ROWS if borders else MAX_ROWS,
        product=PAIRED if equilibrated else FLOATS,
    )
    if nominal(sizes[0]) >= MIN_PACKING_ROWS:
        b = kernels.precompute(pack, b, 1, microkernel.vectors * kernels.machine.lanes)
    else:
        b = panels_for(kernels, b, 1, microkernel.vectors)
    if borders:
        zeros = padding_row(channels)
        kernels.add(Gemm.of(kernels.machine, a, b, epilogue, 1, microkernel, pool_offsets, borders, zeros))
        return
    a, *tensors = coalesce([a, *epilogue.tensors], 1, 2 + spatial)
    rows = tensors[0].rank - 2
    depth_a, depth_b = coalesce([a.select(*[0] * (1 + rows)), b.select(0, 0)], 0, spatial + 1)
    a = a.restrided(a.shape[: 1 + rows] + depth_a.shape, a.strides[: 1 + rows] + depth_a.strides)
    b = b.restrided(b.shape[:2] + depth_b.shape, b.strides[:2] + depth_b.strides)
    plain = Gemm.of(kernels.machine, a, b, epilogue.on(tensors), 1, microkernel, pool_offsets)
    kernels.add(FastInnerProductGemm.pairing(kernels, plain, equilibrated) if equilibrated else plain)


def conv_weight_gradient(
    kernels: KernelList, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    """The gradient by the weights: Winograd's, or a GEMM whose depth is the batch and the output's pixels."""
    out, x, dy, window = out.pinned(*range(out.rank)), x.pinned(1), dy.pinned(1), pinned(window)
    (filters, channels, *kernel), positions = out.shape, dy.shape[2:]
    machine = _machine_for(kernels, (dy.shape[0], *positions))
    problem = Problem(
        machine,
        nominal((dy.shape[0], *positions)),
        window,
        channels,
        filters,
        products=products_for(machine, kernels.bits),
    )
    if groups == 1 and (tiling := tiling_for_gradient(problem)):
        weight_gradient(kernels, tiling, out, x, dy, window.before)
        return
    dy = with_channels_last(kernels, dy)
    if is_depthwise(out, groups):
        depthwise_weight_gradient(kernels, out, x, dy, window)
        return
    windows = padded_windows(kernels, x, window, positions)
    spatial = range(2, 2 + len(kernel))
    taps = range(spatial.stop, windows.rank)
    # [group, *taps, channel, batch, *positions] times [group, batch, *positions, filter].
    a = by_group(windows, groups).transpose(0, *taps, windows.rank, 1, *spatial)
    b = by_group(dy, groups)
    dw = out.split(0, groups, filters // groups).transpose(0, *range(3, out.rank + 1), 2, 1)
    # Each item of a large batch gives its own sum, within the cache and on any thread.
    if by_item := nominal(dy.size) > machine.cache and out.size <= nominal(prod(dy.shape[1:])):
        a = a.transpose(dw.rank - 1, *range(dw.rank - 1), *range(dw.rank, a.rank))
        b = b.transpose(1, 0, *range(2, b.rank))
    gemm = GradientGemm(kernels, a, b, batch=1 + by_item)
    if not gemm.rounds and groups == 1 and packed_gradient.pays(windows, dy):
        packed_gradient.weight_gradient(kernels, dw.select(0), windows, dy)
    elif by_item:
        gemm.multiply(a, partial := Tensor.new((dy.shape[0], *dw.shape)))
        loops.reduce(kernels, ops.add, Elementwise.copy(partial, dw.broadcast(partial.shape)))
    else:
        gemm.multiply(a, dw)
