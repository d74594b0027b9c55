"""How much arithmetic a graph's values take."""

from math import prod

from netc.graph import ops
from netc.graph.value import Value


def multiply_adds(value: Value) -> int:
    """Those of a convolution or a matrix product, done directly. Other primitives count as 0."""
    match value:
        case Value(ops.conv, (_, w)):
            return int(value.size * prod(w.shape[1:]))
        case Value(ops.conv_transpose, (x, w)):
            return int(x.size * prod(w.shape[1:]))
        case Value(ops.conv_weight_gradient, (_, dy)):
            return int(dy.size * prod(value.shape[1:]))
        case Value(ops.matmul, (a, _)):
            return int(value.size * a.shape[1])
    return 0
