"""Whole graphs."""

import numpy as np

from netc.graph import Graph, ops
from netc.graph.evaluate import evaluate


def test_a_cut_starts_at_the_values_that_it_is_given():
    square = (x := ops.input(name="x", shape=(2,))) * x

    part = Graph.cut({"square": square}, {"y": square * 3 + square})

    assert x not in part.values
    assert evaluate(part, {"square": np.float32([1, -2])})["y"].tolist() == [4, -8]
