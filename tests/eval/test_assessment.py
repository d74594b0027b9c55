"""A detector's scores, on scenes whose answers are known or come from pycocotools' own use."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from netc.detect import Detections
from netc.eval.assessment import Assessment
from netc.eval.detection_map import Scene
from netc.eval.mistakes import BACKGROUND, Verdict, confusion


def scene(truths, found, difficult=(), sides=(640, 480)):
    """`found` has rows of (x, y, w, h, class, score)."""
    rows = np.array(sorted(found, key=lambda row: -row[5]), np.float32).reshape(-1, 6)
    labels = (np.array(each, np.float32).reshape(-1, 5) for each in (truths, difficult))
    return Scene("", sides, *labels, Detections(rows[:, 4].astype(int), rows[:, 5], rows[:, :4]))


def test_cocos_figures_are_those_of_pycocotools_on_cocos_files(tmp_path):
    rng, scenes, annotations, results = np.random.default_rng(0), [], [], []
    for number in range(20):
        width, height = sides = (640, 480) if number % 2 else (300, 900)
        boxes = np.c_[
            rng.uniform(0, 200, (7, 2)), np.exp(rng.uniform(2, 5.3, (7, 2))), rng.integers(3, size=7)
        ]
        found = np.c_[np.repeat(boxes, 3, axis=0), rng.random(21)]
        found[:, :4] += rng.normal(0, 0.08, (21, 4)) * found[:, [2, 3, 2, 3]]
        for index, (*box, label) in enumerate(boxes.tolist()):
            record = {"id": len(annotations) + 1, "image_id": number, "category_id": int(label), "bbox": box}
            annotations.append(record | {"area": box[2] * box[3], "iscrowd": int(index == 6)})
        results += [
            {"image_id": number, "category_id": int(x[4]), "bbox": x[:4], "score": x[5]}
            for x in found.tolist()
        ]
        for rows in boxes, found:
            rows[:, :2] += rows[:, 2:4] / 2
            rows[:, :4] /= width, height, width, height
        scenes.append(scene(boxes[:6], found.tolist(), boxes[6:], sides))
    lists = {key: [{"id": i} for i in range(count)] for key, count in (("images", 20), ("categories", 4))}
    (tmp_path / "truths.json").write_text(json.dumps({"info": {}, "annotations": annotations, **lists}))
    truths = COCO(str(tmp_path / "truths.json"))
    theirs = COCOeval(truths, truths.loadRes(results), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()

    ours = Assessment(scenes, "abcd", 0.5, 0.25, 0).scores

    names = "map50_95", "map50", "map75", "map_small", "map_medium", "map_large", "mar100"
    assert [ours[name] for name in names] == pytest.approx(theirs.stats[[0, 1, 2, 3, 4, 5, 8]], abs=1e-6)
    assert min(theirs.stats) > 0.05 and ours["classes"][3]["ap50_95"] is None


A, B, C, D = ([x, 0.5, 0.1, 0.1] for x in (0.1, 0.3, 0.5, 0.7))
MIXED = scene(
    [[*A, 0], [*B, 0], [*C, 1]],
    [[*A, 0, 0.9], [*B, 1, 0.4], [*D, 1, 0.3], [*A, 0, 0.28], [*C, 1, 0.1]],
)


def test_each_class_has_its_misses_and_the_best_threshold_its_f1():
    scores = Assessment([MIXED], "ab", 0.5, 0.25, 0).scores

    rows = [(x["tp"], x["fp"], x["fn"], x["precision"], x["recall"]) for x in scores["classes"]]
    assert rows == [(1, 1, 1, 0.5, 0.5), (0, 2, 1, 0, 0)]
    # Only the first box, or all five, give an F1 of 1/2.
    assert scores["best"]["f1"] == 0.5 and not 0.1 <= scores["best"]["thresh"] < 0.4


def test_a_box_on_an_object_of_another_class_is_a_confusion():
    verdict = Verdict.of(MIXED, 0.25, 0.5)

    expected = {(0, 0): 1, (0, 1): 1, (BACKGROUND, 1): 1, (BACKGROUND, 0): 1, (1, BACKGROUND): 1}
    assert confusion([verdict]) == expected and verdict.mistakes == 5


def test_a_net_that_finds_nothing_scores_0():
    scores = Assessment([scene([[*A, 0]], [])], "a", 0.5, 0.25, 0).scores

    assert (scores["map"], scores["map50_95"], scores["map_small"], scores["fn"]) == (0, 0, None, 1)
