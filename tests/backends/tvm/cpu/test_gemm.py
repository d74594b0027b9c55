"""GEMM and GEMV, on ragged shapes, every vector width and several threads, against NumPy in float64."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netc.graph import Graph, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import machines


@given(st.integers(1, 70), st.integers(1, 300), st.integers(1, 300), st.booleans(), machines)
def test_any_matrix_product(rows, depth, columns, transposed, machine):
    a = ops.input(name="a", shape=(rows, depth))
    b = ops.input(name="b", shape=(columns, depth) if transposed else (depth, columns))
    check(
        Graph({"a": a, "b": b}, {"y": ops.tanh(a @ (b.transpose(1, 0) if transposed else b) * 0.1)}), *machine
    )


@pytest.mark.parametrize("floor", [-9.0, 0.0, 9.0], ids=["no zeros", "half zeros", "all zeros"])
@pytest.mark.parametrize(("depth", "columns", "threads"), [(1100, 1003, 2), (125, 9001, 1), (60000, 21, 3)])
def test_one_row_times_large_weights(floor, depth, columns, threads):
    x = ops.input(name="x", shape=(1, depth))
    y = ops.relu(x - floor) @ ops.as_value(noise(depth, columns)) + noise(columns)
    assert "SparseGemv" in check(Graph({"x": x}, {"y": y}), threads=threads)
