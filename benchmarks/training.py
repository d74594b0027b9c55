"""One SGD update on the TVM back end beside PyTorch's, channels-last, on a batch that is in memory.

PyTorch gets the same layers. For a YOLO or an SSD its loss is a bare sum of squares, while netc's time
includes matching the targets.
"""

import os
import resource
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import netc
from benchmarks.nets import Model, parser_for
from benchmarks.race import race
from benchmarks.torch_nets import TorchNet


def with_peak_memory(step: Callable[[], object]) -> Callable[[], float]:
    """After a few updates, each gives the most MB that the process has held."""
    for _ in range(3):
        step()

    def run() -> float:
        step()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    return run


def ours(model: Model, threads: int, precision: str, folder: Path) -> Callable[[], float]:
    sys.modules["torch"] = None  # type: ignore[assignment]  # TVM would import it, into our figure for memory.
    warnings.simplefilter("ignore")  # Of keys that a cfg has twice.
    solver = netc.solver(model.write_solver(folder), backend="tvm", threads=threads, precision=precision)
    return with_peak_memory(partial(solver.step, model.batch(training=True)))


def pytorch(model: Model, threads: int, precision: str) -> Callable[[], float]:
    import torch

    torch.set_num_threads(threads)
    net = TorchNet(model.layers(training=True), arrays := model.batch(training=True), training=True)
    batch, optimizer = net.tensors(arrays), net.optimizer()

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "half"):
            loss = sum(net.forward(batch))
        loss.backward()
        optimizer.step()

    return with_peak_memory(step)


def main() -> None:
    parser = parser_for(__doc__)
    model_type = partial(Model.parse, phase="train")
    parser.add_argument("models", nargs="+", type=model_type, metavar="MODEL", help="a net with a loss")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, len(os.sched_getaffinity(0))])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--precision", choices=("fp32", "half"), default="fp32", help="PyTorch's half is bfloat16"
    )
    args = parser.parse_args()

    for threads in args.threads:
        print(f"\nOne update, {threads} thread(s). A dash is an engine that failed.\n")
        print("| Net | Batch | netc, ms | PyTorch, ms | netc, MB | PyTorch, MB | Speed-up |\n|" + "---|" * 7)
        ratios = []
        for model in args.models:
            with tempfile.TemporaryDirectory() as folder:
                engines = {
                    "netc": partial(ours, model, threads, args.precision, Path(folder)),
                    "PyTorch": partial(pytorch, model, threads, args.precision),
                }
                times, memory = race(engines, args.rounds)
            cells = [f"{times[name]:.1f}" if name in times else "-" for name in engines]
            cells += [f"{memory[name]:.0f}" if name in times else "-" for name in engines]
            if both := len(times) == len(engines):
                ratios.append(times["PyTorch"] / times["netc"])
            cells.append(f"{ratios[-1]:.2f}x" if both else "-")
            print(f"| {model} | {model.shape[0]} |", " | ".join(cells), "|", flush=True)
        if ratios:
            print(f"| geometric mean | | | | | | {geometric_mean(ratios):.2f}x |")


if __name__ == "__main__":
    main()
