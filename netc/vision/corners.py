"""Boxes as SSD has them: (x1, y1, x2, y2) along the last axis, while the other axes broadcast."""

import numpy as np

from netc.graph import Array


def area(boxes: Array) -> Array:
    """0 for a box that is inside out."""
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def shared_area(a: Array, b: Array) -> Array:
    width, height = (
        np.minimum(a[..., i + 2], b[..., i + 2]) - np.maximum(a[..., i], b[..., i]) for i in (0, 1)
    )
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def iou(a: Array, b: Array) -> Array:
    """The intersection over the union, or 0 for boxes that are empty or endless."""
    with np.errstate(all="ignore"):
        shared = shared_area(a, b)
        return np.asarray(np.fmax(shared / (area(a) + area(b) - shared), 0))


def coverage(a: Array, b: Array) -> Array:
    """The share of `a` that lies within `b`."""
    with np.errstate(all="ignore"):
        return np.asarray(np.fmax(shared_area(a, b) / area(a), 0))


def within(frame: Array, boxes: Array) -> Array:
    """The parts of the boxes that lie in a frame, as fractions of that frame."""
    left, top, right, bottom = frame
    return np.asarray((boxes - [left, top] * 2) / ([right - left, bottom - top] * 2)).clip(0, 1)


def letterbox_frame(aspect: float, canvas_aspect: float) -> Array:
    """A canvas, in fractions of the picture that is centred on it as large as it fits.

    An aspect is width over height.
    """
    x, y = ((max(ratio, 1) - 1) / 2 for ratio in (canvas_aspect / aspect, aspect / canvas_aspect))
    return np.array([-x, -y, 1 + x, 1 + y])
