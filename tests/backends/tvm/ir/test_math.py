"""The vectorized forms of the elementwise primitives."""

import numpy as np
import pytest

from netc.backends import tvm
from netc.graph import Graph, ops
from netc.graph.evaluate import evaluate


@pytest.mark.parametrize("op", [ops.exp, ops.log, ops.tanh, ops.sigmoid, ops.softplus, ops.mish], ids=str)
def test_vector_functions_are_right_over_all_floats(op):
    sizes = np.concatenate([np.geomspace(1e-44, 3e38, 2000), np.linspace(0, 110, 2000), [np.inf, np.nan]])
    array = np.concatenate([sizes, -sizes[sizes < 1e20]]).astype(np.float32)
    x = ops.input(name="x", shape=array.shape)
    graph = Graph({"x": x}, {"y": op(x)})
    with np.errstate(over="ignore"):
        expected = evaluate(graph, {"x": array.astype(float)})["y"].astype(np.float32)
    # Mish multiplies a very negative x by a floor of e^-87, where the truth is 0.
    atol = 1e-17 if op is ops.mish else 1e-37
    np.testing.assert_allclose(tvm.build(graph).run({"x": array})["y"], expected, rtol=1e-6, atol=atol)
