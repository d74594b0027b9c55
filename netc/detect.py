"""From a picture to the boxes that a detector finds in it, picked as Darknet picks them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Unpack

import numpy as np

from netc.errors import Error, Location
from netc.graph import Array
from netc.graph.nms import bit_set, greedy_nms
from netc.net import Net
from netc.pictures import Placement
from netc.predictor import Predictor, PredictorKeywords
from netc.vision.boxes import diou, iou

# The least probability at which a class of a tree is reported in place of its parent.
TREE_THRESH = 0.5


@dataclass(frozen=True)
class Detections:
    """A row for each class of each box. A box is its centre and size, in fractions of the picture."""

    classes: Array
    scores: Array
    boxes: Array

    def __getitem__(self, rows: Array) -> "Detections":
        return Detections(self.classes[rows], self.scores[rows], self.boxes[rows])


def suppress(
    found: Detections, iou_threshold: float, overlap: Callable[[Array, Array], Array] = iou
) -> Detections:
    """Greedy non-maximum suppression within each class."""
    # A barely trained net gives most of its boxes to every class, so the classes share their overlaps.
    boxes, numbers = np.unique(found.boxes, axis=0, return_inverse=True)
    boxes, kept = np.asfortranarray(boxes), np.zeros(len(found.scores), bool)
    rivals = cache(lambda number: bit_set(overlap(boxes[number], boxes) > iou_threshold))
    order = np.lexsort((-found.scores, found.classes))
    for rows in np.split(order, np.flatnonzero(np.diff(found.classes[order])) + 1):
        kept[rows[greedy_nms(numbers.ravel()[rows].tolist(), rivals)]] = True
    return found[kept]


class Detector(Predictor[Detections]):
    """A YOLO or an SSD. It gives the boxes, best first, that score above `thresh` and pass `nms`.

    In a tree of classes, a box gets the deepest class whose probability is above `hier`.
    """

    def __init__(
        self,
        net: Net,
        *,
        thresh: float = 0.25,
        nms: float = 0.45,
        hier: float = TREE_THRESH,
        **options: Unpack[PredictorKeywords],
    ) -> None:
        self._head = head = net.head
        if head.end is None:
            remedy = "Try netc classify or netc run."
            raise Error("this net has no YOLO head and no DetectionOutput", Location(net.model.file), remedy)
        super().__init__(net, head.end.top[0], **options)
        self.thresh, self.nms, self.hier = thresh, nms, hier
        self.classes = head.classes or self.output_shape[-1] - 5
        self._suppresses_itself = head.kind == "ssd"
        self._parents, self._descends = np.array(head.tree), head.end.detections_param.descend_tree

    def interpret(self, output: Array, placement: Placement) -> Detections:
        found = self._ssd_rows(output[0]) if self._suppresses_itself else self._candidates(output)
        found = Detections(found.classes, found.scores, placement.restored(found.boxes))
        found = found[
            (found.scores > self.thresh) & np.isfinite(found.boxes).all(-1) & np.isfinite(found.scores)
        ]
        if not self._suppresses_itself:
            beta = self._head.diou_beta
            found = suppress(found, self.nms, iou if beta is None else partial(diou, beta=beta))
        return found[np.argsort(-found.scores, kind="stable")]

    @staticmethod
    def _ssd_rows(rows: Array) -> Detections:
        low, high = rows[:, 3:5], rows[:, 5:]
        return Detections(rows[:, 1].astype(int), rows[:, 2], np.hstack([(low + high) / 2, high - low]))

    def _candidates(self, rows: Array) -> Detections:
        if not self._parents.size:
            box, classes = np.divmod(np.flatnonzero(rows[:, 5:] > self.thresh), self.classes)
            return Detections(classes, rows[box, 5 + classes], rows[box, :4])
        rows = rows[rows[:, 4] > self.thresh]
        paths = rows[:, 5:] / rows[:, 4:5]
        if self._descends:
            return Detections(np.array([self._descend(each) for each in paths], int), rows[:, 4], rows[:, :4])
        # The last class that is likely enough is the deepest, since parents come first.
        likely = paths > self.hier
        classes = self.classes - 1 - likely[:, ::-1].argmax(1)
        return Detections(classes, (paths * likely)[np.arange(len(rows)), classes], rows[:, :4])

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
