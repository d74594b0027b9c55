"""Picking boxes from a detector's output."""

import itertools
import json
from threading import Barrier

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import netc
from netc import pictures
from netc.detect import Detections, Detector, suppress
from netc.ir import Preprocessing
from netc.vision.boxes import iou
from tests.export.nets import weights_for
from tests.frontends.darknet.nets import cfg
from tests.reference import cases


@given(st.integers(0, 2**32), st.integers(0, 60))
def test_a_box_is_kept_exactly_if_no_better_kept_one_of_its_class_overlaps_it(seed, count):
    rng = np.random.default_rng(seed)
    found = Detections(rng.integers(0, 3, count), rng.random(count), rng.choice(rng.random((40, 4)), count))
    kept = suppress(found, 0.3)
    rivals = (found.classes[:, None] == kept.classes) & (found.scores[:, None] < kept.scores)
    beaten = (rivals & (iou(found.boxes[:, None], kept.boxes) > 0.3)).any(1)
    assert sorted(kept.scores) == sorted(found.scores[~beaten])


def test_the_classes_of_a_box_share_the_work_of_finding_its_overlaps():
    rng, pairs = np.random.default_rng(0), []
    boxes = rng.random((200, 4)) * [1, 1, 0.05, 0.05]

    def counted(a, b):
        pairs.append(np.broadcast(a, b).size // 4)
        return iou(a, b)

    suppress(
        Detections(np.arange(80).repeat(200), rng.random(80 * 200), np.tile(boxes, (80, 1))), 0.45, counted
    )

    assert sum(pairs) <= 200 * 200


@pytest.mark.parametrize("folder", cases("zoo/darknet/trained-*"))
def test_each_fit_and_kind_of_nms_gives_darknets_boxes(folder, shared):
    [model], [weights] = folder.glob("*.cfg"), folder.glob("*.weights")
    for run in json.loads((folder / "detections.json").read_text())["runs"]:
        net = netc.load(model.read_bytes().replace(b"greedynms", run["nms_kind"].encode()), weights)
        steps = Preprocessing("RGB", 1 / 255, fit=run["fit"].replace("resize", "stretch"), align_corners=True)
        detector = Detector(net, thresh=run["thresh"], preprocessing=steps, backend="onnxruntime", threads=1)
        found = detector(pictures.read(shared / "zoo" / "images" / run["image"]))

        # Darknet decoded the JPEGs with another library, which moves scores by up to 0.02.
        ours = np.column_stack([found.classes, found.scores, found.boxes])
        theirs = np.reshape([[box["class"], box["score"], *box["box"]] for box in run["boxes"]], (-1, 6))
        same = (abs(ours[:, None] - theirs) <= [0, 0.02, *[0.002] * 4]).all(-1)
        assert (same.any(1) | (ours[:, 1] < run["thresh"] + 0.02)).all()
        assert (same.any(0) | (theirs[:, 1] < run["thresh"] + 0.02)).all()


def one_cell(words, biases, **options):
    """What a net finds whose only cell gives `biases` to its head."""
    text = cfg(f"[conv] filters={len(biases)} activation=linear {words}", "width=1 height=1 channels=1")
    weights = (
        np.array([0, 1, 0, 0], "<i4").tobytes() + np.array([*biases, *[0] * len(biases)], "<f4").tobytes()
    )
    return Detector(netc.load(text, weights, **options), backend="onnxruntime")(np.zeros((1, 1, 3), np.uint8))


@pytest.mark.parametrize(
    ("words", "count"),
    [("", 1), ("nms_kind=greedynms", 2), ("nms_kind=diounms", 2), ("nms_kind=diounms beta_nms=1", 1)],
)
def test_the_distance_between_centres_can_save_a_box(words, count):
    # The IoU is 1/2, and the centres' squared distance is 1/25 of the squared diagonal.
    boxes = [0.3, 0.5, 0.5, 0.5, 1, 0.9, 0.3 + 1 / 3, 0.5, 0.5, 0.5, 1, 0.8]
    assert (
        len(one_cell(f"[yolo] classes=1 num=2 anchors=1,1,1,1 new_coords=1 {words}", boxes).scores) == count
    )


@pytest.mark.parametrize(("dialect", "label", "score"), [("alexeyab", 3, 0.75 * 0.8), ("pjreddie", 0, 0.9)])
def test_a_tree_gives_each_box_one_class(dialect, label, score, tmp_path):
    (tmp_path / "t").write_text("animal -1\nplant -1\ncat 0\ndog 0")
    logits = np.log([1, 1, 1, 1, 9, 0.75, 0.25, 0.2, 0.8])
    found = one_cell(f"[region] classes=4 tree={tmp_path / 't'}", logits, dialect=dialect)
    assert found.classes.tolist() == [label]
    assert_allclose(found.scores, [score], 1e-5)


def test_reading_the_net_and_picking_boxes_go_on_at_once(monkeypatch):
    text = cfg("[conv] filters=6 activation=linear [yolo] classes=1 num=1", "width=1 height=1 channels=1")
    detector, all_three = (
        Detector(netc.load(text, weights_for(text)), backend="onnxruntime"),
        Barrier(3, timeout=30),
    )

    def meeting(function, at):
        """The function, which waits for the other two when it has come to the picture `at`."""
        calls = itertools.count()

        def wrapped(*arguments):
            if next(calls) == at:
                all_three.wait()
            return function(*arguments)

        return wrapped

    monkeypatch.setattr(detector, "interpret", meeting(detector.interpret, 0))
    monkeypatch.setattr(detector.module, "run", meeting(detector.module.run, 1))
    read = meeting(lambda number: (number, np.zeros((1, 1, 3), np.uint8)), 2)

    assert [tag for tag, _ in detector.stream(map(read, range(5)))] == [0, 1, 2, 3, 4]
