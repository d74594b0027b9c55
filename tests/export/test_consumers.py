"""Exports run in other people's runtimes, against what real Caffe and Darknet computed."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import netc
from netc import opencv
from netc.export import save
from tests.export import consumers
from tests.export.nets import YOLO, pictures
from tests.graph.primitive_cases import assert_same
from tests.zoo.case import TOLERANCE, Case

pytestmark = pytest.mark.filterwarnings("ignore::netc.errors.InputWarning")

UNITS = sorted(Path(__file__).parents[1].glob("zoo/*/unit-*"))
PUBLISHED = (
    "darknet/trained-yolo-fastest-1.1",
    "darknet/yolov4-tiny",
    "caffe/res10-ssd-face",
    "caffe/wechat-sr",
)


@pytest.fixture(scope="module", params=["opencv", "openvino", "web"])
def consumer(request):
    """The target to export for, and the function that runs the file."""
    if request.param == "web":
        folder = os.environ.get("NETC_TEST_WEB") or pytest.skip(
            "NETC_TEST_WEB names no folder with onnxruntime-web"
        )
        with consumers.web(folder) as run:
            yield "web", run
    elif request.param == "openvino":
        pytest.importorskip("openvino")
        yield "onnxruntime", consumers.openvino
    else:
        yield "opencv", consumers.opencv


def check(case, consumer, scratch, dynamic=False):
    (target, run), inputs = consumer, case.inputs()
    shapes = {name: ("N", x.shape[1], "H", "W") if dynamic else x.shape for name, x in inputs.items()}
    net = case.net(case.weights(scratch), case.spec["outputs"], shapes)
    path, model = save(net, scratch / "net.onnx", target=target)
    onnx.checker.check_model(path, full_check=True)

    outputs = run(path, {x.name: inputs[x.name] for x in model.graph.input})

    errors = {
        name: case.error(name, outputs[y.name])
        for name, y in zip(case.spec["outputs"], model.graph.output, strict=True)
    }
    assert {name: error for name, error in errors.items() if not error <= TOLERANCE} == {}


@pytest.mark.parametrize("folder", UNITS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_every_layer(folder, consumer, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    check(Case.load(folder), consumer, tmp_path)


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", PUBLISHED)
def test_published_nets(name, dynamic, consumer, shared, tmp_path):
    check(Case.load(shared / "zoo" / name), consumer, tmp_path, dynamic)


@pytest.mark.parametrize(
    ("keys", "options", "tolerance"),
    [
        (b"", {}, 1e-4),
        (b"", {"nms": True}, 1e-4),
        (b"nms_kind=greedynms", {"nms": True}, 1e-4),
        (b"nms_kind=greedynms", {"nms": True, "thresh": 1}, 1e-4),
        (b"", {"preprocess": True}, 1e-4),
        (b"", {"precision": "fp16"}, 1e-2),
    ],
    ids=str,
)
def test_each_option_at_several_sizes(keys, options, tolerance, consumer, tmp_path):
    target, run = consumer
    path, _ = save(
        netc.load(YOLO + keys, inputs={"data": ("N", 3, "H", "W")}),
        tmp_path / "net.onnx",
        target=target,
        **options,
    )
    for x in pictures(1, 3, 24, 32), pictures(2, 3, 16, 8):
        inputs = {
            "data": (x * 255).transpose(0, 2, 3, 1).astype(np.uint8, "C") if "preprocess" in options else x
        }
        assert_same(run(path, inputs), consumers.onnxruntime(path, inputs), tolerance)


@pytest.mark.parametrize("name", ["darknet/trained-yolo-fastest-1.1", "caffe/wechat-detect"])
def test_a_file_gives_in_opencv_5_what_the_drop_in_gives(name, shared, tmp_path):
    case = Case.load(shared / "zoo" / name)
    files, x = (case.model, case.weights(tmp_path)), case.inputs()["data"]
    net = netc.load(*files, inputs={"data": (1, x.shape[1], "H", "W")})
    path, _ = save(net, tmp_path / "net.onnx", target="opencv")
    drop_in = opencv.readNet(*files)
    names = drop_in.getUnconnectedOutLayersNames()
    # An SSD finds nothing in the blank picture.
    for blob in x, np.zeros((1, x.shape[1], 64, 96), np.float32):
        drop_in.setInput(blob)
        expected = dict(zip(names, drop_in.forward(names), strict=True))
        assert_same(consumers.opencv(path, {"data": blob}), expected, TOLERANCE)
