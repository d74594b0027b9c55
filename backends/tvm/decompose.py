"""Rewrites for TVM alone: they spell some primitives in others, and reorder work so that it fuses."""

from collections import Counter
from collections.abc import Hashable
from functools import reduce
from math import prod

import numpy as np

from netc.backends.tvm.thinning import average_early, slice_early, stride_as_slice
from netc.graph import Graph, Value, Window, ops, rewrite
from netc.graph.dim import symbols
from netc.graph.simplify import fold_scale_into_weights

MOST_FOLDED = 1 << 18


def decompose(graph: Graph) -> Graph:
    graph = rewrite(graph, fold_small_scales, average_early, stride_as_slice)
    graph = merge_repeats(rewrite(graph, spell_out, drop_broadcasts))
    graph = rewrite(graph, slice_early, stride_as_slice)
    return merge_repeats(rewrite(graph, factor_sums, pool_early, separate_max_pool, pad_in_window))


def fold_small_scales(value: Value, uses: Counter[Value]) -> Value | None:
    """Beside a large layer one more multiplication costs nothing, and a copy of its weights does."""
    large = any(w.op is ops.constant and w.size > MOST_FOLDED for y in value.inputs for w in y.inputs)
    return None if large else fold_scale_into_weights(value, uses)


def merge_repeats(graph: Graph) -> Graph:
    """Compute once what the graph says twice, as batch norm and its gradient do."""
    first: dict[Hashable, Value] = {}

    def repeated(value: Value, _: Counter[Value]) -> Value | None:
        if not value.inputs or value.op is ops.host or not is_static(value):
            return None
        inputs = frozenset(value.inputs) if value.op in (ops.add, ops.mul) else value.inputs
        earlier = first.setdefault((value.op, inputs, *value.attrs.items()), value)
        return None if earlier is value else earlier

    return rewrite(graph, repeated)


def is_static(value: Value) -> bool:
    return not symbols((value.shape, *value.attrs.values(), *(x.shape for x in value.inputs)))


def spell_out(value: Value, _: Counter[Value]) -> Value | None:
    if not is_static(value):
        return None
    match value:
        case Value(ops.reduce_mean, (x,), {"axes": axes}):
            return ops.reduce_sum(x, axes=axes) / prod(x.shape[axis] for axis in axes)
        case Value(ops.softmax, (x,), {"axis": axis}):
            powers = ops.exp(x - ops.reduce_max(x, axes=(axis,)))
            return powers / ops.reduce_sum(powers, axes=(axis,))
        case Value(ops.lrn, (x,), {"size": size, "alpha": alpha, "beta": beta, "bias": bias}):
            margin = ops.with_size((0,) * x.rank, 1, size // 2)
            squares = ops.pad(x * x, before=margin, after=margin)
            first, *rest = (ops.slice(squares, axis=1, start=i, length=x.shape[1]) for i in range(size))
            return x * ops.power(sum(rest, first) * (alpha / size) + bias, exponent=-beta)
        case Value(ops.average_pool, (x,), {"window": window}):
            if window == Window.of(x.shape[2:], window.stride):
                return ops.reduce_mean(x, axes=tuple(range(2, x.rank)))
            ones = ops.as_value(np.ones((x.shape[1], 1, *window.kernel)))
            whole_map, one_filter = ops.as_value(np.ones((1, 1, *x.shape[2:]))), ops.as_value(ones.array[:1])
            counts = ops.conv(whole_map, one_filter, window=window)
            return ops.conv(x, ones, window=window, groups=x.shape[1]) * (1 / counts)
        case Value(ops.top_k, (x,), {"axis": axis, "k": 1}):
            places = ops.iota(length=x.shape[axis]).reshape(*ops.with_size((1,) * x.rank, axis, -1))
            best = ops.equal(x, ops.reduce_max(x, axes=(axis,)))
            return ops.abs(ops.reduce_max(ops.where(best, -places, 1 - x.shape[axis]), axes=(axis,)))
    return None


def drop_broadcasts(value: Value, _: Counter[Value]) -> Value | None:
    """Elementwise work broadcasts by itself, and is less work before it."""
    if value.op not in ops.ELEMENTWISE or not is_static(value):
        return None
    small = value.with_inputs(*(x.inputs[0] if x.op is ops.broadcast else x for x in value.inputs))
    if small is value:
        return None
    return small if small.shape == value.shape else ops.broadcast(small, shape=value.shape)


def factor_sums(value: Value, _: Counter[Value]) -> Value | None:
    """sum(x * k) == sum(x) * k, if k is the same all along the sum. Batch norm's four sums so become two."""
    if value.op is not ops.reduce_sum or not is_static(value):
        return None
    (x,), common = value.inputs, []

    def stripped(y: Value) -> Value:
        while y.op is ops.mul and y.shape == x.shape:
            a, k = sorted(y.inputs, key=lambda factor: factor.shape != x.shape)
            if a.shape != x.shape or ops.broadcast_shape(k.shape, value.shape) != value.shape:
                break
            y = a
            common.append(k)
        return y

    rest = stripped(x)
    if rest.op is ops.mul:
        rest = rest.with_inputs(*map(stripped, rest.inputs))
    return reduce(ops.mul, common, value.with_inputs(rest)) if common else None


def pool_early(value: Value, uses: Counter[Value]) -> Value | None:
    """A maximum commutes with a bias and a ReLU. Taken first, it joins the convolution before them."""
    match value:
        case Value(ops.max_pool, (Value(ops.relu, (x,), attrs) as y,)) if attrs.get("slope", 0) >= 0:
            if uses[y] == uses[x] == 1:
                return y.with_inputs(value.with_inputs(x))
        case Value(ops.max_pool, (Value(ops.add, (Value(ops.conv) as x, bias)) as y,)):
            if uses[y] == uses[x] == 1 and x.shape == y.shape and prod(bias.shape[2 - x.rank :]) == 1:
                return y.with_inputs(value.with_inputs(x), bias)
    return None


def separate_max_pool(value: Value, _: Counter[Value]) -> Value | None:
    """A large square is a column of rows."""
    match value:
        case Value(ops.max_pool, (x,), {"window": Window((height, width), (1, 1), before, after, (1, 1))}):
            if min(height, width) > 3:
                rows = ops.max_pool(x, window=Window.of((1, width), 1, (0, before[1]), (0, after[1])))
                return ops.max_pool(rows, window=Window.of((height, 1), 1, (before[0], 0), (after[0], 0)))
    return None


def pad_in_window(value: Value, _: Counter[Value]) -> Value | None:
    """A convolution pads without a copy."""
    match value:
        case Value(ops.conv, (Value(ops.pad, (x,), border), w), {"window": Window() as window}):
            if not any((*border["before"][:2], *border["after"][:2], border.get("fill", 0))):
                before = np.add(window.before, border["before"][2:]).tolist()
                after = np.add(window.after, border["after"][2:]).tolist()
                wider = Window.of(window.kernel, window.stride, before, after, window.dilation)
                return ops.conv(x, w, window=wider, groups=value.attrs.get("groups", 1))
    return None
