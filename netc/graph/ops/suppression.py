"""Non-maximum suppression. Like `nonzero`, it gives a `count` of rows that only a run can tell."""

import numpy as np

from netc.graph.dim import Dim
from netc.graph.nms import greedy_nms, iou_from_sides
from netc.graph.value import Array, Primitive, Shape, Value

_BLOCK = 128


@Primitive
def suppress(boxes: Value, scores: Value, *, overlap: float, above: float, most: int, count: Dim) -> Shape:
    """Greedy non-maximum suppression, as ONNX defines it.

    From [batch, n, (x1, y1, x2, y2)] and [batch, classes, n] it gives rows of (item, class, box),
    ordered by item, class and falling score. A box needs a score over `above`, and no kept box with
    an IoU over `overlap`. Each class keeps at `most` so many.
    """
    assert boxes.shape == (scores.shape[0], scores.shape[2], 4)
    return count, 3


def _iou_exceeds(a: Array, b: Array, overlap: float) -> Array:
    """For boxes as [(x1, y1, x2, y2, area), n]: which of `b` each of `a` overlaps too much."""
    a = a[:, :, None]
    width, height = (np.minimum(a[i + 2], b[i + 2]) - np.maximum(a[i], b[i]) for i in (0, 1))
    return iou_from_sides(width, height, a[4] + b[4]) > overlap


def _block_nms(block: Array, overlap: float) -> list[int]:
    rivals = np.packbits(_iou_exceeds(block, block, overlap), 1, bitorder="little")
    return greedy_nms(range(len(rivals)), lambda box: int.from_bytes(rivals[box], "little"))


def _blocked_nms(boxes: Array, overlap: float, most: int) -> list[int]:
    """The sorted boxes that survive. Each block meets all that were kept before it at once, then itself."""
    kept: list[int] = []
    for start in range(0, boxes.shape[1], _BLOCK):
        if len(kept) >= most:
            break
        alive = start + np.flatnonzero(
            ~_iou_exceeds(boxes.take(kept, 1), boxes[:, start : start + _BLOCK], overlap).any(0)
        )
        kept += alive[_block_nms(boxes.take(alive, 1), overlap)].tolist()
    return kept[:most]


@suppress.means
def _(boxes: Array, scores: Array, *, overlap: float, above: float, most: int, count: int) -> Array:
    low, high = np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])
    table = np.concatenate([low, high, (high - low).prod(-1, keepdims=True)], -1).swapaxes(1, 2)
    rows = []
    for item, label in np.argwhere((scores > above).any(-1)).tolist():
        order = np.flatnonzero(scores[item, label] > above)
        order = order[np.argsort(-scores[item, label, order], kind="stable")]
        kept = _blocked_nms(table[item].take(order, 1), overlap, most)
        rows += [(item, label, box) for box in order[kept].tolist()]
    return np.array(rows, np.float32).reshape(-1, 3)
