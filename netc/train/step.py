"""One update, compiled: forward, backward and the optimizer's arithmetic."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from netc import backends
from netc.data import Batch
from netc.graph import Array, Graph, Value, ops
from netc.graph.value import Operand
from netc.layers import Parameter
from netc.train.engine import Engine
from netc.train.gradients import learned_gradients
from netc.train.optimizer import Optimizer

_PASS = "solver pass"  # Its number within an update. The first starts the sums afresh.


class Step:
    """A net at one input size, compiled to descend Σ sum(value * seed) over `seeds`.

    Gradients add up over the `passes` of an update, and are averaged over the ranks. With one of each,
    the whole update is a single program, in which a gradient need never be stored.
    """

    def __init__(
        self,
        forward: Graph,
        seeds: Mapping[Value, Operand],
        parameters: Sequence[Parameter],
        optimizer: Optimizer,
        engine: Engine,
        passes: int = 1,
    ) -> None:
        self.optimizer, self.engine, self.whole = optimizer, engine, passes == engine.ranks.size == 1
        self._scale = scale = optimizer.loss_scale if engine.target.precision == "fp16" else None
        seeds = {value: scale.factor * seed for value, seed in seeds.items()} if scale else seeds
        reached = learned_gradients(seeds, parameters)
        reached = {w: dw / scale.factor for w, dw in reached.items()} if scale else reached
        gradients = {i: reached[p.value] for i, p in enumerate(parameters) if p.value in reached}
        self._sums = {} if self.whole else {i: x for i, x in optimizer.sums().items() if i in gradients}
        if self.whole:
            hyperparameters, updates = self._updates(parameters, gradients, forward.updates)
        else:
            hyperparameters = {_PASS: ops.input(name=_PASS, shape=())}
            updates = {
                x: ops.where(hyperparameters[_PASS], x, 0) + gradients[i] / engine.ranks.size
                for i, x in self._sums.items()
            }
        graph = Graph({**forward.inputs, **hyperparameters}, forward.outputs, {**forward.updates, **updates})
        self.program = engine.build(graph)

    def _updates(
        self, parameters: Sequence[Parameter], gradients: Mapping[int, Value], changed: Mapping[Value, Value]
    ) -> tuple[dict[str, Value], dict[Value, Value]]:
        hyperparameters, updates = self.optimizer.updates(parameters, gradients, changed)
        return hyperparameters, self._scale.guarded(updates, gradients.values()) if self._scale else updates

    @cached_property
    def apply(self) -> backends.Program:
        """The rest of an update that is not `whole`: from the sums of gradients to new weights."""
        hyperparameters, updates = self._updates(self.optimizer.parameters, self._sums, {})
        return self.engine.build(Graph(hyperparameters, {}, updates))


def update(passes: Sequence[tuple[Step, Batch]], rate: float, t: int) -> list[dict[str, Array]]:
    """Make update `t`, counted from 1, and give the outputs of each pass."""
    first, batch = passes[0]
    hyperparameters = first.optimizer.hyperparameters(rate, t)
    if first.whole:
        return [first.program.run({**batch, **hyperparameters})]
    outputs = [
        step.program.run({**batch, _PASS: np.array(i, np.float32)}) for i, (step, batch) in enumerate(passes)
    ]
    if first.engine.ranks.size > 1:
        first.engine.device_state.sync_to_host(first.optimizer.totals)
        first.engine.ranks.allreduce(first.optimizer.totals)
    first.apply.run(hyperparameters)
    return outputs
