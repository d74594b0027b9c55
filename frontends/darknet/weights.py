"""The .weights file: a header, then bare float32 arrays in an order that only the cfg tells."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate, pairwise
from math import gcd, prod

import numpy as np

from netc.errors import Error, Location
from netc.files import AnyPath, writing
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.forks import ALEXEYAB, PJREDDIE
from netc.graph import Array, Shape
from netc.ir import Source

# Darknet rolls a statistic as s = 0.99 s + 0.01 batch. Caffe keeps a sum, S = 0.99 S + batch, and divides it
# by a factor that is rolled the same way. At that factor's fixed point, 100, the two rules are one.
ROLLING_FRACTION = 0.99
ROLLING_FACTOR = 100

# pjreddie's CPU code divides by sqrt(variance) + 1e-6, which is sqrt(variance + 2e-6 sqrt(variance) + 1e-12).
OUTER_EPSILON = 1e-6

_VERSIONS = {ALEXEYAB: (0, 2, 5), PJREDDIE: (0, 2, 0)}


class Form(Enum):
    """How an array of the file differs from its blob."""

    SAME = auto()
    FLIPPED = auto()  # Transposed, as a matrix with a row for each filter.
    MATRIX = auto()  # Transposed in the oldest files.
    MEAN = auto()  # Divided by the factor.
    VARIANCE = auto()  # Likewise.
    CPU_VARIANCE = auto()  # Likewise, and without the term for the outer epsilon.
    FACTOR = auto()  # Not in the file.


class Fit(Enum):
    """What a file holds of a net."""

    WHOLE = auto()
    FIRST_LAYERS = auto()
    OTHER_CLASSES = auto()


_VARIANCES = Form.VARIANCE, Form.CPU_VARIANCE
_STATISTICS = Form.MEAN, *_VARIANCES


@dataclass(frozen=True, slots=True)
class Slot:
    """One array of the file, which is blob `index` of a layer."""

    section: Section
    layer: str
    index: int
    shape: Shape
    form: Form = Form.SAME
    initial: float = 0  # What stands for the values that the file does not hold.
    spread: float = 0  # The deviation around it.
    rows: int | None = None  # How much of the first axis the file holds, if not all.
    factor: int = 0  # For a statistic, the index of the blob that it is to be divided by.

    @property
    def stored_shape(self) -> Shape:
        rows = 0 if self.section.flag("dontload") else self.rows
        return self.shape if rows is None else (rows, *self.shape[1:])


@dataclass(frozen=True)
class WeightsFile:
    name: str
    version: tuple[int, int, int]
    seen: int
    body: Array  # Bytes.

    @classmethod
    def read(cls, source: Source) -> WeightsFile:
        start = source.data[:20]
        major, minor, revision = struct.unpack("<3i", start[:12].ljust(12, b"\0"))
        end = 20 if 10 * major + minor >= 2 and max(major, minor) <= 1000 else 16
        if len(start) < end:
            cause = f"this file has {len(start)} bytes, too few even for the header of a weights file"
            raise Error(cause, Location(source.name), "Copy or download it again.")
        body = np.frombuffer(source.data, np.uint8, offset=end)
        return cls(source.name, (major, minor, revision), int.from_bytes(start[12:end], "little"), body)

    @property
    def fork(self) -> str | None:
        return next((fork for fork, version in _VERSIONS.items() if version == self.version), None)

    def fit(self, slots: Sequence[Slot], heads: Sequence[Section] | None) -> tuple[Fit, int]:
        """How the file fits, and how many slots it fills.

        It must be whole, unless it starts a training. Then `heads` has the sections that have a row for each
        class, and the file may end after any section, or have other classes.
        """
        size, offsets = len(self.body), _offsets(slots)
        if size == offsets[-1]:
            return Fit.WHOLE, len(slots)
        breaks = [i for i in range(1, len(slots)) if slots[i - 1].section is not slots[i].section]
        count = next((i for i in breaks if offsets[i] == size), 0)
        if heads is not None and count:
            return Fit.FIRST_LAYERS, count
        if heads and (step := _bytes_of_a_class(slots, heads)) and (size - offsets[-1]) % step == 0:
            count = next(i for i, slot in enumerate(slots) if slot.section is heads[0])
            if count and offsets[count] < size:
                cause = f"{self._counts(offsets)}, as other classes would: only the layers before this one"
                heads[0].warn(f"{cause} are loaded")
                return Fit.OTHER_CLASSES, count
        error = self._misfit(slots, offsets, early=any(offsets[i] == size for i in breaks))
        more = "" if heads is None else " netc partial cuts the first layers from another net's weights."
        raise Error(error.cause, error.where, error.remedy + more)

    def cut(self, slots: Sequence[Slot], count: int) -> dict[str, list[Array]]:
        """Each layer's blobs, as views of the file. A layer past the first `count` slots gets none."""
        found: dict[str, dict[int, Array]] = {slot.layer: {} for slot in slots}
        for slot, (start, end) in zip(slots[:count], pairwise(_offsets(slots)), strict=False):
            if not slot.section.flag("dontload"):
                stored = self.body[start:end].view("<f4")
                found[slot.layer][slot.index] = self._decode(slot, stored)
                if slot.form in _VARIANCES and (stored < 0).any():
                    cause = f"{self.name} has negative variances in {slot.layer.partition('/')[0]}"
                    raise slot.section.error(cause, remedy="The file is damaged, or is for another cfg.")
        return {layer: [blobs[index] for index in sorted(blobs)] for layer, blobs in found.items()}

    def _decode(self, slot: Slot, stored: Array) -> Array:
        if slot.form is Form.FLIPPED or (slot.form is Form.MATRIX and max(self.version[:2]) > 1000):
            stored = stored.reshape(-1, slot.stored_shape[0]).T
        blob = stored.reshape(slot.stored_shape)
        if blob.shape != slot.shape:
            rest = (slot.shape[0] - len(blob), *slot.shape[1:])
            noise = np.random.default_rng(0).standard_normal(rest, np.float32) if slot.spread else 0
            blob = np.concatenate([blob, np.full(rest, slot.initial, np.float32) + noise * slot.spread])
        with np.errstate(all="ignore"):
            if slot.form is Form.CPU_VARIANCE:
                blob = blob + 2 * OUTER_EPSILON * np.sqrt(blob)
            return blob * ROLLING_FACTOR if slot.form in _STATISTICS else blob

    def _counts(self, offsets: Sequence[int]) -> str:
        return f"{self.name} holds {len(self.body) // 4:,} weights, but this cfg needs {offsets[-1] // 4:,}"

    def _misfit(self, slots: Sequence[Slot], offsets: Sequence[int], early: bool) -> Error:
        """`early` says that the file ends right after a section."""
        surplus = len(self.body) - offsets[-1]
        if abs(surplus) == 4:
            version = ".".join(map(str, self.version))
            remedy = f"The header may be wrong: its version, {version}, decides if it has 16 bytes or 20."
        elif surplus > 0:
            remedy = "These weights are for another cfg: compare its classes, filters and layers with these."
        elif early:
            remedy = "They may be the first layers alone, which can only start a training."
        else:
            remedy = "The download may have been cut short, or the weights are for another cfg."
        if any(slot.section.kind in ("connected", "local") for slot in slots):
            remedy += " This net also needs the width and height that it was trained with."
        if surplus > 0:
            where = slots[-1].section.where if slots else Location(self.name)
            return Error(f"{self._counts(offsets)}: {surplus:,} bytes are left over", where, remedy)
        slot = slots[bisect_right(offsets, len(self.body)) - 1]
        cause = f"{self._counts(offsets)}: they run out in {slot.layer.partition('/')[0]}"
        return slot.section.error(cause, remedy=remedy)


def _offsets(slots: Sequence[Slot]) -> list[int]:
    return list(accumulate((4 * prod(slot.stored_shape) for slot in slots), initial=0))


def _bytes_of_a_class(slots: Sequence[Slot], heads: Sequence[Section]) -> int:
    """The least by which the file grows when all heads gain rows alike."""
    owned = [[slot for slot in slots if slot.section is head] for head in heads]
    rows = gcd(*(own[0].shape[0] for own in owned))
    return sum(_offsets(own)[-1] for own in owned) // rows


def write_first(path: AnyPath, source: Source, count: int) -> None:
    """Copy a file's first `count` weights. The header keeps its version, and forgets the pictures seen."""
    body = WeightsFile.read(source).body
    with writing(path) as file:
        file.write(source.data[:12].ljust(len(source.data) - len(body), b"\0"))
        file.write(body[: 4 * count].data)


def write(
    path: AnyPath, slots: Sequence[Slot], blobs: Mapping[str, Sequence[Array]], fork: str, seen: int
) -> None:
    """Write what Darknet would save: every array in full, even those that the cfg says not to load."""
    with writing(path) as file:
        file.write(struct.pack("<3iQ", *_VERSIONS[fork], seen))
        for slot in slots:
            if slot.form is Form.FACTOR or slot.section.flag("dontsave"):
                continue
            array = blobs[slot.layer][slot.index]
            if slot.form is Form.FLIPPED:
                array = array.reshape(len(array), -1).T
            if slot.form in _STATISTICS:
                array = array / (blobs[slot.layer][slot.factor].item() or np.inf)
            if slot.form is Form.CPU_VARIANCE:
                array = (np.sqrt(array + OUTER_EPSILON**2) - OUTER_EPSILON) ** 2
            file.write(np.ascontiguousarray(array, "<f4").data)
