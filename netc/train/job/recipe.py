"""The rules by which a job's size, anchors, batch and schedule follow from its data and its net."""

import re
from dataclasses import dataclass
from math import ceil, lcm, prod, sqrt

import numpy as np

from netc.data.darknet.anchors import cluster
from netc.errors import Error
from netc.graph import Array
from netc.pictures import Size
from netc.train.job.published import Published
from netc.train.job.splits import Splits
from netc.vision.boxes import shape_iou

BATCH = 16
LEAST_UPDATES, PASSES = 1200, 50
FROM_SCRATCH = 3  # How many times as long a net takes without weights.
TINY_BOX = 8  # Pixels of the input. Few detectors find what is smaller.

_AMPLE_BOX = 32
_MOST_BYTES_OF_MAPS = 3 << 29  # In one pass, which takes about three times as much with its gradients.
_RATE_PER_WEIGHT, _LEAST_RATE, _MOST_RATE = 0.02, 0.0003, 0.004
_MOST_SIZES_CLUSTERED = 20_000


@dataclass(frozen=True)
class Recipe:
    """`anchors` are in pixels, by rising area, and `fit` is the mean IoU of a box with its best one.

    `tiny` is the share of boxes that are too small at this size, and `most` the boxes in a mosaic.
    """

    classes: int
    size: Size
    anchors: Array
    fit: float
    tiny: float
    most: int
    subdivisions: int
    updates: int
    rate: float
    flip: bool

    @classmethod
    def of(cls, net: Published, splits: Splits, size: Size | None, updates: int | None) -> "Recipe":
        """A `size` or `updates` that is given takes the place of its rule."""
        train, fractions = splits.pictures["train"], splits.boxes("train")[:, 2:4]
        if size and any(side % net.stride for side in size):
            cause = f"this net cannot take {size[1]} x {size[0]}"
            raise Error(cause, remedy=f"Give --size two multiples of {net.stride}.")
        size = size or _size(net, np.array([picture.size for picture in train]), fractions)
        sides = fractions * size[::-1]
        anchors = _anchors(sides, sum(head.anchors for head in net.heads))
        usual = max(LEAST_UPDATES, ceil(PASSES * len(train) / BATCH / 100) * 100)
        return cls(
            classes=len(splits.names),
            size=size,
            anchors=anchors,
            fit=float(shape_iou(sides[:, None], anchors).max(axis=1).mean()),
            tiny=float((np.sqrt(sides.prod(axis=1)) < TINY_BOX).mean()),
            most=4 * max(len(picture.boxes) for picture in train),
            subdivisions=_subdivisions(net, size),
            updates=updates or usual * (1 if net.blobs else FROM_SCRATCH),
            rate=_rate(net),
            flip=not any(map(_has_a_handedness, splits.names)),
        )

    @property
    def burn_in(self) -> int:
        return min(self.updates // 10, 100)


def _size(net: Published, pictures: Array, boxes: Array) -> Size:
    """The pictures' mean proportions, with about as many pixels as the cfg has, and so at its cost.

    Small pictures are enlarged only as far as their small boxes need.
    """
    typical = np.exp(np.log(pictures).mean(axis=0)).round()
    small_box = np.quantile(np.sqrt((boxes * typical[::-1]).prod(axis=1)), 0.1)
    if net.network.model.dialect != "alexeyab":  # pjreddie's augmentation takes the input to be square.
        typical = np.full(2, typical.max())
    zoom = min(sqrt(prod(net.size) / typical.prod()), max(_AMPLE_BOX / small_box, 1))
    step = lcm(net.stride, 32) if not any(side % 32 for side in net.size) else net.stride  # As Darknet asks.
    height, width = (max(int(side * zoom / step + 0.5), 1) * step for side in typical)
    return height, width


def _anchors(sides: Array, count: int) -> Array:
    """For boxes as augmentation stretches them. That also parts the anchors of boxes which are all alike."""
    rng = np.random.default_rng(0)
    sides = sides[np.lexsort(sides.T)]
    drawn = sides[np.linspace(0, len(sides) - 1, _MOST_SIZES_CLUSTERED).astype(int)]
    anchors, _ = cluster((drawn * np.exp(rng.normal(0, 0.2, drawn.shape))).astype(np.float32), count)
    return np.asarray(anchors.round().clip(1))


def _subdivisions(net: Published, size: Size) -> int:
    each = 4 * sum(map(prod, net.maps.values())) * prod(size) / prod(net.size)
    return next((count for count in (1, 2, 4) if each * BATCH / count <= _MOST_BYTES_OF_MAPS), 8)


def _rate(net: Published) -> float:
    """Adam moves a weight by about the rate, whatever the loss, so the rate goes with the weights' size."""
    filters = [arrays[0] for arrays in net.blobs.values() if arrays[0].ndim == 4]
    initial = [sqrt(2 / prod(slot.shape[1:])) for slot in net.network.slots if len(slot.shape) == 4]
    typical = np.median([np.sqrt(np.square(weights).mean()) for weights in filters] or initial)
    return float(f"{np.clip(_RATE_PER_WEIGHT * typical, _LEAST_RATE, _MOST_RATE):.1g}")


def _has_a_handedness(name: str) -> bool:
    """Whether a mirror would make another class of it, as of "left turn" or of the letter b."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return len(name) == 1 or not {"left", "right"}.isdisjoint(map(str.lower, words))
