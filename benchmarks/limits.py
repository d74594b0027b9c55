"""How near each net's kernels come to the machine's limits, on one thread."""

import sys
import tempfile

from benchmarks.nets import named
from netc.backends.tvm.profile import profile


def main() -> None:
    print("| Net | GFLOP/s | GB/s | Kernels, ms | At the limits, ms | Reached |\n|---|" + "---:|" * 5)
    for net in named(sys.argv[1:] or ["main"]):
        x = net.noise(batch=1)
        with tempfile.TemporaryDirectory() as scratch:
            graph = net.load(net.case.weights(scratch), x.shape).lower().graph
        _, timings, limits = profile(graph, dict.fromkeys(graph.inputs, x), threads=1, runs=20)
        took, least = sum(t.seconds for t in timings), sum(t.least(limits) for t in timings)
        rates = f"{limits.flops / 1e9:.0f} | {limits.bytes / 1e9:.0f}"
        print(f"| {net} | {rates} | {took * 1e3:.1f} | {least * 1e3:.1f} | {least / took:.0%} |", flush=True)


if __name__ == "__main__":
    main()
