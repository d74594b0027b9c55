"""transform_param: a crop, a mirror, a mean and a scale."""

from collections.abc import Sequence

import numpy as np

from netc.data.caffe.layer import DataLayer
from netc.graph import Array, Shape
from netc.pictures import read_mean

# Before transform_param existed, these stood among each data layer's own settings.
OLD_FIELDS = "scale", "mean_file", "crop_size", "mirror"
MOVE_IT = "Move it to transform_param."


class Transform:
    def __init__(self, layer: DataLayer) -> None:
        layer.refuse_forks("transform_param", *OLD_FIELDS, "mean_value", "force_color", "force_gray")
        self._layer = layer
        self._settings = settings = layer.proto.transform_param
        for one, other in ("mean_file", "mean_value"), ("force_color", "force_gray"):
            if getattr(settings, one) and getattr(settings, other):
                raise layer.error(f"sets both {one} and {other}", f"transform_param.{other}", "Keep one.")
        self.color = settings.force_color if settings.force_color or settings.force_gray else None
        if settings.mean_file:
            self._mean = read_mean(settings.mean_file)
        else:
            self._mean = np.array(settings.mean_value or [0], np.float32).reshape(-1, 1, 1)

    def __call__(self, pictures: Sequence[Array] | Array) -> Array:
        """A batch in float32, from [channel, height, width] pictures."""
        settings = self._settings
        if isinstance(pictures, np.ndarray) and not (settings.crop_size or settings.mirror):
            batch = pictures.astype(np.float32)
            if settings.mean_file or settings.mean_value:
                batch -= self._mean_for(pictures.shape[1:])
        else:
            cuts = [self._cut(picture) for picture in pictures]
            if len(shapes := {picture.shape for picture, _ in cuts}) > 1:
                cause = (
                    f"has pictures of {' and '.join(str(list(s)) for s in sorted(shapes)[:2])} in one batch"
                )
                raise self._layer.error(cause, remedy="Resize or crop them to one size, or use batches of 1.")
            batch = np.empty((len(cuts), *shapes.pop()), np.float32)
            for row, (picture, mean) in zip(batch, cuts, strict=True):
                np.subtract(picture, mean, row)
        if settings.scale != 1:
            batch *= settings.scale
        return batch

    def _mean_for(self, shape: Shape) -> Array:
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
        y, x = (height - size) // 2, (width - size) // 2
        return self._mean_for((channels, height, width))[:, y : y + size, x : x + size]

    def _cut(self, picture: Array) -> tuple[Array, Array]:
        """Views of the same part of a picture and of its mean."""
        layer, size, mean = self._layer, self._settings.crop_size, self._mean_for(picture.shape)
        if size:
            slack = [side - size for side in picture.shape[1:]]
            if min(slack) < 0:
                cause = f"cannot crop {size} x {size} from a picture of {list(picture.shape)}"
                raise layer.error(cause, "transform_param.crop_size")
            y, x = (layer.rng.integers(room + 1) if layer.training else room // 2 for room in slack)
            picture, mean = (each[:, y : y + size, x : x + size] for each in (picture, mean))
        # Caffe mirrors at random in the test phase too.
        if self._settings.mirror and layer.rng.random() < 0.5:
            return picture[..., ::-1], mean[..., ::-1]
        return picture, mean
