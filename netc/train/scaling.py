"""Loss scaling, which lifts small gradients into the range of fp16. It is all part of the step's graph."""

from collections.abc import Iterable, Mapping
from functools import reduce
from math import inf

import numpy as np

from netc.graph import Value, ops

FIRST, LEAST, MOST = 2.0**10, 2.0**-14, 2.0**24
UPDATES_BEFORE_DOUBLING = 2000


class LossScale:
    """The `factor` on the loss. An update whose gradients overflow is left out, and halves it."""

    def __init__(self) -> None:
        self.factor, self._streak = (ops.variable(array=np.array(x, np.float32)) for x in (FIRST, 0))

    def guarded(self, updates: Mapping[Value, Value], gradients: Iterable[Value]) -> dict[Value, Value]:
        """The updates if all the gradients are finite, and the factor's own."""
        sizes = (ops.reduce_sum(ops.abs(g), axes=tuple(range(g.rank))).reshape() for g in gradients)
        finite = reduce(ops.add, sizes, ops.as_value(0)) < inf
        streak = ops.where(finite, self._streak + 1, 0)
        due = ops.equal(streak, UPDATES_BEFORE_DOUBLING)
        return {
            **{variable: ops.where(finite, new, variable) for variable, new in updates.items()},
            self.factor: ops.clip(self.factor * ops.where(finite, due + 1, 0.5), low=LEAST, high=MOST),
            self._streak: ops.where(due, 0, streak),
        }
