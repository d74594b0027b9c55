"""The kernels that select, against NumPy."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from netc.backends import tvm
from netc.graph import Graph, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import kernel_names, machines, plan


@settings(max_examples=6)
@given(st.integers(1, 3), st.integers(2, 2000), st.integers(2, 300), st.integers(0, 1), machines)
@example(2, 150, 150, 0, ("avx2", 2))
def test_top_k_gives_the_same_places_in_the_same_order(rows, length, k, axis, machine):
    x = ops.input(name="x", shape=(rows, length) if axis else (length, rows))
    graph = Graph({"x": x}, {"y": ops.top_k(x, axis=axis, k=min(k, length))})
    program = tvm.start(executable := plan(graph, *machine))

    assert "TopK" in kernel_names(executable)
    awkward = np.float32([np.nan, -np.inf, np.finfo("f").min, -0.0, 0.0, 1, np.inf])
    for array in noise(*x.shape), np.random.default_rng(0).choice(awkward, x.shape):
        np.testing.assert_array_equal(program.run({"x": array})["y"], evaluate(graph, {"x": array})["y"])
