"""What surrounds a solver on the command line: ranks, the log, signals and the progress bar."""

from __future__ import annotations

import logging
import os
import signal
import sys
import time
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, redirect_stderr, suppress
from typing import TYPE_CHECKING, Any, TextIO

from netc.cli.common import plugins
from netc.cli.common.arguments import add_flag
from netc.cli.common.devices import add_engine, target
from netc.cli.common.terminal import showing_log
from netc.errors import InputWarning

if TYPE_CHECKING:
    from netc.train import Engine, Solver

_EFFECTS = "stop", "snapshot", "none"


def add_options(parser: ArgumentParser) -> None:
    add_engine(parser)
    plugins.add_plugin(parser)
    group = parser.add_argument_group("the run")
    group.add_argument("--overwrite", action="store_true", help="replace an earlier run's snapshots")
    group.add_argument("--no-chart", dest="chart", action="store_false", help="do not draw PREFIX_chart.png")
    add_flag(group, "sigint_effect", choices=_EFFECTS, default="stop", help="default: snapshot and stop")
    add_flag(group, "sighup_effect", choices=_EFFECTS, default="snapshot", help="default: snapshot and go on")


def train(
    args: Namespace,
    make_solver: Callable[[Engine], Solver],
    glog: bool = False,
    watch: Callable[[Solver], AbstractContextManager[Callable[[float], None]]] | None = None,
) -> None:
    """Run a solver to its end, or until a signal stops it. `watch` takes the place of the progress bar."""
    from netc.cli.common.launching import joined
    from netc.train import Engine

    with joined() as ranks, ExitStack() as stack:
        stack.enter_context(logging_to_stderr(glog, logging.INFO if ranks.first else logging.WARNING))
        if not ranks.first:  # The first rank tells all but the damage in another's share of the pictures.
            warnings.filterwarnings("ignore", category=InputWarning, module=r"(?!netc\.data\.damage)")
        solver = make_solver(Engine(target(args, ranks=ranks), ranks))
        stack.enter_context(_obeying_signals(solver, args))
        shown = ranks.first and (watch or sys.stderr.isatty())
        progress = stack.enter_context((watch or _progress_bar)(solver)) if shown else None
        solver.solve(overwrite=args.overwrite, chart=args.chart, progress=progress)


class _Unfailing:
    """A stream that drops what it cannot write: its pipe or terminal may have closed, or its disk filled."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def close(self) -> None:
        """Python's own flush at exit must not fail, or the exit status would."""
        try:
            self._stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def logging_to_stderr(glog: bool = False, level: int = logging.INFO) -> Iterator[None]:
    """Show the training log. Under `glog` its lines start as Caffe's do, since its parsers read the time."""
    from netc.train.log import GLOG

    form = GLOG if glog else None
    with (
        closing(_Unfailing(sys.stderr)) as stream,
        redirect_stderr(stream),
        showing_log("netc.train", level, form),
    ):
        yield


@contextmanager
def _obeying_signals(solver: Solver, args: Namespace) -> Iterator[None]:
    names = {
        "SIGTERM": "stop",
        "SIGBREAK": "stop",
        "SIGINT": args.sigint_effect,
        "SIGHUP": args.sighup_effect,
    }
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
