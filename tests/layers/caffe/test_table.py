"""One row or more for each layer type. Every row is run on both back ends and with dynamic sizes.

The rows of CAFFE are also run forward and backward in real Caffe. What the forks' layers compute is
checked by the zoo and by the test_fork*.py files.
"""

import numpy as np
import onnx
import pytest

import netc
from netc.backends import Target, build
from netc.graph import Graph, ops
from netc.graph.autodiff import backward
from netc.graph.evaluate import evaluate
from netc.layers import REGISTRY
from netc.layers.registry import type_of
from tests.layers.caffe.live import assert_like_caffe, run_caffe
from tests.layers.caffe.table import CAFFE, FORKS, OTHER_SIZES, SIZES
from tests.layers.nets import assert_close, noise


def rows(table):
    return pytest.mark.parametrize("row", table, ids=[row.kind for row in table])


def test_every_layer_with_bottoms_and_tops_has_a_row():
    tested = {REGISTRY[type_of(row.net(SIZES).load().proto.layer[-1])].function for row in CAFFE + FORKS}
    untested = {lowering.function for lowering in REGISTRY.values()} - tested
    ours = [f for f in untested if str(f.__module__).startswith("netc.layers.caffe")]
    assert [f.__name__ for f in ours if not f.__module__.endswith("sources")] == []


@pytest.fixture(scope="module")
def from_caffe(caffe, tmp_path_factory):
    nets = [row.net(SIZES, learning=True) for row in CAFFE]
    return dict(zip(CAFFE, run_caffe(caffe, nets, tmp_path_factory.mktemp("caffe")), strict=True))


@rows(CAFFE)
def test_forward_and_backward_as_in_caffe(row, from_caffe):
    assert_like_caffe(row.net(SIZES, learning=True), from_caffe[row])


@rows(CAFFE + FORKS)
def test_a_back_end_agrees_with_numpy(row, backend):
    net = row.net(SIZES)
    actual = net.run(backend)
    for name, expected in net.run().items():
        assert_close(actual[name], expected, name)


SMOOTH = (
    "Add BatchToSpaceND ChannelScale Concat Convolution Convolution3D DenseBlock DepthToSpace Flip HardSwish"
    " Lstm Mish Pad Reshape ResizeBilinear ResizeNearestNeighbor Reverse ROIAlign SeLu"
    " SpaceToBatchND Unpooling"
)


@rows([row for row in FORKS if row.kind in SMOOTH.split() or "pool: AVE" in row.fields])
def test_a_gradient_agrees_with_finite_differences(row):
    """Along one direction of the first bottom."""
    net, step = row.net(SIZES), 1e-3
    graph, x = net.lower().graph, net.inputs["x0"]
    direction, y = noise(*x.shape, seed=7), graph.outputs["y0"]
    weights = noise(*y.shape, seed=8)
    dx = backward({y: ops.as_value(weights)}, [graph.inputs["x0"]])[graph.inputs["x0"]]
    ends = [evaluate(graph, net.inputs | {"x0": x + n * direction})["y0"] for n in (step, -step)]
    slope = np.vdot(evaluate(Graph(graph.inputs, {"dx": dx}), net.inputs)["dx"], direction)
    assert slope == pytest.approx(np.vdot(ends[0] - ends[1], weights) / (2 * step), rel=0.01, abs=0.01)


@rows(FORKS)
@pytest.mark.filterwarnings("ignore:(?s).*untrained")
def test_a_forks_layer_exports_as_standard_operators(row):
    net = row.net(SIZES).load()
    if row.kind in ("MultiBoxLoss", "DetectionEvaluate"):  # They serve training, and match boxes in NumPy.
        with pytest.raises(netc.Error, match="an ONNX file cannot hold"):
            net.to_onnx()
        return
    model = net.to_onnx()
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} <= {""}


@rows(CAFFE + FORKS)
def test_dynamic_sizes_give_what_static_ones_do(row):
    graph = row.net(SIZES).lower(inputs=row.shapes(), stateful=False).graph
    program = build(graph, Target("onnxruntime", threads=1))
    for sizes in OTHER_SIZES:
        static = row.net(sizes)
        expected = static.run()
        for actual in evaluate(graph, static.inputs), program.run(static.inputs):
            for name in expected:
                assert_close(actual[name], expected[name], name)
