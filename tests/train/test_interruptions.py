"""Both kinds of training, ended in every way at seeded moments. Each run must be saved whole, and resume."""

import logging
import os
import pty
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import pytest

import netc
from netc.backends.onnxruntime.program import Program
from netc.cli import main
from netc.train import Solver
from tests.train.job import NETC, QUICK, wait_for, write_job
from tests.train.launchers import MPICH, OVER_TCP, workers
from tests.train.squares import seen, write_cfg, write_data

ENGINE = {"backend": "onnxruntime", "threads": 1}
FOR_EVER = 10**6

pytestmark = pytest.mark.filterwarnings("ignore::netc.InputWarning")


class Caffe:
    files, mark = ["solver.prototxt"], ", lr = "

    def write(self, updates):
        Path("labelled.txt").write_text(Path("list.txt").read_text().replace("\n", " 1\n"))
        source = 'image_data_param { source: "labelled.txt" batch_size: 4 new_height: 6 new_width: 6 }'
        tops = 'top: "data" top: "label" transform_param { scale: 0.001 }'
        data = f'layer {{ name: "data" type: "ImageData" {tops} {source} }}'
        tests = {"test_iter": 1, "test_interval": 3}
        write_job(data=data, max_iter=updates, display=1, snapshot_prefix='"backup/net"', **tests)

    def solver(self):
        return netc.solver("solver.prototxt", **ENGINE)

    def weights(self, snapshot):
        return snapshot.with_suffix(".caffemodel").read_bytes()

    def snapshots(self):
        return {int(x.stem.rpartition("_")[2]): x for x in Path().glob("*/net_iter_*.solverstate")}

    def resuming(self, snapshot):
        return [*self.files, "--snapshot", str(snapshot)]


class Darknet:
    files, mark = ["obj.data", "net.cfg"], " avg loss"

    def write(self, updates):
        write_cfg(max_batches=updates, learning_rate=0.0001)

    def solver(self):
        return netc.solver("net.cfg", data="obj.data", **ENGINE)

    def weights(self, snapshot):
        return snapshot.read_bytes()

    def snapshots(self):
        return {seen(path) // 8: path for path in Path().glob("*/net_last.weights")}

    def resuming(self, snapshot):
        return [*self.files, str(snapshot)]


@pytest.fixture(params=[Caffe, Darknet])
def job(request):
    """No snapshot is due for a long while, so only the run's end can write one."""
    write_data(20, savelast=FOR_EVER, saveweights=FOR_EVER)
    request.param().write(FOR_EVER)
    return request.param()


@pytest.fixture
def moments(request):
    return random.Random(request.node.name)


@pytest.fixture(autouse=True)
def ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def weights(solver):
    solver.save("weights")
    return Path("weights").read_bytes()


def resume(job, least=1):
    """Take the latest snapshot two updates further, and give its iteration and its weights."""
    iteration, snapshot = max(job.snapshots().items())
    assert iteration >= least
    write_data(20), job.write(iteration + 2)
    saved = job.weights(snapshot)
    assert main(["train", *job.resuming(snapshot), *QUICK]) == 0
    assert max(job.snapshots()) == iteration + 2
    return iteration, saved


def solve(solver, at, act):
    """Run until `act`, which is called after update `at`, ends it. Give the weights after each update."""
    course = {}

    def progress(_):
        if not sys.getprofile():
            course[solver.iteration] = weights(solver)
        if solver.iteration == at:
            act()

    with pytest.raises((netc.Error, ZeroDivisionError, KeyboardInterrupt)):
        solver.solve(chart=False, progress=progress)
    return course


def fail(*_):
    raise ZeroDivisionError


def damage_the_pictures(solver, monkeypatch):
    for path in Path("pictures").glob("*.png"):
        path.write_bytes(b"")


def lose_the_folder_and_fail(solver, monkeypatch):
    shutil.rmtree("backup")
    fail()


def block_the_folder_and_stop(solver, monkeypatch):
    shutil.rmtree("backup")
    Path("backup").touch()
    solver.stop_requested = True


def break_the_log_and_fail(solver, monkeypatch):
    monkeypatch.setattr(logging.Logger, "handle", fail)
    monkeypatch.setattr(solver, "before_step", fail)


ENDS = {
    "callback": fail,
    "test": lambda solver, monkeypatch: monkeypatch.setattr(solver, "before_step", fail),
    "step": lambda solver, monkeypatch: monkeypatch.setattr(Program, "run", fail),
    "vanished pictures": lambda *_: shutil.rmtree("pictures"),
    "damaged pictures": damage_the_pictures,
    "vanished folder": lose_the_folder_and_fail,
    "blocked folder": block_the_folder_and_stop,
    "broken log": break_the_log_and_fail,
}


@pytest.mark.parametrize("end", ENDS)
def test_an_exception_leaves_every_update_saved(job, end, moments):
    solver, at = job.solver(), moments.randint(1, 9)

    with pytest.MonkeyPatch.context() as monkeypatch:
        course = solve(solver, at, lambda: ENDS[end](solver, monkeypatch))

    if Path("backup").is_file():
        Path("backup").unlink()
    assert resume(job, at) == (solver.iteration, course[solver.iteration])


def test_ctrl_c_at_any_call_leaves_a_whole_update_and_the_solver_goes_on(job, moments):
    solver = job.solver()

    def interrupt_after(calls):
        def count(*_):
            nonlocal calls
            if (calls := calls - 1) < 0:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

        sys.setprofile(count)

    for _ in range(20):
        solve(solver, solver.iteration + 1, lambda: interrupt_after(moments.randrange(1500)))

        iteration, snapshot = max(job.snapshots().items())
        assert iteration == solver.iteration and job.weights(snapshot) == weights(solver)
    assert not list(Path().glob("*/*unsound*"))
    resume(job, 20)


def test_ctrl_c_in_the_middle_of_an_update_waits_for_its_end(job, monkeypatch):
    solver, run = job.solver(), Program.run

    def interrupted(program, inputs):
        outputs = run(program, inputs)
        if solver.iteration == 4:
            signal.raise_signal(signal.SIGINT)
        return outputs

    with monkeypatch.context() as patch:
        patch.setattr(Program, "run", interrupted)
        solve(solver, 0, fail)

    assert resume(job) == (5, weights(solver))


def test_a_torn_update_is_saved_but_not_as_a_snapshot(job, monkeypatch, caplog):
    solver = job.solver()

    def tear(*_):
        next(filter(None, solver.blobs.values()))[0] += 1
        fail()

    solve(solver, 4, lambda: monkeypatch.setattr(Program, "run", tear))

    (path,) = Path("backup").glob("net_unsound_4.*")
    assert path.read_bytes() == weights(solver)
    assert not job.snapshots() and "update 5 was only partly applied" in caplog.text


def test_a_second_ctrl_c_ends_a_run_that_hangs(job, moments, monkeypatch):
    at, advance = moments.randint(1, 9), Solver._advance

    def hang(solver, progress):
        while solver.iteration == at:
            signal.raise_signal(signal.SIGINT)
            time.sleep(0.55)
        return advance(solver, progress)

    with monkeypatch.context() as patch:
        patch.setattr(Solver, "_advance", hang)
        assert main(["train", *job.files, *QUICK]) == 130

    assert resume(job)[0] == at


def test_a_log_a_table_and_a_chart_that_fail_stop_nothing(job, monkeypatch):
    job.write(5)
    Path("backup/net_metrics.csv").symlink_to("/dev/full")
    monkeypatch.setattr(sys, "stderr", Mock(**{"write.side_effect": OSError, "isatty.return_value": False}))
    assert main(["train", *job.files, *QUICK]) == 0

    Path("backup/net_metrics.csv").unlink()
    monkeypatch.setattr("matplotlib.figure.Figure", fail)
    assert job.solver().solve(overwrite=True) and max(job.snapshots()) == 5


@pytest.fixture
def start(job):
    """Starts the job in a process, which does not outlive the test."""
    runs = []

    def start(*command, **options):
        runs.append(subprocess.Popen(command, **{"stderr": subprocess.PIPE, "text": True, **options}))
        return runs[-1]

    yield start
    for run in runs:
        with run:
            run.kill()


def after_some_updates(run, job, moments):
    for _ in range(count := moments.randint(2, 9)):
        wait_for(run, job.mark)
    time.sleep(moments.uniform(0, 0.02))
    return count


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda x: x.name)
def test_a_signal_with_a_closed_pipe(job, stop, start, moments):
    run = start(*NETC, "train", *job.files, *QUICK, "--sighup_effect", "stop")
    done = after_some_updates(run, job, moments)

    run.stderr.close()
    run.send_signal(stop)

    assert run.wait(60) == 0
    resume(job, done)


def test_a_run_outlives_its_terminal(job, start, moments):
    screen, terminal = pty.openpty()
    run = start(*NETC, "train", *job.files, *QUICK, stderr=terminal, env={**os.environ, "TERM": "xterm"})
    os.close(terminal)
    shown, updates = b"", moments.randint(2, 9)
    while shown.count(job.mark.encode()) < updates:
        shown += os.read(screen, 4096)

    os.close(screen)
    for _ in range(2):  # Each gives a later snapshot, so the run has gone on.
        before = max(job.snapshots(), default=0)
        run.send_signal(signal.SIGHUP)
        while max(job.snapshots(), default=0) == before:
            assert run.poll() is None
            time.sleep(0.01)
    run.terminate()

    assert run.wait(60) == 0
    resume(job, updates)


def test_a_signal_that_kills_a_callers_program_waits_for_the_snapshot(job, start, moments):
    data = "data='obj.data'" if job.files[1:] else ""
    solving = f"netc.solver('{job.files[-1]}', backend='onnxruntime', {data}).solve(chart=False)"
    run = start(sys.executable, "-c", f"import logging, netc; logging.basicConfig(level='INFO'); {solving}")
    done = after_some_updates(run, job, moments)

    run.terminate()

    run.communicate(timeout=60)
    assert run.returncode == -signal.SIGTERM
    resume(job, done)


@pytest.mark.parametrize("victim", [0, 1])
def test_the_survivor_saves_when_a_rank_dies(job, victim, start, moments):
    pytest.importorskip("mpi4py")
    run = start(*MPICH, "-n", "2", *NETC, "train", *job.files, *QUICK, env=OVER_TCP)
    done = after_some_updates(run, job, moments)
    ranks = workers(run.pid)

    os.kill(ranks[victim], signal.SIGKILL)

    run.communicate(timeout=60)
    with suppress(FileNotFoundError):
        while Path(f"/proc/{ranks[1 - victim]}/cmdline").read_bytes():
            time.sleep(0.01)
    assert run.returncode
    resume(job, done - 1)
