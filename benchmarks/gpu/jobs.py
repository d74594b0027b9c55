"""What the bundle runs. Its builder goes through the same steps, which leaves every module in the cache."""

import re
import warnings
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks.nets import Model
from netc.backends import Target, tvm
from netc.backends.tvm.lowering.executable import Executable
from netc.graph import Graph
from netc.train import Engine, Solver
from netc.train.caffe import CaffeSolver
from netc.train.darknet import DarknetSolver

THREADS = 8  # Of the CPU's modules, which only give the expected results.


class BundleEngine(Engine):
    """An engine on TVM. The builder has another way to `start` what it has planned."""

    def __init__(self, target: Target, start: Callable[..., Any] = tvm.start) -> None:
        super().__init__(replace(target, backend="tvm"))
        self.start = start

    def plan(self, graph: Graph) -> Executable:
        return tvm.prepare(graph, replace(self.target, threads=THREADS))

    def build(self, graph: Graph) -> Any:
        return self.start(self.plan(graph), self.target, self.device_state)


@dataclass(frozen=True)
class Job:
    """A forward pass of a model, or one update."""

    name: str
    model: Model
    trains: bool

    def copied_to(self, folder: Path, tiny: bool = False) -> "Job":
        """The job on a copy of its definition alone. A `tiny` one has an eighth of the channels."""
        text, shape = self.model.path.read_text(), self.model.shape
        if tiny:
            text = re.sub(r"(filters=|num_output: )(\d+)", lambda m: m[1] + str(_narrowed(int(m[2]))), text)
            text = re.sub(r"kernel_size: 7\s+stride: 1\b", "global_pooling: true", text)
            shape = min(shape[0], 2), shape[1], *(n if n <= 64 else n // 200 * 32 or 32 for n in shape[2:])
        (path := folder / f"{zlib.crc32(text.encode()):08x}{self.model.path.suffix}").write_text(text)
        return replace(self, model=Model(path, shape))

    @property
    def batch(self) -> dict[str, Any]:
        return self.model.batch(self.trains)

    def graph(self) -> Graph | None:
        """That of a forward pass. A solver makes its own."""
        return None if self.trains else self.model.net().lower().graph

    def solver(self, engine: BundleEngine) -> Solver:
        definition = self.model.write_solver(self.model.path.parent)
        with warnings.catch_warnings(action="ignore"):
            if self.model.is_cfg:
                return DarknetSolver(definition, None, engine, seed=0)
            return CaffeSolver(definition, None, engine)


def _narrowed(channels: int) -> int:
    return channels // 8 if channels % 32 == 0 else channels
