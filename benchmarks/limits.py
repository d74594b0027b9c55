"""How near each net's kernels come to the machine's limits, on one thread."""

import sys
import tempfile

import numpy as np

from benchmarks.inference import SUITES, load
from netc.backends.tvm.profile import Limits, profile
from netc.graph.simplify import simplify
from tests import reference


def main() -> None:
    limits = Limits.measure(threads=1)
    print(f"{limits.flops / 1e9:.0f} GFLOP/s, {limits.bytes / 1e9:.0f} GB/s\n")
    print("| Net | Kernels, ms | At the limits, ms | Reached |\n|---|---:|---:|---:|")
    for net in (net for name in sys.argv[1:] or ["main"] for net in SUITES.get(name, [name])):
        name, size = net.split(":")
        case = reference.zoo().Case.load(reference.SHARED / "zoo" / name)
        x = np.random.default_rng(0).random((1, 3, int(size), int(size)), np.float32)
        with tempfile.TemporaryDirectory() as scratch:
            graph = simplify(load(case.folder, case.weights(scratch), x.shape).lower().graph)
        _, timings = profile(graph, dict.fromkeys(graph.inputs, x), threads=1, runs=10)
        took, least = sum(t.seconds for t in timings), sum(t.least(limits) for t in timings)
        print(
            f"| {case.folder.name} | {took * 1e3:.1f} | {least * 1e3:.1f} | {least / took:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
