"""A net's scores on a Darknet data set, as Darknet prints them or as JSON."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from netc.cli.common import darknet
from netc.cli.common.terminal import printable
from netc.errors import Error

if TYPE_CHECKING:
    from netc.eval.detection_map import Matches
    from netc.eval.evaluator import Evaluator
    from netc.net import Net

_OF_MAP = "json iou_thresh thresh points letter_box hier"


def report(args: Namespace, evaluator: Evaluator, net: Net) -> None:
    """Print a detector's mAP, or a classifier's accuracy."""
    if args.points == 1 or not 0 <= args.points <= 10_000:
        raise Error(
            f"cannot average over {args.points} recalls", remedy="Give --points 11 or 101, or 0 for all."
        )
    kind, flags = ("detector", _OF_MAP) if evaluator.detects else ("classifier", "json top")
    darknet.refuse_other_flags(args, f"scoring a {kind}", flags)
    evaluator.check()
    keywords = darknet.predictor_keywords(args, len(evaluator.listing), "hier")
    scores: dict[str, Any]
    if evaluator.detects:
        scores = _detection_scores(
            args, evaluator.names, evaluator.detection(net, args.iou_thresh, **keywords)
        )
        text = "\n".join(_detection_lines(scores))
    else:
        scores = evaluator.classification(net, args.top, **keywords)
        text = ", ".join(f"top {name.removeprefix('top')}: {share:f}" for name, share in scores.items())
    if skipped := evaluator.listing.damage.count:
        scores["skipped"] = skipped
    print(json.dumps(scores) if args.json else printable(text))


def _detection_scores(args: Namespace, names: Sequence[str], matches: Matches) -> dict[str, Any]:
    thresh = 0.25 if args.thresh is None else args.thresh
    precisions, (true, false, overlap) = matches.average_precisions(args.points), matches.counts(thresh)
    tp, fp, truths = int(true.sum()), int(false.sum()), int(matches.truths.sum())
    by_class = zip(names, precisions.tolist(), true.tolist(), false.tolist(), strict=False)
    return {
        "map": float(precisions.mean()),
        "iou_thresh": args.iou_thresh,
        "points": args.points,
        "detections": len(matches.scores),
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
