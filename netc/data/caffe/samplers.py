"""The batch_samplers of SSD's fork, which propose random crops that hold enough of some object."""

from collections.abc import Callable

import numpy as np

from netc.data.caffe.layer import DataLayer
from netc.graph import Array
from netc.proto.schema import SampleConstraint
from netc.vision.corners import coverage, iou

MOST_TRIALS = 10_000

_MEASURES: dict[str, Callable[[Array, Array], Array]] = {
    "jaccard_overlap": iou,
    "sample_coverage": coverage,
    "object_coverage": lambda crops, objects: coverage(objects, crops),
}


class Samplers:
    """All samplers' trials are drawn and judged at once, as the rows of one table."""

    def __init__(self, layer: DataLayer) -> None:
        rows, trials = [], list[int]()
        for number, each in enumerate(layer.proto.annotated_data_param.batch_sampler):
            field, s = f"annotated_data_param.batch_sampler.{number}", each.sampler
            if not (
                0 < s.min_scale <= s.max_scale <= 1 and 0 < s.min_aspect_ratio <= s.max_aspect_ratio < np.inf
            ):
                cause = (
                    "needs scales above 0 and up to 1, and positive aspect ratios, each min before its max"
                )
                raise layer.error(cause, f"{field}.sampler")
            quota = each.max_sample if each.HasField("max_sample") else each.max_trials
            ranges = s.min_scale, s.min_aspect_ratio, s.max_scale, s.max_aspect_ratio
            rows.append((*ranges, *_constraint(layer, field, each.sample_constraint), quota, sum(trials)))
            trials.append(each.max_trials * each.use_original_image)
        if sum(trials) > MOST_TRIALS:
            cause = f"has samplers with {sum(trials):,} trials in all, but the limit is {MOST_TRIALS:,}"
            raise layer.error(cause, "annotated_data_param")
        table = np.repeat(np.reshape(rows, (-1, 9)), trials, axis=0).T.copy()
        self._least, self._most, (measures, self._low, self._high, self._quotas, firsts) = np.split(
            table, [2, 4]
        )
        self._firsts = firsts.astype(int)
        self._judged = [
            (measure, np.flatnonzero(measures == i))
            for i, measure in enumerate(_MEASURES.values())
            if i in measures
        ]

    def choose(self, objects: Array, rng: np.random.Generator) -> Array | None:
        """The corners of one of the crops that the samplers find for these boxes, if they find any."""
        draws = rng.random((4, len(self._firsts)))
        scale, aspect = self._least + draws[:2] * (self._most - self._least)
        stretch = np.sqrt(aspect).clip(scale, 1 / scale)
        sizes = np.array([scale * stretch, scale / stretch])
        corners = draws[2:] * (1 - sizes)
        crops = np.concatenate([corners, corners + sizes]).T

        fit = np.ones(len(crops), bool)
        for measure, rows in self._judged:
            values = measure(crops[rows], objects[:, None])
            fit[rows] = ((values >= self._low[rows]) & (values <= self._high[rows])).any(axis=0)
        earlier = np.cumsum(fit) - fit  # A sampler stops at its max_sample.
        found = np.flatnonzero(fit & (earlier - earlier[self._firsts] < self._quotas))
        return crops[found[rng.integers(len(found))]] if found.size else None


def _constraint(layer: DataLayer, field: str, constraint: SampleConstraint) -> tuple[int, float, float]:
    """The number of a measure, or -1, and its bounds. As in the fork, the first with a bound decides."""
    bounds = {given.name: bound for given, bound in constraint.ListFields()}
    for number, name in enumerate(_MEASURES):
        if own := {f"min_{name}", f"max_{name}"} & bounds.keys():
            layer.warn_idle(f"{field}.sample_constraint", *bounds.keys() - own)
            return number, bounds.get(f"min_{name}", 0), bounds.get(f"max_{name}", np.inf)
    return -1, 0, np.inf
