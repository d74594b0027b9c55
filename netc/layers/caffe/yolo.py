"""The YOLO heads of eric612's MobileNet-YOLO, which end in NMS and give their boxes as SSD does."""

from collections.abc import Callable, Sequence

import numpy as np

from netc.graph import Array, Value, ops
from netc.layers.caffe.boxes import cell_grid
from netc.layers.caffe.nms import reported, survivors
from netc.layers.caffe.pooling import LOWEST
from netc.layers.caffe.selection import first_largest
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


def _candidates(
    layer: Layer,
    x: Value,
    anchors: Array,
    classes: int,
    squash: Callable[[Value], Value],
    gaussian: bool = False,
) -> tuple[Value, Value]:
    """A map's boxes as [N, K, (x1, y1, x2, y2, label)], and the [N, K] scores of those labels.

    The anchors' sides are in cells, and `squash` makes probabilities of the classes. NMS disregards labels,
    so only a box's best one can survive. A Gaussian head follows each coordinate with its uncertainty.
    """
    layer.check_rank(x, 4, 4)
    step, (batch, channels, height, width) = 1 + gaussian, x.shape
    entries, count = 4 * step + 1 + classes, height * width * len(anchors)
    if channels != len(anchors) * entries:
        cause = f"needs {len(anchors)} boxes x {entries} channels, but has a bottom of {list(x.shape)}"
        raise layer.error(cause, "bottom")
    cells = ops.stop_gradient(x).transpose(0, 2, 3, 1).reshape(batch, height * width, len(anchors), entries)

    def part(start: int, length: int, step: int = 1) -> Value:
        return ops.slice(cells, axis=3, start=start, length=length, step=step)

    sides = ops.concat(*(ops.as_value(size).reshape(1) for size in (width, height)), axis=0)
    centres = (cell_grid(height, width).reshape(height * width, 1, 2) + ops.sigmoid(part(0, 2, step))) / sides
    halves = ops.exp(part(2 * step, 2, step)) * (anchors / 2 / sides)
    objectness, logits = ops.sigmoid(part(4 * step, 1)), part(4 * step + 1, classes)
    if gaussian:
        objectness *= 1 - ops.reduce_mean(ops.sigmoid(part(1, 4, 2)), axes=(3,))
    scores = objectness * ops.reduce_max(squash(logits), axes=(3,))
    table = ops.concat(centres - halves, centres + halves, first_largest(logits, 3) + 1, axis=3)
    return table.reshape(batch, count, 5), scores.reshape(batch, count)


def _detections(layer: Layer, maps: Sequence[tuple[Value, Value]], least: float, overlap: float) -> Value:
    table, scores = (ops.concat(*parts, axis=1) for parts in zip(*maps, strict=True))
    images, table, scores = survivors(layer, table, ops.where(scores < least, LOWEST, scores), overlap)
    boxes, labels = ops.slice(table, axis=1, start=0, length=4), ops.slice(table, axis=1, start=4, length=1)
    return reported(layer, ops.concat(images, labels, scores, boxes, axis=1), maps[0][1].shape[0])


def _anchors(layer: Layer, field: str, indices: Sequence[int]) -> Array:
    """The width and height of some of the `biases`."""
    biases = getattr(layer.proto, field).biases
    if len(biases) < 2 * max(indices) + 2:
        raise layer.error(f"needs two biases for each of {max(indices) + 1} anchors", f"{field}.biases")
    return np.array([biases[2 * index : 2 * index + 2] for index in indices])


@lowers("YoloDetectionOutput", bottoms=range(1, 3))
def yolo_detection_output(layer: Layer, *maps: Value) -> Value:
    """YOLOv2's boxes after NMS, in rows as DetectionOutput's. Labels start at 1 (MobileNet-YOLO)."""
    field, param = "yolo_detection_output_param", layer.proto.yolo_detection_output_param
    classes, boxes = layer.positive(f"{field}.num_classes"), layer.positive(f"{field}.num_box")
    layer.check_unrolled(boxes, "boxes in a cell")
    anchors = _anchors(layer, field, range(boxes))
    found = [_candidates(layer, x, anchors, classes, lambda z: ops.softmax(z, axis=3)) for x in maps]
    return _detections(layer, found, param.confidence_threshold, param.nms_threshold)


@lowers("Yolov3DetectionOutput", bottoms=at_least(1))
def yolov3_detection_output(layer: Layer, *maps: Value) -> Value:
    """The same for YOLOv3, plain or Gaussian, with a bottom for each scale (MobileNet-YOLO)."""
    field, param = "yolov3_detection_output_param", layer.proto.yolov3_detection_output_param
    classes, boxes = layer.positive(f"{field}.num_classes"), layer.positive(f"{field}.num_box")
    group, strides = len(param.mask) // len(maps), param.anchors_scale[: len(maps)]
    if param.mask_group_num != len(maps) or group < boxes or len(strides) < len(maps) or 0 in strides:
        cause = (
            f"needs a mask_group_num of {len(maps)}, and an anchors_scale and {boxes} masks for each bottom"
        )
        raise layer.error(cause, field)
    found = []
    for index, (x, stride) in enumerate(zip(maps, strides, strict=True)):
        anchors = _anchors(layer, field, param.mask[index * group :][:boxes]) / stride
        found.append(_candidates(layer, x, anchors, classes, ops.sigmoid, param.gaussian_box))
    return _detections(layer, found, param.confidence_threshold, param.nms_threshold)
