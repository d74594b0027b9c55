"""All of a detector's scores on a data set, from one pass over its pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from netc.eval.coco_map import coco_scores
from netc.eval.detection_map import Matches, Scene


@dataclass(frozen=True)
class Assessment:
    """Counts are of the detections above `thresh`, and AP is over so many `points` of recall, or all."""

    scenes: Sequence[Scene]
    names: Sequence[str]
    iou_thresh: float
    thresh: float
    points: int

    @cached_property
    def matches(self) -> Matches:
        return Matches.of(self.scenes, len(self.names), self.iou_thresh)

    @cached_property
    def darknets(self) -> dict[str, Any]:
        """What `darknet detector map` reports."""
        matches = self.matches
        precisions, (true, false, overlap) = (
            matches.average_precisions(self.points),
            matches.counts(self.thresh),
        )
        by_class = zip(
            self.names, *(x.tolist() for x in (precisions, true, false, matches.truths)), strict=True
        )
        return {
            "map": float(precisions.mean()),
            "iou_thresh": self.iou_thresh,
            "points": self.points,
            "detections": len(matches.scores),
            "thresh": self.thresh,
            **_rates(int(true.sum()), int(false.sum()), int(matches.truths.sum())),
            "average_iou": overlap,
            "classes": [{"name": name, "ap": ap, **_rates(*counts)} for name, ap, *counts in by_class],
        }

    @cached_property
    def scores(self) -> dict[str, Any]:
        """Darknet's, COCO's, and the threshold with the best F1."""
        coco, best = coco_scores(self.scenes, len(self.names)), self.matches.best_threshold()
        true, false, _ = self.matches.counts(best)
        classes = zip(self.darknets["classes"], coco.classes, strict=True)
        return {
            **self.darknets,
            **coco.figures,
            "pictures": len(self.scenes),
            "best": {"thresh": best, **_rates(int(true.sum()), int(false.sum()), self.darknets["truths"])},
            "classes": [each | {"ap50_95": ap} for each, ap in classes],
        }


def _rates(tp: int, fp: int, truths: int) -> dict[str, float]:
    return {
        "truths": truths,
        "tp": tp,
        "fp": fp,
        "fn": truths - tp,
        "precision": tp / max(tp + fp, 1),
        "recall": tp / max(truths, 1),
        "f1": 2 * tp / max(tp + fp + truths, 1),
    }
