"""Depth-first execution: a batch goes through the first layers item by item, within the cache."""

from math import prod

from netc.backends.tvm.passes.static_bounds import is_static
from netc.backends.tvm.target import Machine
from netc.graph import Graph, Value, ops, originating
from netc.graph.trace import nominal

MIN_PIXELS = 512  # With fewer, one item would not pay for reading a layer's weights.
MAX_PARTS = 32  # Each part adds its calls to the module.


def split_batch(graph: Graph, machine: Machine) -> Graph:
    """Copy the layers with large maps for each part of the batch, and concatenate where the maps get small.

    For a batch of two, g(f(x)) becomes g(concat(f(x[:1]), f(x[1:]))). The copies share their kernels and
    their packed weights.
    """
    batch = max((x.shape[0] for x in graph.inputs.values() if x.rank >= 4), default=1)
    if batch == 1:
        return graph
    itemwise = {x for x in graph.inputs.values() if x.rank >= 4 and x.shape[0] == batch}
    for value in graph.values:
        if _is_itemwise(value, itemwise) and nominal(prod(value.shape[2:])) >= MIN_PIXELS:
            itemwise.add(value)
    front = [value for value in graph.values if value in itemwise]
    largest = max((nominal(prod(value.shape[1:])) for value in front if value.inputs), default=0)
    if batch * largest < 2 * machine.cache:
        return graph
    batch = int(batch)
    if (parts := max(n for n in range(1, MAX_PARTS + 1) if batch % n == 0)) == 1:
        return graph

    copies = [_for_part(front, part * (batch // parts), batch // parts) for part in range(parts)]
    new: dict[Value, Value] = {}
    for value in graph.values:
        if value in itemwise and value.inputs:
            with originating(value.origin):
                new[value] = ops.concat(*(copy[value] for copy in copies), axis=0)
        else:
            new[value] = value.with_inputs(*(new[x] for x in value.inputs))
    outputs = {name: new[y] for name, y in graph.outputs.items()}
    return Graph(graph.inputs, outputs, {variable: new[y] for variable, y in graph.updates.items()})


def _is_itemwise(value: Value, itemwise: set[Value]) -> bool:
    """Whether the value takes each item apart from the others, with nothing but constants that all share."""
    rest = [x for x in value.inputs if x not in itemwise]
    if len(rest) == len(value.inputs) or not is_static(value) or any(x.op is not ops.constant for x in rest):
        return False
    match value:
        case Value(ops.conv | ops.conv_transpose, (_, w)):
            return rest == [w]
        case Value(ops.concat | ops.slice, _, {"axis": axis}):
            return axis > 0 and not rest
        case Value(ops.pad | ops.upsample | ops.max_pool, (x,)):
            return x.shape[0] == value.shape[0]
    aligned = all(x.rank == value.rank for x in value.inputs if x in itemwise)
    return (
        value.op in ops.ELEMENTWISE and aligned and all(x.rank < value.rank or x.shape[0] == 1 for x in rest)
    )


def _for_part(front: list[Value], start: int, length: int) -> dict[Value, Value]:
    copy: dict[Value, Value] = {}
    for value in front:
        if value.inputs:
            copy[value] = value.with_inputs(*(copy.get(x, x) for x in value.inputs))
        else:
            copy[value] = ops.slice(value, axis=0, start=start, length=length)
    return copy
