"""How boxes overlap. A box is its centre and size along the last axis, and the other axes broadcast."""

import numpy as np

from netc.graph import Array
from netc.graph.nms import iou_from_sides


def _edges(boxes: Array, axis: int) -> tuple[Array, Array]:
    centre, half = boxes[..., axis], boxes[..., axis + 2] / 2
    return centre - half, centre + half


def shared_side(a: Array, b: Array, axis: int) -> Array:
    """The width (axis 0) or height (axis 1) of the intersection. It is negative where the boxes lie apart."""
    lows, highs = zip(_edges(a, axis), _edges(b, axis), strict=True)
    return np.asarray(np.minimum(*highs) - np.maximum(*lows))


def enclosing_side(a: Array, b: Array, axis: int) -> Array:
    return np.asarray(a[..., axis + 2] + b[..., axis + 2] - shared_side(a, b, axis))


def iou(a: Array, b: Array) -> Array:
    """The intersection over the union, or 0 for boxes that are empty or endless."""
    with np.errstate(all="ignore"):
        areas = a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3]
        return np.asarray(np.fmax(iou_from_sides(shared_side(a, b, 0), shared_side(a, b, 1), areas), 0))


def diou(a: Array, b: Array, beta: float = 0.6) -> Array:
    """The IoU less (distance of the centres / enclosing diagonal) ** (2 beta)."""
    with np.errstate(all="ignore"):
        distance = (a[..., 0] - b[..., 0]) ** 2 + (a[..., 1] - b[..., 1]) ** 2
        diagonal = enclosing_side(a, b, 0) ** 2 + enclosing_side(a, b, 1) ** 2
        return np.asarray(iou(a, b) - np.fmax(distance / diagonal, 0) ** beta)


def shape_iou(a: Array, b: Array) -> Array:
    """The IoU of boxes with one centre, given as a width and a height."""
    return iou(centred(a), centred(b))


def centred(sizes: Array) -> Array:
    return np.concatenate([np.zeros_like(sizes), sizes], axis=-1)
