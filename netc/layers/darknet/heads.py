"""The heads of detectors. Each gives Darknet's own output of the section, and its decoded boxes.

The boxes are [batch, anchors x rows x columns, 5 + classes]: centre and size as fractions of the input,
objectness, and each class's score. Darknet assigns the gradient of a head's output by hand, and passes it
to the head's input unchanged.
"""

from collections.abc import Sequence

import numpy as np

from netc.graph import Value, ops
from netc.layers.darknet.trees import path_probabilities, tree_softmax
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers

CORNERS = {"center": 0.0, "left_top": 0.5, "right_bottom": -0.5}


def _by_anchor(layer: Layer, x: Value, anchors: int, entries: int) -> Value:
    """A map as [batch, anchors, entries, cells]."""
    layer.check_rank(x, 4, 4)
    batch, channels, rows, columns = x.shape
    if channels != anchors * entries:
        raise layer.error(
            f"needs {anchors} anchors x {entries} channels, but its bottom has {channels}", "bottom"
        )
    return x.reshape(batch, anchors, entries, rows * columns)


def _entries(cells: Value, start: int, length: int, step: int = 1) -> Value:
    return ops.slice(cells, axis=2, start=start, length=length, step=step)


def _anchors(layer: Layer, numbers: Sequence[float], field: str) -> np.ndarray:
    """As [anchors, 2, 1]."""
    if not numbers or len(numbers) % 2:
        raise layer.error("needs a width and a height for each anchor", field)
    return np.reshape(numbers, (-1, 2, 1))


def _per_side(rows: int, columns: int) -> Value:
    """1 / columns and 1 / rows, as [2, 1]."""
    return 1 / ops.concat(*(ops.as_value(size).reshape(1, 1) for size in (columns, rows)), axis=0)


def _centres(offsets: Value, rows: int, columns: int, scale: float = 1.0) -> Value:
    """Offsets within the cells, stretched about the middle by `scale`, as fractions of the grid."""
    axes = ops.iota(length=columns).reshape(1, 1, columns), ops.iota(length=rows).reshape(1, rows, 1)
    grid = ops.concat(*(ops.broadcast(axis, shape=(1, rows, columns)) for axis in axes), axis=0)
    unit = _per_side(rows, columns)
    return offsets * (unit * scale) + (grid.reshape(2, rows * columns) - (scale - 1) / 2) * unit


def _boxes(*parts: Value) -> Value:
    cells = ops.concat(*parts, axis=2)
    batch, anchors, entries, count = cells.shape
    return cells.transpose(0, 1, 3, 2).reshape(batch, anchors * count, entries)


def _output(x: Value, *parts: Value) -> Value:
    return ops.with_gradient(ops.concat(*parts, axis=2).reshape(*x.shape), x)


@lowers("Darknet:Yolo")
def yolo(layer: Layer, x: Value, image: Value) -> tuple[Value, Value]:
    """The head of YOLOv3 and later, plain or Gaussian. The second bottom gives the input's size."""
    head = layer.proto.yolo_param
    layer.check_rank(image, 4, 4)
    anchors = _anchors(layer, head.anchors, "yolo_param.anchors")
    if max(head.mask, default=0) >= len(anchors) or head.yolo_point not in CORNERS:
        raise layer.error("has a mask past its anchors, or an unknown yolo_point", "yolo_param")
    anchors = anchors[list(head.mask) or slice(None)]
    # A Gaussian head follows each of a box's four numbers with its uncertainty.
    step = 2 if head.gaussian else 1
    cells = _by_anchor(layer, x, len(anchors), 4 * step + 1 + head.classes)

    def squashed(start: int, length: int, step: int = 1) -> Value:
        """Under new_coords, the convolution before the head has applied the logistic function."""
        entries = _entries(cells, start, length, step)
        return entries if head.new_coords else ops.sigmoid(entries)

    offsets, sides = squashed(0, 2, step), _entries(cells, 2 * step, 2, step)
    objectness, classes = squashed(4 * step, 1), squashed(4 * step + 1, head.classes)
    centres = _centres(offsets, x.shape[2], x.shape[3], head.scale_x_y)
    priors = anchors * _per_side(*image.shape[2:])
    sizes = sides * sides * (priors * 4) if head.new_coords else ops.exp(sides) * priors

    geometry = ops.concat(offsets * head.scale_x_y - (head.scale_x_y - 1) / 2, sides, axis=2)
    confidence = objectness
    if head.gaussian:
        doubts = squashed(1, 4, step)
        confidence = objectness * (1 - ops.reduce_mean(doubts, axes=(2,)))
        centres = centres + sizes * CORNERS[head.yolo_point]
        pairs = ops.concat(geometry, doubts, axis=3)
        geometry = pairs.reshape(*cells.shape[:2], 8, cells.shape[3])
    return _output(x, geometry, objectness, classes), _boxes(centres, sizes, objectness, classes * confidence)


@lowers("Darknet:Region")
def region(layer: Layer, x: Value) -> tuple[Value, Value]:
    """The head of YOLOv2 and YOLO9000."""
    head, tree = layer.proto.region_param, layer.proto.HasField("tree_param")
    anchors = _anchors(layer, head.anchors, "region_param.anchors")
    cells = _by_anchor(layer, x, len(anchors), head.coords + 1 + head.classes)
    offsets, rest = ops.sigmoid(_entries(cells, 0, 2)), _entries(cells, 2, head.coords - 2)
    objectness, classes = _entries(cells, head.coords, 1), _entries(cells, head.coords + 1, head.classes)

    if tree:
        classes = tree_softmax(layer, classes, axis=2)
    elif head.softmax and head.background:
        both = ops.softmax(_entries(cells, head.coords, 1 + head.classes), axis=2)
        objectness, classes = _entries(both, 0, 1), _entries(both, 1, head.classes)
    elif head.softmax:
        classes = ops.softmax(classes, axis=2)
    elif head.logistic:
        classes = ops.sigmoid(classes)

    if head.background:
        confidence = ops.broadcast(ops.as_value(1), shape=objectness.shape)
    else:
        confidence = objectness = ops.sigmoid(objectness)
    if head.classfix == -1:
        confidence = ops.where(confidence < 0.5, 0, confidence)
    scores = (path_probabilities(layer, classes, axis=2) if tree else classes) * confidence
    sizes = ops.exp(_entries(cells, 2, 2)) * (anchors * _per_side(*x.shape[2:]))
    boxes = _boxes(_centres(offsets, *x.shape[2:]), sizes, confidence, scores)
    return _output(x, offsets, rest, objectness, classes), boxes


@lowers("Darknet:Detection")
def detection(layer: Layer, x: Value) -> tuple[Value, Value]:
    """The head of YOLOv1, whose bottom holds all cells' classes, then the objectness, then the boxes."""
    head = layer.proto.detection_param
    layer.check_rank(x, 2, 2)
    batch, cells = x.shape[0], head.side**2

    def part(start: int, anchors: int, entries: int) -> Value:
        """As [batch, anchors, entries, cells]."""
        flat = ops.slice(x, axis=1, start=start * cells, length=cells * anchors * entries)
        return flat.reshape(batch, cells, anchors, entries).transpose(0, 2, 3, 1)

    classes, objectness = part(0, 1, head.classes), part(head.classes, head.num, 1)
    geometry = part(head.classes + head.num, head.num, 4)
    if head.softmax:
        classes = ops.softmax(classes, axis=2)
    sides = _entries(geometry, 2, 2)
    centres = _centres(_entries(geometry, 0, 2), head.side, head.side)
    boxes = _boxes(centres, sides * sides if head.sqrt else sides, objectness, classes * objectness)
    first = classes.transpose(0, 3, 1, 2).reshape(batch, cells * head.classes)
    rest = ops.slice(x, axis=1, start=first.shape[1], length=x.shape[1] - first.shape[1])
    return ops.with_gradient(ops.concat(first, rest, axis=1), x), boxes


@lowers("Darknet:Detections", bottoms=at_least(1))
def detections(layer: Layer, *boxes: Value) -> Value:
    """The decoded boxes of all heads, one after another."""
    layer.check_rank(boxes[0], 3, 3)
    return ops.concat(*boxes, axis=1)
