import operator

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from netc import backends
from netc.backends import Target
from netc.graph import Dim, Graph, Window, ops
from netc.graph.sizes import Sizes

ARITHMETIC = st.sampled_from([operator.add, operator.sub, operator.mul, operator.floordiv])
LEAVES = st.sampled_from(["H", "W"]) | st.integers(-5, 9)
FORMULAS = st.recursive(LEAVES, lambda inner: st.tuples(ARITHMETIC, inner, inner), max_leaves=8)


def work_out(formula, **sizes):
    if isinstance(formula, tuple):
        return formula[0](*(work_out(part, **sizes) for part in formula[1:]))
    return sizes.get(formula, formula)


@settings(max_examples=200)
@given(FORMULAS, st.integers(1, 12), st.integers(1, 12))
def test_a_file_works_out_sizes_as_python_does(formula, height, width):
    x = ops.input(name="x", shape=(Dim(37, "H"), Dim(23, "W")))
    try:
        size, expected = work_out(formula, H=x.shape[0], W=x.shape[1]), work_out(formula, H=height, W=width)
    except ZeroDivisionError:
        assume(False)
    program = backends.build(Graph({"x": x}, {"size": ops.as_value(size)}), Target("onnxruntime", threads=1))
    assert program.run({"x": np.zeros((height, width), np.float32)})["size"] == np.float32(expected)


def test_a_chain_of_convolutions_leaves_one_division():
    sizes = (Dim(416, "H"),)
    for stride in [2, 1] * 5:
        sizes = Window.of([3], stride, 1).positions(sizes)
    assert str(Sizes()(sizes[0])) == "floor((H + 31)/(32))"


def test_common_factors_cancel():
    batch, height = Dim(2, "N"), Dim(8, "H")
    assert str(Sizes()(batch * 6 * (height - 2) // (batch * 3))) == "2*H - 4"


def test_a_deep_net_with_dynamic_sizes_needs_no_deep_recursion():
    x = y = ops.input(name="x", shape=(1, 1, Dim(9, "H")))
    for _ in range(600):
        y = ops.max_pool(y, window=Window.of([3], 1, 1))
    program = backends.build(
        Graph({"x": x}, {"y": y + ops.iota(length=y.shape[2])}), Target("onnxruntime", threads=1)
    )
    assert program.run({"x": np.float32([[[1, 5, 2]]])})["y"].tolist() == [[[5, 6, 7]]]
