"""Training and scoring on Darknet's data sets, for `train` and `test` and for Darknet's own command lines."""

from __future__ import annotations

import io
import os
import stat
import sys
from argparse import SUPPRESS, Action, ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from netc.cli.common import devices, model_files, training
from netc.cli.common.arguments import add_flag, fraction, positive
from netc.errors import Error, Location

if TYPE_CHECKING:
    from netc.eval.evaluator import Evaluator
    from netc.net import Net
    from netc.train import Engine

# The flags that some jobs follow and others do not.
_OF_SOME_JOBS = (
    "clear map mAP_epochs seed overwrite sigint_effect sighup_effect snapshot stage level iterations json"
    " iou_thresh thresh points top letter_box hier out ext_output save_labels num_of_clusters width height"
)
_OF_TRAINING = "clear map seed overwrite sigint_effect sighup_effect"


class _Refused(Action):
    """A flag of Darknet's that asks for what netc never does. Its `const` says why not."""

    def __call__(self, parser: ArgumentParser, args: Namespace, _: object, flag: str | None = None) -> None:
        raise Error(f"cannot follow {flag}: {self.const}", remedy="Leave it out.")


def _seed(text: str) -> int:
    return int(text) % 2**62


def add_options(parser: ArgumentParser, *, trains: bool, scoring: bool) -> None:
    group = parser.add_argument_group("Darknet")
    flag = partial(add_flag, group)
    flag("dialect", help="alexeyab, pjreddie or pjreddie-cpu (default: told from the files)")
    if trains:
        flag("clear", action="store_true", help="start at update 0, whatever the weights have seen")
        flag("map", "topk", action="store_true", help="score the valid list as it trains, and keep the best")
        flag("mAP_epochs", type=positive, default=4, metavar="N", help="passes between scores (default: 4)")
        flag("seed", type=_seed, metavar="N", help="makes the initial weights and the batches repeatable")
    flag("iou_thresh", type=fraction, default=0.5, metavar="T", help="the IoU of a hit in mAP (default: 0.5)")
    if scoring:
        flag("thresh", type=fraction, metavar="T", help="the score that a box must pass (default: 0.25)")
        flag("letter_box", action="store_true", help="keep the pictures' proportions, whatever the cfg says")
        flag("hier", type=fraction, metavar="T", help="go down a tree of classes to this (default: 0.5)")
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
    flag("dont_show", action="store_true", help=SUPPRESS)
    for names, reason in {
        "show show_imgs fullscreen": "netc opens no window",
        "mjpeg_port json_port": "netc opens no port, and draws the chart of a run beside its backups",
        "chart": "netc draws the chart of a run beside its backups",
        "c": "netc opens no camera",  # Were it not listed, it would pass for -clear.
    }.items():
        flag(*names.split(), action=_Refused, nargs="?", const=reason, dest=SUPPRESS, help=SUPPRESS)
    parser.set_defaults(default_of=parser.get_default)


def refuse_other_flags(args: Namespace, job: str, followed: str) -> None:
    """Stop at a flag that the command takes for its other jobs, and that is not among the `followed`."""
    for name in _OF_SOME_JOBS.split():
        if name not in followed.split() and getattr(args, name, None) != args.default_of(name):
            raise Error(f"--{name} means nothing to {job}", remedy="Leave it out.")


def configure(parser: ArgumentParser, modes: dict[str, str]) -> None:
    """The arguments of a command that, like Darknet's, starts with what to do."""
    parser.usage = "\n       ".join(
        f"{parser.prog} {mode} {files} [options]" for mode, files in modes.items()
    )
    parser.add_argument("mode", choices=modes)
    parser.add_argument("files", nargs="+", metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print scores as one object")
    training.add_options(parser)
    add_options(parser, trains=True, scoring=True)


def is_cfg(path: str) -> bool:
    return model_files.name_parts(path)[1] == ".cfg"


def files(args: Namespace, usage: str) -> list[Any]:
    """The files that a usage such as "DATA CFG [WEIGHTS]" names, with None for those that are left out."""
    given, names = list(args.files), usage.split()
    if getattr(args, "clear", False) and given[-1] == "1":  # Darknet lets "-clear 1" pass.
        given.pop()
    if not sum(not name.startswith("[") for name in names) <= len(given) <= len(names):
        raise Error(f"this takes the files {usage}, but {len(given)} were given")
    if is_cfg(given[0]):
        raise Error("this is a cfg, not a .data file", Location(given[0]), "The order is DATA CFG WEIGHTS.")
    if given[2:] and getattr(args, "weights", None):
        raise Error(f'there are two files of weights, "{given[2]}" and "{args.weights}"', remedy="Give one.")
    return given + [None] * (len(names) - len(given))


def train(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    from netc.train.darknet import DarknetSolver

    if getattr(args, "snapshot", None):
        raise Error("--snapshot is for a Caffe solver", remedy="To resume, give the backup as WEIGHTS.")
    if getattr(args, "letter_box", False):
        remedy = "Write letter_box=1 in [net], which both the updates and the scores follow."
        raise Error("training takes --letter_box from the cfg", remedy=remedy)
    if not args.map:
        refuse_other_flags(args, "training without --map", _OF_TRAINING)
    keywords = {name: getattr(args, name) for name in ("dialect", "clear", "seed", "iou_thresh")}
    epochs = args.mAP_epochs if args.map else None

    def make(engine: Engine) -> DarknetSolver:
        solver = DarknetSolver(cfg, weights, engine, data=data, test_epochs=epochs, **keywords)
        kind, more = ("detector", "iou_thresh") if solver.settings.head else ("classifier", "")
        refuse_other_flags(args, f"training a {kind}", f"{_OF_TRAINING} mAP_epochs {more}")
        return solver

    training.train(args, make)


def load(args: Namespace, data: str, cfg: str, weights: str | None) -> tuple[Evaluator, Net]:
    """A trained net with its data set."""
    from netc.data.darknet import DataFile
    from netc.eval.evaluator import Evaluator
    from netc.frontends import is_darknet, model_source

    keys = DataFile(data)
    if not is_darknet(model_source(cfg)):
        raise Error("this is not a Darknet cfg", Location(cfg), "The order is DATA CFG WEIGHTS.")
    net = model_files.read(cfg, weights, need_weights=True, dialect=args.dialect)
    if args.letter_box:
        steps = replace(net.model.preprocessing, fit="letterbox")
        net = replace(net, model=replace(net.model, preprocessing=steps))
    *_, shape = (value.shape for value in net.lower(blank=True).graph.outputs.values())
    if len(shape) > 3 and shape[2] * shape[3] > 1:
        cause = f"this net gives maps of {list(shape[1:])}, which are neither boxes nor the scores of classes"
        raise Error(cause, Location(cfg), "Use netc run.")
    evaluator = Evaluator(keys, net.model, net.head.classes or shape[1])
    if args.hier is not None and not evaluator.has_tree:
        raise Error("--hier means nothing to a net without a tree of classes", Location(cfg), "Leave it out.")
    return evaluator, net


def expect(evaluator: Evaluator, net: Net, *, detector: bool) -> None:
    if evaluator.detects != detector:
        cause, command = ("is a", "detector") if evaluator.detects else ("is not a", "classifier")
        raise Error(f"this net {cause} detector", Location(net.model.file), f"Use netc {command}.")


def predictor_keywords(args: Namespace, pictures: int | None, *flags: str) -> dict[str, Any]:
    """The keywords of a Predictor for so many pictures: where it runs, and those of `flags` that are set."""
    return {"target": devices.target(args, pictures)} | {
        name: getattr(args, name) for name in flags if getattr(args, name) is not None
    }


def picture_paths(given: str | None) -> Iterator[str]:
    """The picture on the command line or, as with Darknet, those on the lines of the standard input."""
    from netc.ir import Source

    if given:
        return iter([given])
    lines: Iterable[str] = sys.stdin  # Whoever writes to a pipe may wait for each answer.
    if isinstance(sys.stdin, io.TextIOWrapper) and stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
        lines = (line for line, _ in Source("<stdin>", sys.stdin.buffer.read()).lines())
    return (line.strip().replace("\\", "/") for line in lines if line.strip())
