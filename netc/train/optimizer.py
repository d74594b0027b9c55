"""From gradients to new weights: clipping, decay, multipliers and the update rule, as a graph."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import accumulate, pairwise

import numpy as np

from netc.graph import Array, Value, ops, originating
from netc.layers import Parameter
from netc.train.rules import LocalRate, Rule
from netc.train.scaling import LossScale


@dataclass(frozen=True)
class Optimizer:
    """The state and the arithmetic of updates. Graphs of the same net, at any input size, share one.

    Gradients are scaled down to a joint L2 norm of `clip`, and then divided by `divisor`.
    Decay adds `decay * decay_mult` times the weight or, under `l1`, times its sign.
    `waits` has, by a parameter's number, the last update that leaves it alone and lets its gradients add up.
    A `local_rate` stands in for `lr_mult`. In `pruned` parameters, by number, a weight of 0 stays 0.
    """

    parameters: Sequence[Parameter]
    rule: Rule
    decay: float = 0.0
    l1: bool = False
    clip: float | None = None
    divisor: float = 1.0
    waits: Mapping[int, int] = field(default_factory=dict)
    local_rate: LocalRate | None = None
    pruned: Container[int] = ()

    @cached_property
    def histories(self) -> list[list[Array]]:
        """For each of the rule's histories, an array for each parameter."""
        shapes = [parameter.value.shape for parameter in self.parameters]
        return [[np.zeros(shape, np.float32) for shape in shapes] for _ in range(self.rule.histories)]

    @cached_property
    def _backlogs(self) -> dict[int, Array]:
        return {i: np.zeros(self.parameters[i].value.shape, np.float32) for i in self.waits}

    @cached_property
    def totals(self) -> Array:
        """Room for the sums of all gradients, in one piece so that ranks can exchange it in buckets."""
        return np.zeros(self._offsets[-1], np.float32)

    @cached_property
    def loss_scale(self) -> LossScale:
        return LossScale()

    @cached_property
    def _offsets(self) -> list[int]:
        return list(accumulate((p.value.size if p.lr_mult else 0 for p in self.parameters), initial=0))

    def sums(self) -> dict[int, Value]:
        """The parts of `totals` as variables, by the number of their parameter."""
        return {
            i: ops.variable(array=self.totals[start:end].reshape(self.parameters[i].value.shape))
            for i, (start, end) in enumerate(pairwise(self._offsets))
            if end > start
        }

    def hyperparameters(self, rate: float, t: int) -> dict[str, Array]:
        """The numbers that change from one update to the next, as a graph's inputs."""
        numbers = {"rate": rate, **self.rule.factors(t), **({"update": t} if self.waits else {})}
        return {f"solver {name}": np.array(number, np.float32) for name, number in numbers.items()}

    def updates(
        self, parameters: Sequence[Parameter], gradients: Mapping[int, Value], changed: Mapping[Value, Value]
    ) -> tuple[dict[str, Value], dict[Value, Value]]:
        """The inputs for `hyperparameters`, and the new weights and histories. Gradients go by parameter.

        Weights that the forward pass has `changed`, by normalizing them, descend from their new values.
        """
        inputs = {name: ops.input(name=name, shape=()) for name in self.hyperparameters(0, 1)}
        factors = {name.removeprefix("solver "): value for name, value in inputs.items()}
        rate, scale = factors.pop("rate"), self._scale(list(gradients.values()))
        t = factors.pop("update", None)
        updates: dict[Value, Value] = {}
        for i, parameter in enumerate(parameters):
            if not parameter.lr_mult:
                continue
            w = changed.get(parameter.value, parameter.value)
            with originating(w.origin):
                g = gradients[i] * scale if i in gradients else ops.broadcast(ops.as_value(0), shape=w.shape)
                if t is None or i not in self.waits:
                    updates |= self._descent(i, parameter, w, g, rate, factors)
                    continue
                backlog, due = ops.variable(array=self._backlogs[i]), t > self.waits[i]
                g += backlog
                descent = self._descent(i, parameter, w, g, rate, factors)
                updates |= {old: ops.where(due, new, old) for old, new in descent.items()}
                updates[backlog] = ops.where(due, 0, g)
        return inputs, updates

    def _descent(
        self, i: int, parameter: Parameter, w: Value, g: Value, rate: Value, factors: Mapping[str, Value]
    ) -> dict[Value, Value]:
        """One parameter's new weights and histories."""
        rate = self.local_rate(rate, _norm(w), _norm(g)) if self.local_rate else rate * parameter.lr_mult
        if decay := self.decay * parameter.decay_mult:
            g += ((w > 0) - (w < 0) if self.l1 else w) * decay
        histories = [ops.variable(array=history[i]) for history in self.histories]
        amount, *new = self.rule.update(g, rate, *histories, **factors)
        amount = ops.where(w, amount, 0) if i in self.pruned else amount
        return {parameter.value: w - amount, **dict(zip(histories, new, strict=True))}

    def _scale(self, gradients: Sequence[Value]) -> Value | float:
        if self.clip is None or not gradients:
            return 1 / self.divisor
        norm = _norm(*gradients)
        return ops.where(norm > self.clip, self.clip / norm, 1) / self.divisor


def _norm(*values: Value) -> Value:
    """The joint L2 norm."""
    squares = (ops.reduce_sum(x * x, axes=tuple(range(x.rank))).reshape() for x in values)
    return ops.sqrt(reduce(ops.add, squares))
