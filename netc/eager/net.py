"""Forward and backward passes over a net's blobs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from netc.backends.migration import Migration
from netc.data import Batch
from netc.eager.assembly import Assembly
from netc.eager.blob import Blob, BlobVec
from netc.eager.compiler import Compiler
from netc.eager.record import Backlog, Record, Replay
from netc.eager.span import Layout, Noise, Request, Span, diff_of, seed_of
from netc.errors import Error, Location, refuse
from netc.graph import Array, Shape
from netc.ir import Model, Weights
from netc.layers.parameters import fits
from netc.passes import dataflow

EVENTS = "before_forward", "after_forward", "before_backward", "after_backward"


class EagerNet(Assembly):
    """A net that runs any range of its layers, each way. `variable` says that its weights will keep changing.

    `callbacks` has, for each of the `EVENTS`, functions to call with each layer's index.
    """

    def __init__(self, model: Model, seed: int, migration: Migration, variable: bool = False) -> None:
        super().__init__(model, seed)
        self.model, self.protos = replace(model, weights=None), list(self.wired.proto.layer)
        self.all_layers = range(len(self.layers))
        self.weights: dict[str, BlobVec] = {}
        for proto, layer in zip(self.protos, self.layers, strict=True):
            if layer.blobs:
                self.weights.setdefault(proto.name, layer.blobs)
        self.callbacks: dict[str, list[Callable[[int], object]]] = {event: [] for event in EVENTS}
        has_sums = any(parameter.value in self.lowered.graph.updates for parameter in self.lowered.parameters)
        self.compiler = Compiler(self.weights, migration, variable or has_sums)
        self._noise, self._runs = Noise(seed), 0
        self._spans: dict[range, Span] = {}
        self._records: dict[int, Record] = {}  # Of each compiled layer's last forward pass.
        self._backlog: Backlog | None = None
        self._wants_gradients = bool(self.loss_weights)

    def reshape(self) -> None:
        """Give each blob the shape that follows from those of the inputs."""
        self.compiler.refresh()
        for indices in self._pieces(self.all_layers):
            if indices.start in self.in_python:
                self.layers[indices.start].reshape(*self._ends(indices.start))
            else:
                span = self._span(indices)
                self._lay_out(span, {name: self.blobs[name].shape for name in span.reads})

    def forward(self, indices: range, given: Batch | None = None) -> None:
        """`given` stands in for the layers without bottoms whose tops it names."""
        for piece in self._pieces(indices):
            self._notify("before_forward", piece)
            tops = self.protos[piece.start].top
            if given and not self.protos[piece.start].bottom and not given.keys().isdisjoint(tops):
                for top in filter(given.__contains__, tops):
                    self.blobs[top].assign(given[top])
            elif piece.start in self.in_python:
                layer, ends = self.layers[piece.start], self._ends(piece.start)
                layer.reshape(*ends)
                layer.forward(*ends)
            else:
                self._run(self._start(piece), forward=True)
            self._notify("after_forward", piece)

    def backward(self, indices: range) -> None:
        for piece in reversed([*self._pieces(indices, by_record=True)]):
            self._notify("before_backward", piece)
            if piece.start not in self.in_python:
                if any(self.flows[index].runs for index in piece):
                    self._run(self._resume(piece), down_to=piece.start)
            elif (flow := self.flows[piece.start]).runs:
                bottom, top = self._ends(piece.start)
                self.layers[piece.start].backward(top, list(flow.bottoms), bottom)
            self._notify("after_backward", piece)

    def forward_backward(self, given: Batch | None = None) -> None:
        """Both passes over the whole net. Its last span makes them in one run."""
        *_, last = self._pieces(self.all_layers)
        fused = last.start not in self.in_python and not any(self.callbacks.values())
        rest = range(last.start) if fused else self.all_layers
        self.forward(rest, given)
        if fused:
            self._run(self._start(last), forward=True, down_to=last.start)
        self.backward(rest)

    def loss(self) -> float:
        """That of the last forward pass."""
        blobs = self.named([*self.loss_weights])
        return sum(float(np.vdot(x.values.view(x.shape), x.gradient.view(x.shape))) for x in blobs)

    def forget(self) -> None:
        """Give up the blobs that the last passes did not keep, so that weights can change with no copy."""
        self._records.clear()
        for blob in self.blobs.values():
            blob.values.defer(None)
            blob.gradient.defer(None)

    def clear_gradients(self) -> None:
        self._backlog, self._wants_gradients = None, True
        for blob in self.all_weights():
            blob.gradient.defer(None)
            blob.gradient.view(blob.shape).fill(0)

    def all_weights(self) -> Iterator[Blob]:
        return (blob for blobs in self.weights.values() for blob in blobs)

    def arrays(self) -> dict[str, list[Array]]:
        """Each layer's weights, to be read."""
        return {name: [x.values.view(x.shape) for x in blobs] for name, blobs in self.weights.items()}

    def load(self, weights: Weights) -> None:
        """Copy weights into the layers of the same names. If any do not fit, none are copied."""
        for blob, array in self._matched(weights.blobs, weights.file):
            blob.assign(array.reshape(blob.shape))

    def share_weights_of(self, other: "EagerNet") -> None:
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

    def _pieces(self, indices: range, by_record: bool = False) -> Iterator[range]:
        """Each layer that runs in Python, and the runs of layers between. Callbacks need each layer alone."""
        alone = self.all_layers if any(self.callbacks.values()) else self.in_python
        records = self._records if by_record else {}
        for _, run in groupby(indices, lambda index: index if index in alone else records.get(index)):
            first, *others = run
            yield range(first, first + 1 + len(others))

    def _notify(self, event: str, piece: range) -> None:
        for callback in self.callbacks[event]:
            callback(piece.start)

    def _ends(self, index: int) -> tuple[list[Blob], list[Blob]]:
        return self.named(self.protos[index].bottom), self.named(self.protos[index].top)

    def _span(self, indices: range) -> Span:
        return self._spans.setdefault(indices, Span(self.wired, self.flows, self._noise, indices))

    def _lay_out(self, span: Span, shapes: Mapping[str, Shape]) -> Layout:
        layout = self.compiler.layout(span, shapes)
        for name, shape in layout.shapes.items():
            if self.blobs[name].shape != shape:
                self.blobs[name].reshape(*shape)
        return layout

    def _start(self, indices: range) -> Record:
        """The record of a run that starts from the blobs as they are now."""
        span, compiler = self._span(indices), self.compiler
        inputs = {name: (x := self.blobs[name]).values.view(x.shape).copy() for name in span.reads}
        weights = compiler.refresh()
        compiler.layout(span, {name: x.shape for name, x in inputs.items()})  # It makes any new states.
        states = {key: array.copy() for key, array in compiler.states.items()}
        self._runs += 1
        return Record(span, inputs, weights, states, self._runs, compiler.migration.target)

    def _resume(self, indices: range) -> Record:
        """The record for a backward pass, which computes the forward pass again as far as it needs it."""
        if not (last := self._records.get(indices.start)):
            return self._start(indices)
        start, stop = last.span.indices.start, last.span.indices.stop
        overwritten = {top for x in self.protos[indices.start : stop] for top in dataflow.overwrites(x)}
        if start < indices.start and overwritten.isdisjoint(self._span(indices).reads):
            return replace(self._start(indices), states=last.states, number=last.number)
        return replace(last, span=self._span(range(start, indices.stop)), weights=self.compiler.refresh())

    def _run(self, record: Record, forward: bool = False, down_to: int | None = None) -> None:
        """Run a span forward, or backward to a layer, or both."""
        span, layout = record.span, self._lay_out(record.span, record.shapes)
        now, later = Request(), Request()
        if forward:
            for labels in layout.labels:
                labels.check(record.inputs[labels.blob])
            watched = (x for x in span.writes if self.blobs[x].values.is_watched() or x in layout.kept)
            kept = dict.fromkeys([*watched, *layout.counted])
            now = Request(data=(*kept,), advances=True)
            later = Request(data=tuple(name for name in span.writes if name not in kept))
            self._records.update(dict.fromkeys(span.indices, record))
        if down_to is not None:
            starts, reached, leaving = span.gradient_ends(down_to)
            seeds = {name: x for name in starts if not (x := self.blobs[name]).gradient.is_blank}
            given = {seed_of(name): x.gradient.view(x.shape).copy() for name, x in seeds.items()}
            record = replace(record, inputs={**record.inputs, **given})
            kept = dict.fromkeys(x for x in reached if self.blobs[x].gradient.is_watched() or x in leaving)
            unkept = tuple(name for name in reached if name not in kept)
            later = replace(later, diffs=unkept, seeds=(*seeds,), down_to=down_to)
            now = replace(later, data=now.data, diffs=(*kept,), advances=forward)
            now = replace(now, learns=bool(seeds) and not self._postpone_gradients(record, now))

        results = self.compiler.run(record, now) if forward or now.seeds else {}
        replay = Replay(record, later)
        for name in now.data:
            self.blobs[name].reshape(*results[name].shape)
            self.blobs[name].values.fill(results[name])
        for name in now.diffs:
            self.blobs[name].gradient.fill(results.get(diff_of(name)))
        for name in later.data:
            self.blobs[name].values.defer(partial(replay.result, name))
        for name in later.diffs:
            self.blobs[name].gradient.defer(partial(replay.result, diff_of(name)))

    def _postpone_gradients(self, record: Record, request: Request) -> bool:
        """Leave the weights' gradients for later, unless the net trains or someone has looked at them."""
        blobs = [*self.all_weights()]
        if self._wants_gradients or self.compiler.variable or any(x.gradient.was_lent for x in blobs):
            for blob in blobs if self._backlog else ():
                blob.gradient.view(blob.shape)
            self._backlog = None
            return False
        if not self._backlog:
            self._backlog = Backlog(self.compiler.arrays.gradients)
            for name, arrays in self._backlog.gradients.items():
                for blob, array in zip(self.weights[name], arrays, strict=True):
                    blob.gradient.defer(partial(self._backlog.settled, array))
        self._backlog.add(record, request)
        return True
