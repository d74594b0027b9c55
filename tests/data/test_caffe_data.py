"""Caffe's data layers and the tools that make their sources."""

import gzip
import struct
import subprocess
import sys
from itertools import islice
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import netc
from netc.cli import main
from netc.data import databases
from netc.data.caffe import Feed, readers, tools
from netc.data.caffe.pictures import read_list
from netc.pictures import read_mean
from netc.proto.schema import Datum
from tests.data.caffe_layers import database_layer, hdf5_layer, layer, list_layer, read
from tests.train.job import run_caffe, write_database

PYCAFFE = """
import caffe, numpy as np
net = caffe.Net("net.prototxt", caffe.TEST)
runs = [{name: blob.copy() for name, blob in net.forward().items()} for _ in range(%d)]
np.savez("caffe.npz", **{name: np.concatenate([run[name] for run in runs]) for name in runs[0]})
"""


def read_in_caffe(caffe, net, batches):
    Path("net.prototxt").write_text(net)
    run_caffe(caffe, "-c", PYCAFFE % batches, program="python")
    return dict(np.load("caffe.npz"))


def write_pictures(count=5, shape=(20, 24, 3)):
    for number in range(count):
        cv2.imwrite(f"p {number}.png", np.random.default_rng(number).integers(0, 256, shape, np.uint8))
    Path("list.txt").write_text("".join(f"p {number}.png {number}\n" for number in range(count)))


def write_hdf5(*counts):
    for number, count in enumerate(counts):
        with h5py.File(f"{number}.h5", "w") as file:
            file["label"] = labels = np.arange(count) + sum(counts[:number])
            file["data"] = np.outer(labels, [1.0, -1.0])
    Path("files.txt").write_text("".join(f"{number}.h5\n" for number in range(len(counts))))


def test_sources_and_transforms_give_caffes_batches(caffe):
    pytest.importorskip("plyvel")
    write_pictures()
    main(["dataset", "images", "list.txt", "raw"])
    main(["dataset", "images", "list.txt", "level", "--backend", "leveldb", "--gray"])
    main(["dataset", "images", "list.txt", "coded", "--encoded"])
    main(["dataset", "mean", "raw", "mean.binaryproto"])
    net = (
        database_layer('transform_param { mean_file: "mean.binaryproto" crop_size: 9 }', source="raw")
        + database_layer("transform_param { mean_value: 9 scale: 0.5 }", "LEVELDB", "level", top="data_level")
        + database_layer("transform_param { force_gray: true }", source="coded", top="data_coded")
        + list_layer("new_height: 10 new_width: 12", "mean_value: [1, 2, 3]", top="data_list")
    )

    ours, caffes = read(net, 3), read_in_caffe(caffe, net, 3)

    assert ours.keys() == caffes.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], caffes[name], atol=1e-4, err_msg=name)


def test_windows_are_warped_as_caffe_warps_them(caffe):
    write_pictures(1, (40, 50, 3))
    Path("p 0.png").rename("p.png")
    Path("windows.txt").write_text(
        "# 0\np.png\n3\n40\n50\n3\n2 0.9 1 3 20 30\n5 0.1 28 20 49 37\n1 0.4 0 0 9 9\n"
    )
    forms = "", "context_pad: 3", 'crop_mode: "square" scale: 0.5', "context_pad: 2"
    common = 'source: "windows.txt" batch_size: 2 fg_fraction: 0.5 bg_threshold: 0.3'
    transforms = ["mean_value: 100"] * 3 + ["mirror: true"]
    net = "".join(
        layer(
            "WindowData",
            f"window_data_param {{ {common} {x} }} transform_param {{ crop_size: 16 {y} }}",
            f"data{i}",
        )
        for i, (x, y) in enumerate(zip(forms, transforms, strict=True))
    )

    ours, caffes = read(net, 20), read_in_caffe(caffe, net, 20)

    assert ours["label0"].tolist() == caffes["label0"].tolist() == [0, 2] * 20
    for name in ours:
        # The two OpenCVs may round a resized pixel differently.
        np.testing.assert_allclose(np.unique(ours[name], axis=0), np.unique(caffes[name], axis=0), atol=1)


@pytest.mark.parametrize(
    "flags", [[], ["--gray", "-resize_height=10", "--resize_width", "12"], ["-encoded=true"]]
)
def test_the_tools_write_what_caffes_tools_write(flags, caffe):
    write_pictures()
    run_caffe(caffe, *flags, "./", "list.txt", "theirs", program="convert_imageset")
    run_caffe(caffe, "theirs", "theirs.mean", program="compute_image_mean")

    assert main(["dataset", "images", *flags, "./", "list.txt", "ours"]) == 0
    assert main(["dataset", "mean", "ours", "ours.mean"]) == 0

    assert list(databases.records(Path("ours"))) == list(databases.records(Path("theirs")))
    np.testing.assert_allclose(read_mean("ours.mean"), read_mean("theirs.mean"), rtol=1e-6)


def test_idx_files_become_a_database_packed_or_not(capsys):
    pixels = np.arange(3 * 2 * 4, dtype=np.uint8)
    Path("images.gz").write_bytes(gzip.compress(struct.pack(">4I", 0x803, 3, 2, 4) + pixels.tobytes()))
    Path("labels").write_bytes(struct.pack(">2I", 0x801, 3) + bytes([7, 0, 2]))
    Path("short").write_bytes(struct.pack(">4I", 0x803, 3, 2, 4) + pixels[:-1].tobytes())

    assert main(["dataset", "idx", "images.gz", "labels", "db"]) == 0

    batch = read(database_layer(batch=3))
    assert batch["label"].tolist() == [7, 0, 2] and np.array_equal(batch["data"], pixels.reshape(3, 1, 2, 4))
    for arguments, complaint in [
        ("images.gz labels db", "already exists"),
        ("labels images.gz new", "not an idx file of labels"),
        ("short labels new", "cut short"),
    ]:
        assert main(["dataset", "idx", *arguments.split()]) == 1
        assert complaint in capsys.readouterr().err
    assert {path.name for path in Path().iterdir()} == {"images.gz", "labels", "short", "db"}


@pytest.mark.parametrize("kind", databases.KINDS)
def test_readers_share_a_database_go_round_it_and_leave_it_as_it_was(kind, monkeypatch):
    pytest.importorskip("plyvel" if kind == "leveldb" else kind)
    monkeypatch.setattr(databases, "_CHUNK_BYTES", 100)
    write_database(count=7, kind=kind)
    before = {path: path.read_bytes() for path in Path("db").iterdir()}
    one, other = (databases.records(Path("db"), endless=True) for _ in range(2))

    keys = [(int(a[0]), int(b[0])) for a, b in islice(zip(one, other, strict=True), 20)]

    assert keys == [(number % 7,) * 2 for number in range(20)]
    assert {path: path.read_bytes() for path in Path("db").iterdir()} == before


@pytest.mark.parametrize("block_bytes", [36, 1 << 20])
def test_shuffled_sources_give_each_item_once_an_epoch_and_ranks_divide_them(block_bytes, monkeypatch):
    monkeypatch.setattr(readers, "_BLOCK_BYTES", block_bytes)
    write_hdf5(7, 9)
    write_pictures(16, (2, 2, 3))
    assert read(hdf5_layer(), 5)["label"].tolist() == [*range(16), 0, 1, 2, 3]

    for net in list_layer("shuffle: true", batch=4), hdf5_layer("shuffle: true"):
        alone = read(net, 8)
        first, second = alone["label"].reshape(2, 16).tolist()
        assert sorted(first) == sorted(second) == [*range(16)] and first != second
        assert read(net, 4, rank=1, ranks=2)["label"].tolist() == alone["label"][1::2].tolist()
    assert np.array_equal(alone["data"][:, 0], alone["label"])


def test_training_crops_and_mirrors_at_random():
    write_pictures(1, (3, 3, 1))
    picture = cv2.imread("p 0.png", cv2.IMREAD_GRAYSCALE)
    crops = [picture[y : y + 2, x : x + 2][:, ::step] for y in (0, 1) for x in (0, 1) for step in (1, -1)]

    batch = read(list_layer("is_color: false", "crop_size: 2 mirror: true", batch=100), phase="train")

    assert np.array_equal(np.unique(batch["data"][:, 0], axis=0), np.unique(crops, axis=0))


def test_a_list_as_windows_saves_it_gives_the_clean_lists_batch():
    write_pictures(2)
    clean = read(list_layer())
    Path("p 1.png").rename("é.png")
    Path("list.txt").write_text("\ufeff.\\p 0.png\t0\r\n\r\né.png  1 \r\n", "utf-8", newline="")

    assert all(np.array_equal(array, clean[name]) for name, array in read(list_layer()).items())


def cut_short(path):
    Path(path).write_bytes(Path(path).read_bytes()[:-4096])


@pytest.mark.parametrize(
    ("net", "damage", "complaint"),
    [
        (database_layer(source="lost"), None, 'reads "lost", which does not exist'),
        (database_layer(source="."), None, "not the folder of an LMDB"),
        (database_layer(source="x" * 300), None, "does not exist"),
        (database_layer(batch=0), None, "batch_size from 1"),
        (database_layer(batch=1 << 31), None, "batch_size from 1"),
        (list_layer("new_height: 99999 new_width: 99999"), None, "new_height from 0"),
        (list_layer(), lambda: Path("list.txt").write_text("x" * 300 + " 1"), "there is no file"),
        (database_layer(), lambda: cut_short("db/data.mdb"), "cut short"),
        (database_layer(source="none"), lambda: write_database("none", 0), "is empty"),
        (database_layer("transform_param { crop_size: 7 }"), None, "cannot crop 7 x 7"),
        (database_layer("transform_param { crop_width: 2 }"), None, "belongs to a fork"),
        (database_layer("transform_param { crop_h: 2 }"), None, "needs both crop_h and crop_w"),
        (database_layer("transform_param { mean_value: [1, 2] }"), None, "2 mean values for pictures"),
        (database_layer('transform_param { mean_file: "p 0.png" }'), None, "not a mean file"),
        (list_layer(), Path("p 3.png").unlink, 'list.txt:4: error: there is no file "p 3.png"'),
        (list_layer(), lambda: Path("list.txt").write_text("p 0.png cat"), "list.txt:1: .* whole number"),
        (list_layer(), lambda: Path("p 1.png").write_text("<html>"), "p 1.png: .* not a picture"),
        (list_layer(), lambda: cv2.imwrite("p 1.png", np.zeros((3, 3), np.uint8)), "in one batch"),
        (list_layer('root_folder: "."'), None, "with a slash"),
        (hdf5_layer().replace('top: "label"', 'top: "labels"'), None, 'Did you mean "label"'),
        (hdf5_layer(), lambda: Path("0.h5").write_text("text"), "cannot read this file as HDF5"),
        (
            layer(
                "WindowData",
                'window_data_param { source: "list.txt" batch_size: 1 } transform_param { crop_size: 4 }',
            ),
            None,
            "list.txt:1: .* goes wrong here",
        ),
    ],
)
def test_a_fault_in_the_data_is_named_each_time_it_is_met(net, damage, complaint):
    write_database()
    write_pictures()
    write_hdf5(3)
    if damage:
        damage()
    feed = Feed(netc.load(net.encode()).model)

    for _ in range(2):
        with pytest.raises(netc.Error, match=complaint):
            feed.next({})


def damaged_database(*numbers, count=20):
    """Of encoded pictures, with a record that is no Datum and then ones that are no pictures."""
    write_pictures(count)
    records = dict(tools.picture_records(read_list("list.txt"), encoding="png"))
    values = [b"\xff", *[Datum(data=b"<html>", encoded=True).SerializeToString()] * count]
    records.update(zip([list(records)[number] for number in numbers], values, strict=False))
    return records.items()


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("kind", ["list", *databases.KINDS])
def test_damaged_pictures_are_skipped_and_counted_in_every_layer_alike(kind, batch):
    """The second layer reads sound pictures, as one with the masks of a segmentation would."""
    pytest.importorskip("plyvel" if kind == "leveldb" else "lmdb")
    databases.write(Path("sound"), "lmdb", damaged_database())
    if kind == "list":
        Path("p 5.png").write_text("<html>"), Path("p 6.png").write_text("")
    else:
        databases.write(Path("db"), kind, damaged_database(5, 6))
    net = list_layer(batch=batch) if kind == "list" else database_layer("", kind.upper(), batch=batch)

    with pytest.warns(netc.InputWarning) as told:
        both = read(net + database_layer(source="sound", batch=batch, top="data2"), 36 // batch)

    assert both["label"].tolist() == [*range(5), *range(7, 20)] * 2
    assert np.array_equal(both["data"], both["data2"])
    assert len(told) == 2 and "2 of 20 pictures" in str(told[1].message)


@pytest.mark.filterwarnings("ignore::netc.InputWarning")
def test_damage_beyond_a_tenth_or_beside_another_batch_size_is_an_error():
    databases.write(Path("db"), "lmdb", damaged_database(3, 9, 17))

    assert len(read(database_layer(), 3)["label"]) == 12
    with pytest.raises(netc.Error, match="At most a tenth"):
        read(database_layer(), 5)
    with pytest.raises(netc.Error, match="other batch sizes"):
        read(database_layer() + list_layer(top="data2"))


def test_windows_of_a_damaged_picture_are_drawn_again():
    write_pictures(10)
    for number in range(10):
        Path(f"p {number}.png").rename(f"{number}.png")
    Path("3.png").write_text("")
    entries = (f"# {i} {i}.png 3 20 24 2 {i + 1} 1 0 0 9 9 0 0 5 5 9 9\n" for i in range(10))
    Path("windows.txt").write_text("".join(entries))
    settings = 'window_data_param { source: "windows.txt" batch_size: 8 } transform_param { crop_size: 4 }'

    with pytest.warns(netc.InputWarning, match="3.png.*1 of 10"):
        labels = read(layer("WindowData", settings), 50)["label"]

    assert len(labels) == 400 and set(labels) == set(range(11)) - {4}


def test_the_tools_skip_a_damaged_picture_as_caffes_do(caffe, capsys):
    write_pictures(10)
    Path("p 4.png").write_text("<html>")
    run_caffe(caffe, "./", "list.txt", "theirs", program="convert_imageset")

    assert main(["dataset", "images", "./", "list.txt", "ours"]) == 0

    assert "1 of 10 pictures" in capsys.readouterr().err
    assert list(databases.records(Path("ours"))) == list(databases.records(Path("theirs")))


def test_a_list_without_labels_gives_caffes_batch_but_feeds_no_loss(caffe):
    write_pictures(1)
    Path("p 0.png").rename("p.png")
    Path("list.txt").write_text("p.png\n")

    ours, caffes = read(list_layer()), read_in_caffe(caffe, list_layer(), 1)

    assert all(np.array_equal(ours[name], caffes[name]) for name in ("data", "label"))
    with pytest.raises(netc.Error, match=r"list.txt:1: .* its label"):
        list(Feed(netc.load(list_layer().encode()).model).peek("label"))


def test_a_setting_that_caffe_ignores_is_named():
    write_database()

    with pytest.warns(netc.InputWarning, match="data_param.scale has no effect"):
        assert read(database_layer(batch="1 scale: 0"))["data"].any()


MEASURE = """
import sys, netc
from netc.data.caffe import Feed
feed = Feed(netc.load(sys.argv[1].encode()).model)
for batches in 100, 500:
    for _ in range(batches):
        feed.next({})
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.parametrize("net", [database_layer(), hdf5_layer()], ids=["lmdb", "hdf5"])
def test_memory_does_not_grow_with_the_data_set(net):
    """The second peak comes after 120 MB more of the data set have been read."""
    if "HDF5" in net:
        with h5py.File("0.h5", "w") as file:
            file["data"], file["label"] = np.ones((2400, 15_000), np.float32), np.zeros(2400)
        Path("files.txt").write_text("0.h5")
    else:
        write_database(count=2400, side=245)

    run = subprocess.run([sys.executable, "-c", MEASURE, net], capture_output=True, check=True)

    early, late = map(int, run.stdout.split())
    assert late - early < 20_000  # KiB
