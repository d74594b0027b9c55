"""Each kernel, on ragged shapes, every vector width and several threads, against NumPy in float64."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from netc.backends import tvm
from netc.backends.tvm.cpu.toom_cook import Filtering
from netc.backends.tvm.machine import ARCHITECTURES
from netc.graph import Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.machines import machines, plan


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def assert_close(outputs, expected):
    for name, array in expected.items():
        scale = np.sqrt(np.mean(array**2))
        np.testing.assert_allclose(outputs[name], array, rtol=1e-4, atol=1e-4 * scale, err_msg=name)


def check(graph, arch="avx512", threads=1):
    """Compare with NumPy, and give the names of the kernels that ran."""
    arrays = {name: noise(*x.shape, seed=i + 1) for i, (name, x) in enumerate(graph.inputs.items())}
    expected = evaluate(graph, {name: array.astype(float) for name, array in arrays.items()})
    program = tvm.start(executable := plan(graph, arch, threads))
    for _ in range(2):  # The second run finds the arena dirty.
        assert_close(program.run(arrays), expected)
    return {type(step.work).__name__ for step in executable.steps[executable.layout.setup :]}


def tilings_in(graph, arch="avx512", threads=1):
    works = (step.work for step in plan(graph, arch, threads).steps)
    return {work.patches.tiling for work in works if hasattr(work, "patches")}


def layer_and_gradients(shape, filters, window, groups=1, constant=True):
    x, w_shape = ops.input(name="x", shape=shape), (filters, shape[1] // groups, *window.kernel)
    w = ops.as_value(noise(*w_shape)) if constant else ops.input(name="w", shape=w_shape)
    y = ops.relu(ops.conv(x, w, window=window, groups=groups) + noise(filters, 1, 1), slope=0.1)
    dy = ops.input(name="dy", shape=y.shape)
    dx = ops.conv_transpose(dy, w, window=window, groups=groups)
    dw = ops.conv_weight_gradient(x, dy, window=window, groups=groups)
    inputs = {"x": x, "dy": dy} if constant else {"x": x, "dy": dy, "w": w}
    return Graph(inputs, {"y": y + dy, "dx": dx, "dw": dw})


@st.composite
def convolutions(draw):
    pair = lambda low, high: draw(st.tuples(*[st.integers(low, high)] * 2))  # noqa: E731
    kernel = draw(st.sampled_from([(3, 3), (3, 3), (1, 1), (5, 5), (2, 2), (1, 7), (4, 3)]))
    window = Window.of(kernel, pair(1, 2), pair(0, 2), pair(0, 2), draw(st.sampled_from([1, 1, 1, 2])))
    groups = draw(st.sampled_from([1, 1, 1, 2, 19]))
    channels, filters = (
        (1, 1) if groups == 19 else draw(st.tuples(*[st.sampled_from([3, 16, 37, 64, 90])] * 2))
    )
    sizes = pair(4, 30)
    assume(all(size > reach for size, reach in zip(sizes, window.span, strict=True)))
    return (draw(st.integers(1, 3)), groups * channels, *sizes), groups * filters, window, groups


@given(convolutions(), st.booleans(), machines)
def test_any_convolution_and_its_gradients(convolution, constant, machine):
    check(layer_and_gradients(*convolution, constant), *machine)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(("size", "kernel", "stride"), [((14, 3), (7, 1), 2), ((25, 4), (7, 1), 3)])
def test_a_tile_may_span_whole_rows_of_a_narrow_map(size, kernel, stride, arch):
    check(layer_and_gradients((1, 24, *size), 90, Window.of(kernel, stride, (3, 0), (1, 0))), arch)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(
    ("shape", "filters", "kernel", "stride", "threads"),
    [
        ((2, 40, 45, 38), 70, 3, 1, 2),  # Many chunks, each a thread's own.
        ((1, 200, 11, 13), 250, 3, 1, 3),  # One chunk, whose panels the threads share.
        ((1, 130, 41, 39), 140, 3, 2, 1),
        ((3, 33, 14, 17), 50, 5, 1, 2),
    ],
)
def test_wide_layers_run_in_winograds_domain(shape, filters, kernel, stride, threads, arch):
    graph = layer_and_gradients(shape, filters, Window.of((kernel, kernel), stride, kernel // 2))
    assert "Winograd" in check(graph, arch, threads)


@pytest.mark.parametrize(
    ("size", "dilation", "before"),
    [((33, 29), 2, 2), ((25, 47), (4, 3), 0), ((38, 37), 6, 6), ((40, 40), (1, 2), 5)],
)
def test_dilated_layers_run_in_winograds_domain(size, dilation, before):
    graph = layer_and_gradients((2, 70, *size), 90, Window.of((3, 3), 1, before, before, dilation))
    assert {"Winograd", "Transform"} <= check(graph, threads=2)


@pytest.mark.parametrize(("groups", "channels", "filters"), [(32, 4, 4), (6, 8, 8), (3, 20, 37), (16, 1, 2)])
def test_groups_of_any_width_run_in_winograds_domain(groups, channels, filters):
    graph = layer_and_gradients(
        (1, groups * channels, 36, 35), groups * filters, Window.of((3, 3), 1, 1), groups
    )
    assert "Winograd" in check(graph, threads=3)


@pytest.mark.parametrize(("kernel", "stride", "before"), [(7, 2, 3), (6, 2, 0), (11, 4, 2)])
def test_a_wide_first_layer_takes_the_phases_of_its_stride_as_channels(kernel, stride, before):
    x = ops.input(name="x", shape=(2, 3, 101, 90))
    y = ops.conv(
        x, ops.as_value(noise(70, 3, kernel, kernel)), window=Window.of((kernel,) * 2, stride, before)
    )
    graph = Graph({"x": x}, {"y": y})

    (tiling,) = tilings_in(graph, threads=2)

    assert tiling.phases == (stride, stride)
    check(graph, threads=2)


@pytest.mark.parametrize(
    ("kernel", "dilation", "pieces"),
    [((7, 7), 1, (2, 2)), ((9, 9), 1, (2, 2)), ((3, 11), 1, (1, 3)), ((7, 6), (2, 3), (2, 2))],
)
def test_a_long_kernel_is_cut_into_pieces(kernel, dilation, pieces):
    graph = layer_and_gradients((1, 50, 37, 43), 70, Window.of(kernel, 1, 3, 3, dilation))

    assert pieces in {tiling.phases for tiling in tilings_in(graph)}
    check(graph)


@pytest.mark.parametrize("arch", ["avx2", "avx512-zen"])
@pytest.mark.parametrize(
    ("batch", "stride", "dilation", "threads"), [(1, 1, 1, 1), (5, 1, 2, 2), (3, 2, 1, 3)]
)
def test_tiles_at_the_edges_spare_points(batch, stride, dilation, threads, arch):
    x = ops.input(name="x", shape=(batch, 140, 37 * stride, 31 * stride))
    window = Window.of((3, 3), stride, dilation, dilation, dilation)
    graph = Graph({"x": x}, {"y": ops.conv(x, ops.as_value(noise(150, 140, 3, 3)), window=window)})

    (tiling,) = tilings_in(graph, arch, threads)

    assert all(axis.is_cut for axis in tiling.axes)
    check(graph, arch, threads)


@pytest.mark.parametrize(("channels", "kernel"), [(3, "Product"), (48, "Winograd")])
def test_max_pooling_happens_inside_the_convolution(channels, kernel):
    x = ops.input(name="x", shape=(2, channels, 27, 30))
    y = ops.conv(x, ops.as_value(noise(40, channels, 3, 3)), window=Window.of((3, 3), 1, 1))
    y = ops.max_pool(ops.relu(y + noise(40, 1, 1), slope=0.1), window=Window.of((2, 2), 2))
    assert check(Graph({"x": x}, {"y": y}), threads=2) == {kernel, "Map"}


@given(st.integers(1, 70), st.integers(1, 300), st.integers(1, 300), st.booleans(), machines)
def test_any_matrix_product(rows, depth, columns, transposed, machine):
    a = ops.input(name="a", shape=(rows, depth))
    b = ops.input(name="b", shape=(columns, depth) if transposed else (depth, columns))
    check(
        Graph({"a": a, "b": b}, {"y": ops.tanh(a @ (b.transpose(1, 0) if transposed else b) * 0.1)}), *machine
    )


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("taps", range(1, 8))
def test_every_precise_filtering_is_a_correlation(taps, stride):
    for outputs in range(1, 8):
        if (filtering := Filtering(outputs, taps, stride)).is_precise:
            (_, g, a), x, w = filtering.matrices, noise(filtering.span), noise(taps, 1)[:, 0]
            assert len(np.unique(g, axis=0)) == filtering.distinct
            for needed in range(1, outputs + 1):
                b, expected = filtering.matrices_for(needed)[0], np.correlate(x, w)[::stride][:needed]
                assert np.count_nonzero(b.any(axis=1)) == filtering.points_for(needed)
                np.testing.assert_allclose(a[:needed] @ ((g @ w) * (b @ x)), expected, atol=1e-5)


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


@pytest.mark.parametrize("floor", [-9.0, 0.0, 9.0], ids=["no zeros", "half zeros", "all zeros"])
@pytest.mark.parametrize(("depth", "columns", "threads"), [(1100, 1003, 2), (125, 9001, 1), (60000, 21, 3)])
def test_one_row_times_large_weights(floor, depth, columns, threads):
    x = ops.input(name="x", shape=(1, depth))
    y = ops.relu(x - floor) @ ops.as_value(noise(depth, columns)) + noise(columns)
    assert "SparseProduct" in check(Graph({"x": x}, {"y": y}), threads=threads)
