import pytest

from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check


@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((3, 19, 9, 11), Window.of((3, 3), 2, 1, 1)),
        ((2, 4, 8, 12), Window.of((2, 5), 1, 2, 0, 2)),
        ((2, 8, 20), Window.of((3,))),
    ],
)
def test_it_is_numpys(shape, window):
    x, dy = (
        ops.input(name="x", shape=shape),
        ops.input(name="dy", shape=shape[:2] + window.positions(shape[2:])),
    )
    dw = ops.conv_weight_gradient(x, dy, window=window, groups=shape[1])

    assert "StencilGradient" in check(Graph({"x": x, "dy": dy}, {"dw": dw}))
