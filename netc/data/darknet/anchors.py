"""Anchors for a data set: k-means on the sizes of its boxes, with 1 - IoU as the distance."""

import numpy as np

from netc.graph import Array
from netc.vision.boxes import shape_iou

_MOST_ROUNDS = 1000


def cluster(sizes: Array, count: int) -> tuple[Array, float]:
    """`count` widths and heights by rising area, and the mean IoU of each size with the nearest of them.

    Darknet starts from random boxes. Starting from quantiles of the area gives the same result each time.
    """
    distinct = np.unique(sizes, axis=0)
    by_area = distinct[np.argsort(distinct.prod(axis=1), kind="stable")]
    anchors = by_area[((np.arange(count) + 0.5) / count * len(by_area)).astype(int)]
    nearest = np.full(len(sizes), -1)
    for _ in range(_MOST_ROUNDS):
        overlaps = shape_iou(sizes[:, None], anchors)
        earlier, nearest = nearest, overlaps.argmax(axis=1)
        if np.array_equal(earlier, nearest):
            break
        members = np.bincount(nearest, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(nearest, side, count) for side in sizes.T])
        anchors = np.where(members, sums / members.clip(1), anchors).astype(sizes.dtype)
    return anchors[np.argsort(anchors.prod(axis=1))], float(overlaps.max(axis=1).mean())
