"""Greedy non-maximum suppression (NMS) and intersection over union (IoU), in NumPy."""

from collections.abc import Callable, Iterable

import numpy as np

from netc.graph.value import Array


def iou_from_sides(width: Array, height: Array, areas: Array) -> Array:
    """From the sides of two boxes' intersection, which are negative if they lie apart, and both `areas`.

    The sides are overwritten: for large tables, new arrays cost more than the arithmetic.
    """
    shared = np.multiply(np.maximum(width, 0, out=width), np.maximum(height, 0, out=height), out=width)
    return np.asarray(np.divide(shared, np.subtract(areas, shared, out=height), out=shared))


def bit_set(flags: Array) -> int:
    """bit_set([True, False, True]) == 0b101."""
    return int.from_bytes(np.packbits(flags, bitorder="little"), "little")


def greedy_nms(boxes: Iterable[int], rivals: Callable[[int], int]) -> list[int]:
    """The places, in a list of boxes' numbers that has the best first, of those that no kept box suppresses.

    `rivals(box)` is the `bit_set` of the boxes that it overlaps too much, by whatever measure.
    """
    kept, suppressed = [], 0
    for place, box in enumerate(boxes):
        if not suppressed >> box & 1:
            kept.append(place)
            suppressed |= rivals(box)
    return kept
