"""The IoU family of box losses, for boxes of (x, y, w, h) along the last axis."""

from collections.abc import Callable

import numpy as np

from netc.graph import Array
from netc.vision.boxes import diou, iou, shared_side


class _Pair:
    """How a predicted box lies to a truth. Each of `shared` and `enclosing` is a width and a height."""

    def __init__(self, box: Array, truth: Array) -> None:
        self.size, self.true_size = box[..., 2:], truth[..., 2:]
        self.apart = truth[..., :2] - box[..., :2]
        self.shared = np.stack([shared_side(box, truth, axis) for axis in (0, 1)], axis=-1)
        self.enclosing = self.size + self.true_size - self.shared
        self.areas = _area(self.size) + _area(self.true_size)
        self.distance, self.diagonal = _squared(self.apart), _squared(self.enclosing)

    def aspect(self, overlap: Array) -> tuple[Array, Array, Array]:
        """The angle between the diagonals, CIoU's penalty for it, and the weight of that penalty."""
        angle = _slope(self.true_size) - _slope(self.size)
        penalty = (2 / np.pi * angle) ** 2
        return angle, penalty, penalty / (1 - overlap + penalty + 1e-6)


def _area(sides: Array) -> Array:
    return np.asarray(sides[..., :1] * sides[..., 1:])


def _squared(sides: Array) -> Array:
    return np.asarray(sides[..., :1] ** 2 + sides[..., 1:] ** 2)


def _slope(sides: Array) -> Array:
    return np.asarray(np.arctan2(sides[..., :1], sides[..., 1:]))


def giou(box: Array, truth: Array) -> Array:
    pair = _Pair(box, truth)
    union = pair.areas - _area(pair.shared.clip(0))
    return np.asarray(iou(box, truth) - 1 + (union / _area(pair.enclosing))[..., 0])


def ciou(box: Array, truth: Array) -> Array:
    pair, overlap = _Pair(box, truth), iou(box, truth)
    _, penalty, weight = pair.aspect(overlap[..., None])
    return np.asarray(overlap - (pair.distance / pair.diagonal + weight * penalty)[..., 0])


OVERLAPS: dict[str, Callable[[Array, Array], Array]] = {"iou": iou, "giou": giou, "diou": diou, "ciou": ciou}


def overlap_delta(kind: str, box: Array, truth: Array) -> Array:
    """The way that `dx_box_iou` in Darknet's box.c moves a box to overlap its truth more.

    It is only roughly a derivative: the shared area is not clamped at 0, the sizes' parts are not halved,
    and DIoU's part for the sizes has the wrong sign. Published nets were trained with just that.
    """
    pair = _Pair(box, truth)
    shared = _area(pair.shared)
    union, disjoint = pair.areas - shared, (pair.shared <= 0).any(-1, keepdims=True)

    # Derivatives by moving the low edges outwards, and by moving the high edges outwards.
    jutting = (pair.size - pair.true_size) / 2 + np.stack([pair.apart, -pair.apart])
    inside, outside = jutting < 0, (jutting > 0).astype(np.float32)
    d_shared = inside * pair.shared[..., ::-1]
    d_union = pair.size[..., ::-1] - d_shared
    edges = np.where(union > 0, (union * d_shared - shared * d_union) / union**2, 0)
    if kind != "iou":
        edges = np.where(disjoint, 0, edges)
    if kind == "giou":
        hull = _area(pair.enclosing)
        edges += (hull * d_union - union * outside * pair.enclosing[..., ::-1]) / hull**2

    d_centre, d_size = edges[1] - edges[0], edges[1] + edges[0]
    if kind in ("diou", "ciou"):
        spread = pair.enclosing * pair.distance / pair.diagonal**2
        d_centre += 2 * pair.apart / pair.diagonal - 2 * spread * (outside[1] - outside[0])
        d_size += spread * (outside[1] + outside[0])
    if kind == "ciou":
        angle, _, weight = pair.aspect(shared / union)
        d_size += 8 / np.pi**2 * angle * weight * pair.size[..., ::-1] * [1, -1]
    return np.concatenate([d_centre, d_size], axis=-1)
