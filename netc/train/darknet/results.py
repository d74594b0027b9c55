"""Detections in the formats that the COCO, Pascal VOC and ImageNet evaluation kits read."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from netc.data.darknet import Listing
from netc.detect import Detector
from netc.files import make_folder, writing
from netc.net import Net
from netc.train.darknet.scoring import Examination, results
from netc.train.step import Engine

# COCO numbers its 80 categories from 1 to 90.
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

Row = tuple[int, int, float, list[float]]  # The picture's index, a class, a score, and two corners in pixels.


def write_results(exam: Examination, net: Net, engine: Engine, name: str | None = None) -> list[Path]:
    """Write the files that `eval` in the .data file asks for, into its `results` folder."""
    kind = exam.data.keys.choice("eval", ("voc", "coco", "imagenet"), "voc")
    folder, listing = Path(exam.data.path("results", "results")), exam.data.listing(exam.valid)
    names = [re.sub(r"[/\\\0]", "_", each) for each in exam.names[: exam.classes]]
    make_folder(folder)

    thresh, nms = (0.005, 0.45) if exam.pjreddie else (0.001, 0.6)
    rows = _rows(
        Detector(net, thresh=thresh, nms=nms, **engine.keywords), listing, first_pixel=int(kind == "voc")
    )
    if kind == "coco":
        texts = {f"{name or 'coco_results'}.json": _coco(rows, listing, exam.classes)}
    elif kind == "imagenet":
        lines = (f"{index + 1} {label + 1} {_figures(score, box)}\n" for index, label, score, box in rows)
        texts = {f"{name or 'imagenet-detection'}.txt": lines}
    else:
        by_name: dict[str, list[str]] = {each: [] for each in names}
        for index, label, score, box in rows:
            by_name[names[label]].append(f"{Path(listing.paths[index]).stem} {_figures(score, box)}\n")
        texts = {f"{name or 'comp4_det_test_'}{each}.txt": iter(by_name[each]) for each in by_name}
    for file_name, text in texts.items():
        with writing(folder / file_name) as file:
            file.writelines(line.encode(errors="surrogateescape") for line in text)
    return [folder / file_name for file_name in texts]


def _rows(detector: Detector, listing: Listing, first_pixel: int) -> Iterator[Row]:
    for index, sides, found in results(detector, listing):
        centres, halves = found.boxes[:, :2] * sides + first_pixel, found.boxes[:, 2:] * sides / 2
        corners = np.hstack([np.maximum(centres - halves, first_pixel), np.minimum(centres + halves, sides)])
        for label, score, box in zip(
            found.classes.tolist(), found.scores.tolist(), corners.tolist(), strict=True
        ):
            yield index, label, score, box


def _figures(score: float, box: list[float]) -> str:
    return " ".join(f"{number:f}" for number in (score, *box))


def _coco(rows: Iterator[Row], listing: Listing, classes: int) -> Iterator[str]:
    """A picture's id is the number that its name ends with or, if there is none, that name."""
    stems = (Path(path).stem for path in listing.paths)
    ids = [int(digits[0]) if (digits := re.search(r"[0-9]+$", stem)) else stem for stem in stems]
    categories = _COCO_IDS if classes <= len(_COCO_IDS) else range(1, classes + 1)
    yield "["
    for number, (index, label, score, (left, top, right, bottom)) in enumerate(rows):
        box = [round(x, 3) for x in (left, top, right - left, bottom - top)]
        record = {
            "image_id": ids[index],
            "category_id": categories[label],
            "bbox": box,
            "score": round(score, 6),
        }
        yield f"{',' if number else ''}\n{json.dumps(record)}"
    yield "\n]\n"
