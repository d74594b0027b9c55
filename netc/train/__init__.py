"""Training: solvers whose step is a compiled graph."""

from collections.abc import Sequence

from netc.files import AnyPath
from netc.module import default_backend
from netc.train.loop import Solver
from netc.train.ranks import Ranks
from netc.train.step import Engine

__all__ = ["Engine", "Ranks", "Solver", "solver"]


def solver(
    definition: AnyPath,
    weights: AnyPath | Sequence[AnyPath] | None = None,
    *,
    backend: str | None = None,
    device: str = "cpu",
    threads: int | None = None,
    dialect: str | None = None,
    snapshot: AnyPath | None = None,
    stages: Sequence[str] = (),
    level: int | None = None,
    ranks: Ranks | None = None,
) -> Solver:
    """A solver for a Caffe solver.prototxt or a Darknet cfg.

    weights: where training starts. Caffe takes several files, of which later ones win.
    snapshot, stages, level: for Caffe, a .solverstate to resume from, and additions to `train_state`.
    ranks: the processes that train together. By default, all that mpiexec started.
    """
    from netc.train.caffe import CaffeSolver

    engine = Engine(backend or default_backend(device), device, threads, ranks or Ranks.detect())
    return CaffeSolver(
        definition, weights, engine, snapshot=snapshot, stages=stages, level=level, dialect=dialect
    )
