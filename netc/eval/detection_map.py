"""Average precision, as `darknet detector map` computes it."""

from dataclasses import dataclass

import numpy as np

from netc.detect import Detections
from netc.graph import Array
from netc.vision.boxes import iou


@dataclass(frozen=True)
class Matches:
    """Detections, each with the IoU of the truth that it hit, or 0. `truths` counts those of each class."""

    classes: Array
    scores: Array
    overlaps: Array
    truths: Array

    def average_precisions(self, points: int = 0) -> Array:
        """For each class, the area under its precision envelope, or that envelope's mean at even recalls.

        A class without truths has 0, and Darknet counts that in the mean too.
        """
        order = np.lexsort((-self.scores, self.classes))
        ends = np.searchsorted(self.classes[order], np.arange(1, len(self.truths)))
        results = []
        for hits, count in zip(np.split(self.overlaps[order] > 0, ends), self.truths, strict=True):
            found = np.cumsum(hits)
            envelope = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
            if points:
                reached = np.searchsorted(found / max(count, 1), np.arange(points) / max(points - 1, 1))
                results.append(np.append(envelope, 0)[reached].mean())
            else:
                results.append(envelope[hits].sum() / max(count, 1))
        return np.array(results)

    def counts(self, thresh: float) -> tuple[Array, Array, float]:
        """Above a score, each class's true and false positives, and their mean IoU, a false one's as 0."""
        classes, overlaps = self.classes[self.scores > thresh], self.overlaps[self.scores > thresh]
        true, false = (
            np.bincount(classes[x], minlength=len(self.truths)) for x in (overlaps > 0, overlaps == 0)
        )
        return true, false, float(overlaps.sum()) / max(len(overlaps), 1)


def match_to_truth(
    found: Detections, truths: Array, difficult: Array, iou_thresh: float
) -> tuple[Array, Array, Array]:
    """The classes, scores and overlaps of one picture's detections, which come best first.

    Each claims the truth of its class that it overlaps most, and only a truth's first claimant is a hit.
    One that has no truth but overlaps a `difficult` box is left out.
    """

    def overlaps_with(rows: Array) -> Array:
        overlaps = iou(found.boxes[:, None], rows[:, :4]) * (found.classes[:, None] == rows[:, 4])
        return np.where(overlaps > iou_thresh, overlaps, 0)

    overlaps, hits = overlaps_with(truths), np.zeros(len(found.scores), np.float32)
    claiming = overlaps.any(axis=1)
    if claiming.any():
        first = np.flatnonzero(claiming)[np.unique(overlaps[claiming].argmax(axis=1), return_index=True)[1]]
        hits[first] = overlaps[first].max(axis=1)
    counted = claiming | ~overlaps_with(difficult).any(axis=1)
    return found.classes[counted], found.scores[counted], hits[counted]
