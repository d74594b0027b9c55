"""Darknet's flags: which there are, how they are spelt, and which job follows which."""

import re
from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from netc.cli.common import model_files, training
from netc.cli.common.arguments import add_flag, fraction, positive, seconds
from netc.errors import Error, Location

OF_A_DEMO = "camera time_limit_sec fullscreen benchmark"
# The flags that some jobs follow and others do not.
_OF_SOME_JOBS = (
    "clear map mAP_epochs seed overwrite sigint_effect sighup_effect snapshot stage level iterations json"
    " iou_thresh thresh points top letter_box hier out ext_output save_labels num_of_clusters width height"
    " show_imgs chart_file save_weights nms skip_classes ap_version"
    f" {OF_A_DEMO} out_filename prefix json_file_output dontdraw_bbox"
)
_REFUSALS = {
    "mjpeg_port json_port": "netc opens no port",
    "http_post_host": "netc sends its results nowhere",
    "show": "netc does not draw the clusters of boxes",
    "s": "netc skips only the frames of a live input that it has no time for",
    "avgframes avg": "netc does not average boxes over frames",
    "benchmark_layers": "netc time gives each layer's time",
}


class _Refused(Action):
    """A flag of Darknet's that asks for what netc never does. Its `const` says why not."""

    def __call__(self, parser: ArgumentParser, args: Namespace, _: object, flag: str | None = None) -> None:
        raise Error(f"cannot follow {flag}: {self.const}", remedy="Leave it out.")


def flag(group: Any, *names: str, **options: Any) -> None:
    """With one dash or two. As in hank-ai's fork, an underscore may also be a dash, or be left out."""
    add_flag(group, *names, **options)
    if others := [name.replace("_", joint) for name in names if "_" in name for joint in ("-", "")]:
        add_flag(group, *others, **{"dest": names[0]} | options | {"help": SUPPRESS})


def _seed(text: str) -> int:
    return int(text) % 2**62


def class_ranges(text: str) -> list[range]:
    """From a text such as "2,5-8"."""
    parts = [re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part.strip()) for part in text.split(",")]
    if not all(parts):
        raise ArgumentTypeError(f'"{text}" is not like 2,5-8')
    return [range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part]


def add_options(parser: ArgumentParser, *, trains: bool, scoring: bool) -> None:
    group = parser.add_argument_group("Darknet")
    add = partial(flag, group)
    add("dialect", help="alexeyab, pjreddie or pjreddie-cpu (default: told from the files)")
    if trains:
        add("clear", action="store_true", help="start at update 0, whatever the weights have seen")
        add("map", "topk", action="store_true", help="score the valid list as it trains, and keep the best")
        add("mAP_epochs", type=positive, default=4, metavar="N", help="passes between scores (default: 4)")
        add("seed", type=_seed, metavar="N", help="makes the initial weights and the batches repeatable")
        add("save_weights", type=positive, metavar="N", help="the updates between numbered backups")
        add("show_imgs", action="store_true", help="draw the first augmented batches into aug_batches.jpg")
    add("iou_thresh", type=fraction, default=0.5, metavar="T", help="the IoU of a hit in mAP (default: 0.5)")
    if scoring:
        add("thresh", "threshold", type=fraction, metavar="T", help="the score to pass (default: 0.25)")
        add("letter_box", action="store_true", help="keep the pictures' proportions, whatever the cfg says")
        add("hier", type=fraction, metavar="T", help="go down a tree of classes to this (default: 0.5)")
        add("points", type=int, default=0, metavar="N", help="recalls in AP: 11 for VOC 2007, 101 for COCO")
        add("top", "t", type=positive, metavar="K", help="the classes that count (default: DATA's top)")
    add_devices(group)
    add("dont_show", action="store_true", help=SUPPRESS)
    for names, reason in _REFUSALS.items():
        add(*names.split(), action=_Refused, nargs="?", const=reason, dest=SUPPRESS, help=SUPPRESS)
    parser.set_defaults(default_of=parser.get_default)


def add_devices(group: Any) -> None:
    group.add_argument("-i", dest="gpu", type=lambda text: [text] if int(text) >= 0 else None, help=SUPPRESS)
    group.add_argument("-nogpu", dest="device", action="store_const", const="cpu", help=SUPPRESS)


def configure(parser: ArgumentParser, modes: dict[str, str]) -> None:
    """The arguments of a command that, like Darknet's, starts with what to do."""
    parser.usage = "\n       ".join(
        f"{parser.prog} {mode} {files} [options]" for mode, files in modes.items()
    )
    spellings = {mode.replace("_", ""): mode for mode in modes}
    parser.add_argument("mode", choices=modes, type=lambda word: spellings.get(word, word))
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print scores as one object")
    training.add_options(parser)
    add_options(parser, trains=True, scoring=True)
    add = partial(flag, parser.add_argument_group("output"))
    add("log", metavar="FILE", help="add to this file what would go to stdout")
    add("chart", dest="chart_file", metavar="FILE", help="train: keep the chart in this file too")
    # netc's log has one level, and no colours.
    add("verbose", "no_color", "no_colour", dest="style", action="store_true", help=SUPPRESS)
    add = partial(flag, parser.add_argument_group("demo"))
    add("camera", "c", type=int, metavar="N", help="the camera, if there is no VIDEO (default: 0)")
    add("time_limit_sec", type=seconds, metavar="N", help="stop after so many seconds")
    add("fullscreen", action="store_true", help="let the window fill the screen")
    add("benchmark", action="store_true", help="run on the first frame again and again, and draw nothing")


def refuse_other_flags(args: Namespace, job: str, followed: str) -> None:
    """Stop at a flag that the command takes for its other jobs, and that is not among the `followed`."""
    for name in _OF_SOME_JOBS.split():
        if name not in followed.split() and getattr(args, name, None) != args.default_of(name):
            raise Error(f"--{name.removesuffix('_file')} means nothing to {job}", remedy="Leave it out.")


@contextmanager
def logged(args: Namespace) -> Iterator[None]:
    """Follow -log. The file grows, so a resumed run keeps the lines of the run before."""
    if not args.log:
        yield
        return
    model_files.refuse_to_overwrite(args.log, [file for file in args.files if Path(file).exists()])
    try:
        file = Path(args.log).open("a", buffering=1, encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
    except OSError as error:
        raise Error(f"cannot write this file: {error.strerror}", Location(args.log)) from None
    with file, redirect_stdout(file):
        yield


def translated(argv: Sequence[str]) -> list[str]:
    """The arguments of the `darknet` program, as netc's. Its `detect` and `classify` are not netc's."""
    words, leading = [*argv], list[str]()
    while words[:1] in (["-i"], ["-nogpu"]):
        count = 1 + (words[0] == "-i")
        words, leading = words[count:], leading + words[:count]
    match words:
        case ["detect", *rest]:
            return ["detector", "test", "cfg/coco.data", *rest, *leading]
        case ["classify", *rest]:
            return ["classifier", "predict", "cfg/imagenet1k.data", *rest, "-t", "5", *leading]
        case ["detector" | "classifier" | "speed", *_]:
            return words + leading
    return words  # The other commands compute on no device.
