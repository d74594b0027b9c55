"""Stencils fused with the GEMMs around them. A cache of a few kilobytes makes small maps count as large."""

from dataclasses import replace

import numpy as np
import pytest

from netc.backends import tvm
from netc.backends.tvm import cpu
from netc.backends.tvm.cpu.bands import Bands, fuse_bands
from netc.backends.tvm.lowering.executable import Executable
from netc.backends.tvm.lowering.lower import lower
from netc.graph import Graph, Window, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.checking import assert_close
from tests.backends.tvm.graphs import noise
from tests.backends.tvm.machines import machine_like

POINT = Window.of((1, 1))


def conv(x, filters, window=POINT, groups=1):
    w = noise(filters, x.shape[1] // groups, *window.kernel)
    return ops.conv(x, ops.as_value(w / np.sqrt(w[0].size)), window=window, groups=groups) + noise(
        filters, 1, 1
    )


def depthwise(x, *geometry, **more):
    return ops.relu(conv(ops.relu(x), x.shape[1], Window.of(*geometry, **more), x.shape[1]))


def twice_read(x):
    wide = conv(x, 24)
    return conv(depthwise(wide, (3, 3), 1, 1), 24) + wide


# The net, and whether a GEMM is fused before its stencil and after it.
NETS = {
    "residual": (lambda x: conv(depthwise(conv(x, 24), (3, 3), 1, 1), 8) + x, True, True),
    "strided": (lambda x: conv(depthwise(conv(x, 36), (3, 3), 2, 0, 1), 12), True, True),
    "dilated": (lambda x: depthwise(conv(x, 16), (5, 3), 1, (5, 1), dilation=(2, 1)), True, False),
    "sparse": (lambda x: depthwise(conv(x, 16), (2, 2), (3, 1), 3), True, False),
    "pooled": (
        lambda x: ops.max_pool(conv(x, 16, Window.of((3, 3), 1, 1)), window=Window.of((3, 3), 2, 1)),
        True,
        False,
    ),
    "read twice": (twice_read, False, True),
}


def planned(graph, arch, threads, precision="fp32", fusing=fuse_bands):
    machine = replace(machine_like(arch, threads, precision), cache=24000, winograd=False)
    return Executable(fusing(lower(graph, machine, cpu)))


@pytest.mark.parametrize(
    ("name", "arch", "threads"),
    [*((name, "avx2", 1) for name in NETS), ("residual", "avx512", 3), ("residual", "neon", 2)],
)
def test_bands_give_the_whole_maps_results(name, arch, threads):
    (net, *fused), x = NETS[name], ops.input(name="x", shape=(1, 8, 181, 14))
    graph, arrays = Graph({"x": x}, {"y": net(x)}), {"x": noise(*x.shape, seed=1)}

    program = tvm.start(executable := planned(graph, arch, threads))

    (bands,) = (step.work for step in executable.steps if isinstance(step.work, Bands))
    assert [bool(bands.before), bool(bands.after)] == fused
    for _ in range(2):
        assert_close(program.run(arrays), evaluate(graph, arrays))


def test_integer_gemms_give_the_same_bits_in_bands():
    x = ops.input(name="x", shape=(1, 48, 45, 12))
    graph, arrays = (
        Graph({"x": x}, {"y": conv(depthwise(conv(x, 64), (3, 3), 1, 1), 48)}),
        {"x": noise(*x.shape)},
    )

    fused, apart = (planned(graph, "avx2", 1, "half", each) for each in (fuse_bands, lambda same: same))

    (bands,) = (step.work for step in fused.steps if isinstance(step.work, Bands))
    assert bands.before.microkernel.product.bits == bands.after.microkernel.product.bits == 16
    np.testing.assert_array_equal(*(tvm.start(each).run(arrays)["y"] for each in (fused, apart)))
