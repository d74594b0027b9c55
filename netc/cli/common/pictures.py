"""What the commands that look at pictures share: their options, their input and their JSON."""

import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

from netc import pictures
from netc.cli.common import model_files, options
from netc.cli.common.terminal import say
from netc.errors import Error, Location
from netc.graph import Array
from netc.net import Net
from netc.vision import media
from netc.vision.media import video
from netc.vision.names import read_names


def configure(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("images", metavar="IMAGE", nargs="+", help="a picture, a video, or a folder of them")
    parser.add_argument(
        "--names", metavar="FILE", help="the classes, one a line (default: MODEL's .names file)"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON list")
    add_preparation(parser)
    options.add_backend(parser)


def add_preparation(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("preparing the pictures (default: as the net's framework does)")
    group.add_argument("--fit", choices=("stretch", "letterbox", "crop"), help="how to reach the net's size")
    group.add_argument("--order", type=str.upper, choices=("RGB", "BGR"), help="of the channels")
    group.add_argument(
        "--mean", metavar="B,G,R|FILE", help="to subtract from pixels of 0 to 255, or a .binaryproto"
    )
    group.add_argument("--scale", type=_finite, help="to multiply by, after the mean")


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ArgumentTypeError(f"{text} is not a finite number")
    return number


def load(args: Namespace) -> tuple[Net, list[str]]:
    """The net, and the files to look at. As with Darknet, the weights may come right after the model."""
    if (
        not args.weights
        and len(args.images) > 1
        and args.images[0].lower().endswith((".weights", ".caffemodel"))
    ):
        args.weights = args.images.pop(0)
    files = media.find(args.images)
    return options.load(args, need_weights=True), files


def preparation(args: Namespace) -> dict[str, Any]:
    """The fields of a Preprocessing that the options of `add_preparation` give."""
    given = {
        name: getattr(args, name) for name in ("fit", "order", "scale") if getattr(args, name) is not None
    }
    if args.mean:
        try:
            given |= {"mean": tuple(map(float, args.mean.split(","))), "mean_file": ""}
        except ValueError:
            given["mean_file"] = args.mean
        if not all(map(isfinite, given.get("mean", ()))):
            raise Error(f"--mean {args.mean} is not finite")
    return given


def compile_options(args: Namespace, net: Net, files: list[str]) -> dict[str, Any]:
    """The keywords of a Predictor."""
    steps = replace(net.model.preprocessing, **preparation(args))
    if not (steps.mean or steps.mean_file or steps.scale != 1 or args.scale):
        say("This net does not say how its pictures are prepared. If it needs them, give --mean and --scale.")
    return {"target": options.target(args, sum(map(media.length, files))), "preprocessing": steps}


def class_names(args: Namespace, classes: int, exact: bool = False) -> list[str]:
    """Darknet's list for ImageNet goes on after a classifier's classes, so only some lists are `exact`."""
    path = args.names or model_files.beside(args.model, [".names"])
    names = read_names(path, classes) if path else [str(index) for index in range(classes)]
    if exact and len(names) > classes:
        cause = f"this has {len(names)} names, but the net has {classes} classes"
        raise Error(cause, Location(str(path)), "Give --names the list that the net was trained with.")
    return names


@dataclass(frozen=True)
class Frame:
    """A picture, and where it came from. `number` counts the frames of a video."""

    file: str
    number: int | None
    picture: Array

    def __str__(self) -> str:
        return self.file if self.number is None else f"{self.file}[{self.number}]"

    def record(self, label: int, name: str, score: float) -> dict[str, Any]:
        frame = {} if self.number is None else {"frame": self.number}
        number = round(score, 6) if isfinite(score) else None  # JSON has no infinity.
        return {"image": self.file, **frame, "class": label, "name": name, "score": number}


def frames(files: Iterable[str], faults: list[Error]) -> Iterator[tuple[Frame, Array]]:
    """Every picture of the files. A file that cannot be read joins `faults`, and does not stop the rest."""
    for file in files:
        try:
            numbered = (
                enumerate(video.frames(file)) if media.is_video(file) else [(None, pictures.read(file))]
            )
            for number, picture in numbered:
                yield Frame(file, number, picture), picture
        except Error as error:
            faults.append(error)


def print_json(records: Iterable[dict[str, Any]]) -> None:
    """One list, with a record on each line, printed as they come. Whatever ends them, it is closed."""
    opening = "[\n"
    try:
        for record in records:
            print(f"{opening} {json.dumps(record, allow_nan=False)}", end="")
            opening = ",\n"
    finally:
        print("[]" if opening == "[\n" else "\n]")
