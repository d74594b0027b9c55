"""Which priors a step learns from, in NumPy: those that match a truth, and the hardest of the others."""

from collections.abc import Iterator

import numpy as np

from netc.graph import Array
from netc.graph.nms import bit_set, greedy_nms
from netc.layers.caffe.multibox.truths import Truths
from netc.proto.schema import MultiBoxLossParameter, NonMaximumSuppressionParameter
from netc.vision.corners import area, iou

# In place of a truth's label: a prior that may serve as background, and one that mining must not take.
UNMATCHED, EXCLUDED = -1, -2

_LEAST_OVERLAP = 1e-6
_LEAST_AREA_IN_NMS = 1e-5


def match(param: MultiBoxLossParameter, candidates: Array, truths: Truths) -> Array:
    """[batch, priors, kinds, 6]: the label and the corners of each candidate's truth, and its best IoU.

    `kinds` counts the boxes that a prior predicts: one, or one for each class. The candidates are the priors,
    as [batch, priors, 1, 4], or the predicted boxes, as [batch, priors, kinds, 4].
    """
    kinds = 1 if param.share_location else param.num_classes
    matches = np.zeros((*candidates.shape[:2], kinds, 6), np.float32)
    matches[..., 0] = EXCLUDED  # A picture without truths gives no negatives.
    for item, kind, own in _contests(truths, len(candidates), candidates.shape[2]):
        boxes, table = candidates[item, :, kind], matches[item]
        overlaps = iou(boxes, own.boxes[:, None])
        table[:, kind, 0] = UNMATCHED
        if param.ignore_cross_boundary_bbox:
            crossing = ((boxes < 0) | (boxes > 1)).any(axis=1)
            overlaps[:, crossing], table[crossing, kind, 0] = 0, EXCLUDED
        table[:, kind, 5] = overlaps.max(axis=0)
        priors, rows = _pairs(param, overlaps)
        places = priors, own.labels[rows] if kinds > 1 else 0
        table[*places, 0], table[*places, 1:5] = own.labels[rows], own.boxes[rows]
    return matches


def _contests(truths: Truths, batch: int, kinds: int) -> Iterator[tuple[int, int, Truths]]:
    """Each picture and kind of candidates, with the truths that compete for them, if there are any."""
    for item, kind in np.ndindex(batch, kinds):
        if (own := (truths.items == item) & ((truths.labels == kind) | (kinds == 1))).any():
            yield item, kind, truths[own]


def _pairs(param: MultiBoxLossParameter, overlaps: Array) -> tuple[Array, Array]:
    """The priors that match, and their truths, from a table of [truths, priors].

    Bipartite matching comes first: the best pair that is left, until each truth has one prior.
    """
    rows = np.full(overlaps.shape[1], UNMATCHED)
    if param.match_type == param.PER_PREDICTION:
        near = overlaps.max(axis=0) >= max(param.overlap_threshold, _LEAST_OVERLAP)
        rows[near] = overlaps[:, near].argmax(axis=0)
    left = overlaps.T.copy()  # Of equal pairs, the first prior's wins.
    for _ in overlaps:
        prior, row = divmod(left.argmax(), len(overlaps))
        if left[prior, row] <= _LEAST_OVERLAP:
            break
        rows[prior], left[prior], left[:, row] = row, 0, 0
    priors = np.flatnonzero(rows >= 0)
    return priors, rows[priors]


def mine(param: MultiBoxLossParameter, matches: Array, losses: Array, boxes: Array | None = None) -> Array:
    """1 for each of [batch, priors, 1] that the loss counts. With `boxes`, NMS thins the candidates out."""
    labels, overlaps = matches[:, :, 0, 0], matches[:, :, 0, 5]
    if param.mining_type == param.MAX_NEGATIVE:
        chosen, eligible = labels >= 0, (labels == UNMATCHED) & (overlaps < param.neg_overlap)
        quotas = (chosen.sum(axis=1, dtype=np.float32) * np.float32(param.neg_pos_ratio)).astype(int)
    else:
        chosen, eligible = np.zeros(labels.shape, bool), np.ones(labels.shape, bool)
        quotas = np.full(len(labels), param.sample_size)
    for item, quota in enumerate(quotas):
        priors = np.flatnonzero(eligible[item])
        hardest = priors[np.argsort(-losses[item, priors, 0], kind="stable")]
        if boxes is not None:
            hardest = _apart(param.nms_param, hardest, boxes[item, :, 0])
        chosen[item, hardest[:quota]] = True
    return np.asarray(chosen & (labels != EXCLUDED), np.float32)[..., None]


def _apart(nms: NonMaximumSuppressionParameter, priors: Array, boxes: Array) -> Array:
    """Those of the `top_k` first priors whose boxes survive NMS."""
    priors = priors[: nms.top_k if nms.top_k > 0 else None]
    priors = priors[area(boxes[priors]) >= _LEAST_AREA_IN_NMS]
    boxes = boxes[priors]
    kept = greedy_nms(range(len(boxes)), lambda i: bit_set(iou(boxes[i], boxes) > nms.nms_threshold))
    return priors[kept]
