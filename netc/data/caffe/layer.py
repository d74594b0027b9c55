"""A data layer's settings, as its reader sees them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from netc.data.damage import Damage
from netc.errors import Error, Location, warn
from netc.graph import Array
from netc.ir import Origin
from netc.proto.schema import LayerParameter

T = TypeVar("T")

LARGEST_BATCH = 1 << 20
LARGEST_SIDE = 1 << 14


class Rows(NamedTuple):
    """A batch as it was read. `sound` tells which of its items could be, and the tops have only those."""

    tops: Sequence[Array]
    sound: list[bool]

    @classmethod
    def of(
        cls,
        items: Sequence[tuple[Array, T] | None],
        stack: Callable[[Sequence[Array], Sequence[T]], Sequence[Array]],
    ) -> "Rows":
        """From each picture with its labels, or None for a damaged one. `stack` makes the tops."""
        sound = [item is not None for item in items]
        return cls(stack(*zip(*filter(None, items), strict=True)) if any(sound) else (), sound)


class Reader(NamedTuple):
    """Endless batches, and a quick look at the values of a top, by its number.

    `peek` gives all of them, or as many as can be had in a moment, each run with its place.
    A batch's tops have a row for each item. `finish` gives those whose final form is another, by number.
    """

    batches: Iterator[Rows]
    peek: Callable[[int], Iterator[tuple[Array, Location]]]
    damage: Damage
    finish: Mapping[int, Callable[[Array], Array]] = {}


@dataclass(frozen=True)
class DataLayer:
    """Rank `rank` of `ranks` takes every `ranks`-th item of an order that all of them share."""

    proto: LayerParameter
    origin: Origin
    training: bool
    seed: Sequence[int]
    rank: int = 0
    ranks: int = 1

    @cached_property
    def shuffler(self) -> np.random.Generator:
        """The same on every rank."""
        return np.random.default_rng(self.seed)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([*self.seed, self.rank + 1])

    def error(self, cause: str, path: str = "", remedy: str = "") -> Error:
        return Error(f'{self.proto.type} layer "{self.proto.name}" {cause}', self.origin.of(path), remedy)

    def settings(self, path: str) -> Any:
        """The field at a path such as "annotated_data_param.batch_sampler.0.sampler"."""
        found: Any = self.proto
        for key in path.split("."):
            found = found[int(key)] if key.isdigit() else getattr(found, key)
        return found

    def source(self, field: str) -> Path:
        """The file or folder that `field`, such as "data_param", reads its batches from."""
        settings = self.settings(field)
        self.within(field, "batch_size", 1, LARGEST_BATCH)
        if not os.path.exists(settings.source):  # noqa: PTH110  (it never raises)
            remedy = f"Paths start from the working directory, {Path.cwd()}."
            raise self.error(f'reads "{settings.source}", which does not exist', f"{field}.source", remedy)
        return Path(settings.source)

    def within(self, field: str, name: str, least: float, most: float) -> None:
        if not least <= self.settings(f"{field}.{name}") <= most:
            raise self.error(f"needs a {name} from {least} to {most}", f"{field}.{name}")

    def both_or_neither(self, field: str, height: str, width: str) -> None:
        """Check the two sides of a size."""
        for side in height, width:
            self.within(field, side, 0, LARGEST_SIDE)
        if bool(self.settings(f"{field}.{height}")) != bool(self.settings(f"{field}.{width}")):
            raise self.error(f"needs both {height} and {width}, or neither", field)

    def warn_idle(self, field: str, *names: str, remedy: str = "") -> None:
        """Name those of the settings, which Caffe accepts and never reads, that the file gives."""
        for given, _ in self.settings(field).ListFields():
            if given.name in names:
                path = f"{field}.{given.name}"
                warn(f"{path} has no effect here, as in Caffe", self.origin.of(path), remedy)

    def refuse_forks(self, field: str, *known: str) -> None:
        for given, _ in self.settings(field).ListFields():
            if given.name not in known:
                cause = (
                    f"sets {given.name}, which belongs to a fork of Caffe and which netc cannot train with"
                )
                raise self.error(
                    cause, f"{field}.{given.name}", "Prepare the batches yourself, for solver.step."
                )

    def order(self, count: int, shuffle: bool) -> Array:
        """The numbers of `count` items, for one pass over them."""
        return self.shuffler.permutation(count) if shuffle else np.arange(count)

    def cycled(self, entries: Sequence[T], shuffle: bool, rand_skip: int) -> Iterator[T]:
        """A list over and over, from a random place among its first `rand_skip`."""
        skipped = int(self.shuffler.integers(rand_skip or 1)) % len(entries)
        numbers = chain.from_iterable(map(self.order, repeat(len(entries)), repeat(shuffle)))
        return (entries[i] for i in islice(numbers, skipped, None))

    def dealt(self, items: Iterator[T], size: int) -> Iterator[list[T]]:
        """This rank's share of endless items, a batch at a time."""
        share = islice(items, self.rank, None, self.ranks)
        while True:
            yield list(islice(share, size))
