"""Testing a net: each of its outputs, averaged over batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from netc.data.caffe import Feed
from netc.errors import Error, Location
from netc.graph import Array, Shape
from netc.ir import Model
from netc.layers import Lowered
from netc.train.caffe.net_with_data import NetWithData
from netc.train.engine import Engine
from netc.train.lowering import OBJECTIVE, with_objective


class Scorer:
    """A test net. Its place in the data and its recurrent state carry on from one test to the next."""

    def __init__(
        self, model: Model, engine: Engine, start: Callable[[dict[str, Shape], int], Lowered], seed: int = 0
    ) -> None:
        self.net = NetWithData(
            model, Feed(model, seed), seed, start, lambda net: engine.build(with_objective(net))
        )

    def batches(self, count: int) -> Iterator[dict[str, Array]]:
        """The outputs for each of the next batches, with the loss as OBJECTIVE."""
        for _ in range(count):
            program, batch = self.net.next()
            yield program.run(batch)

    def mean(self, batches: Iterable[Mapping[str, Array]]) -> dict[str, Array]:
        totals, count = dict[str, Array](), 0
        for outputs in batches:
            for name, array in outputs.items():
                total = totals.setdefault(name, np.zeros(array.shape))
                if total.shape != array.shape:
                    cause = f'cannot average "{name}", whose shape changes from batch to batch'
                    raise Error(cause, Location(self.net.model.file), "Send it to a Silence layer.")
                total += array
            count += 1
        return {name: total / count for name, total in totals.items()}


def describe(outputs: Mapping[str, Array], weights: Mapping[str, float]) -> Iterator[str]:
    """A line for each element of each output, as Caffe's log has it."""
    for name in sorted(outputs.keys() - {OBJECTIVE}):
        weight = weights.get(name)
        for value in outputs[name].ravel().tolist():
            yield f"{name} = {value:g}" + (f" (* {weight:g} = {weight * value:g} loss)" if weight else "")
