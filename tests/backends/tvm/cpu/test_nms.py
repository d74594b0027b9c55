"""Non-maximum suppression as a kernel, against NumPy."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from netc.backends import tvm
from netc.graph import Dim, Graph, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import host_ops, machines, plan


@settings(max_examples=10)
@given(st.integers(1, 2), st.integers(1, 4), st.integers(1, 150), st.integers(1, 200), machines)
def test_suppression_keeps_the_same_boxes_in_the_same_order(batch, classes, length, most, machine):
    boxes = ops.input(name="boxes", shape=(batch, length, 4))
    scores = ops.input(name="scores", shape=(batch, classes, length))
    kept = ops.suppress(boxes, scores, overlap=0.25, above=0.0, most=most, count=Dim(length, "kept"))
    graph = Graph({"boxes": boxes, "scores": scores}, {"kept": kept})
    program = tvm.start(plan(graph, *machine))

    assert ops.suppress not in host_ops(graph)
    for seed in range(20):
        # Whole numbers give ties, empty boxes, swapped corners, and overlaps that are just at the limit.
        arrays = {name: np.round(2 * noise(*x.shape, seed=seed)) for name, x in graph.inputs.items()}
        arrays["scores"] -= seed % 10
        arrays["scores"][arrays["scores"] == 3] = np.nan
        np.testing.assert_array_equal(program.run(arrays)["kept"], evaluate(graph, arrays)["kept"])
