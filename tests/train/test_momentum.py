"""A resumed Darknet run goes on with its momentum."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from tests.train.squares import write_cfg, write_data

BATCH = {
    "data": np.random.default_rng(0).random((8, 3, 32, 32)),
    "boxes": np.tile([0.5, 0.5, 0.3, 0.3, 1], (8, 1, 1)),
}


def after(updates, weights=None, dialect=None):
    solver = netc.solver(
        "net.cfg", weights, data="obj.data", dialect=dialect, backend="onnxruntime", threads=1
    )
    for _ in range(updates):
        solver.step(BATCH)
    return solver


@pytest.mark.parametrize(("adam", "dialect"), [(0, "alexeyab"), (1, "alexeyab"), (1, "pjreddie")])
def test_a_resumed_run_ends_as_an_unbroken_one_does(adam, dialect):
    write_data(), write_cfg(adam=adam, learning_rate=0.01)
    unbroken = after(3, dialect=dialect)
    unbroken.snapshot()
    for _ in range(2):
        unbroken.step(BATCH)

    resumed = after(2, "backup/net_last.weights", dialect)
    Path("backup/net_last.momentum").write_bytes(b"PK\3\4 cut short")
    without = after(2, "backup/net_last.weights", dialect)

    assert_allclose(resumed.blobs["layer0"][0], unbroken.blobs["layer0"][0], atol=1e-6)
    assert np.abs(without.blobs["layer0"][0] - unbroken.blobs["layer0"][0]).max() > 1e-4


def test_the_momentum_of_other_weights_is_not_taken():
    write_data(saveweights=1), write_cfg(learning_rate=0.01)
    first = after(1)
    first.snapshot()
    first.step(BATCH)
    first.snapshot()

    beside = after(1, "backup/net_1.weights")
    Path("backup/net_last.momentum").unlink()

    assert np.array_equal(beside.blobs["layer0"][0], after(1, "backup/net_1.weights").blobs["layer0"][0])
