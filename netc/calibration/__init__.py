"""Calibration for int8: the range of each blob, and the layers that have to keep more bits.

It needs no labels. The net runs on ONNX Runtime, in float32 and as its int8 ONNX file would.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from random import Random

import numpy as np
from numpy.typing import ArrayLike

from netc import backends
from netc.backends import ONNX_RUNTIME, Program, Target
from netc.calibration.measures import deviation, error_shares, extremes, heads_of, rms_error
from netc.calibration.samples import Sample, samples_of
from netc.errors import Error, Location
from netc.graph import Array, Graph, Value, ops, walk
from netc.graph.dim import NamedShapes
from netc.graph.precision import takes_bytes
from netc.graph.work import multiply_adds
from netc.ir import Calibration, Model
from netc.layers import Lowered, lower
from netc.shapes import ShapeCache, ShapeKey, shape_key

# The error that is allowed by default. A classifier's scores only have to keep their order, a detector's
# meet a threshold, and maps, such as an enlarged picture, are used as they are.
MAX_ERRORS = {"classifier": 0.2, "detector": 0.1, "maps": 0.05}
TRIALS = 16  # The error is measured on so many of the samples.
# A range holds all of a blob for this share of the samples, with room for inputs that go a little further.
RANGE_QUANTILE, HEADROOM = 0.9, 1.2
_MARGIN = (
    0.9  # The error that layers are widened for is so much of the limit, since their shares are estimates.
)
_ELEMENT_COST = 16  # Writing an element in more bits costs as much as so many multiply-adds.


def calibrate(
    model: Model,
    inputs: NamedShapes,
    outputs: Sequence[str] | None,
    batches: Iterable[Mapping[str, ArrayLike]],
    max_error: float | None = None,
    threads: int | None = None,
) -> Calibration:
    """Find the ranges, and then widen the layers that do most harm for their work until the error is met."""
    net = _Calibrator(model, inputs, outputs, threads)
    if max_error is None:
        max_error = MAX_ERRORS[net.kind]
    elif not max_error >= 0:
        raise Error(f"the largest error cannot be {max_error}", remedy="Give a fraction, such as 0.1.")
    calibration = net.ranges(samples_of(batches, net.inputs, split=net.takes_one_item()))
    work, shares = net.work(calibration), dict[str, float]()
    calibration = replace(calibration, layers=tuple(work))
    while (error := net.error(calibration)) > max_error and len(calibration.wide) < len(work):
        shares = shares or net.shares(calibration)
        narrow = sorted((x for x in work if x not in calibration.wide), key=lambda x: shares[x] / work[x])
        totals = np.cumsum([shares[layer] for layer in narrow])
        kept = np.count_nonzero(totals < totals[-1] * (_MARGIN * max_error / error) ** 2)
        calibration = replace(calibration, wide=calibration.wide.union(narrow[kept:]))
    return replace(calibration, error=error)


class _Calibrator:
    """A net that is cut at its heads, at the shapes of whatever samples come. It keeps some as `trials`."""

    def __init__(
        self, model: Model, inputs: NamedShapes, outputs: Sequence[str] | None, threads: int | None
    ) -> None:
        whole = lower(replace(model, calibration=Calibration()), inputs, outputs, blank=True, stateful=False)
        if not (heads := heads_of(whole.graph)):
            cause = "this net has no convolution or fully connected layer to run in int8"
            raise Error(cause, Location(model.file), "Leave it in fp32.")
        self._model, self._threads, self._shapes, needed = model, threads, inputs, set(walk(heads))
        self._outputs = [top for y in heads for layer in whole.named[y.origin] for top in layer.proto.top]
        self.inputs = {name: x.shape for name, x in whole.graph.inputs.items() if x in needed}
        gives_maps = any(prod(y.shape[2:]) > 1 for y in heads)
        self.kind = "detector" if whole.head.kind else "maps" if gives_maps else "classifier"
        self.trials: list[Sample] = []
        self._expected: list[dict[str, Array]] = []

    def takes_one_item(self) -> bool:
        """A Reshape, or a layer that sums over the first axis, may fix the batch."""
        shapes = {**self._shapes, **{name: (1, *shape[1:]) for name, shape in self.inputs.items()}}
        try:
            lower(self._model, shapes, self._outputs, blank=True, stateful=False)
        except Error:
            return False
        return True

    def ranges(self, samples: Iterable[Sample]) -> Calibration:
        keys: dict[str, tuple[str, str]] = {}

        def measured(lowered: Lowered) -> dict[str, Value]:
            blobs = {
                y: (layer.name, top)
                for layer in reversed(lowered.layers)  # A blob that is passed on belongs to its first writer.
                for top, y in zip(layer.proto.top, layer.tops, strict=False)
            }
            both = extremes(lowered.graph, blobs)
            keys.update({str(number): blobs[y] for number, y in enumerate(both)})
            return {str(number): pair for number, pair in enumerate(both.values())}

        seen, random, count = defaultdict(list), Random(0), 0
        for count, (sample, results) in enumerate(self._run(samples, measured), 1):
            for name, pair in results.items():
                seen[keys[name]].append(pair)
            if (place := count - 1 if count <= TRIALS else random.randrange(count)) < TRIALS:
                self.trials[place : place + 1] = [sample]  # Reservoir sampling.
        for (layer, _), pairs in seen.items():
            if not np.isfinite(pairs).all():
                cause = f'layer "{layer}" gives NaN or infinity on the calibration data'
                raise Error(
                    cause, Location(self._model.file), "Check the weights, and how the data is prepared."
                )
        sources = {layer.name for layer in self._model.proto.layer if not layer.bottom}
        ranges = {key: _range(np.array(pairs), key[0] in sources) for key, pairs in seen.items()}
        return Calibration(ranges, samples=count)

    def work(self, calibration: Calibration) -> dict[str, int]:
        """That of each layer which can run in int8."""
        values = self._lower(calibration, shape_key(self.trials[0])).graph.values
        return {y.origin: multiply_adds(y) + _ELEMENT_COST * y.size for y in values if takes_bytes(y)}

    def error(self, calibration: Calibration) -> float:
        """The `rms_error` of the head where it is largest."""
        self._expected = self._expected or [heads for _, heads in self._run(self.trials, _heads)]
        actual = [heads for _, heads in self._run(self.trials, _heads, calibration, "int8")]

        def joined(runs: list[dict[str, Array]], head: str) -> Array:
            return np.concatenate([run[head].ravel() for run in runs])

        return max(rms_error(joined(actual, head), joined(self._expected, head)) for head in actual[0])

    def shares(self, calibration: Calibration) -> dict[str, float]:
        """Each layer's share of the squared error, up to a common factor."""

        def measured(lowered: Lowered) -> dict[str, Value]:
            seeds = {y: ops.input(name=name, shape=y.shape) for name, y in _heads(lowered).items()}
            return {y.origin: share for y, share in error_shares(lowered.graph, seeds).items()}

        def seed(y: Array) -> Array:
            return np.asarray(signs.choice([-1, 1], y.shape) / (deviation(y) * np.sqrt(y.size)), np.float32)

        signs, shares = np.random.default_rng(0), defaultdict[str, float](float)
        pairs = zip(self.trials, self._expected, strict=True)
        seeded = (sample | {name: seed(y) for name, y in heads.items()} for sample, heads in pairs)
        for _, results in self._run(seeded, measured, calibration):
            for layer, change in results.items():
                shares[layer] += float(change) ** 2
        return shares

    def _lower(self, calibration: Calibration, shapes: ShapeKey) -> Lowered:
        model = replace(self._model, calibration=calibration)
        for name, shape in shapes:
            if len(shape) != len(own := self.inputs[name]) or (len(own) > 1 and shape[1] != own[1]):
                raise Error(
                    f'the input "{name}" takes {list(own)}, but calibration has items of {list(shape)}'
                )
        return lower(model, {**self._shapes, **dict(shapes)}, self._outputs, stateful=False)

    def _run(
        self,
        samples: Iterable[Sample],
        measured: Callable[[Lowered], Mapping[str, Value]],
        calibration: Calibration | None = None,
        precision: str = "fp32",
    ) -> Iterator[tuple[Sample, dict[str, Array]]]:
        """Each sample, with the values that are `measured` of the net."""

        def build(shapes: ShapeKey) -> tuple[Program, Graph]:
            outputs = measured(self._lower(calibration or Calibration(), shapes))
            graph = Graph({x.attrs["name"]: x for x in walk(outputs.values()) if x.op is ops.input}, outputs)
            return backends.build(graph, Target(ONNX_RUNTIME.name, None, self._threads, precision)), graph

        programs = ShapeCache(build)
        for sample in samples:
            yield sample, programs(shape_key({name: sample[name] for name in self.inputs})).run(sample)


def _heads(lowered: Lowered) -> dict[str, Value]:
    return {f"head {number}": y for number, y in enumerate(heads_of(lowered.graph))}


def _range(extremes: Array, is_input: bool) -> tuple[float, float]:
    """Pixels have hard limits, and a range that ends at those holds each of their 256 levels exactly."""
    lows, highs = extremes.T
    if is_input:
        return float(lows.min()), float(highs.max())
    low, high = np.quantile(lows, 1 - RANGE_QUANTILE), np.quantile(highs, RANGE_QUANTILE)
    return float(HEADROOM * min(low, 0)), float(HEADROOM * max(high, 0))
