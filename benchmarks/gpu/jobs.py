"""What the bundle runs. Its builder goes through the same steps, which leaves every module in the cache."""

import re
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import netc
from benchmarks.torch_nets import batch_for
from netc.backends import tvm
from netc.backends.tvm.lowering.executable import Executable
from netc.graph import Graph
from netc.ir import Weights
from netc.net import Net
from netc.train import Engine, Solver
from netc.train.caffe import CaffeSolver
from netc.train.darknet import DarknetSolver

THREADS = 8  # Of the CPU's modules, which only give the expected results.


@dataclass(frozen=True)
class Target(Engine):
    """An engine for a stated `arch`. The builder has another way to `start` what it has planned."""

    arch: str = ""
    start: Callable[..., Any] = tvm.start

    def plan(self, graph: Graph) -> Executable:
        return tvm.prepare(graph, self.device, THREADS, self.arch, self.precision)

    def build(self, graph: Graph) -> Any:
        return self.start(self.plan(graph), self.device, self.residence)


@dataclass(frozen=True)
class Job:
    """A forward pass of the net in `source`, or one update."""

    name: str
    source: str
    shape: tuple[int, ...]
    trains: bool = False

    def tiny(self) -> "Job":
        batch, channels, side, _ = self.shape
        side = {224: 32, 416: 64}.get(side, side)
        return replace(self, shape=(min(batch, 2), channels, side, side))

    @property
    def file(self) -> str:
        return f"{self.name} {self.shape[0]}{Path(self.source).suffix}"

    @property
    def batch(self) -> dict[str, Any]:
        batch = batch_for(self.shape)
        return batch if self.trains else {"data": batch["data"]}

    def definition(self, text: str, tiny: bool) -> str:
        """The net with this job's batch and size and, if `tiny`, an eighth of its channels."""
        batch, _, height, width = self.shape
        # Of two equal keys, the first wins.
        text = text.replace("[net]", f"[net]\nbatch={batch}\nsubdivisions=1\nheight={height}\nwidth={width}")
        if self.trains:
            text = re.sub(r"random\s*=\s*1", "", text).replace(
                "[net]", "[net]\nburn_in=0\nlearning_rate=1e-5"
            )
        if not tiny:
            return text
        text = re.sub(r"(filters=|num_output: )(\d+)", lambda m: m[1] + str(_narrowed(int(m[2]))), text)
        return re.sub(r"kernel_size: 7\s+stride: 1\b", "global_pooling: true", text)

    def net(self, folder: Path) -> Net:
        inputs = {name: array.shape for name, array in self.batch.items() if name != "boxes"}
        with warnings.catch_warnings(action="ignore"):
            return netc.load(folder / self.file, inputs=inputs, phase="train" if self.trains else "test")

    def graph(self, folder: Path) -> Graph:
        """The forward pass, with seeded weights under which the maps neither fade nor outgrow fp16."""
        net, rng, blobs = self.net(folder), np.random.default_rng(0), {}
        shapes = {name: [x.shape for x in arrays] for name, arrays in net.lower(blank=True).blobs.items()}
        branches = {name for layer in net.proto.layer if layer.type == "Eltwise" for name in layer.bottom}
        for layer in (layer for layer in net.proto.layer if shapes.get(layer.name)):
            first, *rest = blobs[layer.name] = [
                (rng.random(x, np.float32) - 0.5) / 10 for x in shapes[layer.name]
            ]
            if layer.type == "BatchNorm":
                for statistic in rest:
                    statistic += 1
            elif layer.type == "Scale":
                first += 0.25 if layer.top[0] in branches else 1
            else:  # Without large scores a softmax would be flat, whether they were right or wrong.
                first *= (45 if layer.type == "Convolution" else 1000) / np.sqrt(first[0].size)
        return replace(net, model=replace(net.model, weights=Weights("seeded", blobs))).lower().graph

    def solver(self, folder: Path, target: Target) -> Solver:
        with chdir(folder), warnings.catch_warnings(action="ignore"):
            if self.file.endswith(".cfg"):
                return DarknetSolver(self.file, None, target, seed=0)
            settings = 'base_lr: 0.01 momentum: 0.9 weight_decay: 0.0005 lr_policy: "fixed" random_seed: 0'
            Path("solver.prototxt").write_text(f'net: "{self.file}" {settings}')
            return CaffeSolver("solver.prototxt", None, target)


def _narrowed(channels: int) -> int:
    return channels // 8 if channels % 32 == 0 else channels


_NETS = [
    ("YOLOv3", "zoo/darknet/yolov3/yolov3.cfg", 416),
    ("YOLOv4-tiny", "zoo/darknet/yolov4-tiny/yolov4-tiny.cfg", 416),
    ("ResNet-50", "zoo/caffe/resnet50/deploy.prototxt", 224),
]
JOBS = [
    *(Job(name, source, (batch, 3, side, side)) for name, source, side in _NETS for batch in (1, 32)),
    Job("LeNet update", "tasks/lenet/lenet_train_test.prototxt", (64, 1, 28, 28), trains=True),
    Job("YOLOv3-tiny update", "zoo/darknet/yolov3-tiny/yolov3-tiny.cfg", (16, 3, 416, 416), trains=True),
]
