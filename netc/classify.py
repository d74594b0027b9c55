"""From a picture to the score of each class."""

from math import prod
from typing import Unpack

import numpy as np

from netc.errors import Error
from netc.graph import Array
from netc.heads import Postprocessing
from netc.module import Module
from netc.net import Net
from netc.pictures import Placement
from netc.predictor import Predictor, PredictorKeywords, location_of, postprocessing_of


class Classifier(Predictor[Array]):
    """Gives a score for each class. In a tree, a leaf has its path's probability, and any other class 0."""

    def __init__(self, net: Net | Module, **options: Unpack[PredictorKeywords]) -> None:
        head = Postprocessing() if isinstance(net, Net) and net.outputs else postprocessing_of(net)
        if head.kind:
            raise Error("this net is a detector", location_of(net), "Use netc detect.")
        super().__init__(net, None, **options)
        self.classes, self._parents = prod(self.output_shape), head.tree
        if self.classes != max(self.output_shape, default=0):
            cause = f'"{self.output}" is {list(self.output_shape)} for each picture, not a list of scores'
            raise Error(cause, location_of(net), "Choose another output with --blob. Or use netc run.")

    def interpret(self, output: Array, placement: Placement) -> Array:
        scores = output.reshape(-1)
        for child, parent in enumerate(self._parents):
            if parent >= 0:
                scores[child] *= scores[parent]
        return np.where(np.isin(np.arange(len(scores)), self._parents), 0, scores)


def ranking(scores: Array) -> Array:
    """The classes, best first."""
    return np.argsort(-scores, kind="stable")
