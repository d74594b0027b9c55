"""Simplifying keeps a graph's results, and folds batch norm away."""

import numpy as np
import pytest

from netc.graph import Dim, Graph, Window, ops
from netc.graph.dim import resolve
from netc.graph.evaluate import evaluate
from netc.graph.simplify import simplify

random = np.random.default_rng(0).random
WINDOW = Window.of((3, 3), 2, 1)
WEIGHTED = {
    "conv": lambda x: ops.conv(x, ops.as_value(random((6, 2, 3, 3))), window=WINDOW, groups=2),
    "deconv": lambda x: ops.conv_transpose(x, ops.as_value(random((4, 3, 3, 3))), window=WINDOW, groups=2),
    "inner product": lambda x: x.reshape(2, -1) @ ops.as_value(random((100, 6))),
}


def batch_normed(y):
    bias, mean, deviation, scale, shift = random((5, 6, *[1] * (y.rank - 2))) + 0.5
    return (y + bias - mean) / deviation * scale + shift


def simplified_alike(graph):
    simple, inputs = simplify(graph), {"x": random((2, 4, 5, 5))}
    for name, expected in evaluate(graph, inputs).items():
        np.testing.assert_allclose(evaluate(simple, inputs)[name], expected, rtol=1e-5)
    return [value.op for value in simple.values if value.inputs and value.op is not ops.reshape]


@pytest.mark.parametrize("layer", WEIGHTED)
def test_batch_norm_folds_into_weights_and_one_bias(layer):
    x = ops.input(name="x", shape=(2, 4, 5, 5))
    y = WEIGHTED[layer](x)
    assert simplified_alike(Graph({"x": x}, {"y": batch_normed(y)})) == [y.op, ops.add]


def test_a_convolution_with_a_second_reader_is_not_computed_twice():
    x = ops.input(name="x", shape=(2, 4, 5, 5))
    y = WEIGHTED["conv"](x)
    assert simplified_alike(Graph({"x": x}, {"y": batch_normed(y), "raw": y})) == [ops.conv, ops.mul, ops.add]


def test_a_graph_may_be_deeper_than_the_recursion_limit():
    y = x = ops.input(name="x", shape=(2, 4, 5, 5))
    for _ in range(5000):
        y = ops.abs(y * 1)
    assert simplified_alike(Graph({"x": x}, {"y": y})) == [ops.abs] * 5000


def test_a_dim_carries_its_formula():
    size = 7 - (2 * Dim(10, "H") + 1) // 3 % 4
    assert (size, resolve(size, {"H": 13})) == (7 - 21 // 3 % 4, 7 - 27 // 3 % 4)


def test_a_formula_may_be_deeper_than_the_recursion_limit():
    size = Dim(10, "H")
    for _ in range(3000):
        size = size % 1000 + 1
    assert resolve((size, 5), {"H": 13}) == (13, 5)
