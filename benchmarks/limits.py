"""How near each net's kernels come to the machine's limits, on one thread."""

from benchmarks.nets import Model, parser_for
from netc.backends import Target
from netc.backends.tvm.profile import profile


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="+", type=Model.parse, metavar="MODEL")
    models = [model.with_batch(1) for model in parser.parse_args().models]
    print("| Net | GFLOP/s | GB/s | Kernels, ms | At the limits, ms | Reached |\n|---|" + "---:|" * 5)
    for model in models:
        graph, x = model.net().lower().graph, model.noise()
        _, timings, limits = profile(graph, dict.fromkeys(graph.inputs, x), Target(threads=1), runs=20)
        took, least = sum(t.seconds for t in timings), sum(t.least(limits) for t in timings)
        rates = f"{limits.flops / 1e9:.0f} | {limits.bytes / 1e9:.0f}"
        print(
            f"| {model} | {rates} | {took * 1e3:.1f} | {least * 1e3:.1f} | {least / took:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
