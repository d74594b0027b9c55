"""Constant folding for traced sizes: what depends only on those, such as a detector's grid, becomes a table.

NumPy fills a table once for each input size, so runs do no more work than for a fixed one.
"""

from netc.backends.tvm.passes.static_bounds import is_static
from netc.graph import Array, Graph, Primitive, Shape, Value, ops, originating, walk
from netc.graph.family import at_sizes, trace_of
from netc.graph.trace import Numbers


@Primitive
def table(*, of: Value) -> Shape:
    return of.shape


def contents(value: Value, numbers: Numbers) -> Array:
    return at_sizes(walk([value]), numbers)[value].array


def tabulate(graph: Graph) -> Graph:
    if not trace_of(graph):
        return graph
    foldable: set[Value] = set()
    new: dict[Value, Value] = {}
    for value in graph.values:
        pure = value.op is ops.constant or (value.op.meaning and value.op is not ops.host)
        if pure and foldable.issuperset(value.inputs) and is_static(value):
            foldable.add(value)
        if value in foldable and value.op not in (ops.constant, ops.broadcast):
            with originating(value.origin):
                new[value] = table(of=value)
        else:
            new[value] = value.with_inputs(*(new[x] for x in value.inputs))
    outputs = {name: new[y] for name, y in graph.outputs.items()}
    return Graph(graph.inputs, outputs, {variable: new[y] for variable, y in graph.updates.items()})
