"""The files of our own data sets, damaged at random. The only failure allowed is a placed netc.Error."""

import random
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

import netc
from netc.data.caffe import pictures, windows
from netc.data.darknet import BoxLabels, ClassLabels, DataFile, Listing
from netc.proto.schema import Datum
from netc.vision.names import read_names
from tests.mutation import mutate_bytes
from tests.train.squares import NAMES, write_data

pytestmark = pytest.mark.filterwarnings("ignore::netc.InputWarning")

WORDS = [*b"0 1 -1 2 .5 1e99 nan inf 1_0 4294967296 # = \\ . \xff \0".split(), b"", b"\r", b"\n", b"9" * 5000]
DATUMS = [
    Datum(channels=1, height=2, width=2, data=b"abcd", label=1),
    Datum(channels=1, height=1, width=2, float_data=[1, 2]),
    Datum(data=cv2.imencode(".png", np.eye(2, dtype=np.uint8))[1].tobytes(), encoded=True),
]


def mutate_words(text, rng):
    parts = re.split(rb"(\s)", text)
    for _ in range(rng.randint(1, 2)):
        parts[rng.randrange(len(parts))] = rng.choice(rng.choice([WORDS, parts]))
    return b"".join(parts)


def read_data_file(path):
    data = DataFile(path)
    return data.path("backup", "backup"), data.names(2), data.listing("train")


def read_darknet_list(path):
    listing = Listing(path)
    return list(listing.checked(ClassLabels(listing, NAMES)))


def read_boxes(_):
    boxes = BoxLabels(Listing("list.txt"), 2)(0)
    assert ((boxes > -0.1) & (boxes < 2)).all()


READERS = {
    "obj.data": read_data_file,
    "obj.names": lambda path: read_names(path, 2)[1],
    "list.txt": read_darknet_list,
    "pictures/red_0.txt": read_boxes,
    "labelled.txt": pictures.read_list,
    "windows.txt": lambda path: windows._read_windows(path, ""),
}


def refusals(attempt, count):
    refused = 0
    for seed in range(count):
        try:
            attempt(random.Random(seed))
        except netc.Error as error:
            assert error.where.file in str(error)
            refused += 1
    return refused


counts = pytest.mark.parametrize("count", [1000, pytest.param(150_000, marks=pytest.mark.exhaustive)])


@counts
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_text_is_read_or_refused(name, count):
    write_data(2)
    Path("labelled.txt").write_text("pictures/red_0.png 0\npictures/green_1.png 1\n")
    Path("windows.txt").write_text("# 0\npictures/red_0.png\n3\n48\n64\n2\n2 0.9 1 3 20 30\n1 0.1 0 0 9 9\n")
    clean = Path(name).read_bytes()

    with Path(name).open("r+b", buffering=0) as file:

        def attempt(rng):
            file.seek(0)
            file.truncate(file.write(rng.choice([mutate_bytes, mutate_words])(clean, rng)))
            READERS[name](name)

        assert 0 < refusals(attempt, count) < count


@counts
def test_a_damaged_datum_is_read_or_refused(count):
    def attempt(rng):
        record = b"key", mutate_bytes(rng.choice(DATUMS).SerializeToString(), rng)
        datums = pictures.datums_among([record])
        batch = pictures.raw_batch(datums) if datums else None
        pixels, _ = pictures.unpack(Path("db"), record, None)
        assert pixels.ndim == 3 and pixels.size
        assert batch is None or np.array_equal(batch, [pixels])

    assert 0 < refusals(attempt, count) < count
