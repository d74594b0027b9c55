import io
import struct

import h5py
import numpy as np
import pytest
from google.protobuf import text_format

import netc
from netc.frontends import caffe
from netc.ir import Source
from netc.proto import schema
from netc.proto.schema import BlobProto, NetParameter
from netc.wire import delimited

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
SHAPE = BlobProto(shape={"dim": [2, 3]}).SerializeToString()


def field(number, *parts):
    return b"".join(delimited(number, *map(memoryview, parts)))


def caffemodel(blob):
    return field(100, field(1, b"fc"), field(7, blob))


def read(data, net=None):
    return caffe.read_weights(Source("w.caffemodel", data), net).blobs


def raw(kind, dtype):
    return BlobProto(raw_data_type=kind, raw_data=VALUES.astype(dtype).tobytes()).SerializeToString()


FORMS = {
    "packed": field(5, VALUES) + SHAPE,
    "shape first": SHAPE + field(5, VALUES),
    "unpacked": b"".join(struct.pack("<Bf", 5 << 3 | 5, x) for x in VALUES.flat) + SHAPE,
    "two runs": field(5, VALUES[0]) + SHAPE + field(5, VALUES[1]),
    "with gradients": field(5, VALUES) + field(6, -VALUES) + SHAPE,
    "doubles": field(8, VALUES.astype(np.float64)) + SHAPE,
    "raw half": raw(schema.FLOAT16, "<f2") + SHAPE,
    "raw float": raw(schema.FLOAT, "<f4") + SHAPE,
    "raw double": raw(schema.DOUBLE, "<f8") + SHAPE,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_blob_gives_the_same_array(form):
    np.testing.assert_array_equal(read(caffemodel(FORMS[form]))["fc"][0], VALUES, strict=True)


@pytest.mark.parametrize(
    "text",
    ['layer { name: "fc" BLOB }', 'layers { name: "fc" BLOB }', 'layers { layer { name: "fc" BLOB } }'],
)
def test_layers_of_every_age_give_their_blobs(text):
    text = text.replace("BLOB", "blobs { num: 1 channels: 1 height: 1 width: 2 data: [3, 4] }")

    blobs = read(text_format.Parse(text, NetParameter()).SerializeToString())

    assert blobs["fc"][0].tolist() == [[[[3, 4]]]]


def test_a_forks_fields_are_skipped_whatever_they_hold():
    layer = field(1, b"fc") + field(137, b"\xff\xff not a message") + field(7, FORMS["packed"])

    assert list(read(field(100, layer))) == ["fc"]


def test_arrays_are_views_of_the_file():
    data = caffemodel(FORMS["packed"])

    assert np.shares_memory(read(data)["fc"][0], np.frombuffer(data, np.uint8))


def test_the_last_layer_of_a_name_wins():
    data = caffemodel(FORMS["packed"]) + caffemodel(field(5, -VALUES) + SHAPE)

    np.testing.assert_array_equal(read(data)["fc"][0], -VALUES)


def test_what_is_written_is_what_protobuf_reads():
    net, file = NetParameter(layer=[{"name": "relu"}, {"name": "fc", "type": "InnerProduct"}]), io.BytesIO()

    caffe.write_caffemodel(file, net, {"fc": [VALUES.T, np.array(7, np.float32)]})

    relu, fc = NetParameter.FromString(file.getvalue()).layer
    assert (relu.name, fc.type) == ("relu", "InnerProduct")
    assert [(list(x.shape.dim), list(x.data)) for x in fc.blobs] == [([3, 2], [*VALUES.T.flat]), ([], [7])]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((caffemodel(FORMS["packed"]) * 2)[:-5], 'cut short: it ends at 77 bytes, after layer "fc"'),
        (struct.pack("<iiiq", 0, 2, 0, 0) + VALUES.tobytes(), "not a caffemodel"),
        (caffemodel(field(5, VALUES[0]) + SHAPE), r"shape \[2, 3\] holds 3 values"),
        (caffemodel(raw(schema.INT, "<i4") + SHAPE), "weights of type INT"),
        (b"\x89HDF\r\n\x1a\n" + bytes(100), "HDF5 file is damaged"),
    ],
    ids=["cut short", "Darknet's", "too few values", "integers", "HDF5"],
)
def test_damaged_weights_are_refused(data, message):
    with pytest.raises(netc.Error, match=f"w.caffemodel: error: .*{message}"):
        read(data)


def test_hdf5_keeps_names_with_slashes_and_more_than_ten_blobs():
    blobs, file = {"a": [VALUES + i for i in range(12)], "a/b": [VALUES]}, io.BytesIO()

    caffe.write_hdf5(file, blobs)

    np.testing.assert_equal(read(file.getvalue()), blobs)


def test_hdf5_that_points_at_other_files_is_refused(tmp_path):
    (tmp_path / "other").write_bytes(VALUES.tobytes())
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file.create_dataset("data/fc/0", (6,), "<f4", external=[(tmp_path / "other", 0, 24)])

    with pytest.raises(netc.Error, match="refer to other files"):
        read((tmp_path / "w.h5").read_bytes())
