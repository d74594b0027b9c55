"""A thorough look at a data set, before a net is trained on it."""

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


def survey(data: DataFile) -> list[Summary]:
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

    first, last = summaries[0], summaries[-1]
    if absent := [names[number] for number in np.flatnonzero(first.counts == 0)]:
        warn(
            f"{len(absent)} classes never occur here: {', '.join(absent[:10])}", Location(first.listing.file)
        )
    if first is not last and (common := set(first.listing.paths).intersection(last.listing.paths)):
        cause = f"{len(common):,} of these pictures are trained on too, which flatters the score"
        warn(cause, Location(last.listing.file))
    return summaries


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
