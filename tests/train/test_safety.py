"""Checks and snapshots: signals, kills, a full disk, divergence, and what a person sees meanwhile."""

import csv
import os
import pty
import random
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import netc
from netc.frontends.caffe.solverstate import read_state
from netc.train import metrics
from netc.wire import fields
from tests.train.job import blobs, start_training, train, wait_for, write_database, write_job

FOR_EVER = 10**9


def states():
    """The iterations that have a state, in order."""
    return sorted(int(path.stem.rpartition("_")[2]) for path in Path().glob("out_iter_*.solverstate"))


def contents():
    return {path.name: path.read_bytes() for path in Path().glob("out_iter_*")}


@pytest.mark.parametrize("kills", [4, pytest.param(20, marks=pytest.mark.exhaustive)])
def test_a_killed_run_always_resumes_from_a_whole_snapshot(kills):
    # Writing takes most of this run's time, so most kills land in a snapshot.
    write_job(width=4000, snapshot=1, display=1, base_lr=1e-4, max_iter=FOR_EVER)
    moments, resume = random.Random(0), []
    for _ in range(kills):
        with start_training(*resume) as run:
            wait_for(run, "Snapshotting solver state")
            time.sleep(moments.uniform(0, 0.05))
            run.kill()

        assert all(len(blobs(path)) == 6 for path in Path().glob("out_iter_*.caffemodel"))
        for state in map(read_state, Path().glob("out_iter_*.solverstate")):
            assert len(state.histories) == 6 and state.find_weights().exists()
        resume = ["--snapshot", f"out_iter_{states()[-1]}.solverstate"]

    last = states()[-1] + 2
    write_job(width=4000, base_lr=1e-4, max_iter=last)
    assert train(*resume) == 0
    assert states()[-1] == last > kills


def test_a_snapshot_that_does_not_fit_on_the_disk_is_reported_and_earlier_ones_stay():
    write_job(width=400, max_iter=2)
    train()
    earlier = contents()
    write_job(width=400, snapshot=2)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    run = start_training("--snapshot", "out_iter_2.solverstate", preexec_fn=limit)

    assert "out_iter_4.solverstate: error: cannot write this file: File too large" in run.communicate()[1]
    assert run.returncode == 1
    assert contents() == earlier and not list(Path().glob("*.part"))


def test_hangup_snapshots_and_goes_on_and_the_other_signals_snapshot_and_stop():
    for stop in signal.SIGINT, signal.SIGTERM:
        write_job(max_iter=FOR_EVER, display=1000, snapshot_prefix=f'"{stop.name}"')
        with start_training() as run:
            wait_for(run, "Iteration 0, lr")
            run.send_signal(signal.SIGHUP)
            wait_for(run, "Snapshotting solver state")
            wait_for(run, ", lr")
            run.send_signal(stop)
            wait_for(run, "Optimization stopped early.")

        assert run.returncode == 0
        assert len(list(Path().glob(f"{stop.name}_iter_*"))) == 4


def test_divergence_stops_the_run_and_keeps_the_last_good_snapshot(capsys):
    write_job(lr_policy='"exp"', gamma=1e4, weight_decay=1, snapshot=1, max_iter=1000)

    assert train() == 1

    message = capsys.readouterr().err
    assert re.search(r'diverged: after \d+ updates .* in layer "scores" and 2 before it', message)
    assert f'The last good snapshot is "out_iter_{states()[-1]}.solverstate"' in message
    assert all(np.isfinite(x).all() for path in Path().glob("*.caffemodel") for x in blobs(path).values())


def test_a_nan_in_the_data_is_named_before_it_spoils_the_weights(capsys):
    with h5py.File("data.h5", "w") as file:
        file["data"], file["label"] = np.ones((12, 1, 6, 6)), np.zeros(12)
        file["data"][9, 0, 2, 2] = np.nan
    Path("list.txt").write_text("data.h5")
    source = 'hdf5_data_param { source: "list.txt" batch_size: 4 }'
    write_job(data=f'layer {{ name: "data" type: "HDF5Data" top: "data" top: "label" {source} }}')

    assert train() == 1

    assert '"data" of these files holds NaN' in capsys.readouterr().err and states() == [2]


def test_a_run_of_no_updates_says_so(capsys):
    write_job(max_iter=0)

    train()

    assert "solver.prototxt:5:1: warning: there is nothing to train" in capsys.readouterr().err


def test_a_new_run_leaves_anothers_snapshots_alone_unless_told(capsys):
    write_job(snapshot=3)
    train()
    earlier = contents()
    write_job(snapshot=3, random_seed=2)

    assert train() == train("--weights", "out_iter_6.caffemodel") == 1
    assert "--overwrite" in capsys.readouterr().err and contents() == earlier

    assert train("--snapshot", "out_iter_3.solverstate") == 1
    assert 'later snapshots, "out_iter_6.solverstate"' in capsys.readouterr().err and contents() == earlier

    assert train("--overwrite") == 0
    assert contents()["out_iter_3.caffemodel"] != earlier["out_iter_3.caffemodel"]


def test_a_snapshot_that_a_kill_cut_in_half_hinders_no_resumption():
    write_job(snapshot=3)
    train()
    Path("out_iter_6.solverstate").rename("elsewhere")
    assert train("--snapshot", "out_iter_3.solverstate") == 1

    Path("elsewhere").rename(".netc-0.part")
    assert train("--snapshot", "out_iter_3.solverstate") == 0


@pytest.mark.parametrize("resume", [[], ["--snapshot", "out_iter_3.solverstate"]], ids=["anew", "resumed"])
def test_the_metrics_of_another_course_are_set_aside(resume):
    write_job(snapshot=3, display=1)
    train()
    earlier = Path("out_metrics.csv").read_bytes()
    for path in Path().glob("out_iter_6.*" if resume else "out_iter_*"):
        path.unlink()

    assert train(*resume) == 0

    assert Path("out_metrics.old.csv").read_bytes() == earlier
    assert Path("out_metrics.csv").read_text().count("train/loss") == 7


@pytest.mark.parametrize("ending", ["caffemodel", "solverstate"])
def test_no_part_of_a_snapshot_is_resumed(ending):
    write_job(width=2, max_iter=2)
    train()
    write_job(width=2)
    path = Path(f"out_iter_2.{ending}")
    whole = path.read_bytes()
    ends = [field.start for field in fields(memoryview(whole))]  # Cut there, it is still a valid message.

    for size in *ends[:-1], len(whole) // 2:
        path.write_bytes(whole[:size])
        assert train("--snapshot", "out_iter_2.solverstate") == 1 and states() == [2]


def test_two_runs_at_once_cannot_share_a_prefix(capsys):
    write_job()

    with netc.solver("solver.prototxt").snapshots.claim(0, 6, 1):
        assert train("--overwrite") == 1

    assert "another run is writing" in capsys.readouterr().err


def test_a_disk_without_room_for_one_snapshot_is_refused_at_once():
    write_job()

    with (
        pytest.raises(netc.Error, match="the disk is full"),
        netc.solver("solver.prototxt").snapshots.claim(0, 6, 1 << 60),
    ):
        pass


def test_a_label_outside_the_classes_is_found_before_the_first_step(capsys):
    write_database(labels=[0, 1] * 14 + [3])
    write_job(display=1)

    assert train() == 1

    message = capsys.readouterr().err
    assert 'label 3, but SoftmaxWithLoss layer "loss" has 3 classes' in message and "Iteration" not in message
    with pytest.raises(netc.Error, match="label -1"):
        netc.solver("solver.prototxt", backend="onnxruntime").step(
            {"data": np.ones((1, 1, 6, 6)), "label": [-1]}
        )


def test_metrics_go_on_across_a_resumption_and_the_chart_is_drawn_on_the_way(monkeypatch):
    write_job(display=2, test_iter=1, test_interval=4, snapshot=4, max_iter=8)
    train()
    monkeypatch.setattr(metrics, "SECONDS_BETWEEN_CHARTS", 0)
    charts = set()

    resumed = netc.solver(
        "solver.prototxt", snapshot="out_iter_4.solverstate", backend="onnxruntime", threads=1
    )
    resumed.solve(overwrite=True, progress=lambda _: charts.add(Path("out_chart.png").read_bytes()))

    rows = list(csv.DictReader(Path("out_metrics.csv").read_text().splitlines()))
    assert [row["iteration"] for row in rows if row["metric"] == "train/loss"] == list("02468")
    assert [row["iteration"] for row in rows if row["metric"] == "test/accuracy"] == list("048")
    assert {row["value"] for row in rows if row["metric"] == "train/rate"} == {"0.01"}
    assert len(charts) == 2 and cv2.imread("out_chart.png").shape == (700, 900, 3)


def test_a_terminal_shows_a_bar_with_the_time_left():
    write_job(max_iter=50)
    screen, terminal = pty.openpty()
    shown = b""

    with start_training(stderr=terminal, env={**os.environ, "TERM": "xterm"}), suppress(OSError):
        os.close(terminal)
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)

    assert re.search(rb"50/50.*loss .* left", shown) and b"Optimization Done." in shown


MEASURE = """
import netc
solver, peaks = netc.solver("solver.prototxt", backend="{backend}", threads=1), []
def note(_):
    if solver.iteration in (1000, solver.max_iter):
        peaks.append(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
solver.solve(chart=False, progress=note)
print(*peaks)
"""


def test_memory_is_flat_over_ten_thousand_updates(backend):
    write_job(max_iter=11_000, display=1, test_iter=1, test_interval=100)

    run = subprocess.run(
        [sys.executable, "-c", MEASURE.format(backend=backend)], capture_output=True, check=True
    )

    early, late = map(int, run.stdout.split())
    assert late - early < 2048  # KiB
