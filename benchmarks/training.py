"""One SGD update on the TVM back end beside PyTorch's, channels-last, on a batch that is in memory.

PyTorch gets the same layers. For a YOLO its loss is a bare sum of squares, while netc's time includes
matching the targets.
"""

import argparse
import os
import resource
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import netc
from benchmarks.race import race
from benchmarks.torch_nets import TorchNet, batch_for
from tests.reference import SHARED

JOBS = {
    "LeNet": ("tasks/lenet/lenet_train_test.prototxt", (64, 1, 28, 28)),
    "fashion-yolo": ("tasks/fashion-boxes/fashion-yolo.cfg", (16, 3, 128, 160)),
    "YOLOv3-tiny": ("zoo/darknet/yolov3-tiny/yolov3-tiny.cfg", (4, 3, 416, 416)),
}


def with_peak_memory(step: Callable[[], object]) -> Callable[[], float]:
    """After a few updates, each gives the most MB that the process has held."""
    for _ in range(3):
        step()

    def run() -> float:
        step()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    return run


def ours(model: Path, shape: tuple[int, ...], threads: int, folder: str) -> Callable[[], float]:
    sys.modules["torch"] = None  # type: ignore[assignment]  # TVM would import it, into our figure for memory.
    os.chdir(folder)
    if model.suffix == ".cfg":
        warnings.simplefilter("ignore")  # The first of two equal keys wins.
        definition = Path(model.name)
        definition.write_text(model.read_text().replace("[net]", f"[net]\nbatch={shape[0]}\nsubdivisions=1"))
    else:
        shutil.copytree(model.parent, "examples/mnist", dirs_exist_ok=True)
        definition = Path("examples/mnist/lenet_solver.prototxt")
    solver = netc.solver(definition, backend="tvm", threads=threads)
    return with_peak_memory(partial(solver.step, batch_for(shape)))


def pytorch(model: Path, shape: tuple[int, ...], threads: int) -> Callable[[], float]:
    import torch

    torch.set_num_threads(threads)
    net = TorchNet(netc.load(model, phase="train").proto.layer, batch_for(shape), training=True)
    batch, optimizer = net.tensors(batch_for(shape)), net.optimizer()

    def step() -> None:
        optimizer.zero_grad()
        sum(net.forward(batch)).backward()
        optimizer.step()

    return with_peak_memory(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()

    for threads in args.threads:
        print(f"\nOne update, {threads} thread(s).\n")
        print("| Net | Batch | netc, ms | PyTorch, ms | netc, MB | PyTorch, MB | Speed-up |\n|" + "---|" * 7)
        ratios = []
        for name in args.jobs:
            path, shape = JOBS[name]
            with tempfile.TemporaryDirectory() as folder:
                job = SHARED / path, shape, threads
                engines = {"netc": partial(ours, *job, folder), "PyTorch": partial(pytorch, *job)}
                times, memory = race(engines, args.rounds)
            ratios.append(times["PyTorch"] / times["netc"])
            cells = *(f"{ms:.1f}" for ms in times.values()), *(f"{mb:.0f}" for mb in memory.values())
            print(f"| {name} | {shape[0]} |", " | ".join(cells), f"| {ratios[-1]:.2f}x |", flush=True)
        print(f"| geometric mean | | | | | | {geometric_mean(ratios):.2f}x |")


if __name__ == "__main__":
    main()
