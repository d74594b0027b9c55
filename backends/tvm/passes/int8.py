"""What the CPU's kernels take from a quantized graph: which layers may run in 8 bits."""

from collections import Counter

from netc.graph import Graph, Value, ops, rewrite
from netc.graph.simplify import WEIGHTED


def without_rounding(graph: Graph) -> tuple[Graph, set[str]]:
    """The graph with no `fake_quantize`, and the layers whose products read one.

    Kernels round each row with a step of its own, which is finer than one for a whole map and clips nothing.
    """
    layers = {y.origin for y in graph.values if y.op in WEIGHTED and y.inputs[0].op is ops.fake_quantize}
    return rewrite(graph, _unrounded), layers


def _unrounded(value: Value, _: Counter[Value]) -> Value | None:
    return value.inputs[0] if value.op is ops.fake_quantize else None
