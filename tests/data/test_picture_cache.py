"""Pictures for training are reduced, and kept within a bound."""

from itertools import repeat

import cv2
import numpy as np
import pytest
from PIL import Image

from netc import pictures
from netc.data.darknet import BoxLabels, DetectionLoader, Listing
from netc.data.darknet.cache import PictureCache
from tests.train.squares import sections, write_data


def write(path, height=600, width=800, **options):
    ramps = np.dstack([*np.mgrid[0 : 255 : height * 1j, 0 : 255 : width * 1j], np.zeros((height, width))])
    Image.fromarray(ramps.astype(np.uint8)).save(path, **options)
    return path


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("least", [(400, 400), (64, 100), (20, 20)])
def test_a_picture_is_reduced_to_under_twice_what_the_net_needs(name, least):
    picture = PictureCache().read(write(name), least)

    assert 1 <= min(np.divide(picture.shape[:2], least)) < 2
    whole = cv2.resize(pictures.read(name), picture.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(picture.astype(int) - whole).mean() < 1.5


def test_a_reduced_photograph_is_upright():
    (exif := Image.Exif())[0x0112] = 6

    assert PictureCache().read(write("a.jpg", exif=exif), (200, 100)).shape == (200, 150, 3)


def test_pictures_are_kept_while_there_is_room_and_their_files_stay_the_same(monkeypatch):
    monkeypatch.setenv("NETC_PICTURE_CACHE", "2")
    cache, least = PictureCache(), (600, 800)
    a, b = (cache.read(write(name), least) for name in ("a.jpg", "b.jpg"))

    assert cache.read("a.jpg", least) is a
    assert cache.read("b.jpg", least) is not b and np.array_equal(cache.read("b.jpg", least), b)
    assert cache.read("a.jpg", (300, 400)).shape == (300, 400, 3)
    assert cache.read(write("a.jpg", 60, 80), least).shape == (60, 80, 3)


def test_nothing_is_decoded_after_the_first_pass(monkeypatch):
    write_data(40)
    loader = DetectionLoader(BoxLabels(Listing("list.txt"), 2), *sections(""), most=1)
    batches = loader.batches(8, repeat((32, 32)), np.random.default_rng(0))
    for _ in range(5):
        next(batches)
    monkeypatch.delattr(pictures, "decode")

    assert all(next(batches)["boxes"].any() for _ in range(20))
