"""Short types in a file: which values float16 can hold, and the weights of int8 layers in QDQ form."""

import numpy as np

from netc.backends.onnx.builder import FLOAT, INT32, Builder, Tensor
from netc.graph import Array, Graph, Value, ops
from netc.graph.precision import integer_weights
from netc.graph.simplify import WEIGHTED

_LARGEST_BIAS = 2.0**30  # The products take the other half of an int32.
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


def is_int8(x: Value, w: Value) -> bool:
    return x.op is ops.fake_quantize and w.op is ops.constant


def int8_operands(
    b: Builder, x: Value, w: Array, bias: Tensor | None, groups: int = 1
) -> tuple[Tensor, Tensor | None]:
    """Weights of [filters, ...] as int8, and their bias as int32 in the scale of the products."""
    scale, depthwise = np.float32(x.attrs["scale"]), groups == len(w) > 1
    if bias is None or bias.array is None or b.style.signed:
        return _dequantized(b, *integer_weights(w, depthwise=depthwise)), bias
    integers, scales = integer_weights(w, np.abs(bias.array) / (scale * _LARGEST_BIAS), depthwise)
    steps = np.rint(bias.array / (scales * scale)).astype(INT32)
    return _dequantized(b, integers, scales), _dequantized(b, steps, scales * scale)


def _dequantized(b: Builder, integers: Array, scales: Array) -> Tensor:
    arrays = integers, scales, np.zeros(len(scales), integers.dtype)
    return b("DequantizeLinear", *(Tensor(x.dtype, array=x) for x in arrays), gives=FLOAT, axis=0)
