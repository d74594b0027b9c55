"""Decomposition: primitives that have no kernel of their own, in terms of those that do."""

from collections import Counter
from math import prod

import numpy as np

from netc.backends.tvm.passes.static_bounds import is_static
from netc.graph import Value, Window, ops
from netc.graph.rewrites import channel_window_sum
from netc.graph.trace import is_traced


def decompose(value: Value, _: Counter[Value]) -> Value | None:
    """A mean, a softmax, an LRN, an average pooling or an argmax as reductions and elementwise work.

    For example, softmax(x) becomes e / sum(e), where e = exp(x - max(x)). Average pooling becomes a depthwise
    convolution with ones, divided by each window's count of cells.
    """
    if value.op in ops.ELEMENTWISE or not is_static(value):
        return None
    match value:
        case Value(ops.reduce_mean, (x,), {"axes": axes}):
            return ops.reduce_sum(x, axes=axes) / prod(x.shape[axis] for axis in axes)
        case Value(ops.softmax, (x,), {"axis": axis}):
            powers = ops.exp(x - ops.reduce_max(x, axes=(axis,)))
            return powers / ops.reduce_sum(powers, axes=(axis,))
        case Value(ops.lrn, (x,), {"size": size, "alpha": alpha, "beta": beta, "bias": bias}):
            return x * ops.power(channel_window_sum(x * x, size) * (alpha / size) + bias, exponent=-beta)
        case Value(ops.average_pool, (x,), {"window": window}):
            if window == Window.of(x.shape[2:], window.stride):
                return ops.reduce_mean(x, axes=tuple(range(2, x.rank)))
            ones = ops.as_value(np.ones((x.shape[1], 1, *window.kernel)))
            whole_map = ops.broadcast(ops.as_value(1), shape=(1, 1, *x.shape[2:]))
            counts = ops.conv(whole_map, ops.as_value(ones.array[:1]), window=window)
            return ops.conv(x, ones, window=window, groups=x.shape[1]) * (1 / counts)
        case Value(ops.max_pool, (x,), {"window": window}) if is_traced(window.kernel):
            if window == Window.of(x.shape[2:], window.stride):
                return ops.reduce_max(x, axes=tuple(range(2, x.rank)))
        case Value(ops.top_k, (x,), {"axis": axis, "k": 1}):
            places = ops.iota(length=x.shape[axis]).reshape(*ops.with_size((1,) * x.rank, axis, -1))
            best = ops.equal(x, ops.reduce_max(x, axes=(axis,)))
            return ops.abs(ops.reduce_max(ops.where(best, -places, 1 - x.shape[axis]), axes=(axis,)))
    return None


def separate_max_pool(value: Value, _: Counter[Value]) -> Value | None:
    """Separable max pooling: a 13×13 window of stride 1 becomes 1×13 and then 13×1.

    That reads 26 cells for each output in place of 169.
    """
    match value:
        case Value(ops.max_pool, (x,), {"window": Window((height, width), (1, 1), before, after, (1, 1))}):
            if min(height, width) > 3:
                rows = ops.max_pool(x, window=Window.of((1, width), 1, (0, before[1]), (0, after[1])))
                return ops.max_pool(rows, window=Window.of((height, 1), 1, (before[0], 0), (after[0], 0)))
    return None
