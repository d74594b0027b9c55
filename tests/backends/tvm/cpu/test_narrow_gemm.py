"""1×1 convolutions with fewer filters than a vector has lanes."""

import pytest

from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import noise


@pytest.mark.parametrize(
    ("arch", "channels", "filters", "groups", "sides"),
    [
        ("avx2", 24, 8, 1, (7, 9)),
        ("avx2", 40, 1, 1, (1, 3)),
        ("avx512", 96, 8, 2, (5, 5)),
        ("neon", 10, 2, 1, (4, 13)),
    ],
)
def test_lanes_hold_several_terms_of_a_sum(arch, channels, filters, groups, sides):
    x, w = ops.input(name="x", shape=(2, *sides, channels)), noise(filters, channels // groups, 1, 1)
    y = ops.conv(x.transpose(0, 3, 1, 2), ops.as_value(w), window=Window.of((1, 1)), groups=groups)
    assert "NarrowGemm" in check(Graph({"x": x}, {"y": ops.relu(y + noise(filters, 1, 1))}), arch, threads=2)
