import numpy as np
import pytest

import netc
from netc.backends import Target, onnxruntime
from netc.export import save
from netc.graph import ops
from netc.layers import REGISTRY, lowers
from tests.export.nets import CLASSIFIER, YOLO, metadata, pictures, run
from tests.graph.primitive_cases import assert_same
from tests.zoo.case import Case

DYNAMIC = {"data": ("N", 3, "H", "W")}
SIZES = {
    "darknet/yolov4-tiny": [(96, 96), (64, 160), (224, 128)],
    "caffe/fcn8s": [(8, 8), (13, 41), (40, 27)],
    "caffe/res10-ssd-face": [(150, 150), (97, 180), (201, 64)],
    "caffe/mtcnn-pnet": [(12, 12), (37, 50), (64, 13)],
}


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.exhaustive] * ("fcn" in x)) for x in SIZES]
)
def test_one_dynamic_file_matches_static_ones(name, shared, tmp_path):
    case = Case.load(shared / "zoo" / name)
    weights = case.weights(tmp_path)

    def session(shape):
        save(netc.load(case.model, weights, inputs={"data": shape}), tmp_path / "net.onnx")
        return onnxruntime.load(tmp_path / "net.onnx", Target(threads=1))

    dynamic = session(DYNAMIC["data"])
    for size in SIZES[name]:
        for batch in 1, 2:
            inputs = {"data": pictures(batch, 3, *size)}
            assert_same(dynamic.run(inputs), session((batch, 3, *size)).run(inputs))
    for path in tmp_path.iterdir():
        path.unlink()


def test_a_file_tells_the_step_at_which_its_maps_meet():
    model = netc.load(YOLO, inputs=DYNAMIC).to_onnx()
    assert metadata(model)["size_step"] == "8"
    assert run(model, pictures(3, 3, 8, 48))["detections"].shape == (3, 2 * (6 + 24), 7)


def test_a_fully_connected_layer_fixes_the_size_but_not_the_batch():
    model = netc.load(CLASSIFIER, inputs={"data": ("N", 3, 8, 8)}).to_onnx()
    assert run(model, pictures(7, 3, 8, 8))["prob"].shape == (7, 5)
    with pytest.raises(netc.Error, match=r':13:1: error: InnerProduct layer "fc" fixes a size'):
        netc.load(CLASSIFIER, inputs=DYNAMIC).to_onnx()


@pytest.fixture
def net_of():
    """Makes a net whose one layer is a function."""

    def make(function, size=6):
        lowers("Careless")(lambda layer, x: function(x))
        text = f"""input: "data" input_dim: [1, 3, {size}, {size}]
            layer {{ name: "mine" type: "Careless" bottom: "data" top: "y" }}"""
        return netc.load(text.encode(), inputs=DYNAMIC)

    yield make
    del REGISTRY["Careless"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + np.arange(x.shape[3]),
        lambda x: x / float(x.shape[2]),
        lambda x: x.reshape(int(x.shape[0]), -1),
        lambda x: sum(ops.slice(x, axis=0, start=item, length=1) for item in range(x.shape[0])),
    ],
)
def test_a_layer_that_bakes_its_example_in_is_named(function, net_of):
    with pytest.raises(netc.Error, match=r':2:13: error: layer "mine" depends on a size'):
        net_of(function).to_onnx()


def test_a_file_that_holds_only_at_some_sizes_fails_at_the_others(net_of):
    model = net_of(lambda x: ops.relu(x) if x.shape[2] % 2 else ops.tanh(x), 6).to_onnx()

    assert metadata(model)["size_step"] == "2"
    assert_same(run(model, x := pictures(1, 3, 10, 4)), {"y": np.tanh(x)})
    with pytest.raises(Exception, match="must differ from the net's own by a multiple of 2"):
        run(model, pictures(1, 3, 7, 4))


@pytest.mark.parametrize("size", [1, 6])
def test_sizes_that_happen_to_be_equal_in_the_file_are_not_taken_as_equal(net_of, size):
    model = net_of(lambda x: x.reshape(*x.shape[:2], x.shape[3], x.shape[2]), size).to_onnx()
    assert run(model, pictures(1, 3, 4, 5))["y"].shape == (1, 3, 5, 4)
