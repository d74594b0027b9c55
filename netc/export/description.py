"""What a file says of itself: where it came from, what it takes and how to read what it gives.

Nothing here depends on the time or the folder, so the same net gives the same bytes.
"""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from google.protobuf.json_format import MessageToDict

from netc.export import layouts
from netc.export.preprocessing import order_taken

if TYPE_CHECKING:
    import onnx

    from netc.export.options import Options
    from netc.heads import Head
    from netc.layers import Lowered
    from netc.net import Net

_DECODED = "cx, cy, w, h as fractions of the input, objectness, then each class's score"
_SUPPRESSED = "item, class, score, then x1, y1, x2, y2 as fractions of the input"
_ROWS = {
    "deepstream": "a row for each box: x1, y1, x2, y2 in pixels of the input, score, class",
    "frigate": "a column for each box: cx, cy, w, h in pixels of the input, then each class's score",
}


def describe(model: onnx.ModelProto, net: Net, lowered: Lowered, options: Options, step: int) -> None:
    """Name the model, and fill in its metadata."""
    model.graph.name = net.proto.name or "net"
    for key, value in metadata(net, lowered, options, step).items():
        model.metadata_props.add(key=key, value=value)


def metadata(net: Net, lowered: Lowered, options: Options, step: int = 1) -> dict[str, str]:
    """Its values are words or JSON."""
    steps = asdict(options.preprocessing(net.model))
    if options.preprocess:
        steps |= {"order": order_taken(options), "scale": 1.0, "mean": (), "mean_file": ""}
    steps["mean_file"] = PurePath(steps["mean_file"]).name
    facts: dict[str, Any] = {
        "sources": net.sources,
        "weights": "trained" if lowered.trained else "untrained",
        "dialect": net.model.port or net.model.dialect,
        "target": options.target,
        "preprocessing": steps | {"layout": "NHWC" if options.preprocess else "NCHW"},
        "postprocessing": _postprocessing(lowered, options),
        "default_shape": net.dynamic_sizes and net.declared_inputs.get(next(iter(lowered.graph.inputs), "")),
        "labels": [*options.labels],
        "size_step": step > 1 and step,
        "boxes": _boxes(lowered.head, options),
        "decoding": options.target == "npu"
        and [MessageToDict(x, preserving_proto_field_name=True) for x in net.head.decoding],
    }
    return {key: fact if isinstance(fact, str) else json.dumps(fact) for key, fact in facts.items() if fact}


def _postprocessing(lowered: Lowered, options: Options) -> dict[str, Any]:
    """For `netc detect` and `netc classify`, which do not read the boxes of a consumer's own layout."""
    steps = lowered.head.postprocessing
    if options.nms:
        return asdict(replace(steps, kind="ssd"))
    return {} if steps.kind and options.consumer.layout is not layouts.plain else asdict(steps)


def _boxes(head: Head, options: Options) -> str:
    if (kind := head.kind) == "ssd" or options.nms:
        return f"a row for each box: {_SUPPRESSED}" + ", but with y before x" * head.y_first
    return _ROWS.get(options.target, f"a row for each box: {_DECODED}") if kind else ""
