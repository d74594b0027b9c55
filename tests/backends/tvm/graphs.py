"""Graphs for the tests of both devices, and strategies that draw them."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from netc.graph import Graph, Window, ops


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def layer_and_gradients(shape, filters, window, groups=1, constant=True):
    x, w_shape = ops.input(name="x", shape=shape), (filters, shape[1] // groups, *window.kernel)
    w = ops.as_value(noise(*w_shape)) if constant else ops.input(name="w", shape=w_shape)
    y = ops.relu(ops.conv(x, w, window=window, groups=groups) + noise(filters, 1, 1), slope=0.1)
    dy = ops.input(name="dy", shape=y.shape)
    dx = ops.conv_transpose(dy, w, window=window, groups=groups)
    dw = ops.conv_weight_gradient(x, dy, window=window, groups=groups)
    inputs = {"x": x, "dy": dy} if constant else {"x": x, "dy": dy, "w": w}
    return Graph(inputs, {"y": y + dy, "dx": dx, "dw": dw})


@st.composite
def convolutions(draw):
    pair = lambda low, high: draw(st.tuples(*[st.integers(low, high)] * 2))  # noqa: E731
    kernel = draw(st.sampled_from([(3, 3), (3, 3), (1, 1), (5, 5), (2, 2), (1, 7), (4, 3)]))
    window = Window.of(kernel, pair(1, 2), pair(0, 2), pair(0, 2), draw(st.sampled_from([1, 1, 1, 2])))
    groups = draw(st.sampled_from([1, 1, 1, 2, 19]))
    channels, filters = (
        (1, 1) if groups == 19 else draw(st.tuples(*[st.sampled_from([3, 16, 37, 64, 90])] * 2))
    )
    sizes = pair(4, 30)
    assume(all(size > reach for size, reach in zip(sizes, window.span, strict=True)))
    return (draw(st.integers(1, 3)), groups * channels, *sizes), groups * filters, window, groups


def grow(draw, values):
    """One more map, from those so far."""
    x = draw(st.sampled_from(values[-4:]))
    n, c, h, w = x.shape
    axis = draw(st.integers(0, 3))
    others = [y for y in values if ops.with_size(y.shape, axis) == ops.with_size(x.shape, axis)]
    other, twin = (
        draw(st.sampled_from(others)),
        draw(st.sampled_from([y for y in values if y.shape == x.shape])),
    )
    filters, start = draw(st.sampled_from([c, 5, 16])), draw(st.integers(0, x.shape[axis] - 1))
    margin = ops.with_size((0,) * 4, axis, 1)
    choices = [
        lambda: ops.conv(x, ops.as_value(noise(filters, c, 3, 3) / c), window=Window.of((3, 3), 1, 1)),
        lambda: ops.conv(x, ops.as_value(noise(filters, c, 1, 1) / c), window=Window.of((1, 1))),
        lambda: ops.max_pool(x, window=Window.of((2, 2), 2, 0, 1)),
        lambda: ops.average_pool(x, window=Window.of((3, 3), 1, 1)),
        lambda: ops.relu(x + noise(c, 1, 1), slope=0.1),
        lambda: x * ops.sigmoid(twin),
        lambda: x + twin,
        lambda: x * noise(c, 1, 1) - ops.reduce_mean(x * noise(c, 1, 1) * twin, axes=(0, 2, 3)) + 1,
        lambda: ops.concat(x, other, axis=axis),
        lambda: ops.concat(other, x, other, axis=axis),
        lambda: ops.slice(x, axis=axis, start=start, length=(x.shape[axis] - start + 1) // 2, step=2),
        lambda: ops.pad(x, before=margin, after=margin, fill=float(start % 2)),
        lambda: x.transpose(*draw(st.permutations(range(4)))),
        lambda: x.reshape(*draw(st.permutations([n, c, h * w, 1]))),
        lambda: ops.upsample(x, factors=(1, 1, 2, 1)),
        lambda: ops.softmax(x, axis=axis),
        lambda: ops.host(x, function=np.negative, shape=x.shape),
    ]
    y = draw(st.sampled_from(choices))()
    return y if y.size < 40_000 else x


def small_net():
    x = ops.input(name="x", shape=(1, 3, 20, 22))
    y = ops.mish(ops.conv(x, ops.as_value(noise(34, 3, 3, 3) / 5), window=Window.of((3, 3), 1, 1)))
    y = ops.conv(y, ops.as_value(noise(34, 34, 3, 3) / 17), window=Window.of((3, 3), 1, 1)) + y
    y = ops.conv(y, ops.as_value(noise(34, 1, 3, 3) / 3), window=Window.of((3, 3), 2), groups=34)
    y = ops.max_pool(y, window=Window.of((3, 3), 2)).reshape(1, -1)
    return Graph({"x": x}, {"y": ops.softmax(y @ ops.as_value(noise(7, y.size).T / 30), axis=1)})


# For `small_net`.
INPUTS = {"x": noise(1, 3, 20, 22)}


def sums():
    x = ops.input(name="x", shape=(7, 37, 611))
    every = {f"{axes}": ops.reduce_sum(x * x, axes=axes) for axes in [(0,), (2,), (0, 2), (0, 1, 2)]}
    tall = x.reshape(-1, 7)
    return Graph({"x": x}, {**every, "tall": ops.reduce_max(tall, axes=(0,))})


def pointwise(x, filters):
    return ops.conv(x, ops.as_value(noise(filters, x.shape[1], 1, 1)), window=Window.of((1, 1)))
