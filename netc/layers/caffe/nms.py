"""From a detector's candidates to the rows that it reports, which only a run can count."""

import numpy as np

from netc.graph import Dim, Value, ops
from netc.graph.ops.selection import LONGEST_INDEXED_AXIS
from netc.layers.caffe.boxes import column, top_k_padded
from netc.layers.caffe.linear import rows
from netc.layers.caffe.pooling import LOWEST
from netc.layers.caffe.selection import positions
from netc.layers.layer import Layer


def survivors(
    layer: Layer,
    table: Value,
    scores: Value,
    overlap: float,
    *,
    before: int = 0,
    after: int = 0,
    in_pixels: bool = False,
) -> tuple[Value, Value, Value]:
    """NMS within each image, over [N, K] scores and a table of [N, K, columns] that starts with a box.

    It gives each survivor's image, row of the table and score, as three matrices. A LOWEST score is no
    candidate. `before` and `after` limit an image's boxes, unless they are 0. A box `in_pixels` includes
    its last one, so that its sides are x2 - x1 + 1.
    """
    if not 0 <= overlap <= 1:
        raise layer.error(f"suppresses at an overlap of {overlap:g}, which must be from 0 to 1")
    batch, length = scores.shape
    if before and (before < length or isinstance(length, Dim)):
        layer.check_size((batch, before))
        chosen, scores = top_k_padded(scores, before)
        table = ops.take(rows(table, 2), positions(scores, 0) * length + chosen, axis=0)
        length = before
    boxes = ops.slice(table, axis=2, start=0, length=4)
    boxes = boxes + np.array([0, 0, 1, 1]) if in_pixels else boxes
    most = min(after or LONGEST_INDEXED_AXIS, LONGEST_INDEXED_AXIS)
    count = layer.count("regions", batch * min(most, length))
    kept = ops.suppress(
        boxes, scores.reshape(batch, 1, length), overlap=overlap, above=LOWEST, most=most, count=count
    )
    places = column(kept, 0) * length + column(kept, 2)
    images = ops.slice(kept, axis=1, start=0, length=1)
    return images, ops.take(rows(table, 2), places, axis=0), ops.take(rows(scores, 2), places, axis=0)


def _among_best(images: Value, scores: Value, batch: int, most: int) -> Value:
    """1 for the rows that are among the `most` best of their image. Ties go to the earlier row."""
    by_image = ops.where(ops.equal(images, ops.iota(length=batch).reshape(batch, 1)), scores, LOWEST)
    by_image = ops.padded(by_image, (0,), (most,), LOWEST)
    last = ops.slice(ops.top_k(by_image, axis=1, k=most), axis=1, start=most - 1, length=1)
    cutoffs = last, ops.take_along(by_image, last, axis=1)
    row, score = (ops.take(each.reshape(batch), images, axis=0) for each in cutoffs)
    return (scores > score) + ops.equal(scores, score) * (positions(scores, 0) < row + 1)


def reported(layer: Layer, found: Value, batch: int, most: int = -1) -> Value:
    """SSD's top, from rows of (image, label, score, ...): the `most` best of each image, or all.

    If there are none at all, each image has a row of -1.
    """
    count, width = found.shape
    blanks = ops.padded(ops.iota(length=batch).reshape(batch, 1), (0,), (width - 1,), -1)
    table = ops.concat(found, blanks, axis=0)
    images, scores = column(table, 0), column(table, 2)
    wanted = real = positions(scores, 0) < count
    if most > 0:
        layer.check_size((batch, most))
        wanted *= _among_best(images, ops.where(real, scores, LOWEST), batch, most)
    chosen = ops.nonzero(wanted + ops.equal(count, 0), count=layer.count("detections", count))
    return ops.take(table, chosen, axis=0).reshape(1, 1, chosen.size, width)
