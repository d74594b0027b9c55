"""Find objects in pictures and videos, with a YOLO or an SSD."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from netc.cli.common import model_files, pictures
from netc.cli.common.arguments import fraction
from netc.cli.common.pictures import Frame
from netc.cli.common.terminal import printable
from netc.detect import Detections, Detector
from netc.errors import Error, Errors, Location
from netc.files import make_folder
from netc.net import Net
from netc.vision import media
from netc.vision.media import video

Results = Iterable[tuple[Frame, Detections]]


def configure(parser: ArgumentParser) -> None:
    pictures.configure(parser)
    add = parser.add_argument
    add("--thresh", "-thresh", type=fraction, default=0.25, help="the score to pass (default: 0.25)")
    add("--nms", type=fraction, help="the overlap that a YOLO's boxes may have (default: 0.45)")
    add("-o", "--output", metavar="OUT", help="draw the boxes into this file or, for several, this folder")
    add("--overwrite", action="store_true", help="replace files in that folder")


def run(args: Namespace) -> None:
    net, files = pictures.load(args)
    outputs = _outputs(args, files) if args.output else {}
    keywords = pictures.compile_options(args, net, files)
    if args.nms is not None:
        _refuse_an_ssd(net)
        keywords["nms"] = args.nms
    detector = Detector(net, thresh=args.thresh, **keywords)
    names = pictures.class_names(args, detector.classes, exact=True)

    faults: list[Error] = []
    results: Results = detector.stream(pictures.frames(files, faults))
    results = _drawn(results, names, outputs, faults) if outputs else results
    if args.json:
        pictures.print_json(record for frame, found in results for record in _records(frame, found, names))
    else:
        for frame, found in results:
            print(printable(_summary(frame, found, names)))
    if faults:
        raise Errors(faults)


def _refuse_an_ssd(net: Net) -> None:
    if (head := net.head).kind == "ssd":
        origin = next(origin for layer, origin in net.model.layers if layer == head.end)
        where = origin.of("detection_output_param.nms_param")
        raise Error("--nms is for a YOLO, and an SSD has its own", where, "Set its nms_threshold.")


def _records(frame: Frame, found: Detections, names: list[str]) -> Iterator[dict[str, object]]:
    rows = zip(found.classes.tolist(), found.scores.tolist(), found.boxes.tolist(), strict=True)
    for label, score, box in rows:
        yield frame.record(label, names[label], score) | {"box": [round(side, 6) for side in box]}


def _captions(found: Detections, names: list[str]) -> list[str]:
    return [f"{names[label]} {score:.0%}" for label, score in zip(found.classes, found.scores, strict=True)]


def _summary(frame: Frame, found: Detections, names: list[str]) -> str:
    captions = _captions(found, names)
    width = max(map(len, captions), default=0)
    places = (
        "left {}, top {}, right {}, bottom {}".format(*box)
        for box in media.corners(found.boxes, frame.picture)
    )
    lines = [f"  {caption:{width}}  {place}" for caption, place in zip(captions, places, strict=True)]
    return "\n".join([f"{frame}:", *lines]) if lines else f"{frame}: nothing found"


def _outputs(args: Namespace, files: list[str]) -> dict[str, str]:
    """The file to draw each input into, checked before the work starts."""
    named = files == args.images[:1] and not (os.path.isdir(args.output) or args.output.endswith("/"))  # noqa: PTH112
    if named:
        outputs = {files[0]: args.output}
    else:
        if Path(args.output).suffix.lower() in media.SUFFIXES:
            raise Error(
                "one file cannot hold the results of several", Location(args.output), "Give -o a folder."
            )
        outputs = {file: str(Path(args.output, media.writable_name(file))) for file in files}
        if len(set(outputs.values())) < len(outputs):
            raise Error(
                "some of the inputs have the same name", Location(args.output), "Draw them in separate runs."
            )
        make_folder(args.output)
    for file, output in outputs.items():
        media.check_writable(output, file)
        model_files.refuse_to_overwrite(output, [file])
        if not (named or args.overwrite) and os.path.lexists(output):
            remedy = "Give -o another folder, or pass --overwrite."
            raise Error("drawing into this folder would replace this file", Location(output), remedy)
    return outputs


class _StoppedShort(Exception):
    """A video could not be read to its end, so what was drawn of it replaces nothing."""


def _drawn(results: Results, names: list[str], outputs: dict[str, str], faults: list[Error]) -> Results:
    """Pass the results on, and write their pictures on the way."""
    for file, group in groupby(results, lambda result: result[0].file):
        still = nullcontext(partial(media.write_picture, outputs[file]))
        writer = video.writing_like(outputs[file], file) if media.is_video(file) else still
        with suppress(_StoppedShort), writer as write:
            for frame, found in group:
                write(media.draw(frame.picture, found.boxes, found.classes.tolist(), _captions(found, names)))
                yield frame, found
            if media.is_video(file) and any(fault.where == Location(file) for fault in faults):
                raise _StoppedShort
