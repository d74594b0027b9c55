"""Convolutions on ragged shapes, every vector width and several threads, against NumPy in float64."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netc.backends.tvm.target import ARCHITECTURES
from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import convolutions, layer_and_gradients, noise
from tests.backends.tvm.machines import machines


@given(convolutions(), st.booleans(), machines)
def test_any_convolution_and_its_gradients(convolution, constant, machine):
    check(layer_and_gradients(*convolution, constant), *machine)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(("size", "kernel", "stride"), [((14, 3), (7, 1), 2), ((25, 4), (7, 1), 3)])
def test_a_tile_may_span_whole_rows_of_a_narrow_map(size, kernel, stride, arch):
    check(layer_and_gradients((1, 24, *size), 90, Window.of(kernel, stride, (3, 0), (1, 0))), arch)


@pytest.mark.parametrize(("channels", "kernel"), [(3, "Gemm"), (48, "Winograd")])
def test_max_pooling_happens_inside_the_convolution(channels, kernel):
    x = ops.input(name="x", shape=(2, channels, 27, 30))
    y = ops.conv(x, ops.as_value(noise(40, channels, 3, 3)), window=Window.of((3, 3), 1, 1))
    y = ops.max_pool(ops.relu(y + noise(40, 1, 1), slope=0.1), window=Window.of((2, 2), 2))
    assert check(Graph({"x": x}, {"y": y}), threads=2) == {kernel, "Map"}
