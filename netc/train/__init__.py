"""Training: solvers whose step is a compiled graph."""

import os
from collections.abc import Sequence

from netc.backends import Target
from netc.errors import Error
from netc.files import AnyPath, Contents
from netc.frontends import is_darknet, model_source
from netc.train.engine import Engine
from netc.train.loop import Solver
from netc.train.ranks import Ranks

__all__ = ["Engine", "Ranks", "Solver", "solver"]


def solver(
    definition: AnyPath | Contents,
    weights: AnyPath | Contents | Sequence[AnyPath | Contents] | None = None,
    *,
    backend: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    precision: str = "fp32",
    dialect: str | None = None,
    snapshot: AnyPath | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    data: AnyPath | None = None,
    clear: bool = False,
    ranks: Ranks | None = None,
) -> Solver:
    """A solver for a Caffe solver.prototxt or a Darknet cfg, given by its path or its contents.

    weights: where training starts. Caffe takes several files, of which later ones win.
    precision: on a GPU, "tf32" or "fp16" multiply on tensor cores. Weights stay float32.
    snapshot, stages, level: for Caffe, a .solverstate to resume from, and additions to `train_state`.
    data, clear: for Darknet, a .data file to draw batches from, and whether to start again at update 0.
    ranks: the processes that train together. By default, all that mpiexec started.
    """
    from netc.train.caffe import CaffeSolver
    from netc.train.darknet import DarknetSolver

    engine = Engine(Target(backend, device, threads, precision), ranks or Ranks.detect())
    if is_darknet(model_source(definition)):
        if snapshot or not isinstance(weights, str | os.PathLike | Contents | None):
            raise Error("a cfg starts from one weights file", remedy="Give it as weights, also to resume.")
        return DarknetSolver(definition, weights, engine, data=data, dialect=dialect, clear=clear)
    if data or clear:
        raise Error("data and clear are for a Darknet cfg, and this is a Caffe solver")
    return CaffeSolver(
        definition, weights, engine, snapshot=snapshot, stages=stages, level=level, dialect=dialect
    )
