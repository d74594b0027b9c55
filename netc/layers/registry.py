"""The table of layer types, which built-in layers and plug-ins enter in the same way."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from netc.graph import Value
from netc.proto.schema import LayerParameter

Function = Callable[..., Value | Sequence[Value]]
F = TypeVar("F", bound=Function)


@dataclass(frozen=True)
class Lowering:
    """A layer's meaning: a function from a `Layer` and its bottoms to its tops."""

    function: Function
    bottoms: range
    loss: bool

    @property
    def built_in(self) -> bool:
        return str(self.function.__module__).startswith("netc.")

    @property
    def bottoms_in_words(self) -> str:
        least, most = self.bottoms[0], self.bottoms[-1]
        if self.bottoms.stop == sys.maxsize:
            return f"{least} or more"
        return str(least) if least == most else f"{least} to {most}"


REGISTRY: dict[str, Lowering] = {}


def at_least(count: int) -> range:
    return range(count, sys.maxsize)


def lowers(*types: str, bottoms: int | range | None = None, loss: bool = False) -> Callable[[F], F]:
    """Register a function as the meaning of some layer types.

    It takes a `Layer` and one Value per bottom, and returns every top that it can give: those that
    the file does not name are dropped. Its signature tells how many bottoms it takes, unless
    `bottoms` does. The first top of a `loss` has the weight 1 by default, and need not be named.
    A layer of `type: "Python"` is registered as "Python:CLASS" or "Python:MODULE.CLASS".
    """

    def register(function: F) -> F:
        counts = range(bottoms, bottoms + 1) if isinstance(bottoms, int) else bottoms
        REGISTRY.update(dict.fromkeys(types, Lowering(function, counts or _arity(function), loss)))
        return function

    return register


def _arity(function: Function) -> range:
    spec = inspect.getfullargspec(function)
    most = len(spec.args) - 1
    least = most - len(spec.defaults or ())
    return at_least(least) if spec.varargs else range(least, most + 1)


def type_of(layer: LayerParameter) -> str:
    """The name under which the registry holds, or would hold, this layer's meaning."""
    if layer.type != "Python":
        return layer.type
    qualified = f"Python:{layer.python_param.module}.{layer.python_param.layer}"
    return qualified if qualified in REGISTRY else f"Python:{layer.python_param.layer}"
