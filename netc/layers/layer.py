"""What a lowering is given: its part of the file, and the means to get blobs, state and noise."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from netc.errors import Error, warn
from netc.frontends.caffe.blobs import MAX_AXES
from netc.graph import Array, Dim, Shape, Value, Window, ops
from netc.ir import Model
from netc.layers.fillers import Filler
from netc.layers.inputs import Inputs
from netc.layers.parameters import Parameter, Store
from netc.layers.registry import is_replaced
from netc.proto.schema import TRAIN

LARGEST_BLOB = 2**31 - 1  # Caffe's own limit.
MOST_UNROLLED = 10_000

MAKE_STATIC = "Give that axis of the input a number. Or cut the net before this layer with --blob."

# Recurrent state, by the layer's index, the state's number within the layer, and its shape.
States = dict[tuple[int, int, Shape], Array]

# The generator for one run's noise, by the layer's index and the noise's number within the layer.
Streams = Callable[[int, int], np.random.Generator]

Setting = TypeVar("Setting", bool, int, float, str)


@dataclass
class Context:
    """What the layers of one net have in common while it is lowered."""

    model: Model
    inputs: Inputs
    store: Store
    stateful: bool
    states: States | None
    seed: int
    streams: Streams | None = None
    updates: dict[Value, Value] = field(default_factory=dict)


class Layer:
    """One layer of a net. Fields are named by a path, such as "crop_param.offset", which locates a fault."""

    # What lowering leaves behind.
    bottoms: tuple[Value, ...] = ()
    tops: tuple[Value, ...] = ()
    loss_weights: tuple[float, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    arrays: tuple[Array, ...] = ()

    def __init__(self, context: Context, index: int) -> None:
        self._context, self.index = context, index
        model = context.model
        self.proto, self.origin = model.proto.layer[index], model.origins[index]
        self.name = self.proto.name
        phase = self.proto.phase if self.proto.HasField("phase") else model.proto.state.phase
        self.training, self.trainable = phase == TRAIN, context.store.trainable
        self.unread = dict(self.origin.extra)
        self._state_numbers, self._noise_numbers = itertools.count(), itertools.count()

    def detach(self) -> None:
        """Keep only what lowering has left behind, so that the weights file can be freed."""
        del self._context

    def error(self, cause: str, field: str = "", remedy: str = "") -> Error:
        """An error to raise, whose `cause` goes on from the layer's type and name."""
        return Error(f"{self} {cause}", self.origin.of(field), remedy)

    def warn(self, cause: str, field: str = "", remedy: str = "") -> None:
        warn(f"{self} {cause}", self.origin.of(field), remedy)

    def __str__(self) -> str:
        return f'{self.proto.type} layer "{self.name}"'

    def _field(self, path: str) -> Any:
        return reduce(getattr, path.split("."), self.proto)

    def axis(self, field: str, x: Value) -> int:
        """The axis of `x` that a field names, counted from the front."""
        axis: int = self._field(field)
        if not -x.rank <= axis < x.rank:
            cause = (
                f"has {field.rpartition('.')[2]} {axis}, but its bottom has {x.rank} axes: {list(x.shape)}"
            )
            raise self.error(cause, field)
        return axis % x.rank

    def per_axis(self, field: str, count: int, default: int) -> tuple[int, ...]:
        """A repeated field that holds nothing, one number for all `count` axes, or one for each."""
        numbers = tuple(self._field(field)) or (default,)
        if len(numbers) not in (1, count):
            cause = f"has {len(numbers)} values of {field.rpartition('.')[2]} for {count} axes"
            raise self.error(cause, field, "Give one for all axes, or one for each.")
        return numbers * count if len(numbers) == 1 else numbers

    def positive(self, field: str) -> int:
        """A count that has to be 1 or more."""
        count: int = self._field(field)
        if count < 1:
            raise self.error(f"needs a {field} of 1 or more", field)
        return count

    def choice(self, field: str, *names: str) -> str:
        """A string that has to be one of `names`."""
        name: str = self._field(field)
        if name not in names:
            cause = f'cannot have "{name[:40]}" as its {field.rpartition(".")[2]}'
            raise self.error(cause, field, f"The choices are {', '.join(names)}.")
        return name

    def settings(self, field: str, kind: type[Setting]) -> list[Setting]:
        """All values of a field that the schema lacks: one of a plug-in's own `*_param`."""
        self.unread.pop(field, None)
        words = self.origin.extra.get(field, [])
        try:
            return [_TRUTHS[word.lower()] if kind is bool else kind(word) for word in words]
        except (KeyError, ValueError):
            raise self.error(
                f"needs {kind.__name__} values for {field}, not {', '.join(words)}", field
            ) from None

    def setting(self, field: str, default: Setting) -> Setting:
        """The value of a plug-in's own field, of the same type as its default."""
        return (self.settings(field, type(default)) or [default])[-1]

    def check_rank(self, x: Value, least: int, most: int | None = None) -> None:
        """Refuse a bottom with too few or too many axes."""
        if not least <= x.rank <= (most or x.rank):
            wanted = str(least) if least == most else f"{least} to {most}" if most else f"{least} or more"
            raise self.error(f"needs a bottom with {wanted} axes, not {list(x.shape)}", "bottom")

    def static(self, *sizes: int) -> None:
        """Refuse sizes that are known only at run time."""
        if any(isinstance(size, Dim) for size in sizes):
            raise self.error("fixes a size that was asked to be dynamic", remedy=MAKE_STATIC)

    def check_size(self, shape: Shape) -> None:
        if len(shape) > MAX_AXES:
            raise self.error(f"makes a blob of {len(shape)} axes, but the limit is {MAX_AXES}")
        if prod(shape) > LARGEST_BLOB:
            raise self.error(f"makes a blob of {list(shape)}, but the limit is {LARGEST_BLOB} values")

    def check_unrolled(self, count: int, what: str) -> None:
        """Refuse a loop that would make the graph too large."""
        if count > MOST_UNROLLED:
            raise self.error(f"has {count} {what}, but the limit is {MOST_UNROLLED}", "bottom")

    def check_window(self, x: Value, window: Window) -> None:
        """Refuse padding that makes a map too large."""
        first = x.rank - len(window.kernel)
        padded = map(sum, zip(x.shape[first:], window.before, window.after, strict=True))
        self.check_size((*x.shape[:first], *padded))

    def check_blob(self, shape: Shape) -> None:
        """Refuse a shape for which no array can be made."""
        self.static(*shape)
        self.check_size(shape)
        if min(shape, default=1) < 1:
            raise self.error(f"would have an empty blob, of {list(shape)}")

    def count(self, what: str, example: int) -> Dim:
        """A new size that only a run can tell, for `ops.nonzero` or `ops.suppress`."""
        return Dim(int(example), f"{what}_{self.index}")

    @cached_property
    def rng(self) -> np.random.Generator:
        """This layer's own stream, so that cutting other layers away does not change it."""
        return np.random.default_rng([self._context.seed, self.index])

    @property
    def stored(self) -> Sequence[Array]:
        """The arrays that the weights hold for this layer, for a type whose forks order them differently."""
        return self._context.store.stored(self)

    @property
    def lacks_weights(self) -> bool:
        """Whether the net has weights, and they hold nothing for this layer."""
        return self._context.store.complete and not self.stored

    def blob(self, shape: Sequence[int], filler: Filler = 0.0, *, learned: bool = True) -> Value:
        """The layer's next blob: a constant or, in a trainable net, a variable."""
        shape = tuple(shape)
        self.check_blob(shape)
        parameter = self._context.store.parameter(self, shape, filler, learned)
        array = parameter.value.array
        self.parameters += (parameter,)
        self.arrays += (array if array.shape == shape else array.reshape(shape),)
        return parameter.value.reshape(*shape)

    def state(self, shape: Sequence[int]) -> Value:
        """Zeros at first, and then what `update` left at the last run. An exported file starts afresh."""
        shape, kept = tuple(shape), self._context.states
        if kept is not None:
            self.static(*shape)
            key = self.index, next(self._state_numbers), shape
            return ops.variable(array=kept.setdefault(key, np.zeros(shape, np.float32)))
        if not self._context.stateful or any(isinstance(size, Dim) for size in shape):
            return ops.broadcast(ops.as_value(0), shape=shape)
        return ops.variable(array=np.zeros(shape, np.float32))

    def update(self, blob: Value, new: Value) -> None:
        """Give a blob or a state new contents once the run is over. Constants stay as they are."""
        if blob.op is ops.variable:
            self._context.updates[blob] = ops.stop_gradient(new).reshape(*blob.shape)

    def current(self, blob: Value) -> Value:
        """A blob or a state after the updates so far, which matters if it is shared."""
        return self._context.updates.get(blob, blob)

    def noise(self, shape: Sequence[int], *, normal: bool = False) -> Value:
        """Uniform values in [0, 1) or standard `normal` ones, drawn anew on each run."""
        self.static(*shape)
        rng, shape, key = self.rng, tuple(shape), (self.index, next(self._noise_numbers))
        streams = self._context.streams or (lambda *_: rng)
        return ops.host(function=ops.Noise(lambda: streams(*key), shape, normal), shape=shape)

    def input(self, name: str, shape: Sequence[int] | None = None) -> Value:
        """An input of the net. A shape from the caller replaces the one given here."""
        return self._context.inputs.declare(name, None if shape is None else tuple(shape))

    def is_fed(self, name: str) -> bool:
        """Whether the caller named this blob as an input."""
        return name in self._context.inputs.requested

    @property
    def is_replaced(self) -> bool:
        """Whether this is a data layer whose tops the caller gives."""
        return is_replaced(self.proto, self._context.inputs.requested)


_TRUTHS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}
