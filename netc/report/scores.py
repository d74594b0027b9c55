"""A detector's scores as one HTML page, which needs no other file, no network and no script."""

import base64
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from netc.data.darknet.cache import read_reduced
from netc.data.darknet.sheets import scaled
from netc.detect import Detections
from netc.errors import require
from netc.eval.assessment import Assessment
from netc.eval.mistakes import BACKGROUND, Verdict, confusion
from netc.graph import Array

MOST_CURVES, MOST_CONFUSED, MOST_PICTURES = 10, 30, 12

_SIDE, _MOST_FALSE = 640, 100
_STEPS = np.linspace(0, 1, 201)


def page(assessment: Assessment, title: str) -> str:
    jinja = require("jinja2")
    environment = jinja.Environment(autoescape=True, undefined=jinja.StrictUndefined, trim_blocks=True)
    template = environment.from_string(files(__package__).joinpath("scores.html").read_text("utf-8"))
    verdicts = [Verdict.of(scene, assessment.thresh, assessment.iou_thresh) for scene in assessment.scenes]
    worst = sorted((x for x in verdicts if x.mistakes), key=lambda verdict: -verdict.mistakes)
    return str(
        template.render(
            title=title,
            scores=assessment.scores,
            by_recall=_by_recall(assessment),
            by_threshold=_by_threshold(assessment),
            confusion=_confusion(confusion(verdicts), assessment.names),
            pictures=[_picture(verdict, assessment.names) for verdict in worst[:MOST_PICTURES]],
            flawless=len(verdicts) - len(worst),
        )
    )


def _line(values: Array) -> str:
    """SVG's points for values at the _STEPS, in a square of 100 whose y points down."""
    return " ".join(f"{100 * x:.1f},{100 * (1 - y):.1f}" for x, y in zip(_STEPS, values, strict=True))


def _by_recall(assessment: Assessment) -> list[tuple[str, str]]:
    """The precision of the classes with the lowest AP, with their names."""
    matches = assessment.matches
    curves, order = matches.precisions_at(_STEPS), np.argsort(matches.average_precisions(), kind="stable")
    shown = sorted(order[matches.truths[order] > 0][:MOST_CURVES])
    return [(assessment.names[label], _line(curves[label])) for label in shown]


def _by_threshold(assessment: Assessment) -> list[tuple[str, str]]:
    precision, recall, f1 = assessment.matches.rates_at(_STEPS)
    return [("F1", _line(f1)), ("precision", _line(precision)), ("recall", _line(recall))]


def _confusion(counts: Counter[tuple[int, int]], names: Sequence[str]) -> dict[str, Any]:
    """Rows of counts, each with its share of the row, for the classes with the most mistakes."""
    mistakes = Counter[int]()
    for (true, found), count in counts.items():
        mistakes.update(dict.fromkeys({true, found} - {BACKGROUND}, count * (true != found)))
    shown = [*sorted(label for label, _ in mistakes.most_common(MOST_CONFUSED)), BACKGROUND]
    table = np.array([[counts[true, found] for found in shown] for true in shown])
    shares = table / table.sum(axis=1, keepdims=True).clip(1)
    rows = [list(zip(*pair, strict=True)) for pair in zip(table.tolist(), shares.tolist(), strict=True)]
    return {"names": [names[label] for label in shown[:-1]], "rows": rows}


def _picture(verdict: Verdict, names: Sequence[str]) -> dict[str, Any]:
    cv2, scene, found = require("cv2"), verdict.scene, verdict.found
    pixels = scaled(read_reduced(scene.path, (_SIDE, _SIDE))[0], _SIDE)
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    sides = pixels.shape[1::-1]

    def marks(kind: str, boxes: Array, captions: list[str]) -> Iterator[dict[str, Any]]:
        corners = (np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])).clip(0, 1)
        for edges, caption in zip((corners * np.tile(sides, 2)).round().tolist(), captions, strict=True):
            yield {"kind": kind, "edges": edges, "caption": caption}

    def of_found(kind: str, found: Detections) -> Iterator[dict[str, Any]]:
        captions = [
            f"{names[label]} {score:.2f}" for label, score in zip(found.classes, found.scores, strict=True)
        ]
        return marks(kind, found.boxes, captions)

    missed = scene.truths[verdict.missed]
    return {
        "path": scene.path,
        "sides": sides,
        "jpeg": base64.b64encode(jpeg).decode(),
        "missed": len(missed),
        "false": int((~verdict.hits).sum()),
        "marks": [
            *of_found("hit", found[verdict.hits]),
            *of_found("false", found[np.flatnonzero(~verdict.hits)[:_MOST_FALSE]]),
            *marks("missed", missed, [names[int(label)] for label in missed[:, 4]]),
        ],
    }
