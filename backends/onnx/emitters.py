"""Each primitive in ONNX's operators. An emitter takes the builder, then what the primitive took."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np

from netc.backends.onnx.builder import BOOL, BYTE, FLOAT, INT8, INT64, Builder, Tensor
from netc.backends.onnx.precision import int8_operands, is_int8
from netc.errors import Error
from netc.graph import Dim, Rules, Shape, Value, Window, ops

emits = Rules()


def _same_as(operator: str, **keywords: Any) -> Callable[..., Tensor]:
    return lambda b, *inputs: b(operator, *inputs, **keywords)


emits.update(
    {
        ops.add: _same_as("Add"),
        ops.sub: _same_as("Sub"),
        ops.mul: _same_as("Mul"),
        ops.div: _same_as("Div"),
        ops.maximum: _same_as("Max"),
        ops.minimum: _same_as("Min"),
        ops.less: _same_as("Less", gives=BOOL),
        ops.equal: _same_as("Equal", gives=BOOL),
        ops.abs: _same_as("Abs"),
        ops.floor: _same_as("Floor"),
        ops.sqrt: _same_as("Sqrt"),
        ops.exp: _same_as("Exp"),
        ops.log: _same_as("Log"),
        ops.sigmoid: _same_as("Sigmoid"),
        ops.tanh: _same_as("Tanh"),
    }
)

# Leaves and markers


@emits(ops.size)
def size(b: Builder, *, of: int) -> Tensor:
    return b.scalar(of)


@emits(ops.iota)
def iota(b: Builder, *, length: int) -> Tensor:
    return b("Range", b.scalar(0), b.scalar(length), b.scalar(1))


@emits(ops.host)
def host(b: Builder, *_: Value, function: object, shape: Shape) -> Tensor:
    if isinstance(function, ops.Noise):
        # Nodes that are alike would be merged, and seeds that are near each other give alike noise.
        seed = float(function.generator().integers(1 << 24))
        operator = "RandomNormalLike" if function.normal else "RandomUniformLike"
        return b(operator, b("ConstantOfShape", b.ints(*shape), gives=FLOAT), seed=seed)
    raise Error(
        f'layer "{b.value.origin}" runs Python on every pass, which an ONNX file cannot hold',
        remedy="Export the net in its TEST phase. Or cut it before this layer with --blob.",
    )


@emits(*ops.MARKERS)
def marker(b: Builder, x: Value, *_: Value, **__: float) -> Tensor:
    return b.native(x)


# Elementwise


@emits(ops.where)
def where(b: Builder, condition: Value, if_true: Value, if_false: Value) -> Tensor:
    return b("Where", b.cast(condition, BOOL), if_true, if_false, gives=b.real)


@emits(ops.power)
def power(b: Builder, x: Value, *, exponent: float) -> Tensor:
    return b("Mul", x, x) if exponent == 2 else b("Pow", x, exponent)


@emits(ops.fake_quantize)
def fake_quantize(b: Builder, x: Value, *, scale: float, zero_point: int) -> Tensor:
    zero = b.constant(zero_point - 128, INT8) if b.style.signed else b.constant(zero_point, BYTE)
    return b(
        "DequantizeLinear", b("QuantizeLinear", x, scale, zero, gives=zero.type), scale, zero, gives=FLOAT
    )


@emits(ops.relu)
def relu(b: Builder, x: Value, *, slope: float = 0.0) -> Tensor:
    return b("LeakyRelu", x, alpha=float(slope)) if slope else b("Relu", x)


@emits(ops.clip)
def clip(b: Builder, x: Value, *, low: float, high: float) -> Tensor:
    return b("Clip", x, low, high)


@emits(ops.softplus)
def softplus(b: Builder, x: Value) -> Tensor:
    # OpenCV takes log(1 + exp(x)) literally, and overflows. From 20 on it is x.
    return b("Max", x, b("Softplus", b("Min", x, 20.0))) if b.style.portable else b("Softplus", x)


@emits(ops.mish)
def mish(b: Builder, x: Value) -> Tensor:
    # The sigmoid form subtracts numbers near 1, which float16 cannot afford.
    if b.style.mish == "softplus" or b.real != FLOAT:
        return b("Mul", x, b("Tanh", b("Softplus", x)))
    q = b("Sub", 1.0, b("Sigmoid", x))
    return b("Mul", x, b("Sub", b("Div", 2.0, b("Add", b("Mul", q, q), 1.0)), 1.0))


# Movement


@emits(ops.reshape)
def reshape(b: Builder, x: Value, *, shape: Shape) -> Tensor:
    """In a target, 0 copies the input's size and -1 stands for the rest."""
    kept = [b.form(new) == b.form(old) for new, old in zip(shape, x.shape, strict=False)]
    if len(shape) == 2 < x.rank and kept[0]:
        return b("Flatten", b.native(x), axis=1)
    target = list(shape)
    if open_axes := [axis for axis, size in enumerate(shape) if size == 0 or not b.is_static(size)]:
        copied = [axis for axis in open_axes if axis < x.rank and kept[axis]]
        # A count may be 0 at run time. Then it cannot be written, nor can another size be inferred.
        empty = [axis for axis in open_axes if shape[axis] == 0 or b.counts & b.form(shape[axis]).symbols]
        for axis in copied:
            target[axis] = 0
        target[min(open_axes, key=lambda axis: (axis not in empty, axis in copied, -axis))] = -1
    return b("Reshape", b.native(x), b.ints(*target))


@emits(ops.transpose)
def transpose(b: Builder, x: Value, *, order: Shape) -> Tensor:
    return b("Transpose", b.native(x), perm=order)


@emits(ops.broadcast)
def broadcast(b: Builder, x: Value, *, shape: Shape) -> Tensor:
    return b("Expand", x, b.ints(*shape))


@emits(ops.slice)
def slice(b: Builder, x: Value, *, axis: int, start: int, length: int, step: int = 1) -> Tensor:
    return b("Slice", b.native(x), *map(b.ints, (start, start + length * step, axis, step)))


@emits(ops.concat)
def concat(b: Builder, *parts: Value, axis: int) -> Tensor:
    return b("Concat", *parts, axis=axis)


@emits(ops.pad)
def pad(b: Builder, x: Value, *, before: Shape, after: Shape, fill: float = 0.0) -> Tensor:
    return b("Pad", x, b.ints(*before, *after), fill)


@emits(ops.upsample)
def upsample(b: Builder, x: Value, *, factors: Shape) -> Tensor:
    region = b.constant([], FLOAT) if b.opset < 13 else None
    rule = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return b("Resize", x, region, b.constant(factors, FLOAT), gives=None, **rule)


# Reductions


def _reduction(operator: str, axes_as_input: int, pooling: str | None = None) -> Callable[..., Tensor]:
    """`axes_as_input` is the opset from which the operator takes them so."""

    def emit(b: Builder, x: Value, *, axes: Shape) -> Tensor:
        if not axes:
            return b.native(x)
        if pooling and x.rank == 4 and set(axes) == {2, 3}:
            return b(pooling, x)
        return b(operator, x, b.ints(*axes)) if b.opset >= axes_as_input else b(operator, x, axes=axes)

    return emit


emits[ops.reduce_sum] = _reduction("ReduceSum", 13)
emits[ops.reduce_mean] = _reduction("ReduceMean", 18, "GlobalAveragePool")
emits[ops.reduce_max] = _reduction("ReduceMax", 18, "GlobalMaxPool")


@emits(ops.softmax)
def softmax(b: Builder, x: Value, *, axis: int) -> Tensor:
    last = x.rank - 1
    if b.opset >= 13 or axis == last:
        return b("Softmax", x, axis=axis)
    # Older opsets normalize over all the axes from `axis` on.
    swap = [{axis: last, last: axis}.get(other, other) for other in range(x.rank)]
    return b("Transpose", b("Softmax", b("Transpose", x, perm=swap), axis=last), perm=swap)


@emits(ops.lrn)
def lrn(b: Builder, x: Value, *, size: int, alpha: float, beta: float, bias: float) -> Tensor:
    return b("LRN", x, size=size, alpha=float(alpha), beta=float(beta), bias=float(bias))


@emits(ops.matmul)
def matmul(b: Builder, x: Value, w: Value, bias: Tensor | None = None) -> Tensor:
    if is_int8(x, w):
        return b("Gemm", x, *int8_operands(b, x, w.array.T, bias), transB=1)
    # Importers know a fully connected layer by its weights of [outputs, inputs].
    if w.op is ops.constant:
        return b("Gemm", x, b.weights(w, w.array.T), bias, transB=1)
    x_turned, w_turned = (v.op is ops.transpose and v.attrs["order"] == (1, 0) for v in (x, w))
    x, w = x.inputs[0] if x_turned else x, w.inputs[0] if w_turned else w
    return b("Gemm", x, w, bias, transA=int(x_turned), transB=int(w_turned))


# Convolution and pooling


def _geometry(window: Window, dilated: bool = True) -> dict[str, Any]:
    geometry = {"kernel_shape": window.kernel, "strides": window.stride, "pads": window.before + window.after}
    return geometry | {"dilations": window.dilation} if dilated else geometry


@emits(ops.conv)
def conv(
    b: Builder, x: Value, w: Value, bias: Tensor | None = None, *, window: Window, groups: int = 1
) -> Tensor:
    operands = int8_operands(b, x, w.array, bias, groups) if is_int8(x, w) else (w, bias)
    return b("Conv", x, *operands, group=groups, **_geometry(window))


@emits(ops.conv_transpose)
def conv_transpose(
    b: Builder,
    x: Value,
    w: Value,
    bias: Tensor | None = None,
    *,
    window: Window,
    groups: int = 1,
    extra: Shape = (),
) -> Tensor:
    geometry = _geometry(window)
    if any(extra):
        geometry["output_padding"] = extra
    return b("ConvTranspose", x, w, bias, group=groups, **geometry)


@emits(ops.max_pool)
def max_pool(b: Builder, x: Value, *, window: Window) -> Tensor:
    return b("MaxPool", x, **_geometry(window, max(window.dilation) > 1))


@emits(ops.max_pool_indices)
def max_pool_indices(b: Builder, x: Value, *, window: Window) -> Tensor:
    # ONNX counts from the start of the whole tensor.
    _, places = b.outputs("MaxPool", x, gives=(None, INT64), **_geometry(window, max(window.dilation) > 1))
    return b("Mod", places, b.scalar(prod(x.shape[2:])))


@emits(ops.average_pool)
def average_pool(b: Builder, x: Value, *, window: Window) -> Tensor:
    return b("AveragePool", x, count_include_pad=0, **_geometry(window, dilated=False))


# Selection


def _indices(b: Builder, indices: Value, length: int) -> Tensor:
    """As int64 and clamped, where ONNX would count from the end or fail."""
    if indices.op is ops.constant and b.is_static(length):
        return b.constant(np.clip(indices.array, 0, length - 1), INT64)
    type = INT64 if b.opset >= 12 else FLOAT
    # TensorRT's Clip takes no integers.
    positive = b("Max", b.cast(indices, type), b.constant(0, type))
    return b.cast(b("Min", positive, b.cast(b.scalar(length - 1), type)), INT64)


@emits(ops.take)
def take(b: Builder, x: Value, indices: Value, *, axis: int) -> Tensor:
    return b("Gather", b.native(x), _indices(b, indices, x.shape[axis]), axis=axis)


@emits(ops.take_along)
def take_along(b: Builder, x: Value, indices: Value, *, axis: int) -> Tensor:
    return b("GatherElements", b.native(x), _indices(b, indices, x.shape[axis]), axis=axis)


@emits(ops.scatter_add)
def scatter_add(b: Builder, x: Value, indices: Value, *, axis: int, length: int) -> Tensor:
    if b.opset < 16:
        raise Error(
            f'layer "{b.value.origin}" scatters values, which opset {b.opset} cannot add up',
            remedy="Use --opset 16 or later.",
        )
    zeros = b("Expand", 0.0, b.ints(*b.value.shape))
    return b("ScatterElements", zeros, _indices(b, indices, length), x, axis=axis, reduction="add")


@emits(ops.top_k)
def top_k(b: Builder, x: Value, *, axis: int, k: int) -> Tensor:
    if k == 1 and b.is_static(k):
        return b("ArgMax", x, gives=INT64, axis=axis, keepdims=1)
    most = b.style.top_k_limit
    if not (most and b.is_static(k) and k > most):
        return b.outputs("TopK", x, b.ints(k), gives=(None, INT64), axis=axis)[1]
    # Take as many as the reader can, strike those out, and take more.
    rest, parts = b.cast(x, b.real), []
    for done in range(0, k, most):
        values, indices = b.outputs("TopK", rest, b.ints(min(most, k - done)), gives=(None, INT64), axis=axis)
        rest = b("ScatterElements", rest, indices, b("Min", values, -inf), axis=axis)
        parts.append(indices)
    return b("Concat", *parts, axis=axis)


@emits(ops.nonzero)
def nonzero(b: Builder, x: Value, *, count: Dim) -> Tensor:
    return b("Reshape", b("NonZero", b.native(x), gives=INT64), b.ints(-1))


@emits(ops.suppress)
def suppress(
    b: Builder, boxes: Value, scores: Value, *, overlap: float, above: float, most: int, count: Dim
) -> Tensor:
    limits = b.ints(most), b.constant([min(overlap, 1)], FLOAT), b.constant([above], FLOAT)
    return b("NonMaxSuppression", boxes, scores, *limits, gives=INT64)
