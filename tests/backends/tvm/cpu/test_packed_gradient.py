import pytest

from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check


def channels_last(name, batch, channels, *spatial):
    x = ops.input(name=name, shape=(batch, *spatial, channels))
    return x, x.transpose(0, x.rank - 1, *range(1, x.rank - 1))


@pytest.mark.parametrize(
    ("shape", "filters", "window", "arch", "threads"),
    [
        ((3, 19, 7, 9), 21, Window.of((1, 1)), "avx2", 2),  # Tiles, panels and blocks all leave a rest.
        ((1, 1100, 70), 1030, Window.of((1,)), "avx2", 1),  # Neither side fits L2.
        ((7, 16, 9, 8), 37, Window.of((2, 3), 3, 1, 2, 2), "avx512", 4),
    ],
)
def test_it_is_numpys(shape, filters, window, arch, threads):
    (x, maps), (dy, gradients) = (
        channels_last("x", *shape),
        channels_last("dy", shape[0], filters, *window.positions(shape[2:])),
    )
    dw = ops.conv_weight_gradient(maps, gradients, window=window)

    assert "PackedGradientGemm" in check(Graph({"x": x, "dy": dy}, {"dw": dw}), arch, threads)
