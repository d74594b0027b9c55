"""The items that a net is calibrated on."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from netc.errors import Error
from netc.graph import Array

MIN_SAMPLES = 4

Sample = dict[str, Array]


def samples_of(
    batches: Iterable[Mapping[str, ArrayLike]], inputs: Collection[str], split: bool
) -> Iterator[Sample]:
    """The batches or, if they are `split`, each item alone, without those that are blank or come again.

    After the last, too few of them raise an Error.
    """
    seen, count, blank = set[bytes](), 0, 0
    for batch in batches:
        for sample in _items(_arrays(batch, inputs), split):
            count += 1
            if all(map(_is_blank, sample.values())):
                blank += 1
            elif (digest := hashlib.sha256(b"".join(x.data for x in sample.values())).digest()) not in seen:
                seen.add(digest)
                yield sample
    if len(seen) < MIN_SAMPLES:
        faults = {"blank": blank, "the same as another": count - blank - len(seen)}
        details = "".join(f", {number} of them {fault}" for fault, number in faults.items() if number)
        cause = f"calibration needs at least {MIN_SAMPLES} different pictures, but has {count}{details}"
        raise Error(cause, remedy="Give it 30 or more, like those that the net will see.")


def _arrays(batch: Mapping[str, ArrayLike], inputs: Collection[str]) -> Sample:
    if not isinstance(batch, Mapping):
        remedy = f"Give a list of dicts, each with the keys {list(inputs)}."
        raise Error(f"a batch holds arrays by name, and is not a {type(batch).__name__}", remedy=remedy)
    arrays = {}
    for name in inputs:
        if name not in batch:
            raise Error(f'the calibration data has {list(batch)}, but no array for the input "{name}"')
        try:
            arrays[name] = np.asarray(batch[name]).astype(np.float32, "C", "same_kind", copy=False)
        except (TypeError, ValueError):
            raise Error(f'the calibration data for "{name}" is not an array of real numbers') from None
        if not np.isfinite(arrays[name]).all():
            raise Error(f'the calibration data for "{name}" holds NaN or infinity')
    return arrays


def _items(batch: Sample, split: bool) -> Iterator[Sample]:
    """They are copies, since the caller may fill the same arrays again."""
    match [*{x.shape[:1] for x in batch.values()}]:
        case [(length,)] if split:
            yield from ({name: x[i : i + 1].copy() for name, x in batch.items()} for i in range(length))
        case _:
            yield {name: x.copy() for name, x in batch.items()}


def _is_blank(x: Array) -> bool:
    """Whether it is a map of one colour, or else holds one number over and over."""
    rows = x.reshape(x.shape[1] if x.ndim > 2 and x[0, 0].size > 1 else 1, -1)
    return rows.shape[1] > 1 and bool((rows == rows[:, :1]).all())
