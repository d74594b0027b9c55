"""Where a run's time goes, beside the least that the machine's limits would allow."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from netc.backends.tvm import build, prepare, start
from netc.backends.tvm.program import Program
from netc.backends.tvm.schedule import tensors_of
from netc.backends.tvm.tensor import Tensor
from netc.graph import Array, Graph, ops


@dataclass(frozen=True)
class Limits:
    """What netc's own kernels reach at best, in a second."""

    flops: float
    bytes: float

    @classmethod
    def measure(cls, threads: int | None) -> "Limits":
        """Time a product that fits the cache, and one that does nothing but stream its weights."""

        def seconds(rows: int, depth: int, columns: int) -> float:
            x, w = ops.input(name="x", shape=(rows, depth)), np.ones((depth, columns), np.float32)
            program = build(Graph({"x": x}, {"y": x @ ops.as_value(w)}), threads=threads)
            return min(sum(program.profile({"x": np.ones(x.shape, np.float32)})) for _ in range(10))

        return cls(2 * 1344 * 512 * 512 / seconds(1344, 512, 512), 4 * 4096 * 16384 / seconds(1, 4096, 16384))


@dataclass(frozen=True)
class Timing:
    """One kernel. `flops` are those it does, which with Winograd are fewer than the layer's."""

    layer: str
    kernel: str
    seconds: float
    flops: int
    weight_bytes: int

    def least(self, limits: Limits) -> float:
        """Its time if it waited only for arithmetic, or only for memory. One that skips weights is faster."""
        return min(self.seconds, max(self.flops / limits.flops, self.weight_bytes / limits.bytes))


def profile(
    graph: Graph, inputs: Mapping[str, Array], threads: int | None, runs: int
) -> tuple[Program, list[Timing]]:
    """A simplified graph's program, and the median time of each of its steps."""
    executable = prepare(graph, threads=threads)
    program, setup = start(executable), executable.layout.setup
    seconds = np.median([program.profile(inputs) for _ in range(runs)], 0)
    prepared = {tensor.storage for step in executable.steps[:setup] for tensor in tensors_of(step.work)}
    timings = []
    for step, took in zip(executable.steps[setup:], seconds, strict=True):
        weights = sum(_bytes(tensor) for tensor in tensors_of(step.work) if tensor.storage in prepared)
        timings.append(
            Timing(step.origin, type(step.work).__name__, took, getattr(step.work, "flops", 0), weights)
        )
    return program, timings


def _bytes(tensor: Tensor) -> int:
    return 4 * prod(n for n, stride in zip(tensor.shape, tensor.strides, strict=True) if stride)
