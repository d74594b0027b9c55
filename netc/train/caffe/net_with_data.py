"""A net joined to its data layers."""

from collections.abc import Callable
from functools import cache, partial
from itertools import count
from typing import Generic, TypeVar

from netc.data import Batch
from netc.data.caffe import Feed
from netc.graph import Graph, Shape
from netc.graph.family import Family
from netc.ir import Model
from netc.layers import Lowered
from netc.layers.labels import Labels, labels_of
from netc.shapes import ShapeCache, ShapeKey, shape_key
from netc.train.lowering import lower_sharing

Compiled = TypeVar("Compiled")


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

    @property
    def loss_weights(self) -> dict[str, float]:
        return self.lowered.loss_weights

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
        for each in labels_of(self.lowered):
            for labels, where in self.feed.peek(each.blob):
                each.check(labels, where)

    def _prepare(
        self, shapes: ShapeKey
    ) -> tuple[tuple[Lowered, Callable[[], tuple[Compiled, list[Labels]]]], Graph]:
        """The net at these shapes, and a function that compiles it when it is first called."""
        lowered = self._family.lower(partial(self._lower, next(self._seeds)), dict(shapes))
        return (lowered, cache(partial(self._build, lowered, shapes))), lowered.graph

    def _lower(self, seed: int, shapes: dict[str, Shape]) -> Lowered:
        if self._first is None:
            self._first = self._start(shapes, seed)
            return self._first
        trainable, blobs = self._first.layers[0].trainable, self._first.blobs
        return lower_sharing(self.model, blobs, shapes, seed, trainable)

    def _build(self, lowered: Lowered, shapes: ShapeKey) -> tuple[Compiled, list[Labels]]:
        self._check_inputs(lowered, list(dict(shapes)))
        return self._compile(lowered), list(labels_of(lowered))

    def _check_inputs(self, lowered: Lowered, given: list[str]) -> None:
        for layer in lowered.layers:
            for top in layer.proto.top:
                if top in lowered.graph.inputs and top not in given:
                    remedy = "Give the net a data layer, or pass the batch to solver.step in Python."
                    raise layer.error(f'has nothing to feed "{top}"', "top", remedy)
