import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc.export import TARGETS
from tests.export.nets import CLASSIFIER, YOLO, metadata, pictures, run
from tests.zoo.case import Case

X = pictures(2, 3, 24, 32)
PIXELS = [32, 24, 32, 24]


def yolo(batch=2, **keywords):
    return netc.load(YOLO, inputs={"data": (batch, 3, 24, 32)}, **keywords)


@pytest.fixture(scope="module")
def rows():
    return yolo().compile("onnxruntime", threads=1).run({"data": X})["detections"]


def corners(rows):
    return np.concatenate([rows[..., :2] - rows[..., 2:4] / 2, rows[..., :2] + rows[..., 2:4] / 2], -1)


@pytest.mark.parametrize("target", ["onnxruntime", "tensorrt", "web"])
def test_most_targets_get_the_decoded_boxes(target, rows):
    model = yolo().to_onnx(target=target)
    assert model.opset_import[0].version == 13
    assert_allclose(run(model, X)["detections"], rows, atol=1e-5)


def test_deepstream_gets_corners_in_pixels_and_the_best_class(rows):
    model = yolo("N").to_onnx(target="deepstream")
    expected = np.dstack([corners(rows) * PIXELS, rows[..., 5:].max(2), rows[..., 5:].argmax(2)])
    assert model.graph.input[0].name == "input"
    assert_allclose(run(model, X)["output"], expected, atol=1e-3)


def test_frigate_gets_a_column_for_each_box_without_objectness(rows):
    expected = np.dstack([rows[:1, :, :4] * PIXELS, rows[:1, :, 5:]]).transpose(0, 2, 1)
    assert_allclose(run(yolo(1).to_onnx(target="frigate"), X[:1])["output"], expected, atol=1e-3)


def test_frigate_always_gets_more_boxes_than_entries():
    cfg = YOLO.replace(b"classes=2", b"classes=200").replace(b"filters=14", b"filters=410")
    output = run(netc.load(cfg).to_onnx(target="frigate"), X[:1])["output"]
    assert output.shape == (1, 204, 205)
    assert output[0, :, :120].all() and not output[0, :, 120:].any()


def test_opencv_gets_each_head_cell_by_cell(rows):
    outputs = run(yolo("N").to_onnx(target="opencv"), X)
    assert {name: array.shape for name, array in outputs.items()} == {
        "yolo_3": (2, 24, 7),
        "yolo_8": (2, 96, 7),
    }
    assert_allclose(outputs["yolo_3"][:, 0::2], rows[:, :12], atol=1e-5)
    assert_allclose(outputs["yolo_3"][:, 1::2], rows[:, 12:24], atol=1e-5)


def test_opencv_gets_outputs_named_after_layers():
    assert list(run(netc.load(CLASSIFIER).to_onnx(target="opencv"), pictures(1, 3, 8, 8))) == ["softmax"]


def test_an_npu_gets_the_last_convolutions_and_the_settings_to_decode_them():
    model = yolo().to_onnx(target="npu")
    makers = {node.output[0]: node.op_type for node in model.graph.node}
    assert {y.name: makers[y.name] for y in model.graph.output} == {"layer2": "Conv", "layer7": "Conv"}
    assert [head["yolo_param"]["mask"] for head in json.loads(metadata(model)["decoding"])] == [
        [2, 3],
        [0, 1],
    ]


def test_an_npu_gets_the_last_convolutions_of_an_ssd(shared):
    model = netc.load(shared / "zoo/caffe/res10-ssd-face/deploy.prototxt").to_onnx(target="npu")
    makers = {node.output[0]: node.op_type for node in model.graph.node}
    assert [makers[y.name] for y in model.graph.output] == ["Conv"] * 12


def test_scores_under_a_threshold_become_zero(rows):
    thresh = float(np.median(rows[..., 5:]) + 1e-4)
    expected = np.dstack([rows[..., :5], np.where(rows[..., 5:] > thresh, rows[..., 5:], 0)])
    assert_allclose(run(yolo().to_onnx(thresh=thresh), X)["detections"], expected, atol=1e-5)


def test_nms_keeps_what_opencvs_does(rows):
    expected = []
    for item, label in np.ndindex(2, 2):
        boxes, scores = corners(rows[item]), rows[item, :, 5 + label]
        kept = cv2.dnn.NMSBoxes(
            np.hstack([boxes[:, :2], rows[item, :, 2:4]]).tolist(), scores.tolist(), 0.2, 0.3
        )
        expected += [(item, label, scores[i], *boxes[i]) for i in kept]

    found = run(yolo("N").to_onnx(nms=True, thresh=0.2, overlap=0.3), X)["detections"]

    assert 10 < len(expected) < (rows[..., 5:] > 0.2).sum()
    assert_allclose(found[0, 0], expected, atol=1e-5)


def test_nms_may_find_nothing():
    assert run(yolo().to_onnx(nms=True, thresh=1), X)["detections"].shape == (1, 1, 0, 7)


def test_a_kind_of_nms_that_onnx_lacks_is_reported_at_its_line():
    with pytest.warns(netc.InputWarning, match=r"(?s)plain IoU.*nms_kind=diounms"):
        netc.load(YOLO + b"nms_kind=diounms\n").to_onnx(nms=True)


@pytest.mark.parametrize("target", ["onnxruntime", "opencv"])
def test_preprocessing_in_the_graph_takes_bytes_as_the_consumer_decodes_them(target):
    net, rgb = netc.load(CLASSIFIER), (pictures(1, 8, 8, 3) * 255).astype(np.uint8)
    blob = (rgb[..., ::-1] - np.float32([104, 117, 123])).transpose(0, 3, 1, 2) * 0.02

    model = net.to_onnx(target=target, preprocess=True, mean=(104, 117, 123), scale=0.02)

    (prob,) = run(model, rgb[..., ::-1].copy() if target == "opencv" else rgb).values()
    assert_allclose(prob, run(net.to_onnx(), blob.copy())["prob"], atol=1e-6)


def test_preprocessing_that_nobody_has_told_gets_a_warning():
    with pytest.warns(netc.InputWarning, match="does not say how its pictures are prepared"):
        netc.load(CLASSIFIER).to_onnx(preprocess=True)


def test_a_darknet_net_knows_its_preprocessing():
    rgb = (pictures(2, 24, 32, 3) * 255).astype(np.uint8)
    expected = run(yolo().to_onnx(), (rgb / np.float32(255)).transpose(0, 3, 1, 2).copy())
    assert_allclose(
        run(yolo().to_onnx(preprocess=True), rgb)["detections"], expected["detections"], atol=1e-5
    )


def test_half_precision_halves_a_trained_net_and_keeps_its_boxes(shared):
    case = Case.load(shared / "zoo/darknet/trained-yolo-fastest-1.1")
    x = case.inputs()["data"]
    net = netc.load(case.model, case.weights(None), inputs={"data": x.shape})
    full, half = net.to_onnx(), net.to_onnx(precision="fp16")
    assert half.ByteSize() < 0.55 * full.ByteSize()
    assert_allclose(run(half, x)["detections"], run(full, x)["detections"], rtol=0.05, atol=0.02)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("opset", [11, 21])
def test_every_target_takes_the_first_and_last_opset(target, opset):
    model, plain = yolo(1).to_onnx(target=target, opset=opset), yolo(1).to_onnx(target=target)
    assert model.opset_import[0].version == opset
    for actual, expected in zip(run(model, X[:1]).values(), run(plain, X[:1]).values(), strict=True):
        assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("net", "options", "message"),
    [
        (yolo, {"target": "opencv5"}, 'Did you mean "opencv"'),
        (yolo, {"opsett": 13}, 'Did you mean "opset"'),
        (yolo, {"opset": 22}, "11 to 21"),
        (yolo, {"precision": "int8"}, "fp32, fp16"),
        (yolo, {"nms": True, "thresh": 25}, "from 0 to 1"),
        (yolo, {"target": "npu", "nms": True}, "cannot have --nms"),
        (yolo, {"target": "frigate"}, "one picture at a time"),
        (yolo, {"preprocess": True, "mean": (1, 2)}, "2 means for 3 channels"),
        (lambda: yolo("N"), {"target": "npu"}, "cannot have a dynamic axis"),
        (lambda: yolo(outputs=["layer2"]), {"target": "deepstream"}, "Leave out --blob"),
        (lambda: netc.load(CLASSIFIER), {"nms": True}, "Darknet detector"),
    ],
)
def test_what_cannot_be_had_is_refused(net, options, message):
    with pytest.raises(netc.Error, match=message):
        net().to_onnx(**options)


def troublesome(node):
    """What some reader refuses or gets wrong, of all that ONNX defines."""
    settings = {attribute.name for attribute in node.attribute if attribute.i}
    return (
        node.op_type in ("ConstantOfShape", "LpNormalization", "MaxRoiPool", "MaxUnpool", "Mish")
        or (node.op_type == "MaxPool" and len(node.output) > 1)
        or bool(node.domain or settings & {"ceil_mode", "count_include_pad"})
    )


@pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")
@pytest.mark.parametrize("framework", ["caffe", "darknet"])
def test_no_layer_needs_what_readers_lack(framework, monkeypatch):
    found = {}
    for folder in sorted(Path(__file__).parents[1].glob(f"zoo/{framework}/unit-*")):
        monkeypatch.chdir(folder)
        case = Case.load(folder)
        model = case.net(None, case.spec["outputs"]).to_onnx(target="tensorrt")
        found[folder.name] = [node.op_type for node in model.graph.node if troublesome(node)]
    assert len(found) > 50 and {name: nodes for name, nodes in found.items() if nodes} == {}
