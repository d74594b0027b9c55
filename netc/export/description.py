"""What a file says of itself: where it came from, what it takes and how to read what it gives.

Nothing here depends on the time or the folder, so the same net gives the same bytes.
"""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from google.protobuf.json_format import MessageToDict

from netc.export.preprocessing import order_taken

if TYPE_CHECKING:
    import onnx

    from netc.export.options import Options
    from netc.layers import Lowered
    from netc.net import Net

_DECODED = "cx, cy, w, h as fractions of the input, objectness, then each class's score"
_SUPPRESSED = "item, class, score, then x1, y1, x2, y2 as fractions of the input"
_ROWS = {
    "deepstream": "a row for each box: x1, y1, x2, y2 in pixels of the input, score, class",
    "frigate": "a column for each box: cx, cy, w, h in pixels of the input, then each class's score",
}


def describe(model: onnx.ModelProto, net: Net, lowered: Lowered, options: Options, step: int) -> None:
    """Fill in the model's metadata, whose values are words or JSON."""
    steps = asdict(options.preprocessing(net.model))
    if options.preprocess:
        steps |= {"order": order_taken(options), "scale": 1.0, "mean": (), "mean_file": ""}
    steps["mean_file"] = PurePath(steps["mean_file"]).name
    facts: dict[str, Any] = {
        "sources": net.sources,
        "weights": "trained" if lowered.trained else "untrained",
        "dialect": net.model.dialect,
        "target": options.target,
        "preprocessing": steps | {"layout": "NHWC" if options.preprocess else "NCHW"},
        "labels": [*options.labels],
        "size_step": step > 1 and step,
        "boxes": _boxes(lowered.head.kind, options),
        "decoding": options.target == "npu"
        and [MessageToDict(x, preserving_proto_field_name=True) for x in net.head.decoding],
    }
    model.graph.name = net.proto.name or "net"
    for key, fact in facts.items():
        if fact:
            model.metadata_props.add(key=key, value=fact if isinstance(fact, str) else json.dumps(fact))


def _boxes(kind: str | None, options: Options) -> str:
    if kind == "ssd" or options.nms:
        return f"a row for each box: {_SUPPRESSED}"
    return _ROWS.get(options.target, f"a row for each box: {_DECODED}") if kind else ""
