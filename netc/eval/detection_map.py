"""Average precision, as `darknet detector map` computes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from netc.detect import Detections
from netc.graph import Array
from netc.vision.boxes import iou


@dataclass(frozen=True)
class Scene:
    """A picture's labels, as rows of (x, y, w, h, class), and what a net has found in it, best first.

    `sides` are its width and height.
    """

    path: str
    sides: tuple[int, ...]
    truths: Array
    difficult: Array
    found: Detections

    def claims(self, iou_thresh: float) -> tuple[Detections, Array]:
        """The detections that count, and for each the row of the truth that it hits, or -1.

        One that overlaps no truth of its class, but a `difficult` box, does not count.
        """
        found = self.found
        with_truths, with_difficult = (
            iou(found.boxes[:, None], rows[:, :4]) * (found.classes[:, None] == rows[:, 4])
            for rows in (self.truths, self.difficult)
        )
        counted = (with_truths > iou_thresh).any(axis=1) | ~(with_difficult > iou_thresh).any(axis=1)
        return found[counted], claims(with_truths, iou_thresh)[counted]


def claims(overlaps: Array, iou_thresh: float) -> Array:
    """Each row claims the column that it overlaps most, and the first to claim it gets it. Others get -1."""
    columns, claiming = np.full(len(overlaps), -1), np.flatnonzero((overlaps > iou_thresh).any(axis=1))
    if claiming.size:
        claimed, first = np.unique(overlaps[claiming].argmax(axis=1), return_index=True)
        columns[claiming[first]] = claimed
    return columns


@dataclass(frozen=True)
class Matches:
    """Detections, each with the IoU of the truth that it hit, or 0. `truths` counts those of each class."""

    classes: Array
    scores: Array
    overlaps: Array
    truths: Array

    @classmethod
    def of(cls, scenes: Iterable[Scene], classes: int, iou_thresh: float) -> "Matches":
        rows, counts = [], np.zeros(classes, int)
        for scene in scenes:
            found, partners = scene.claims(iou_thresh)
            hits, overlaps = partners >= 0, np.zeros(len(partners), np.float32)
            overlaps[hits] = iou(found.boxes[hits], scene.truths[partners[hits], :4])
            counts += np.bincount(scene.truths[:, 4].astype(int), minlength=classes)
            rows.append((found.classes, found.scores, overlaps))
        labels, scores, overlaps = map(np.concatenate, zip(*rows, strict=True))
        return cls(labels, scores, overlaps, counts)

    def average_precisions(self, points: int = 0, envelope: bool = True) -> Array:
        """For each class, the area under its precision `envelope`, or that envelope's mean at even recalls.

        A class without truths has 0, and Darknet counts that in the mean too.
        """
        if points:
            return np.asarray(self.precisions_at(np.arange(points) / max(points - 1, 1)).mean(axis=1))
        return np.array([curve.sum() / count for curve, count in self._curves(envelope)])

    def precisions_at(self, recalls: Array) -> Array:
        """For each class, the best precision at each of these recalls or beyond."""
        return np.array(
            [
                np.append(curve, 0)[np.searchsorted(np.arange(1, len(curve) + 1) / count, recalls)]
                for curve, count in self._curves(envelope=True)
            ]
        )

    def _curves(self, envelope: bool) -> Iterator[tuple[Array, int]]:
        """For each class, the precision at each of its hits, and its count of truths, or 1 for none."""
        order = np.lexsort((-self.scores, self.classes))
        ends = np.searchsorted(self.classes[order], np.arange(1, len(self.truths)))
        for hits, count in zip(np.split(self.overlaps[order] > 0, ends), self.truths, strict=True):
            curve = np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits) + 1)
            yield np.maximum.accumulate(curve[::-1])[::-1] if envelope else curve, max(count, 1)

    def counts(self, thresh: float) -> tuple[Array, Array, float]:
        """Above a score, each class's true and false positives, and their mean IoU, a false one's as 0."""
        classes, overlaps = self.classes[self.scores > thresh], self.overlaps[self.scores > thresh]
        true, false = (
            np.bincount(classes[x], minlength=len(self.truths)) for x in (overlaps > 0, overlaps == 0)
        )
        return true, false, float(overlaps.sum()) / max(len(overlaps), 1)

    def rates_at(self, thresholds: Array) -> tuple[Array, Array, Array]:
        """Precision, recall and F1 over all classes, above each threshold. With no box, precision is 1."""
        found, true = (
            len(scores) - np.searchsorted(np.sort(scores), thresholds.astype(scores.dtype), side="right")
            for scores in (self.scores, self.scores[self.overlaps > 0])
        )
        truths = max(self.truths.sum(), 1)
        return 1 - (found - true) / found.clip(1), true / truths, 2 * true / (found + truths)

    def best_threshold(self) -> float:
        """That with the best F1, in thousandths. Of several, the middle one leaves the most margin."""
        thresholds = np.arange(1000) / 1000
        *_, f1 = self.rates_at(thresholds)
        best = thresholds[f1 == f1.max()]
        return float(best[len(best) // 2])
