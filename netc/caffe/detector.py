"""`caffe.Detector`: R-CNN's way of detecting, which classifies windows one by one."""

import importlib
import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from netc.caffe import io
from netc.caffe.classifier import PictureNet
from netc.files import AnyPath
from netc.graph import Array


class Detector(PictureNet):
    """A window is (top, left, bottom, right). Its surroundings fill a border of `context_pad`."""

    def __init__(
        self,
        model_file: AnyPath,
        pretrained_file: AnyPath,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        """`crop_mean` fills what lies outside a picture. It is the picture that becomes an input of zeros."""
        name, self.context_pad = self.inputs[0], context_pad
        self.crop_mean = self.transformer.deprocess(name, np.zeros(self.blobs[name].shape[1:], np.float32))
        self.crop_dims = np.array(self.crop_mean.shape)

    def detect_windows(
        self, images_windows: Iterable[tuple[AnyPath, Iterable[Array]]]
    ) -> list[dict[str, Any]]:
        """The "filename", the "window" and the "prediction" for each window of each picture."""
        found, crops = [], []
        for filename, windows in images_windows:
            picture = io.load_image(filename)
            for window in windows:
                found.append({"filename": filename, "window": window})
                crops.append(self.crop(picture, window))
        return [
            each | {"prediction": scores} for each, scores in zip(found, self._scores(crops), strict=True)
        ]

    def detect_selective_search(self, image_fnames: Iterable[AnyPath]) -> list[dict[str, Any]]:
        """With the windows of Selective Search, whose MATLAB package has to be installed."""
        search, paths = (
            importlib.import_module("selective_search_ijcv_with_python"),
            [*map(os.path.abspath, image_fnames)],
        )
        return self.detect_windows(
            zip(paths, search.get_windows(paths, cmd="selective_search_rcnn"), strict=True)
        )

    def crop(self, im: Array, window: Sequence[int] | Array) -> Array:
        first, last = np.reshape(window, (2, 2))
        if not self.context_pad:
            return _cut(im, first, last)
        side = self.crop_dims[1]
        half = (last - first + 1) / 2
        reach = half * side / (side - 2 * self.context_pad)
        first, last = np.round(first + half - reach), np.round(first + half + reach)
        zoom = side / (last - first + 1)
        top, left = corner = np.round(np.maximum(-first, 0) * zoom).astype(int)
        first, last = np.clip([first, last], 0, im.shape[:2])
        height, width = np.minimum(np.round((last - first + 1) * zoom).astype(int), side - corner)
        crop = self.crop_mean.copy()
        crop[top : top + height, left : left + width] = io.resize_image(
            _cut(im, first, last), (height, width)
        )
        return crop


def _cut(picture: Array, first: Array, last: Array) -> Array:
    return picture[int(first[0]) : int(last[0]), int(first[1]) : int(last[1])]
