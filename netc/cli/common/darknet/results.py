"""A picture's results in Darknet's words, which many scripts parse, and in its JSON."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from netc.cli.common.darknet.loading import predictor_keywords
from netc.cli.common.watching import STOPS
from netc.detect import Detections, Detector
from netc.eval.evaluator import Evaluator
from netc.files import writing
from netc.graph import Array
from netc.net import Net
from netc.vision import media

PLACE = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"


class Box(NamedTuple):
    """A box's left, top, width and height in pixels, and a caption such as "dog: 65%" for each class."""

    place: Array
    captions: list[str]


class Boxes:
    """The detector that the flags ask for, and the ways to report what it finds."""

    def __init__(self, args: Namespace, evaluator: Evaluator, net: Net, pictures: float | None) -> None:
        keywords = predictor_keywords(args, pictures, "thresh", "hier", "nms")
        keywords.setdefault("thresh", 0.5 if is_pjreddies(args, evaluator) else 0.25)
        self.detector, self._names = Detector(net, **keywords), evaluator.names
        self._hidden = [
            label
            for label, name in enumerate(self._names)
            if name.startswith("dont_show") or any(label in each for each in args.skip_classes or ())
        ]

    def shown(self, found: Detections) -> Detections:
        return found[np.isin(found.classes, self._hidden, invert=True)]

    def captions(self, found: Detections) -> list[str]:
        return [
            f"{self._names[i]}: {score:.0%}" for i, score in zip(found.classes, found.scores, strict=True)
        ]

    def left_to_right(self, found: Detections, picture: Array) -> list[Box]:
        """Each box once. Its best class comes first, and its others in their own order."""
        rows: dict[bytes, list[int]] = {}
        for row, box in enumerate(found.boxes):
            rows.setdefault(box.tobytes(), []).append(row)
        captions, boxes = self.captions(found), []
        for best, *others in rows.values():
            centre, size = found.boxes[best].reshape(2, 2) * picture.shape[1::-1]
            ordered = best, *sorted(others, key=lambda row: found.classes[row])
            boxes.append(Box(np.hstack([centre - size / 2, size]), [captions[row] for row in ordered]))
        return sorted(boxes, key=lambda box: box.place[0])

    def drawn(self, found: Detections, picture: Array) -> Array:
        return media.draw(picture, found.boxes, found.classes.tolist(), self.captions(found))

    def objects(self, found: Detections) -> list[dict[str, Any]]:
        sides = "center_x", "center_y", "width", "height"
        rows = zip(found.classes.tolist(), found.boxes.tolist(), found.scores.tolist(), strict=True)
        return [
            {
                "class_id": label,
                "name": self._names[label],
                "relative_coordinates": {side: round(x, 6) for side, x in zip(sides, box, strict=True)},
                "confidence": round(score, 6),
            }
            for label, box, score in rows
        ]


def is_pjreddies(args: Namespace, evaluator: Evaluator) -> bool:
    """Whether the command was written for pjreddie's fork. His nets are often run with AlexeyAB's flags."""
    flags = "dont_show", "ext_output", "save_labels", "out_filename", "json_file_output", "time_limit_sec"
    return evaluator.pjreddie and not any(getattr(args, name, None) for name in flags)


@contextmanager
def frame_list(path: str) -> Iterator[Callable[..., None]]:
    """Gives the function that adds a frame's keys to a JSON list. A stopped job keeps those so far."""
    numbers, stop = count(1), None

    def add(**keys: Any) -> None:
        text = json.dumps({"frame_id": (number := next(numbers)), **keys}, indent=1)
        file.write(f"{',' * (number > 1)}\n{text}".encode())

    with writing(path) as file:
        file.write(b"[")
        try:
            yield add
        except STOPS as error:
            stop = error
        file.write(b"\n]")
    if stop:
        raise stop
