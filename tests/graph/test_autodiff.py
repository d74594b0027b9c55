"""Gradients against central differences, in float64."""

import numpy as np
import pytest

from netc.graph import Graph, Primitive, Window, ops, originating, walk
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate
from netc.graph.gradients import GRADIENTS

MAP = (2, 4, 7, 6)
ODD = Window.of((3, 2), stride=(2, 3), before=(1, 0), after=(2, 1), dilation=(1, 2))
OVERLAPPING = Window.of((3, 3), stride=2, before=1, after=2)
PLACES = ops.as_value([[0, 2, 2], [1, 0, 3]])


def rows(x, *cuts):
    return [ops.slice(x, axis=0, start=start, length=length) for start, length in cuts]


CASES = {
    "add": (ops.add, MAP, (4, 1, 1)),
    "sub": (ops.sub, (3, 1), (2, 1, 4)),
    "mul": (ops.mul, MAP, ()),
    "square": (lambda x: x * x, (5,)),
    "div": (lambda a, b: a / (b * b + 1), MAP, (1, 4, 1, 1)),
    "maximum": (ops.maximum, (3, 4), (4,)),
    "minimum": (ops.minimum, (3, 1), (3, 4)),
    "where": (lambda a, b: ops.where(a > b, a * a, b), (3, 4), (4,)),
    "abs": (ops.abs, (9,)),
    "sqrt": (lambda x: ops.sqrt(ops.exp(x)), (9,)),
    "log": (lambda x: ops.log(x * x), (9,)),
    "power": (lambda x: ops.power(x * x, exponent=-0.75), (9,)),
    "low powers": (lambda x: sum(ops.power(x, exponent=n) for n in range(4)), (9,)),
    "relu": (ops.relu, (9,)),
    "leaky relu": (lambda x: ops.relu(x, slope=0.1), (9,)),
    "relu with a negative slope": (lambda x: ops.relu(x, slope=-0.5), (9,)),
    "clip": (lambda x: ops.clip(x, low=-0.5, high=0.25), (30,)),
    "sigmoid": (ops.sigmoid, (9,)),
    "tanh": (ops.tanh, (9,)),
    "softplus": (ops.softplus, (9,)),
    "mish": (lambda x: ops.mish(x * 4), (30,)),
    "steps": (lambda x: x * ops.floor(x * 3) + ops.equal(x, 0), (9,)),
    "reshape": (lambda x: x.reshape(-1, 3), MAP),
    "transpose": (lambda x: x.transpose(1, 2, 3, 0).transpose(0, 2, 1, 3), MAP),
    "broadcast": (lambda x: ops.broadcast(x, shape=MAP), (4, 1, 6)),
    "slice": (lambda x: ops.slice(x, axis=2, start=2, length=3), MAP),
    "strided slice": (lambda x: ops.slice(x, axis=2, start=0, length=3, step=3), MAP),
    "slices that tile": (lambda x: ops.concat(*rows(x, (3, 2), (0, 1), (1, 2)), axis=0) * x, (5, 2)),
    "slices that overlap": (lambda x: ops.concat(*rows(x, (0, 3), (2, 2)), axis=0), (5, 2)),
    "slices with a gap": (lambda x: ops.concat(*rows(x, (0, 2), (2, 2)), axis=0), (5, 2)),
    "concat": (lambda a, b: ops.concat(a, b, a, axis=1), (2, 3), (2, 1)),
    "pad": (lambda x: ops.pad(x, before=(0, 2), after=(1, 1), fill=3), (2, 3)),
    "upsample a map": (lambda x: ops.upsample(x, factors=(1, 1, 2, 4)), MAP),
    "upsample": (lambda x: ops.upsample(x, factors=(2, 3)), (2, 3)),
    "reduce_sum": (lambda x: ops.reduce_sum(x, axes=(0, 2)), MAP),
    "reduce_mean": (lambda x: ops.reduce_mean(x, axes=(0, 2, 3)), MAP),
    "reduce_max": (lambda x: ops.reduce_max(x, axes=(1, 3)), MAP),
    "softmax": (lambda x: ops.softmax(x, axis=1), MAP),
    "lrn": (lambda x: ops.lrn(x, size=3, alpha=0.7, beta=0.75, bias=2), MAP),
    "matmul": (ops.matmul, (2, 3), (3, 4)),
    "matmul with stored weights": (lambda x, w: x @ w.transpose(1, 0), (2, 3), (4, 3)),
    "take": (lambda x: ops.take(x, PLACES, axis=1), MAP),
    "take_along": (lambda x: ops.take_along(x, PLACES, axis=1), (2, 5)),
    "the top values": (lambda x: ops.take_along(x, ops.top_k(x, axis=1, k=2), axis=1), (2, 5)),
    "scatter_add": (lambda x: ops.scatter_add(x, PLACES, axis=1, length=5), (2, 3)),
    "conv": (lambda x, w: ops.conv(x, w, window=ODD, groups=2), MAP, (6, 2, 3, 2)),
    "conv on one axis": (lambda x, w: ops.conv(x, w, window=Window.of((2,), 3)), (2, 3, 7), (4, 3, 2)),
    "conv_transpose": (lambda x, w: ops.conv_transpose(x, w, window=ODD, groups=2), MAP, (4, 3, 3, 2)),
    "conv_weight_gradient": (lambda x, dy: ops.conv_weight_gradient(x, dy, window=ODD), MAP, (2, 3, 4, 2)),
    "max_pool": (lambda x: ops.max_pool(x, window=OVERLAPPING), MAP),
    "max_pool_gradient": (lambda dy, x: ops.max_pool_gradient(dy, x, window=OVERLAPPING), (2, 4, 4, 4), MAP),
    "average_pool": (lambda x: ops.average_pool(x, window=OVERLAPPING), MAP),
    "average_pool in tiles": (lambda x: ops.average_pool(x, window=Window.of((2, 3), (2, 3))), MAP),
}


def placeholders(*shapes):
    return [ops.input(name=str(i), shape=shape) for i, shape in enumerate(shapes)]


def run(value, arrays):
    graph = Graph({x.attrs["name"]: x for x in arrays}, {"result": value})
    return evaluate(graph, {x.attrs["name"]: array for x, array in arrays.items()})["result"]


@pytest.mark.parametrize("case", CASES)
def test_gradients_match_finite_differences(case):
    function, *shapes = CASES[case]
    random, inputs = np.random.default_rng(0), placeholders(*shapes)
    y = function(*inputs)
    seed = ops.input(name="seed", shape=y.shape)
    arrays = {x: random.standard_normal(x.shape) for x in [*inputs, seed]}

    gradients = backward({y: seed}, inputs)

    for x in inputs:
        nudge = 1e-6 * random.standard_normal(x.shape)
        above, below = (run(y, arrays | {x: np.asarray(arrays[x] + step)}) for step in (nudge, -nudge))
        slope = (run(gradients[x], arrays) * nudge).sum() if x in gradients else 0
        assert slope == pytest.approx(((above - below) / 2 * arrays[seed]).sum(), rel=1e-5, abs=1e-14)


def test_every_primitive_with_inputs_has_a_rule():
    primitives = {op for op in vars(ops).values() if isinstance(op, Primitive)}

    assert primitives - GRADIENTS.keys() == {ops.input, ops.constant, ops.variable, ops.size, ops.iota}


def test_markers_stop_and_redirect_gradients():
    a, b, c = placeholders((2,), (2,), (2,))
    y = ops.stop_gradient(a) + ops.with_gradient(b, c * 3)

    gradients = backward({y: [1, 2]}, [a, b, c])

    assert list(gradients) == [c]
    assert run(gradients[c], {}).tolist() == [3, 6]


@pytest.mark.parametrize(
    "greatest",
    [lambda x: ops.reduce_max(x, axes=(2, 3)), lambda x: ops.max_pool(x, window=Window.of((2, 2)))],
)
def test_the_first_of_equal_maxima_takes_the_whole_gradient(greatest):
    (x,) = placeholders((1, 1, 2, 2))

    dx = run(backward({greatest(x): 1}, [x])[x], {x: np.array([[[[0.0, 5], [5, 5]]]])})

    assert dx.ravel().tolist() == [0, 1, 0, 0]


def test_the_backward_graph_is_lean_and_credited_to_its_layer():
    x, w = placeholders((2, 3), (4, 3))
    with originating("fc"):
        y = x @ w.transpose(1, 0)

    dw = backward({y: ops.input(name="dy", shape=y.shape)}, [w])[w]

    assert [value.op for value in walk([dw]) if value.inputs] == [ops.transpose, ops.matmul]
    assert dw.origin == "fc"
