"""A net against the labelled pictures of a data set: mAP, recall, or the accuracy of the top classes."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

import numpy as np

from netc import pictures
from netc.boxes import iou
from netc.classify import Classifier, ranking
from netc.data.darknet import BoxLabels, ClassLabels, DataFile, Listing
from netc.detect import Detector, Found, suppress
from netc.graph import Array
from netc.ir import Model
from netc.net import Net
from netc.pictures import Placement
from netc.recognize import Recognizer
from netc.train.darknet.precision import Judged, judge
from netc.train.step import Engine

T = TypeVar("T")

_LEAST_SCORE = 0.005  # Darknet's mAP counts the detections above it.


class Examination:
    """A data set as a net of so many classes sees it. Scores come from `valid`, or else from `train`."""

    def __init__(self, data: DataFile, model: Model, classes: int) -> None:
        data.check_classes(classes, model.file)
        self.data, self.classes, self.pjreddie = data, classes, model.dialect != "alexeyab"
        self.detects = any(layer.type == "Detections" for layer in model.proto.layer)
        self.valid = "valid" if "valid" in data.keys or "train" not in data.keys else "train"

    @cached_property
    def names(self) -> list[str]:
        return self.data.names(self.classes)

    def boxes(self, key: str) -> BoxLabels:
        return BoxLabels(self.data.listing(key), self.classes, self.pjreddie)

    def labels(self, key: str) -> ClassLabels:
        return ClassLabels(self.data.listing(key), self.data.labels(self.classes))

    def check(self) -> None:
        labels = self.boxes(self.valid) if self.detects else self.labels(self.valid)
        labels.listing.check(labels)

    def score(self, net: Net, engine: Engine, iou_thresh: float) -> tuple[str, float]:
        """The one figure by which the best weights of a run are chosen, and its name."""
        if self.detects:
            return "mAP", float(self.detection(net, engine, iou_thresh).average_precisions().mean())
        return self.classification(net, engine).popitem()

    def detection(self, net: Net, engine: Engine, iou_thresh: float = 0.5) -> Judged:
        labels, rows, counts = self.boxes(self.valid), [], np.zeros(self.classes, int)
        difficult = self.boxes("difficult") if "difficult" in self.data.keys else None
        if difficult and len(difficult.listing) != len(labels.listing):
            raise self.data.keys.error("this list must have a line for each picture of valid", "difficult")
        for index, _, found in results(Detector(net, thresh=_LEAST_SCORE, **engine.keywords), labels.listing):
            truths = labels(index)
            counts += np.bincount(truths[:, 4].astype(int), minlength=self.classes)
            rows.append(judge(found, truths, difficult(index) if difficult else truths[:0], iou_thresh))
        classes, scores, overlaps = map(np.concatenate, zip(*rows, strict=True))
        return Judged(classes, scores, overlaps, counts)

    def recall(self, net: Net, engine: Engine) -> Iterator[tuple[int, Array]]:
        """For each picture, the number of boxes of any class, and each truth's best IoU with them."""
        labels = self.boxes(self.valid)
        for index, _, found in results(
            _Proposer(net, thresh=0.001, nms=0.4, **engine.keywords), labels.listing
        ):
            yield len(found.boxes), iou(labels(index)[:, None, :4], found.boxes).max(axis=1, initial=0)

    def classification(self, net: Net, engine: Engine, top: int | None = None) -> dict[str, float]:
        """The share of pictures whose class is the best, and among the `top` best."""
        labels, top = self.labels(self.valid), min(top or self.data.keys.count("top"), self.classes)
        ranks = [
            np.flatnonzero(ranking(scores) == labels(index))[0]
            for index, _, scores in results(Classifier(net, **engine.keywords), labels.listing)
        ]
        return {f"top{k}": float(np.mean(np.less(ranks, k))) for k in (1, top)}


class _Proposer(Detector):
    """Picks boxes by their objectness alone."""

    def interpret(self, output: Array, placement: Placement) -> Found:
        rows = output[output[:, 4] > self.thresh]
        return suppress(
            Found(np.zeros(len(rows), int), rows[:, 4], placement.restored(rows[:, :4])), self.nms
        )


def results(recognizer: Recognizer[T], listing: Listing) -> Iterator[tuple[int, tuple[int, ...], T]]:
    """For each picture of a list, its index, its width and height, and what the net finds in it."""
    read = map(pictures.read, listing.paths)
    tagged = (((index, picture.shape[1::-1]), picture) for index, picture in enumerate(read))
    return ((index, sides, result) for (index, sides), result in recognizer.stream(tagged))
