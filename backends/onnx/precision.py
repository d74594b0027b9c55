"""Which values of a graph float16 can hold."""

import numpy as np

from netc.graph import Graph, Value, ops
from netc.graph.simplify import WEIGHTED

_LARGEST = float(np.finfo(np.float16).max)
_SAFE = {
    *(ops.add, ops.sub, ops.mul, ops.maximum, ops.minimum, ops.less, ops.where),
    *(ops.relu, ops.clip, ops.sigmoid, ops.tanh, ops.softplus, ops.mish),
    *(ops.reshape, ops.transpose, ops.slice, ops.concat, ops.pad, ops.upsample),
    *(ops.max_pool, ops.average_pool, ops.reduce_mean),
}


def fp16_values(graph: Graph) -> set[Value]:
    """The weighted layers and the feature maps between them, which hold nearly all the work.

    Heads stay in float32, as do squares, exponentials and whatever leads to an index: float16
    has three digits, and counts only to 2048.
    """
    between: set[Value] = set()
    for value in reversed(graph.values):
        if value.op in WEIGHTED or (value in between and value.op in _SAFE):
            between.update(value.inputs)
    half: set[Value] = set()
    for value in graph.values:
        is_bias = value.op is ops.add and value.inputs[0].op in WEIGHTED
        follows = value.op in _SAFE and all(x in half or x.op is ops.constant for x in value.inputs)
        if value.op in WEIGHTED or (follows and (is_bias or value in between)):
            constants = (x.array for x in value.inputs if x.op is ops.constant)
            if all(max(array.max(initial=0), -array.min(initial=0)) <= _LARGEST for array in constants):
                half.add(value)
    return half
