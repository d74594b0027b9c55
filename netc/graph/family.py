"""One net at many input sizes: which axes vary, and how a new size gets its program without being lowered."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import Any, TypeVar

from netc.graph.graph import Graph
from netc.graph.trace import Numbers, Size, Trace, is_traced, resolved
from netc.graph.value import Shape, Value, originating

T = TypeVar("T")

MAX_GROWTH = 8  # Kernels are chosen anew for an input that is so many times as large as the nominal one.
TRACES_KEPT = 32


class Family:
    """The axes that vary are those that have a name in `declared`, and those that have been seen to.

    A back end chooses its kernels for the nominal shapes, which are the first. It keeps in `shared` what its
    programs have in common, and it may `remember` a trace, with a way to make the program of a replay.
    """

    def __init__(self, declared: Mapping[str, Sequence[int | str]] | None = None) -> None:
        axes = ((name, *each) for name, shape in (declared or {}).items() for each in enumerate(shape))
        self._varying = {(name, axis) for name, axis, size in axes if isinstance(size, str)}
        self._nominal: dict[str, Shape] = {}
        self._traces: list[tuple[Trace, Callable[[Numbers], Any]]] = []
        self.shared: dict[Hashable, Any] = {}

    def lower(self, lower: Callable[[dict[str, Shape]], T], shapes: Mapping[str, Shape]) -> T:
        """`lower(shapes)`, in which each axis that varies is a `Size` of one new trace."""
        traced = self._traced(shapes)
        # A plug-in may need true ints. If the net is at fault, it fails again, with no trace in the way.
        with suppress(Exception):
            if is_traced(tuple(traced.values())):
                return lower(traced)
        return lower(dict(shapes))

    def _traced(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        if self._outgrown_by(shapes):
            self._nominal, self._traces = dict(shapes), []
        trace = Trace(self)
        for name, shape in shapes.items():
            axes = list(enumerate(zip(shape, self._nominal[name], strict=True)))
            self._varying.update((name, axis) for axis, (size, usual) in axes if size != usual)
            trace.inputs[name] = tuple(
                trace.new_size(*sizes) if (name, axis) in self._varying else sizes[0] for axis, sizes in axes
            )
        return dict(trace.inputs)

    def remember(self, trace: Trace, program: Callable[[Numbers], Any]) -> None:
        self._traces = [(trace, program), *self._traces][:TRACES_KEPT]

    def program_for(self, shapes: Mapping[str, Shape]) -> Any:
        """The program for these shapes, if they pass the guards of some trace, and else None."""
        for entry in () if self._outgrown_by(shapes) else self._traces:
            trace, program = entry
            if (numbers := trace.replay(shapes)) is not None:
                self._traces = sorted(self._traces, key=lambda other: other is not entry)
                return program(numbers)
        return None

    def _outgrown_by(self, shapes: Mapping[str, Shape]) -> bool:
        def ranks(shapes: Mapping[str, Shape]) -> dict[str, int]:
            return {name: len(shape) for name, shape in shapes.items()}

        size, usual = (sum(map(prod, each.values())) for each in (shapes, self._nominal))
        return ranks(shapes) != ranks(self._nominal) or size > MAX_GROWTH * usual


def trace_of(graph: Graph) -> Trace | None:
    sizes = (size for x in graph.inputs.values() for size in x.shape)
    return next((size.trace for size in sizes if type(size) is Size), None)


def at_sizes(values: Iterable[Value], numbers: Numbers) -> dict[Value, Value]:
    """Each value, given after its inputs, with plain numbers for its sizes. Constants fold."""
    new: dict[Value, Value] = {}
    for value in values:
        inputs = [new[x] for x in value.inputs]
        if is_traced(tuple(value.attrs.values())):
            attrs = {key: resolved(attr, numbers) for key, attr in value.attrs.items()}
            with originating(value.origin):
                new[value] = value.op(*inputs, **attrs)
        else:
            new[value] = value.with_inputs(*inputs)
    return new


def untraced(graph: Graph) -> Graph:
    """The graph for its one shape, as a back end that cannot replay a trace takes it."""
    if not (trace := trace_of(graph)):
        return graph
    new = at_sizes(dict.fromkeys([*graph.inputs.values(), *graph.values]), trace.numbers)
    inputs, outputs = ({name: new[x] for name, x in each.items()} for each in (graph.inputs, graph.outputs))
    return Graph(inputs, outputs, {variable: new[y] for variable, y in graph.updates.items()})
