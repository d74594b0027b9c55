"""From a picture to the score of each class."""

from math import prod
from typing import Unpack

import numpy as np

from netc.errors import Error, Location
from netc.graph import Array
from netc.net import Net
from netc.pictures import Placement
from netc.predictor import Predictor, PredictorKeywords


class Classifier(Predictor[Array]):
    """Gives a score for each class. In a tree, a leaf has its path's probability, and any other class 0."""

    def __init__(self, net: Net, **options: Unpack[PredictorKeywords]) -> None:
        head = net.head
        if head.kind and not net.outputs:
            raise Error("this net is a detector", Location(net.model.file), "Use netc detect.")
        super().__init__(net, None, **options)
        self.classes = prod(self.output_shape)
        if self.classes != max(self.output_shape, default=0):
            cause = f'"{self.output}" is {list(self.output_shape)} for each picture, not a list of scores'
            raise Error(
                cause, Location(net.model.file), "Choose another output with --blob, or use netc run."
            )
        self._parents = [] if net.outputs else head.tree

    def interpret(self, output: Array, placement: Placement) -> Array:
        scores = output.reshape(-1)
        for child, parent in enumerate(self._parents):
            if parent >= 0:
                scores[child] *= scores[parent]
        return np.where(np.isin(np.arange(len(scores)), self._parents), 0, scores)


def ranking(scores: Array) -> Array:
    """The classes, best first."""
    return np.argsort(-scores, kind="stable")
