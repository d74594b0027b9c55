"""pycaffe programs under `netc python` beside real Caffe, with default settings, on all cores."""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.nets import Model, parser_for
from benchmarks.race import race
from benchmarks.whole_jobs import timed
from netc import caffe

PROGRAM = Path(__file__).with_name("pycaffe_program.py")
ITERATIONS = {"forward": (30, 500), "dream": (1, 2), "train": (100, 1000)}  # For Caffe, and for netc.


def compare(caffe_python: str, job: str, *words: object) -> None:
    """A job, and the median of its last third. Caffe has nothing to warm up, and makes fewer iterations."""
    few, count = ITERATIONS[job]
    with tempfile.TemporaryDirectory() as cache:
        runs = {
            "Caffe": ([caffe_python], few),
            "netc, cold": ([sys.executable, "-m", "netc", "python"], count),
            "netc, warm": ([sys.executable, "-m", "netc", "python"], count),
        }
        for engine, (python, iterations) in runs.items():
            done = timed(*python, PROGRAM, job, iterations, *words, cache=Path(cache), GLOG_minloglevel="2")
            seconds = json.loads(done.output.splitlines()[-1])
            late = median(seconds[len(seconds) * 2 // 3 :])
            figures = f"{done.seconds:.1f} | {seconds[0]:.2f} | {late * 1e3:.1f}"
            print(f"| {job} | {engine} | {iterations} | {figures} |")


def _module(model: Model, weights: Path) -> Any:
    module, x = model.net().compile("tvm"), model.noise()
    return lambda: module.run(dict.fromkeys(module.inputs, x))


def _pycaffe(model: Model, weights: Path) -> Any:
    caffe.set_backend("tvm")
    net, x = caffe.Net(model.path, weights, caffe.TEST), model.noise()
    net.blobs[net.inputs[0]].reshape(*x.shape)
    return lambda: net.forward(**{net.inputs[0]: x})


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Model.parse, metavar="MODEL", help="a deploy.prototxt")
    parser.add_argument("--caffe", metavar="PYTHON", help="a Python that has real pycaffe")
    parser.add_argument("--dream", nargs=3, metavar=("LAYER", "HEIGHT", "WIDTH"), help="also deep dream")
    parser.add_argument("--solver", help="also train with this, one step at a time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, forced = args.model.with_batch(1), Path(folder, "forced.prototxt")
        weights = model.write_weights(Path(folder))
        engines = {"Module.run": _module, "netc.caffe": _pycaffe}
        times, _ = race({name: partial(engine, model, weights) for name, engine in engines.items()}, 9)
        print(", ".join(f"{name}: {ms:.2f} ms" for name, ms in times.items()))
        if not args.caffe:
            return
        print(
            "| Program | Engine | Iterations | Process, s | First, s | Late, ms |\n|---|---|--:|--:|--:|--:|"
        )
        compare(args.caffe, "forward", model.path, weights, *model.shape[2:])
        if args.dream:
            forced.write_text(f"force_backward: true\n{model.path.read_text()}")
            compare(args.caffe, "dream", forced, weights, *args.dream)
        if args.solver:
            compare(args.caffe, "train", args.solver)


if __name__ == "__main__":
    main()
