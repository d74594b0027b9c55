"""Darknet's solver on two ranks."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import netc
from tests.train.launchers import TWO_RANKS
from tests.train.squares import DETECTOR, seen, write_cfg, write_data

pytest.importorskip("mpi4py")

SCRIPT = """
import netc, numpy as np
solver = netc.solver("half.cfg", "start.weights", backend="onnxruntime", threads=1)
rank = solver.engine.ranks.rank
for _ in range(3):
    solver.step({name: array[4 * rank : 4 * rank + 4] for name, array in np.load("batch.npz").items()})
solver.save(f"rank{rank}.weights")
"""


def on_two_ranks(*arguments):
    command = [*TWO_RANKS["launcher"], sys.executable, *arguments]
    return subprocess.run(
        command, env=TWO_RANKS["env"], capture_output=True, text=True, timeout=300, check=True
    )


def test_two_ranks_give_the_weights_of_one_with_twice_the_batch():
    layers, random = DETECTOR.replace("batch_normalize=1", ""), np.random.default_rng(0)
    write_cfg(layers, "half.cfg", batch=4, subdivisions=2, learning_rate=0.01, decay=0.1)
    alone = netc.solver(write_cfg(layers, learning_rate=0.01, decay=0.1), backend="onnxruntime", threads=1)
    alone.save("start.weights")
    batch = {
        "data": random.random((8, 3, 32, 32)),
        "boxes": random.uniform(0.2, 0.8, (8, 2, 5)) * [1, 1, 1, 1, 0],
    }
    np.savez("batch.npz", **batch)
    for _ in range(3):
        alone.step(batch)
    alone.save("alone.weights")

    on_two_ranks("-m", "mpi4py", "-c", SCRIPT)

    expected, *ranks = (
        np.fromfile(f"{name}.weights", "f4", offset=20) for name in ("alone", "rank0", "rank1")
    )
    assert_allclose(ranks, [expected] * 2, atol=1e-5)


def test_only_the_first_rank_logs_scores_and_saves():
    files = write_data(), write_cfg(DETECTOR + "random=1")

    log = on_two_ranks(
        "-m", "netc", "train", *files, "--map", "--no-chart", "--backend", "onnxruntime"
    ).stderr

    assert (log.count("avg loss"), log.count("mAP"), log.count("48 images")) == (3, 1, 1)
    assert seen("backup/net_final.weights") == 24
