"""Batches for a classifier: random crops, turned and stretched, with a target for each class."""

from collections.abc import Callable
from math import ceil

import numpy as np
from numpy.random import Generator

from netc.data.darknet.labels import ClassLabels
from netc.data.darknet.loader import Loader, Region, positive, quarters, random_factor, warn_of_idle
from netc.frontends.darknet.cfg import Section
from netc.graph import Array
from netc.pictures import Size

_USUAL_BLUR = 15


class ClassificationLoader(Loader):
    """`targets` gives a row of truths for each of an array of classes."""

    truths = "labels"

    def __init__(self, labels: ClassLabels, options: Section, targets: Callable[[Array], Array]) -> None:
        super().__init__(labels.listing, options)
        self.labels, self.targets = labels, targets
        width = options.count("width")
        # The short side of a picture is scaled to between these multiples of the input's width.
        self.least = positive(options, "min_ratio", options.count("min_crop", width) / width)
        self.most = positive(options, "max_ratio", options.count("max_crop", 2 * width) / width)
        self.angle, self.aspect = options.real("angle", 0), positive(options, "aspect")
        self.smoothing = options.real("label_smooth_eps", 0)
        warn_of_idle(options, "classifier", gaussian_noise=0, letter_box=0, mosaic_bound=0, center=0)

    def check(self) -> None:
        self.labels.check()

    def detail(self, size: Size) -> Size:
        side = ceil(size[1] * max(self.least, self.most))
        return side, side

    def sample(self, size: Size, mixing: bool, rng: Generator) -> tuple[Array, Array]:
        picture, truth = self._crop(size, rng)
        mix = rng.choice(self.mixes) if mixing and self.mixes else None
        if mix == "mixup":
            other, its_truth = self._crop(size, rng)
            picture, truth = self.blended(picture, other), (truth + its_truth) / 2
        elif mix:
            own = truth
            for left, top, right, bottom in (
                quarters(size, rng)[1:] if mix == "mosaic" else [_patch(size, rng)]
            ):
                other, its_truth = self._crop(size, rng)
                picture[top:bottom, left:right] = other[top:bottom, left:right]
                truth = truth + (its_truth - own) * ((right - left) * (bottom - top) / (size[0] * size[1]))
        if self.blur and rng.random() < 0.25:
            picture = self.blurred(picture, _USUAL_BLUR if self.blur == 1 else self.blur)
        return picture, truth

    def _crop(self, size: Size, rng: Generator) -> tuple[Array, Array]:
        """Darknet cuts a square, of the input's longer side, and stretches that to the input."""
        picture, label = self.draw(self.labels, size, rng)
        frame, side, sides = np.array(size[::-1]), max(size), np.array(picture.shape[1::-1])
        stretch = np.array([random_factor(self.aspect, rng), 1])
        short_side = size[1] * (self.least + (self.most - self.least) * rng.random())
        step = stretch * (sides * stretch).min() / short_side  # The picture's pixels to one of the square's.
        shift = np.maximum(sides / step - side, 0) / 2 * rng.uniform(-1, 1, 2)
        angle = np.radians(self.angle * rng.uniform(-1, 1))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])

        linear = turn * (step * side / frame * [-1 if self.mirrors(rng) else 1, 1])
        origin = (sides - 1) / 2 + turn @ (step * shift) - linear @ (frame - 1) / 2
        flags = self.cv2.INTER_LINEAR | self.cv2.WARP_INVERSE_MAP
        pixels = self.cv2.warpAffine(picture, np.column_stack([linear, origin]), size[::-1], flags=flags)

        truth = self.targets(np.array([label]))[0]
        if self.smoothing:
            rest = self.smoothing / max(len(truth) - 1, 1)
            truth = np.select([truth == 1, truth == 0], [1 - self.smoothing, rest], truth).astype(np.float32)
        return self.recoloured(pixels, rng), truth


def _patch(size: Size, rng: Generator) -> Region:
    """Where CutMix shows the second picture."""
    sides = (rng.uniform(0.3, 0.8, 2) * size[::-1]).astype(int)
    left, top = rng.integers(size[::-1] - sides).tolist()
    return left, top, left + int(sides[0]), top + int(sides[1])
