"""SSD's databases, and its AnnotatedData layer."""

import random
from pathlib import Path

import cv2
import numpy as np
import pytest

import netc
from netc.cli import main
from netc.data import databases
from netc.data.caffe import Feed, annotated
from netc.proto.schema import AnnotatedDatum
from tests.data.caffe_layers import layer, read
from tests.data.rectangles import COLOURS, write_voc
from tests.mutation import mutate_bytes

RESIZE = "resize_param { height: 60 width: 80 interp_mode: NEAREST }"
SAMPLER = "sampler { min_scale: 0.3 min_aspect_ratio: 0.5 max_aspect_ratio: 2 }"


def make(*arguments, source="voc"):
    return main(["dataset", "boxes", source, "db", *arguments])


def boxes_layer(transform="", samplers="", batch=8):
    settings = f'data_param {{ source: "db" backend: LMDB batch_size: {batch} }}'
    settings += f" annotated_data_param {{ {samplers} }}"
    return layer("AnnotatedData", f"{settings} transform_param {{ {transform} }}")


def batch_of(*settings, **options):
    """The pictures, and the rows of their objects."""
    tops = read(boxes_layer(*settings, **options), phase="train")
    rows = tops["label"][0, 0]
    count = (rows[:, 0] >= 0).sum()
    assert (rows[count:] == -1).all()
    return tops["data"], rows[:count]


def stored():
    return {
        key.decode()[9:]: AnnotatedDatum.FromString(value) for key, value in databases.records(Path("db"))
    }


def test_a_database_has_each_picture_and_its_boxes(capsys):
    objects = write_voc(4)

    assert make() == 0

    assert "num_classes is 3" in capsys.readouterr().err and stored().keys() == objects.keys()
    for name, record in stored().items():
        assert record.datum.data == Path("voc", name).read_bytes() and record.HasField("type")
        boxes = [(group.group_label, x.bbox) for group in record.annotation_group for x in group.annotation]
        actual = [[label, x.xmin * 64, x.ymin * 48, x.xmax * 64, x.ymax * 48] for label, x in boxes]
        np.testing.assert_allclose(sorted(actual), sorted(objects[name]), atol=1e-4)


def test_a_list_of_pairs_follows_a_label_map(capsys):
    write_voc(2)
    Path("list.txt").write_text("0.png 0.xml\r\n1.png\t1.xml\n")
    Path("map.txt").write_text(
        'item { name: "blue" label: 7 } item { name: "x" display_name: "red" label: 4 }'
    )

    assert make("--root", "voc", "--label-map-file=map.txt", source="list.txt") == 0

    assert {group.group_label for x in stored().values() for group in x.annotation_group} == {7, 4}
    Path("map.txt").write_text('item { name: "bleu" label: 1 }')
    assert make("--label_map_file", "map.txt") == 1 and 'no class "blue"' in capsys.readouterr().err


def test_one_of_several_splits_has_to_be_named(capsys):
    write_voc(3, "voc/train"), write_voc(2, "voc/val")

    assert make() == 1 and "--split train, --split valid or --split all" in capsys.readouterr().err
    assert make("--split", "valid") == 0 and len(stored()) == 2


def test_a_grey_picture_is_stored_in_colour():
    write_voc(2)
    cv2.imwrite("voc/0.png", np.zeros((48, 64), np.uint8))
    make()

    assert batch_of()[0].shape == (8, 3, 48, 64)


@pytest.mark.parametrize(
    ("transform", "samplers"),
    [
        ("", ""),
        ("mirror: true crop_h: 30 crop_w: 40", ""),
        (f"{RESIZE} mirror: true expand_param {{ max_expand_ratio: 2 }}", f"batch_sampler {{ {SAMPLER} }}"),
        (RESIZE.replace("80", "50 resize_mode: FIT_LARGE_SIZE_AND_PAD"), ""),
        (RESIZE.replace("80", "99 resize_mode: FIT_LARGE_SIZE_AND_PAD"), f"batch_sampler {{ {SAMPLER} }}"),
        (RESIZE.replace("80", "50 resize_mode: FIT_SMALL_SIZE") + " crop_size: 50", ""),
    ],
)
def test_boxes_stay_on_their_objects(transform, samplers):
    write_voc(8), make()

    pictures, rows = batch_of(transform, samplers, batch=32)

    height, width = pictures.shape[2:]
    assert len(rows) > 16
    for item, picture in enumerate(pictures):
        for label, colour in enumerate(COLOURS.values(), 1):
            ys, xs = np.nonzero((picture.transpose(1, 2, 0) == colour).all(axis=2))
            boxes = rows[(rows[:, 0] == item) & (rows[:, 1] == label), 3:7] * ([width, height] * 2)
            if len(boxes) and len(xs):  # A crop is cut at whole pixels, and may then be enlarged.
                np.testing.assert_allclose(
                    boxes, [[xs.min(), ys.min(), xs.max() + 1, ys.max() + 1]], atol=9 if samplers else 1.1
                )
            else:
                assert min(len(set(xs)), len(set(ys))) < 9 and all(min(x[2:] - x[:2]) < 9 for x in boxes)


def test_the_canvas_has_the_means_colour_and_the_picture_is_any_of_its_shares():
    write_voc(4), make()

    pictures, _ = batch_of(
        f"{RESIZE} mean_value: [9, 8, 7] expand_param {{ prob: 0.5 max_expand_ratio: 4 }}", batch=64
    )

    shares = (pictures != 0).any(axis=1).mean(axis=(1, 2))
    assert 20 < (shares == 1).sum() < 44 and 0.05 < shares.min() < 0.1


@pytest.mark.parametrize(
    ("emit", "holds"),
    [
        ("", lambda shares: shares.min() < 0.2),
        ("emit_constraint { emit_type: CENTER }", lambda shares: 0.25 <= shares.min() < 0.6),
        (
            "emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.8 }",
            lambda shares: 0.8 < shares.min() < 1,
        ),
    ],
)
def test_emit_constraint_drops_the_objects_that_a_crop_cuts(emit, holds):
    write_voc(8, sides=(16, 17)), make()

    _, rows = batch_of(f"crop_size: 32 {emit}", batch=128)

    assert holds(np.prod(rows[:, 5:7] - rows[:, 3:5], axis=1) * 4)


@pytest.mark.parametrize("measure", ["jaccard_overlap", "sample_coverage", "object_coverage"])
def test_a_sampler_keeps_to_its_constraint(measure):
    write_voc(1, sides=(24, 25), colours=1), make()
    constraint = (
        f"sample_constraint {{ min_{measure}: 0.4 max_{measure}: 0.5 }} max_sample: 1 max_trials: 300"
    )
    square = "sampler { min_scale: 0.5 max_scale: 0.5 }"

    _, rows = batch_of(RESIZE, f"batch_sampler {{ {square} {constraint} }}", batch=32)

    shared = np.prod(rows[:, 5:7] - rows[:, 3:5], axis=1) * 32 * 24
    values = (
        shared
        / {
            "jaccard_overlap": 32 * 24 + 24 * 24 - shared,
            "sample_coverage": 32 * 24,
            "object_coverage": 24 * 24,
        }[measure]
    )
    assert len(rows) == 32 and 0.4 <= values.min() < values.max() <= 0.5


def test_each_sample_that_is_found_is_as_likely_as_any_other():
    write_voc(1, colours=1), make()
    whole, idle = "batch_sampler { max_sample: 1 }", "batch_sampler { use_original_image: false }"
    never = "batch_sampler { sample_constraint { min_jaccard_overlap: 0.99 } }"
    parts = "batch_sampler { sampler { min_scale: 0.9 max_scale: 0.9 } max_sample: 3 }"
    (original,) = batch_of(RESIZE, batch=1)[0]

    pictures, _ = batch_of(RESIZE, whole + idle + never + parts, batch=256)

    assert (pictures == original).all(axis=(1, 2, 3)).mean() == pytest.approx(1 / 4, abs=0.08)


def hsv(channel, change):
    def changed(picture):
        planes = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV).astype(float)
        planes[..., channel] = change(planes[..., channel])
        return cv2.cvtColor(planes.round().clip(0, 255).astype(np.uint8), cv2.COLOR_HSV2BGR)

    return changed


@pytest.mark.parametrize(
    ("fields", "changes"),
    [
        ("brightness_prob: 1 brightness_delta: 3", [lambda x, d=d: x + d for d in np.arange(-3, 4)]),
        ("contrast_prob: 1 contrast_lower: 1.25 contrast_upper: 1.25", [lambda x: np.rint(x * 1.25)]),
        ("saturation_prob: 1 saturation_lower: 0.5 saturation_upper: 0.5", [hsv(1, lambda s: s / 2)]),
        ("hue_prob: 1 hue_delta: 2", [hsv(0, lambda h, d=d: h + d) for d in range(-2, 3)]),
    ],
)
def test_each_distortion_gives_all_of_its_changes_and_no_other(fields, changes):
    write_voc(1), make()
    expected = {change(cv2.imread("voc/0.png")).clip(0, 255).astype(np.uint8).tobytes() for change in changes}

    pictures, _ = batch_of(f"distort_param {{ {fields} }}", batch=64)

    assert {x.transpose(1, 2, 0).astype(np.uint8).tobytes() for x in pictures} == expected


def rewrite(change):
    """The database again, with `change(number, record)` made to each record."""
    records = list(stored().values())
    Path("db").rename("old")
    for number, record in enumerate(records):
        change(number, record)
    databases.write(Path("db"), "lmdb", ((b"%03d" % i, x.SerializeToString()) for i, x in enumerate(records)))
    return records


def test_a_damaged_picture_is_skipped_with_its_boxes():
    write_voc(10), make()
    pictures, rows = batch_of(batch=10)
    rewrite(lambda number, record: number == 1 and setattr(record.datum, "data", b"junk"))

    with pytest.warns(netc.InputWarning, match="it is skipped"):
        left, left_rows = batch_of(batch=4)

    np.testing.assert_array_equal(left, pictures[[0, 2, 3, 4]])
    np.testing.assert_array_equal(left_rows[:, 1:], rows[np.isin(rows[:, 0], [0, 2, 3, 4]), 1:])
    assert left_rows[:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_the_table_of_boxes_keeps_its_shape_until_a_picture_needs_more():
    def crowd(number, record):
        group = record.annotation_group[0]
        group.annotation.extend([group.annotation[0]] * 100 * (number == 2))

    write_voc(6), make(), rewrite(crowd)
    feed = Feed(netc.load(boxes_layer(batch=2).encode()).model)

    tables = [feed.next({})["label"][0, 0] for _ in range(3)]

    assert [(len(x), (x[:, 0] >= 0).sum()) for x in tables] == [(128, 4), (256, 104), (256, 4)]


@pytest.mark.parametrize(
    ("transform", "samplers", "complaint"),
    [
        ("noise_param { prob: 1 }", "", "sets noise_param, which belongs to a fork"),
        ("resize_param { width: 3 }", "", "needs a height from 1"),
        ("distort_param { contrast_lower: 2 }", "", "needs a contrast_upper from 2"),
        ("", "batch_sampler { sampler { max_scale: 2 } }", "needs scales above 0 and up to 1"),
        ("", "batch_sampler { max_trials: 4000000000 }", "the limit is 10,000"),
    ],
)
def test_faulty_settings_are_named(transform, samplers, complaint):
    write_voc(1), make()

    with pytest.raises(netc.Error, match=complaint):
        batch_of(transform, samplers)


def test_a_damaged_record_is_read_or_refused():
    write_voc(1), make()
    (record,), refused = stored().values(), 0
    record.datum.Clear()
    record.datum.data, record.datum.channels, record.datum.height, record.datum.width = b"abcd", 1, 2, 2
    for seed in range(1000):
        try:
            pixels, objects = annotated._unpack(
                Path("db"), (b"key", mutate_bytes(record.SerializeToString(), random.Random(seed))), None
            )
            assert pixels.ndim == 3 and pixels.size and np.isfinite(objects).all()
        except netc.Error as error:
            refused += error.where.file in str(error)
    assert 0 < refused < 1000


def test_a_constraint_on_a_second_measure_is_said_to_have_no_effect():
    write_voc(1), make()
    sampler = "batch_sampler { sample_constraint { max_jaccard_overlap: 1 min_object_coverage: 2 } }"

    with pytest.warns(netc.InputWarning, match="min_object_coverage has no effect here"):
        batch_of("", sampler)
