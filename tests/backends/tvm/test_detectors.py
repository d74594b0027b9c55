"""Suppression as a kernel, and the rows that follow a count, against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from netc.backends import tvm
from netc.graph import Dim, Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.machines import machines, plan
from tests.backends.tvm.test_kernels import noise


def on_host(graph):
    works = (step.work for step in tvm.prepare(graph).steps)
    return {work.value.op for work in works if hasattr(work, "value")}


@settings(max_examples=10)
@given(st.integers(1, 2), st.integers(1, 4), st.integers(1, 150), st.integers(1, 200), machines)
def test_suppression_keeps_the_same_boxes_in_the_same_order(batch, classes, length, most, machine):
    boxes = ops.input(name="boxes", shape=(batch, length, 4))
    scores = ops.input(name="scores", shape=(batch, classes, length))
    kept = ops.suppress(boxes, scores, overlap=0.25, above=0.0, most=most, count=Dim(length, "kept"))
    graph = Graph({"boxes": boxes, "scores": scores}, {"kept": kept})
    program = tvm.start(plan(graph, *machine))

    assert ops.suppress not in on_host(graph)
    for seed in range(20):
        # Whole numbers give ties, empty boxes, swapped corners, and overlaps that are just at the limit.
        arrays = {name: np.round(2 * noise(*x.shape, seed=seed)) for name, x in graph.inputs.items()}
        arrays["scores"] -= seed % 10
        arrays["scores"][arrays["scores"] == 3] = np.nan
        np.testing.assert_array_equal(program.run(arrays)["kept"], evaluate(graph, arrays)["kept"])


APART = {
    "inner product": lambda x: ops.softmax(
        ops.relu(x.reshape(x.shape[0], 48) @ ops.as_value(noise(48, 5))), axis=1
    ),
    "convolution": lambda x: ops.conv(x, ops.as_value(noise(6, 3, 3, 3)), window=Window.of((3, 3))),
    "columns": lambda x: ops.as_value(noise(5, 48)) @ x.transpose(1, 2, 3, 0).reshape(48, x.shape[0]),
    "joined": lambda x: ops.reduce_max(ops.concat(x, x * x, axis=1), axes=(2, 3)),
}
TOGETHER = {
    "sum": lambda x: x - ops.reduce_sum(x, axes=(0,)),
    "softmax": lambda x: ops.softmax(x, axis=0),
    "regrouped": lambda x: x.reshape(48, x.shape[0]) * noise(48, 1),
    "gram": lambda x: x.reshape(x.shape[0], 48).transpose(1, 0) @ x.reshape(x.shape[0], 48),
    "appended": lambda x: ops.concat(x, ops.as_value(noise(2, 3, 4, 4)), axis=0) * 2,
    "numbered": lambda x: x + ops.iota(length=x.shape[0]).reshape(x.shape[0], 1, 1, 1) / x.shape[0],
    "sorted": lambda x: ops.take_along(x, ops.floor(x * x * 9), axis=0),
}


@pytest.mark.parametrize("name", [*APART, *TOGETHER])
def test_spare_rows_never_show(name):
    x, wanted = ops.input(name="x", shape=(7, 3, 4, 4)), ops.input(name="wanted", shape=(7,))
    chosen = ops.take(x, ops.nonzero(wanted, count=Dim(7, "items")), axis=0)
    graph = Graph({"x": x, "wanted": wanted}, {"y": (APART | TOGETHER)[name](chosen)})
    program = tvm.build(graph, threads=2)

    assert (on_host(graph) == {ops.nonzero, ops.host, ops.slice}) == (name in APART)
    for mask in [1] * 7, [0, 1, 0, 0, 1, 1, 0], [0] * 6 + [1], *[[0] * 7] * (name == "joined"):
        arrays = {"x": noise(*x.shape), "wanted": np.float32(mask)}
        np.testing.assert_allclose(
            program.run(arrays)["y"], evaluate(graph, arrays)["y"], atol=1e-4, strict=True
        )
