"""A forward pass on the TVM back end beside every peer, in float32, with the results checked.

Peers get netc's plain export, which for a YOLO ends at the raw heads. netc's time includes decoding.
"""

import argparse
import os
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import netc
import netc.export
from benchmarks.nets import Model, parser_for
from benchmarks.peers import PEERS, Run
from benchmarks.race import race
from netc.backends import Target
from netc.report.comparison import relative_error

TOLERANCE = 1e-3
PEER_TOLERANCE = 1e-2  # MNN's Winograd is off by more than 1e-3 on YOLOs. It stays in the race.


def ours(model: Model, x: Any, threads: int, arch: str | None) -> Run:
    from netc.backends import tvm

    graph = model.net().lower().graph
    program, feed = tvm.build(graph, Target(threads=threads, arch=arch)), dict.fromkeys(graph.inputs, x)
    return lambda: list(program.run(feed).values())


def on_onnxruntime(net: Any, x: Any) -> list[Any]:
    module = net.compile("onnxruntime")
    return list(module.run(dict.fromkeys(module.inputs, x)).values())


def error(actual: Any, expected: Any) -> float:
    """The worst over all outputs. A NaN counts as infinite."""
    errors = [relative_error(np.ravel(a), np.ravel(e)) for a, e in zip(actual, expected, strict=True)]
    return float(np.max(errors))


def measure(model: Model, args: argparse.Namespace) -> dict[int, dict[str, float]]:
    """Each engine's time, for each count of threads."""
    x, batch = model.noise(), model.shape[0]
    with tempfile.TemporaryDirectory() as scratch:
        files = {size: Path(scratch, f"batch{size}.onnx") for size in (1, batch)}
        for size, file in files.items():
            saved = netc.export.save(model.with_batch(size).net(), file, target="npu")
        heads = [y.name for y in saved.skeleton.graph.output]
        decoded = on_onnxruntime(model.net(), x)

        times = {}
        for threads in args.threads:
            engines = {"netc": partial(ours, model, x, threads, args.arch)}
            for peer in args.peers:
                engines[peer] = partial(PEERS[peer], files[1 if peer == "ncnn" else batch], heads, x, threads)
            times[threads], results = race(engines, args.rounds)
            assert error(results.pop("netc"), decoded) <= TOLERANCE, f"netc is wrong on {model}"
            for peer, result in results.items():
                if not error(result, results[args.peers[0]]) <= PEER_TOLERANCE:
                    del times[threads][peer]
            print(model, threads, times[threads], file=sys.stderr)
    return times


def speed_ups(times: dict[str, float]) -> tuple[float, float]:
    """Over the first peer, and over the fastest."""
    ms, *peers = times.values()
    return peers[0] / ms, min(peers) / ms


def print_table(rows: dict[str, dict[str, float]], peers: list[str]) -> None:
    columns = ["Net", "netc", *peers, f"vs {peers[0]}", "vs fastest"]
    print("|", " | ".join(columns), "|\n|---|" + "---:|" * (len(columns) - 1))
    for net, times in rows.items():
        cells = [f"{times[engine]:.1f}" if engine in times else "-" for engine in ("netc", *peers)]
        print("|", " | ".join([net, *cells, *(f"{ratio:.2f}×" for ratio in speed_ups(times))]), "|")
    means = (geometric_mean(column) for column in zip(*map(speed_ups, rows.values()), strict=True))
    print(
        "| Geometric mean |" + " |" * (len(peers) + 1), " | ".join(f"**{mean:.2f}×**" for mean in means), "|"
    )


def draw_chart(tables: dict[int, dict[str, dict[str, float]]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(tables)
    for i, (threads, rows) in enumerate(tables.items()):
        ratios = [speed_ups(times)[1] for times in rows.values()]
        bars = axes.barh(np.arange(len(rows)) + i * height, ratios, height, label=f"{threads} thread(s)")
        axes.bar_label(bars, fmt=" %.2f", fontsize=8)
    axes.set_yticks(np.arange(len(rows)) + 0.4 - height / 2, rows)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("netc's speed, with each net's fastest peer at 1")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(tables), frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="+", type=Model.parse, metavar="MODEL")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=list(PEERS), help="the first is the oracle"
    )
    parser.add_argument("--arch", help="hold netc to this architecture")
    parser.add_argument("--chart", metavar="PICTURE")
    args = parser.parse_args()

    times = {str(model): measure(model.with_batch(args.batch), args) for model in args.models}
    tables = {threads: {net: times[net][threads] for net in times} for threads in args.threads}
    for threads, rows in tables.items():
        print(
            f"\nBatch {args.batch}, {threads} thread(s), in ms. A dash is a peer that failed or was wrong.\n"
        )
        print_table(rows, args.peers)
    if args.chart:
        draw_chart(tables, args.chart)


if __name__ == "__main__":
    main()
