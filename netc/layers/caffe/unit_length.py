"""The scalings to unit length of Caffe's forks for faces and retrieval."""

from netc.graph import Value, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers


@lowers("Normalization")
def normalization(layer: Layer, x: Value) -> Value:
    """Scales each item, as a whole, to an L2 norm of 1."""
    layer.check_rank(x, 2)
    return x / ops.sqrt(ops.reduce_sum(x * x, axes=tuple(range(1, x.rank))))


def unit_pixels(layer: Layer, x: Value) -> list[Value]:
    """NormFace's Normalize: each pixel of a blob of four axes at an L2 or L1 norm of 1, and those norms."""
    param, x = layer.proto.normalize_param, x.reshape(*x.shape, *(1,) * (4 - x.rank))
    if param.normalize_type not in ("L1", "L2"):
        raise layer.error('needs a normalize_type of "L1" or "L2"', "normalize_param.normalize_type")
    if param.normalize_type == "L1":
        norms = ops.reduce_sum(ops.abs(x), axes=(1,)) + 1e-6
    else:
        norms = ops.sqrt(ops.reduce_sum(x * x, axes=(1,)) + 1e-6)
    return [x / norms, norms if param.bp_norm else ops.stop_gradient(norms)]
