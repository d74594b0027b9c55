"""Inside the bundle: check each job against the CPU, and then time it beside PyTorch at the same precision.

Each run is waited for. Inputs are on the GPU, but netc's updates take their batch from the host, and its
YOLOs also decode their boxes and match their targets.
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.gpu.jobs import BundleEngine, Job
from benchmarks.nets import Model
from benchmarks.torch_nets import TorchNet
from netc.backends import Target
from netc.backends.tvm.cuda.device import CudaDevice
from netc.graph import Graph
from netc.report.comparison import relative_error

# Tensor cores keep 11 bits of each operand, and the errors of a hundred layers add up.
TOLERANCES = {"fp32": 1e-3, "tf32": 5e-2, "fp16": 5e-2}
UPDATES = 3

Run = Callable[[], object]


def milliseconds(run: Run, least: float) -> float:
    seconds: list[float] = []
    while len(seconds) < 2 or sum(seconds[1:]) < least:
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    return 1e3 * median(seconds[1:])


def ours(job: Job, graph: Graph | None, engine: BundleEngine) -> tuple[list[Any], Run]:
    """What the job gives, and the function to time. Updates give their losses, and how the weights moved."""
    if graph is None:
        solver, batch = job.solver(engine), job.batch
        losses, weights = [], []
        for _ in range(UPDATES):
            losses.append(solver.step(batch))
            weights.append(np.concatenate([x.ravel() for arrays in solver.blobs.values() for x in arrays]))
        return [np.array(losses), np.linalg.norm(weights[-1] - weights[0])], partial(solver.step, batch)
    program, ((name, x),) = engine.build(graph), job.batch.items()
    results = [*program.run({name: x}).values()]
    if engine.target.gpu is None:
        return results, partial(program.run, {name: x})
    (buffer := CudaDevice(0).allocate(x.shape)).upload(x)
    return results, partial(program.run, {name: buffer.tensor})


def pytorch(job: Job, precision: str) -> list[Run]:
    """An eager run and, if PyTorch has the GPU, a replay of it as a CUDA graph."""
    import torch

    device, half = "cuda" if torch.cuda.is_available() else "cpu", precision == "fp16"
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    net = TorchNet(job.model.layers(job.trains), {name: x[:2] for name, x in job.batch.items()}, job.trains)
    batch, kind = net.tensors(job.batch, device), torch.half if half and not job.trains else torch.float
    net.weights.to(device, kind).requires_grad_(job.trains)
    batch[net.picture], optimizer = batch[net.picture].to(kind), net.optimizer()

    def run() -> None:
        with torch.autocast(device, torch.half, enabled=half and job.trains, cache_enabled=False):
            ends = net.forward(batch)
        if job.trains:
            optimizer.zero_grad()
            sum(ends).backward()
            optimizer.step()

    if device == "cpu":
        return [run]
    with torch.cuda.stream(torch.cuda.Prefetch()):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run()
    return [lambda each=each: (each(), torch.cuda.synchronize()) for each in (run, graph.replay)]


def main() -> int:
    plan, wrong = json.loads(Path("plan.json").read_text()), 0
    print("| Job | Batch | Precision | Error | netc, ms | PyTorch, ms | as a graph, ms |\n|" + "---|" * 7)
    for name, file, shape, trains in plan["jobs"]:
        job = Job(name, Model(Path(file).absolute(), tuple(shape)), trains)
        graph = job.graph()
        expected, _ = ours(job, graph, BundleEngine(Target(arch=plan["cpu"])))
        for precision in plan["precisions"]:
            actual, run = ours(
                job, graph, BundleEngine(Target(device="cuda", precision=precision, arch=plan["arch"]))
            )
            error = np.max([*map(relative_error, actual, expected)])
            if not error <= TOLERANCES[precision]:
                wrong, cells = wrong + 1, ["WRONG"]
            else:
                runs = [run]
                with suppress(NotImplementedError):
                    runs += pytorch(job, precision) if find_spec("torch") else []
                cells = [f"{milliseconds(each, plan['seconds']):.3f}" for each in runs]
            row = job.name, str(shape[0]), precision, f"{error:.1e}", *cells, *"-" * (3 - len(cells))
            print("|", " | ".join(row), "|", flush=True)
    if "torch" in sys.modules and not sys.modules["torch"].cuda.is_available():
        print("PyTorch found no GPU, and ran on the CPU.")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
