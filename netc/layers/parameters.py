"""The blobs of layers: where their values come from, who shares them, and how the weights file fitted."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from netc.errors import Error, Errors, Location, did_you_mean, warn
from netc.frontends.caffe.blobs import to_array
from netc.graph import Array, Shape, Value, ops
from netc.ir import Model, Weights
from netc.layers.fillers import Filler, fill
from netc.proto.schema import FillerParameter, ParamSpec

if TYPE_CHECKING:
    from netc.layers.layer import Layer

MOST_INITIAL_VALUES = 2**31
_MANY_VALUES = 2**24  # Drawing so many takes longer than counting what the whole net needs.
_MOST_LISTED = 10

Blobs = Mapping[str, Sequence[Array]]


@dataclass(eq=False, slots=True)
class Parameter:
    """One array of the net, under the name of the first layer that has it."""

    layer: str
    index: int
    value: Value
    multipliers: dict[str, float] = field(default_factory=dict)

    @property
    def lr_mult(self) -> float:
        return self.multipliers.get("lr_mult", 1.0)

    @property
    def decay_mult(self) -> float:
        return self.multipliers.get("decay_mult", 1.0)


@dataclass
class Loading:
    """How the weights fitted the net: layers' names, and what is wrong with those that did not fit."""

    loaded: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    misfits: list[Error] = field(default_factory=list)
    drawn: int = 0  # The values that came from fillers.
    lack: Error | None = None  # Why the net's results are untrained, if they are.


class Store:
    """Hands layers their blobs: another net's own arrays, else the weights file's, else fillers'."""

    def __init__(
        self,
        model: Model,
        kept: Iterable[int],
        shared: Blobs | None,
        trainable: bool,
        blank: bool,
        partial: bool,
        count: Callable[[], int],
    ) -> None:
        """For the layers of the indices `kept`. `count` tells how many values they take from fillers."""
        self.model, self.trainable, self.blank = model, trainable, blank
        self.strict = model.weights is not None and shared is None and not partial
        self.borrowed, self.partial = shared is not None, partial
        # A prototxt may hold blobs too, and a weights file then replaces them.
        self.complete = self.strict or self.borrowed  # Then a layer without weights is meant to have none.
        written = {
            layer.name: [to_array(blob, model.origins[index].of("blobs")) for blob in layer.blobs]
            for index in kept
            if (layer := model.proto.layer[index]).blobs
        }
        self._files = [Weights(model.file, written), *filter(None, [model.weights])]
        weights = {name: blobs for file in self._files for name, blobs in file.blobs.items()}
        self.given: Blobs = {name: blobs for name, blobs in (shared or weights).items() if len(blobs)}
        self._excused = weights.keys() - self.given.keys()  # An empty list asks for the fillers.
        self.parameters: list[Parameter] = []
        self.loading = Loading()
        self._count = count
        self._named: dict[str, Parameter] = {}
        # Layers go by their indices. They hold the store, and a cycle would keep the weights in memory.
        self._filled: dict[int, Filler] = {}
        self._misfitting: set[int] = set()
        self._claimed: dict[str, int] = {}

        # Of several copies of a shared blob, the last in the file wins. A PERMISSIVE one has no shape.
        specs = {layer.name: layer.param for layer in reversed(model.proto.layer) if layer.param}
        self._by_name = {
            spec.name: array.ravel() if spec.share_mode == spec.PERMISSIVE else array
            for name, arrays in self.given.items()
            for spec, array in zip(specs.get(name, ()), arrays, strict=False)
            if spec.name
        }

    def stored(self, layer: Layer) -> Sequence[Array]:
        """The arrays given for a layer. Of several layers with one name, the first to ask gets them."""
        first = self._claimed.setdefault(layer.name, layer.index)
        return self.given.get(layer.name, ()) if first == layer.index else ()

    def parameter(self, layer: Layer, shape: Shape, filler: Filler, learned: bool) -> Parameter:
        """The layer's next blob."""
        index = len(layer.parameters)
        spec = layer.proto.param[index] if index < len(layer.proto.param) else ParamSpec()
        if parameter := self._named.get(spec.name):
            _check_shareable(layer, spec, shape, parameter)
        else:
            array = self._array(layer, index, spec, shape, filler)
            value = ops.variable(array=array) if self.trainable else ops.constant(array=array)
            self.parameters.append(parameter := Parameter(layer.name, index, value))
            if spec.name:
                self._named[spec.name] = parameter
        if not learned:
            parameter.multipliers["lr_mult"] = 0.0
        elif self.trainable:
            _merge_multipliers(layer, spec, parameter)
        return parameter

    def _array(self, layer: Layer, index: int, spec: ParamSpec, shape: Shape, filler: Filler) -> Array:
        stored = self.stored(layer)
        array = self._by_name.get(spec.name, stored[index] if index < len(stored) else None)
        if array is None:
            self._filled.setdefault(layer.index, filler)
        elif fits(array, shape) or (spec.name and array.shape == (prod(shape),)):
            array = array if array.shape == shape else array.reshape(shape)
            return np.array(array, np.float32, order="C") if self.trainable and not self.borrowed else array
        else:
            self._misfit(layer, f"needs {list(shape)} for blob {index}", str(list(array.shape)))
        before, self.loading.drawn = self.loading.drawn, self.loading.drawn + prod(shape)
        if self.blank and not self.trainable:
            return np.broadcast_to(np.float32(1), shape)
        if before <= _MANY_VALUES < self.loading.drawn and (total := self._count()) > MOST_INITIAL_VALUES:
            cause = (
                f"is in a net that takes {total} values from fillers, but the limit is {MOST_INITIAL_VALUES}"
            )
            raise layer.error(cause)
        return fill(filler, lambda: layer.rng, shape)

    def _misfit(self, layer: Layer, needs: str, has: str) -> None:
        remedy = "Use the weights that were trained for this net, at an input size that it was made for."
        self._misfitting.add(layer.index)
        self.loading.misfits.append(layer.error(f"{needs}, but {self._source} has {has}", remedy=remedy))

    @property
    def _source(self) -> str:
        return "the training net" if self.borrowed else (self.model.weights or self.model).file

    def account(self, layer: Layer) -> None:
        """Note how a layer that has just been lowered fared."""
        count = len(layer.parameters)
        stored = self.stored(layer) if count else ()
        if count:
            self._check_namesake(layer)
        if stored and not self.borrowed:
            self._check_finite(layer)
        if stored and len(stored) != count:
            self._misfit(layer, f"has {count} blob(s)", str(len(stored)))
        elif layer.index in self._filled:
            self.loading.missing.append(layer.name)
        elif count and layer.index not in self._misfitting:
            self.loading.loaded.append(layer.name)

    def _check_namesake(self, layer: Layer) -> None:
        """Weights go by name, so Caffe would load nothing into a second layer of one name."""
        first = self._claimed[layer.name]
        if (
            first != layer.index
            and layer.index in self._filled
            and (self.trainable or self.given.get(layer.name))
        ):
            line = self.model.origins[first].where.line
            cause = f"has the name of the layer on line {line}, so no file can give it weights of its own"
            raise layer.error(cause, "name", "Give each layer its own name, and train or save the net again.")

    def _check_finite(self, layer: Layer) -> None:
        file = next(file for file in reversed(self._files) if layer.name in file.blobs)
        if layer.name in file.not_finite:
            remedy = "Its training diverged, or the file is damaged. Use an earlier snapshot."
            raise layer.error(f"has NaN or infinity among its weights in {file.file}", remedy=remedy)

    def _lack(self, drawn: Sequence[Layer]) -> Error | None:
        """What is amiss, given the layers that have only random or default values."""
        weights, remedy = self.model.weights, "Give trained weights: with -w, or to netc.load."
        if weights and not weights.trained and self.parameters:
            return Error("these are only initial values", Location(weights.file), remedy)
        if drawn and self.given:
            return drawn[0].error(f"has no weights in {self._source}", remedy=remedy)
        return Error("this net has no weights", Location(self.model.file), remedy) if drawn else None

    def finish(self, lowered: Sequence[Layer]) -> None:
        """List the weights that nothing took and, unless that is allowed, report all that did not fit."""
        blobless = {layer.name for layer in lowered} - {layer.name for layer in lowered if layer.parameters}
        names = {layer.name for layer in self.model.proto.layer} - blobless
        self.loading.unused = unused = [name for name in self.given if name not in names]
        filled = [
            x
            for x in lowered
            if x.index in self._filled and not self.stored(x) and x.name not in self._excused
        ]
        self.loading.lack = self._lack([x for x in filled if not _is_spelt_out(x, self._filled[x.index])])
        if not self.strict:
            if self.loading.misfits and (self.borrowed or not self.partial):
                raise Errors(self.loading.misfits)
            return
        faults = list(self.loading.misfits)
        for layer in filled:
            cause = f"has no weights in {self._source}"
            if _is_spelt_out(layer, self._filled[layer.index]):
                layer.warn(f"{cause}, and keeps the values of its filler")
            else:
                remedy = did_you_mean(layer.name, unused) if len(faults) < _MOST_LISTED else ""
                faults.append(layer.error(cause, "name", remedy or "Layers get their weights by name."))
        if more := len(faults[_MOST_LISTED:]):
            remedy = "These look like the weights of another net."
            summary = Error(f"the weights have {more} more such faults", Location(self._source), remedy)
            faults[_MOST_LISTED:] = [summary]
        if faults:
            raise Errors(faults)
        if unused:
            warn(f"the net has no use for the weights of {', '.join(unused)}", Location(self._source))


def fits(array: Array, shape: Shape) -> bool:
    """Old files pad every shape to four axes with leading ones, and forks keep vectors as 1 x C x 1 x 1."""

    def significant(sizes: Shape) -> list[int]:
        return [prod(sizes)] if prod(sizes) in (1, *sizes) else list(dropwhile(lambda n: n == 1, sizes))

    return array.shape == shape or significant(array.shape) == significant(shape)


def _is_spelt_out(layer: Layer, filler: Filler) -> bool:
    """Whether the net's own file spells out the values, as it does for fixed upsampling or scaling."""
    if not isinstance(filler, FillerParameter):
        return False
    frozen = any(spec.lr_mult == 0 for spec in layer.proto.param[:1])
    return filler.type == "bilinear" or (filler.type == "constant" and filler.HasField("value") and frozen)


def _check_shareable(layer: Layer, spec: ParamSpec, shape: Shape, owner: Parameter) -> None:
    theirs = owner.value.shape
    if prod(shape) != prod(theirs) or (shape != theirs and spec.share_mode != spec.PERMISSIVE):
        cause = f'needs {list(shape)} for "{spec.name}", which is {list(theirs)} in layer "{owner.layer}"'
        remedy = "Shared blobs need one shape, or share_mode: PERMISSIVE and one size."
        raise layer.error(cause, "param", remedy)


def _merge_multipliers(layer: Layer, spec: ParamSpec, parameter: Parameter) -> None:
    for key in "lr_mult", "decay_mult":
        if spec.HasField(key):
            ours = getattr(spec, key)
            if (theirs := parameter.multipliers.setdefault(key, ours)) != ours:
                cause = f'gives "{spec.name}" a {key} of {ours:g}, but an earlier layer gave {theirs:g}'
                raise layer.error(cause, f"param.{key}", "Give it once, or the same in each layer.")
