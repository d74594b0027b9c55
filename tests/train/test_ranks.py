"""Data parallelism, and the launchers that start it."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.train.job import distance, start_training, train, wait_for, write_job
from tests.train.launchers import OPEN_MPI, TWO_RANKS, workers

needs_open_mpi = pytest.mark.skipif(not shutil.which(OPEN_MPI[0]), reason="needs Debian's openmpi-bin")


@pytest.fixture(autouse=True)
def mpi():
    pytest.importorskip("mpi4py")


def finish(run):
    """The rest of the log. A job that hangs is ended, and fails the test."""
    try:
        return run.communicate(timeout=300)[1]
    finally:
        run.kill()


def test_two_ranks_give_the_weights_of_one_with_twice_the_batch(backend):
    # The hidden layer takes more than one bucket.
    settings = {"width": 17_000, "max_iter": 12, "display": 4, "clip_gradients": 1, "weight_decay": 0.01}
    write_job(batch=8, snapshot_prefix='"one"', **settings)
    assert train() == 0
    write_job(batch=4, snapshot_prefix='"two"', **settings)

    log = finish(start_training("--backend", backend, **TWO_RANKS))

    assert log.count("Optimization Done.") == 1
    assert distance("two_iter_12.caffemodel", "one_iter_12.caffemodel") < 1e-4


def test_naming_two_gpus_starts_two_ranks():
    write_job(batch=8, iter_size=2, snapshot_prefix='"one"')
    assert train() == 0
    write_job(batch=4, iter_size=2, snapshot_prefix='"two"')

    finish(start_training("-gpu", "0,1", "--device", "cpu"))

    assert distance("two_iter_6.caffemodel", "one_iter_6.caffemodel") < 1e-4


def test_one_ranks_failure_ends_the_job():
    write_job(snapshot_prefix='"lost/out"')  # Only the first rank looks.

    run = start_training(**TWO_RANKS)

    assert 'no folder "lost"' in finish(run) and run.returncode != 0


FAILING_RANK = """
from netc.train.caffe import CaffeSolver

def before_step(solver):
    if (solver.engine.ranks.rank, solver.iteration) == (1, 4):
        raise ZeroDivisionError

CaffeSolver.before_step = before_step
"""


def test_an_exception_in_another_rank_leaves_the_first_ranks_snapshot():
    write_job(snapshot=4, snapshot_prefix='"whole"')
    finish(start_training(**TWO_RANKS))
    write_job()
    Path("failing.py").write_text(FAILING_RANK)

    run = start_training("--plugin", "failing.py", **TWO_RANKS)

    assert "ZeroDivisionError" in finish(run) and run.returncode != 0
    assert Path("out_iter_4.caffemodel").read_bytes() == Path("whole_iter_4.caffemodel").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"launcher": [*OPEN_MPI, "-n", "2"], "env": TWO_RANKS["env"]}, marks=needs_open_mpi),
        {"env": {**TWO_RANKS["env"], "SLURM_STEP_NUM_TASKS": "2"}},
    ],
    ids=["Open MPI", "Slurm's variable"],
)
def test_a_launcher_that_mpi_cannot_join_is_refused(options):
    write_job()

    run = start_training("--gpu", "0,1", "--device", "cpu", **options)

    assert "MPICH cannot join them" in finish(run) and run.returncode == 1
    assert not list(Path().glob("out*"))


@needs_open_mpi
def test_open_mpis_launcher_works_with_its_library_and_a_survivor_saves():
    write_job(max_iter=10**9, display=10)
    run = start_training(launcher=[*OPEN_MPI, "-n", "2"], env={**os.environ, "MPI4PY_LIBMPI": "libmpi.so.40"})
    wait_for(run, "Iteration 10, lr")

    os.kill(workers(run.pid)[0], signal.SIGKILL)

    finish(run)
    deadline = time.monotonic() + 30  # This launcher does not wait for the rank that saves.
    while not list(Path().glob("out_iter_*.solverstate")):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_launcher_snapshots_and_stops_all_ranks(stop):
    write_job(max_iter=10**9, display=1000)
    run = start_training("-gpus", "0,1", "--device", "cpu")
    wait_for(run, "Iteration 0, lr")

    run.send_signal(stop)

    finish(run)
    assert len(list(Path().glob("out_iter_*"))) == 2


def test_the_launcher_outlives_a_hangup():
    write_job(max_iter=10**9, display=100)
    run = start_training("-gpus", "0,1", "--device", "cpu")
    wait_for(run, "Iteration 0, lr")

    run.send_signal(signal.SIGHUP)
    wait_for(run, "Iteration 100, lr")
    run.terminate()

    finish(run)
    assert len(list(Path().glob("out_iter_*"))) == 2
