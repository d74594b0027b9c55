import numpy as np

from netc import backends
from netc.backends import Target
from netc.graph import Graph, ops
from netc.train import scaling


def test_the_scale_halves_on_overflow_and_doubles_after_a_streak(backend, monkeypatch):
    monkeypatch.setattr(scaling, "UPDATES_BEFORE_DOUBLING", 2)
    scale, w, g = (
        scaling.LossScale(),
        ops.variable(array=np.zeros(2, np.float32)),
        ops.input(name="g", shape=(2,)),
    )
    program = backends.build(Graph({"g": g}, {}, scale.guarded({w: w - g}, [g])), Target(backend, threads=1))

    seen = []
    for gradient in 1, np.inf, np.nan, 1, 1, 1, 1:
        program.run({"g": np.float32([1, gradient])})
        seen.append((w.array[0], scale.factor.array.item()))

    assert seen == [(-1, 1024), (-1, 512), (-1, 256), (-2, 256), (-3, 512), (-4, 512), (-5, 1024)]
