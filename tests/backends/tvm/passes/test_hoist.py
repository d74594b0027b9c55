"""Maps that are made smaller sooner give the same results, for less work."""

import pytest

from netc.backends.tvm.passes.pipeline import optimize
from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise


def conv(x, filters, kernel=1, stride=1, before=None, seed=0):
    window = Window.of((kernel, kernel), stride, kernel // 2 if before is None else before)
    return ops.conv(x, ops.as_value(noise(filters, x.shape[1], kernel, kernel, seed=seed)), window=window)


def maps_of(graph):
    """The size of each convolution's map, but for the depthwise ones that average."""
    values = optimize(graph).values
    return sorted(y.shape[2:] for y in values if y.op is ops.conv and y.attrs.get("groups", 1) == 1)


def residual(x):
    inner = ops.relu(conv(ops.relu(conv(x, 8)), 8, kernel=3) + noise(8, 1, 1))
    return ops.relu(conv(inner, x.shape[1]) * noise(x.shape[3]) + x)


@pytest.mark.parametrize(("stride", "small"), [(2, (7, 5)), ((1, 3), (13, 4))])
def test_pixels_that_strides_skip_are_not_computed(stride, small):
    x = ops.input(name="x", shape=(2, 20, 13, 10))
    y = residual(x)
    graph = Graph({"x": x}, {"a": conv(y, 24, stride=stride), "b": conv(y, 9, stride=stride)})

    assert maps_of(graph) == [small] * 4 + [(13, 10)]
    check(graph)


@pytest.mark.parametrize(
    "other", [lambda y: y, lambda y: conv(y, 9, stride=3), lambda y: conv(y, 9, stride=2, before=1)]
)
def test_a_map_with_another_reader_stays_whole(other):
    x = ops.input(name="x", shape=(1, 20, 13, 10))
    y = residual(x)
    graph = Graph({"x": x}, {"a": conv(y, 24, stride=2), "b": other(y)})

    assert maps_of(graph).count((13, 10)) == 3
    check(graph)


def test_a_stride_after_thousands_of_pointwise_layers_does_not_recurse_through_them():
    y = x = ops.input(name="x", shape=(1, 2, 4, 4))
    for _ in range(1000):
        y = ops.relu(conv(y, 2))

    assert len(maps_of(Graph({"x": x}, {"y": conv(y, 2, stride=2)}))) == 1001


@pytest.mark.parametrize(
    ("layer", "size"),
    [
        (lambda x: conv(x, 24), (7, 6)),
        (lambda x: conv(x, 24) * noise(24, 1, 1) + noise(24, 1, 1), (7, 6)),
        (lambda x: conv(x, 24) * noise(10), (13, 10)),
        (lambda x: ops.relu(conv(x, 24)), (13, 10)),
        (lambda x: conv(x, 24, kernel=3), (13, 10)),
        (lambda x: conv(x, 24, before=1), (15, 12)),
    ],
)
def test_a_mean_goes_before_what_is_linear_in_each_pixel(layer, size):
    x = ops.input(name="x", shape=(2, 20, 13, 10))
    graph = Graph({"x": x}, {"y": ops.average_pool(layer(x), window=Window.of((3, 3), 2, 1, 2))})

    assert maps_of(graph) == [size]
    check(graph)
