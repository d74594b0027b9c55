"""Darknet's training run: its updates, its log lines and the names of its backups."""

import secrets
import time
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import count, repeat
from math import inf
from pathlib import Path

import numpy as np

from netc import passes
from netc.data import Batch
from netc.data.darknet import ClassificationLoader, DataFile, DetectionLoader, Loader
from netc.errors import Error, warn
from netc.files import AnyPath
from netc.frontends import darknet, model_source, weights_source
from netc.graph import Array, Graph, Shape
from netc.ir import Model, Weights
from netc.layers import Lowered, lower
from netc.layers.parameters import Loading
from netc.net import Net
from netc.train.caffe.fed import OBJECTIVE, borrowing
from netc.train.darknet.inputs import Inputs
from netc.train.darknet.scoring import Examination
from netc.train.darknet.settings import Settings
from netc.train.loop import Solver, log, report_loading
from netc.train.optimizer import Optimizer
from netc.train.snapshots import Snapshots
from netc.train.step import Engine, Step, update

# Steps for other input sizes stay compiled as long as their blobs take less than this.
_BYTES_OF_IDLE_STEPS = 1 << 30


class DarknetSolver(Solver):
    """Trains from a .data file or, without one, from the batches that `step` is given.

    clear: start at update 0, whatever the weights have seen.
    test_epochs: score the data's `valid` list after every so many passes over its `train` list.
    """

    def __init__(
        self,
        cfg: AnyPath,
        weights: AnyPath | None,
        engine: Engine,
        *,
        data: AnyPath | None = None,
        dialect: str | None = None,
        clear: bool = False,
        seed: int | None = None,
        test_epochs: float | None = None,
        iou_thresh: float = 0.5,
    ) -> None:
        self.data = None if data is None else DataFile(data)
        stored = None if weights is None else weights_source(weights)
        network = darknet.load(model_source(cfg), stored, dialect, partial=True)
        self._seed = engine.ranks.agree(secrets.randbits(62) if seed is None else seed)
        self._weights_file = stored and stored.name
        self._model = _in_phase(network.model, "train")
        self.inputs = Inputs.of(self._model)
        self._subdivisions = network.options.count("subdivisions")
        self.lowered = lower(self._model, self.inputs.shapes, trainable=True, partial=True, seed=self._seed)
        engine.ranks.share(parameter.value.array for parameter in self.lowered.parameters)

        known = [len(section.warnings) for section in (network.options, *network.sections)]
        self.settings = Settings(network, self.inputs.rows * self._subdivisions, self._seed)
        self._exam = self.data and Examination(self.data, network.model, self.inputs.classes)
        self._loader = self._open(self._exam) if self._exam else None
        for section, start in zip((network.options, *network.sections), known, strict=True):
            for warning in section.warnings[start:]:
                warnings.warn(warning, stacklevel=2)
        self._network, self._losses = network, sum(x.flag("noloss") for x in network.sections)
        self._losses += len(self.lowered.loss_weights)

        self.seen = 0 if clear else network.seen
        folder, where = (
            (self.data.path("backup", "backup"), self.data.keys.at("backup")) if self.data else (".", None)
        )
        stem = Path(network.model.file).stem
        snapshots = Snapshots(f"{folder}/{stem}", r"_(?:(\d+)|last|final|best)\.weights|\.backup", where)
        super().__init__(engine, snapshots, self.seen // self.settings.batch, self.settings.max_batches)

        blobs = sum(top.size for layer in self.lowered.layers for top in layer.tops)
        self._step_for = lru_cache(max(_BYTES_OF_IDLE_STEPS // (4 * blobs), 1))(self._compile)
        self._start = self._tested = self.iteration
        self._test_epochs, self._iou_thresh, self._best = test_epochs, iou_thresh, -inf
        self.rate = 0.0
        self._average: float | None = None
        self._began = self._pace = 0.0

    @property
    def blobs(self) -> dict[str, list[Array]]:
        """Each layer's arrays: the very ones that steps change."""
        return self.lowered.blobs

    def step(self, batch: Batch | None = None) -> float:
        """One update. A given batch has `data`, and `boxes`, `labels` or `targets`, for all subdivisions."""
        parts = self.inputs.passes(next(self._batches) if batch is None else batch, self._subdivisions)
        step = self._step_for(tuple((name, array.shape) for name, array in parts[0].items()))
        seen = (np.array(self.seen + self.inputs.rows * done, np.float32) for done in count(1))
        t = self.iteration + 1
        self.rate = self.settings.rate(t)
        # Adam's count restarts with each run in pjreddie's fork, as its moments do in both.
        age = t - self._start if self.settings.pjreddie else t
        outputs = update([(step, {**part, "seen": next(seen)}) for part in parts], self.rate, age)
        self.iteration, self.seen = t, self.seen + self.settings.batch
        total = sum(float(each[OBJECTIVE]) for each in outputs)
        return self.engine.ranks.mean(total / self._losses / self.settings.batch)[0]

    def save(self, path: AnyPath) -> None:
        self._network.save(path, self.blobs, self.seen)

    def net(self) -> Net:
        """The net for inference, with a copy of the weights as they are now."""
        weights = Weights("", {name: [x.copy() for x in arrays] for name, arrays in self.blobs.items()})
        model = replace(self._network.model, weights=weights)
        return Net(_in_phase(model, "test"), model)

    def prepare(self) -> Optimizer:
        settings, options = self.settings, self.settings.options
        if not self.max_iter:
            raise options.error(
                "max_batches is 0 or missing", "max_batches", "Set it to the number of updates."
            )
        if self.iteration >= self.max_iter:
            cause = (
                f"{self._weights_file} has seen {self.seen:,} pictures, which is {self.iteration:,} updates,"
                f" and max_batches is {self.max_iter:,}: there is nothing left to train"
            )
            raise options.error(
                cause, "max_batches", "To fine-tune them, pass --clear. To go on, raise max_batches."
            )
        if settings.batch == 1:
            warn(
                "batch=1 is meant for testing, and trains badly",
                options.at("batch"),
                "Try batch=64, subdivisions=16.",
            )
        if self.engine.ranks.first:
            if self._weights_file:
                report_loading(_by_section(self.lowered), self._weights_file)
            self._data_set.check()
            if self._exam and self._test_epochs:
                self._exam.check()
        rule = settings.learning_rate, settings.momentum, settings.decay
        log.info("Learning Rate: %g, Momentum: %g, Decay: %g", *rule)
        return self._optimizer

    def before_step(self) -> None:
        size = self.settings.size(self.iteration, self._start)
        if self.settings.resizing and (
            self.iteration == self._start or size != self.settings.size(self.iteration - 1, self._start)
        ):
            log.info("Resizing to %d x %d", *reversed(size))
        self._began = time.perf_counter()

    def after_step(self, loss: float) -> bool:
        t, lapse = self.iteration, time.perf_counter() - self._began
        self._average = loss if self._average is None else 0.9 * self._average + 0.1 * loss
        # The first update includes compiling.
        self._pace += (lapse - self._pace) / min(max(t - self._start - 1, 1), 100)
        images, hours = self.seen * self.engine.ranks.size, self._pace * (self.max_iter - t) / 3600
        figures = loss, self._average, self.rate, lapse, images
        if not self.settings.head:
            line = "%d, %.3f: %f, %f avg, %f rate, %f seconds, %d images, %f hours left"
            log.info(line, t, images / len(self._data_set.listing), *figures, hours)
        elif self.settings.pjreddie:
            log.info("%d: %f, %f avg, %f rate, %f seconds, %d images", t, *figures)
        else:
            log.info(
                " %d: %f, %f avg loss, %f rate, %f seconds, %d images, %f hours left", t, *figures, hours
            )
        self.record({"train/loss": self._average, "train/rate": self.rate})

        if self._test_epochs and t < self.max_iter:
            epoch = len(self._data_set.listing) / (self.settings.batch * self.engine.ranks.size)
            if t - self._tested >= max(int(self._test_epochs * epoch), 100) and t >= self.settings.burn_in:
                self._test()
        return self._is_numbered() or t % self._interval("savelast", 100) == 0

    def write_snapshot(self) -> str:
        endings = [f"_{self.iteration}.weights"] * self._is_numbered() + [".backup"] * self.settings.pjreddie
        for ending in *endings, "_last.weights", *["_final.weights"] * (self.iteration == self.max_iter):
            path = self._back_up(ending)
        return path

    def finish(self) -> None:
        self.snapshot()
        if self._test_epochs:
            self._test()

    def _back_up(self, ending: str) -> str:
        log.info("Saving weights to %s", path := self.snapshots.prefix + ending)
        self.save(path)
        return path

    def _interval(self, key: str, default: int) -> int:
        return self.data.keys.count(key, default) if self.data else default

    def _is_numbered(self) -> bool:
        t = self.iteration
        if self.settings.pjreddie:
            usual = 100 if t < 1000 else 10000
        else:
            usual = 10000 if self.settings.head and self.max_iter >= 10000 else 1000
        return t % self._interval("saveweights", usual) == 0

    def _test(self) -> None:
        self._tested = self.iteration
        if not (self._exam and self.engine.ranks.first):
            return
        self._check(self._weights)
        if self.settings.head:
            scores = self._exam.detection(self.net(), self.engine, self._iou_thresh)
            name, score = "mAP", scores.mean_average_precision()
            log.info(" mean_average_precision (mAP@%.2f) = %f", self._iou_thresh, score)
        else:
            name, score = list(self._exam.classification(self.net(), self.engine).items())[-1]
            log.info(" accuracy %s = %f", name, score)
        self.record({f"test/{name}": score})
        if score >= self._best:
            self._best = score
            self._back_up("_best.weights")

    def _open(self, exam: Examination) -> Loader:
        options, head = self.settings.options, self.settings.head
        if head:
            return DetectionLoader(exam.boxes("train"), options, head, self.inputs.shapes["boxes"][1])
        return ClassificationLoader(exam.labels("train"), options, self.inputs.targets)

    @property
    def _data_set(self) -> Loader:
        if not self._loader:
            raise Error(
                "this solver has no data", remedy="Give step a batch, or netc.solver a .data file as data=."
            )
        return self._loader

    @cached_property
    def _batches(self) -> Iterator[Batch]:
        sizes = map(self.settings.size, count(self.iteration), repeat(self._start))
        rng = np.random.default_rng([self._seed, self.iteration, self.engine.ranks.rank, 2])
        return self._data_set.batches(self.settings.batch, sizes, rng)

    @cached_property
    def _optimizer(self) -> Optimizer:
        settings = self.settings
        for parameter in self.lowered.parameters if settings.adam else ():
            parameter.multipliers["decay_mult"] = 1  # Darknet's Adam does not spare biases and scales.
        return Optimizer(self.lowered.parameters, settings.rule, settings.decay, divisor=settings.batch)

    def _compile(self, shapes: tuple[tuple[str, Shape], ...]) -> Step:
        seed = self._seed + self.iteration + (self.engine.ranks.rank << 64)
        lowered = borrowing(self._model, self.blobs, dict(shapes), seed)
        for parameter, owner in zip(lowered.parameters, self._optimizer.parameters, strict=True):
            parameter.multipliers = owner.multipliers
        objective = lowered.objective
        forward = Graph(lowered.graph.inputs, {OBJECTIVE: objective}, lowered.graph.updates)
        return Step(
            forward, {objective: 1}, lowered.parameters, self._optimizer, self.engine, self._subdivisions
        )


def _in_phase(model: Model, phase: str) -> Model:
    return passes.prepare(model, passes.net_state(model, phase, (), 0))


def _by_section(lowered: Lowered) -> Lowered:
    """With the lists of what was loaded in terms of the cfg's sections, each of which is several layers."""
    lists = lowered.loading.loaded, lowered.loading.missing
    loaded, missing = (list(dict.fromkeys(name.partition("/")[0] for name in names)) for names in lists)
    return replace(lowered, loading=Loading(loaded, missing))
