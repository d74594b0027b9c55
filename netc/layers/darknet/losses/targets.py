"""What the classes of a picture or a box should be, given the true one."""

import numpy as np

from netc.graph import Array

IGNORED = -1234.0  # Darknet's mark for a target that teaches nothing.


def class_targets(classes: Array, count: int, parents: Array | None = None) -> Array:
    """A row for each true class, with a 1 for it and 0 for the others.

    In a tree of `parents`, its ancestors are true too, and all but their siblings are IGNORED.
    """
    targets = np.asarray(classes[:, None] == np.arange(count), np.float32)
    if parents is None or not len(parents):
        return targets
    runs = np.cumsum(np.diff(parents, prepend=-2) != 0)
    rows, taught = np.arange(len(classes)), np.zeros((len(classes), runs[-1] + 1), bool)
    while rows.size:
        targets[rows, classes], taught[rows, runs[classes]] = 1, True
        classes = parents[classes]
        rows, classes = rows[classes >= 0], classes[classes >= 0]
    return np.where(taught[:, runs], targets, np.float32(IGNORED))


def focal_factor(q: Array) -> Array:
    """What `focal_loss` multiplies the class deltas by, given the true class's probability."""
    q = q + 1e-15
    return np.asarray(0.5 * (1 - q) * (1 - q - 2 * q * np.log(q)))
