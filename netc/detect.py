"""From a picture to the boxes that a detector finds in it, picked as Darknet picks them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from netc.boxes import diou, iou
from netc.errors import Error, Location
from netc.graph import Array
from netc.heads import diou_beta
from netc.net import Net
from netc.pictures import Placement
from netc.recognize import Recognizer

# The least probability at which a class of a tree is reported in place of its parent.
TREE_THRESH = 0.5


@dataclass(frozen=True)
class Found:
    """A row for each class of each box. A box is its centre and size, in fractions of the picture."""

    classes: Array
    scores: Array
    boxes: Array

    def __getitem__(self, rows: Array) -> "Found":
        return Found(self.classes[rows], self.scores[rows], self.boxes[rows])


def suppress(found: Found, most: float, overlap: Callable[[Array, Array], Array] = iou) -> Found:
    """Greedy non-maximum suppression within each class."""
    # A barely trained net gives most of its boxes to every class, so the classes share their overlaps.
    boxes, numbers = np.unique(found.boxes, axis=0, return_inverse=True)
    boxes, kept = np.asfortranarray(boxes), np.zeros(len(found.scores), bool)
    rivals = cache(lambda number: np.flatnonzero(overlap(boxes[number], boxes) > most))
    order = np.lexsort((-found.scores, found.classes))
    for rows in np.split(order, np.flatnonzero(np.diff(found.classes[order])) + 1):
        beaten = np.zeros(len(boxes), bool)
        for row, number in zip(rows.tolist(), numbers.ravel()[rows].tolist(), strict=True):
            if not beaten[number]:
                kept[row] = beaten[rivals(number)] = True
    return found[kept]


class Detector(Recognizer[Found]):
    """A YOLO or an SSD. It gives the boxes, best first, that score above `thresh` and pass `nms`.

    In a tree of classes, a box gets the deepest class whose probability is above `hier`.
    """

    def __init__(
        self, net: Net, *, thresh: float = 0.25, nms: float = 0.45, hier: float = TREE_THRESH, **options: Any
    ) -> None:
        ends = [layer for layer in net.proto.layer if layer.type in ("Detections", "DetectionOutput")]
        if not ends:
            remedy = "Try netc classify or netc run."
            raise Error("this net has no YOLO head and no DetectionOutput", Location(net.model.file), remedy)
        super().__init__(net, ends[-1].top[0], **options)
        self.thresh, self.nms, self.hier, self._end = thresh, nms, hier, ends[-1]
        self._suppresses_itself = self._end.type == "DetectionOutput"
        self.classes = self._end.detection_output_param.num_classes or self.output_shape[-1] - 5
        trees = [layer.tree_param.parent for layer in net.proto.layer if layer.type == "Region"]
        self._parents = np.array(trees[-1] if trees else ())

    def interpret(self, output: Array, placement: Placement) -> Found:
        found = self._ssd_rows(output[0]) if self._suppresses_itself else self._candidates(output)
        found = Found(found.classes, found.scores, placement.restored(found.boxes))
        found = found[
            (found.scores > self.thresh) & np.isfinite(found.boxes).all(-1) & np.isfinite(found.scores)
        ]
        if not self._suppresses_itself:
            beta = diou_beta(self._end)
            found = suppress(found, self.nms, iou if beta is None else partial(diou, beta=beta))
        return found[np.argsort(-found.scores, kind="stable")]

    @staticmethod
    def _ssd_rows(rows: Array) -> Found:
        low, high = rows[:, 3:5], rows[:, 5:]
        return Found(rows[:, 1].astype(int), rows[:, 2], np.hstack([(low + high) / 2, high - low]))

    def _candidates(self, rows: Array) -> Found:
        if not self._parents.size:
            box, classes = np.divmod(np.flatnonzero(rows[:, 5:] > self.thresh), self.classes)
            return Found(classes, rows[box, 5 + classes], rows[box, :4])
        rows = rows[rows[:, 4] > self.thresh]
        paths = rows[:, 5:] / rows[:, 4:5]
        if self._end.detections_param.descend_tree:
            return Found(np.array([self._descend(each) for each in paths], int), rows[:, 4], rows[:, :4])
        # The last class that is likely enough is the deepest, since parents come first.
        likely = paths > self.hier
        classes = self.classes - 1 - likely[:, ::-1].argmax(1)
        return Found(classes, (paths * likely)[np.arange(len(rows)), classes], rows[:, :4])

    def _descend(self, paths: Array) -> int:
        """Follow the best child while that is likely enough. Darknet multiplies the paths once more."""
        node, likelihood = -1, 1.0
        while (children := np.flatnonzero(self._parents == node)).size:
            best = int(children[paths[children].argmax()])
            likelihood *= paths[best]
            if likelihood <= self.hier:
                return best if node < 0 else node
            node = best
        return node
