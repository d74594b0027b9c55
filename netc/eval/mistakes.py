"""What a detector gets wrong at one threshold: in each picture, and from class to class."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from netc.detect import Detections
from netc.eval.detection_map import Scene, claims
from netc.graph import Array
from netc.vision.boxes import iou

BACKGROUND = -1


@dataclass(frozen=True)
class Verdict:
    """A scene's detections that count, which of them are `hits`, and which of its truths are `missed`.

    `meant` is the class of the truth that each detection lies on, whatever its own, or BACKGROUND.
    `unseen` has the classes of the truths on which none lies.
    """

    scene: Scene
    found: Detections
    hits: Array
    missed: Array
    meant: Array
    unseen: Array

    @classmethod
    def of(cls, scene: Scene, thresh: float, iou_thresh: float) -> "Verdict":
        found, partners = scene.claims(iou_thresh)
        found, partners = found[found.scores > thresh], partners[found.scores > thresh]
        hits, numbers, classes = partners >= 0, np.arange(len(scene.truths)), scene.truths[:, 4].astype(int)
        missed = ~np.isin(numbers, partners)
        left_over = ~hits[:, None] & missed & (found.classes[:, None] != classes)
        others = claims(iou(found.boxes[:, None], scene.truths[:, :4]) * left_over, iou_thresh)
        partners = np.maximum(partners, others)
        meant = np.append(classes, BACKGROUND)[partners]
        return cls(scene, found, hits, missed, meant, classes[~np.isin(numbers, partners)])

    @property
    def mistakes(self) -> int:
        return int((~self.hits).sum() + self.missed.sum())


def confusion(verdicts: Iterable[Verdict]) -> Counter[tuple[int, int]]:
    """How often each true class was taken for each class. Either may be the BACKGROUND."""
    counts = Counter[tuple[int, int]]()
    for verdict in verdicts:
        counts.update(zip(verdict.meant.tolist(), verdict.found.classes.tolist(), strict=True))
        counts.update((label, BACKGROUND) for label in verdict.unseen.tolist())
    return counts
