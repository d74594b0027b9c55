"""The table of layer types, which built-in layers and plug-ins enter in the same way."""

import inspect
import sys
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import TypeVar

from netc.graph import Value
from netc.layers.own_types import PREFIX, is_marked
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
# Each may know the meaning of a layer whose type is not registered, as for a class of the program's own.
FINDERS: list[Callable[[LayerParameter], Function | None]] = []


def at_least(count: int) -> range:
    return range(count, sys.maxsize)


def lowers(*types: str, bottoms: int | range | None = None, loss: bool = False) -> Callable[[F], F]:
    """Register a function as the meaning of some layer types.

    It takes a `Layer` and one Value per bottom, and returns every top that it can give: those that
    the file does not name are dropped. Its signature tells how many bottoms it takes, unless
    `bottoms` does. The first top of a `loss` has the weight 1 by default, and need not be named.
    A layer of `type: "Python"` is registered as "Python:MODULE.CLASS", or as "Python:CLASS" for any module.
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
    if PREFIX + layer.type in REGISTRY and is_marked(layer):
        return PREFIX + layer.type
    if layer.type != "Python":
        return layer.type
    qualified, bare = (
        f"Python:{layer.python_param.module}.{layer.python_param.layer}",
        f"Python:{layer.python_param.layer}",
    )
    # Projects give one name to different classes, so only a user's plug-in may go by the class alone.
    plugged_in = qualified in REGISTRY and not REGISTRY[qualified].built_in
    return bare if bare in REGISTRY and not plugged_in else qualified


def is_replaced(layer: LayerParameter, inputs: Container[str]) -> bool:
    """Whether this is a data layer that gives way to the caller's `inputs`, so that its fields are moot."""
    lowering = REGISTRY.get(type_of(layer))
    reads_data = not lowering or (lowering.built_in and layer.type.endswith("Data"))
    return reads_data and not layer.bottom and any(top in inputs for top in layer.top)
