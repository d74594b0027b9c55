"""The IR: one NetParameter, with the places its layers came from and its weights beside it."""

from __future__ import annotations

import hashlib
import json
import locale
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from math import inf
from typing import Literal

import numpy as np
from google.protobuf.descriptor import Descriptor

from netc.errors import Error, Location
from netc.files import AnyPath, Contents, reading
from netc.graph import Array, Value, ops
from netc.proto.schema import LayerParameter, NetParameter


@dataclass(frozen=True)
class Source:
    """The contents of a user's file, and what to call it in messages."""

    name: str
    data: bytes = field(repr=False)

    @classmethod
    def read(cls, given: AnyPath | Contents, limit: int, kind: str = "file", remedy: str = "") -> Source:
        """From a path, or from the contents themselves. Either may hold `limit` bytes."""
        if isinstance(given, Contents):
            name, size, data = f"<{kind}>", 0, bytes(given)
        else:
            with reading(given) as file:
                name, size = str(given), os.fstat(file.fileno()).st_size
                # A pipe has no size, and a device may have no end.
                data = file.read(size or min(limit, 1 << 30) + 1) if size <= limit else b""
        if max(size, len(data)) > limit:
            cause = f"this is larger than netc's limit of {limit >> 20} MiB for a {kind}"
            raise Error(cause, Location(name), remedy)
        return cls(name, data)

    @cached_property
    def text(self) -> str:
        """From UTF-8 or UTF-16. Bytes of other encodings survive as surrogates, and still work in paths."""
        with suppress(UnicodeError):
            if "\0" not in (text := self.data.decode(json.detect_encoding(self.data), "surrogateescape")):
                return text
        cause = "this is not text: it is a binary file, such as weights, or it is damaged"
        raise Error(cause, Location(self.name), "Check the order of the files, and that this one is whole.")

    def lines(self) -> Iterator[tuple[str, Location]]:
        """Each line that is not blank, with its place.

        A file that is not Unicode is read in the system's code page, if it can be. That is how Darknet and
        Caffe take its paths on Windows, where surrogates would name no file.
        """
        text = self.text
        if re.search("[\udc80-\udcff]", text) and json.detect_encoding(self.data) == "utf-8":
            with suppress(UnicodeError):
                text = self.data.decode(locale.getencoding())
        for number, line in enumerate(re.split(r"\r{0,2}\n|\r", text), 1):
            if line.strip():
                yield line, Location(self.name, number, text=line)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True, slots=True)
class SectionPart:
    """What a layer is of a cfg's section, whose `index` counts from 0 after [net].

    The Scale layer of a [convolutional] has the `role` "scale", say. The section's main layer has none.
    """

    index: int
    kind: str
    role: str

    @property
    def name(self) -> str:
        """That of the section, and of the blob that is its output."""
        return f"layer{self.index}"

    @property
    def layer_name(self) -> str:
        return f"{self.name}/{self.role}" if self.role else self.name


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a message was written, and each of its fields, by a path such as "pooling_param.stride".

    The second entry of a repeated field is at "bottom.1". Of fields that the schema lacks, `unknown`
    has the outermost, each with the kind of message it stands in, and `extra` has the values, as text.
    `parts` holds the origins of a net's layers or a solver's nets. A layer's `faults` are the fields that
    could not be read. They count only if the layer is used. A layer from a cfg knows its `section`.
    """

    where: Location
    fields: Mapping[str, Location] = field(default_factory=dict)
    unknown: Mapping[str, Descriptor] = field(default_factory=dict)
    extra: Mapping[str, list[str]] = field(default_factory=dict)
    parts: Mapping[str, list[Origin]] = field(default_factory=dict)
    faults: Sequence[Error] = ()
    section: SectionPart | None = None

    def of(self, path: str) -> Location:
        """The place of a field or, if it was not written, of the nearest message around it."""
        while path and path not in self.fields:
            path = path.rpartition(".")[0]
        return self.fields.get(path, self.where)


@dataclass(frozen=True)
class Weights:
    """The blobs of each layer that a weights file holds, by the layer's name, in the file's order.

    The arrays are float32, and may be read-only and unaligned views of the file. A blob in Caffe's
    old format has four axes, padded with leading ones.
    """

    file: str
    blobs: Mapping[str, list[Array]]
    trained: bool = True

    @cached_property
    def not_finite(self) -> set[str]:
        """The layers whose blobs hold NaN or infinity."""
        return {name for name, arrays in self.blobs.items() if not all(np.isfinite(x).all() for x in arrays)}


@dataclass(frozen=True)
class Preprocessing:
    """How a picture of 0..255 becomes the input: (pixel - mean) * scale, after a resize that `fit`s it."""

    order: Literal["RGB", "BGR"] = "BGR"
    scale: float = 1.0
    mean: tuple[float, ...] = ()
    fit: Literal["stretch", "letterbox", "crop"] = "stretch"
    align_corners: bool = False
    mean_file: str = ""


@dataclass(frozen=True)
class Calibration:
    """What running a net on some `samples` has told about it in 8 bits.

    `ranges` holds those of the blobs, by the names of the layer and of its top. Of the `layers` that could
    run in int8, the `wide` ones do not. The `error` that is left is relative to the outputs' deviation.
    """

    ranges: Mapping[tuple[str, str], tuple[float, float]] = field(default_factory=dict)
    layers: tuple[str, ...] = ()
    wide: frozenset[str] = frozenset()
    samples: int = 0
    error: float = 0.0

    def as_read_by(self, layer: str, bottoms: list[Value]) -> list[Value]:
        return [ops.within(x, low=-inf, high=inf) for x in bottoms] if layer in self.wide else bottoms

    def as_written_by(self, layer: LayerParameter, tops: tuple[Value, ...]) -> tuple[Value, ...]:
        ranges = (self.ranges.get((layer.name, name)) for name in layer.top)
        return tuple(ops.within(y, low=r[0], high=r[1]) if r else y for y, r in zip_longest(tops, ranges))


@dataclass(frozen=True)
class Model:
    """What frontends give and passes transform. `origins[i]` belongs to `proto.layer[i]`."""

    proto: NetParameter
    origins: tuple[Origin, ...]
    file: str
    dialect: str
    weights: Weights | None = None
    preprocessing: Preprocessing = Preprocessing()
    calibration: Calibration = Calibration()
    port: str = ""  # The port of Darknet that the cfg was read as. Its dialect is then AlexeyAB's.

    @property
    def layers(self) -> list[tuple[LayerParameter, Origin]]:
        return list(zip(self.proto.layer, self.origins, strict=True))

    def with_layers(self, layers: Iterable[tuple[LayerParameter, Origin]]) -> Model:
        """A copy with other layers, which are copied too."""
        layers = list(layers)
        settings = {field.name: value for field, value in self.proto.ListFields() if field.name != "layer"}
        proto = NetParameter(**settings, layer=[layer for layer, _ in layers])
        return replace(self, proto=proto, origins=tuple(origin for _, origin in layers))
