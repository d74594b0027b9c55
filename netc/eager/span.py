"""Consecutive compiled layers, and the graph for what is asked of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from math import prod

import numpy as np

from netc.eager.flow import Flow
from netc.graph import Dim, Graph, Shape, Value, ops
from netc.graph.autodiff import backward
from netc.graph.dim import NamedShapes
from netc.ir import Model
from netc.layers import Lowered, Part, lower
from netc.layers.labels import Labels, labels_of
from netc.layers.layer import States
from netc.layers.parameters import Blobs
from netc.passes import dataflow


def diff_of(blob: str) -> str:
    """What a graph calls a blob's gradient."""
    return f"diff of {blob}"


def seed_of(blob: str) -> str:
    """What a graph calls the gradient that it is given for a blob."""
    return f"seed of {blob}"


def is_empty(shapes: NamedShapes) -> bool:
    """Whether these are inputs with no items, as when a detector's first stage has found nothing."""
    return bool(shapes) and all(shape[:1] == (0,) for shape in shapes.values())


@dataclass
class Noise:
    """Dropout's noise. It depends on the number of the `run` alone, so a backward pass can draw it again."""

    seed: int
    run: int = 0

    def __call__(self, layer: int, number: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, self.run, layer, number])


@dataclass(frozen=True)
class Request:
    """What a run is to give: the `data` of some blobs, and the `diffs` of some.

    Gradients start from the `seeds`, and go back as far as the layer `down_to`. A run that `learns` adds to
    the weights' gradients. One that `advances` moves recurrent state and BatchNorm's sums.
    """

    data: tuple[str, ...] = ()
    diffs: tuple[str, ...] = ()
    seeds: tuple[str, ...] = ()
    down_to: int = 0
    learns: bool = False
    advances: bool = False


@dataclass(frozen=True)
class Arrays:
    """What a graph is lowered onto. Weights that are not `variable` are folded and packed."""

    weights: Blobs
    gradients: Blobs
    states: States
    variable: bool = True


@dataclass(frozen=True)
class Layout:
    """A span at some input shapes. Every run gives the blobs that are `kept`.

    Only a run can tell the shapes of those that are `counted`.
    """

    shapes: dict[str, Shape]
    kept: set[str] = field(default_factory=set)
    counted: Sequence[str] = ()
    labels: Sequence[Labels] = ()


@dataclass(frozen=True, eq=False)
class Span:
    model: Model
    flows: Sequence[Flow]
    noise: Noise
    indices: range

    @cached_property
    def reads(self) -> list[str]:
        """The blobs that come from earlier layers."""
        reads, made = list[str](), set[str]()
        for layer in self.model.proto.layer[self.indices.start : self.indices.stop]:
            reads += [bottom for bottom in layer.bottom if bottom not in made]
            made.update(layer.top)
        return [*dict.fromkeys(reads)]

    @cached_property
    def _owners(self) -> dict[str, str]:
        return dataflow.storage(self.model.proto.layer)

    @cached_property
    def writes(self) -> list[str]:
        """For each piece of memory that the layers write, the blob through which they do so last."""
        last = {
            self._owners[top]: top
            for layer in self.model.proto.layer[self.indices.start : self.indices.stop]
            for top in layer.top
            if self._owners[top] == top or top in dataflow.overwrites(layer)
        }
        return [*last.values()]

    def gradient_ends(self, down_to: int) -> tuple[list[str], list[str], set[str]]:
        """The blobs whose gradients a backward pass starts from, and those whose gradients it writes.

        Of the second, also those that earlier layers made.
        """
        starts, reached, leaving = dict[str, None](), dict[str, None](), set[str]()
        for index in range(down_to, self.indices.stop):
            layer, flow = self.model.proto.layer[index], self.flows[index]
            for bottom in compress(layer.bottom, flow.bottoms):
                if bottom not in starts:
                    leaving.add(bottom)
                reached[bottom] = starts.pop(bottom, None)
            if flow.runs:
                starts.update(dict.fromkeys(layer.top))
        return [*starts], [*reached], leaving

    def layout(self, shapes: NamedShapes, arrays: Arrays) -> Layout:
        """Kept are the blobs that leave the span, and vectors, which cost nothing and are often features."""
        if is_empty(shapes):  # No graph has such sizes, so they are extrapolated from one item and two.
            one, two = (
                self.layout({k: (n, *x[1:]) for k, x in shapes.items()}, arrays).shapes for n in (1, 2)
            )
            return Layout({k: tuple(2 * a - b for a, b in zip(one[k], two[k], strict=True)) for k in one})
        lowered = self._lower(shapes, arrays, variable=True)
        found = {name: value.shape for name, value in lowered.graph.outputs.items()}
        counted = [name for name, shape in found.items() if any(isinstance(size, Dim) for size in shape)]
        unread = dataflow.unread_tops([layer.proto for layer in lowered.layers])
        leaving = {self._owners[name] for name in (*unread, *lowered.loss_weights)}
        kept = {name for name in self.writes if self._owners[name] in leaving or prod(found[name][2:]) == 1}
        known = {name: shape for name, shape in found.items() if name not in counted}
        return Layout(known, kept.union(counted), counted, list(labels_of(lowered)))

    def graph(self, request: Request, arrays: Arrays, shapes: NamedShapes) -> Graph:
        """Forward and, with seeds, backward. A gradient that the seeds do not reach is left out."""
        lowered = self._lower(shapes, arrays, arrays.variable or request.learns)
        inputs = dict(lowered.graph.inputs)
        outputs = {name: lowered.graph.outputs[name] for name in request.data}
        updates = dict(lowered.graph.updates if request.advances else {})

        # Under layers that work in place, the seed is for the last top, and the diff is of the first bottom.
        tops, bottoms, totals = dict[str, Value](), dict[str, Value](), dict[Value, Value]()
        for layer in (layer for layer in lowered.layers if request.seeds and layer.index >= request.down_to):
            tops.update(zip(layer.proto.top, layer.tops, strict=True))
            bottoms = dict(zip(layer.proto.bottom, layer.bottoms, strict=True)) | bottoms
            for parameter, learns in zip(layer.parameters, self.flows[layer.index].weights, strict=False):
                if request.learns and learns:
                    array = arrays.gradients[parameter.layer][parameter.index]
                    totals[parameter.value] = ops.variable(array=array.reshape(parameter.value.shape))
        for name in request.seeds:
            inputs[seed_of(name)] = ops.input(name=seed_of(name), shape=tops[name].shape)
        seeds = {tops[name]: inputs[seed_of(name)] for name in request.seeds}
        wanted = {bottoms[name]: name for name in request.diffs if seeds}
        for value, gradient in backward(seeds, [*wanted, *totals]).items():
            if value in totals:
                updates[totals[value]] = totals[value] + gradient
            else:
                outputs[diff_of(wanted[value])] = gradient
        return Graph(inputs, outputs, updates)

    def _lower(self, shapes: NamedShapes, arrays: Arrays, variable: bool) -> Lowered:
        part = Part(self.indices, self.noise)
        return lower(
            self.model, shapes, trainable=variable, shared=arrays.weights, states=arrays.states, part=part
        )
