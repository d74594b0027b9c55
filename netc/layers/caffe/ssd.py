"""SSD's priors and detections."""

from math import prod, sqrt

import numpy as np

from netc.graph import Value, ops
from netc.graph.ops.selection import LONGEST_INDEXED_AXIS, check_indexable
from netc.layers.caffe.boxes import column, decode_priors, overlaps, pair, top_k_padded
from netc.layers.caffe.linear import rows
from netc.layers.caffe.pooling import LOWEST
from netc.layers.caffe.selection import positions
from netc.layers.layer import Layer
from netc.layers.registry import lowers

_MOST_ADAPTIVE_STEPS = 1000


def _prior_sizes(layer: Layer) -> list[tuple[float, float]]:
    """The width and height of each prior of one cell, in pixels."""
    param = layer.proto.prior_box_param
    if not all(0 < n < np.inf for n in (*(param.min_size or [0]), *param.max_size, *param.aspect_ratio)):
        raise layer.error("needs a min_size, and sizes and ratios that are positive", "prior_box_param")
    if len(param.max_size) not in (0, len(param.min_size)):
        raise layer.error("needs one max_size for each min_size, or none", "prior_box_param.max_size")
    ratios = [1.0]
    for ratio in param.aspect_ratio:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if param.flip else [ratio]
    sizes: list[tuple[float, float]] = []
    # SSD keeps these sizes in integers.
    for index, side in enumerate(map(int, param.min_size)):
        squares = [side, *(sqrt(side * int(larger)) for larger in param.max_size[index : index + 1])]
        sizes += [(n, n) for n in squares] + [(side * sqrt(r), side / sqrt(r)) for r in ratios[1:]]
    return sizes


@lowers("PriorBox")
def prior_box(layer: Layer, features: Value, image: Value) -> Value:
    """The default boxes of each cell of a map, and their variances: [1, 2, 4 * priors] (SSD)."""
    param = layer.proto.prior_box_param
    layer.check_rank(features, 4, 4)
    layer.check_rank(image, 4, 4)
    if len(param.variance) not in (0, 1, 4):
        raise layer.error("needs one variance, or four", "prior_box_param.variance")
    sizes = np.array(_prior_sizes(layer))
    layer.check_size((*features.shape[2:], len(sizes), 8))

    def edges(axis: int, extent: int, step: float, sides: Value) -> tuple[Value, Value]:
        """Both edges of each prior along one axis, as fractions of the image."""
        cells, whole = features.shape[axis], ops.as_value(extent or param.img_size or image.shape[axis])
        centres = (ops.iota(length=cells) + param.offset) * (step or param.step or whole / cells)
        centres = centres.reshape(cells, *(1,) * (5 - axis))
        return (centres - sides / 2) / whole, (centres + sides / 2) / whole

    left, right = edges(3, param.img_w, param.step_w, ops.as_value(sizes[:, :1]))
    top, bottom = edges(2, param.img_h, param.step_h, ops.as_value(sizes[:, 1:]))
    shape = *features.shape[2:], len(sizes), 1
    boxes = ops.concat(*(ops.broadcast(edge, shape=shape) for edge in (left, top, right, bottom)), axis=3)
    if param.clip:
        boxes = ops.clip(boxes, low=0.0, high=1.0)
    variances = ops.broadcast(ops.as_value(list(param.variance) or [0.1]), shape=boxes.shape)
    return ops.concat(*(part.reshape(1, 1, boxes.size) for part in (boxes, variances)), axis=1)


def _decoded(layer: Layer, offsets: Value, priors: Value) -> Value:
    """Corners from offsets of [N, P, classes or 1, 4] and priors of [2, P, 1, 4]."""
    param = layer.proto.detection_output_param
    corners, variances = (ops.slice(priors, axis=0, start=row, length=1) for row in (0, 1))
    if not param.variance_encoded_in_target:
        offsets *= variances
    boxes = decode_priors(corners, offsets, param.code_type)
    return ops.clip(boxes, low=0.0, high=1.0) if param.clip else boxes


def _adapted(layer: Layer, boxes: Value, scores: Value, most: int) -> tuple[Value, Value, float]:
    """The boxes, scores and threshold with which plain suppression does what SSD's adaptive one does.

    While `eta` is still lowering the threshold, boxes are picked one by one. What they suppress
    loses its score, and they shrink to nothing, so that the plain suppression keeps them.
    """
    nms = layer.proto.detection_output_param.nms_param
    overlap, eta = np.float32(nms.nms_threshold), np.float32(nms.eta)
    waiting, worst = scores, ops.as_value(0)
    for step in range(most):
        if eta == 1 or overlap <= 0.5:
            break
        if step == _MOST_ADAPTIVE_STEPS:
            cause = f"lowers its threshold over more steps than the limit of {_MOST_ADAPTIVE_STEPS}"
            raise layer.error(cause, "detection_output_param.nms_param.eta")
        picked = ops.equal(ops.top_k(waiting, axis=1, k=1), positions(scores, 1))
        marks = picked.reshape(*scores.shape, 1)
        box, boxes = ops.reduce_sum(boxes * marks, axes=(1,)), boxes * (1 - marks)
        overlap *= eta
        worst = ops.where(picked, 0, ops.maximum(worst, overlaps(boxes, box).reshape(*scores.shape)))
        scores = ops.where(worst > overlap, LOWEST, scores)
        waiting = ops.where(picked + (worst > overlap), LOWEST, waiting)
    return boxes, scores, float(overlap)


def _survivors(layer: Layer, boxes: Value, scores: Value) -> Value:
    """Which of [lists, K, 4] boxes with [lists, K] scores survive, as indices into the flattened scores."""
    param = layer.proto.detection_output_param
    (lists, length), count = scores.shape, layer.count("kept", scores.size)
    above = param.confidence_threshold if param.HasField("confidence_threshold") else LOWEST
    most = param.keep_top_k if param.keep_top_k > 0 else LONGEST_INDEXED_AXIS
    # In SSD a box that is inside out overlaps nothing, whereas `suppress` would turn it round.
    low, high = pair(boxes)
    boxes, scores, overlap = _adapted(layer, ops.concat(low, ops.maximum(low, high), axis=2), scores, most)
    scores = scores.reshape(lists, 1, length)
    kept = ops.suppress(boxes, scores, overlap=overlap, above=above, most=most, count=count)
    return column(kept, 0) * length + column(kept, 2)


def _among_best(images: Value, scores: Value, batch: int, most: int) -> Value:
    """1 for the rows that are among the `most` best of their image. Ties go to the earlier row."""
    by_image = ops.where(ops.equal(images, ops.iota(length=batch).reshape(batch, 1)), scores, LOWEST)
    by_image = ops.padded(by_image, (0,), (most,), LOWEST)
    last = ops.slice(ops.top_k(by_image, axis=1, k=most), axis=1, start=most - 1, length=1)
    cutoffs = last, ops.take_along(by_image, last, axis=1)
    row, score = (ops.take(each.reshape(batch), images, axis=0) for each in cutoffs)
    return (scores > score) + ops.equal(scores, score) * (positions(scores, 0) < row + 1)


@lowers("DetectionOutput")
def detection_output(layer: Layer, offsets: Value, scores: Value, priors: Value) -> Value:
    """Decoded boxes after NMS: [1, 1, rows, 7] of image, label, score and corners (SSD)."""
    param, classes = layer.proto.detection_output_param, layer.positive("detection_output_param.num_classes")
    layer.check_rank(offsets, 1)
    layer.check_rank(priors, 3)
    batch, count, kinds = offsets.shape[0], priors.shape[2] // 4, 1 if param.share_location else classes
    if (offsets.size, scores.size) != (batch * count * kinds * 4, batch * count * classes):
        bottoms = f"offsets of {list(offsets.shape)} and scores of {list(scores.shape)}"
        cause = f"has {count} priors and {classes} classes, which do not fit its {bottoms}"
        raise layer.error(cause, "detection_output_param.num_classes")
    layer.check_size((batch, classes, count, 4))
    check_indexable(classes)
    labels = ops.as_value(np.flatnonzero(np.arange(classes) != param.background_label_id))
    if not labels.size or param.keep_top_k == 0 or not 0 < param.nms_param.eta <= 1:
        cause = "needs a class beside the background, a keep_top_k other than 0, and an eta in (0, 1]"
        raise layer.error(cause, "detection_output_param")
    if param.save_output_param.output_directory or param.visualize:
        layer.warn("neither saves nor shows its detections in netc", "detection_output_param")

    offsets, scores, priors = map(ops.stop_gradient, (offsets, scores, priors))
    priors = ops.slice(priors, axis=0, start=0, length=1).reshape(2, count, 1, 4)
    boxes = _decoded(layer, offsets.reshape(batch, count, kinds, 4), priors).reshape(batch * count * kinds, 4)

    # One list of candidates for each image and class.
    scores = ops.take(scores.reshape(batch, count, classes).transpose(0, 2, 1), labels, axis=1)
    chosen, scores = top_k_padded(scores, param.nms_param.top_k if param.nms_param.HasField("top_k") else -1)
    images, labels = positions(scores, 0), labels.reshape(-1, 1)
    places = (images * count + chosen) * kinds + (0 if param.share_location else labels)
    boxes = ops.take(boxes, places, axis=0)
    lists = prod(scores.shape[:2]), scores.shape[2]
    kept = _survivors(layer, boxes.reshape(*lists, 4), scores.reshape(*lists))

    fields = (ops.broadcast(each, shape=scores.shape) for each in (images, labels, scores))
    table = ops.concat(*(rows(each, 3) for each in (*fields, boxes)), axis=1)
    return _reported(layer, ops.take(table, kept, axis=0), batch)


def _reported(layer: Layer, found: Value, batch: int) -> Value:
    """The `keep_top_k` best rows of each image. If there are none at all, each image has a row of -1."""
    count, most = found.shape[0], layer.proto.detection_output_param.keep_top_k
    blanks = ops.padded(ops.iota(length=batch).reshape(batch, 1), (0,), (6,), -1)
    table = ops.concat(found, blanks, axis=0)
    images, scores = column(table, 0), column(table, 2)
    wanted = real = positions(scores, 0) < count
    if most > 0:
        layer.check_size((batch, most))
        wanted *= _among_best(images, ops.where(real, scores, LOWEST), batch, most)
    chosen = ops.nonzero(wanted + ops.equal(count, 0), count=layer.count("detections", count))
    return ops.take(table, chosen, axis=0).reshape(1, 1, chosen.size, 7)
