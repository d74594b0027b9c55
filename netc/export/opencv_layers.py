"""A net's layers as OpenCV 4's readers listed them, which is how old code asks for outputs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from netc.frontends import darknet
from netc.graph import Value, originating
from netc.ir import Model
from netc.layers import wiring
from netc.proto.schema import LayerParameter

if TYPE_CHECKING:
    from netc.layers import Lowered

# For the kinds of section that OpenCV called otherwise: the stem of the name, and the type.
_SECTIONS = {
    "convolutional": ("conv", "Convolution"),
    "conv": ("conv", "Convolution"),
    "connected": ("fullyConnected", "InnerProduct"),
    "conn": ("fullyConnected", "InnerProduct"),
    "maxpool": ("pool", "Pooling"),
    "max": ("pool", "Pooling"),
    "avgpool": ("avgpool", "Pooling"),
    "avg": ("avgpool", "Pooling"),
    "soft": ("softmax", "Softmax"),
    "route": ("concat", "Concat"),
    "dropout": ("identity", "Identity"),
}


@dataclass(frozen=True)
class OpenCVLayer:
    """`source` is the layer of the IR that computes it, as its top called `blob`."""

    name: str
    type: str
    source: str
    blob: str
    is_output: bool

    def output(self, lowered: Lowered) -> Value:
        """What `forward` gave for this layer: its own top, before any later layer works on it in place."""
        layer = next(x for x in lowered.layers if x.name == self.source and self.blob in x.proto.top)
        value = layer.tops[[*layer.proto.top].index(self.blob)]
        if self.type != "Region":
            return value
        # Its boxes go cell by cell, not anchor by anchor, and a single picture has no batch axis.
        (batch, boxes, entries), x = value.shape, layer.bottoms[0]
        with originating(layer.name):
            if x.rank == 4:
                cells = x.shape[2] * x.shape[3]
                value = value.reshape(batch, int(boxes) // int(cells), cells, entries).transpose(0, 2, 1, 3)
            return value.reshape(*[batch] * (batch != 1), boxes, entries)


def table(model: Model) -> list[OpenCVLayer]:
    return [*(_of_darknet if model.dialect in darknet.DIALECTS else _of_caffe)(model)]


def unconnected(layers: Sequence[OpenCVLayer]) -> list[OpenCVLayer]:
    return [layer for layer in layers if layer.is_output]


def _of_caffe(model: Model) -> Iterator[OpenCVLayer]:
    layers = [x for x in model.proto.layer if x.top and x.type != "Input" and not _is_inserted(x)]
    outputs = model.outputs or wiring.default_outputs(model.proto.layer)
    last_writers = {top: layer for layer in layers for top in layer.top}
    for layer in layers:
        for index, top in enumerate(layer.top):
            name = f"{layer.name}.{index}" if index else layer.name
            yield OpenCVLayer(
                name, layer.type, layer.name, top, top in outputs and last_writers[top] is layer
            )


def _is_inserted(layer: LayerParameter) -> bool:
    return layer.type == "Split" and all(top.startswith(f"{layer.name}_") for top in layer.top)


def _of_darknet(model: Model) -> Iterator[OpenCVLayer]:
    own = [(x, origin) for x, origin in model.layers if re.match(r"layer\d", x.name) and x.type != "Split"]
    outputs = model.outputs or wiring.default_outputs(model.proto.layer)
    names: set[str] = set()
    for section, members in groupby(own, lambda pair: pair[0].name.partition("/")[0]):
        layers, origins = zip(*members, strict=True)
        index, last = int(section.removeprefix("layer")), layers[-1]
        kind = re.sub(r"\W", "", origins[0].where.text.partition("]")[0])
        stem, type = _SECTIONS.get(kind, (kind, last.type))
        if last.type in ("Yolo", "Region", "Detection"):
            name = f"yolo_{index}" if last.type == "Yolo" or "detection_out" in names else "detection_out"
            names.add(name)
            yield OpenCVLayer(name, "Region", last.name, last.top[1], True)
            continue
        if stem == "concat" and len(layers[0].bottom) == 1:
            stem, type = ("slice", "Slice") if layers[0].type == "Slice" else ("identity", "Identity")
        steps = {last.name: (f"{stem}_{index}", type)}
        if stem in ("conv", "fullyConnected") or (stem == "shortcut" and last.name != section):
            # An activation carries the number of the next section.
            steps = {last.name: (f"{last.name.rpartition('/')[2]}_{index + 1}", last.type)}
            steps |= {section: (f"{stem}_{index}", type), f"{section}/scale": (f"bn_{index}", "BatchNorm")}
        for layer in layers:
            if layer.name in steps:
                blob = section if section in layer.top else layer.top[0]
                yield OpenCVLayer(*steps[layer.name], layer.name, blob, layer is last and blob in outputs)
