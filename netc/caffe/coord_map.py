"""How the coordinates of one top of a NetSpec relate to another's, for cropping in fully convolutional nets.

A map is (axis, scale, shift): after `axis`, the coordinate x corresponds to scale * x + shift.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from netc.caffe.net_spec import Function, Top, layers
from netc.graph import Array

Map = tuple[int | None, Any, Any]

IDENTITY: Map = None, 1, 0
PASS_THROUGH_LAYERS = [
    *("AbsVal", "BNLL", "ELU", "Exp", "Log", "PReLU", "Power", "ReLU", "Sigmoid", "TanH", "Threshold"),
    *("BatchNorm", "Bias", "Dropout", "Eltwise", "LRN", "MVN", "Scale", "Split"),
]


class UndefinedMapException(Exception):
    """A layer does not keep coordinates."""


class AxisMismatchException(Exception):
    """Two maps are over different axes."""


def conv_params(fn: Function) -> tuple[int, Array, Array, Array]:
    """The channels' axis, and the stride, the dilated size and the padding of a sliding window."""
    given = fn.params.get("convolution_param", fn.params.get("pooling_param", fn.params))
    if any(key.endswith(("_h", "_w")) for key in given):
        raise AssertionError("Coordinates are not mapped through fields such as kernel_h: give lists.")
    stride, dilation, pad = (
        np.atleast_1d(given.get(*x)) for x in (("stride", 1), ("dilation", 1), ("pad", 0))
    )
    return given.get("axis", 1), stride, (np.atleast_1d(given["kernel_size"]) - 1) * dilation + 1, pad


def crop_params(fn: Function) -> tuple[int, Array]:
    given = fn.params.get("crop_param", fn.params)
    return given.get("axis", 2), np.atleast_1d(given.get("offset", 0))


def coord_map(fn: Function) -> Map:
    """From a layer's bottom to its top."""
    match fn.type_name:
        case "Deconvolution" | "Convolution" | "Pooling" | "Im2col":
            axis, stride, size, pad = conv_params(fn)
            centres = axis, stride, (size - 1) / 2 - pad  # Where the windows lie in the larger map.
            return centres if fn.type_name == "Deconvolution" else inverse(centres)
        case "Crop":
            axis, offset = crop_params(fn)
            return axis - 1, 1, -offset
        case kind if kind in PASS_THROUGH_LAYERS:
            return IDENTITY
    raise UndefinedMapException(fn.type_name)


def compose(base_map: Map, next_map: Map) -> Map:
    """`base_map` applied to the result of `next_map`."""
    (axis, scale, shift), (inner_axis, inner_scale, inner_shift) = base_map, next_map
    if None not in (axis, inner_axis) and axis != inner_axis:
        raise AxisMismatchException(axis, inner_axis)
    return inner_axis if axis is None else axis, scale * inner_scale, scale * inner_shift + shift


def inverse(coord_map: Map) -> Map:
    axis, scale, shift = coord_map
    return axis, 1 / scale, -shift / scale


def _ancestors(top: Top) -> Iterator[tuple[Top, Map]]:
    """The top and those that it is made from, the nearest first, each with the map from there to it."""
    found, seen = [(top, IDENTITY)], {top}
    for each, onwards in found:
        yield each, onwards
        try:
            step = coord_map(each.fn)
        except UndefinedMapException:
            continue
        for bottom in each.fn.inputs[
            : 1 if each.fn.type_name == "Crop" else None
        ]:  # Its second gives a size.
            if bottom not in seen:
                seen.add(bottom)
                found.append((bottom, compose(onwards, step)))


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """By way of a top that both are made from."""
    to_first = dict(_ancestors(top_from))
    for top, to_second in _ancestors(top_to):
        if top in to_first:
            return compose(to_second, inverse(to_first[top]))
    raise RuntimeError("These tops have no ancestor in common through layers that keep coordinates.")


def crop(top_from: Top, top_to: Top) -> Any:
    """A Crop layer that cuts the first top to the place and size of the second."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    faults = {
        f"scale mismatch on crop: {scale}": np.any(scale != 1),
        f"cannot crop at a negative offset: {-shift}": np.any(shift > 0),
        f"cannot crop at a noninteger offset: {-shift}": np.any(shift % 1),
    }
    for fault in filter(faults.get, faults):
        raise AssertionError(fault)
    offsets = [-int(each) for each in np.atleast_1d(shift)]
    return layers.Crop(
        top_from, top_to, crop_param={"axis": 2 if axis is None else axis + 1, "offset": offsets}
    )
