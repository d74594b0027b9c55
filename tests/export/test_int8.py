"""int8 files in QDQ form: each consumer gets the right numbers, and takes its integer kernels."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest

import netc.export
from tests.calibration.nets import LAYERS, blobs, error, load, pictures, scores
from tests.export import consumers

X = pictures(1, seed=1)


@pytest.fixture(scope="module")
def net():
    return load().calibrate([{"data": pictures(8)}])


def saved(net, folder, target="onnxruntime"):
    return netc.export.save(net, folder / "net.onnx", precision="int8", target=target).path


def kernels_of_onnxruntime(path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    onnxruntime.InferenceSession(path, options)
    return Counter(node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node)


@pytest.mark.parametrize(
    ("target", "run"),
    [
        *((target, consumers.onnxruntime) for target in ("onnxruntime", "tensorrt", "npu", "web")),
        ("opencv", consumers.opencv),
        ("onnxruntime", consumers.openvino),
        ("openvino", consumers.openvino),
    ],
)
def test_a_consumer_is_near_float32(net, target, run, tmp_path):
    if run is consumers.openvino:
        pytest.importorskip("openvino")
    onnx.checker.check_model(path := saved(net, tmp_path, target), full_check=True)
    assert 1e-4 < error(run(path, {"data": X})["scores"], scores(net.compile("onnxruntime"), X)) < 0.05


def test_onnxruntime_stays_in_bytes_from_the_input_to_the_scores(net, tmp_path):
    kernels = kernels_of_onnxruntime(saved(net, tmp_path))
    assert (kernels["QLinearConv"], kernels["QGemm"]) == (5, 1)
    assert (kernels["QuantizeLinear"], kernels["DequantizeLinear"]) == (1, 0)


def test_onnxruntime_leaves_a_wide_layer_in_float32(tmp_path):
    """It would round the weights of any layer between a DequantizeLinear and a QuantizeLinear."""
    weights = blobs()
    weights["first"][0][3] *= 1e-4
    weights["leaky"][0][:, 3] *= 300
    weights["scale"][1][3] = weights["first"][1][3] = 0
    net = load(weights).calibrate([{"data": pictures(8)}], max_error=0.05)
    convolutions = len(net.calibration.wide - {"scores"})

    assert "leaky" in net.calibration.wide and convolutions < 5
    assert kernels_of_onnxruntime(saved(net, tmp_path))["QLinearConv"] == 5 - convolutions


@pytest.mark.parametrize("target", ["onnxruntime", "openvino"])
def test_openvino_multiplies_in_bytes(net, target, tmp_path):
    openvino = pytest.importorskip("openvino")
    compiled = openvino.Core().compile_model(
        saved(net, tmp_path, target), "CPU", {"INFERENCE_NUM_THREADS": 1}
    )
    steps = [node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops()]
    products = [x for x in steps if x["layerType"].astype(str) in ("Convolution", "FullyConnected")]
    assert [x["runtimePrecision"].astype(str) in ("u8", "i8") for x in products] == [True] * len(LAYERS)


def test_tensorrt_gets_signed_bytes_without_a_zero_point_and_no_int32(net):
    graph = net.to_onnx(precision="int8", target="tensorrt").graph
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    zero_points = [constants[node.input[2]] for node in graph.node if node.op_type == "DequantizeLinear"]

    assert len(zero_points) == 2 * len(LAYERS)
    assert all(x.dtype == np.int8 and not x.any() for x in zero_points)


def test_the_bias_of_a_dead_filter_does_not_overflow(tmp_path):
    weights = blobs()
    weights["scores"][0][4], weights["scores"][1][4] = 1e-20, 3
    net = load(weights).calibrate([{"data": pictures(8)}])
    assert consumers.onnxruntime(saved(net, tmp_path), {"data": X})["scores"][0, 4] == pytest.approx(3, 1e-4)
