"""Preparing pictures for a first layer in one pass over them."""

from collections import Counter

import numpy as np

from netc.graph import Array, Value, Window, ops
from netc.graph.trace import is_traced


def prepare_in_one_pass(value: Value, uses: Counter[Value]) -> Value | None:
    """Pictures of [N, H, W, C] have their channels reordered, shifted and scaled, and are padded for a conv.

    The order goes into the weights instead. The arithmetic runs along whole rows of W × C, which fill its
    vectors as three channels would not, and writes straight into the padded map.
    """
    if value.op is not ops.conv or value.inputs[1].op is not ops.constant or value.attrs.get("groups", 1) > 1:
        return None
    (x, w), steps = value.inputs, list[Value]()
    while x.op in (ops.add, ops.mul) and uses[x] == 1 and _is_per_channel(x.inputs[1], x.inputs[0]):
        steps.insert(0, x)
        x = x.inputs[0]
    order: Array = np.arange(w.shape[1])
    if x.op is ops.take and x.attrs["axis"] == 1 and _is_permutation(x.inputs[1], x.inputs[0]):
        x, order = x.inputs[0], np.argsort(x.inputs[1].array)
    match x:
        case Value(ops.transpose, (Value(ops.input) as pictures,), {"order": (0, 3, 1, 2)}):
            window: Window = value.attrs["window"]
            if x is value.inputs[0] or is_traced(x.shape) or min(window.before + window.after) < 0:
                return None
            batch, height, width, channels = pictures.shape
            (top, left), (bottom, right) = window.before, window.after
            rows = pictures.reshape(batch, height, width * channels)
            for step in steps:
                rows = step.op(rows, np.tile(np.resize(step.inputs[1].array, channels)[order], width))
            rows = ops.padded(rows, (top, left * channels), (bottom, right * channels))
            padded = rows.reshape(batch, top + height + bottom, -1, channels).transpose(0, 3, 1, 2)
            bare = Window.of(window.kernel, window.stride, dilation=window.dilation)
            return ops.conv(padded, ops.as_value(w.array[:, order]), window=bare)
    return None


def _is_per_channel(c: Value, x: Value) -> bool:
    return c.op is ops.constant and (c.size == 1 or c.shape in ((x.shape[1], 1, 1), (1, x.shape[1], 1, 1)))


def _is_permutation(indices: Value, x: Value) -> bool:
    return indices.op is ops.constant and np.array_equal(np.sort(indices.array), np.arange(x.shape[1]))
