"""What surrounds a solver on the command line: devices, ranks, the log, signals and the progress bar."""

from __future__ import annotations

import ctypes
import logging
import os
import shutil
import signal
import sys
import time
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from netc.cli import _options, say
from netc.cli._arguments import add_flag
from netc.errors import Error, InputWarning, require, warn

if TYPE_CHECKING:
    from netc.train import Engine, Solver

_EFFECTS = "stop", "snapshot", "none"


def add_engine(parser: ArgumentParser) -> None:
    _options.add_backend(parser)
    parser.set_defaults(device=None)
    help = "GPUs by number, or all; several start a rank each. Without a GPU, they run on the CPU"
    add_flag(parser, "gpu", "gpus", type=_gpus, metavar="0,1", help=help)


def add_options(parser: ArgumentParser) -> None:
    add_engine(parser)
    _options.add_plugin(parser)
    group = parser.add_argument_group("the run")
    group.add_argument("--overwrite", action="store_true", help="replace an earlier run's snapshots")
    group.add_argument("--no-chart", dest="chart", action="store_false", help="do not draw PREFIX_chart.png")
    add_flag(group, "sigint_effect", choices=_EFFECTS, default="stop", help="default: snapshot and stop")
    add_flag(group, "sighup_effect", choices=_EFFECTS, default="snapshot", help="default: snapshot and go on")


def _gpus(text: str) -> list[str]:
    numbers = [number.strip() for number in text.split(",") if text]
    if text != "all" and not all(map(str.isdecimal, numbers)):
        raise ArgumentTypeError(f'"{text}" is not like 0, 0,1 or all')
    return numbers


def engine(args: Namespace, long_job: bool, together: bool = False) -> Engine:
    """Where to compute. Processes that work `together` are started here if several GPUs are named."""
    from netc.train import Engine, Ranks

    ranks, gpus = Ranks.detect() if together else Ranks(), args.gpu
    if gpus == ["all"]:
        gpus = list(takewhile(lambda gpu: not _why_not(args, gpu), map(str, count()))) or ["0"]
    if together and gpus and len(gpus) > ranks.size == 1:
        _start_ranks(len(gpus), args.argv)
    if gpus and not args.device:
        gpu = gpus[ranks.local_rank % len(gpus)]
        if not (reason := _why_not(args, gpu)):
            args.device = f"cuda:{gpu}"
        elif ranks.first:
            warn(f"GPU {gpu} was asked for, but this runs on the CPU. {reason}")
    args.device = args.device or "cpu"
    return Engine(_options.backend(args, long_job), args.device, args.threads, ranks, args.precision)


def _why_not(args: Namespace, gpu: str) -> str:
    """What keeps the back end from computing on a GPU, if anything does."""
    from netc import backends
    from netc.graph import Graph, ops
    from netc.module import default_backend

    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "This machine has no NVIDIA driver."
    x, device = ops.input(name="x", shape=(1,)), f"cuda:{gpu}"
    try:
        backends.build(Graph({"x": x}, {"y": x + x}), args.backend or default_backend(device), device)
    except Exception as error:  # ONNX Runtime's own have no narrower base.
        return f"The back end says: {error.cause if isinstance(error, Error) else error}."
    return ""


def _start_ranks(ranks: int, argv: list[str]) -> NoReturn:
    """Become mpiexec, running this command line on this machine alone."""
    require("mpi4py", "mpi")
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    if hydra := shutil.which("mpiexec.hydra", path=folders):
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        launcher = [hydra, "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", loopback]
    elif other := shutil.which("mpiexec", path=folders):
        launcher = [other]
    else:
        raise Error("several GPUs need mpiexec", remedy='Install netc with its "mpi" extra.')
    command = [*launcher, "-n", str(ranks), sys.executable, "-m", "netc", *argv]
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A hangup would kill mpiexec, and the ranks with it.
    os.execve(command[0], command, {"UCX_TLS": "self,sm", **os.environ})


def train(
    args: Namespace, make_solver: Callable[[Engine], Solver], long_job: bool, glog: bool = False
) -> None:
    """Run a solver to its end, or until a signal stops it."""
    chosen = engine(args, long_job, together=True)
    with ExitStack() as stack:
        if chosen.ranks.size > 1:
            stack.enter_context(_failing_together())
        if chosen.ranks.first:
            stack.enter_context(logging_to_stderr(glog))
        else:
            warnings.simplefilter("ignore", InputWarning)
        solver = make_solver(chosen)
        stack.enter_context(_obeying_signals(solver, args))
        shown = chosen.ranks.first and sys.stderr.isatty()
        progress = stack.enter_context(_progress_bar(solver)) if shown else None
        solver.solve(overwrite=args.overwrite, chart=args.chart, progress=progress)


@contextmanager
def _failing_together() -> Iterator[None]:
    """The other ranks would wait for this one for ever. Have MPI end them once the error is told."""
    try:
        yield
    except BaseException:
        require("mpi4py.run", "mpi").set_abort_status(1)
        raise


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


@contextmanager
def logging_to_stderr(glog: bool = False) -> Iterator[None]:
    """Show the training log. Under `glog` its lines start as Caffe's do, since its parsers read the time."""
    log, handler = logging.getLogger("netc.train"), _Lines()
    if glog:
        line = "I{asctime}.{msecs:03.0f}000 {process:5} {filename}:{lineno}] {message}"
        handler.setFormatter(logging.Formatter(line, "%m%d %H:%M:%S", "{"))
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _obeying_signals(solver: Solver, args: Namespace) -> Iterator[None]:
    names = {"SIGTERM": "stop", "SIGINT": args.sigint_effect, "SIGHUP": args.sighup_effect}
    effects = {getattr(signal, name): effect for name, effect in names.items() if hasattr(signal, name)}

    stops: list[float] = []

    def obey(number: int, _: object) -> None:
        if effects[number] == "stop":
            stops.append(time.monotonic())
            # Asked again, and not just by a launcher that passes the same signal on.
            if number == signal.SIGINT and stops[-1] > stops[0] + 1:
                raise KeyboardInterrupt
            solver.stop_requested = True
        solver.snapshot_requested |= effects[number] == "snapshot"

    with ExitStack() as stack:
        for number in effects:
            stack.callback(signal.signal, number, signal.signal(number, obey))
        yield


@contextmanager
def _progress_bar(solver: Solver) -> Iterator[Callable[[float], None]]:
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.MofNCompleteColumn(), "loss {task.fields[loss]:.4g}"
    times = progress.TimeElapsedColumn(), "gone,", progress.TimeRemainingColumn(), "left"
    console = Console(stderr=True, soft_wrap=True)
    with progress.Progress(*columns, *times, console=console, refresh_per_second=2) as bar:
        task = bar.add_task("", total=solver.max_iter, completed=solver.iteration, loss=0)
        yield lambda loss: bar.update(task, completed=solver.iteration, loss=loss)
