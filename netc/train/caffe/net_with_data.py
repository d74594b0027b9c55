"""A net joined to its data layers."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import count
from typing import Generic, NamedTuple, TypeVar

from netc.data import Batch
from netc.data.caffe import Feed
from netc.errors import Error, Location
from netc.graph import Array, Graph, Shape, ops
from netc.graph.family import Family
from netc.ir import Model
from netc.layers import Layer, Lowered
from netc.shapes import ShapeCache, ShapeKey, shape_key
from netc.train.lowering import lower_sharing

Compiled = TypeVar("Compiled")


class _Labels(NamedTuple):
    """An input that a layer takes as class numbers."""

    blob: str
    layer: Layer
    classes: int
    ignored: int | None

    def check(self, labels: Array, where: Location | None = None) -> None:
        if not labels.size or (labels.min() >= 0 and labels.max() < self.classes):
            return
        wrong = labels[~((labels >= 0) & (labels < self.classes)) & (labels != self.ignored)]
        if wrong.size:
            cause = f'"{self.blob}" holds the label {wrong[0]:g}, but {self.layer} has {self.classes} classes'
            remedy = (
                f"Labels run from 0 to {self.classes - 1}. Mend the data, or the net's number of outputs."
            )
            raise Error(cause, where or self.layer.origin.where, remedy)


class NetWithData(Generic[Compiled]):
    """Batches, each with the net compiled for its shapes. All shapes share one set of arrays.

    `start(shapes, seed)` makes the first lowering, once a batch has told the shapes.
    """

    def __init__(
        self,
        model: Model,
        feed: Feed,
        seed: int,
        start: Callable[[dict[str, Shape], int], Lowered],
        compile: Callable[[Lowered], Compiled],
    ) -> None:
        self.model, self.feed, self._seeds = model, feed, count(seed)
        self._start, self._compile = start, compile
        self._first: Lowered | None = None
        self._held: Batch | None = None
        self._family = Family()
        self._at = ShapeCache(self._prepare)

    @property
    def lowered(self) -> Lowered:
        """The net at the shapes of its first batch."""
        if self._first is None:
            self._held = self.feed.next({})
            return self.lowered_for(self._held)
        return self._first

    def next(self, given: Batch | None = None) -> tuple[Compiled, Batch]:
        """The next batch, in which `given` stands in for data layers, and what runs it."""
        if self._held is None or given:
            batch: Batch = self.feed.next(given or {})
        else:
            batch, self._held = self._held, None
        _, build = self._at(shape_key(batch))
        compiled, labels = build()
        for each in labels:
            each.check(batch[each.blob])
        return compiled, batch

    def lowered_for(self, batch: Batch) -> Lowered:
        return self._at(shape_key(batch))[0]

    def check_labels(self) -> None:
        """Check that the net feeds itself, and as many labels as can be had in a moment."""
        self._check_inputs(self.lowered, self.feed.tops)
        for each in _labels(self.lowered):
            for labels, where in self.feed.peek(each.blob):
                each.check(labels, where)

    def _prepare(
        self, shapes: ShapeKey
    ) -> tuple[tuple[Lowered, Callable[[], tuple[Compiled, list[_Labels]]]], Graph]:
        """The net at these shapes, and a function that compiles it when it is first called."""
        lowered = self._family.lower(partial(self._lower, next(self._seeds)), dict(shapes))
        return (lowered, cache(partial(self._build, lowered, shapes))), lowered.graph

    def _lower(self, seed: int, shapes: dict[str, Shape]) -> Lowered:
        if self._first is None:
            self._first = self._start(shapes, seed)
            return self._first
        trainable, blobs = self._first.layers[0].trainable, self._first.blobs
        return lower_sharing(self.model, blobs, shapes, seed, trainable)

    def _build(self, lowered: Lowered, shapes: ShapeKey) -> tuple[Compiled, list[_Labels]]:
        self._check_inputs(lowered, list(dict(shapes)))
        return self._compile(lowered), list(_labels(lowered))

    def _check_inputs(self, lowered: Lowered, given: list[str]) -> None:
        for layer in lowered.layers:
            for top in layer.proto.top:
                if top in lowered.graph.inputs and top not in given:
                    remedy = "Give the net a data layer, or pass the batch to solver.step in Python."
                    raise layer.error(f'has nothing to feed "{top}"', "top", remedy)


def _labels(lowered: Lowered) -> Iterator[_Labels]:
    for layer in lowered.layers:
        proto = layer.proto
        match proto.type, layer.bottoms:
            case "SoftmaxWithLoss", (scores, labels, *_):
                classes = scores.shape[proto.softmax_param.axis]
            case "InfogainLoss", (scores, labels, *_):
                classes = scores.shape[proto.infogain_loss_param.axis]
            case "Accuracy", (scores, labels):
                classes = scores.shape[proto.accuracy_param.axis]
            case "MultinomialLogisticLoss" | "HingeLoss", (scores, labels):
                classes = scores.size // scores.shape[0]
            case "Embed", (labels,):
                classes = proto.embed_param.input_dim
            case _:
                continue
        while labels.op in (ops.stop_gradient, ops.reshape):
            labels = labels.inputs[0]
        if labels.op is ops.input:
            ignoring = proto.accuracy_param if proto.type == "Accuracy" else proto.loss_param
            ignored = ignoring.ignore_label if ignoring.HasField("ignore_label") else None
            yield _Labels(labels.attrs["name"], layer, classes, ignored)
