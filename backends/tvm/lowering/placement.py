"""Layout assignment and copy elision: where in memory each value is written.

For concat(a, b), the kernels of `a` and `b` write straight into the two parts of the result, and the
concatenation costs nothing. The same goes for the inside of a padded map, and for an output.
"""

from collections.abc import Mapping, Sequence

from netc.backends.tvm.ir.tensor import Tensor, is_always
from netc.backends.tvm.passes.fusion import on_host, readers_of
from netc.graph import Graph, Value, ops

Order = Sequence[int] | None


MAX_DEPTH = 100  # Of nested concatenations and views. Each is one more level of recursion.


class Placement:
    """`tensors` holds the values that have a place, and `destinations` where the graph's results must end."""

    def __init__(self, graph: Graph, destinations: Mapping[Value, Tensor]) -> None:
        self.graph, self.readers, self.updates = graph, readers_of(graph), set(graph.updates.values())
        self.destinations = destinations
        self.tensors: dict[Value, Tensor] = {}

    def place(self, value: Value, order: Order, strict: bool = False, depth: int = 0) -> Tensor:
        """Where to write a value, whose axes would best nest in that `order`.

        If it is to be copied into a concatenation, a border or a result, it is written there at once.
        A `strict` kernel does so only if the innermost axis is the same.
        """
        destination = self._destination(value, order, depth)
        axes = order or range(value.rank)
        innermost = [axis for axis in axes if strict or not is_always(value.shape[axis], 1)][-1:]
        fits = destination and all(map(destination.is_dense_along, innermost))
        unread = self.graph.uses[value] == 1 or value in self.updates
        if destination and (fits or (unread and not strict)):
            return destination
        return Tensor.new(value.shape, order)

    def whole(self, value: Value, order: Order, depth: int = 0) -> Tensor:
        """The place of a value that is written in parts, as the first of them settled it."""
        if value not in self.tensors:
            self.tensors[value] = self.place(value, order, strict=order is not None, depth=depth)
        return self.tensors[value]

    def _destination(self, value: Value, order: Order, depth: int) -> Tensor | None:
        """The place that a value would be copied to, if there is one."""
        if value in self.destinations or depth > MAX_DEPTH:
            return self.destinations.get(value)
        for reader in self.readers[value]:
            match reader:
                case _ if on_host(reader):
                    continue
                case Value(ops.concat, parts, {"axis": axis}):
                    start = sum(part.shape[axis] for part in parts[: parts.index(value)])
                    return self.whole(reader, order, depth + 1).slice(axis, start, value.shape[axis])
                case Value(ops.pad, _, {"before": before}):
                    whole = self.whole(reader, order, depth + 1)
                    return whole.restrided(value.shape, whole.strides, whole.at(*before) - whole.offset)
                case Value(ops.reshape) if outer := self._destination(reader, None, depth + 1):
                    return outer.reshape(value.shape)
                case Value(ops.transpose) if outer := self._destination(reader, None, depth + 1):
                    return outer.transpose(*map(reader.attrs["order"].index, range(value.rank)))
        return None
