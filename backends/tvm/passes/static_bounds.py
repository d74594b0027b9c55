"""Padding to an upper bound: static shapes for rows that only a run can count, such as a detector's regions.

Kernels need sizes, so what follows such a count would all be left to NumPy. But while each row depends on
itself alone, extra rows do no harm, and are cut off where the exact ones are needed.
"""

from functools import partial
from math import prod

import numpy as np

from netc.graph import Array, Graph, Value, ops, originating
from netc.graph.dim import dims, resolve, symbols

_ALONG_BATCH = ops.conv, ops.conv_transpose, ops.max_pool, ops.average_pool, ops.lrn
_ALONG_ANY = (
    *ops.ELEMENTWISE,
    *(ops.broadcast, ops.transpose, ops.pad, ops.upsample),
    *(ops.reduce_sum, ops.reduce_mean, ops.reduce_max),
)
_ACROSS_ITS_AXIS = ops.slice, ops.concat, ops.softmax, ops.top_k, ops.take, ops.take_along


def pad_to_upper_bound(graph: Graph) -> Graph:
    """If `rois` is [n, 5] with n up to 300, relu(rois @ w) becomes relu(pad(rois, 300) @ w)[:n].

    Each value has an `exact` form. One whose rows are independent also has a `padded` form, of static shape.
    """
    if not any(value.op.counts for value in graph.values):
        return graph
    bounds: dict[str, int] = {}
    exact: dict[Value, Value] = {}
    padded: dict[Value, Value] = {}
    for value in graph.values:
        sized = all(x in padded or not symbols(x.shape) for x in value.inputs)
        with originating(value.origin):
            if (
                sized
                and (axis := _counted_axis(value)) is not None
                and _keeps_rows_apart(value, axis, padded)
            ):
                attrs = {key: resolve(attr, bounds) for key, attr in value.attrs.items()}
                padded[value] = value.op(*(padded.get(x, exact[x]) for x in value.inputs), **attrs)
                exact[value] = ops.slice(padded[value], axis=axis, start=0, length=value.shape[axis])
                continue
            exact[value] = value.with_inputs(*(exact[x] for x in value.inputs))
            if value.op.counts and not any(symbols(x.shape) for x in value.inputs):
                count = value.attrs["count"]
                bounds[count.name] = rows = max(_upper_bound(value), int(count), 1)
                shape = rows, *value.shape[1:]
                padded[value] = ops.host(exact[value], function=partial(_zero_padded, rows), shape=shape)
    outputs = {name: exact[y] for name, y in graph.outputs.items()}
    return Graph(graph.inputs, outputs, {variable: exact[y] for variable, y in graph.updates.items()})


def _upper_bound(value: Value) -> int:
    *lists, length = value.inputs[-1].shape
    return int(prod(lists) * min(length, value.attrs.get("most", length)))


def _zero_padded(rows: int, array: Array) -> Array:
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])


def _counted_axis(value: Value) -> int | None:
    """The value's one dynamic axis, if that is as long as a count."""
    axes, names = [axis for axis, size in enumerate(value.shape) if symbols(size)], symbols(value.shape)
    if len(axes) == len(names) == 1 and all(
        resolve(value.shape[axes[0]], dict.fromkeys(names, count)) == count for count in (1, 2, 9973)
    ):
        return axes[0]
    return None


def _keeps_rows_apart(value: Value, axis: int, padded: dict[Value, Value]) -> bool:
    """Whether each place along the axis depends only on the same place of the inputs that are counted."""
    counted, settings = [x for x in value.inputs if x in padded], {**value.attrs, "shape": ()}
    if not counted or symbols(tuple(settings.values())):
        return False
    if any(symbols(x.shape) != symbols(value.shape) for x in counted):
        return False
    first = _counted_axis(value.inputs[0])
    if value.op is ops.reshape:
        return prod(value.shape[:axis]) == prod(counted[0].shape[:first])
    if value.op in _ALONG_BATCH:
        return axis == first == 0 and len(counted) == 1
    if value.op is ops.matmul:
        return len(counted) == 1
    return value.op in _ALONG_ANY or (value.op in _ACROSS_ITS_AXIS and first != value.attrs["axis"])


def is_static(value: Value) -> bool:
    """Whether every size of the value, of its inputs and in its attributes is known before a run."""
    return not dims((value.shape, *value.attrs.values(), *[x.shape for x in value.inputs]))
