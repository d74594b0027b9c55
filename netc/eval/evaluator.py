"""A net against the labelled pictures of a data set: mAP, recall, or the accuracy of the top classes."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from netc.classify import Classifier, ranking
from netc.data.darknet import BoxLabels, ClassLabels, DataFile, Listing
from netc.detect import Detections, Detector, suppress
from netc.eval.detection_map import Matches, match_to_truth
from netc.graph import Array
from netc.heads import Head
from netc.ir import Model
from netc.net import Net
from netc.pictures import Placement
from netc.predictor import Predictor
from netc.vision.boxes import iou

T = TypeVar("T")
Label = TypeVar("Label")

_LEAST_SCORE = 0.005  # Darknet's mAP counts the detections above it.


class Evaluator:
    """A data set as a net of so many classes sees it. Scores come from `valid`, or else from `train`.

    Damaged pictures are left out of them. The `options` of its methods are a Predictor's, such as `backend`.
    """

    def __init__(self, data: DataFile, model: Model, classes: int) -> None:
        data.check_classes(classes, model.file)
        self.data, self.classes, self.pjreddie = data, classes, model.dialect != "alexeyab"
        head = Head(model.proto.layer)
        self.detects, self.has_tree = head.kind == "yolo", bool(head.tree)

    @cached_property
    def names(self) -> list[str]:
        return self.data.names(self.classes)

    @cached_property
    def listing(self) -> Listing:
        """The pictures that are scored."""
        own = self.data.has("valid") or "train" not in self.data.keys
        return self.data.listing("valid" if own else "train")

    def boxes(self, key: str) -> BoxLabels:
        return BoxLabels(self.data.listing(key), self.classes, self.pjreddie)

    def labels(self, key: str) -> ClassLabels:
        """What a classifier learns from."""
        if self.data.keys.flag("tag"):
            self.data.refuse("tag", "Give each picture one class, by a word of labels in its path.")
        self.data.refuse("tree", "Write it in the cfg's [softmax].")
        return ClassLabels(self.data.listing(key), self.data.labels(self.classes))

    def check(self) -> None:
        """Refuse the data set now, if scoring would."""
        (self._boxes if self.detects else self._labels).check()
        if self.detects and self._difficult:
            self._difficult.check()

    def score(self, net: Net, iou_thresh: float, **options: Any) -> tuple[str, float]:
        """The one figure by which the best weights of a run are chosen, and its name."""
        if self.detects:
            matches = self.detection(net, iou_thresh, **options)
            return "mAP", float(matches.average_precisions().mean())
        return self.classification(net, **options).popitem()

    def detection(self, net: Net, iou_thresh: float = 0.5, **options: Any) -> Matches:
        boxes, difficult, rows, counts = self._boxes, self._difficult, [], np.zeros(self.classes, int)

        def label(index: int) -> tuple[Array, Array]:
            truths = boxes(index)
            return truths, difficult(index) if difficult else truths[:0]

        for (truths, hard), _, found in self.results(Detector(net, thresh=_LEAST_SCORE, **options), label):
            counts += np.bincount(truths[:, 4].astype(int), minlength=self.classes)
            rows.append(match_to_truth(found, truths, hard, iou_thresh))
        classes, scores, overlaps = map(np.concatenate, zip(*rows, strict=True))
        return Matches(classes, scores, overlaps, counts)

    def recall(self, net: Net, thresh: float = 0.001, **options: Any) -> Iterator[tuple[int, Array]]:
        """For each picture, the number of boxes of any class, and each truth's best IoU with them."""
        for truths, _, found in self.results(_Proposer(net, thresh=thresh, nms=0.4, **options), self._boxes):
            yield len(found.boxes), iou(truths[:, None, :4], found.boxes).max(axis=1, initial=0)

    def classification(self, net: Net, top: int | None = None, **options: Any) -> dict[str, float]:
        """The share of pictures whose class is the best, and among the `top` best."""
        top = min(top or self.data.keys.count("top"), self.classes)
        ranks = [
            np.flatnonzero(ranking(scores) == label)[0]
            for label, _, scores in self.results(Classifier(net, **options), self._labels)
        ]
        return {f"top{k}": float(np.mean(np.less(ranks, k))) for k in (1, top)}

    def results(
        self, predictor: Predictor[T], label: Callable[[int], Label]
    ) -> Iterator[tuple[Label, tuple[int, ...], T]]:
        """For each sound picture, its `label(index)`, its width and height, and what the net finds in it."""
        listing = self.listing
        sound = filter(None, (listing.read(index, label) for index in range(len(listing))))
        tagged = (((truth, picture.shape[1::-1]), picture) for picture, truth in sound)
        for (truth, sides), result in predictor.stream(tagged):
            yield truth, sides, result
        listing.damage.tell()

    @cached_property
    def _boxes(self) -> BoxLabels:
        return BoxLabels(self.listing, self.classes, self.pjreddie)

    @cached_property
    def _difficult(self) -> BoxLabels | None:
        if not self.data.has("difficult"):
            return None
        if len(listing := self.data.listing("difficult", labels_only=True)) != len(self.listing):
            raise self.data.keys.error("this list must have a line for each picture of valid", "difficult")
        return BoxLabels(listing, self.classes, self.pjreddie)

    @cached_property
    def _labels(self) -> ClassLabels:
        self.data.refuse("leaves", "Remove the line, to score over the leaves of the cfg's tree.")
        return ClassLabels(self.listing, self.data.labels(self.classes))


class _Proposer(Detector):
    """Picks boxes by their objectness alone."""

    def interpret(self, output: Array, placement: Placement) -> Detections:
        rows = output[output[:, 4] > self.thresh]
        return suppress(
            Detections(np.zeros(len(rows), int), rows[:, 4], placement.restored(rows[:, :4])), self.nms
        )
