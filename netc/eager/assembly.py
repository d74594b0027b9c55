"""A net's layers, blobs and weights, made as Caffe's Net::Init makes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from netc.data.caffe import Feed
from netc.eager.blob import Blob, BlobVec
from netc.eager.buffer import Buffer
from netc.eager.flow import flows
from netc.eager.layer import Layer, check_classes, python_class
from netc.eager.sources import Batches, source
from netc.errors import Error, Location, refuse
from netc.graph import Array, Value, ops
from netc.ir import Model, Weights
from netc.layers import REGISTRY, Parameter, Part, lower
from netc.layers import Layer as Lowering
from netc.layers.parameters import fits
from netc.layers.registry import type_of
from netc.passes import dataflow

AUTOMATIC = "(automatic)"  # Caffe's name for the top of a loss that names none.


class Assembly:
    """A net's `layers`, its `blobs`, and the `weights` of its layers by their names.

    Layers whose indices are `in_python` run themselves. For the others `wired` is the model to lower: its
    `propagate_down`s are the `flows`. `lowered` is the whole net at its first shapes.
    """

    def __init__(self, model: Model, seed: int) -> None:
        check_classes(model)
        self.wired = wired = _completed(model)
        protos = wired.proto.layer
        self.feed = Feed(model, seed)
        batches, rng = Batches(self.feed), np.random.default_rng(seed)
        classes = {index: found for index, proto in enumerate(protos) if (found := python_class(proto))}
        sources = {index: made for index, proto in enumerate(protos) if (made := source(proto, batches, rng))}
        self.in_python = classes.keys() | sources.keys()
        self.layers = [sources.get(i) or classes.get(i, Layer)(proto) for i, proto in enumerate(protos)]

        owners = dataflow.storage(protos)
        buffers = {owner: Buffer() for owner in owners.values()}
        self.blobs = {name: Blob(buffers[owner]) for name, owner in owners.items()}
        self._weights: dict[Parameter, Blob] = {}
        self._set_up_already: set[int] = set()
        meanings = {index: partial(self._set_up, self.layers[index]) for index in classes}
        part = Part(range(len(protos)), meanings=meanings)
        self.lowered = lower(wired, batches.shapes, trainable=True, partial=True, seed=seed, part=part)

        for name, weight in self.lowered.loss_weights.items():
            self.blobs[name].gradient = Buffer(weight)
        for name, value in self.lowered.graph.outputs.items():
            self.blobs[name].reshape(*value.shape)
        for layer, lowering in zip(self.layers, self.lowered.layers, strict=True):
            if lowering.index not in classes:
                pairs = zip(lowering.parameters, lowering.arrays, strict=True)
                layer.blobs.extend(self._owned(parameter, Blob.holding(array)) for parameter, array in pairs)
            if lowering.index in sources:
                layer.setup([], self.named(lowering.proto.top))
            lowering.detach()

        self.model = replace(model, weights=None)
        self.weights: dict[str, BlobVec] = {}
        for proto, layer in zip(protos, self.layers, strict=True):
            if layer.blobs:
                self.weights.setdefault(proto.name, layer.blobs)
        self.flows = flows(self.lowered, model.proto.force_backward)
        self.loss_weights = self.lowered.loss_weights
        self.outputs = [x for x in dataflow.unread_tops(protos) if not x.startswith(AUTOMATIC)]
        self.wired = replace(wired.with_layers(wired.layers), weights=None)
        for proto, flow in zip(self.wired.proto.layer, self.flows, strict=True):
            proto.propagate_down[:] = flow.bottoms

    def named(self, names: Sequence[str]) -> list[Blob]:
        return [self.blobs[name] for name in names]

    def all_weights(self) -> Iterator[Blob]:
        return (blob for blobs in self.weights.values() for blob in blobs)

    def arrays(self) -> dict[str, list[Array]]:
        """Each layer's weights, to be read."""
        return {name: [x.values.view(x.shape) for x in blobs] for name, blobs in self.weights.items()}

    def load(self, weights: Weights) -> None:
        """Copy weights into the layers of the same names. If any do not fit, none are copied."""
        for blob, array in self._matched(weights.blobs, weights.file):
            blob.assign(array.reshape(blob.shape))

    def share_weights_of(self, other: "Assembly") -> None:
        """Let the layers of the same names use the other's very memory."""
        self._matched(other.arrays(), other.model.file)
        for name in self.weights.keys() & other.weights.keys():
            for ours, theirs in zip(self.weights[name], other.weights[name], strict=True):
                ours.values = theirs.values

    def _matched(self, given: Mapping[str, list[Array]], file: str) -> list[tuple[Blob, Array]]:
        pairs = [(name, self.weights[name], arrays) for name, arrays in given.items() if name in self.weights]
        refuse(
            Error(
                f'layer "{name}" needs {[x.shape for x in blobs]}, but gets {[x.shape for x in arrays]}',
                Location(file),
                "To learn this layer afresh, give it another name.",
            )
            for name, blobs, arrays in pairs
            if len(blobs) != len(arrays) or not all(map(fits, arrays, (blob.shape for blob in blobs)))
        )
        return [pair for _, blobs, arrays in pairs for pair in zip(blobs, arrays, strict=True)]

    def _owned(self, parameter: Parameter, blob: Blob) -> Blob:
        """The blob, in the memory of the first that was made for its parameter."""
        owner = self._weights.setdefault(parameter, blob)
        blob.values, blob.gradient = owner.values, owner.gradient
        return blob

    def _set_up(self, layer: Layer, lowering: Lowering, *bottoms: Value) -> list[Value]:
        """The meaning of a Python layer while the net is first lowered: tops of the shapes that it sets."""
        bottom, top = self.named(lowering.proto.bottom), self.named(lowering.proto.top)
        for blob, value in zip(bottom, bottoms, strict=True):
            blob.reshape(*value.shape)
        if lowering.index not in self._set_up_already:  # A large net is lowered twice, to count its weights.
            self._set_up_already.add(lowering.index)
            layer.setup(bottom, top)
        layer.reshape(bottom, top)
        for blob in layer.blobs:
            lowering.blob(blob.shape)
            if lowering.stored:
                blob.assign(lowering.arrays[-1])
            self._owned(lowering.parameters[-1], blob)
        return [ops.input(name=name, shape=self.blobs[name].shape) for name in lowering.proto.top]


def _completed(model: Model) -> Model:
    """A copy in which every layer has its phase, and every loss a top."""
    model, unnamed = model.with_layers(model.layers), 0
    for layer in model.proto.layer:
        if not layer.HasField("phase"):
            layer.phase = model.proto.state.phase
        if not layer.top and (lowering := REGISTRY.get(type_of(layer))) and lowering.loss:
            layer.top.append(AUTOMATIC + (str(unnamed) if unnamed else ""))
            unnamed += 1
    return model
