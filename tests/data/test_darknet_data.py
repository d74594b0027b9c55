"""Darknet's data sets: files as people have them, their faults, and augmentation."""

from itertools import islice, repeat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from netc import pictures
from netc.data.darknet import BoxLabels, ClassificationLoader, ClassLabels, DataFile, DetectionLoader, Listing
from netc.data.darknet.anchors import cluster
from netc.data.darknet.labels import label_files
from netc.data.darknet.stats import dataset_stats
from netc.errors import InputWarning
from tests.train.squares import NAMES, sections, write_data


def draw(loader, count=6, size=(48, 64)):
    """Pictures with their truths."""
    batches = loader.batches(8, repeat(size), np.random.default_rng(1))
    return [
        pair
        for batch in islice(batches, count)
        for pair in zip(batch["data"], batch[loader.truths], strict=True)
    ]


def detection(options="", head="", pjreddie=False):
    write_data()
    return DetectionLoader(
        BoxLabels(Listing("list.txt"), 2, pjreddie), *sections(options, f"[yolo] {head}"), most=6
    )


def classification(options):
    write_data()
    labels = ClassLabels(Listing("list.txt"), NAMES)
    return ClassificationLoader(labels, sections(options)[0], np.eye(2, dtype=np.float32).__getitem__)


def test_without_augmentation_a_batch_holds_the_files_pictures_and_boxes():
    loader = detection("flip=0", "jitter=0")
    originals = {
        pictures.read(path).transpose(2, 0, 1).tobytes(): i for i, path in enumerate(loader.listing.paths)
    }

    for picture, boxes in draw(loader, 2):
        index = originals[np.rint(picture * 255).astype(np.uint8).tobytes()]
        assert_allclose(boxes, [*loader.labels(index), *[[0] * 5] * 5], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "head", "pjreddie", "most"),
    [
        ("", "jitter=.3", False, 1),
        ("", "jitter=.3", True, 1),
        ("letter_box=1", "resize=1.5", False, 1),
        ("mosaic=1 mosaic_bound=1", "jitter=.3 resize=1.5", False, 4),
        ("mixup=1", "jitter=0", False, 2),
        ("mosaic=1", "jitter=0", False, 4),
    ],
)
def test_boxes_stay_on_their_objects(options, head, pjreddie, most):
    samples = draw(detection(options, head, pjreddie), 8, (64, 96))
    rows, columns = (np.arange(side) + 0.5 for side in (64, 96))

    for picture, boxes in samples:
        for label in 0, 1:
            lit = picture[label] - picture[2] > 0.3
            inner, outer = np.zeros((2, 64, 96), bool)
            for x, y, w, h, _ in boxes[(boxes[:, 0] > 0) & (boxes[:, 4] == label)] * (96, 64, 96, 64, 1):
                beyond = np.maximum(np.abs(columns - x) - w / 2, np.abs(rows - y)[:, None] - h / 2)
                inner, outer = inner | (beyond < -1), outer | (beyond < 1.5)
            assert lit[inner].all()
            # Only a sliver, of less than a pixel across, goes without a box.
            stray = lit & ~outer
            assert not (stray[1:, 1:] & stray[:-1, :-1] & stray[1:, :-1] & stray[:-1, 1:]).any()
    assert max((boxes[:, 0] > 0).sum() for _, boxes in samples) == most


def test_only_mosaic_bound_cuts_a_box_to_its_tile():
    def covered(options):
        loader = detection(f"mosaic=1 {options}", "jitter=.3")
        for path in Path("pictures").glob("*.txt"):
            path.write_text("0 .5 .5 1 1")
        return np.max([(boxes[:, 2] * boxes[:, 3]).sum() for _, boxes in draw(loader)])

    # Tiles do not overlap, so boxes that stay in them cover the input at most once.
    assert covered("mosaic_bound=1") < 1.0001 < 1.05 < covered("mosaic_bound=0")


@pytest.mark.filterwarnings("ignore:.*cutmix does nothing")
@pytest.mark.parametrize(
    ("make", "keys", "same"),
    [
        (classification, "mixup=2", "cutmix=1"),
        (classification, "mixup=3", "mosaic=1"),
        (classification, "mixup=4", "cutmix=1 mosaic=1"),
        (classification, "mixup=1 cutmix=7", "cutmix=1"),
        (detection, "mixup=2", ""),
        (detection, "mixup=1 cutmix=1", ""),
        (detection, "mixup=3", "mosaic=1"),
        (detection, "mixup=4", "mosaic=1"),
    ],
)
def test_mixup_is_the_number_of_a_mix_as_in_darknets_parser(make, keys, same):
    def pixels(options):
        return np.array([picture for picture, _ in draw(make(options), 3)])

    assert np.array_equal(pixels(keys), pixels(same))
    assert not np.array_equal(pixels(keys), pixels("mixup=1"))


@pytest.mark.parametrize("key", ["mixup=5", "mixup=-1", "blur=1000"])
def test_a_value_without_a_meaning_is_refused(key):
    with pytest.raises(netc.Error, match=r"net.cfg:2: .*must be from 0"):
        detection(key)


@pytest.mark.parametrize(("make", "key"), [(detection, "angle"), (classification, "gaussian_noise")])
def test_a_key_that_only_the_other_kind_of_net_reads_is_named(make, key):
    with pytest.warns(InputWarning, match=f"net.cfg:2: .*{key} does nothing"):
        make(f"{key}=15")


def test_half_of_the_pictures_are_mirrored():
    loader = detection("", "jitter=0")
    for path in Path("pictures").glob("*.txt"):
        path.write_text("0 .25 .5 .1 .1")

    centres = [boxes[0, 0] for _, boxes in draw(loader, 12)]

    assert set(centres) == {0.25, 0.75}
    assert np.mean(centres) == pytest.approx(0.5, abs=0.06)


def test_hue_turns_both_ways_round_the_circle_and_exposure_scales():
    loader, red = detection("hue=.1 exposure=2"), np.full((1, 1, 3), (100, 0, 0), np.uint8)
    rng = np.random.default_rng(0)

    r, g, b = np.array([loader.recoloured(red, rng)[0, 0] for _ in range(300)], int).T

    assert (r.min(), r.max()) == pytest.approx((50, 200), abs=4)
    assert [(g / r).max(), (b / r).max()] == pytest.approx(
        [0.6, 0.6], abs=0.04
    )  # 36 of a sector's 60 degrees.


def test_blur_and_noise_change_some_pictures_and_leave_others():
    for key in "blur=5", "gaussian_noise=20":
        sharp = [
            np.isin(np.rint(picture * 255), (0, 255)).all() for picture, _ in draw(detection(key, "jitter=0"))
        ]
        assert 0.2 < np.mean(sharp) < 0.7


def test_a_grey_net_gets_one_channel():
    assert draw(detection("channels=1 exposure=1.5 mosaic=1"), 3)[0][0].shape == (1, 48, 64)


def test_a_classifiers_crop_scales_the_short_side_to_between_min_crop_and_max_crop():
    loader = classification("min_crop=24 max_crop=48")

    areas = [picture[truth.argmax()].sum() for picture, truth in draw(loader, 12, (64, 64))]

    assert (np.min(areas), np.max(areas)) == pytest.approx((24 * 20 / 4, 24 * 20), rel=0.12)


@pytest.mark.parametrize("mix", ["mixup=1", "cutmix=1", "mosaic=1"])
def test_mixed_pictures_get_mixed_targets(mix):
    truths = np.array(
        [truth for _, truth in draw(classification(f"{mix} angle=7 aspect=.75 label_smooth_eps=.1"))]
    )

    assert_allclose(truths.sum(axis=1), 1, rtol=1e-5)
    assert truths.max() == pytest.approx(0.9)
    assert ((truths > 0.15) & (truths < 0.85)).any()


def test_a_damaged_picture_does_not_end_a_run_but_many_do():
    write_data(12)
    loader = DetectionLoader(BoxLabels(Listing("list.txt"), 2), *sections(""), most=2)
    Path("pictures/red_0.png").write_bytes(b"")
    rng = np.random.default_rng(0)

    assert {loader.draw(int, (48, 64), rng)[1] for _ in range(100)} == set(range(1, 12))
    with pytest.warns(InputWarning, match="red_0.png.*skipped"):
        loader.warn_of_damage()
    Path("pictures/red_2.png").write_bytes(b"")
    with pytest.raises(netc.Error, match=r"red_2\.png"):
        [loader.draw(int, (48, 64), rng) for _ in range(100)]


def test_a_few_pictures_that_are_missing_from_the_start_are_skipped():
    write_data(20)
    Path("pictures/red_0.png").unlink()
    Path("pictures/green_1.png").write_text("<html>")
    loader = DetectionLoader(BoxLabels(Listing("list.txt"), 2), *sections(""), most=2)

    with pytest.warns(InputWarning, match="skipped") as told:
        loader.check()

    assert ("red_0.png" in str(told[0].message), "2 of 20" in str(told[1].message)) == (True, True)
    assert len(draw(loader)) == 48


def test_a_few_pictures_without_a_label_file_are_backgrounds_and_many_are_refused():
    write_data(20)
    for name in "red_0", "green_1":
        Path(f"pictures/{name}.txt").unlink()
    labels = BoxLabels(Listing("list.txt"), 2)

    with pytest.warns(InputWarning, match=r"red_0.txt.*background.*2 of the 20"):
        assert [len(rows) for rows in labels.checked()] == [0, 0] + [1] * 18
    Path("pictures/red_2.txt").rename("pictures/red_2.xml")
    with pytest.raises(netc.Error, match=r"(?s)red_0.txt.*red_2.xml.*netc new.*3 of its 20"):
        BoxLabels(Listing("list.txt"), 2).check()


def test_a_label_file_that_vanishes_in_a_run_makes_no_background():
    write_data(20)
    loader = DetectionLoader(BoxLabels(Listing("list.txt"), 2), *sections("", "[yolo] jitter=0"), most=2)
    Path("pictures/red_0.txt").unlink()

    assert all(boxes.any() for _, boxes in draw(loader, 12))
    assert loader.listing.damage.count == 1


def test_a_few_boxes_a_rounding_error_outside_are_cut_to_the_picture_and_many_are_refused():
    write_data(20)
    loader = DetectionLoader(
        BoxLabels(Listing("list.txt"), 2), *sections("flip=0", "[yolo] jitter=0"), most=1
    )
    Path("pictures/red_0.txt").write_text("0 1.001 .5 .202 .3")

    with pytest.warns(InputWarning, match=r"red_0.txt:1: .*1 of the 20"):
        loader.check()
    assert_allclose(
        max(boxes[0].tolist() for _, boxes in draw(loader, 12)), [0.95, 0.5, 0.1, 0.3, 0], atol=1e-6
    )
    for name in "green_1", "red_2":
        Path(f"pictures/{name}.txt").write_text("0 .5 -0.001 .2 .3")
    with pytest.raises(netc.Error, match="3 of the 20"):
        loader.check()


def test_two_boxes_may_share_a_line():
    write_data()
    Path("pictures/red_0.txt").write_text("0 .5 .5 .25 .25 1 .25 .75 .5 .5")

    assert BoxLabels(Listing("list.txt"), 2)(0).tolist() == [
        [0.5, 0.5, 0.25, 0.25, 0],
        [0.25, 0.75, 0.5, 0.5, 1],
    ]


def test_a_few_paths_without_a_class_are_skipped():
    write_data(20)
    Path("pictures/red_0.png").rename("stray.png")
    Path("list.txt").write_text(Path("list.txt").read_text().replace("pictures/red_0.png", "stray.png"))

    with pytest.warns(InputWarning, match="list.txt:1: .*none of the labels.*skipped"):
        ClassLabels(Listing("list.txt"), NAMES).check()


@pytest.mark.parametrize(
    ("data", "train", "message"),
    [("obj.data", "pictures", "is a folder"), ("obj.data", "a.json", "annotations"), ("a.yaml", "", "YAML")],
)
def test_another_tools_data_set_is_called_that(data, train, message):
    write_data(train=train)
    Path("a.json").write_text('{"images": []}')
    Path("a.yaml").write_text("train: pictures")

    with pytest.raises(netc.Error, match=message):
        DataFile(data).listing("train")


def test_files_as_windows_saves_them_give_the_same_data_set():
    write_data(folder="mes données")
    clean = class_counts()
    for path in [*Path().glob("*.*"), *Path("mes données").glob("*.txt")]:
        text = path.read_text("utf-8").replace("/", "\\").replace("\n", "\r\n\r\n")
        path.write_bytes(b"\xef\xbb\xbf" + text.encode())
    Path("list.txt").rename("my list.txt")
    Path("obj.data").write_text("classes = 2 # both\ntrain = my list.txt  # all of them\nnames=obj.names")

    assert class_counts() == clean == [4, 4]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b"\r"),
        lambda text: text.replace(b"\n", b"\r\r\n"),
        lambda text: b"\n \n" + text.replace(b"\n", b" \t\n  "),
        lambda text: text.replace(b" ", b"\t").strip(),
        lambda text: text.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"# \xe9t\xe9\n" + text if b"=" in text or text[:1].isdigit() else text,
    ],
    ids=["old Mac", "converted twice", "stray spaces", "tabs", "PowerShell", "comments in Latin-1"],
)
def test_other_ways_to_save_the_files_give_the_same_data_set(resave):
    def contents():
        data = DataFile("obj.data")
        labels = BoxLabels(data.listing("train"), data.classes)
        return data.names(2), data.path("backup"), [x.tolist() for x in labels.listing.checked(labels)]

    write_data()
    clean = contents()
    for path in [*Path().glob("*.*"), *Path("pictures").glob("*.txt")]:
        path.write_bytes(resave(path.read_bytes()))

    assert contents() == clean


def test_a_misspelt_key_gets_the_nearest():
    with pytest.warns(InputWarning, match=r'(?s)obj.data:6: .*Did you mean "backup"'):
        DataFile(write_data(bakup="here"))


def test_a_box_without_area_is_named_by_the_check_alone(recwarn):
    loader = detection()
    for path in Path("pictures").glob("*.txt"):
        path.write_text("0 .5 .5 0 .1")

    draw(loader, 1)
    assert not recwarn
    with pytest.warns(InputWarning, match=r"\.txt:1: .*no area"):
        loader.check()


def class_counts():
    Path("obj.data").write_bytes(Path("obj.data").read_bytes().replace(b"valid", b"#valid"))
    return dataset_stats(DataFile("obj.data"))[0].counts.tolist()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 .5 .5 .1 .1", "no class 2.*\n.*\n.*from 0 to 1"),
        ("-1 .5 .5 .1 .1", "no class -1"),
        ("0 120 80 30 30", "not inside.*\n.*\n.*pixels"),
        ("0 .5 nan .1 .1", "not inside"),
        ("0 0,5 0,5 0,1 0,1", "not a box"),
        ("red .5 .5 .1 .1", "not a box"),
        ("0 .5 .5 .1 .1 .9", "not a box"),
        ("0 1.2 .5 .1 .1", "not inside"),
        ("0 .1 .1 .2 .1 .3 .2 .3 .3 .2 .4 .1 .3 .1 .2", "15 values.*\n.*\n.*polygon"),
    ],
)
def test_a_wrong_label_is_named_with_its_line(line, message):
    loader = detection()
    Path("pictures/red_2.txt").write_text(f"0 .5 .5 .1 .1  # fine\n{line}\n")

    with pytest.raises(netc.Error, match=f"red_2.txt:2: .*{message}"):
        loader.check()


def test_missing_and_false_files_are_reported_together():
    loader = detection()
    Path("pictures/red_0.png").unlink()
    Path("pictures/green_1.txt").unlink()
    Path("pictures/red_2.png").write_text("<html>")

    with pytest.raises(
        netc.Error, match=r"(?s)list.txt:1: .*no picture.*list.txt:2: .*no label.*not a picture"
    ):
        loader.check()


def test_empty_label_files_are_backgrounds_but_not_all_may_be():
    loader = detection()
    for path in Path("pictures").glob("red*.txt"):
        path.write_text("")
    loader.check()
    for path in Path("pictures").glob("*.txt"):
        path.write_text("\n")

    with pytest.raises(netc.Error, match="none of these pictures has a box"):
        loader.check()


def test_a_path_that_starts_from_the_data_files_folder_gets_that_hint(monkeypatch):
    write_data()
    monkeypatch.chdir("backup")

    with pytest.raises(netc.Error, match=r'(?s)obj.data:2: .*starts from "\.\."'):
        DataFile("../obj.data").listing("train")


@pytest.mark.parametrize(
    ("picture", "alexeyab", "pjreddie"),
    [
        ("voc/JPEGImages/a.b.JPG", "voc/labels/a.b.txt", "voc/labels/a.b.txt"),
        ("coco/images/val2017/1.jpg", "coco/labels/val2017/1.txt", "coco/labels/val2017/1.txt"),
        ("set/images/1.png", "set/images/1.txt", "set/labels/1.txt"),
    ],
)
def test_each_fork_looks_in_its_own_place_first(picture, alexeyab, pjreddie):
    assert [label_files(picture, fork)[0] for fork in (False, True)] == [alexeyab, pjreddie]
    assert set(label_files(picture)) >= {alexeyab, pjreddie}


def test_a_path_must_hold_exactly_one_label():
    Path("list.txt").write_text("a/bobcat_1.jpg\ncat/cat.jpg\ncat/dog.jpg\nfish.jpg")
    labels = ClassLabels(Listing("list.txt"), ["cat", "dog", "bobcat"])

    assert [labels(0), labels(1)] == [2, 0]
    with pytest.raises(netc.Error, match=r"list.txt:3: .*cat, dog are all"):
        labels(2)
    with pytest.raises(netc.Error, match=r"list.txt:4: .*none of the labels"):
        labels(3)


def test_labels_match_paths_in_their_own_encoding():
    Path("list.txt").write_bytes("绿/1.jpg\n红/2.jpg".encode("gbk"))
    Path("words.txt").write_bytes("红\n绿".encode("gbk"))
    Path("obj.data").write_text("labels=words.txt")
    labels = ClassLabels(Listing("list.txt"), DataFile("obj.data").labels(2))

    assert [labels(0), labels(1)] == [1, 0]


def test_anchors_are_the_means_of_their_clusters():
    sizes = np.array([[9, 20], [11, 20], [50, 10], [54, 10], [100, 90]], np.float32)

    anchors, overlap = cluster(sizes, 3)

    assert anchors.tolist() == [[10, 20], [52, 10], [100, 90]]
    assert overlap == pytest.approx(np.mean([9 / 10, 10 / 11, 50 / 52, 52 / 54, 1]))
