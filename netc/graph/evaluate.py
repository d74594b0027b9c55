"""A graph run in NumPy, in the precision of its inputs: slow, and the reference for the rest."""

from collections.abc import Iterable, Mapping

import numpy as np

from netc.graph import ops
from netc.graph.dim import Dim, resolve
from netc.graph.graph import Graph
from netc.graph.value import Array, Value


def compute(
    values: Iterable[Value], known: dict[Value, Array], sizes: dict[str, int] | None = None
) -> dict[Value, Array]:
    """Add `values` to `known`, in order. It must hold the inputs that are not among them.

    A caller that computes a graph piece by piece keeps the `sizes` of the symbols from one call to the next.
    """
    found = {} if sizes is None else sizes

    def learn(value: Value) -> None:
        for dim, size in zip(value.shape, known[value].shape, strict=True):
            if isinstance(dim, Dim) and dim.formula is None:
                found[dim.name] = size

    for value in known if sizes is None else ():
        learn(value)
    for value in values:
        if value.op in (ops.constant, ops.variable):
            known.setdefault(value, value.array)
        elif value not in known:
            assert value.op.meaning, f"no contents given for {value}"
            attrs = {key: resolve(attr, found) for key, attr in value.attrs.items()}
            with np.errstate(all="ignore"):
                array = np.asarray(value.op.meaning(*(known[x] for x in value.inputs), **attrs))
            known[value] = array if array.dtype.kind == "f" else array.astype(np.float32)
            learn(value)
    return known


def evaluate(graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """Run the graph once, and update its variables."""
    known = compute(graph.values, {value: inputs[name] for name, value in graph.inputs.items()})
    outputs = {name: known[value].copy() for name, value in graph.outputs.items()}
    for variable, array in [(variable, known[value].copy()) for variable, value in graph.updates.items()]:
        variable.array[...] = array
    return outputs
