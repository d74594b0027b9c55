"""A forward pass on the TVM back end beside every peer, in float32, with the results checked.

Peers get netc's plain export, which for a YOLO ends at the raw heads. netc's time includes decoding.
"""

import argparse
import os
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

import netc
import netc.export
from benchmarks.peers import PEERS, Run
from benchmarks.race import race
from tests import reference

SUITES = {
    "yolov3": ["darknet/yolov3:416", "darknet/yolov3-tiny:416"],
    "main": [
        *("darknet/yolov3:416", "darknet/yolov3-tiny:416", "darknet/yolov4:416", "darknet/yolov4-tiny:416"),
        *("darknet/trained-yolo-fastest-1.1:320", "caffe/vgg16-v1:224", "caffe/resnet50:224"),
        *("caffe/googlenet:224", "caffe/mobilenet-v2:224", "caffe/openpose-coco:184"),
    ],
    "other": [
        *("darknet/yolov2:352", "darknet/yolov7-tiny:480", "darknet/darknet53:288", "darknet/yolov3-spp:320"),
        *(
            "caffe/squeezenet-1.1:259",
            "caffe/densenet121:224",
            "caffe/inception-v3:299",
            "caffe/mobilenet-v1:192",
        ),
    ],
}
TOLERANCE = 1e-3


def load(folder: Path, weights: Path | None, shape: tuple[int, ...], outputs: list[str] | None = None) -> Any:
    case = reference.zoo().Case.load(folder)
    dialect = "alexeyab" if case.spec["framework"] == "darknet" else None
    with chdir(folder):
        inputs = dict.fromkeys(case.spec["inputs"], shape)
        return netc.load(case.model, weights, inputs=inputs, outputs=outputs, dialect=dialect)


def ours(folder: Path, weights: Path | None, x: Any, threads: int, arch: str | None) -> Run:
    from netc.backends import tvm
    from netc.graph.simplify import simplify

    graph = load(folder, weights, x.shape).lower().graph
    program, feed = tvm.build(simplify(graph), "cpu", threads, arch), dict.fromkeys(graph.inputs, x)
    return lambda: list(program.run(feed).values())


def error(actual: Any, expected: Any) -> float:
    """The reference cases' measure, over all outputs."""
    pairs = ((np.ravel(a), e.ravel()) for a, e in zip(actual, expected, strict=True))
    return max(float(np.max(abs(a - e) / (abs(e) + np.sqrt(np.mean(e**2)) + 1e-12))) for a, e in pairs)


def measure(net: str, batch: int, threads: int, args: argparse.Namespace) -> dict[str, float]:
    name, size = net.split(":")
    case = reference.zoo().Case.load(reference.SHARED / "zoo" / name)
    (spec,) = case.spec["inputs"].values()
    shape = batch, spec["shape"][1], int(size), int(size)
    x = np.random.default_rng(0).uniform(spec["low"], spec["high"], shape).astype(np.float32)
    with tempfile.TemporaryDirectory() as scratch:
        weights, model, single = (
            case.weights(scratch),
            Path(scratch, "net.onnx"),
            Path(scratch, "single.onnx"),
        )
        loaded = load(case.folder, weights, shape)
        heads = [y.name for y in netc.export.save(loaded, model, target="npu").skeleton.graph.output]
        netc.export.save(load(case.folder, weights, (1, *shape[1:])), single, target="npu")
        module = loaded.compile("onnxruntime")
        decoded = list(module.run(dict.fromkeys(module.inputs, x)).values())
        del loaded, module

        engines = {"netc": partial(ours, case.folder, weights, x, threads, args.arch)}
        for peer in args.peers:
            engines[peer] = partial(PEERS[peer], single if peer == "ncnn" else model, heads, x, threads)
        times, results = race(engines, args.rounds)
    assert error(results.pop("netc"), decoded) <= TOLERANCE, f"netc is wrong on {net}"
    expected = results[args.peers[0]]
    wrong = [peer for peer, result in results.items() if not error(result, expected) <= TOLERANCE]
    return {engine: ms for engine, ms in times.items() if engine not in wrong}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", default=["main"], help=f"{', '.join(SUITES)}, or CASE:SIZE")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=list(PEERS), help="the first is the oracle"
    )
    parser.add_argument("--arch", help="hold netc to this architecture")
    args = parser.parse_args()

    for threads in args.threads:
        columns = ["Net", "netc", *args.peers, f"vs {args.peers[0]}", "vs fastest"]
        print(f"\nBatch {args.batch}, {threads} thread(s), ms; - is a peer that failed or was wrong.\n")
        print("|", " | ".join(columns), "|\n|" + "---|" * len(columns), flush=True)
        ratios = []
        for net in (net for name in args.nets for net in SUITES.get(name, [name])):
            times = measure(net, args.batch, threads, args)
            ms = times.pop("netc")
            ratios.append((times[args.peers[0]] / ms, min(times.values()) / ms))
            cells = [f"{times[peer]:.1f}" if peer in times else "-" for peer in args.peers]
            cells = [net.split("/")[1], f"{ms:.1f}", *cells, *(f"{ratio:.2f}x" for ratio in ratios[-1])]
            print("|", " | ".join(cells), "|", flush=True)
        means = (f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
        print("| geometric mean |" + " |" * (len(args.peers) + 1), " | ".join(means), "|")


if __name__ == "__main__":
    main()
