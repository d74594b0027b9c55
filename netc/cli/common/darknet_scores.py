"""A net's scores on a Darknet data set, as Darknet prints them or as JSON."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from netc.cli.common import darknet
from netc.cli.common.terminal import printable
from netc.errors import Error

if TYPE_CHECKING:
    from netc.eval.assessment import Assessment
    from netc.eval.evaluator import Evaluator
    from netc.net import Net

_OF_MAP = "json iou_thresh thresh points letter_box hier"


def report(args: Namespace, evaluator: Evaluator, net: Net) -> None:
    """Print a detector's mAP, or a classifier's accuracy."""
    if evaluator.detects:
        assessment = assess(args, evaluator, net)
        scores = assessment.scores if args.json else assessment.darknets
        show(args, evaluator, scores, darknets_lines(scores))
    else:
        darknet.refuse_other_flags(args, "scoring a classifier", "json top")
        evaluator.check()
        keywords = darknet.predictor_keywords(args, len(evaluator.listing))
        scores = evaluator.classification(net, args.top, **keywords)
        shares = (f"top {name.removeprefix('top')}: {share:f}" for name, share in scores.items())
        show(args, evaluator, scores, [", ".join(shares)])


def assess(args: Namespace, evaluator: Evaluator, net: Net) -> Assessment:
    from netc.eval.assessment import Assessment

    if args.points == 1 or not 0 <= args.points <= 10_000:
        raise Error(
            f"cannot average over {args.points} recalls", remedy="Give --points 11 or 101, or 0 for all."
        )
    darknet.refuse_other_flags(args, "scoring a detector", _OF_MAP)
    evaluator.check()
    scenes = evaluator.scenes(net, **darknet.predictor_keywords(args, len(evaluator.listing), "hier"))
    thresh = 0.25 if args.thresh is None else args.thresh
    return Assessment(
        list(scenes), evaluator.names[: evaluator.classes], args.iou_thresh, thresh, args.points
    )


def show(args: Namespace, evaluator: Evaluator, scores: dict[str, Any], lines: Iterable[str]) -> None:
    skipped = {"skipped": count} if (count := evaluator.listing.damage.count) else {}
    print(json.dumps(scores | skipped) if args.json else printable("\n".join(lines)))


def table_lines(scores: dict[str, Any]) -> Iterator[str]:
    """A row for each class and one for all, and then what tells which threshold and which size to take."""

    def figure(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    total: dict[str, Any] = scores | {"name": "all", "ap": scores["map"], "ap50_95": scores["map50_95"]}
    heads = "objects", f"AP@{scores['iou_thresh']:g}", "AP@.5:.95", "precision", "recall", "missed", "false"
    yield "".join(f"{head:>11}" for head in heads)
    for row in *scores["classes"], total:
        rates = (figure(row[key]) for key in ("ap", "ap50_95", "precision", "recall"))
        yield (
            "".join(f"{cell:>11}" for cell in (row["truths"], *rates, row["fn"], row["fp"]))
            + f"  {row['name']}"
        )
    sizes = (f"{size} {figure(scores[f'map_{size}'])}" for size in ("small", "medium", "large"))
    yield f"\nmAP@.5:.95 by the size of objects: {', '.join(sizes)}"
    yield "The counts are for --thresh {thresh:g}, where F1 is {f1:.3f}.".format_map(scores)
    yield "F1 is best, {f1:.3f}, with --thresh {thresh:g}.".format_map(scores["best"])


def darknets_lines(scores: dict[str, Any]) -> Iterator[str]:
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
