"""The `Normalization` of Caffe's forks for faces and retrieval."""

from netc.graph import Value, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers


@lowers("Normalization")
def normalization(layer: Layer, x: Value) -> Value:
    """Scales each item, as a whole, to an L2 norm of 1."""
    layer.check_rank(x, 2)
    return x / ops.sqrt(ops.reduce_sum(x * x, axes=tuple(range(1, x.rank))))
