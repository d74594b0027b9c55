"""Reading pictures, and fitting them to a net."""

import struct

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import netc
from netc import pictures
from netc.ir import Preprocessing
from tests.frontends.darknet.nets import in_darknet

RGB = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
BGR = RGB[..., ::-1]


def test_resizing_and_letterboxing_equal_darknets(darknet, tmp_path):
    rng, prepared = np.random.default_rng(0), {}
    for index in range(60):
        picture = rng.integers(0, 256, (*rng.integers(30, 200, 2), 3), np.uint8)
        frame = rng.integers(20, 100, 2).tolist()
        planes = np.ascontiguousarray(picture.transpose(2, 0, 1) / 255, np.float32)
        np.savez(tmp_path / f"{index}.npz", planes=planes, frame=frame)
        for fit in "stretch", "letterbox":
            steps = Preprocessing("RGB", 1 / 255, fit=fit, align_corners=True)
            prepared[f"{index}.{fit}.npy"], _ = pictures.prepare(picture, (3, *frame), steps)
    in_darknet(darknet, "fit", tmp_path)
    for name, ours in prepared.items():
        assert_allclose(ours, np.load(tmp_path / name), atol=1e-4, err_msg=name)


def test_cropping_takes_the_middle_and_caffe_gets_bgr_less_the_mean():
    item, _ = pictures.prepare(RGB, (3, 6, 6), Preprocessing(scale=2, mean=(1, 2, 3), fit="crop"))
    assert_array_equal(item.transpose(1, 2, 0), (BGR[:, 1:7] - np.array([1, 2, 3])) * 2)


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("size", [(1, 1), (1, 50), (50, 1)])
def test_the_thinnest_pictures_fit(size, fit):
    steps = Preprocessing(fit=fit, align_corners=True)
    item, _ = pictures.prepare(np.full((*size, 3), 9, np.uint8), (1, 5, 5), steps)
    assert item.shape == (1, 5, 5)
    assert item[0, 2, 2] == pytest.approx(9)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (BGR, RGB),
        (RGB[..., 0], RGB[..., [0, 0, 0]]),
        (np.dstack([BGR, np.full((6, 9), 200, np.uint8)]), RGB),
        (BGR.astype(np.uint16) * 257, RGB),
    ],
    ids=["colour", "grey", "alpha", "16 bits"],
)
def test_every_kind_of_picture_becomes_rgb(stored, expected, tmp_path):
    path = tmp_path / "ein Bär.PNG"
    path.write_bytes(cv2.imencode(".png", stored)[1])
    assert_array_equal(pictures.read(path), expected)


def test_a_cmyk_picture_becomes_rgb(tmp_path):
    from PIL import Image  # It comes with Matplotlib.

    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "red.jpg")
    assert_allclose(pictures.read(tmp_path / "red.jpg")[4, 4], [255, 0, 0], atol=3)


def test_a_picture_is_turned_by_its_exif_data(tmp_path):
    plain = cv2.imencode(".jpg", BGR)[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    (tmp_path / "plain.jpg").write_bytes(plain)
    (tmp_path / "turned.jpg").write_bytes(
        plain[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + plain[2:]
    )
    assert_array_equal(
        pictures.read(tmp_path / "turned.jpg"), np.rot90(pictures.read(tmp_path / "plain.jpg"), -1)
    )


@pytest.mark.parametrize("content", [b"", b"<html>"])
def test_what_is_not_a_picture_is_refused(content, tmp_path):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(netc.Error, match=r"a\.jpg: error: this is not a picture"):
        pictures.read(tmp_path / "a.jpg")
