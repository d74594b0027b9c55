"""Training and scoring on Darknet's data sets, for `train` and `test` and for Darknet's own command lines."""

from __future__ import annotations

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from netc.cli import _options, _training
from netc.cli._arguments import add_flag, fraction, positive
from netc.errors import Error, Location, warn

if TYPE_CHECKING:
    from netc.net import Net
    from netc.train import Engine
    from netc.train.darknet.scoring import Examination


def _seed(text: str) -> int:
    return int(text) % 2**62


def add_options(parser: ArgumentParser, *, training: bool, scoring: bool) -> None:
    group = parser.add_argument_group("Darknet")
    flag = partial(add_flag, group)
    flag("dialect", help="alexeyab, pjreddie or pjreddie-cpu (default: told from the files)")
    if training:
        flag("clear", action="store_true", help="start at update 0, whatever the weights have seen")
        flag("map", "topk", action="store_true", help="score the valid list as it trains, and keep the best")
        flag("mAP_epochs", type=positive, default=4, metavar="N", help="passes between scores (default: 4)")
        flag("seed", type=_seed, metavar="N", help="makes the initial weights and the batches repeatable")
    flag("iou_thresh", type=fraction, default=0.5, metavar="T", help="the IoU of a hit in mAP (default: 0.5)")
    flag("thresh", type=fraction, metavar="T", help="the score that a box must pass (default: 0.25)")
    if scoring:
        flag("points", type=int, default=0, metavar="N", help="recalls in AP: 11 for VOC 2007, 101 for COCO")
        flag(
            "top",
            "t",
            type=positive,
            metavar="K",
            help="a classifier's classes that count (default: DATA's top)",
        )
    group.add_argument("-i", dest="gpu", type=lambda text: [text] if int(text) >= 0 else None, help=SUPPRESS)
    group.add_argument("-nogpu", dest="device", action="store_const", const="cpu", help=SUPPRESS)
    for name in "dont_show", "show", "show_imgs":
        flag(name, action="store_true", help=SUPPRESS)  # netc opens no window,
    flag("mjpeg_port", help=SUPPRESS)  # and no port.


def configure(parser: ArgumentParser, modes: dict[str, str]) -> None:
    """The arguments of a command that, like Darknet's, starts with what to do."""
    parser.usage = "\n       ".join(
        f"{parser.prog} {mode} {files} [options]" for mode, files in modes.items()
    )
    parser.add_argument("mode", choices=modes)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print scores as one object")
    _training.add_options(parser)
    add_options(parser, training=True, scoring=True)


def is_cfg(path: str) -> bool:
    return _options.name_parts(path)[1] == ".cfg"


def files(args: Namespace, usage: str) -> list[Any]:
    """The files that a usage such as "DATA CFG [WEIGHTS]" names, with None for those that are left out."""
    given, names = list(args.files), usage.split()
    if getattr(args, "clear", False) and given[-1] == "1":  # Darknet lets "-clear 1" pass.
        given.pop()
    if not sum(not name.startswith("[") for name in names) <= len(given) <= len(names):
        raise Error(f"this takes the files {usage}, but {len(given)} were given")
    if is_cfg(given[0]):
        raise Error("this is a cfg, not a .data file", Location(given[0]), "The order is DATA CFG WEIGHTS.")
    if args.mjpeg_port or args.show_imgs:
        warn("netc shows no pictures, in a window or on a port", remedy="Training draws NAME_chart.png.")
    return given + [None] * (len(names) - len(given))


def train(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    from netc.train.darknet import DarknetSolver
    from netc.train.darknet.settings import pictures_in_a_run

    if getattr(args, "snapshot", None):
        raise Error("--snapshot is for a Caffe solver", remedy="To resume, give the backup as WEIGHTS.")
    options = {name: getattr(args, name) for name in ("dialect", "clear", "seed", "iou_thresh")}
    epochs = args.mAP_epochs if args.map else None
    make = partial(DarknetSolver, cfg, weights, data=data, test_epochs=epochs, **options)
    _training.train(args, make, pictures_in_a_run(cfg) >= _options.PICTURES_THAT_REPAY_COMPILING)


def load(args: Namespace, data: str, cfg: str, weights: str | None) -> tuple[Examination, Net]:
    """A trained net with its data set."""
    from netc.data.darknet import DataFile
    from netc.frontends import is_darknet, model_source
    from netc.train.darknet.scoring import Examination

    keys = DataFile(data)
    if not is_darknet(model_source(cfg)):
        raise Error("this is not a Darknet cfg", Location(cfg), "The order is DATA CFG WEIGHTS.")
    net = _options.read(cfg, weights, need_weights=True, dialect=args.dialect)
    shapes = [value.shape for value in net.lower(blank=True).graph.outputs.values()]
    return Examination(keys, net.model, shapes[-1][2] - 5 if len(shapes[-1]) == 3 else shapes[-1][1]), net


def expect(exam: Examination, net: Net, *, detector: bool) -> None:
    if exam.detects != detector:
        cause, command = ("is a", "detector") if exam.detects else ("is not a", "classifier")
        raise Error(f"this net {cause} detector", Location(net.model.file), f"Use netc {command}.")


def engine(args: Namespace, exam: Examination) -> Engine:
    return _training.engine(
        args, len(exam.data.listing(exam.valid)) >= _options.PICTURES_THAT_REPAY_COMPILING
    )


def picture_paths(given: str | None) -> Iterator[str]:
    """The picture on the command line or, as with Darknet, those on the lines of the standard input."""
    yield from [given] if given else filter(None, map(str.strip, sys.stdin))
