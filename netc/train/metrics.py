"""A run's figures, as a CSV file that grows and a chart that is redrawn while it trains."""

import csv
import io
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from netc.errors import Error, Location, require, warn
from netc.files import writing
from netc.train.snapshots import unused_name

HEADER = "iteration", "seconds", "metric", "value"
SECONDS_BETWEEN_CHARTS = 15
MOST_POINTS = 2000
MOST_CURVES = 12

Row = tuple[int, float, str, float]


class Curve:
    """One metric's points. It keeps every second, then every fourth and so on, to stay small."""

    def __init__(self) -> None:
        self.points: list[tuple[int, float]] = []
        self._seen, self._stride = 0, 1

    def add(self, iteration: int, value: float) -> None:
        if self._seen % self._stride == 0:
            self.points.append((iteration, value))
        self._seen += 1
        if len(self.points) > MOST_POINTS:
            self.points, self._stride = self.points[::2], self._stride * 2


class Metrics:
    """PREFIX_metrics.csv and PREFIX_chart.png. A run that is `resumed` at an iteration keeps earlier rows.

    Files that tell of another course are set aside as PREFIX_metrics.old.csv and so on, unless the run may
    `overwrite` them. A metric's name is a net, a slash and an output, such as "test/accuracy". So no cell
    starts as a spreadsheet's formula does.
    """

    def __init__(
        self, prefix: str, resumed: int | None, end: int, chart: bool = True, overwrite: bool = False
    ) -> None:
        self._table, self._picture = Path(f"{prefix}_metrics.csv"), Path(f"{prefix}_chart.png")
        self._end, self._charting = end, chart
        self._curves: dict[str, Curve] = {}
        self._seconds, self._broken, self._started = 0.0, False, False
        with self._sparing_the_run():
            self._start(resumed, overwrite)
            self._started = True
        self._drawn = time.monotonic()
        self._began = self._drawn - self._seconds

    def record(self, iteration: int, values: Mapping[str, float]) -> None:
        if not self._started:  # The files may still be another run's.
            return
        seconds = round(time.monotonic() - self._began, 3)
        rows = [(iteration, seconds, name, float(f"{value:.6g}")) for name, value in values.items()]
        with self._sparing_the_run(), self._table.open("ab") as file:
            file.write(_as_csv(rows if file.tell() else [HEADER, *rows]))
        for row in rows:
            self._plot(row)
        if time.monotonic() - self._drawn > SECONDS_BETWEEN_CHARTS:
            self.draw()

    def draw(self) -> None:
        if self._started and self._charting:
            with self._sparing_the_run():
                self._draw()
        self._drawn = time.monotonic()

    def _start(self, resumed: int | None, overwrite: bool) -> None:
        with writing(self._table) as file:
            file.write(_as_csv([HEADER]))
            foreign, start = resumed is None, resumed or 0
            for row in () if foreign else self._rows():
                foreign |= row[0] > start
                if row[0] < start:
                    file.write(_as_csv([row]))
                    self._plot(row)
            for path in (self._table, self._picture) if foreign and not overwrite else ():
                if path.is_file():
                    path.rename(unused_name(str(path.with_suffix(".old")), path.suffix))

    def _draw(self) -> None:
        """Draw the losses above, and the scores, such as accuracy or mAP, below."""
        losses = [name for name in self._curves if "loss" in name.lower()]
        scores = [name for name in self._curves if name not in losses and not name.endswith("/rate")]
        panels = [names[:MOST_CURVES] for names in (losses, scores) if names]
        if not panels:
            return
        figure = require("matplotlib.figure").Figure((9, 3.5 * len(panels)), layout="constrained")
        for axes, names in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True):
            for name in names:
                points = self._curves[name].points
                label = ascii(name)[1:-1].replace("$", r"\$")
                axes.plot(*zip(*points, strict=True), ".-" if len(points) < 50 else "-", label=label)
                if names[0] in losses and min(y for _, y in points) > 0:
                    axes.set_yscale("log")
            axes.set(xlabel="iteration", xlim=(0, max(self._end, 1)))
            axes.grid(alpha=0.3)
            axes.legend(loc="upper right" if names[0] in losses else "lower right")
        with writing(self._picture) as file:
            figure.savefig(file, format="png")

    def _plot(self, row: Row) -> None:
        iteration, self._seconds, name, value = row
        self._curves.setdefault(name, Curve()).add(iteration, value)

    def _rows(self) -> Iterator[Row]:
        if self._table.is_file():
            with self._table.open(encoding="utf-8", errors="replace", newline="") as file:
                for cells in csv.reader(file):
                    with suppress(ValueError):  # The header, or a row that a kill cut short.
                        iteration, seconds, name, value = cells
                        yield int(iteration), float(seconds), name, float(value)

    @contextmanager
    def _sparing_the_run(self) -> Iterator[None]:
        """A figure that cannot be written is no reason to stop training."""
        try:
            yield
        except Exception as error:
            if not self._broken:
                cause = error.cause if isinstance(error, Error) else error
                warn(f"the metrics or their chart will be incomplete: {cause}", Location(str(self._table)))
            self._broken = True


def _as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="replace")
