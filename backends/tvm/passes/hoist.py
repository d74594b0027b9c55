"""Hoisting: a stride or a pooling moves ahead of the work that it commutes with, which so shrinks.

Maps are [batch, channel, *spatial].
"""

from collections import Counter
from dataclasses import replace
from math import prod

from netc.graph import Value, Window, ops
from netc.graph.integers import ceil_div

MIN_FILTERS = 16  # With fewer, a convolution costs less than pooling its input.
MAX_DISTANCE = 32  # The values that a slice may move back through.


def _is_pointwise(value: Value) -> bool:
    """Whether the value is a convolution that reads single pixels, and no padding."""
    if value.op is not ops.conv:
        return False
    window: Window = value.attrs["window"]
    return window == Window.of((1,) * len(window.kernel), window.stride)


def _is_per_channel(operand: Value, y: Value) -> bool:
    """Whether an operand that is broadcast to the map `y` is the same at all its pixels, as a bias is."""
    return prod(operand.shape[2 - y.rank :]) == 1


def stride_as_slice(value: Value, _: Counter[Value]) -> Value | None:
    """A 1×1 convolution of stride 2 becomes one of stride 1 on x[:, :, ::2, ::2], for `hoist_stride`."""
    if not _is_pointwise(value) or prod((window := value.attrs["window"]).stride) == 1:
        return None
    x, w = value.inputs
    for axis, step in enumerate(window.stride, 2):
        if step > 1:
            x = ops.slice(x, axis=axis, start=0, length=value.shape[axis], step=step)
    return ops.conv(x, w, **{**value.attrs, "window": Window.of(window.kernel)})


def hoist_stride(value: Value, uses: Counter[Value]) -> Value | None:
    """Move a strided slice into what computes its input, so that pixels that nothing reads are not computed.

    relu(conv(x, w))[:, :, ::2] becomes relu(conv(x, w)) with a vertical stride of 2. In a ResNet, that spares
    most of a stage's last block.
    """
    match value:
        case Value(ops.slice, (y,), {"axis": axis, "start": 0, "step": step}) if axis >= 2 and step > 1:
            if uses[y] > 1 or value.shape[axis] != ceil_div(y.shape[axis], step) or _is_far(y, uses):
                return None
            if y.op is ops.conv:
                window = y.attrs["window"]
                stride = ops.with_size(window.stride, axis - 2, window.stride[axis - 2] * step)
                return ops.conv(*y.inputs, **{**y.attrs, "window": replace(window, stride=stride)})
            if y.op in ops.ELEMENTWISE:
                return y.with_inputs(*(_sliced_like(value, x) for x in y.inputs))
    return None


def _is_far(value: Value, uses: Counter[Value]) -> bool:
    """Whether a slice would go back through too many values. Each is one more level of recursion."""
    reached = [value]
    for _ in range(MAX_DISTANCE):
        passed = (y for y in reached if uses[y] <= 1 and (y.op in ops.ELEMENTWISE or _is_pointwise(y)))
        reached = [x for y in passed for x in y.inputs]
    return bool(reached)


def _sliced_like(model: Value, x: Value) -> Value:
    """An operand that may be broadcast."""
    axis = model.attrs["axis"] - (model.rank - x.rank)
    return x if axis < 0 or x.shape[axis] == 1 else ops.slice(x, **{**model.attrs, "axis": axis})


def hoist_average_pool(value: Value, uses: Counter[Value]) -> Value | None:
    """A mean commutes with a 1×1 convolution, and with a scale or a shift of each channel.

    average_pool(conv(x, w) + b) becomes conv(average_pool(x), w) + b, as in DenseNet's transitions.
    """
    if value.op is not ops.average_pool or 2 * value.size > (y := value.inputs[0]).size:
        return None
    chain = [y]
    while y.op in (ops.add, ops.mul) and _is_per_channel(y.inputs[1], y):
        chain.append(y := y.inputs[0])
    if any(uses[link] > 1 or link.shape != y.shape for link in chain) or not _is_pointwise(y):
        return None
    if y.shape[2:] != y.inputs[0].shape[2:] or y.shape[1] < MIN_FILTERS * y.attrs.get("groups", 1):
        return None
    mean = value.with_inputs(y.inputs[0])
    for link in reversed(chain):
        mean = link.with_inputs(mean, link.inputs[1])
    return mean


def hoist_max_pool(value: Value, uses: Counter[Value]) -> Value | None:
    """A maximum commutes with a bias and a ReLU. Taken first, it fuses into the convolution before them.

    max_pool(relu(conv(x, w) + b)) becomes relu(max_pool(conv(x, w)) + b).
    """
    match value:
        case Value(ops.max_pool, (Value(ops.relu, (x,), attrs) as y,)) if attrs.get("slope", 0) >= 0:
            if uses[y] == uses[x] == 1:
                return y.with_inputs(value.with_inputs(x))
        case Value(ops.max_pool, (Value(ops.add, (Value(ops.conv) as x, bias)) as y,)):
            if uses[y] == uses[x] == 1 and x.shape == y.shape and _is_per_channel(bias, x):
                return y.with_inputs(value.with_inputs(x), bias)
    return None
