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
from typing import Any

import numpy as np

import netc
from benchmarks.race import race
from tests.reference import SHARED

JOBS = {
    "LeNet": ("tasks/lenet/lenet_train_test.prototxt", (64, 1, 28, 28)),
    "fashion-yolo": ("tasks/fashion-boxes/fashion-yolo.cfg", (16, 3, 128, 160)),
    "YOLOv3-tiny": ("zoo/darknet/yolov3-tiny/yolov3-tiny.cfg", (4, 3, 416, 416)),
}


def batch_for(shape: tuple[int, ...]) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    boxes = rng.uniform(0.2, 0.6, (shape[0], 6, 5)).astype(np.float32)
    boxes[..., 4] = labels = rng.integers(0, 10, (shape[0], 1)).astype(np.float32)
    return {
        "data": rng.random(shape, np.float32),
        **({"label": labels[:, 0]} if shape[1] == 1 else {"boxes": boxes}),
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
    layers, batch = netc.load(model, phase="train").proto.layer, batch_for(shape)
    data = torch.from_numpy(batch["data"]).contiguous(memory_format=torch.channels_last)
    modules: dict[int, Any] = {}

    def loss() -> Any:
        blobs, total = {"data": data}, 0
        for number, layer in enumerate(layers):
            bottoms = [blobs[name] for name in layer.bottom if name in blobs]
            if layer.type == "SoftmaxWithLoss":
                total += torch.nn.functional.cross_entropy(
                    bottoms[0], torch.from_numpy(batch["label"]).long()
                )
            elif layer.type.startswith("Yolo") and bottoms:
                total += bottoms[0].square().mean()
            elif bottoms and layer.type not in ("Silence", "Detections"):
                if number not in modules:
                    modules[number] = torch_layer(torch, layer, bottoms[0].shape)
                blobs.update(dict.fromkeys(layer.top, modules[number](*bottoms)))
        return total

    loss()
    net = torch.nn.ModuleList(m for m in modules.values() if isinstance(m, torch.nn.Module))
    net.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(net.parameters(), lr=1e-3, momentum=0.9, weight_decay=5e-4, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return with_peak_memory(step)


def torch_layer(torch: Any, layer: Any, shape: tuple[int, ...]) -> Any:
    nn, conv, pool = torch.nn, layer.convolution_param, layer.pooling_param
    match layer.type:
        case "Convolution":
            geometry = conv.kernel_size[0], (conv.stride or [1])[0], (conv.pad or [0])[0]
            return nn.Conv2d(shape[1], conv.num_output, *geometry, bias=conv.bias_term)
        case "InnerProduct":
            return nn.Sequential(
                nn.Flatten(), nn.Linear(np.prod(shape[1:]), layer.inner_product_param.num_output)
            )
        case "BatchNorm":
            return nn.BatchNorm2d(shape[1])
        case "Scale" | "Split":  # BatchNorm2d has the scale and the bias.
            return nn.Identity()
        case "ReLU":
            slope = layer.relu_param.negative_slope
            return nn.LeakyReLU(slope, inplace=True) if slope else nn.ReLU(inplace=True)
        case "Pooling":
            return nn.MaxPool2d(pool.kernel_size, pool.stride)
        case "Upsample":
            return nn.Upsample(scale_factor=layer.upsample_param.scale)
        case "Concat":
            return lambda *parts: torch.cat(parts, 1) if parts[1:] else parts[0]
        case "Eltwise":
            return torch.add
    # Darknet's pooling with stride 1, which pads after the map alone.
    assert "Pool" in layer.type, layer.type
    return nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), nn.MaxPool2d(2, 1))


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
