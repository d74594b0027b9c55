"""Darknet's detector commands: train, test, valid, recall, map and calc_anchors."""

from __future__ import annotations

import json
import os
import time
from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netc.cli import _darknet, _darknet_scores, _options, _training, printable, say
from netc.cli._arguments import add_flag, positive
from netc.errors import Error, Errors, Location, warn
from netc.files import AnyPath, writing

if TYPE_CHECKING:
    from netc.detect import Found
    from netc.net import Net
    from netc.train.darknet.scoring import Examination

_MODES = {
    "train": "DATA CFG [WEIGHTS]",
    "test": "DATA CFG WEIGHTS [IMAGE]",
    "valid": "DATA CFG WEIGHTS",
    "recall": "DATA CFG WEIGHTS",
    "map": "DATA CFG WEIGHTS",
    "calc_anchors": "DATA",
}
_PLACE = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"


def configure(parser: ArgumentParser) -> None:
    _darknet.configure(parser, _MODES)
    group = parser.add_argument_group("test and valid")
    add_flag(group, "out", help="test: a .json for the boxes, or the picture's name; valid: the files' name")
    add_flag(group, "ext_output", action="store_true", help="print each box in pixels too")
    add_flag(group, "save_labels", action="store_true", help="write the boxes as the picture's label file")
    add_flag(group, "letter_box", action="store_true", help="keep the picture's proportions")
    add_flag(group, "hier", type=float, help=SUPPRESS)
    group = parser.add_argument_group("calc_anchors")
    add_flag(group, "num_of_clusters", type=positive, default=5, metavar="N", help="default: 5")
    for side in "width", "height":
        add_flag(group, side, type=positive, metavar="N", help="of the net's input")


def run(args: Namespace) -> None:
    files = _darknet.files(args, _MODES[args.mode])
    if args.mode == "train":
        _darknet.train(args, *files)
    elif args.mode == "calc_anchors":
        _calc_anchors(args, *files)
    else:
        exam, net = _darknet.load(args, *files[:3])
        _darknet.expect(exam, net, detector=True)
        modes: dict[str, Any] = {"test": _test, "valid": _valid, "recall": _recall}
        modes.get(args.mode, _darknet_scores.report)(args, exam, net, *files[3:])


def _test(args: Namespace, exam: Examination, net: Net, image: str | None) -> None:
    from netc import media
    from netc.cli._pictures import frames
    from netc.data.darknet.labels import label_files
    from netc.detect import TREE_THRESH, Detector

    if args.hier not in (None, TREE_THRESH):
        warn(f"netc ignores -hier, and follows a tree while its classes are above {TREE_THRESH}")
    steps = replace(net.model.preprocessing, fit="letterbox") if args.letter_box else None
    thresh = args.thresh if args.thresh is not None else 0.5 if exam.pjreddie else 0.25
    engine = _training.engine(args, long_job=False)
    detector = Detector(net, thresh=thresh, preprocessing=steps, **engine.keywords)
    as_json = args.out and (args.out.lower().endswith(".json") or not exam.pjreddie)
    drawing = "predictions.jpg" if as_json or not args.out else f"{args.out}.jpg"
    if as_json:
        _options.refuse_to_overwrite(args.out, [args.files[0], *_options.files_of(net)])

    records, faults = list[dict[str, Any]](), list[Error]()
    for frame, picture in frames(_darknet.picture_paths(image), faults):
        _options.refuse_to_overwrite(drawing, [path := frame.file])
        began, found = time.perf_counter(), detector(picture)
        print(printable(f"{path}: Predicted in {1000 * (time.perf_counter() - began):f} milli-seconds."))
        names = [exam.names[label] for label in found.classes]
        captions = [f"{name}: {score:.0%}" for name, score in zip(names, found.scores, strict=True)]
        for caption, box in zip(captions, found.boxes * (picture.shape[1::-1] * 2), strict=True):
            place = _PLACE.format(*box[:2] - box[2:] / 2, *box[2:]) if args.ext_output else ""
            print(printable(caption + place), flush=True)
        media.write_picture(drawing, media.draw(picture, found.boxes, found.classes.tolist(), captions))
        records.append({"frame_id": len(records) + 1, "filename": path, "objects": _objects(found, names)})
        if args.save_labels:
            places = label_files(path, exam.pjreddie)
            _save_labels(next((x for x in places if os.path.lexists(Path(x).parent)), places[0]), found)
    if as_json:
        _write(args.out, json.dumps(records, indent=1))
    if faults:
        raise Errors(faults)


def _objects(found: Found, names: list[str]) -> list[dict[str, Any]]:
    sides = "center_x", "center_y", "width", "height"
    return [
        {
            "class_id": int(label),
            "name": name,
            "relative_coordinates": {side: round(float(x), 6) for side, x in zip(sides, box, strict=True)},
            "confidence": round(float(score), 6),
        }
        for label, name, box, score in zip(found.classes, names, found.boxes, found.scores, strict=True)
    ]


def _save_labels(path: str, found: Found) -> None:
    """Each box once, with its best class."""
    best: dict[str, int] = {}
    for label, box in zip(found.classes, found.boxes.clip(0, 1), strict=True):
        best.setdefault(" ".join(f"{x:.4f}" for x in box), label)
    _write(path, "".join(f"{label} {box}\n" for box, label in best.items()))


def _write(path: AnyPath, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def _valid(args: Namespace, exam: Examination, net: Net) -> None:
    from netc.train.darknet.results import write_results

    written = write_results(exam, net, _darknet.engine(args, exam), args.out)
    say(f"Wrote {written[0]}" + (f" and {len(written) - 1} more" if written[1:] else ""))


def _recall(args: Namespace, exam: Examination, net: Net) -> None:
    exam.check()
    proposals, correct, truths, overlap = 0, 0, 0, 0.0
    for number, (count, overlaps) in enumerate(exam.recall(net, _darknet.engine(args, exam))):
        proposals, truths = proposals + count, truths + len(overlaps)
        correct, overlap = correct + int((overlaps > args.iou_thresh).sum()), overlap + overlaps.sum()
        shares = f"IOU: {overlap / max(truths, 1):.2%}\tRecall:{correct / max(truths, 1):.2%}"
        print(f"{number:5} {correct:5} {truths:5}\tRPs/Img: {proposals / (number + 1):.2f}\t{shares}")


def _calc_anchors(args: Namespace, path: str) -> None:
    import numpy as np

    from netc.data.darknet import BoxLabels, DataFile
    from netc.data.darknet.anchors import cluster
    from netc.data.darknet.files import MOST_CLASSES
    from netc.frontends.darknet.heads import MOST_ANCHORS

    if not (args.width and args.height):
        raise Error("calc_anchors needs the size of the net's input", remedy="Give -width and -height.")
    data = DataFile(path)
    listing = data.listing("train")
    rows = np.concatenate(list(listing.checked(BoxLabels(listing, data.classes or MOST_CLASSES))))
    sizes = rows[(rows[:, 2:4] > 0).all(axis=1), 2:4] * np.array([args.width, args.height], np.float32)
    if args.num_of_clusters > min(len(sizes), MOST_ANCHORS):
        cause = (
            f"cannot make {args.num_of_clusters} anchors from {len(sizes)} boxes; the limit is {MOST_ANCHORS}"
        )
        raise Error(cause, Location(listing.file))
    anchors, overlap = cluster(sizes, args.num_of_clusters)

    # The anchors of [region] are in cells, of which its users give the count as the width.
    listed = ", ".join(f"{w:3.0f},{h:3.0f}" if args.width > 32 else f"{w:.4f},{h:.4f}" for w, h in anchors)
    counts = np.bincount(rows[:, 4].astype(int), minlength=data.classes or 0)
    counters = f"counters_per_class = {', '.join(map(str, counts))}"
    _write("anchors.txt", listed)
    _write("counters_per_class.txt", counters)
    print(counters, f" avg IoU = {100 * overlap:.2f} %", f"anchors = {listed}", sep="\n")
