"""A net's layers as OpenCV 4's readers listed them, which is how old code asks for outputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from netc.frontends import darknet
from netc.graph import Value, ops, originating
from netc.graph.trace import nominal
from netc.heads import DARKNET_DECODERS
from netc.passes import dataflow
from netc.proto.schema import LayerParameter

if TYPE_CHECKING:
    from netc.layers import Lowered
    from netc.net import Net

# For the kinds of section that OpenCV called otherwise: the stem of the name, and the type.
_SECTIONS = {
    "convolutional": ("conv", "Convolution"),
    "connected": ("fullyConnected", "InnerProduct"),
    "maxpool": ("pool", "Pooling"),
    "avgpool": ("avgpool", "Pooling"),
    "softmax": ("softmax", "Softmax"),
    "route": ("concat", "Concat"),
    "dropout": ("identity", "Identity"),
}


@dataclass(frozen=True)
class OpenCVLayer:
    """`source` is the layer of the IR that computes it, as its top called `blob`, whose number is `port`."""

    name: str
    type: str
    source: str
    blob: str
    is_output: bool
    flattened_by: str | None = None  # Darknet's softmax gives a vector, where OpenCV's kept the map's shape.
    port: int = 0

    def output(self, lowered: Lowered) -> Value:
        """What `forward` gave for this layer: its own top, before any later layer works on it in place."""
        layer = next(x for x in lowered.named[self.source] if self.blob in x.proto.top)
        value = layer.tops[[*layer.proto.top].index(self.blob)]
        with originating(layer.name):
            if self.type == "Region":
                return _cell_by_cell(value, layer.bottoms[0])
            if self.type == "DetectionOutput":
                return _filled_up(
                    value, layer.bottoms[0].shape[0], layer.proto.detection_output_param.keep_top_k
                )
            if self.flattened_by in lowered.named:
                return value.reshape(*lowered.named[self.flattened_by][0].bottoms[0].shape)
            return value


def _cell_by_cell(boxes: Value, x: Value) -> Value:
    """Darknet's go anchor by anchor. A single picture has no batch axis."""
    batch, count, entries = boxes.shape
    if x.rank == 4:
        cells = x.shape[2] * x.shape[3]
        boxes = boxes.reshape(batch, int(nominal(count)) // int(nominal(cells)), cells, entries).transpose(
            0, 2, 1, 3
        )
    return boxes.reshape(*[batch] * (batch != 1), count, entries)


def _filled_up(rows: Value, batch: int, most: int) -> Value:
    """With zeros up to the `most` for each picture, and in place of Caffe's rows of -1 for nothing found."""
    rows = ops.where(ops.slice(rows, axis=3, start=1, length=1) < 0, 0, rows)
    if most < 1:
        return rows
    return ops.slice(ops.extended(rows, 2, 0, batch * most), axis=2, start=0, length=batch * most)


def table(net: Net) -> list[OpenCVLayer]:
    return [*(_of_darknet if net.model.dialect in darknet.DIALECTS else _of_caffe)(net)]


def _of_caffe(net: Net) -> Iterator[OpenCVLayer]:
    written = {layer.name for layer in net.parsed.proto.layer}
    layers = [layer for layer in net.proto.layer if layer.type != "Input" and layer.name in written]
    last_writers = {top: layer for layer in layers for top in layer.top}
    outputs = dataflow.default_outputs(net.proto.layer)
    earlier: Counter[str] = Counter()
    for layer in layers:
        # OpenCV numbered layers that share a name, and called a convolution after its top.
        stem = f"{layer.name}_{earlier[layer.name]}" if earlier[layer.name] else layer.name
        earlier[layer.name] += 1
        for index, top in enumerate(layer.top):
            name = top if layer.type == "Convolution" else f"{stem}.{index}" if index else stem
            is_output = top in outputs and last_writers[top] is layer
            yield OpenCVLayer(name, layer.type, layer.name, top, is_output, port=index)


def _of_darknet(net: Net) -> Iterator[OpenCVLayer]:
    own = [(x, origin.section) for x, origin in net.model.layers if origin.section]
    costs = {o.section.index for x, o in net.parsed.layers if o.section and x.type == "CostLoss"}
    outputs, regions = dataflow.default_outputs(net.proto.layer), 0
    for index, members in groupby(own, lambda pair: pair[1].index):
        layers, parts = zip(*members, strict=True)
        section, last = parts[0], layers[-1]
        if last.type in DARKNET_DECODERS:
            regions += last.type != "Yolo"
            name = "detection_out" if last.type != "Yolo" and regions == 1 else f"yolo_{index}"
            yield OpenCVLayer(name, "Region", last.name, last.top[1], True)
            continue
        steps = [*_steps(section.kind, index, {part.role: x for part, x in zip(parts, layers, strict=True)})]
        flattening = replace(section, role="flatten").layer_name if section.kind == "softmax" else None
        if index + 1 in costs:
            steps.append((f"identity_{index + 1}", "Identity", last))
        for position, (name, type, layer) in enumerate(steps, 1):
            blob = section.name if section.name in layer.top else layer.top[0]
            yield OpenCVLayer(
                name, type, layer.name, blob, position == len(steps) and blob in outputs, flattening
            )


def _steps(
    kind: str, index: int, roles: Mapping[str, LayerParameter]
) -> Iterator[tuple[str, str, LayerParameter]]:
    """The name and type of each layer that OpenCV made of a section, and ours that gives the same."""
    layers, (last_role, last) = [*roles.values()], [*roles.items()][-1]
    stem, type = _SECTIONS.get(kind, (kind, last.type))
    if stem == "concat" and all(len(layer.bottom) == 1 for layer in layers):
        stem, type = ("slice", "Slice") if layers[0].type == "Slice" else ("identity", "Identity")
    if stem not in ("conv", "fullyConnected", "shortcut") or "" not in roles:
        yield f"{stem}_{index}", type, last
        return
    yield f"{stem}_{index}", type, roles[""]
    if "scale" in roles:
        yield f"bn_{index}", "BatchNorm", roles["scale"]
    if last is not roles[""] and last is not roles.get("scale"):
        # An activation carries the number of the next section.
        yield f"{last_role}_{index + 1}", last.type, last
