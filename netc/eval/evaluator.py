"""A net against the labelled pictures of a data set: mAP, recall, or the accuracy of the top classes."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from netc.classify import Classifier, ranking
from netc.data.darknet import BoxLabels, ClassLabels, DataFile, Listing
from netc.data.darknet.files import DIFFICULT
from netc.detect import Detections, Detector, suppress
from netc.eval.detection_map import Matches, Scene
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
        self.split: str | None = None  # The key of another list to score, which is set before the first use.

    @cached_property
    def names(self) -> list[str]:
        return self.data.names(self.classes)

    @cached_property
    def listing(self) -> Listing:
        """The pictures that are scored."""
        own = self.data.has("valid") or "train" not in self.data.keys
        return self.data.listing(self.split or ("valid" if own else "train"))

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
            matches = Matches.of(self.scenes(net, **options), self.classes, iou_thresh)
            return "mAP", float(matches.average_precisions().mean())
        return self.classification(net, **options).popitem()

    def scenes(self, net: Net, **options: Any) -> Iterator[Scene]:
        """Each sound picture's labels, with all that a detector finds in it."""
        boxes, difficult = self._boxes, self._difficult

        def label(index: int) -> tuple[str, Array, Array]:
            truths = boxes(index)
            return self.listing.paths[index], truths, difficult(index) if difficult else truths[:0]

        results = self.results(Detector(net, thresh=_LEAST_SCORE, **options), label)
        return (Scene(path, sides, truths, hard, found) for (path, truths, hard), sides, found in results)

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
        split = self.split or "valid"
        key = DIFFICULT.get(split, "")
        if not (self.data.has(key) if split == "valid" else key in self.data.keys):
            return None
        if len(listing := self.data.listing(key, labels_only=True)) != len(self.listing):
            raise self.data.keys.error(f"this list must have a line for each picture of {split}", key)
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
