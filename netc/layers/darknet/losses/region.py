"""The loss of [region]."""

import numpy as np

from netc.graph import Array, Value
from netc.layers.darknet.losses.matching import Grid, Truths, conflict_free_rounds, host_loss, squares
from netc.layers.darknet.losses.targets import IGNORED, class_targets, focal_factor
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.vision.boxes import iou, shape_iou

_WARM_UP = 12800  # Until it has seen so many pictures, every box is drawn gently towards its anchor.


@lowers("Darknet:RegionLoss", loss=True)
def region_loss(layer: Layer, y: Value, boxes: Value) -> Value:
    """The loss of a Region layer's first top against boxes. The input `seen` counts the pictures so far."""
    head, parents = layer.proto.region_param, np.array(layer.proto.tree_param.parent, int)
    layer.check_rank(y, 4, 4)
    if head.coords != 4:
        raise layer.error(
            "can be trained only on boxes, without masks", "region_param.coords", "Set coords=4."
        )
    grid = Grid(*y.shape[:1:-1])
    anchors = np.array(head.anchors, np.float32).reshape(-1, 2) / grid.sides
    shape = y.shape[0], len(anchors), 5 + head.classes, -1
    squashed = [0, 1] if head.background else [0, 1, 4]

    def class_deltas(p: Array, old: Array, classes: Array) -> Array:
        target = class_targets(classes, head.classes, parents)
        new = head.class_scale * (target - p)
        if len(parents):
            return np.where(target == IGNORED, old, new)
        if head.focal_loss:
            return np.asarray(new * focal_factor(p[target > 0])[:, None])
        # Logistic classes do not exclude each other, so a second truth adds its own.
        return np.where(head.logistic & (old[:, :1] != 0) & (target == 0), old, new)

    def assign(delta: Array, output: Array, truths: Truths, seen: Array) -> float:
        planes = output.reshape(shape)
        predictions = grid.boxes(planes[:, :, :2], np.exp(planes[:, :, 2:4]) * anchors[..., None])
        output, delta = planes.swapaxes(2, 3), delta.reshape(shape).swapaxes(2, 3)

        overlaps, nearest = truths.nearest(predictions)
        target = overlaps if head.classfix == -1 else head.background
        delta[..., 4] = head.noobject_scale * (target - output[..., 4])
        if head.classfix != -1:
            spared = overlaps > max(head.thresh, 0)
            delta[spared, 4] = 0
            if head.classfix > 0:
                new = class_deltas(output[spared, 5:], delta[spared, 5:], truths.classes[nearest[spared]])
                delta[spared, 5:] = new * (output[spared, 4:5] if head.classfix == 2 else 1)
        if seen < _WARM_UP:
            delta[..., :4] = 0.01 * (np.array([0.5, 0.5, 0, 0], np.float32) - output[..., :4])

        cells = grid.cells(truths.boxes[:, :2])
        sizes = anchors if head.bias_match else predictions[truths.items, :, cells, 2:]
        chosen = shape_iou(sizes, truths.boxes[:, None, 2:]).argmax(axis=1)
        for members in conflict_free_rounds(
            np.ravel_multi_index((truths.items, chosen, cells), overlaps.shape)
        ):
            slots, box = (truths.items[members], chosen[members], cells[members]), truths.boxes[members]
            rows, new = output[slots], delta[slots]
            offsets = box[:, :2] * grid.sides - grid.corners(cells[members])
            scale = head.coord_scale * (2 - box[:, 2:3] * box[:, 3:] if head.pjreddie else 1)
            new[:, :4] = scale * (
                np.hstack([offsets, np.log(box[:, 2:] / anchors[chosen[members]])]) - rows[:, :4]
            )
            aim = 0 if head.background else iou(predictions[slots], box) if head.rescore else 1
            new[:, 4] = head.object_scale * (aim - rows[:, 4])
            new[:, 5:] = class_deltas(rows[:, 5:], new[:, 5:], truths.classes[members])
            delta[slots] = new

        # Both forks pass back the logistic function's slope, but only AlexeyAB's counts it in the cost.
        cost = squares(delta)
        delta[..., squashed] *= output[..., squashed] * (1 - output[..., squashed])
        return cost if head.pjreddie else squares(delta)

    return host_loss(layer, assign, y, boxes, layer.input("seen", ()))
