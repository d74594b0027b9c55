"""The log of `caffe time`: a forward and a backward pass, each in all and layer by layer."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean

import numpy as np

from netc import backends
from netc.backends import Target
from netc.cli.common.training import logging_to_stderr
from netc.graph import Array, Graph
from netc.train.log import log


class _Pass:
    """A compiled graph that is being timed. All times are in milliseconds."""

    def __init__(self, graph: Graph, inputs: Mapping[str, Array], target: Target) -> None:
        self._inputs, self.times = inputs, list[float]()
        self.has_layers = target.runner.profiles and target.gpu is None
        if self.has_layers:
            self._plan = plan = target.runner.module.prepare(graph, target)
            self._program = target.runner.module.start(plan, target)
        else:
            self._program = backends.build(graph, target)
        self._program.run(inputs)

    def run(self) -> float:
        start = time.perf_counter()
        self._program.run(self._inputs)
        self.times.append(1e3 * (time.perf_counter() - start))
        return self.times[-1]

    def by_layer(self) -> dict[str, float]:
        """The kernel of fused layers counts for one of them."""
        profiles = [self._program.profile(self._inputs) for _ in self.times[:5]]
        steps, totals = self._plan.steps[self._plan.signature.setup :], defaultdict[str, float](float)
        for step, seconds in zip(steps, np.median(profiles, 0), strict=True):
            totals[step.origin] += 1e3 * seconds
        return totals


def benchmark(
    graphs: tuple[Graph, Graph], inputs: Mapping[str, Array], layers: Sequence[str], target: Target, runs: int
) -> None:
    """`graphs` has the forward pass, and both passes. Those fuse, so the backward one is their difference."""
    with logging_to_stderr(glog=True):
        log.info("Use CPU." if target.gpu is None else f"Use GPU with device ID {target.gpu}")
        forward, both = (_Pass(graph, inputs, target) for graph in graphs)
        log.info("*** Benchmark begins ***")
        log.info("Testing for %d iterations.", runs)
        for _ in range(runs):
            forward.run()
        for number in range(1, runs + 1):
            log.info("Iteration: %d forward-backward time: %g ms.", number, both.run())
        if forward.has_layers:
            log.info("Average time per layer: ")
            there, in_all = forward.by_layer(), both.by_layer()
            for name in layers:
                log.info("%10s\tforward: %g ms.", name, there[name])
                log.info("%10s\tbackward: %g ms.", name, max(in_all[name] - there[name], 0))
        log.info("Average Forward pass: %g ms.", mean(forward.times))
        log.info("Average Backward pass: %g ms.", max(mean(both.times) - mean(forward.times), 0))
        log.info("Average Forward-Backward: %g ms.", mean(both.times))
        log.info("Total Time: %g ms.", sum(both.times))
        log.info("*** Benchmark ends ***")
