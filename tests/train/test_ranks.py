"""Data parallelism, on shared memory."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.train.job import distance, start_training, train, wait_for, write_job

MPIEXEC = [
    Path(sys.executable).with_name("mpiexec"),
    "-launcher",
    "fork",
    "-hosts",
    "127.0.0.1",
    "-iface",
    "lo",
]
TWO_RANKS = {"launcher": [*MPIEXEC, "-n", "2"], "env": {**os.environ, "UCX_TLS": "self,sm"}}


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
