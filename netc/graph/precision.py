"""Post-training quantization: which products run in 8 bits, and where maps are rounded for them.

The graph stays float32. A calibrated net has a `within` on each blob whose range is known, and `quantize`
turns those that matter into `fake_quantize`. A product that reads one directly is an int8 layer, whose
weights the back end rounds for each filter.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from math import isfinite

import numpy as np

from netc.errors import Error
from netc.graph import ops
from netc.graph.graph import Graph
from netc.graph.simplify import WEIGHTED
from netc.graph.value import Array, Value, originating

_VIEWS = ops.reshape, ops.transpose, ops.stop_gradient
_MOVES = *_VIEWS, ops.slice, ops.upsample, ops.max_pool  # Their results are some of their inputs.
# Runtimes have integer kernels for these, whose results get a scale of their own.
_RESCALES = ops.add, ops.concat, ops.relu, ops.average_pool, ops.reduce_mean
_MISH_FLOOR = -8.0  # Below it, mish is within 0.003 of 0.
_LEAST_SCALE = 1e-12


@dataclass(frozen=True)
class Grid:
    """The 256 numbers that a byte can stand for: (byte - zero_point) * scale."""

    scale: float
    zero_point: int

    @classmethod
    def over(cls, low: float, high: float, symmetric: bool = False) -> "Grid":
        """The finest that spans a range. It holds 0, for padding, and if `symmetric` in its middle."""
        low, high = min(low, 0), max(high, 0)
        step = max(-low, high) / 127 if symmetric else (high - low) / 255
        scale = float(np.float32(max(step, _LEAST_SCALE)))
        return cls(scale, 128 if symmetric else round(-low / scale))

    def round(self, x: Value) -> Value:
        if x.op is ops.fake_quantize and x.attrs == asdict(self):
            return x
        with originating(x.origin):
            return ops.fake_quantize(x, **asdict(self))


def integer_weights(
    w: Array, least_scales: Array | float = 0.0, depthwise: bool = False
) -> tuple[Array, Array]:
    """Weights of [filters, channels, *kernel] as int8, and each filter's scale.

    Without VNNI, x86 adds the products of two neighbouring channels in 16 bits, which saturate. So such a
    pair's sum stays within 128 too. That costs under half a bit, where weights of 7 bits would cost a whole.
    """
    rows, channels = w.reshape(*w.shape[:2], -1), w.shape[1]
    largest = np.abs(rows).max((1, 2))
    if channels % 2 == 0:
        largest = np.maximum(largest, np.abs(rows[:, ::2] + rows[:, 1::2]).max((1, 2)))
    elif not depthwise:  # Pairs then span taps, as the runtime likes.
        largest = 2 * largest
    scales = np.maximum(largest / 127, np.maximum(least_scales, _LEAST_SCALE)).astype(np.float32)
    return np.rint(rows / scales[:, None, None]).astype(np.int8).reshape(w.shape), scales


def blob_read_by(product: Value) -> Value:
    x = product.inputs[0]
    while x.op in _VIEWS:
        x = x.inputs[0]
    return x


def takes_bytes(value: Value) -> bool:
    """Whether this is an int8 layer: a product of constant weights and a blob whose range is known."""
    is_product = value.op in (ops.conv, ops.matmul) and value.inputs[1].op is ops.constant
    return is_product and _has_range(blob_read_by(value))


def _has_range(x: Value) -> bool:
    return x.op is ops.within and isfinite(x.attrs["high"] - x.attrs["low"])


def is_epilogue(value: Value) -> bool:
    """Whether runtimes fold this into the integer kernel before it: a bias, a batch norm, a ReLU or ReLU6."""
    match value:
        case Value(ops.add | ops.sub | ops.mul | ops.div, (x, Value(ops.constant))):
            return x.shape == value.shape
        case Value(ops.relu, _, attrs):
            return not attrs.get("slope")
    return value.op is ops.clip


def sole_readers(graph: Graph) -> dict[Value, Value]:
    """The reader of each value that has just one."""
    return {x: value for value in graph.values for x in value.inputs if graph.uses[x] == 1}


def before_products(graph: Graph) -> set[Value]:
    """The values that some convolution or matrix product depends on."""
    found: set[Value] = set()
    for value in reversed(graph.values):
        if value.op in WEIGHTED or value in found:
            found.update(value.inputs)
    return found


def map_grids(graph: Graph) -> dict[Value, Grid]:
    """The maps that stay bytes from one integer kernel to the next, for runtimes that fuse no requantization.

    ONNX Runtime takes an integer kernel only if its result is rounded too. So that is done after each int8
    layer but the last ones, and after each sum, pooling or activation between two of them.
    """
    inner, reader = before_products(graph), sole_readers(graph)
    wanted: set[Value] = set()
    for value in reversed(graph.values):
        passes_on = value.op in (*_MOVES, *_RESCALES, ops.within) or is_epilogue(value)
        if takes_bytes(value) or (value in wanted and passes_on):
            wanted.update(value.inputs)

    grids: dict[Value, Grid] = {}
    sums: set[Value] = set()  # What an integer kernel has computed, and not yet rounded.
    for value in graph.values:
        x = value.inputs[0] if value.inputs else value
        if x in grids and value.op in (*_MOVES, ops.within):
            grids[value] = grids[x]
        elif x in sums and _has_range(value):
            floor = _MISH_FLOOR if value in reader and reader[value].op is ops.mish else -np.inf
            grids[value] = Grid.over(max(value.attrs["low"], floor), value.attrs["high"])
        elif value in inner and (
            takes_bytes(value)
            or (x in sums and (value.op in (*_VIEWS, ops.within) or is_epilogue(value)))
            or (value in wanted and value.op in _RESCALES and all(y in grids for y in value.inputs))
        ):
            sums.add(value)
    return grids


def quantize(graph: Graph, every_map: bool = False, symmetric: bool = False) -> Graph:
    """A calibrated graph with the inputs of its int8 layers rounded and, with `every_map`, `map_grids`.

    A graph that is rounded already, or that has no products, stays as it is.
    """
    used = {value.op for value in graph.values}
    if ops.fake_quantize in used or used.isdisjoint(WEIGHTED):
        return graph
    if ops.within not in used:
        remedy = "Give --calibrate some pictures like those that it will see, or call net.calibrate."
        raise Error("int8 needs the ranges of this net's blobs", remedy=remedy)
    return _rounded(graph, map_grids(graph) if every_map else {}, symmetric)


def _rounded(graph: Graph, grids: Mapping[Value, Grid], symmetric: bool) -> Graph:
    new: dict[Value, Value] = {}
    factors: dict[Value, Value] = {}  # Products that read one map share its rounding.
    for value in graph.values:
        inputs = [new[x] for x in value.inputs]
        if value.op is ops.within:
            new[value] = grids[value].round(inputs[0]) if value in grids else inputs[0]
            continue
        if takes_bytes(value):
            marker = blob_read_by(value)
            grid = grids.get(marker) or Grid.over(**marker.attrs, symmetric=symmetric)
            inputs[0] = factors.setdefault(inputs[0], grid.round(inputs[0]))
        elif value.op in WEIGHTED and value.inputs[0] in grids:
            grid = grids[value.inputs[0]]
            # This changes no number. It keeps a wide layer from passing for an int8 one.
            low = -grid.zero_point * grid.scale
            with originating(value.origin):
                inputs[0] = ops.clip(inputs[0], low=low - grid.scale, high=low + 256 * grid.scale)
        new[value] = value.with_inputs(*inputs)
    outputs = {name: new[y] for name, y in graph.outputs.items()}
    return Graph(graph.inputs, outputs, {variable: new[y] for variable, y in graph.updates.items()})
