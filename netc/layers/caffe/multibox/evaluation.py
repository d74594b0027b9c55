"""DetectionEvaluate: which detections are right. A solver makes the mAP of its rows."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from netc.errors import Error
from netc.graph import Array, Value, ops
from netc.ir import Source
from netc.layers.caffe.multibox.truths import Classes, Truths, check_table
from netc.layers.layer import Layer
from netc.layers.registry import lowers
from netc.proto.schema import DetectionEvaluateParameter
from netc.vision.corners import iou, letterbox_frame, within

_LARGEST_LIST = 1 << 28  # bytes


@lowers("DetectionEvaluate")
def detection_evaluate(layer: Layer, detections: Value, truths: Value) -> Value:
    """Rows of (-1, class, truths, -1, -1), and then of (image, class, score, right, wrong) (SSD)."""
    param, classes = layer.proto.detection_evaluate_param, Classes.of(layer)
    check_table(layer, detections, 7, "detections")
    check_table(layer, truths, 8, "truths")
    layer.check_size((classes.count, 5))
    if not param.overlap_threshold > 0:
        raise layer.error("needs an overlap_threshold above 0", "detection_evaluate_param.overlap_threshold")
    if param.resize_param.height_scale or param.resize_param.width_scale:
        raise layer.error(
            "takes no height_scale or width_scale in netc", "detection_evaluate_param.resize_param"
        )
    objects = np.flatnonzero(np.arange(classes.count) != classes.background)
    sizes = cycle(_picture_sizes(param.name_size_file) if param.name_size_file else ())

    def evaluate(found: Array, table: Array) -> Array:
        found, listed = found.reshape(-1, 7), classes.checked(table)
        counted = listed.labels[~listed.difficult | param.evaluate_difficult_gt]
        counts = np.full((len(objects), 5), -1, np.float32)
        counts[:, 1], counts[:, 2] = objects, np.bincount(counted, minlength=classes.count)[objects]
        return np.concatenate([counts, _judged(param, found, listed, sizes)])[None, None]

    shape = 1, 1, len(objects) + detections.size // 7, 5
    return ops.host(*map(ops.stop_gradient, (detections, truths)), function=evaluate, shape=shape)


def _picture_sizes(file: str) -> list[tuple[int, int]]:
    """The width and height of each picture of a data set, from lines of "name height width"."""
    sizes = []
    for line, where in Source.read(file, _LARGEST_LIST, "list").lines():
        match line.split():
            case [_, *_, height, width] if all(
                n.isdecimal() and len(n) < 10 and int(n) for n in (height, width)
            ):
                sizes.append((int(width), int(height)))
            case _:
                raise Error("this line is not a picture's name, height and width", where)
    return sizes


def _judged(
    param: DetectionEvaluateParameter, found: Array, truths: Truths, sizes: Iterator[tuple[int, int]]
) -> Array:
    """A row for each detection, best first within its image and class.

    A detection claims the truth that it overlaps most, and only a truth's first claimant is right. Those
    of a truth that is too difficult are neither right nor wrong, and nor is DetectionOutput's blank row.
    """
    found = found[np.lexsort((-found[:, 2], found[:, 1], found[:, 0]))]
    rows = np.column_stack([found[:, :3], np.zeros(len(found)), found[:, 1] >= 0]).astype(np.float32)
    batch = int(max(found[:, 0].max(initial=-1), truths.items.max(initial=-1))) + 1
    size_of = dict(enumerate(islice(sizes, batch)))
    for item in np.unique(truths.items):
        own, places = truths[truths.items == item], np.flatnonzero(found[:, 0] == item)
        a, b = (
            _in_pixels(param, boxes, *size_of[item]) if size_of else boxes
            for boxes in (found[places, 3:], own.boxes)
        )
        overlaps = iou(a[:, None], b) * (found[places, 1, None] == own.labels)
        claiming = overlaps.max(axis=1) >= param.overlap_threshold
        places, claimed = places[claiming], overlaps[claiming].argmax(axis=1)
        rows[places[np.unique(claimed, return_index=True)[1]], 3:] = 1, 0
        if not param.evaluate_difficult_gt:
            rows[places[own.difficult[claimed]], 3:] = 0
    return rows


def _in_pixels(param: DetectionEvaluateParameter, boxes: Array, width: int, height: int) -> Array:
    """Boxes on the picture as it was stored. As in VOC, both edges count, so each side gains a pixel."""
    resize, frame = param.resize_param, np.array([0.0, 0, 1, 1])
    if resize.resize_mode == resize.FIT_LARGE_SIZE_AND_PAD and resize.width and resize.height:
        frame = within(letterbox_frame(width / height, resize.width / resize.height), frame)
    return np.asarray(within(frame, boxes) * ([width, height] * 2) + [0, 0, 1, 1])
