"""The gradient of each primitive.

A rule gets `dy`, the result `y`, and the primitive's own arguments. It gives a gradient for each input, in
order; None, or a list that ends early, passes nothing back. Where it can, a rule reads `y` and not `x`,
so that a back end need not keep what it would otherwise fuse away.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Any

from netc.graph import ops
from netc.graph.rewrites import channel_window_sum
from netc.graph.value import Rules, Shape, Value
from netc.graph.window import Window

Gradients = Sequence[Value | None]

GRADIENTS = gradient = Rules()


WITHOUT_GRADIENT = {
    ops.less,
    ops.equal,
    ops.floor,
    ops.host,
    ops.top_k,
    ops.nonzero,
    ops.suppress,
    ops.max_pool_indices,
}


@gradient(ops.stop_gradient, *WITHOUT_GRADIENT)
def _(*_: Value, **__: Any) -> Gradients:
    return []


@gradient(ops.with_gradient)
def _(dy: Value, *_: Value) -> Gradients:
    return None, dy


# Rounding to bytes counts as no change: the straight-through estimator.
gradient(ops.within, ops.fake_quantize)(lambda dy, y, x, **_: [dy])

# Arithmetic


def _summed_to(x: Value, dy: Value) -> Value:
    """Undo the broadcasting of `x`."""
    shape = (1,) * (dy.rank - x.rank) + x.shape
    axes = tuple(axis for axis, size in enumerate(shape) if size != dy.shape[axis])
    return (ops.reduce_sum(dy, axes=axes) if axes else dy).reshape(*x.shape)


def _routed(dy: Value, condition: Value, a: Value, b: Value) -> Gradients:
    return _summed_to(a, ops.where(condition, dy, 0)), _summed_to(b, ops.where(condition, 0, dy))


gradient(ops.add)(lambda dy, y, a, b: [_summed_to(a, dy), _summed_to(b, dy)])
gradient(ops.sub)(lambda dy, y, a, b: [_summed_to(a, dy), -_summed_to(b, dy)])
gradient(ops.mul)(lambda dy, y, a, b: [_summed_to(a, dy * b), _summed_to(b, dy * a)])
gradient(ops.div)(lambda dy, y, a, b: [_summed_to(a, dy / b), -_summed_to(b, dy * y) / b])
gradient(ops.where)(lambda dy, y, condition, a, b: [None, *_routed(dy, condition, a, b)])
# A tie goes to the first operand.
gradient(ops.maximum)(lambda dy, y, a, b: _routed(dy, a < b, b, a)[::-1])
gradient(ops.minimum)(lambda dy, y, a, b: _routed(dy, b < a, b, a)[::-1])

gradient(ops.abs)(lambda dy, y, x: [dy * ((x > 0) - (x < 0))])
gradient(ops.sqrt)(lambda dy, y, x: [dy * 0.5 / y])
gradient(ops.exp)(lambda dy, y, x: [dy * y])
gradient(ops.log)(lambda dy, y, x: [dy / x])
gradient(ops.clip)(lambda dy, y, x, low, high: [ops.where((y > low) * (y < high), dy, 0)])
gradient(ops.sigmoid)(lambda dy, y, x: [dy * y * (1 - y)])
gradient(ops.tanh)(lambda dy, y, x: [dy * (1 - y * y)])
gradient(ops.softplus)(lambda dy, y, x: [dy * ops.sigmoid(x)])


@gradient(ops.power)
def _(dy: Value, y: Value, x: Value, *, exponent: float) -> Gradients:
    if exponent == 0:
        return []
    return [dy * exponent * (x if exponent == 2 else ops.power(x, exponent=exponent - 1))]


@gradient(ops.relu)
def _(dy: Value, y: Value, x: Value, *, slope: float = 0.0) -> Gradients:
    return [ops.where((x if slope < 0 else y) > 0, dy, dy * slope if slope else 0)]


@gradient(ops.mish)
def _(dy: Value, y: Value, x: Value) -> Gradients:
    # tanh(softplus(x)) from the sigmoid, so that one exponential serves for both.
    s = ops.sigmoid(x)
    t = s * (2 - s) / (2 - s * (2 - s))
    return [dy * (t + x * s * (1 - t * t))]


# Movement


def _only(axis: int, x: Value, size: int, elsewhere: int = 0) -> Shape:
    """A number for each axis of `x`: `size` on one of them."""
    return ops.with_size((elsewhere,) * x.rank, axis, size)


def _cropped(x: Value, starts: Shape, shape: Shape) -> Value:
    for axis, (start, length) in enumerate(zip(starts, shape, strict=True)):
        if length != x.shape[axis]:
            x = ops.slice(x, axis=axis, start=start, length=length)
    return x


def _embedded(x: Value, starts: Shape, shape: Shape) -> Value:
    """`x` among zeros: the inverse of `_cropped`."""
    after = tuple(whole - start - size for whole, start, size in zip(shape, starts, x.shape, strict=True))
    return x if x.shape == shape else ops.pad(x, before=starts, after=after)


def _transposed(x: Value, order: tuple[int, ...] = (1, 0)) -> Value:
    if x.op is ops.transpose:
        return x.inputs[0].transpose(*(x.attrs["order"][axis] for axis in order))
    return x.transpose(*order)


gradient(ops.reshape)(lambda dy, y, x, shape: [dy.reshape(*x.shape)])
gradient(ops.broadcast)(lambda dy, y, x, shape: [_summed_to(x, dy)])
gradient(ops.transpose)(lambda dy, y, x, order: [_transposed(dy, tuple(map(order.index, range(x.rank))))])
gradient(ops.pad)(lambda dy, y, x, before, **_: [_cropped(dy, before, x.shape)])


@gradient(ops.slice)
def _(dy: Value, y: Value, x: Value, *, axis: int, start: int, length: int, step: int = 1) -> Gradients:
    if step > 1 and length > 1:
        column = dy.reshape(*ops.with_size(dy.shape, axis, length, 1))
        spaced = _embedded(column, (0,) * column.rank, ops.with_size(dy.shape, axis, length, step))
        spaced = spaced.reshape(*ops.with_size(dy.shape, axis, length * step))
        dy = ops.slice(spaced, axis=axis, start=0, length=(length - 1) * step + 1)
    return [_embedded(dy, _only(axis, x, start), x.shape)]


@gradient(ops.concat)
def _(dy: Value, y: Value, *parts: Value, axis: int) -> Gradients:
    starts = accumulate((part.shape[axis] for part in parts), initial=0)
    return [_cropped(dy, _only(axis, y, start), x.shape) for x, start in zip(parts, starts, strict=False)]


@gradient(ops.upsample)
def _(dy: Value, y: Value, x: Value, *, factors: Shape) -> Gradients:
    if x.rank == 4 and factors[:2] == (1, 1):
        return [ops.average_pool(dy, window=Window.of(factors[2:], factors[2:])) * prod(factors)]
    blocks = dy.reshape(*(size for pair in zip(x.shape, factors, strict=True) for size in pair))
    return [ops.reduce_sum(blocks, axes=tuple(range(1, blocks.rank, 2))).reshape(*x.shape)]


# Reductions

gradient(ops.reduce_sum)(lambda dy, y, x, axes: [ops.broadcast(dy, shape=x.shape)])
gradient(ops.reduce_mean)(lambda dy, y, x, axes: [ops.broadcast(dy * (y.size / x.size), shape=x.shape)])
gradient(ops.softmax)(lambda dy, y, x, axis: [y * (dy - ops.reduce_sum(dy * y, axes=(axis,)))])


@gradient(ops.reduce_max)
def _(dy: Value, y: Value, x: Value, *, axes: tuple[int, ...]) -> Gradients:
    """As in max pooling, the first maximum takes all."""
    shape = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
    earliness = ops.equal(x, y) * (prod(shape) - ops.iota(length=prod(shape)).reshape(*shape))
    return [ops.where(ops.equal(earliness, ops.reduce_max(earliness, axes=axes)), dy, 0)]


@gradient(ops.lrn)
def _(dy: Value, y: Value, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Gradients:
    scale = channel_window_sum(x * x, size) * (alpha / size) + bias
    direct = dy * ops.power(scale, exponent=-beta)
    return [direct - x * (2 * alpha * beta / size) * channel_window_sum(dy * y / scale, size)]


@gradient(ops.matmul)
def _(dy: Value, y: Value, a: Value, b: Value) -> Gradients:
    # Weights are stored transposed. Their gradient is made that way too, and the two transposes cancel.
    db = _transposed(_transposed(dy) @ a) if b.op is ops.transpose else _transposed(a) @ dy
    return dy @ _transposed(b), db


# Selection


@gradient(ops.take)
def _(dy: Value, y: Value, x: Value, indices: Value, *, axis: int) -> Gradients:
    rows = dy.reshape(*ops.with_size(x.shape, axis, indices.size))
    places = ops.broadcast(indices.reshape(*_only(axis, x, indices.size, 1)), shape=rows.shape)
    return [ops.scatter_add(rows, places, axis=axis, length=x.shape[axis])]


gradient(ops.take_along)(
    lambda dy, y, x, at, axis: [ops.scatter_add(dy, at, axis=axis, length=x.shape[axis])]
)
gradient(ops.scatter_add)(lambda dy, y, x, at, axis, length: [ops.take_along(dy, at, axis=axis)])


# Sliding windows


def _spread(dy: Value, w: Value, x: Value, window: Window, groups: int) -> Value:
    """The gradient of conv(x, w) by x."""
    steps = zip(x.shape[2:], window.overhang, window.stride, strict=True)
    extra = tuple((size - overhang) % stride for size, overhang, stride in steps)
    return ops.conv_transpose(dy, w, window=window, groups=groups, extra=extra)


@gradient(ops.conv)
def _(dy: Value, y: Value, x: Value, w: Value, *, window: Window, groups: int = 1) -> Gradients:
    return _spread(dy, w, x, window, groups), ops.conv_weight_gradient(x, dy, window=window, groups=groups)


@gradient(ops.conv_transpose)
def _(dy: Value, y: Value, x: Value, w: Value, *, window: Window, groups: int = 1, **_: Shape) -> Gradients:
    dx = ops.conv(dy, w, window=window, groups=groups)
    return dx, ops.conv_weight_gradient(dy, x, window=window, groups=groups)


@gradient(ops.conv_weight_gradient)
def _(dw: Value, w: Value, x: Value, dy: Value, *, window: Window, groups: int = 1) -> Gradients:
    return _spread(dy, dw, x, window, groups), ops.conv(x, dw, window=window, groups=groups)


gradient(ops.max_pool)(lambda dy, y, x, window: [ops.max_pool_gradient(dy, x, window=window)])


@gradient(ops.max_pool_gradient)
def _(dz: Value, z: Value, dy: Value, x: Value, *, window: Window) -> Gradients:
    winners = ops.max_pool_indices(x, window=window).reshape(*x.shape[:2], -1)
    return [ops.take_along(dz.reshape(*x.shape[:2], -1), winners, axis=2).reshape(*dy.shape)]


@gradient(ops.average_pool)
def _(dy: Value, y: Value, x: Value, *, window: Window) -> Gradients:
    def ones(*shape: int) -> Value:
        return ops.broadcast(ops.as_value(1), shape=shape)

    if window.span == window.kernel == window.stride and not any(window.before + window.after):
        tiles = ops.upsample(dy * (1 / prod(window.kernel)), factors=(1, 1, *window.kernel))
        return [_embedded(tiles, (0,) * x.rank, x.shape)]
    cells = ops.conv(ones(1, 1, *x.shape[2:]), ones(1, 1, *window.kernel), window=window)
    return [_spread(dy / cells, ones(x.shape[1], 1, *window.kernel), x, window, x.shape[1])]
