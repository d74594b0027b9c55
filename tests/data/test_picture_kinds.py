"""Grey, CMYK, alpha, 16-bit and turned pictures give what a plain one gives, wherever pictures are read."""

import json
from itertools import repeat
from pathlib import Path

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image  # It comes with Matplotlib.

import netc
from netc.cli import main
from netc.data.darknet import BoxLabels, DetectionLoader, Listing
from tests.data.caffe_layers import database_layer, list_layer, read
from tests.train.squares import DETECTOR, sections, write_cfg

# Flat blocks of 8 x 8 come through JPEG unchanged.
GREY = np.kron(np.arange(20, 240, 30, np.uint8).reshape(2, 4), np.ones((16, 16), np.uint8))
PLAIN, FILES = "plain.png", ["grey.png", "palette.png", "alpha.PNG", "deep.png", "cmyk.jpg", "turned.jpg"]


@pytest.fixture(autouse=True)
def files():
    picture, exif = Image.fromarray(GREY), Image.Exif()
    for name, mode in (PLAIN, "RGB"), ("grey.png", "L"), ("palette.png", "P"), ("alpha.PNG", "RGBA"):
        picture.convert(mode).save(name)
    cv2.imwrite("deep.png", GREY.astype(np.uint16) * 257)
    picture.convert("CMYK").save("cmyk.jpg", quality=100)
    exif[ExifTags.Base.Orientation] = 6
    picture.rotate(90, expand=True).convert("RGB").save("turned.jpg", quality=100, exif=exif)


@pytest.mark.parametrize("name", FILES)
def test_darknets_training(name):
    Path("list.txt").write_text(name)
    Path(name).with_suffix(".txt").write_text("0 .5 .5 .2 .2")
    labels = BoxLabels(Listing("list.txt"), 1)
    loader = DetectionLoader(labels, *sections("flip=0", "[yolo] jitter=0"), most=1)

    loader.check()
    batch = next(loader.batches(1, repeat(GREY.shape), np.random.default_rng(0)))

    assert_allclose(batch["data"][0] * 255, [GREY] * 3, atol=1.01)


@pytest.mark.parametrize(
    ("net", "flags"),
    [
        (list_layer(batch=6), []),
        (list_layer("is_color: false", batch=6), []),
        (database_layer(batch=6), []),
        (database_layer("transform_param { force_color: true }", batch=6), ["--encoded"]),
    ],
    ids=["colour", "grey", "database", "encoded"],
)
def test_caffes_training(net, flags):
    Path("list.txt").write_text("".join(f"{name} 0\n" for name in FILES))
    assert main(["dataset", "images", "list.txt", "db", *flags]) == 0

    batch = read(net)["data"]

    assert_allclose(batch, np.broadcast_to(GREY, batch.shape), atol=1)


def test_detect(capsys):
    # An untrained batch norm divides by a variance of 0, which would leave every score at 0 or 1.
    cfg = write_cfg(DETECTOR.replace("batch_normalize=1", ""))
    netc.solver(cfg, backend="onnxruntime", threads=1).save("net.weights")

    assert main(["detect", "net.cfg", PLAIN, *FILES, "--json", "--thresh", "0", "--nms", "1"]) == 0

    found = json.loads(capsys.readouterr().out)
    scores = {name: [box["score"] for box in found if box["image"] == name] for name in (PLAIN, *FILES)}
    assert scores[PLAIN]
    for name in FILES:
        assert_allclose(scores[name], scores[PLAIN], atol=0.01, err_msg=name)
