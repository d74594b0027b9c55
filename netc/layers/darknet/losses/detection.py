"""The loss of [detection]."""

import numpy as np

from netc.graph import Array, Value
from netc.layers.darknet.losses.matching import Grid, Truths, conflict_free_rounds, host_loss, squares
from netc.layers.darknet.losses.targets import class_targets
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.vision.boxes import iou

_SMALL = 0.1  # Under `forced`, the second box of a cell takes the truths of less than this area.


@lowers("Darknet:DetectionLoss", loss=True)
def detection_loss(layer: Layer, y: Value, boxes: Value) -> Value:
    """The loss of a Detection layer's first top against boxes. Each cell learns only its first truth."""
    head = layer.proto.detection_param
    grid, area = Grid(head.side, head.side), head.side**2
    if head.forced and head.num < 2:
        raise layer.error("needs two boxes in a cell to be forced", "detection_param.forced")

    def parts(flat: Array) -> list[Array]:
        """Views of the classes, the objectness and the boxes, each with the axes [batch, cells] first."""
        pieces = np.split(flat, [area * head.classes, area * (head.classes + head.num)], axis=1)
        shapes = (head.classes,), (head.num,), (head.num, 4)
        return [x.reshape(len(flat), area, *shape) for x, shape in zip(pieces, shapes, strict=True)]

    def assign(delta: Array, output: Array, truths: Truths) -> float:
        (classes, objectness, geometry), (d_classes, d_objectness, d_geometry) = parts(output), parts(delta)
        d_objectness[:] = -head.noobject_scale * objectness

        cells = grid.cells(truths.boxes[:, :2])
        first = next(conflict_free_rounds(truths.items * area + cells), cells)
        truths, cells = truths[first], cells[first]
        at = truths.items, cells
        d_classes[at] = head.class_scale * (class_targets(truths.classes, head.classes) - classes[at])

        offsets, sizes = truths.boxes[:, :2] * head.side - grid.corners(cells), truths.boxes[:, 2:]
        wanted, predicted = np.hstack([offsets / head.side, sizes])[:, None], geometry[at]
        predicted[..., :2] /= head.side
        predicted[..., 2:] **= 2 if head.sqrt else 1
        overlaps = iou(predicted, wanted)
        nearest = np.square(predicted - wanted).sum(axis=2).argmin(axis=1)
        best = np.where((overlaps > 0).any(axis=1), overlaps.argmax(axis=1), nearest)
        if head.forced:
            best = (sizes.prod(axis=1) < _SMALL).astype(int)

        slots = *at, best
        target = overlaps[np.arange(len(best)), best] if head.rescore else 1
        d_objectness[slots] = head.object_scale * (target - objectness[slots])
        targets = np.hstack([offsets, np.sqrt(sizes) if head.sqrt else sizes])
        d_geometry[slots] = head.coord_scale * (targets - geometry[slots])
        return squares(delta)

    return host_loss(layer, assign, y, boxes)
