"""The functions of darknet.py that need no net: lists of detections, their printing and their drawing."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from netc import pictures
from netc.darknet._structures import image_of, views_of
from netc.errors import require
from netc.graph import Array
from netc.vision.media.window import Window

Box = tuple[float, float, float, float]  # The centre and the size, in pixels.
Found = tuple[Any, Any, Box]  # A name, a confidence and a box.
Colour = tuple[int, ...]


def c_array(ctype: Any, values: Sequence[Any]) -> Any:
    array = (ctype * len(values))()
    np.ctypeslib.as_array(array)[...] = values
    return array


def array_to_image(arr: Array) -> tuple[Any, Array]:
    """An IMAGE of [height, width, channels] bytes, and its floats."""
    planes = np.ascontiguousarray(arr.transpose(2, 0, 1), np.float32) / np.float32(255)
    return image_of(planes), planes.reshape(-1)


def sample(probs: Sequence[float]) -> int:
    """An index, drawn with these weights."""
    return random.choices(range(len(probs)), [*probs])[0]


def remove_negatives(detections: Any, class_names: Sequence[Any], num: int) -> list[Found]:
    """An entry for each class of each box that has a score."""
    if not num:
        return []
    records, scores = views_of(detections, num)
    return [
        (class_names[label], float(scores[box, label]), tuple(records["bbox"][box].tolist()))
        for box, label in np.argwhere(scores[:, : len(class_names)] > 0).tolist()
    ]


def remove_negatives_faster(detections: Any, class_names: Sequence[Any], num: int) -> list[Found]:
    """An entry for each box, with the class that was its best before NMS."""
    return [
        (class_names[best], each.prob[best], (each.bbox.x, each.bbox.y, each.bbox.w, each.bbox.h))
        for each in detections[:num]
        if (best := each.best_class_idx) >= 0
    ]


def decode_detection(detections: Iterable[Found]) -> list[Found]:
    """With each confidence as a text of per cent."""
    return [(str(name), str(round(100 * score, 2)), box) for name, score, box in detections]


def print_detections(detections: Iterable[Found], coordinates: bool = False) -> None:
    """Scripts parse these lines, in which left_x and top_y are in truth the box's centre."""
    place = "    (left_x: {:.0f}   top_y:  {:.0f}   width:   {:.0f}   height:  {:.0f})" if coordinates else ""
    print(
        "\nObjects:", *(f"{name}: {score}%{place.format(*box)}" for name, score, box in detections), sep="\n"
    )


def bbox2points(bbox: Box) -> tuple[int, int, int, int]:
    """The left, top, right and bottom."""
    x, y, width, height = bbox
    return round(x - width / 2), round(y - height / 2), round(x + width / 2), round(y + height / 2)


def class_colors(names: Iterable[Any]) -> dict[Any, Colour]:
    """From `random`, which scripts seed to get the same colours each time."""
    return {name: tuple(random.randint(0, 255) for _ in "BGR") for name in names}


def draw_boxes(detections: Iterable[Found], image: Array, colors: Mapping[Any, Colour]) -> Array:
    """Into the image itself."""
    cv2 = require("cv2")
    for name, score, box in detections:
        edges, caption = bbox2points(box), f"{name} [{float(score):.2f}]"
        cv2.rectangle(image, edges[:2], edges[2:], colors[name], 1)
        cv2.putText(image, caption, (edges[0], edges[1] - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, colors[name], 2)
    return image


def illustrated(path: str, found: list[Found], show: bool) -> dict[str, Any]:
    """What performDetect gives with its picture. A box goes from red to green as its score rises."""
    cv2, picture = require("cv2"), pictures.read(path)
    captions = [f"{name}: {100 * score:.0f}.0%" for name, score, _ in found]
    print(f"*** {len(found)} Results, color coded by confidence ***", *captions, sep="\n")
    for _, score, box in found:
        edges = bbox2points(box)
        cv2.rectangle(picture, edges[:2], edges[2:], (255 * (1 - score**2), 255 * score**2, 0), 3)
    if show and (window := Window.if_possible(path)):
        with window:
            window.show(picture, wait=True)
    return {"detections": found, "image": picture, "caption": "\n<br/>".join(captions)}
