"""Inside the bundle: check the recorded cases, and each job against the CPU. Then time it beside PyTorch.

Each run is waited for. Inputs are on the GPU, but netc's updates take their batch from the host, and its
YOLOs also decode their boxes and match their targets.
"""

import json
import multiprocessing
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.gpu.jobs import Job, on_gpu
from benchmarks.nets import Model
from benchmarks.torch_nets import TorchNet
from netc import backends
from netc.backends import Target
from netc.backends.cores import usable_cores
from netc.backends.tvm.cuda.device import CudaDevice
from netc.graph import Graph
from netc.report.comparison import relative_error
from tests.backends.tvm.cuda.cases import KNOWN_MISSES, check_case
from tests.zoo.case import ZOO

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


def ours(job: Job, graph: Graph | None, target: Target) -> tuple[list[Any], Run]:
    """What the job gives, and the function to time. Updates give their losses, and how the weights moved."""
    if graph is None:
        solver, batch = job.solver(target), job.batch
        losses, weights = [], []
        for _ in range(UPDATES):
            losses.append(solver.step(batch))
            weights.append(np.concatenate([x.ravel() for arrays in solver.blobs.values() for x in arrays]))
        return [np.array(losses), np.linalg.norm(weights[-1] - weights[0])], partial(solver.step, batch)
    program, ((name, x),) = backends.build(graph, target), job.batch.items()
    results = [*program.run({name: x}).values()]
    if target.gpu is None:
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
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        run()
    return [lambda each=each: (each(), torch.cuda.synchronize()) for each in (run, graph.replay)]


def fault_of(case: str, precision: str) -> str:
    try:
        check_case(ZOO / case, precision)
    except Exception as error:
        verdict = "A known miss" if (Path(case).name, precision) in KNOWN_MISSES else "WRONG"
        return (
            f"{verdict}: {case} in {precision}: {type(error).__name__}: {' '.join(str(error).split())[:300]}"
        )
    return ""


def check_cases(plan: dict[str, Any], processes: int) -> int:
    """Print those that are wrong, and count them. Most of the time is NVRTC's, so they run side by side."""
    runs = [*product(plan["cases"], plan["precisions"])]
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        faults = [*filter(None, [job.result() for job in [pool.submit(fault_of, *run) for run in runs]])]
    print(
        *faults, f"{len(runs) - len(faults)} of {len(runs)} recorded cases are right.\n", sep="\n", flush=True
    )
    return sum(fault.startswith("WRONG") for fault in faults)


def time_jobs(plan: dict[str, Any]) -> int:
    """Print a table, and count the rows that are wrong."""
    wrong = 0
    print("| Job | Batch | Precision | Error | netc, ms | PyTorch, ms | as a graph, ms |\n|" + "---|" * 7)
    for name, file, shape, trains in plan["jobs"]:
        job = Job(name, Model(Path(file).absolute(), tuple(shape)), trains)
        graph = job.graph()
        expected, _ = ours(job, graph, Target("onnxruntime"))
        for precision in plan["precisions"]:
            actual, run = ours(job, graph, on_gpu(precision))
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
    return wrong


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("cases", "jobs"))
    parser.add_argument("--processes", type=int, default=usable_cores(), help="for the cases")
    args, plan, gpu = parser.parse_args(), json.loads(Path("plan.json").read_text()), CudaDevice(0)
    if gpu.arch != plan["arch"]:
        sys.exit(f"This bundle is for {plan['arch']}. Build it again, with --arch {gpu.arch}.")
    print(f"{gpu.name}, {gpu.arch}\n", flush=True)
    wrong = 0 if args.only == "jobs" else check_cases(plan, args.processes)
    return int(wrong + (0 if args.only == "cases" else time_jobs(plan)) > 0)


if __name__ == "__main__":
    sys.exit(main())
