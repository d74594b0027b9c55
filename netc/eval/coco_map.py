"""COCO's figures, from pycocotools: mAP over the IoUs from 0.5 to 0.95, and by the size of objects."""

import io
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from netc.errors import require
from netc.eval.detection_map import Scene
from netc.graph import Array


@dataclass(frozen=True)
class CocoScores:
    """A figure is None where there is no truth to find. `classes` has each class's AP from 0.5 to 0.95."""

    figures: dict[str, float | None]
    classes: list[float | None]


def coco_scores(scenes: Sequence[Scene], classes: int) -> CocoScores:
    """An object's size is its box's area in the picture's own pixels. Difficult boxes count as crowds."""
    truths, found = list[dict[str, Any]](), list[dict[str, Any]]()
    for number, scene in enumerate(scenes):
        for crowd, rows in enumerate((scene.truths, scene.difficult)):
            truths += _records(number, scene, rows[:, :4], rows[:, 4], iscrowd=np.full(len(rows), crowd))
        found += _records(number, scene, scene.found.boxes, scene.found.classes, score=scene.found.scores)
    with redirect_stdout(io.StringIO()):  # It tells of each step.
        sets = (_indexed(records, len(scenes), classes) for records in (truths, found))
        evaluation = require("pycocotools.cocoeval").COCOeval(*sets, "bbox")
        evaluation.params.maxDets = [100]
        evaluation.evaluate()
        evaluation.accumulate()
    # By IoU, recall, class and size, of which the first is any.
    precision, recall = evaluation.eval["precision"][..., 0], evaluation.eval["recall"][..., 0]
    figures = {
        "map50_95": precision[..., 0],
        "map50": precision[0, ..., 0],
        "map75": precision[5, ..., 0],
        **{f"map_{size}": precision[..., i] for i, size in enumerate(("small", "medium", "large"), 1)},
        "mar100": recall[..., 0],
    }
    by_class = [_mean(precision[:, :, label, 0]) for label in range(classes)]
    return CocoScores({name: _mean(values) for name, values in figures.items()}, by_class)


def _records(
    number: int, scene: Scene, boxes: Array, classes: Array, **more: Array
) -> Iterator[dict[str, Any]]:
    pixels = boxes.astype(float) * np.tile(scene.sides, 2)
    pixels[:, :2] -= pixels[:, 2:] / 2
    columns = {
        "bbox": pixels,
        "area": pixels[:, 2] * pixels[:, 3],
        "category_id": classes.astype(int),
        **more,
    }
    for row in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield {"image_id": number, **dict(zip(columns, row, strict=True))}


def _indexed(records: list[dict[str, Any]], pictures: int, classes: int) -> Any:
    coco = require("pycocotools.coco").COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(pictures)],
        "categories": [{"id": label} for label in range(classes)],
        "annotations": [record | {"id": number} for number, record in enumerate(records, 1)],
    }
    coco.createIndex()
    return coco


def _mean(values: Array) -> float | None:
    """pycocotools marks a class without truths by -1."""
    return float(values[values >= 0].mean()) if (values >= 0).any() else None
