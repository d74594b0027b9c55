"""A cost model for choosing the back end: what a graph takes on ONNX Runtime, and what TVM would change.

Its constants are fitted to the nets of docs/performance.md. Only their ratios decide anything, and a slower
processor is slower at compiling too.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from netc.graph import Graph, Value, ops
from netc.graph.work import multiply_adds

# One thread of ONNX Runtime. The elements are those of all values, before any fusion.
MULTIPLY_ADDS_PER_SECOND, ELEMENTS_PER_SECOND, SECONDS_PER_RUN = 45e9, 10e9, 3e-5
SLOW_ELEMENTS = {ops.lrn: 30, ops.mish: 40}  # These count so many times.
THREAD_SCALING = 0.85  # Several threads are their count to this power times as fast.
# The shares of that time which TVM saves: with Winograd's algorithm or in a gradient, and otherwise.
LARGE_GAIN, SMALL_GAIN = 0.6, 0.2
SECONDS_TO_IMPORT, SECONDS_PER_KERNEL = 1.0, 0.12  # Compiling.
SECONDS_TO_LOAD, SECONDS_PER_VALUE, SECONDS_PER_WEIGHT = 0.15, 1e-4, 1e-8  # Planning, loading and packing.

_PRODUCTS = ops.conv, ops.conv_transpose, ops.conv_weight_gradient, ops.matmul
_KERNELS = *_PRODUCTS, ops.max_pool, ops.average_pool
_FREE = ops.input, ops.constant, ops.reshape, *ops.MARKERS


@dataclass(frozen=True)
class Estimate:
    """In seconds: a `run` on ONNX Runtime, TVM's `saving` on each, and the two parts of getting there."""

    run: float
    saving: float
    compiling: float
    loading: float

    @classmethod
    def of(cls, graph: Graph, threads: int, winograd: bool) -> Estimate:
        values, speed = graph.values, threads**THREAD_SCALING
        seconds = {value: _seconds(value) / speed for value in values}
        kernels = {(x.op, x.shape, *(y.shape for y in x.inputs)) for x in values if x.op in _KERNELS}
        weights = sum(value.size for value in values if value.op is ops.constant)
        return cls(
            SECONDS_PER_RUN + sum(seconds.values()),
            sum(_gain(value, winograd) * seconds[value] for value in values),
            SECONDS_TO_IMPORT + SECONDS_PER_KERNEL * len(kernels),
            SECONDS_TO_LOAD + SECONDS_PER_VALUE * len(values) + SECONDS_PER_WEIGHT * weights,
        )


def _seconds(value: Value) -> float:
    elements = 0 if value.op in _FREE else value.size * SLOW_ELEMENTS.get(value.op, 1)
    return multiply_adds(value) / MULTIPLY_ADDS_PER_SECOND + elements / ELEMENTS_PER_SECOND


def _gain(value: Value, winograd: bool) -> float:
    """ONNX Runtime runs plain products near the processor's peak too, and fuses their biases and ReLUs."""
    match value:
        case Value(ops.conv, (_, w), {"window": window}):
            saves = winograd and w.shape[1] > 1 and prod(window.kernel) > prod(window.stride)
        case Value(ops.relu, _, {"slope": slope}):
            saves = slope != 0
        case Value(op, inputs):
            is_constant = any(x.op is ops.constant for x in inputs)
            saves = not is_constant and op not in (ops.relu, ops.matmul)
    return LARGE_GAIN if saves else SMALL_GAIN
