"""Winograd's convolution in each of its forms, against NumPy in float64."""

import numpy as np
import pytest

from netc.backends import Target, tvm
from netc.backends.tvm.target import ARCHITECTURES
from netc.graph import Graph, Window, ops
from tests.backends.tvm.checking import check
from tests.backends.tvm.graphs import layer_and_gradients, noise
from tests.backends.tvm.machines import kernel_names, plan


def patches_in(graph, arch="avx512", threads=1):
    works = (step.work for step in plan(graph, arch, threads).steps)
    return {work.patches for work in works if hasattr(work, "patches")}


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
    assert {"Winograd", "InputTransform"} <= check(graph, threads=2)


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

    (patches,) = patches_in(graph, threads=2)

    assert patches.phases == (stride, stride)
    check(graph, threads=2)


@pytest.mark.parametrize(
    ("kernel", "dilation", "pieces"),
    [((7, 7), 1, (2, 2)), ((9, 9), 1, (2, 2)), ((3, 11), 1, (1, 3)), ((7, 6), (2, 3), (2, 2))],
)
def test_a_long_kernel_is_cut_into_pieces(kernel, dilation, pieces):
    graph = layer_and_gradients((1, 50, 37, 43), 70, Window.of(kernel, 1, 3, 3, dilation))

    assert pieces in {patches.phases for patches in patches_in(graph)}
    check(graph)


@pytest.mark.parametrize("arch", ["avx2", "avx512-zen"])
@pytest.mark.parametrize(
    ("batch", "stride", "dilation", "threads"), [(1, 1, 1, 1), (5, 1, 2, 2), (3, 2, 1, 3)]
)
def test_tiles_at_the_edges_skip_points(batch, stride, dilation, threads, arch):
    x = ops.input(name="x", shape=(batch, 140, 37 * stride, 37 * stride))
    window = Window.of((3, 3), stride, dilation, dilation, dilation)
    graph = Graph({"x": x}, {"y": ops.conv(x, ops.as_value(noise(150, 140, 3, 3)), window=window)})

    (patches,) = patches_in(graph, arch, threads)

    assert patches.edges[0].needed < patches.tiling.down.outputs
    assert patches.edges[1].needed < patches.tiling.across.outputs
    check(graph, arch, threads)


def test_a_target_without_winograd_keeps_a_nan_to_its_own_windows():
    graph = layer_and_gradients((1, 64, 24, 24), 64, Window.of((3, 3), 1, 1))
    arrays = {name: noise(*x.shape) for name, x in graph.inputs.items()}
    arrays["x"][0, 0, 9, 9] = np.nan
    usual, direct = (tvm.prepare(graph, Target(winograd=allowed)) for allowed in (True, False))

    assert {"Winograd", "InputTransform"} <= set(kernel_names(usual))
    assert not {"Winograd", "InputTransform"} & set(kernel_names(direct))
    assert np.isnan(tvm.start(direct).run(arrays)["y"]).sum() == 64 * 3 * 3


def test_a_large_gradient_by_the_weights_goes_by_blocks_of_channels():
    x, dy = ops.input(name="x", shape=(2, 340, 12, 12)), ops.input(name="dy", shape=(2, 330, 12, 12))
    graph = Graph({"x": x, "dy": dy}, {"dw": ops.conv_weight_gradient(x, dy, window=Window.of((3, 3), 1, 1))})

    assert kernel_names(plan(graph, "avx2")).count("Gemm") > 2
    check(graph, "avx2")
