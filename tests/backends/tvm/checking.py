"""Comparisons of compiled graphs with NumPy."""

import numpy as np

from netc.backends import Target, tvm
from netc.graph import Graph, ops
from netc.graph.evaluate import evaluate
from tests.backends.tvm.graphs import INPUTS, noise, small_net
from tests.backends.tvm.machines import kernel_names, plan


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
    return set(kernel_names(executable))


def assert_right(outputs):
    np.testing.assert_allclose(outputs["y"], evaluate(small_net(), INPUTS)["y"], rtol=1e-4)


def check_updates_that_read_each_other(device):
    """An update must not overwrite what it, or another, still has to read."""

    def graph():
        a, b = (ops.variable(array=noise(20, 20)) for _ in range(2))
        return Graph({}, {}, {a: a.transpose(1, 0) + a, b: ops.tanh(a @ b) + b})

    expected, actual = graph(), graph()
    program = tvm.build(actual, Target(device=device))
    for _ in range(2):
        evaluate(expected, {})
        program.run({})

    for variable, reference in zip(actual.updates, expected.updates, strict=True):
        np.testing.assert_allclose(variable.array, reference.array, atol=1e-4)
