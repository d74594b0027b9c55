"""Blob by blob, how far one run of a net is from another."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from netc.calibration.measures import rms_error
from netc.graph import Array
from netc.ir import Model, Origin
from netc.proto.schema import LayerParameter


@dataclass(frozen=True)
class Difference:
    """A blob, the last layer that wrote to it, and its error."""

    blob: str
    layer: LayerParameter
    origin: Origin
    error: float


def last_writers(model: Model) -> dict[str, tuple[LayerParameter, Origin]]:
    """The layer that leaves each blob as it ends up, in the order in which that happens."""
    writers: dict[str, tuple[LayerParameter, Origin]] = {}
    for layer, origin in model.layers:
        for top in layer.top:
            writers.pop(top, None)
            writers[top] = layer, origin
    return writers


def relative_error(actual: Array, expected: Array) -> float:
    """The largest |actual - expected| / (|expected| + rms(expected)): infinite for another shape or a NaN.

    Axes of length one do not count, and a flat `expected`, as Darknet keeps its outputs, fits any shape.
    """
    actual, expected = np.squeeze(actual), np.squeeze(expected).astype(np.float64)
    if expected.shape not in (actual.shape, (actual.size,)):
        return np.inf
    actual = actual.reshape(expected.shape)
    finite = expected[np.isfinite(expected)]
    rms = np.sqrt(np.mean(finite**2)) if finite.size else 0
    with np.errstate(all="ignore"):
        errors = np.where(actual == expected, 0, np.abs(actual - expected) / (np.abs(expected) + rms + 1e-12))
    return float(np.nan_to_num(errors.max(initial=0), nan=np.inf, posinf=np.inf))


def typical_error(actual: Array, expected: Array) -> float:
    """The `rms_error`, which suits rounding to fewer bits. Shapes and NaN count as in `relative_error`."""
    if relative_error(actual, expected) == np.inf:
        return np.inf
    finite = np.isfinite(expected.ravel())
    return rms_error(actual.ravel()[finite], expected.ravel()[finite]) if finite.any() else 0.0


def compare(
    model: Model,
    actual: Mapping[str, Array],
    expected: Mapping[str, Array],
    measure: Callable[[Array, Array], float] = relative_error,
) -> Iterator[Difference]:
    """The blobs that both have, from the inputs onwards."""
    for blob, (layer, origin) in last_writers(model).items():
        if blob in actual and blob in expected:
            yield Difference(blob, layer, origin, measure(actual[blob], expected[blob]))
