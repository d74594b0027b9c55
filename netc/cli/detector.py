"""Darknet's detector commands: train, test, valid, recall, map and calc_anchors."""

from __future__ import annotations

import json
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netc.cli.common import darknet, darknet_scores, model_files
from netc.cli.common.arguments import add_flag, positive
from netc.cli.common.terminal import printable, say
from netc.errors import Error, Errors, Location, check_choice
from netc.files import AnyPath, reading, writing

if TYPE_CHECKING:
    from netc.detect import Detections
    from netc.eval.evaluator import Evaluator
    from netc.net import Net

_MODES = {
    "train": "DATA CFG [WEIGHTS]",
    "test": "DATA CFG WEIGHTS [IMAGE]",
    "valid": "DATA CFG WEIGHTS",
    "recall": "DATA CFG WEIGHTS",
    "map": "DATA CFG WEIGHTS",
    "calc_anchors": "DATA",
}
_FLAGS = {
    "test": "thresh letter_box hier out ext_output save_labels overwrite",
    "valid": "thresh letter_box hier out overwrite",
    "recall": "thresh letter_box iou_thresh",
    "calc_anchors": "num_of_clusters width height overwrite",
}
_ANCHOR = r"([ \d]{2}\d+,[ \d]{2}\d+|\d+\.\d{4},\d+\.\d{4})"
_PLACE = "\t(left_x: {:4.0f}   top_y: {:4.0f}   width: {:4.0f}   height: {:4.0f})"


def configure(parser: ArgumentParser) -> None:
    darknet.configure(parser, _MODES)
    group = parser.add_argument_group("test and valid")
    add_flag(group, "out", help="test: a .json for the boxes, or the picture's name; valid: the files' name")
    add_flag(group, "ext_output", action="store_true", help="print each box in pixels too")
    add_flag(group, "save_labels", action="store_true", help="write the boxes as the picture's label file")
    group = parser.add_argument_group("calc_anchors")
    add_flag(group, "num_of_clusters", type=positive, default=5, metavar="N", help="default: 5")
    for side in "width", "height":
        add_flag(group, side, type=positive, metavar="N", help="of the net's input")


def run(args: Namespace) -> None:
    files = darknet.files(args, _MODES[args.mode])
    if args.mode in _FLAGS:
        darknet.refuse_other_flags(args, f"detector {args.mode}", _FLAGS[args.mode])
    if args.mode == "train":
        darknet.train(args, *files)
    elif args.mode == "calc_anchors":
        _calc_anchors(args, *files)
    else:
        evaluator, net = darknet.load(args, *files[:3])
        darknet.expect(evaluator, net, detector=True)
        modes: dict[str, Any] = {"test": _test, "valid": _valid, "recall": _recall}
        modes.get(args.mode, darknet_scores.report)(args, evaluator, net, *files[3:])


def _test(args: Namespace, evaluator: Evaluator, net: Net, image: str | None) -> None:
    import numpy as np

    from netc.cli.common.watching import frames_of
    from netc.data.darknet.labels import label_files
    from netc.detect import Detector
    from netc.vision import media

    keywords = darknet.predictor_keywords(args, None, "thresh", "hier")
    keywords.setdefault("thresh", 0.5 if evaluator.pjreddie else 0.25)
    detector = Detector(net, **keywords)
    as_json = args.out and (args.out.lower().endswith(".json") or not evaluator.pjreddie)
    drawing = "predictions.jpg" if as_json or not args.out else f"{args.out}.jpg"
    inputs = [*evaluator.data.files, *model_files.files_of(net)]
    outputs = [drawing, args.out] if as_json else [drawing]
    for output in outputs:
        model_files.refuse_to_overwrite(output, inputs)
    hidden = [label for label, name in enumerate(evaluator.names) if name.startswith("dont_show")]

    records, faults = list[dict[str, Any]](), list[Error]()
    paths = _sparing(outputs, darknet.picture_paths(image))
    for frame in frames_of(paths, faults):
        picture = frame.picture
        path, began, found = frame.source, time.perf_counter(), detector(picture)
        print(printable(f"{path}: Predicted in {1000 * (time.perf_counter() - began):f} milli-seconds."))
        if args.save_labels:
            try:
                _save_labels(label_files(path, evaluator.pjreddie), found, inputs, args.overwrite)
            except Error as error:
                faults.append(error)
        found = found[np.isin(found.classes, hidden, invert=True)]
        names = [evaluator.names[label] for label in found.classes]
        captions = [f"{name}: {score:.0%}" for name, score in zip(names, found.scores, strict=True)]
        for caption, box in zip(captions, found.boxes * (picture.shape[1::-1] * 2), strict=True):
            place = _PLACE.format(*box[:2] - box[2:] / 2, *box[2:]) if args.ext_output else ""
            print(printable(caption + place), flush=True)
        media.write_picture(drawing, media.draw(picture, found.boxes, found.classes.tolist(), captions))
        records.append({"frame_id": len(records) + 1, "filename": path, "objects": _objects(found, names)})
    if as_json:
        _write(args.out, json.dumps(records, indent=1).encode())
    if faults:
        raise Errors(faults)


def _sparing(outputs: list[str], paths: Iterable[str]) -> Iterator[str]:
    """The paths as they come. One that is among the `outputs` ends the run, and gets its old bytes back."""
    before = {output: _contents(output) for output in outputs if Path(output).is_file()}
    for path in paths:
        for output, contents in before.items():
            if os.path.exists(path) and Path(path).samefile(output):  # noqa: PTH110  (it never raises)
                _write(output, contents)
                cause = "this picture is being read, and the results would replace it"
                raise Error(cause, Location(path), "Rename it, or leave it out.")
        yield path


def _objects(found: Detections, names: list[str]) -> list[dict[str, Any]]:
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


def _save_labels(places: list[str], found: Detections, inputs: list[str], overwrite: bool) -> None:
    """Each box once, with its best class. A label file that says something else may be someone's work."""
    best: dict[str, int] = {}
    for label, box in zip(found.classes, found.boxes.clip(0, 1), strict=True):
        best.setdefault(" ".join(f"{x:.4f}" for x in box), label)
    text = "".join(f"{label} {box}\n" for box, label in best.items()).encode()
    path = next(filter(os.path.lexists, places), None)
    if path and not overwrite and _contents(path) != text:
        remedy = "Leave its picture out, or pass --overwrite."
        raise Error("this label file has other boxes, and stays as it is", Location(path), remedy)
    path = path or next((x for x in places if os.path.lexists(Path(x).parent)), places[0])
    model_files.refuse_to_overwrite(path, inputs)
    _write(path, text)


def _contents(path: AnyPath) -> bytes:
    with reading(path) as file:
        return file.read()


def _write(path: AnyPath, contents: bytes) -> None:
    with writing(path) as file:
        file.write(contents)


def _valid(args: Namespace, evaluator: Evaluator, net: Net) -> None:
    from netc.eval.voc_coco import write_results

    keywords = darknet.predictor_keywords(args, len(evaluator.listing), "thresh", "hier")
    written = write_results(evaluator, net, args.out, args.overwrite, **keywords)
    say(f"Wrote {written[0]}" + (f" and {len(written) - 1} more" if written[1:] else ""))


def _recall(args: Namespace, evaluator: Evaluator, net: Net) -> None:
    evaluator.check()
    keywords = darknet.predictor_keywords(args, len(evaluator.listing), "thresh")
    proposals, correct, truths, overlap = 0, 0, 0, 0.0
    for number, (count, overlaps) in enumerate(evaluator.recall(net, **keywords)):
        proposals, truths = proposals + count, truths + len(overlaps)
        correct, overlap = correct + int((overlaps > args.iou_thresh).sum()), overlap + overlaps.sum()
        shares = f"IOU: {overlap / max(truths, 1):.2%}\tRecall:{correct / max(truths, 1):.2%}"
        print(f"{number:5} {correct:5} {truths:5}\tRPs/Img: {proposals / (number + 1):.2f}\t{shares}")


def _calc_anchors(args: Namespace, path: str) -> None:
    import numpy as np

    from netc.data.darknet import BoxLabels, DataFile
    from netc.data.darknet.anchors import cluster
    from netc.data.darknet.files import MOST_CLASSES
    from netc.data.darknet.outputs import check_replaceable
    from netc.frontends.darknet import DIALECTS
    from netc.frontends.darknet.heads import MOST_ANCHORS

    if not (args.width and args.height):
        raise Error("calc_anchors needs the size of the net's input", remedy="Give -width and -height.")
    check_choice("dialect of Darknet", dialect := args.dialect or "alexeyab", DIALECTS)
    data = DataFile(path)
    listing = data.listing("train", labels_only=True)
    labels = BoxLabels(listing, data.classes or MOST_CLASSES, pjreddie=dialect != "alexeyab")
    rows = np.concatenate(list(labels.checked()))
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
    print(counters, f" avg IoU = {100 * overlap:.2f} %", f"anchors = {listed}", sep="\n")
    for name, text, form in (
        ("anchors.txt", listed, rf"{_ANCHOR}(, {_ANCHOR})*\Z"),
        ("counters_per_class.txt", counters, r"counters_per_class = [\d, ]*\Z"),
    ):
        if not args.overwrite:
            check_replaceable(name, form)
        _write(name, text.encode())
