"""Testing a net: each of its outputs averaged over batches, and for SSD's DetectionEvaluate the mAP."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from netc.data.caffe import Feed
from netc.errors import Error, Location
from netc.eval.detection_map import Matches
from netc.graph import Array, Shape
from netc.ir import Model
from netc.layers import Lowered
from netc.train.caffe.net_with_data import NetWithData
from netc.train.engine import Engine
from netc.train.log import log
from netc.train.lowering import OBJECTIVE, with_objective

# For each ap_version, how many recalls are sampled (0 for all), and whether it takes precision's envelope.
AP_VERSIONS = {
    "Integral": (0, False),
    "MaxIntegral": (0, True),
    "11point": (11, True),
    "101point": (101, True),
}


class Scorer:
    """A test net. Its place in the data and its recurrent state carry on from one test to the next."""

    def __init__(
        self, model: Model, engine: Engine, start: Callable[[dict[str, Shape], int], Lowered], seed: int = 0
    ) -> None:
        self.net = NetWithData(
            model, Feed(model, seed), seed, start, lambda net: engine.build(with_objective(net))
        )

    @cached_property
    def evaluations(self) -> set[str]:
        """The tops of DetectionEvaluate."""
        return {top for x in self.net.model.proto.layer if x.type == "DetectionEvaluate" for top in x.top}

    def batches(self, count: int) -> Iterator[dict[str, Array]]:
        """The outputs for each of the next batches, with the loss as OBJECTIVE."""
        for _ in range(count):
            program, batch = self.net.next()
            yield program.run(batch)

    def mean(
        self, batches: Iterable[Mapping[str, Array]], ap_version: str = "Integral", log_classes: bool = False
    ) -> dict[str, Array]:
        totals, tables, count = dict[str, Array](), defaultdict(list), 0
        for outputs in batches:
            for name, array in outputs.items():
                if name in self.evaluations:
                    tables[name].append(array.reshape(-1, 5))
                    continue
                total = totals.setdefault(name, np.zeros(array.shape))
                if total.shape != array.shape:
                    cause = f'cannot average "{name}", whose shape changes from batch to batch'
                    raise Error(cause, Location(self.net.model.file), "Send it to a Silence layer.")
                total += array
            count += 1
        means = {name: total / count for name, total in totals.items()}
        for name, parts in tables.items():
            precisions = average_precisions(np.concatenate(parts), ap_version)
            for label, precision in precisions.items() if log_classes else ():
                log.info("class%d: %g", label, precision)
            means[name] = np.array(sum(precisions.values()) / max(len(precisions), 1))
        return means


def average_precisions(rows: Array, ap_version: str) -> dict[int, float]:
    """By label, from DetectionEvaluate's rows for a whole data set. A class without truths has 0."""
    counts, found = rows[rows[:, 0] < 0], rows[(rows[:, 3:] > 0).any(axis=1)]
    truths = np.bincount(
        counts[:, 1].astype(int), counts[:, 2], minlength=int(found[:, 1].max(initial=0)) + 1
    )
    precisions = Matches(found[:, 1].astype(int), found[:, 2], found[:, 3], truths).average_precisions(
        *AP_VERSIONS[ap_version]
    )
    return {label: float(precisions[label]) for label in np.unique(counts[:, 1]).astype(int).tolist()}


def describe(outputs: Mapping[str, Array], weights: Mapping[str, float]) -> Iterator[str]:
    """A line for each element of each output, as Caffe's log has it."""
    for name in sorted(outputs.keys() - {OBJECTIVE}):
        weight = weights.get(name)
        for value in outputs[name].ravel().tolist():
            yield f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")
