"""The error of half and int8 on published nets with their trained weights, and on a photograph."""

import cv2
import numpy as np
import pytest

import netc
from netc import pictures
from netc.vision.boxes import iou
from tests.calibration.nets import error

# The net's folder, its input's shape, the mean and scale of its pixels, its outputs and their largest error.
NETS = {
    "lenet-v1-trained": ((1, 1, 28, 28), 0, 1 / 256, ["ip2"], 0.05),
    "mtcnn-onet": ((1, 3, 48, 48), 127.5, 1 / 128, ["conv6-1", "conv6-2", "conv6-3"], 0.2),
    "ultraface-rfb": ((1, 3, 120, 160), 127, 1 / 128, ["boxes", "scores"], 0.1),
    "waifu2x-upresnet10": ((1, 3, 40, 48), 0, 1 / 255, ["/conv_post"], 0.05),
}


def crops(path, count):
    """Parts of a photograph, of half its height and width or more."""
    picture, rng = pictures.read(path), np.random.default_rng(0)
    for margins in rng.uniform(0, 0.25, (count, 2, 2)) * picture.shape[:2]:
        (top, left), (bottom, right) = margins.astype(int)
        yield picture[top : -1 - bottom, left : -1 - right]


def batch(photographs, shape, mean, scale):
    items = [cv2.resize(each, shape[:1:-1], interpolation=cv2.INTER_AREA) for each in photographs]
    return (np.array(items, np.float32).transpose(0, 3, 1, 2)[:, : shape[1]] - mean) * scale


@pytest.mark.parametrize("name", NETS)
def test_int8_stays_within_its_error_on_another_photograph(name, shared):
    (shape, mean, scale, outputs, limit), folder = NETS[name], shared / "zoo/caffe" / name
    files = folder / "deploy.prototxt", folder / "trained.caffemodel"
    (blob,) = netc.load(*files).declared_inputs
    seen, unseen = (
        batch(crops(shared / "zoo/images" / file, 8), shape, mean, scale)
        for file in ("person.jpg", "dog.jpg")
    )
    net = netc.load(*files, inputs={blob: unseen.shape}, outputs=outputs).calibrate([{blob: seen}], threads=1)

    actual, expected = (
        net.compile("onnxruntime", threads=1, precision=each).run({blob: unseen}) for each in ("int8", "fp32")
    )

    assert len(net.calibration.wide) < len(net.calibration.layers)
    assert max(error(actual[output], expected[output]) for output in outputs) < limit


@pytest.fixture(scope="module")
def yolo(shared):
    stem = shared / "zoo/darknet/trained-yolo-fastest-1.1/yolo-fastest-1.1"
    net = netc.load(f"{stem}.cfg", f"{stem}.weights")
    seen = batch(crops(shared / "zoo/images/person.jpg", 6), (1, 3, 320, 320), 0, 1 / 255)
    return net.calibrate([{"data": seen}], threads=1)


@pytest.mark.parametrize(
    ("backend", "precision", "overlap", "slack"),
    [("onnxruntime", "int8", 0.8, 0.15), ("tvm", "int8", 0.8, 0.15), ("tvm", "half", 0.99, 0.005)],
)
def test_a_detector_keeps_its_boxes(yolo, backend, precision, overlap, slack, shared):
    dog = {"data": batch([pictures.read(shared / "zoo/images/dog.jpg")], (1, 3, 320, 320), 0, 1 / 255)}
    (expected,) = yolo.compile("onnxruntime", threads=1).run(dog)["detections"]

    (actual,) = yolo.compile(backend, threads=1, precision=precision).run(dog)["detections"]

    found = expected[:, 5:].max(1) > 0.25
    assert found.sum() >= 4 and iou(actual[found, :4], expected[found, :4]).min() > overlap
    assert 0 < np.abs(actual[:, 5:] - expected[:, 5:]).max() < slack
