"""One update, compiled: forward, backward and the optimizer's arithmetic."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from netc import backends
from netc.data import Batch
from netc.graph import Array, Graph, Value
from netc.graph.autodiff import backward
from netc.graph.value import Operand
from netc.layers import Parameter
from netc.train.optimizer import Optimizer
from netc.train.ranks import Ranks


@dataclass(frozen=True)
class Engine:
    """Where training runs. With no count of `threads`, the ranks on a machine share its cores."""

    backend: str = "tvm"
    device: str = "cpu"
    threads: int | None = None
    ranks: Ranks = field(default_factory=Ranks)

    def build(self, graph: Graph) -> backends.Program:
        threads = self.threads
        if threads is None and self.ranks.local_size > 1:
            threads = max((os.cpu_count() or 1) // self.ranks.local_size, 1)
        return backends.build(graph, self.backend, self.device, threads)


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
        reached = backward(seeds, [parameter.value for parameter in parameters if parameter.lr_mult])
        gradients = {i: reached[p.value] for i, p in enumerate(parameters) if p.value in reached}
        self._sums = {} if self.whole else {i: x for i, x in optimizer.sums().items() if i in gradients}
        if self.whole:
            knobs, updates = optimizer.updates(parameters, gradients)
        else:
            knobs, updates = {}, {x: x + gradients[i] / engine.ranks.size for i, x in self._sums.items()}
        graph = Graph({**forward.inputs, **knobs}, forward.outputs, {**forward.updates, **updates})
        self.program = engine.build(graph)

    @cached_property
    def apply(self) -> backends.Program:
        """The rest of an update that is not `whole`: from the sums of gradients to new weights."""
        knobs, updates = self.optimizer.updates(self.optimizer.parameters, self._sums)
        return self.engine.build(Graph(knobs, {}, updates))


def update(passes: Sequence[tuple[Step, Batch]], rate: float, t: int) -> list[dict[str, Array]]:
    """Make update `t`, counted from 1, and give the outputs of each pass."""
    first, batch = passes[0]
    knobs = first.optimizer.knobs(rate, t)
    if first.whole:
        return [first.program.run({**batch, **knobs})]
    first.optimizer.totals.fill(0)
    outputs = [step.program.run(batch) for step, batch in passes]
    first.engine.ranks.add_up(first.optimizer.totals)
    first.apply.run(knobs)
    return outputs
