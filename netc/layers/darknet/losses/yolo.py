"""The loss of [yolo] and [Gaussian_yolo]."""

from dataclasses import dataclass

import numpy as np

from netc.graph import Array, Value, ops
from netc.layers.darknet.heads import CORNERS
from netc.layers.darknet.losses.matching import Grid, Truths, conflict_free_rounds, host_loss, squares
from netc.layers.darknet.losses.overlaps import OVERLAPS, giou, overlap_delta
from netc.layers.darknet.losses.targets import class_targets, focal_factor
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import YoloParameter
from netc.vision.boxes import centred, iou

# In AlexeyAB's fork, a box escapes the penalty for its objectness only if it has a class above this.
_CONFIDENT = 0.25
_UNCERTAINTY_FLOOR = 0.3


@lowers("Darknet:YoloLoss", loss=True)
def yolo_loss(layer: Layer, y: Value, boxes: Value, image: Value) -> Value:
    """The loss of a Yolo layer's first top against boxes. The last bottom is the net's input."""
    head = layer.proto.yolo_param
    layer.check_rank(y, 4, 4)
    layer.check_rank(image, 4, 4)
    if head.iou_loss not in ("mse", *OVERLAPS) or head.iou_thresh_kind not in OVERLAPS:
        raise layer.error("has an unknown iou_loss or iou_thresh_kind", "yolo_param")
    if min(head.counters_per_class, default=1) <= 0:
        raise layer.error("needs counters_per_class above 0", "yolo_param.counters_per_class")
    anchors = np.array(head.anchors, np.float32).reshape(-1, 2) / np.array(image.shape[:1:-1], np.float32)
    grid = Grid(*y.shape[:1:-1])

    def assign(delta: Array, output: Array, truths: Truths) -> float:
        return _Assignment(head, anchors, grid, output, delta).run(truths)

    return host_loss(layer, assign, ops.with_gradient(y, y * head.delta_normalizer), boxes)


@dataclass(frozen=True)
class _Matches:
    """Truths, each with one of the head's anchors and a cell, and so with one prediction."""

    truths: Truths
    anchors: Array
    cells: Array

    @property
    def at(self) -> tuple[Array, Array, Array]:
        return self.truths.items, self.anchors, self.cells

    def __getitem__(self, rows: Array) -> "_Matches":
        return _Matches(self.truths[rows], self.anchors[rows], self.cells[rows])


class _Assignment:
    """One batch's deltas. `output` and `delta` are seen as [batch, anchors, cells, entries]."""

    def __init__(self, head: YoloParameter, anchors: Array, grid: Grid, output: Array, delta: Array) -> None:
        self.head, self.all_anchors, self.grid = head, anchors, grid
        self.mask = np.array(head.mask or range(len(anchors)))
        self.anchors = anchors[self.mask]
        self.step = 2 if head.gaussian else 1  # A Gaussian head follows each number with its uncertainty.
        self.o = 4 * self.step
        shape = len(output), len(self.mask), self.o + 1 + head.classes, -1
        self.output, self.delta = (array.reshape(shape).swapaxes(2, 3) for array in (output, delta))

        counters = np.array(head.counters_per_class or [1] * head.classes, np.float32)
        limit = head.max_delta if head.counters_per_class else 1
        self.multipliers = np.minimum(counters.max() / counters, limit)
        self.corner = CORNERS[head.yolo_point]

        means = output.reshape(shape)[:, :, : self.o : self.step]
        growth = 4 * means[:, :, 2:] ** 2 if head.new_coords else np.exp(means[:, :, 2:])
        self.boxes = grid.boxes(means[:, :, :2], growth * self.anchors[..., None])
        if self.corner:
            self.boxes[..., :2] += self.corner * self.boxes[..., 2:]

    def run(self, truths: Truths) -> float:
        """Write the deltas, and give the cost."""
        head = self.head
        self._judge_predictions(truths)
        matches = self._match_by_shape(truths)
        for members in conflict_free_rounds(np.ravel_multi_index(matches.at, self.boxes.shape[:3])):
            self._assign(matches[members])
        if head.iou_thresh < 1 or head.gaussian:
            self._average_boxes()

        if head.iou_loss == "mse" or head.gaussian or not head.show_details:
            return squares(self.delta)
        misses = 1 - (giou if head.iou_loss == "giou" else iou)(self.boxes[matches.at], matches.truths.boxes)
        box_cost = head.iou_normalizer * float(misses.sum()) / max(len(misses), 1)
        return head.obj_normalizer * squares(self.delta[..., self.o :]) + box_cost

    def _judge_predictions(self, truths: Truths) -> None:
        """Push all objectness down, but for the predictions that lie on a truth."""
        head, objectness = self.head, self.output[..., self.o]
        d_objectness = self.delta[..., self.o]
        np.multiply(objectness, -head.obj_normalizer, out=d_objectness)
        overlaps, nearest = truths.nearest(self.boxes)

        def above(threshold: float) -> _Matches:
            at = np.nonzero(overlaps > max(threshold, 0))
            return _Matches(truths[nearest[at]], *at[1:])

        def aim(matches: _Matches, target: Array | float) -> None:
            d_objectness[matches.at] = head.obj_normalizer * (target - objectness[matches.at])

        spared = above(head.ignore_thresh)
        if not head.pjreddie:
            spared = spared[self.output[spared.at][:, self.o + 1 :].max(axis=1) > _CONFIDENT]
        if not head.objectness_smooth:
            d_objectness[spared.at] = 0
        elif head.gaussian:
            aim(spared, overlaps[spared.at] ** 2)
            self._assign_classes(spared)
        else:
            aim(spared, overlaps[spared.at])

        if head.truth_thresh < 1:
            close = above(head.truth_thresh)
            target = overlaps[close.at] ** 2 if head.objectness_smooth else 1.0
            aim(close, target)
            self._assign_classes(close)
            if head.objectness_smooth:
                true = *close.at, self.o + 1 + close.truths.classes
                self.delta[true] = self.multipliers[close.truths.classes] * (target - self.output[true])
            self._assign_boxes(close)

    def _match_by_shape(self, truths: Truths) -> _Matches:
        """Each truth takes the best of all heads' anchors, and any other above `iou_thresh`."""
        head = self.head
        shapes = centred(self.all_anchors), centred(truths.boxes[:, None, 2:])
        chosen = iou(*shapes).argmax(axis=1)[:, None] == self.mask
        if head.iou_thresh < 1:
            chosen |= OVERLAPS[head.iou_thresh_kind](*shapes)[:, self.mask] > head.iou_thresh
        rows, anchors = np.nonzero(chosen)
        return _Matches(truths[rows], anchors, self.grid.cells(self._points(truths.boxes[rows])))

    def _points(self, boxes: Array) -> Array:
        """The point of each box that the head predicts: its centre, or a corner."""
        return np.asarray(boxes[:, :2] - self.corner * boxes[:, 2:])

    def _assign(self, matches: _Matches) -> None:
        head, at = self.head, (*matches.at, self.o)
        new = self.multipliers[matches.truths.classes] * head.obj_normalizer * (1 - self.output[at])
        if head.objectness_smooth and not head.gaussian:
            new = np.where(self.delta[at] == 0, new, self.delta[at])
        self.delta[at] = new
        self._assign_classes(matches)
        self._assign_boxes(matches)

    def _assign_classes(self, matches: _Matches) -> None:
        """The first truth of a prediction sets all its classes, and a later one only its own."""
        head, classes = self.head, matches.truths.classes
        at, true = (*matches.at, slice(self.o + 1, None)), (np.arange(len(classes)), classes)
        p, old, target = self.output[at], self.delta[at], class_targets(classes, head.classes)
        new = target * (1 - head.label_smooth_eps) + head.label_smooth_eps / 2 - p
        new[true] *= self.multipliers[classes]
        taken = (old[:, 0] if head.pjreddie or head.gaussian else old[true]) != 0
        old[true] = new[true]
        if head.focal_loss:
            new = (target - p) * focal_factor(p[true])[:, None]
        elif head.counters_per_class:
            new[true] *= head.cls_normalizer
        self.delta[at] = np.where(taken[:, None], old, new)

    def _assign_boxes(self, matches: _Matches) -> None:
        head, truths, at = self.head, matches.truths.boxes, (*matches.at, slice(self.o))
        entries = self.output[at]
        means = entries[:, :: self.step]
        offsets = self._points(truths) * self.grid.sides - self.grid.corners(matches.cells)
        growth = truths[:, 2:] / self.anchors[matches.anchors]
        errors = np.hstack([offsets, np.sqrt(growth / 4) if head.new_coords else np.log(growth)]) - means
        weights = 2 - truths[:, 2:3] * truths[:, 3:]

        delta = np.empty_like(entries)
        if head.gaussian:
            delta[:, ::2], d_doubts = _likelihood_deltas(errors, entries[:, 1::2], weights)
            delta[:, 1::2] = head.uc_normalizer * d_doubts
        else:
            delta[:] = weights * errors
        if head.iou_loss != "mse":
            by_overlap = overlap_delta(head.iou_loss, self.boxes[matches.at], truths)
            by_overlap[:, :2] -= self.corner * by_overlap[:, 2:]
            by_overlap[:, 2:] *= 1 if head.new_coords else np.exp(means[:, 2:])
            delta[:, :: self.step] = by_overlap
        delta[:, :: self.step] *= head.iou_normalizer * self.multipliers[matches.truths.classes, None]
        if head.iou_loss != "mse" or head.gaussian:
            delta = np.where(np.isfinite(delta), delta, 0).clip(-head.max_delta, head.max_delta)
        self.delta[at] = delta if head.pjreddie else self.delta[at] + delta

    def _average_boxes(self) -> None:
        """A prediction with truths of several classes moves by the mean of their deltas."""
        at = np.nonzero(self.delta[..., : self.o].any(axis=-1))
        deltas = self.delta[at]
        counts = (deltas[:, self.o + 1 :] > 0).sum(axis=1).clip(1)
        if not self.head.gaussian:
            counts[deltas[:, self.o] == 0] = 1
        self.delta[..., : self.o][at] /= counts[:, None]


def _likelihood_deltas(errors: Array, doubts: Array, weights: Array) -> tuple[Array, Array]:
    """The deltas of the means and of the uncertainties of Gaussians, which raise the truth's likelihood."""
    z, floored = errors / doubts, doubts + _UNCERTAINTY_FLOOR
    density = np.exp(-(z**2) / 2) / (np.sqrt(2 * np.pi) * floored)
    scale = weights / 2 * density / (density + 1e-9)
    return scale * z / doubts, scale * (z**2 / doubts - 1 / floored)
