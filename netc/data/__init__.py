"""Data sets: reading them in batches beside the step, and making them."""

from collections.abc import Iterator, Mapping

import numpy as np

from netc.errors import Error, Location
from netc.graph import Array
from netc.ir import Source

Batch = Mapping[str, Array]

LARGEST_LIST = 1 << 30


def listed(file: str) -> Iterator[tuple[str, Location]]:
    """The lines of a list of files, without the spaces around them, and their places."""
    return ((line.strip(), where) for line, where in Source.read(file, LARGEST_LIST, "list").lines())


def divide(batch: Batch, parts: int) -> list[Batch]:
    """A caller's batch as float32, in equal runs of consecutive rows."""
    pieces = {}
    for name, given in batch.items():
        try:
            array = np.asarray(given, np.float32, order="C")
            pieces[name] = np.split(array, parts) if parts > 1 else [array]
        except (TypeError, ValueError, IndexError):
            rows = f" whose rows divide into the {parts} passes of an update" if parts > 1 else ""
            raise Error(f'the batch\'s "{name}" is not an array of numbers{rows}') from None
    return [{name: each[part] for name, each in pieces.items()} for part in range(parts)]
