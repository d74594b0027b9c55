"""The resize_param of SSD's fork. Pictures here are OpenCV's: [height, width, channel]."""

import numpy as np

from netc.data.caffe.layer import LARGEST_SIDE, DataLayer
from netc.errors import require
from netc.graph import Array
from netc.vision.corners import letterbox_frame

_BORDERS = {"CONSTANT": "CONSTANT", "MIRRORED": "REFLECT101", "REPEAT_NEAREST": "REPLICATE"}


class Resize:
    """Stretches a picture to a size, fits it into that size with a border, or makes it cover that size."""

    def __init__(self, layer: DataLayer) -> None:
        field, cv2 = "transform_param.resize_param", require("cv2")
        self._settings = settings = layer.proto.transform_param.resize_param
        # The fork resizes whatever `prob` says.
        layer.refuse_forks(
            field, "prob", "resize_mode", "height", "width", "pad_mode", "pad_value", "interp_mode"
        )
        for side in "height", "width":
            layer.within(field, side, 1, LARGEST_SIDE)
        if len(settings.pad_value) not in (0, 1, 3):
            raise layer.error("needs one pad_value, or three", f"{field}.pad_value")
        modes = map(settings.Interp_mode.Name, settings.interp_mode or [settings.LINEAR])
        self._interpolations = [getattr(cv2, f"INTER_{mode}") for mode in modes]
        self._border = getattr(cv2, f"BORDER_{_BORDERS[settings.Pad_mode.Name(settings.pad_mode)]}")
        self._pads = settings.resize_mode == settings.FIT_LARGE_SIZE_AND_PAD

    def __call__(self, picture: Array, rng: np.random.Generator) -> Array:
        settings, cv2 = self._settings, require("cv2")
        (old_height, old_width), height, width = picture.shape[:2], settings.height, settings.width
        if settings.resize_mode != settings.WARP:
            if (old_width * height > width * old_height) == self._pads:
                height = min(max(width * old_height // old_width, 1), LARGEST_SIDE)
            else:
                width = min(max(height * old_width // old_height, 1), LARGEST_SIDE)
        interpolation = self._interpolations[rng.integers(len(self._interpolations))]
        picture = cv2.resize(picture, (width, height), interpolation=interpolation)
        if self._pads:
            down, across = settings.height - height, settings.width - width
            margins = down // 2, down - down // 2, across // 2, across - across // 2
            fill = np.broadcast_to(settings.pad_value or 0.0, 3).tolist()
            picture = cv2.copyMakeBorder(picture, *margins, self._border, value=fill)
        return np.atleast_3d(picture)

    def frame(self, height: int, width: int) -> Array:
        """The corners of the result, in fractions of a picture of this size."""
        aspect = self._settings.width / self._settings.height
        return letterbox_frame(width / height if self._pads else aspect, aspect)
