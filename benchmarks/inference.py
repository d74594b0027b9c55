"""A forward pass on the TVM back end beside every peer, at one precision, with the results checked.

Peers get netc's plain export, which for a YOLO ends at the raw heads. netc's time includes decoding.
"""

import argparse
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import netc
import netc.export
from benchmarks.nets import Model, parser_for
from benchmarks.peers import PEERS, Run, int8_beside, onnxruntime
from benchmarks.race import race
from netc.backends import Target
from netc.ir import Calibration
from netc.report.comparison import relative_error, typical_error

# netc's and the peers'. MNN's Winograd is off by more than 1e-3 on YOLOs, and stays in the race. So does
# any peer in int8 whose outputs are numbers at all: calibrating it on noise says nothing of its accuracy.
TOLERANCES = {"fp32": (1e-3, 1e-2), "half": (0.02, 0.1), "int8": (0.25, sys.float_info.max)}
OWN_FP32 = "netc fp32"
SAMPLES = 4  # Of noise, to calibrate on.


def ours(model: Model, x: Any, target: Target, calibration: Calibration) -> Run:
    from netc.backends import tvm

    graph = calibrated(model, calibration).lower().graph
    program, feed = tvm.build(graph, target), dict.fromkeys(graph.inputs, x)
    return lambda: list(program.run(feed).values())


def calibrate(model: Model) -> Calibration:
    net = model.with_batch(SAMPLES).net()
    return net.calibrate([dict.fromkeys(net.inputs, model.with_batch(SAMPLES).noise())]).calibration


def calibrated(model: Model, calibration: Calibration) -> netc.Net:
    net = model.net()
    return replace(net, model=replace(net.model, calibration=calibration))


def on_onnxruntime(net: Any, x: Any) -> list[Any]:
    module = net.compile("onnxruntime")
    return list(module.run(dict.fromkeys(module.inputs, x)).values())


def error(actual: Any, expected: Any, precision: str) -> float:
    """The worst over all outputs, by the measure of `netc verify`. A NaN counts as infinite."""
    measure = relative_error if precision == "fp32" else typical_error
    return float(np.max([measure(np.ravel(a), np.ravel(e)) for a, e in zip(actual, expected, strict=True)]))


def measure(model: Model, args: argparse.Namespace) -> dict[int, dict[str, float]]:
    """Each engine's time, for each count of threads."""
    x, batch, precision = model.noise(), model.shape[0], args.precision
    calibration = calibrate(model) if precision == "int8" else Calibration()
    tolerance, peer_tolerance = TOLERANCES[precision]
    with tempfile.TemporaryDirectory() as scratch:
        files = {size: Path(scratch, f"batch{size}.onnx") for size in (1, batch)}
        for size, file in files.items():
            saved = netc.export.save(model.with_batch(size).net(), file, target="npu", opset=13)
        if precision == "int8":
            net = calibrated(model, calibration)
            netc.export.save(net, int8_beside(files[batch]), target="npu", precision="int8")
        heads = [y.name for y in saved.skeleton.graph.output]
        decoded, raw = on_onnxruntime(model.net(), x), onnxruntime(files[batch], heads, x, 0)()

        times = {}
        for threads in args.threads:
            target = Target(threads=threads, precision=precision, arch=args.arch)
            engines = {"netc": partial(ours, model, x, target, calibration)}
            if precision != "fp32":
                engines[OWN_FP32] = partial(ours, model, x, replace(target, precision="fp32"), calibration)
            for peer in args.peers:
                file = files[1 if peer == "ncnn" else batch]
                engines[peer] = partial(PEERS[precision][peer], file, heads, x, threads)
            times[threads], results = race(engines, args.rounds)
            assert error(results["netc"], decoded, precision) <= tolerance, f"netc is wrong on {model}"
            for peer in results.keys() & args.peers:
                if not error(results[peer], raw, precision) <= peer_tolerance:
                    del times[threads][peer]
            print(model, threads, times[threads], file=sys.stderr)
    return times


def speed_ups(times: dict[str, float]) -> tuple[float, float]:
    """Over the engine that comes after netc, and over the fastest peer."""
    ms, first, *_ = times.values()
    return first / ms, min(times[name] for name in times.keys() - {"netc", OWN_FP32}) / ms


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
    parser.add_argument("--precision", choices=PEERS, default="fp32")
    parser.add_argument("--peers", nargs="+", help="default: all that have the precision")
    parser.add_argument("--arch", help="hold netc to this architecture")
    parser.add_argument("--chart", metavar="PICTURE")
    args = parser.parse_args()
    args.peers = args.peers or [*PEERS[args.precision]]
    if not PEERS[args.precision].keys() >= {*args.peers}:
        parser.error(f"the peers in {args.precision} are {', '.join(PEERS[args.precision])}")

    times = {str(model): measure(model.with_batch(args.batch), args) for model in args.models}
    tables = {threads: {net: times[net][threads] for net in times} for threads in args.threads}
    for threads, rows in tables.items():
        heading = f"Batch {args.batch}, {args.precision}, {threads} thread(s), in ms."
        print(f"\n{heading} A dash is a peer that failed or was wrong.\n")
        print_table(rows, args.peers if args.precision == "fp32" else [OWN_FP32, *args.peers])
    if args.chart:
        draw_chart(tables, args.chart)


if __name__ == "__main__":
    main()
