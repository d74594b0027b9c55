"""Convolution and its gradient by the weights: which kernel runs each, by a model of its cost."""

from dataclasses import dataclass
from itertools import product
from math import prod

from netc.backends.tvm.cpu import loops, winograd
from netc.backends.tvm.cpu.gemm import Border, PairedProduct, Product, matmul, panels_for
from netc.backends.tvm.cpu.pairing import Balanced, balance
from netc.backends.tvm.cpu.stencil import slide
from netc.backends.tvm.cpu.tile import Tile, best_tile
from netc.backends.tvm.formula import Formula
from netc.backends.tvm.machine import Machine
from netc.backends.tvm.moves import with_channels_last
from netc.backends.tvm.schedule import Schedule, filled
from netc.backends.tvm.tensor import Tensor, coalesce
from netc.backends.tvm.windows import by_group, depthwise_weight_gradient, margins, padded_windows
from netc.graph import Window, ops

FEW_GROUPS = 4  # Up to so many groups may each be a convolution of its own.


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
    filters, channels, *_ = w.shape
    if filters == groups and channels == 1 and groups > 1:
        slide(schedule, formula, x, w.transpose(0, *range(2, w.rank)), window)
        return
    plan = _plan(
        schedule.machine, formula, w, window, groups, pool, pairing=w.storage.constant and groups == 1
    )
    balanced = schedule.prepare(balance, w) if plan.tile.paired else None
    if balanced:
        w, formula = (
            balanced.w,
            formula.after_scaling(balanced.filters.split(0, filters, *[1] * (w.rank - 2))),
        )
    elif plan.tile.paired:
        plan = _plan(schedule.machine, formula, w, window, groups, pool, pairing=False)
    if isinstance(plan, Direct):
        _direct(schedule, formula, x, w, window, groups, pool, balanced)
        return
    for group in range(groups):
        part = formula.view(lambda t, group=group: _group(t, 1, group, groups))  # type: ignore[misc]
        xs, ws = _group(x, 1, group, groups), _group(w, 0, group, groups)
        winograd.convolve(schedule, plan, part, xs, ws, window.before, pool, balanced)


@dataclass(frozen=True)
class Direct:
    tile: Tile


def _plan(
    machine: Machine, formula: Formula, w: Tensor, window: Window, groups: int, pool: int, pairing: bool
) -> Direct | winograd.Plan:
    (filters, channels, *kernel), constant = w.shape, w.storage.constant
    shape = (formula.shape[0], *(n * pool for n in formula.shape[2:]))
    sizes = prod(shape), prod(w.shape[1:]), filters // groups
    pointwise = prod(kernel) == pool == 1 and not any(window.before + window.after)
    tile = best_tile(machine, *sizes, pairing=pairing and pointwise)
    direct = winograd.streaming(machine, tile.cycles(machine, *sizes), w.size // groups)
    tilings = winograd.tilings(shape, window, pool) if groups <= FEW_GROUPS else ()
    ways = product(tilings, (n for n in range(1, machine.threads + 1) if machine.threads % n == 0))
    plans = (
        winograd.Plan(machine, tiling, channels, filters // groups, parts, pairing) for tiling, parts in ways
    )
    plan = min(plans, key=lambda plan: plan.cycles(constant), default=None)
    return plan if plan and plan.cycles(constant) <= direct * 0.9 else Direct(tile)


def _group(tensor: Tensor, axis: int, group: int, groups: int) -> Tensor:
    length = tensor.shape[axis] // groups
    return tensor.slice(axis, group * length, length)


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
    bordered = any(map(any, margins(x, window, positions)))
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
    if not x.is_dense_along(1):  # Then the taps are dense, and make the better innermost loop.
        a = a.transpose(*range(2 + spatial), a.rank - 1, *range(2 + spatial, a.rank - 1))
        b = b.transpose(0, b.rank - 2, *range(1, b.rank - 2), b.rank - 1)
    formula = formula.view(lambda tensor: by_group(tensor, groups))
    sizes = x.shape[0] * prod(positions), prod(w.shape[1:]), b.shape[-1]
    if sizes[1] < 64 and max(kernel, default=1) > 1:  # Too shallow to pay for tiles that span rows.
        sizes = positions[-1] * pool ** (spatial - 1), *sizes[1:]
    # Near a border each row has an address of its own, and those have to stay in registers too.
    tile = best_tile(
        schedule.machine, *sizes, multiple=len(cells), most=8 if bordered else 14, pairing=bool(balanced)
    )
    b = panels_for(schedule, b, 1, tile)
    if bordered:
        borders = tuple(map(Border, window.stride, window.dilation, window.before, x.shape[2:]))
        schedule.add(Product(a, b, formula, 1, tile, cells, borders, filled(channels)))
        return
    a, *tensors = coalesce([a, *formula.tensors], 1, 2 + spatial)
    rows = tensors[0].rank - 2
    depth_a, depth_b = coalesce([a.select(*[0] * (1 + rows)), b.select(0, 0)], 0, spatial + 1)
    a = a.restrided(a.shape[: 1 + rows] + depth_a.shape, a.strides[: 1 + rows] + depth_a.strides)
    b = b.restrided(b.shape[:2] + depth_b.shape, b.strides[:2] + depth_b.strides)
    kernel_ = Product(a, b, formula.on(tensors), 1, tile, cells)
    schedule.add(PairedProduct.of(schedule, kernel_, balanced) if balanced else kernel_)


def conv_weight_gradient(
    schedule: Schedule, out: Tensor, x: Tensor, dy: Tensor, *, window: Window, groups: int = 1
) -> None:
    machine, (filters, channels, *kernel) = schedule.machine, out.shape
    positions, shape = dy.shape[2:], (dy.shape[0], *dy.shape[2:])
    sizes = channels * prod(kernel), prod(shape), filters // groups

    def cycles(tiling: winograd.Tiling) -> float:
        sizes = channels, tiling.tiles, filters
        products = tiling.points * best_tile(machine, *sizes).cycles(machine, *sizes)
        back = winograd.refreshing(machine, tiling.points * channels * filters)
        return products + back + 1.5 * tiling.tiles * tiling.transform_cycles(machine, channels, filters)

    tilings = (tiling for tiling in winograd.tilings(shape, window) if tiling.phases == (1, 1))
    tiling = min(tilings, key=cycles, default=None) if groups == 1 else None
    if tiling and cycles(tiling) < best_tile(machine, *sizes).cycles(machine, *sizes) * 0.9:
        winograd.weight_gradient(schedule, tiling, out, x, dy, window.before)
        return
    dy = with_channels_last(schedule, dy)
    if filters == groups and channels == 1:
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
