"""What only the emulator can tell: the traffic of a step, other orders of threads, and planted faults."""

import re

import pytest

from netc.backends.tvm.cuda import nvrtc
from netc.graph import Graph, Window
from tests.backends.tvm.cuda import emulator
from tests.backends.tvm.cuda.checking import check, linear_solver
from tests.backends.tvm.graphs import layer_and_gradients, sums


def convolution():
    graph = layer_and_gradients((1, 20, 9, 9), 40, Window.of((3, 3), 1, 1))
    return Graph(graph.inputs, {"y": graph.outputs["y"]})


@pytest.fixture
def backwards():
    emulator.counter("backwards").value = 1
    yield
    emulator.counter("backwards").value = 0


@pytest.mark.parametrize(
    ("graph", "precision"), [(convolution, "fp32"), (convolution, "fp16"), (sums, "fp32")]
)
def test_the_order_of_threads_does_not_matter(graph, precision, backwards):
    check(graph(), precision)


@pytest.mark.parametrize(
    ("graph", "precision", "pattern", "fault"),
    [
        pytest.param(convolution, "fp32", r"__syncthreads\(\);", "", id="no barrier"),
        pytest.param(sums, "fp32", r"__syncthreads\(\);", "", id="no barrier in a sum"),
        pytest.param(
            convolution, "tf32", r"(local\w*\[\d\] = )0x0p\+0f", r"\g<1>1", id="no zeros in the padding"
        ),
        pytest.param(convolution, "fp16", r"\{%8, %9\}", "{%9, %8}", id="fragments swapped"),
        pytest.param(convolution, "tf32", r"< \(uint\)9\)", "< (uint)8)", id="border too narrow"),
    ],
)
def test_a_planted_fault_is_caught(graph, precision, pattern, fault, tmp_path, monkeypatch):
    def faulty(source, arch):
        source, count = re.subn(pattern, fault, source)
        planted.append(count)
        return emulator.compile_kernels(source, arch)

    planted = []
    monkeypatch.setenv("NETC_CACHE", str(tmp_path))
    monkeypatch.setattr(nvrtc, "compile_cubin", faulty)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        check(graph(), precision)
    assert all(planted)


def test_an_update_is_one_graph_and_moves_only_its_batch_and_its_loss(tmp_path):
    solver, batch = linear_solver(tmp_path, 1, device="cuda")
    solver.step(batch)
    counters = emulator.counter("graph_launches"), emulator.counter("host_bytes")
    for counter in counters:
        counter.value = 0

    outputs = solver.step(batch) and solver.outputs

    numbers = sum(array.size for array in (*batch.values(), *outputs.values())) + 1  # And the rate.
    assert [counter.value for counter in counters] == [1, 4 * numbers]
