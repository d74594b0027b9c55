"""The sizes at which a file with dynamic axes holds, found by lowering the net at several."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, cast

from netc.errors import Error, Location
from netc.graph import Dim, Graph, Shape, Value, ops, originating, rewrite
from netc.graph.simplify import drop_identities
from netc.layers.layer import MAKE_STATIC
from netc.shapes import difference

if TYPE_CHECKING:
    from netc.export.consumers import Consumer
    from netc.net import Net

STEPS = 1, 2, 4, 8, 16, 32, 64, 3, 6, 12, 24, 48, 96, 128


class Step(NamedTuple):
    """Height and width may differ from the net's own by multiples of `size`.

    At other sizes the file fails by itself or, if the step has to be `enforced`, would give wrong numbers.
    """

    size: int
    enforced: bool = False

    def guarded(self, graph: Graph) -> Graph:
        """The graph, lowered at a size that holds, with a check that fails at those that do not."""
        if not self.enforced:
            return graph
        sizes = [size for x in graph.inputs.values() for size in x.shape[2:] if isinstance(size, Dim)]
        excess = sum((size - int(size) % self.size) % self.size for size in sizes)
        # A runtime's message names the node that fails.
        with originating(f"height and width must differ from the net's own by a multiple of {self.size}"):
            zero = ops.reshape(ops.iota(length=excess + 1), shape=())
        outputs = {}
        for name, y in graph.outputs.items():
            with originating(y.origin):
                outputs[name] = y + zero
        return replace(graph, outputs=outputs)


def examples(net: Net, consumer: Consumer) -> tuple[dict[str, Shape], Step]:
    """The input shapes to lower the net at, and the step by which its height and width may change."""
    axes = {axis for shape in net.inputs.values() for axis, size in enumerate(shape) if isinstance(size, str)}
    if not axes:
        return {}, Step(1)
    if consumer.dynamic == "none" or (consumer.dynamic == "batch" and axes != {0}):
        which = "axis" if consumer.dynamic == "none" else "height or width"
        raise Error(
            f"a file for {consumer.name} cannot have a dynamic {which}", remedy="Give numbers to --shape."
        )

    probe = _Probe.of(net)
    steps = STEPS if max(axes) > 1 else STEPS[:1]
    try:
        step = _least_step(probe, probe.graph(0, 0), steps)
    except _Differs:
        # At the file's own size a map may be a single cell, or square, and so take a short cut.
        step = _least_step(probe, probe.graph(4, steps[-1]), steps)
    return probe.shapes(1, step.size), step


class _Differs(Error):
    """A layer whose part of the graph depends on the example."""


def _least_step(probe: _Probe, reference: Graph, steps: Sequence[int]) -> Step:
    """The first step at which the net gives the `reference` graph again."""
    differs, fails = None, None
    for step in steps:
        try:
            found = (difference(reference, probe.graph(times, times * step)) for times in (1, 3))
            value = next((value for value in found if value is not None), None)
        except Error as error:
            # Mostly maps that do not meet. The file will fail at such a size too, and not go wrong.
            fails = Error(f"at another size than the net's own, {error.cause}", error.where, MAKE_STATIC)
            continue
        if value is None:
            return Step(step, enforced=bool(differs))
        cause = f'layer "{value.origin}" depends on a size that was asked to be dynamic'
        differs = _Differs(cause, _place(probe.net, value), MAKE_STATIC)
    raise cast(Error, differs or fails)


@dataclass(frozen=True)
class _Probe:
    """The net without weights, and its inputs at the sizes of its file."""

    net: Net
    declared: Mapping[str, Shape]

    @classmethod
    def of(cls, net: Net) -> _Probe:
        # With the weights, so that those which do not fit are reported as such.
        inputs = net.lower(stateful=False, blank=True).graph.inputs
        bare = replace(net, model=replace(net.model, weights=None))
        return cls(bare, {name: value.shape for name, value in inputs.items()})

    def shapes(self, items: int, pixels: int) -> dict[str, Shape]:
        """With more `items`, and with the first spatial axis longer by `pixels`, the second by twice that."""
        grown: dict[str, Dim] = {}

        def grow(axis: int, size: int) -> int:
            if not isinstance(size, Dim):
                return size
            more = items * (axis + 1) if axis < 2 else pixels * (axis - 1)
            return grown.setdefault(size.name, Dim(int(size) + more, size.name))

        return {name: tuple(map(grow, range(len(shape)), shape)) for name, shape in self.declared.items()}

    def graph(self, items: int, pixels: int) -> Graph:
        graph = self.net.lower(self.shapes(items, pixels), stateful=False, blank=True).graph
        return rewrite(graph, drop_identities)


def _place(net: Net, value: Value) -> Location:
    places = (origin.where for layer, origin in net.model.layers if layer.name == value.origin)
    return next(places, Location(net.model.file))
