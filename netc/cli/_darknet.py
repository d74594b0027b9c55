"""Training and scoring on Darknet's data sets, for `train` and `test` and for Darknet's own command lines."""

from __future__ import annotations

import json
import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from netc.cli import _options, _training, printable
from netc.cli._training import add_flag
from netc.errors import Error, Location, warn

if TYPE_CHECKING:
    from netc.net import Net
    from netc.train import Engine
    from netc.train.darknet.precision import Judged
    from netc.train.darknet.scoring import Examination

_PICTURES_THAT_REPAY_COMPILING = 2000


def positive(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError(f"{text} is not 1 or more")
    return int(text)


def _seed(text: str) -> int:
    return int(text) % 2**62


def _fraction(text: str) -> float:
    from netc.cli._pictures import fraction

    return fraction(text)


def add_options(parser: ArgumentParser, *, training: bool, scoring: bool) -> None:
    group = parser.add_argument_group("Darknet")
    flag = partial(add_flag, group)
    flag("dialect", help="alexeyab, pjreddie or pjreddie-cpu (default: told from the files)")
    if training:
        flag("clear", action="store_true", help="start at update 0, whatever the weights have seen")
        flag("map", "topk", action="store_true", help="score the valid list as it trains, and keep the best")
        flag("mAP_epochs", type=positive, default=4, metavar="N", help="passes between scores (default: 4)")
        flag("seed", type=_seed, metavar="N", help="makes the initial weights and the batches repeatable")
    flag(
        "iou_thresh", type=_fraction, default=0.5, metavar="T", help="the IoU of a hit in mAP (default: 0.5)"
    )
    flag("thresh", type=_fraction, metavar="T", help="the score that a box must pass (default: 0.25)")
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
    return path.lower().removesuffix(".txt").endswith(".cfg")


def files(args: Namespace, usage: str) -> list[Any]:
    """The files that a usage such as "DATA CFG [WEIGHTS]" names, with None for those that are left out."""
    given, names = list(args.files), usage.split()
    if getattr(args, "clear", False) and given[-1] == "1":  # Darknet lets "-clear 1" pass.
        given.pop()
    if not sum(not name.startswith("[") for name in names) <= len(given) <= len(names):
        raise Error(f"this takes the files {usage}, but {len(given)} were given")
    if args.mjpeg_port or args.show_imgs:
        warn("netc shows no pictures, in a window or on a port", remedy="Training draws NAME_chart.png.")
    return given + [None] * (len(names) - len(given))


def train(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    from netc.train.darknet import DarknetSolver

    if getattr(args, "snapshot", None):
        raise Error("--snapshot is for a Caffe solver", remedy="To resume, give the backup as WEIGHTS.")
    options = {name: getattr(args, name) for name in ("dialect", "clear", "seed", "iou_thresh")}
    epochs = args.mAP_epochs if args.map else None
    _training.train(args, partial(DarknetSolver, cfg, weights, data=data, test_epochs=epochs, **options))


def load(args: Namespace, data: str, cfg: str, weights: str | None) -> tuple[Examination, Net]:
    """A trained net with its data set."""
    from netc.data.darknet import DataFile
    from netc.frontends import is_darknet, model_source
    from netc.train.darknet.scoring import Examination

    keys = DataFile(data)
    if not is_darknet(model_source(cfg)):
        raise Error("this is not a Darknet cfg", Location(cfg), "The order is DATA CFG WEIGHTS.")
    whole_net: dict[str, Any] = {"shape": [], "blob": None, "phase": "test", "stage": [], "level": 0}
    net = _options.load(
        Namespace(model=cfg, weights=weights, dialect=args.dialect, **whole_net), need_weights=True
    )
    shapes = [value.shape for value in net.lower(blank=True).graph.outputs.values()]
    return Examination(keys, net.model, shapes[-1][2] - 5 if len(shapes[-1]) == 3 else shapes[-1][1]), net


def expect(exam: Examination, net: Net, *, detector: bool) -> None:
    if exam.detects != detector:
        cause, command = ("is a", "detector") if exam.detects else ("is not a", "classifier")
        raise Error(f"this net {cause} detector", Location(net.model.file), f"Use netc {command}.")


def engine(args: Namespace, exam: Examination) -> Engine:
    return _training.engine(args, len(exam.data.listing(exam.valid)) >= _PICTURES_THAT_REPAY_COMPILING)


def test(args: Namespace, exam: Examination, net: Net) -> None:
    """Print a detector's mAP, or a classifier's accuracy."""
    if args.points == 1 or not 0 <= args.points <= 10_000:
        raise Error(
            f"cannot average over {args.points} recalls", remedy="Give --points 11 or 101, or 0 for all."
        )
    exam.check()
    scores: dict[str, Any]
    if exam.detects:
        scores = _detection_scores(args, exam.names, exam.detection(net, engine(args, exam), args.iou_thresh))
        text = "\n".join(_detection_lines(scores))
    else:
        scores = exam.classification(net, engine(args, exam), args.top)
        text = ", ".join(f"top {name.removeprefix('top')}: {share:f}" for name, share in scores.items())
    print(json.dumps(scores) if args.json else printable(text))


def _detection_scores(args: Namespace, names: Sequence[str], judged: Judged) -> dict[str, Any]:
    thresh = 0.25 if args.thresh is None else args.thresh
    precisions, (true, false, overlap) = judged.average_precisions(args.points), judged.counts(thresh)
    tp, fp, truths = int(true.sum()), int(false.sum()), int(judged.truths.sum())
    by_class = zip(names, precisions.tolist(), true.tolist(), false.tolist(), strict=False)
    return {
        "map": float(precisions.mean()),
        "iou_thresh": args.iou_thresh,
        "points": args.points,
        "detections": len(judged.scores),
        "truths": truths,
        "thresh": thresh,
        "tp": tp,
        "fp": fp,
        "fn": truths - tp,
        "precision": tp / max(tp + fp, 1),
        "recall": tp / max(truths, 1),
        "f1": 2 * tp / max(tp + fp + truths, 1),
        "average_iou": overlap,
        "classes": [dict(zip(("name", "ap", "tp", "fp"), row, strict=True)) for row in by_class],
    }


def _detection_lines(scores: dict[str, Any]) -> Iterator[str]:
    """In Darknet's words, since scripts look for them."""
    yield " detections_count = {detections}, unique_truth_count = {truths}".format_map(scores)
    for number, each in enumerate(scores["classes"]):
        yield "class_id = {}, name = {name}, ap = {ap:.2%}   \t (TP = {tp}, FP = {fp})".format(number, **each)
    for line in (
        "\n for conf_thresh = {thresh:.2f}, precision = {precision:.2f}, recall = {recall:.2f},"
        " F1-score = {f1:.2f}",
        " for conf_thresh = {thresh:.2f}, TP = {tp}, FP = {fp}, FN = {fn}, average IoU = {average_iou:.2%}",
        "\n IoU threshold = {iou_thresh:.0%}, used "
        + ("{points} Recall-points" if scores["points"] else "Area-Under-Curve for each unique Recall"),
        " mean average precision (mAP@{iou_thresh:.2f}) = {map:f}, or {map:.2%}",
    ):
        yield line.format_map(scores).replace("%", " %")


def picture_paths(given: str | None) -> Iterator[str]:
    """The picture on the command line or, as with Darknet, those on the lines of the standard input."""
    yield from [given] if given else filter(None, map(str.strip, sys.stdin))


def check(args: Namespace) -> None:
    """Read every picture and label of a data set, and print what each class has."""
    from netc.data.darknet import DataFile
    from netc.data.darknet.survey import survey

    lists = survey(DataFile(args.data))
    for each in lists:
        boxes = f", {each.counts.sum():,} boxes, {each.empty:,} pictures without one" if each.boxes else ""
        print(printable(f"{each.key}: {len(each.listing):,} pictures{boxes}"))
    print(f"\n{'class':>6}", *(f"{each.key:>9}" for each in lists))
    for number, name in enumerate(lists[0].names):
        print(f"{number:6}", *(f"{each.counts[number]:9,}" for each in lists), printable(f" {name}"))
