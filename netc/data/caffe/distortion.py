"""The distort_param of SSD's fork: random brightness, contrast, saturation, hue and order of channels."""

import numpy as np

from netc.data.caffe.layer import DataLayer
from netc.errors import require
from netc.graph import Array

_LEVELS = np.arange(256, dtype=np.float32)
_LARGEST_CHANGE = 1e6


def _bytes(levels: Array) -> Array:
    return np.asarray(np.rint(levels).clip(0, 255), np.uint8)


class Distortion:
    """As in the fork, each change saturates at 0 and 255. So the hue wraps round only upwards."""

    def __init__(self, layer: DataLayer) -> None:
        field = "transform_param.distort_param"
        self._settings = settings = layer.proto.transform_param.distort_param
        for name in "brightness_delta", "hue_delta", "contrast_lower", "saturation_lower":
            layer.within(field, name, 0, _LARGEST_CHANGE)
        layer.within(field, "contrast_upper", settings.contrast_lower, _LARGEST_CHANGE)
        layer.within(field, "saturation_upper", settings.saturation_lower, _LARGEST_CHANGE)

    def __call__(self, picture: Array, rng: np.random.Generator) -> Array:
        """From bytes of [height, width, channel]. Only BGR has a saturation, a hue and an order."""
        s, cv2 = self._settings, require("cv2")

        def draw(probability: float, low: float, high: float, otherwise: float) -> float:
            return rng.uniform(low, high) if rng.random() < probability else otherwise

        brightness = draw(s.brightness_prob, -s.brightness_delta, s.brightness_delta, 0)
        contrast = draw(s.contrast_prob, s.contrast_lower, s.contrast_upper, 1)
        saturation = draw(s.saturation_prob, s.saturation_lower, s.saturation_upper, 1)
        hue = draw(s.hue_prob, -s.hue_delta, s.hue_delta, 0)
        coloured = picture.shape[2] == 3
        recoloured = coloured and (saturation, hue) != (1, 0)
        # The contrast changes before the colours or, half of the time, after them.
        early, late = (1, contrast) if recoloured and rng.random() < 0.5 else (contrast, 1)

        if (brightness, early) != (0, 1):
            picture = cv2.LUT(picture, _bytes(_bytes(_LEVELS + brightness) * np.float32(early)))
        if recoloured:
            table = _bytes(np.stack([_LEVELS + hue, _LEVELS * saturation, _LEVELS], axis=1))[None]
            picture = cv2.cvtColor(
                cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2BGR
            )
        if late != 1:
            picture = cv2.LUT(picture, _bytes(_LEVELS * late))
        if coloured and rng.random() < s.random_order_prob:
            picture = picture[..., rng.permutation(3)]
        return np.atleast_3d(picture)
