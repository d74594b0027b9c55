"""The course of a training run, which Caffe's solver and Darknet's share."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from math import isfinite

import numpy as np

from netc.data import Batch
from netc.errors import Error, warn
from netc.files import AnyPath
from netc.graph import Array
from netc.layers import Lowered
from netc.train.metrics import Metrics
from netc.train.snapshots import Snapshots
from netc.train.step import Engine

log = logging.getLogger("netc.train")

# A floored loss, such as SoftmaxWithLoss's, can stay finite after the weights have stopped being so.
UPDATES_BETWEEN_CHECKS = 100


class Solver(ABC):
    """A net in training. `iteration` counts its updates, and a whole run ends at `max_iter`."""

    _blobs: dict[str, list[Array]]

    def __init__(self, engine: Engine, snapshots: Snapshots, iteration: int, max_iter: int) -> None:
        self.engine, self.snapshots = engine, snapshots
        self.iteration, self.max_iter = iteration, max_iter
        # For a signal handler or another thread to set. `solve` acts on them after the update in hand.
        self.stop_requested = self.snapshot_requested = False
        self._metrics: Metrics | None = None
        self._last_inputs: Sequence[Batch] = ()
        self._saved: tuple[int, str] | None = None

    @property
    def blobs(self) -> dict[str, list[Array]]:
        """Each layer's arrays, the very ones that steps change. On a GPU, ask again after each step."""
        self.engine.residence.release()
        return self._blobs

    @abstractmethod
    def step(self, batch: Batch | None = None) -> float:
        """Make one update, from the net's own data or from `batch`, and give its loss."""

    @abstractmethod
    def save(self, path: AnyPath) -> None:
        """Write the weights, in the original framework's format."""

    @abstractmethod
    def pause_loading(self) -> None:
        """Wait for the batches in hand. No data is read after that, until the next step."""

    @abstractmethod
    def prepare(self) -> None:
        """Check the data and the weights, so that what can fail does so before the first step."""

    @abstractmethod
    def before_step(self) -> None:
        """Test, if it is time to."""

    @abstractmethod
    def after_step(self, loss: float) -> bool:
        """Log and `record` the update just made, and tell whether a snapshot is due."""

    @abstractmethod
    def write_snapshot(self) -> str:
        """Write all that resuming needs, and give the file to resume from."""

    @abstractmethod
    def finish(self) -> None:
        """Do what follows the last update: the final snapshot and test."""

    def solve(
        self, *, overwrite: bool = False, chart: bool = True, progress: Callable[[float], None] | None = None
    ) -> bool:
        """Train up to `max_iter`, with tests, snapshots and metrics. False if it was asked to stop early.

        `progress` gets each update's loss. Log lines go to the logger "netc.train".
        """
        with ExitStack() as stack:
            stack.callback(self.pause_loading)
            self.prepare()
            if self.engine.ranks.first:
                size = sum(array.nbytes for array in self._weights)
                stack.enter_context(self.snapshots.claim(self.iteration, self.max_iter, size, overwrite))
                self._metrics = Metrics(self.snapshots.prefix, self.iteration, self.max_iter, chart)
                stack.callback(self._metrics.draw)
            while self.iteration < self.max_iter:
                if not self._advance(progress):
                    log.info("Optimization stopped early.")
                    return False
            self.finish()
        return True

    def snapshot(self) -> None:
        """Write a snapshot, unless this iteration has one. Weights that have diverged are never written."""
        self._check(self._weights)
        if self.engine.ranks.first and not (self._saved and self._saved[0] == self.iteration):
            try:
                self._saved = self.iteration, self.write_snapshot()
            except Error as error:
                raise Error(error.cause, error.where, f"Training has stopped. {self._fallback()}") from None

    def record(self, values: Mapping[str, float], iteration: int | None = None) -> None:
        """Add figures such as "train/loss", "train/rate" or "test/accuracy" to the CSV file and the chart."""
        if self._metrics:
            self._metrics.record(self.iteration if iteration is None else iteration, values)

    @property
    def _weights(self) -> list[Array]:
        return [array for arrays in self.blobs.values() for array in arrays]

    def _advance(self, progress: Callable[[float], None] | None) -> bool:
        self.before_step()
        loss = self.step()
        due = self.after_step(loss)
        if progress:
            progress(loss)
        self._check(self._weights if self.iteration % UPDATES_BETWEEN_CHECKS == 0 else [], loss)
        stop, asked = self.engine.ranks.mean(self.stop_requested, self.snapshot_requested)
        if due or stop or asked:
            self.snapshot_requested = False
            self.snapshot()
        return not stop

    def _check(self, weights: Sequence[Array], loss: float = 0.0) -> None:
        if not (isfinite(loss) and all(map(_is_finite, weights))):
            symptom = "the weights are not finite" if isfinite(loss) else f"the loss is {loss}"
            cause = f"training has diverged: after {self.iteration} updates {symptom}{self._traces()}"
            raise Error(
                cause, remedy=f"Lower the learning rate, or check the data's scale. {self._fallback()}"
            )

    def _traces(self) -> str:
        """Where the NaNs are. They spread backwards, so the last layer with any is nearest their source."""
        inputs = [name for batch in self._last_inputs for name in batch if not _is_finite(batch[name])]
        layers = [name for name, arrays in self.blobs.items() if not all(map(_is_finite, arrays))]
        if inputs:
            return f', and "{inputs[0]}" of the last batch holds NaN or infinity'
        earlier = f" and {len(layers) - 1} before it" if layers[1:] else ""
        return f', with NaN or infinity in layer "{layers[-1]}"{earlier}' if layers else ""

    def _fallback(self) -> str:
        return f'The last good snapshot is "{self._saved[1]}".' if self._saved else "No snapshot has changed."


def _is_finite(array: Array) -> bool:
    return bool(np.isfinite(array).all())


def report_loading(lowered: Lowered, file: str) -> None:
    """List which layers start from the weights of `file`, which do not, and what the file had besides."""
    loading = lowered.loading
    lists = {"loaded": loading.loaded, "missing, so initialised": loading.missing, "unused": loading.unused}
    for kind, names in lists.items():
        if names:
            log.info("Weights %s (%d): %s", kind, len(names), ", ".join(names))
    for misfit in loading.misfits:
        warn(f"{misfit.cause}; it starts from its initial values", misfit.where)
    if not loading.loaded:
        warn(f'no layer takes its weights from "{file}"', remedy="Check that the file belongs to this net.")
