"""Every integer product, in every kernel, against NumPy in float64."""

import numpy as np
import pytest

from netc.backends import Target, tvm
from netc.backends.tvm.cpu import convolution
from netc.backends.tvm.cpu.integer import gemm as integer_gemm
from netc.backends.tvm.cpu.integer import gradient
from netc.backends.tvm.cpu.products import FLOATS, Pmaddubsw, Pmaddwd, Sdot, Smlal, Vpdpbusd, Vpdpwssd
from netc.backends.tvm.ir.packages import compiler
from netc.backends.tvm.target import machine_for, native_instruction_sets
from netc.graph import Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.integers import TOLERANCES, emulated, error, mixed_net, products_in
from tests.backends.tvm.machines import kernel_names, plan

X86 = [(arch, product) for arch in ("sse4", "avx2", "avx512") for product in (Pmaddwd, Pmaddubsw)]
VNNI = [(arch, product) for arch in ("avx2-vnni", "avx512-vnni") for product in (Vpdpwssd, Vpdpbusd)]
NEON = [("neon", Smlal), ("neon-dot", Sdot)]
KINDS = [("avx2", Pmaddwd), ("avx2", Pmaddubsw), ("avx512-vnni", Vpdpbusd)]


def precision_of(product):
    return "half" if product.bits == 16 else "int8"


@pytest.fixture
def run(monkeypatch):
    """Run a graph with a product that the cost model takes for free. It gives the outputs and the kernels."""
    compiler()

    def run(graph, inputs, arch, product, threads=1):
        for module in convolution, integer_gemm, gradient:
            monkeypatch.setattr(module, "products_for", lambda *_: (FLOATS, product(time=0)))
        if arch not in native_instruction_sets():
            monkeypatch.setattr("netc.backends.tvm.cpu.builder.CpuBuilder.intrinsic", emulated)
        program = tvm.start(executable := plan(graph, arch, threads, precision_of(product)))
        program.run(inputs)  # The second run finds the arena dirty.
        assert product(time=0) in products_in(executable)
        return program.run(inputs), set(kernel_names(executable))

    return run


def layer(array, w, stride=1, groups=1, dilation=1):
    x, window = (
        ops.input(name="x", shape=array.shape),
        Window.of(w.shape[2:], stride, w.shape[2] // 2, None, dilation),
    )
    graph = Graph({"x": x}, {"y": ops.conv(x, ops.as_value(w), window=window, groups=groups)})
    with np.errstate(invalid="ignore"):
        return graph, evaluate(graph, {"x": array.astype(float)})["y"]


@pytest.mark.parametrize(("arch", "product"), X86 + VNNI + NEON)
def test_ragged_layers_on_every_architecture(run, arch, product):
    x, arrays = ops.input(name="x", shape=(1, 9, 10, 71)), {"x": noise(1, 9, 10, 71)}
    layers = ((str(k), ops.as_value(noise(21, 71, k, k)), Window.of((k, k), 1, k // 2)) for k in (1, 3))
    graph = Graph(
        {"x": x}, {k: ops.conv(x.transpose(0, 3, 1, 2), w, window=window) for k, w, window in layers}
    )

    outputs, kernels = run(graph, arrays, arch, product)

    assert {"IntegerGemm", "IntegerWinograd"} <= kernels
    for name, expected in evaluate(graph, arrays).items():
        assert error(outputs[name], expected) < TOLERANCES[precision_of(product)]


@pytest.mark.parametrize(
    ("shape", "filters", "kernel", "options", "name"),
    [
        ((2, 24, 17, 19), 40, (3, 1), {"stride": 3}, "IntegerGemm"),
        ((3, 60, 7), 30, (3,), {"groups": 3, "dilation": 2}, "IntegerGemm"),
        ((1, 40, 1, 1), 99, (1, 1), {}, "IntegerGemm"),
        ((1, 66, 20, 21), 70, (3, 3), {"groups": 2}, "IntegerWinograd"),
        ((2, 33, 30, 27), 50, (5, 5), {"stride": 2}, "IntegerWinograd"),
    ],
)
def test_windows_and_groups_on_several_threads(run, shape, filters, kernel, options, name):
    x = noise(*shape)
    graph, expected = layer(x, noise(filters, shape[1] // options.get("groups", 1), *kernel), **options)

    outputs, kernels = run(graph, {"x": x}, "avx2", Pmaddwd, threads=3)

    assert name in kernels
    assert error(outputs["y"], expected) < TOLERANCES["half"]


@pytest.mark.parametrize(("arch", "product"), KINDS)
def test_no_sum_overflows_and_each_pixel_channel_and_filter_has_its_own_scale(run, arch, product):
    def decades(*shape):
        return (10 ** np.random.default_rng(shape).uniform(-4, 4, shape)).astype(np.float32)

    def check(x, w):
        graph, expected = layer(x, w)
        y = run(graph, {"x": x}, arch, product)[0]["y"]
        scales = np.sqrt(np.einsum("nchw,fc->nfhw", x.astype(float) ** 2, w[..., 0, 0].astype(float) ** 2))
        assert error(y / scales, expected / scales) < TOLERANCES[precision_of(product)]

    signs = np.float32([1, -1] * 10).reshape(20, 1, 1, 1)
    x, w, channels = noise(1, 600, 4, 5), noise(20, 600, 1, 1), decades(600, 1, 1)
    check(np.ones_like(x) * signs.reshape(4, 5), np.ones_like(w) * signs)  # Cauchy-Schwarz's bound is met.
    check(x * channels * decades(4, 5), w / channels * decades(20, 1, 1, 1))


@pytest.mark.parametrize(("arch", "product"), KINDS)
def test_blank_pixels_and_dead_filters_give_zeros_and_a_nan_stays_in_its_pixel(run, arch, product):
    x, w = noise(1, 600, 4, 5), noise(20, 600, 1, 1)
    x[:, 7], w[:, 7], w[5], x[..., 3], x[0, 300, 1, 1] = 1e12, 0, 0, 0, np.nan
    graph, expected = layer(x, w)

    y = run(graph, {"x": x}, arch, product)[0]["y"]

    np.testing.assert_array_equal(np.isnan(y), np.isnan(expected))
    assert not y[expected == 0].any()
    assert error(np.nan_to_num(y), np.nan_to_num(expected)) < TOLERANCES[precision_of(product)]


@pytest.mark.parametrize(
    ("arch", "product", "shape", "kernel"),
    [
        ("avx2", Pmaddwd, (3, 70, 13, 11), 3),
        ("avx2", Pmaddwd, (3, 67, 31, 29), 1),  # A sum for each item.
        ("avx512-vnni", Vpdpwssd, (1, 150, 9, 9), 1),
    ],
)
def test_weights_that_change_and_both_gradients(run, arch, product, shape, kernel):
    window, (batch, channels, *sizes) = Window.of((kernel, kernel), 1, kernel // 2), shape
    shapes = {
        "x": (batch, *sizes, channels),
        "dy": (batch, *sizes, 140),
        "w": (140, kernel, kernel, channels),
    }
    inputs = {name: ops.input(name=name, shape=shape) for name, shape in shapes.items()}
    x, dy, w = (each.transpose(0, 3, 1, 2) for each in inputs.values())
    y, dx = ops.conv(x, w, window=window), ops.conv_transpose(dy, w, window=window)
    graph = Graph(inputs, {"y": y, "dx": dx, "dw": ops.conv_weight_gradient(x, dy, window=window)})
    arrays = {name: noise(*x.shape, seed=len(name)) for name, x in graph.inputs.items()}

    outputs, kernels = run(graph, arrays, arch, product, threads=2)

    assert "RoundedGemm" in kernels
    for name, expected in evaluate(graph, arrays).items():
        assert error(outputs[name], expected) < TOLERANCES["half"], name


def test_one_row_times_large_weights_reads_them_as_bfloat16():
    x, w = ops.input(name="x", shape=(1, 1100)), noise(1100, 1002)
    executable = plan(Graph({"x": x}, {"y": ops.relu(x) @ ops.as_value(w)}), "avx2", 2, "half")
    (gemv,) = (
        step.work for step in executable.steps[executable.signature.setup :] if hasattr(step.work, "short")
    )

    y = tvm.start(executable).run({"x": noise(1, 1100)})["y"]

    assert gemv.b.size < 0.51 * w.size
    assert error(y, np.maximum(noise(1, 1100), 0).astype(float) @ w) < TOLERANCES["half"]


def test_only_marked_layers_run_in_8_bits_and_float32_needs_no_dot_products():
    executable = tvm.prepare(mixed_net("int8"), Target(arch="avx512-zen", precision="int8"))

    steps = executable.steps[executable.signature.setup :]
    assert {step.origin: step.work.microkernel.product.bits for step in steps} == {"half": 16, "int8": 8}
    assert executable.key.machine.instruction_set == "avx512-vnni"
    assert machine_for("avx512-vnni") == machine_for("avx512")
