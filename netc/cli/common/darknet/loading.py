"""The files on a Darknet command line, and the net and the data set that they hold."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from netc.cli.common import devices, model_files, options
from netc.errors import Error, Location

if TYPE_CHECKING:
    from netc.eval.evaluator import Evaluator
    from netc.net import Net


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
    return evaluator, options.calibrated(args, net)


def expect(evaluator: Evaluator, net: Net, *, detector: bool) -> None:
    if evaluator.detects != detector:
        cause, command = ("is a", "detector") if evaluator.detects else ("is not a", "classifier")
        raise Error(f"this net {cause} detector", Location(net.model.file), f"Use netc {command}.")


def predictor_keywords(args: Namespace, pictures: float | None, *flags: str) -> dict[str, Any]:
    """The keywords of a Predictor for so many pictures: where it runs, and those of `flags` that are set."""
    return {"target": replace(devices.target(args), runs=pictures)} | {
        name: getattr(args, name) for name in flags if getattr(args, name) is not None
    }
