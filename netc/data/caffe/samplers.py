"""The batch_samplers of SSD's fork, which propose random crops that hold enough of some object."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from netc.data.caffe.layer import DataLayer
from netc.graph import Array
from netc.vision.corners import coverage, iou

MOST_TRIALS = 10_000

_MEASURES: dict[str, Callable[[Array, Array], Array]] = {
    "jaccard_overlap": iou,
    "sample_coverage": coverage,
    "object_coverage": lambda crops, objects: coverage(objects, crops),
}


class _Trials(NamedTuple):
    """The settings of its sampler for each trial, of all samplers in turn."""

    min_scale: Array
    max_scale: Array
    min_aspect: Array
    max_aspect: Array
    measure: Array
    low: Array
    high: Array
    quota: Array
    first: Array  # The number of the sampler's first trial.


class Samplers:
    """All trials are drawn and judged at once."""

    def __init__(self, layer: DataLayer) -> None:
        rows, counts = [], list[int]()
        for number, each in enumerate(layer.proto.annotated_data_param.batch_sampler):
            field, s = f"annotated_data_param.batch_sampler.{number}", each.sampler
            scales, aspects = (s.min_scale, s.max_scale), (s.min_aspect_ratio, s.max_aspect_ratio)
            if not (0 < scales[0] <= scales[1] <= 1 and 0 < aspects[0] <= aspects[1] < np.inf):
                cause = "needs scales above 0 and up to 1, and aspect ratios above 0, each min up to its max"
                raise layer.error(cause, f"{field}.sampler")
            quota = each.max_sample if each.HasField("max_sample") else each.max_trials
            constraint = _constraint(layer, f"{field}.sample_constraint")
            rows.append((*scales, *aspects, *constraint, quota, sum(counts)))
            counts.append(each.max_trials * each.use_original_image)
        if sum(counts) > MOST_TRIALS:
            cause = f"has samplers with {sum(counts):,} trials in all, but the limit is {MOST_TRIALS:,}"
            raise layer.error(cause, "annotated_data_param")
        self._trials = _Trials(*np.reshape(rows, (-1, len(_Trials._fields))).T.repeat(counts, axis=1))

    def choose(self, objects: Array, rng: np.random.Generator) -> Array | None:
        """The corners of one of the crops that the samplers find for these boxes, if they find any."""
        trials = self._trials
        draws = rng.random((4, len(trials.first)))
        scale = trials.min_scale + draws[0] * (trials.max_scale - trials.min_scale)
        aspect = trials.min_aspect + draws[1] * (trials.max_aspect - trials.min_aspect)
        stretch = np.sqrt(aspect).clip(scale, 1 / scale)
        sizes = np.array([scale * stretch, scale / stretch])
        corners = draws[2:] * (1 - sizes)
        crops = np.concatenate([corners, corners + sizes]).T

        fit = np.ones(len(crops), bool)
        for number, measure in enumerate(_MEASURES.values()):
            if (judged := trials.measure == number).any():
                values = measure(crops[judged], objects[:, None])
                fit[judged] = ((values >= trials.low[judged]) & (values <= trials.high[judged])).any(axis=0)
        earlier = np.cumsum(fit) - fit  # A sampler stops at its max_sample.
        found = np.flatnonzero(fit & (earlier - earlier[trials.first.astype(int)] < trials.quota))
        return crops[found[rng.integers(len(found))]] if found.size else None


def _constraint(layer: DataLayer, field: str) -> tuple[int, float, float]:
    """The number of a measure, or -1, and its bounds. As in the fork, the first with a bound decides."""
    bounds = {given.name: bound for given, bound in layer.settings(field).ListFields()}
    for number, name in enumerate(_MEASURES):
        if own := {f"min_{name}", f"max_{name}"} & bounds.keys():
            layer.warn_idle(field, *bounds.keys() - own)
            return number, bounds.get(f"min_{name}", 0), bounds.get(f"max_{name}", np.inf)
    return -1, 0, np.inf
