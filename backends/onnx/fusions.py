"""Groups of primitives that ONNX has one operator for, and that its readers expect as one.

A fusion looks at a value and gives its tensor, or None if the value is not of its kind.
"""

from itertools import accumulate

import numpy as np

from netc.backends.onnx.builder import Builder, Tensor
from netc.backends.onnx.emitters import emits
from netc.graph import Value, ops
from netc.graph.simplify import WEIGHTED

EPSILON = 1e-5  # The least that cuDNN once took.


def weights_with_bias(b: Builder, value: Value) -> Tensor | None:
    match value:
        case Value(ops.add, (y, bias)) if y.op in WEIGHTED and b.graph.uses[y] == 1:
            if y.shape == value.shape and _is_per_channel(b, bias, y):
                tensor: Tensor = emits[y.op](b, *y.inputs, _vector(b, bias, y), **y.attrs)
                assert tensor.node
                tensor.node.origin = y.origin
                return tensor
    return None


def batch_normalization(b: Builder, value: Value) -> Tensor | None:
    """A scale and a shift that had no weights before them to fold into."""
    match value:
        case Value(ops.add, (Value(ops.mul, (x, Value(ops.constant) as scale)) as y, shift)) if x.rank == 4:
            fits = all(c.size > 1 and _is_per_channel(b, c, x) for c in (scale, shift))
            if fits and shift.op is ops.constant and b.graph.uses[y] == 1:
                mean, variance = (b.constant(np.full(scale.size, v), b.real) for v in (0, 1 - EPSILON))
                vectors = _vector(b, scale, x), _vector(b, shift, x), mean, variance
                return b("BatchNormalization", x, *vectors, epsilon=EPSILON)
    return None


def parametric_relu(b: Builder, value: Value) -> Tensor | None:
    match value:
        case Value(ops.where, (Value(ops.less, (zero, x)), positive, Value(ops.mul, (negative, slope)))):
            rectifies = x is positive is negative and zero.op is ops.constant and not zero.array.any()
            if rectifies and slope.op is ops.constant and _is_per_channel(b, slope, x):
                slopes = slope.array.reshape(-1, *(1,) * (x.rank - 2))
                if b.style.prelu:
                    return b("PRelu", x, b.weights(slope, slopes))
                rest = b("Mul", b("Relu", x), b.constant(1 - slopes, b.real))
                return b("Add", rest, b("Mul", x, b.weights(slope, slopes)))
    return None


def split(b: Builder, value: Value) -> Tensor | None:
    """Slices that share out a whole axis between them. The first of them binds the others."""
    if value.op is not ops.slice:
        return None
    (x,), axis = value.inputs, value.attrs["axis"]
    siblings = b.slices.pop((x, axis), [])
    slices = [sibling.attrs for sibling in siblings]
    parts = sorted({(each["start"], each["length"]) for each in slices})
    sizes = [x.shape[axis], *(each[key] for each in slices for key in ("start", "length"))]
    if len(parts) < 2 or not all(map(b.is_static, sizes)) or any(each.get("step", 1) > 1 for each in slices):
        return None
    starts, lengths = zip(*parts, strict=True)
    if (*starts, x.shape[axis]) != tuple(accumulate(lengths, initial=0)) or 0 in lengths:
        return None
    inputs, attributes = ([b.ints(*lengths)], {}) if b.opset >= 13 else ([], {"split": lengths})
    outputs = b.outputs("Split", b.native(x), *inputs, gives=[None] * len(parts), axis=axis, **attributes)
    by_start = dict(zip(starts, outputs, strict=True))
    for sibling in siblings:
        b.bind(sibling, by_start[sibling.attrs["start"]])
    return b.tensors[value]


FUSIONS = weights_with_bias, batch_normalization, parametric_relu, split


def _is_per_channel(b: Builder, c: Value, x: Value) -> bool:
    """Whether `c` has one number for each channel of `x`, or is a constant with one for all."""
    if x.rank < 2 or c.rank > x.rank or not all(map(b.is_static, (x.shape[1], *c.shape))):
        return False
    shape = (1,) * (x.rank - c.rank) + c.shape
    return c.size == shape[1] == x.shape[1] or (c.size == 1 and c.op is ops.constant)


def _vector(b: Builder, c: Value, x: Value) -> Tensor:
    if c.op is ops.constant:
        return b.weights(c, np.broadcast_to(c.array.reshape(-1), x.shape[1:2]))
    vector = c.reshape(-1)
    return b.cast(vector, b.real) if vector in b.tensors else b("Reshape", c, b.ints(-1))
