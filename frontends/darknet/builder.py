"""The net under construction: each section adds its layers, and claims its part of the weights file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

from netc.errors import Error
from netc.frontends.darknet.cfg import LARGEST_NUMBER, Section
from netc.frontends.darknet.forks import PJREDDIE, add_section
from netc.frontends.darknet.ports import Port
from netc.frontends.darknet.weights import Slot
from netc.graph import Shape
from netc.ir import Origin, SectionPart
from netc.proto.schema import TEST, TRAIN, LayerParameter

TRAINING = [{"phase": TRAIN}]

# The keys behind those fields of Caffe's that have another name.
_KEY_OF = {"num_output": "filters", "kernel_size": "size", "group": "groups"}


@dataclass(frozen=True)
class Blob:
    """A blob with one item's shape: [C, H, W], or [count]. The shapes say how to cut the weights."""

    name: str
    shape: Shape
    stride: float = 1  # The pixels of the input to one of its cells.
    not_a_map: Error | None = None  # What to tell a section that needs rows and columns.

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __str__(self) -> str:
        return "x".join(map(str, reversed(self.shape)))


class Builder:
    """Layers are added to the current section, which is the one after those in `outputs`."""

    def __init__(self, sections: list[Section], dialect: str, port: Port | None = None) -> None:
        self.port = port
        self.options, *self.sections = sections
        self.dialect, self.pjreddie = dialect, dialect.startswith(PJREDDIE)
        self.layers: list[tuple[LayerParameter, Origin]] = []
        self.slots: list[Slot] = []
        self.outputs: list[Blob] = []
        self.boxes: list[tuple[Section, Blob]] = []
        self.stride = 1.0
        self.strided_shortcut = False
        self.types_in_training: dict[str, str] = {}  # By a layer's name, where it has another there.
        self.shrunk_by_blur: set[int] = set()
        self.filters: dict[
            int, tuple[int, Shape]
        ] = {}  # Of each convolution: whose they are, and their shape.
        # In AlexeyAB's fork, a stopbackward above 1 lasts only so many updates, which is a solver's matter.
        stops = [each.integer("stopbackward", 0) for each in self.sections]
        self.stop = max((i for i, n in enumerate(stops) if n == 1 or (n and self.pjreddie)), default=-1)
        self._last_held = max(
            (i for i, each in enumerate(self.sections) if each.flag("train_only_bn")), default=-1
        )
        self._inputs: dict[str, Blob] = {}
        self._layers_of: list[list[LayerParameter]] = [[]]
        self._roles: Counter[tuple[int, str]] = Counter()

    @property
    def index(self) -> int:
        return len(self.outputs)

    @property
    def section(self) -> Section:
        return self.sections[self.index]

    @property
    def data(self) -> Blob:
        return self._inputs["data"]

    @property
    def fixed(self) -> bool:
        """Whether training leaves this section as it is. In pjreddie's fork a stopped one still decays."""
        return self.index < self.stop and not self.pjreddie

    @cached_property
    def kinds(self) -> set[str]:
        return {section.kind for section in self.sections}

    @cached_property
    def joined(self) -> set[int]:
        """The sections that a route, a shortcut or one of their kin reads."""
        joined = set()
        for index, section in enumerate(self.sections):
            if section.kind in ("route", "route_lhalf"):
                references = section.integers("layers", past_comments=True)
            else:
                references = [-1, *section.integers("from")[:1]] if "from" in section else []
            joined |= {each + index if each < 0 else each for each in references}
        return joined

    def layers_of(self, index: int) -> list[LayerParameter]:
        return self._layers_of[index]

    def append(self, section: Section, part: SectionPart | None = None, /, **fields: Any) -> LayerParameter:
        """Add a layer as it is. Its fields point at the keys of their names."""
        layer = LayerParameter(**fields)
        paths = ((name, key) for name, inner in fields.items() if isinstance(inner, dict) for key in inner)
        places = {f"{name}.{key}": section.at(_KEY_OF.get(key) or key) for name, key in paths}
        self.layers.append((layer, Origin(section.where, places, section=part)))
        return layer

    def input(self, name: str, shape: Shape) -> Blob:
        """An input that holds one subdivision of a batch in training. Outside it, `data` holds one item."""
        if name not in self._inputs:
            self._inputs[name] = self._checked(Blob(name, shape), self.options)
            streams = max(self.options.integer("batch", 1) // self.options.count("subdivisions"), 1)
            phases = {TEST: 1} if name == "data" else {}
            for phase, rows in (phases | {TRAIN: streams * self.options.count("time_steps")}).items():
                fields = {"include": [{"phase": phase}], "input_param": {"shape": [{"dim": [rows, *shape]}]}}
                self.append(self.options, name=name, type="Input", top=[name], **fields)
        return self._inputs[name]

    def add(
        self,
        type: str,
        *bottoms: Blob,
        role: str = "",
        shape: Shape | None = None,
        step: float = 1,
        **fields: Any,
    ) -> Blob:
        """Add a layer with one top, by default of its first bottom's shape. `step` is how far it strides."""
        shape = bottoms[0].shape if shape is None else shape
        return self.add_many(type, bottoms, [shape], role, step, **fields)[0]

    def add_many(
        self,
        type: str,
        bottoms: Sequence[Blob],
        shapes: Sequence[Shape],
        role: str = "",
        step: float = 1,
        **fields: Any,
    ) -> list[Blob]:
        part = self._part(role)
        name = part.layer_name
        stride = bottoms[0].stride * step
        self.stride = max(self.stride, stride)
        tops = [
            self._checked(Blob(f"{name}/{i}", shape, stride), self.section) for i, shape in enumerate(shapes)
        ]
        self._wire(part, type, bottoms, tops, fields)
        return tops

    def in_place(self, type: str, x: Blob, *others: Blob, role: str, **fields: Any) -> LayerParameter:
        """Add a layer that overwrites `x`, which this section must have computed."""
        return self._wire(self._part(role), type, [x, *others], [x], fields)

    @property
    def last(self) -> LayerParameter:
        return self.layers[-1][0]

    def multipliers(self, decay: bool) -> dict[str, float]:
        """The ParamSpec of a learned blob."""
        rate = 0 if self.fixed or self.index <= self._last_held else self.section.real("learning_rate", 1)
        return {"lr_mult": rate, "decay_mult": int(decay)}

    def source(self, key: str, reference: int) -> int:
        """The index of the earlier section that a number refers to. A negative one counts back from here."""
        index = reference + self.index if reference < 0 else reference
        if not 0 <= index < self.index:
            cause = (
                f"{key} names layer {index}, but this is layer {self.index} and can read only earlier ones"
            )
            remedy = (
                f"Give 0 to {self.index - 1}, or -{self.index} to -1."
                if self.index
                else "The input has no number."
            )
            raise self.section.error(cause, key, remedy)
        if key != "share_index" and index in self.shrunk_by_blur:
            cause = f"Darknet misjudges the size of layer {index}, which is antialiased, and reads garbage"
            remedy = "Name another layer, or put an [empty] section after that one and name it."
            raise self.section.error(cause, key, remedy)
        return index

    def sources(self, key: str) -> list[Blob]:
        self.section.text(key)
        return [
            self.outputs[self.source(key, each)] for each in self.section.integers(key, past_comments=True)
        ]

    def map(self, x: Blob) -> Blob:
        """`x` with rows and columns. A vector is a map of one cell."""
        if x.not_a_map:
            raise x.not_a_map
        return x if len(x.shape) == 3 else self.reshape(x, (x.size, 1, 1))

    def flat(self, x: Blob) -> Blob:
        return x if len(x.shape) == 1 else self.add("Flatten", x, role="flatten", shape=(x.size,))

    def reshape(self, x: Blob, shape: Shape) -> Blob:
        """Its first size is left to be worked out, so that it may be dynamic."""
        dims = {"shape": {"dim": [0, -1, *shape[1:]]}}
        return self.add("Reshape", x, role="reshape", shape=shape, reshape_param=dims)

    def mismatch(self, cause: str, key: str) -> Error:
        """The error for maps whose sizes should agree. Mostly, the input is to blame."""
        sizes, stride = self.data.shape[:0:-1], round(self.stride)
        for name, size in zip(("width", "height"), sizes, strict=False):
            if size % stride:
                lower = max(size // stride, 1) * stride
                remedy = f"The input's {name} is {size}: make it a multiple of {stride}, such as {lower}"
                return self.section.error(cause, key, f"{remedy} or {lower + stride}.")
        return self.section.error(cause, key, f"Check the layers that {key} names.")

    def translate(self, translator: Translator) -> None:
        """Add the current section, whose output becomes the blob layer{i}, and move on to the next."""
        previous = self.outputs[-1] if self.outputs else self.data
        claimed = len(self.slots)
        y = translator(self, self.section, previous)
        for slot in self.slots[claimed:]:
            self._checked(Blob(slot.layer, slot.shape), self.section)
        self.outputs.append(previous if y is None else self._publish(y))
        self._layers_of.append([])

    def phased_layers(self) -> Iterator[tuple[LayerParameter, Origin]]:
        """The finished layers. One that has another type in training comes once for each phase."""
        for layer, origin in self.layers:
            if type := self.types_in_training.get(layer.name):
                for each, phase in (layer.type, TEST), (type, TRAIN):
                    copy = deepcopy(layer)
                    copy.MergeFrom(LayerParameter(type=each, include=[{"phase": phase}]))
                    yield copy, origin
            else:
                yield layer, origin

    def _publish(self, y: Blob) -> Blob:
        if not any(y.name in layer.top for layer in self._layers_of[-1]):
            y = replace(self.add("Concat", y), not_a_map=y.not_a_map)
        name = f"layer{self.index}"
        for layer in self._layers_of[-1]:
            for blobs in layer.bottom, layer.top:
                blobs[:] = [name if blob == y.name else blob for blob in blobs]
        return replace(y, name=name)

    def _wire(
        self,
        part: SectionPart,
        type: str,
        bottoms: Sequence[Blob],
        tops: Sequence[Blob],
        fields: dict[str, Any],
    ) -> LayerParameter:
        wires = {"bottom": [x.name for x in bottoms], "top": [y.name for y in tops]}
        layer = self.append(self.section, part, name=part.layer_name, type=type, **wires, **fields)
        self._layers_of[-1].append(layer)
        return layer

    def _part(self, role: str) -> SectionPart:
        """A role that the section already has gets a number."""
        self._roles[self.index, role] += 1
        count = self._roles[self.index, role]
        assert role or count == 1
        return SectionPart(self.index, self.section.kind, role if count == 1 else f"{role}_{count}")

    def _checked(self, blob: Blob, section: Section) -> Blob:
        if min(blob.shape, default=1) < 1:
            remedy = "Give the net a larger input, or check this section's size, stride and padding."
            raise section.error(f"[{section.kind}] would give an empty output, of {blob}", "size", remedy)
        if blob.size > LARGEST_NUMBER:
            raise section.error(
                f"[{section.kind}] would need {blob} values, and the limit is {LARGEST_NUMBER}"
            )
        return blob


def stop_gradients(layers: Iterable[tuple[LayerParameter, Origin]], sections: Iterable[int]) -> None:
    """Let no gradient go into the outputs of some sections."""
    stopped = {f"layer{index}" for index in sections}
    for layer, origin in layers:
        own = origin.section and origin.section.name
        flows = [blob == own or blob not in stopped for blob in layer.bottom]
        if not all(flows):
            layer.propagate_down[:] = map(min, flows, layer.propagate_down or flows)


def only_on_a_gpu(section: Section, key: str) -> Error:
    cause = f"Darknet ignores {key} on a CPU, and on a GPU gives it a meaning that netc does not have"
    return section.error(cause, key, "For what Darknet computes on a CPU, remove the line.")


# It gets the previous section's output, and gives its own, or None if it computes nothing outside training.
Translator = Callable[[Builder, Section, Blob], Blob | None]
TRANSLATORS: dict[str, Translator] = {}


def translates(*kinds: str, keys: str | None = None) -> Callable[[Translator], Translator]:
    """Register a function as the meaning of some sections. Those that Darknet lacks need their `keys`."""

    def register(translator: Translator) -> Translator:
        for kind in kinds if keys is not None else ():
            add_section(kind, keys or "")
        TRANSLATORS.update(dict.fromkeys(kinds, translator))
        return translator

    return register
