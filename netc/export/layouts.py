"""The outputs of a net, arranged as each consumer reads them.

A Darknet detector gives [batch, boxes, (cx, cy, w, h, objectness, scores...)], in fractions of the input.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from netc.errors import Error, Location
from netc.export import opencv_layers
from netc.graph import Dim, Graph, Value, ops, originating

if TYPE_CHECKING:
    from netc.export.options import Options
    from netc.ir import Model
    from netc.layers import Layer, Lowered
    from netc.net import Net

# The layers that decode boxes, with how many of their bottoms are predictions.
DECODERS = {"Yolo": 1, "Region": 1, "Detection": 1, "DetectionOutput": 2}
_GATHERING = "Split", "Permute", "Flatten", "Reshape", "Concat", "Softmax"


def plain(net: Net, lowered: Lowered, options: Options) -> Graph:
    """The net's own outputs or, with NMS, the rows of an SSD in place of its decoded boxes."""
    suppresses = any(layer.proto.type == "DetectionOutput" for layer in lowered.layers)
    if options.thresh is None and (suppresses or not options.nms):
        return lowered.graph
    layer = _detections(net, lowered, "--nms" if options.nms else "--thresh")
    with originating("nms" if options.nms else "thresh"):
        rows = _suppressed(layer, options) if options.nms else thresholded(layer.tops[0], options.thresh)
    return replace(lowered.graph, outputs={**lowered.graph.outputs, layer.proto.top[0]: rows})


def opencv(net: Net, lowered: Lowered, options: Options) -> Graph:
    """As OpenCV 4's readers gave them: named after layers, and a detector's head by head."""
    if net.outputs or options.nms:
        return plain(net, lowered, options)
    return as_in_opencv(lowered, [x for x in opencv_layers.table(net) if x.is_output], options.thresh)


def as_in_opencv(
    lowered: Lowered, layers: Sequence[opencv_layers.OpenCVLayer], thresh: float | None
) -> Graph:
    outputs = {}
    for layer in layers:
        with originating(layer.source):
            outputs[layer.name] = thresholded(
                layer.output(lowered), thresh if layer.type == "Region" else None
            )
    return replace(lowered.graph, outputs=outputs)


def deepstream(net: Net, lowered: Lowered, options: Options) -> Graph:
    """[batch, boxes, (x1, y1, x2, y2, score, class)] in pixels, from an input called "input"."""
    rows = _detections(net, lowered, "a file for DeepStream").tops[0]
    (picture,) = lowered.graph.inputs.values()
    with originating("output"):
        scores = _scores(thresholded(rows, options.thresh))
        best = ops.reduce_max(scores, axes=(2,)), ops.top_k(scores, axis=2, k=1)
        output = ops.concat(_corners(rows) * _pixels(picture), *best, axis=2)
    return Graph({"input": picture}, {"output": output})


def frigate(net: Net, lowered: Lowered, options: Options) -> Graph:
    """[1, (cx, cy, w, h, scores...), boxes] in pixels."""
    rows = _detections(net, lowered, "a file for Frigate").tops[0]
    (picture,) = lowered.graph.inputs.values()
    if picture.shape[0] != 1:
        raise Error(
            f"Frigate gives one picture at a time, not {picture.shape[0]}", remedy="Make the batch 1."
        )
    with originating("output"):
        parts = _columns(rows, 0, 4) * _pixels(picture), _scores(thresholded(rows, options.thresh))
        output = ops.concat(*parts, axis=2).transpose(0, 2, 1)
        # Frigate takes the longer axis for the boxes, so add empty ones until it is.
        lacking = max(output.shape[1] + 1 - output.shape[2], 0)
        output = ops.extended(output, 2, 0, lacking)
    return replace(lowered.graph, outputs={"output": output})


def raw_heads(model: Model) -> list[str]:
    """The maps that a detector's last convolutions give. A net that is no detector has none."""
    layers = model.proto.layer
    makers = {top: layer for layer in layers for top in layer.top if top not in layer.bottom}
    heads = []
    for layer in layers:
        passed = _GATHERING if layer.type == "DetectionOutput" else ("Split",)
        pending = layer.bottom[: DECODERS.get(layer.type, 0)][::-1]
        while pending:
            maker = makers[blob := pending.pop()]
            if maker.type in passed:
                pending += maker.bottom[::-1]
            else:
                heads.append(blob)
    return [*dict.fromkeys(heads)]


def thresholded(rows: Value, thresh: float | None) -> Value:
    """Decoded boxes, with 0 for each class's score that does not pass `thresh`."""
    if thresh is None:
        return rows
    scores = _scores(rows)
    return ops.concat(_columns(rows, 0, 5), ops.where(scores > thresh, scores, 0), axis=rows.rank - 1)


def _detections(net: Net, lowered: Lowered, purpose: str) -> Layer:
    for layer in lowered.layers:
        if layer.proto.type == "Detections":
            return layer
    raise Error(
        f"{purpose} needs the decoded boxes of a Darknet detector, and this net gives none",
        Location(net.model.file),
        "Leave out --blob." if net.outputs else "",
    )


def _suppressed(layer: Layer, options: Options) -> Value:
    """[1, 1, kept, (item, class, score, x1, y1, x2, y2)], by item, class and falling score."""
    if (kind := layer.proto.detections_param.nms_kind) != "default":
        cause = f"asks for {kind}, but ONNX suppresses by plain IoU, which may drop a few more boxes"
        layer.warn(cause, "detections_param.nms_kind", "For Darknet's very boxes, leave out --nms.")
    rows = layer.tops[0]
    batch, boxes, entries = rows.shape
    above = 0.25 if options.thresh is None else options.thresh
    corners, by_class = _corners(rows), _scores(rows).transpose(0, 2, 1)
    kept = ops.suppress(
        corners, by_class, overlap=options.overlap, above=above, most=boxes, count=Dim(2, "kept")
    )
    count = kept.shape[0]
    item, label, box = (_columns(kept, column, 1) for column in range(3))
    chosen = (item * boxes + box).reshape(count)
    scores = ops.take(rows.reshape(batch * boxes, entries), chosen, axis=0)
    corners = ops.take(corners.reshape(batch * boxes, 4), chosen, axis=0)
    score = ops.take_along(scores, label + 5, axis=1)
    return ops.concat(item, label, score, corners, axis=1).reshape(1, 1, count, 7)


def _columns(rows: Value, start: int, length: int) -> Value:
    return ops.slice(rows, axis=rows.rank - 1, start=start, length=length)


def _scores(rows: Value) -> Value:
    return _columns(rows, 5, rows.shape[-1] - 5)


def _corners(rows: Value) -> Value:
    centres, halves = _columns(rows, 0, 2), _columns(rows, 2, 2) * 0.5
    return ops.concat(centres - halves, centres + halves, axis=2)


def _pixels(picture: Value) -> list[int]:
    return [picture.shape[3], picture.shape[2]] * 2
