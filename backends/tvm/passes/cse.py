"""Common subexpression elimination (CSE)."""

from collections import Counter
from collections.abc import Hashable

from netc.backends.tvm.passes.static_bounds import is_static
from netc.graph import Graph, Value, ops, rewrite
from netc.graph.trace import map_sizes


def cse(graph: Graph) -> Graph:
    """Compute once what the graph says twice, as batch norm and its gradient do.

    Values are equal if their primitive, inputs and attributes are, with sums and products in either order:
    `(a + b) * (b + a)` becomes `c * c`. NumPy's work is never merged, since it may draw random numbers.
    """
    first: dict[Hashable, Value] = {}

    def repeated(value: Value, _: Counter[Value]) -> Value | None:
        if not value.inputs or value.op is ops.host or not is_static(value):
            return None
        inputs = frozenset(value.inputs) if value.op in (ops.add, ops.mul) else value.inputs
        attrs = map_sizes(tuple(value.attrs.items()), lambda size: size.slot)
        earlier = first.setdefault((value.op, inputs, attrs), value)
        return None if earlier is value else earlier

    return rewrite(graph, repeated)
