"""What each list of a data set holds of each class, from a reading of all its pictures and labels."""

from dataclasses import dataclass

import numpy as np

from netc.data.darknet.files import DataFile, Listing
from netc.data.darknet.labels import BoxLabels, ClassLabels
from netc.errors import Error, Errors, Location, warn
from netc.graph import Array


@dataclass(frozen=True)
class Summary:
    """One list of a data set: the boxes or the pictures of each class, and the pictures that are `empty`."""

    key: str
    listing: Listing
    names: list[str]
    boxes: bool
    counts: Array
    empty: int


def dataset_stats(data: DataFile) -> list[Summary]:
    """Decode every picture and read every label. A data set with `labels` is a classifier's."""
    classes = data.classes or data.keys.integer("classes")
    names, summaries, faults = data.names(classes), [], []
    if len(names) > classes:
        warn(f"there are {len(names)} names for {classes} classes", data.keys.at("classes"))
    for key in [key for key in ("train", "valid") if data.has(key)] or ["train"]:
        try:
            summaries.append(_summary(data, key, names[:classes]))
        except Error as error:
            faults.append(error)
    if faults:
        raise Errors(faults)
    _warn_of_gaps_and_leaks(summaries[0], summaries[-1])
    return summaries


def _warn_of_gaps_and_leaks(train: Summary, valid: Summary) -> None:
    """Of classes that are never trained on, and pictures that are scored too. The lists may be one."""
    if absent := [train.names[number] for number in np.flatnonzero(train.counts == 0)]:
        warn(
            f"{len(absent)} classes never occur here: {', '.join(absent[:10])}", Location(train.listing.file)
        )
    if train is not valid and (common := set(train.listing.paths).intersection(valid.listing.paths)):
        cause = f"{len(common):,} of these pictures are trained on too, which flatters the score"
        warn(cause, Location(valid.listing.file))


def _summary(data: DataFile, key: str, names: list[str]) -> Summary:
    listing, counts, empty = data.listing(key), np.zeros(len(names), int), 0
    if "labels" in data.keys:
        for label in listing.checked(ClassLabels(listing, data.labels(len(names))), thorough=True):
            counts[label] += 1
    else:
        for rows in BoxLabels(listing, len(names)).checked(thorough=True):
            np.add.at(counts, rows[:, 4].astype(int), 1)
            empty += not len(rows)
    return Summary(key, listing, names, "labels" not in data.keys, counts, empty)
