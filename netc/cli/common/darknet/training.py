"""Training a Darknet net, and what Darknet's own command leaves besides: a log on stdout, and chart.png."""

from __future__ import annotations

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from netc.cli.common import training
from netc.cli.common.darknet.flags import refuse_other_flags
from netc.cli.common.terminal import printable
from netc.errors import Error, Location, warn
from netc.files import writing

if TYPE_CHECKING:
    from netc.train import Engine, Solver

_OF_TRAINING = "clear map seed overwrite sigint_effect sighup_effect show_imgs chart_file save_weights"


def train(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    training.train(args, _solver_maker(args, data, cfg, weights))


def train_as_darknet(args: Namespace, data: str, cfg: str, weights: str | None) -> None:
    from netc.train.log import log

    if args.chart_file and not (args.chart and Path(args.chart_file).suffix.lower() == ".png"):
        raise Error("--chart takes a .png, and does not go with --no-chart", Location(args.chart_file))
    names = ["chart.png", f"chart_{Path(cfg).stem}.png", args.chart_file] if args.chart else []
    log.logger.addFilter(_divert_to_stdout)
    try:
        make = _solver_maker(args, data, cfg, weights)
        training.train(args, make, watch=partial(_copying_chart, [*map(Path, filter(None, names))]))
    finally:
        log.logger.removeFilter(_divert_to_stdout)


def _solver_maker(args: Namespace, data: str, cfg: str, weights: str | None) -> Callable[[Engine], Solver]:
    from netc.train.darknet import DarknetSolver

    if getattr(args, "snapshot", None):
        raise Error("--snapshot is for a Caffe solver", remedy="To resume, give the backup as WEIGHTS.")
    if getattr(args, "letter_box", False):
        remedy = "Write letter_box=1 in [net], which both the updates and the scores follow."
        raise Error("training takes --letter_box from the cfg", remedy=remedy)
    if not args.map:
        refuse_other_flags(args, "training without --map", _OF_TRAINING)
    keywords = {name: getattr(args, name) for name in ("dialect", "clear", "seed", "iou_thresh")}
    keywords |= {"test_epochs": args.mAP_epochs if args.map else None, "save_every": args.save_weights}
    keywords |= {"sheets": "aug_" if args.show_imgs else None}

    def make(engine: Engine) -> DarknetSolver:
        solver = DarknetSolver(cfg, weights, engine, data=data, **keywords)
        kind, more = ("detector", "iou_thresh") if solver.settings.head else ("classifier", "")
        refuse_other_flags(args, f"training a {kind}", f"{_OF_TRAINING} mAP_epochs {more}")
        return solver

    return make


def _divert_to_stdout(record: logging.LogRecord) -> bool:
    """A logger's filter. Warnings pass, and stay on stderr."""
    if record.levelno < logging.WARNING:
        print(printable(record.getMessage()), flush=True)
    return record.levelno >= logging.WARNING


@contextmanager
def _copying_chart(copies: list[Path], solver: Solver) -> Iterator[Callable[[float], None]]:
    """Keep the `copies` equal to the run's chart. One that shows another run is first set aside."""
    from netc.train.snapshots import unused_name

    chart = Path(f"{solver.snapshots.prefix}_chart.png")
    drawn = chart.stat().st_mtime_ns if chart.is_file() else 0
    shown = chart.read_bytes() if drawn and solver.iteration else b""

    def update(_: float = 0) -> None:
        nonlocal drawn, shown
        try:
            if not copies or not chart.is_file() or drawn == (drawn := chart.stat().st_mtime_ns):
                return
            earlier, shown = shown, chart.read_bytes()
            for copy in copies:
                if copy.is_file() and copy.read_bytes() not in (earlier, shown):
                    copy.rename(unused_name(str(copy.with_suffix(".old")), ".png"))
                with writing(copy) as file:
                    file.write(shown)
        except (OSError, Error) as error:  # No reason to stop training.
            warn(f"cannot copy the chart: {error}")

    try:
        yield update
    finally:
        update()
