"""transform_param: a new size, a crop, a mirror, a mean and a scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from netc.data.caffe.layer import DataLayer
from netc.data.caffe.resizing import Resize
from netc.graph import Array, Shape
from netc.pictures import read_mean

# Before transform_param existed, these stood among each data layer's own settings.
OLD_FIELDS = "scale", "mean_file", "crop_size", "mirror"
MOVE_IT = "Move it to transform_param."
SSD_FIELDS = "resize_param", "crop_h", "crop_w"


class Cut(NamedTuple):
    """A window of a picture, in pixels, and whether it is mirrored."""

    top: int
    left: int
    height: int
    width: int
    mirrored: bool = False

    def of(self, picture: Array) -> Array:
        """A view of that part of a [channel, height, width] array."""
        part = picture[:, self.top : self.top + self.height, self.left : self.left + self.width]
        return part[..., ::-1] if self.mirrored else part


class Transform:
    def __init__(self, layer: DataLayer, *forks_fields: str) -> None:
        """Of the fields that forks add to transform_param, the layer takes only `forks_fields`."""
        layer.refuse_forks(
            "transform_param", *OLD_FIELDS, "mean_value", "force_color", "force_gray", *forks_fields
        )
        self._layer = layer
        self._settings = settings = layer.proto.transform_param
        for one, other in ("mean_file", "mean_value"), ("force_color", "force_gray"), ("crop_size", "crop_h"):
            if getattr(settings, one) and getattr(settings, other):
                raise layer.error(f"sets both {one} and {other}", f"transform_param.{other}", "Keep one.")
        layer.both_or_neither("transform_param", "crop_h", "crop_w")
        self._crop = settings.crop_h or settings.crop_size, settings.crop_w or settings.crop_size
        self.color = settings.force_color if settings.force_color or settings.force_gray else None
        self.resize = Resize(layer) if settings.HasField("resize_param") else None
        if settings.mean_file:
            self._mean = read_mean(settings.mean_file)
        else:
            self._mean = np.array(settings.mean_value or [0], np.float32).reshape(-1, 1, 1)

    def __call__(self, pictures: Sequence[Array] | Array) -> Array:
        """A batch in float32, from [channel, height, width] pictures."""
        settings = self._settings
        if self.resize:
            pictures = [
                self.resize(x.transpose(1, 2, 0), self._layer.rng).transpose(2, 0, 1) for x in pictures
            ]
        if not isinstance(pictures, np.ndarray) or any(self._crop) or settings.mirror:
            return self.batch(pictures, [self.cut(picture.shape) for picture in pictures])
        batch = pictures.astype(np.float32)
        if settings.mean_file or settings.mean_value:
            batch -= self.mean_for(pictures.shape[1:])
        return self._scaled(batch)

    def labelled(self, pictures: Sequence[Array] | Array, labels: Sequence[int]) -> tuple[Array, Array]:
        return self(pictures), np.array(labels, np.float32)

    def cut(self, shape: Shape) -> Cut:
        """The crop and the mirror for the next picture. Caffe mirrors at random in the test phase too."""
        field = "crop_h" if self._settings.crop_h else "crop_size"
        return choose_cut(
            self._layer,
            f"transform_param.{field}",
            shape,
            self._crop,
            self._settings.mirror,
            self._layer.training,
        )

    def batch(self, pictures: Sequence[Array] | Array, cuts: Sequence[Cut]) -> Array:
        """Those parts of the pictures, less the same parts of the mean, and scaled."""
        parts = [cut.of(picture) for picture, cut in zip(pictures, cuts, strict=True)]
        if len(shapes := {part.shape for part in parts}) > 1:
            cause = f"has pictures of {' and '.join(str(list(s)) for s in sorted(shapes)[:2])} in one batch"
            by_size = len({shape[0] for shape in shapes}) == 1
            remedy = (
                "Resize or crop them to one size, or use batches of 1." if by_size else "Set force_color."
            )
            raise self._layer.error(cause, remedy=remedy)
        batch = np.empty((len(parts), *shapes.pop()), np.float32)
        for row, part, picture, cut in zip(batch, parts, pictures, cuts, strict=True):
            np.subtract(part, cut.of(self.mean_for(picture.shape)), row)
        return self._scaled(batch)

    def mean_for(self, shape: Shape) -> Array:
        """What to take from a picture of this shape."""
        mean, by_file = self._mean, bool(self._settings.mean_file)
        if mean.shape != shape if by_file else len(mean) not in (1, shape[0]):
            has = f"a mean of {list(mean.shape)}" if by_file else f"{len(mean)} mean values"
            path = "transform_param.mean_file" if by_file else "transform_param.mean_value"
            raise self._layer.error(f"has {has} for pictures of {list(shape)}", path)
        return np.broadcast_to(mean, shape)

    def central_mean(self, channels: int, size: int) -> Array:
        """The middle `size` x `size` of the mean."""
        height, width = (max(side, size) for side in self._mean.shape[1:])
        return Cut((height - size) // 2, (width - size) // 2, size, size).of(
            self.mean_for((channels, height, width))
        )

    def _scaled(self, batch: Array) -> Array:
        if self._settings.scale != 1:
            batch *= self._settings.scale
        return batch


def choose_cut(
    layer: DataLayer, field: str, shape: Shape, crop: tuple[int, int], mirror: bool, at_random: bool
) -> Cut:
    """A window of the size `crop`, unless that is 0: at random, or in the middle."""
    corner, size = (0, 0), shape[1:]
    if any(crop):
        slack = [side - wanted for side, wanted in zip(size, crop, strict=True)]
        if min(slack) < 0:
            raise layer.error(f"cannot crop {crop[0]} x {crop[1]} from a picture of {list(shape)}", field)
        y, x = (int(layer.rng.integers(room + 1)) if at_random else room // 2 for room in slack)
        corner, size = (y, x), crop
    return Cut(*corner, size[0], size[1], mirror and layer.rng.random() < 0.5)
