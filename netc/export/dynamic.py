"""Making sure that a net with dynamic axes holds at other sizes than the one it was lowered at.

A dynamic size is an example with a formula. A layer that looks at the example, to count, to branch
or to fill an array, leaves it in the graph; so the net is lowered at several, and the graphs compared.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

import numpy as np

from netc.backends.onnx.sizes import Sizes
from netc.errors import Error, Location, warn
from netc.graph import Dim, Graph, Shape, Value, rewrite
from netc.graph.simplify import drop_identities
from netc.layers.layer import MAKE_STATIC

if TYPE_CHECKING:
    from netc.export.targets import Target
    from netc.net import Net

STEPS = 1, 2, 4, 8, 16, 32, 64, 3, 6, 12, 24, 48, 96, 128


def examples(net: Net, target: Target) -> tuple[dict[str, Shape], int]:
    """The input shapes to lower the net at, and the step by which its height and width may change."""
    axes = {axis for shape in net.inputs.values() for axis, size in enumerate(shape) if isinstance(size, str)}
    if not axes:
        return {}, 1
    if target.dynamic == "none" or (target.dynamic == "batch" and axes != {0}):
        which = "axis" if target.dynamic == "none" else "height or width"
        raise Error(
            f"a file for {target.name} cannot have a dynamic {which}", remedy="Give numbers to --shape."
        )

    probe = _Probe.of(net)
    steps = STEPS if max(axes) > 1 else STEPS[:1]
    try:
        step = _least_step(probe, probe.graph(0, 0), steps)
    except _Differs:
        # At the file's own size a map may be a single cell, or square, and so take a short cut.
        step = _least_step(probe, probe.graph(4, steps[-1]), steps)
    return probe.shapes(1, step), step


class _Differs(Error):
    """A layer whose part of the graph depends on the example."""


def _least_step(probe: _Probe, reference: Graph, steps: Sequence[int]) -> int:
    """The first step at which the net gives the `reference` graph again."""
    differs, fails = None, None
    for step in steps:
        try:
            found = (_difference(reference, probe.graph(times, times * step)) for times in (1, 3))
            value = next((value for value in found if value is not None), None)
        except Error as error:
            # Mostly maps that do not meet. The file will fail at such a size too, and not go wrong.
            fails = Error(f"at another size than the net's own, {error.cause}", error.where, MAKE_STATIC)
            continue
        if value is None:
            if differs:
                cause = f"{differs.cause}, so the file is right only at some sizes"
                warn(cause, differs.where, f"Change height and width from the net's own in steps of {step}.")
            return step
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


def _difference(first: Graph, second: Graph) -> Value | None:
    """The first value that one graph has otherwise than the other."""
    form = Sizes()

    def same(a: object, b: object) -> bool:
        match a, b:
            case np.ndarray(), np.ndarray():
                return np.array_equal(a, b, equal_nan=True)
            case int(), int():
                return form(a) == form(b)
            case tuple(), tuple():
                return len(a) == len(b) and all(map(same, a, b))
        return a == b or callable(a)

    twins: dict[Value, Value] = {}
    for a, b in zip_longest(first.values, second.values):
        if a is None or b is None:
            return b if a is None else a
        wired_alike = a.op is b.op and tuple(twins[x] for x in a.inputs) == b.inputs
        if not wired_alike or not same((a.shape, *a.attrs.values()), (b.shape, *b.attrs.values())):
            return a
        twins[a] = b
    return None


def _place(net: Net, value: Value) -> Location:
    places = (origin.where for layer, origin in net.model.layers if layer.name == value.origin)
    return next(places, Location(net.model.file))
