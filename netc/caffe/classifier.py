"""`caffe.Classifier`."""

from collections.abc import Iterable, Sequence

import numpy as np

from netc.caffe import io
from netc.caffe.pycaffe import Net
from netc.files import AnyPath
from netc.graph import Array
from netc.proto.schema import TEST

_CROPS = 10


class PictureNet(Net):
    """A net in its TEST phase, with a `transformer` for its first input."""

    def __init__(
        self,
        model_file: AnyPath,
        pretrained_file: AnyPath,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, TEST, weights=pretrained_file)
        name = self.inputs[0]
        self.transformer = io.Transformer({name: self.blobs[name].shape})
        self.transformer.set_transpose(name, (2, 0, 1))
        steps = {
            "mean": mean,
            "input_scale": input_scale,
            "raw_scale": raw_scale,
            "channel_swap": channel_swap,
        }
        for step, value in steps.items():
            if value is not None:
                getattr(self.transformer, f"set_{step}")(name, value)

    def _scores(self, pictures: Iterable[Array]) -> Array:
        name = self.inputs[0]
        batch = np.stack([self.transformer.preprocess(name, picture) for picture in pictures])
        return self.forward_all(None, **{name: batch})[self.outputs[0]]


class Classifier(PictureNet):
    """Pictures are resized to `image_dims`, and the net sees crops of them."""

    def __init__(
        self,
        model_file: AnyPath,
        pretrained_file: AnyPath,
        image_dims: Sequence[int] | None = None,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, mean, input_scale, raw_scale, channel_swap)
        self.crop_dims = np.array(self.blobs[self.inputs[0]].shape[2:])
        self.image_dims = self.crop_dims if image_dims is None or not len(image_dims) else image_dims

    def predict(self, inputs: Iterable[Array], oversample: bool = True) -> Array:
        """[pictures, classes]: the mean over ten crops of each picture, or the scores of its middle."""
        resized = np.stack([io.resize_image(picture, self.image_dims) for picture in inputs])
        if not oversample:
            return self._scores(io.center_crop(resized, self.crop_dims))
        scores = self._scores(io.oversample(resized, self.crop_dims))
        return np.asarray(scores.reshape(len(resized), _CROPS, -1).mean(axis=1))
