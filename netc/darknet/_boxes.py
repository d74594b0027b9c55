"""The library's functions that give a detector's boxes and suppress them."""

from ctypes import POINTER
from typing import Any

import numpy as np

from netc.darknet import _structures as c
from netc.darknet._network import Network
from netc.detect import Detections, survivors
from netc.errors import Error
from netc.graph import Array


def get_network_boxes(
    net: Network,
    width: int,
    height: int,
    thresh: float,
    hier: float,
    mapping: Any,
    relative: int,
    count: c.Address,
    letterbox: int | None = None,
    *,
    returns: Any = POINTER(c.DETECTION),  # noqa: B008
) -> Any:
    """Only AlexeyAB's has the last argument, and pjreddie's always corrects for a letterbox."""
    net.written_for(pjreddie=letterbox is None)
    found = _picked(net, 0, width, height, thresh, hier, mapping, relative, letterbox != 0)
    if count is not None:
        c.store(count, len(found[0]))
    return c.detections_of(*found, returns._type_)


def network_predict_batch(
    net: Network,
    images: Any,
    batch: int,
    *picking: Any,
    returns: Any = POINTER(c.DETNUMPAIR),  # noqa: B008
) -> Any:
    """The `images` hold a batch at the net's size, whatever size they claim. The rest is as for the boxes."""
    net.run(c.floats_at(images.data, (batch, *net.shape)))
    pair = returns._type_
    kind = dict(pair._fields_)["dets"]._type_
    found = (_picked(net, item, *picking) for item in range(batch))
    return (pair * batch)(*(pair(len(each[0]), c.detections_of(*each, kind)) for each in found))


def _picked(
    net: Network,
    item: int,
    width: int,
    height: int,
    thresh: float,
    hier: float,
    mapping: Any,
    relative: int,
    letterbox: int,
) -> tuple[Array, Array, Array]:
    if mapping and net.head.tree:
        raise Error("netc cannot map the classes of a tree to others", remedy="Pass None for the map.")
    boxes, objectness, scores = net.boxes(item, (height, width), thresh, hier, bool(letterbox))
    return boxes if relative else boxes * np.array([width, height] * 2, np.float32), objectness, scores


def do_nms_sort(detections: Any, count: int, classes: int, overlap: float) -> None:
    """NMS within each class. Darknet sorts the boxes by each class in turn, and leaves them so."""
    if count:
        records, scores = c.views_of(detections, count)
        _reorder(records, scores, np.lexsort(-scores.T[:classes]))
        _suppress(records["bbox"], scores[:, :classes], overlap)


def _suppress(boxes: Array, scores: Array, overlap: float) -> None:
    box, label = np.nonzero(scores)
    lost = ~survivors(Detections(label, scores[box, label], boxes[box]), overlap)
    scores[box[lost], label[lost]] = 0


def do_nms_obj(detections: Any, count: int, classes: int, overlap: float) -> None:
    """NMS across the classes, by objectness."""
    if count:
        records, scores = c.views_of(detections, count)
        _reorder(records, scores, np.argsort(-records["objectness"], kind="stable"))
        lost = ~survivors(Detections(np.zeros(count, int), records["objectness"], records["bbox"]), overlap)
        records["objectness"][lost] = scores[lost, :classes] = 0


def _reorder(records: Array, scores: Array, order: Array) -> None:
    """Each record goes on pointing to the row of scores that has its own number."""
    rows = records["prob"].copy()
    records[...], scores[...] = records[order], scores[order]
    records["prob"] = rows


# Until March 2018, pjreddie's library filled in a table that the caller had asked for before.


def num_boxes(net: Network) -> int:
    return net.box_count


def make_boxes(net: Network, *, returns: Any = POINTER(c.BOX)) -> Any:  # noqa: B008
    return (returns._type_ * num_boxes(net))()


def make_probs(net: Network) -> Any:
    rows = np.zeros((num_boxes(net), net.head.classes), np.float32)
    return (c.FloatPtr * len(rows))(*map(c.pointer_to, rows))


def network_detect(
    net: Network, image: Any, thresh: float, hier: float, nms: float, boxes: Any, probs: Any
) -> None:
    net.run_on_image(c.planes_of(image), letterbox=True)
    places, _, scores = _picked(net, 0, image.w, image.h, thresh, hier, None, 0, 1)
    _suppress(places, scores, nms or 1)
    table = c.floats_at(probs[0], (len(probs), net.head.classes))
    table[: len(scores)], table[len(scores) :] = scores, 0
    np.frombuffer(boxes, np.float32)[: places.size] = places.ravel()
