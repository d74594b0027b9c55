"""OpenCV's classes that prepare a picture and read a net's outputs. Its own take only its own nets."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np

from netc.errors import Error, require
from netc.graph import Array
from netc.opencv.errors import also_opencvs
from netc.opencv.net import Net
from netc.opencv.readers import readNet

_ZOOM = 1.6  # What OpenCV tells Faster R-CNN about every picture.


class Model:
    def __new__(cls, model: Any = None, config: Any = "", *, network: Any = None) -> Self:
        """From a net or from its files. A net of OpenCV's own, as from ONNX, gets OpenCV's class."""
        net = network or (model if hasattr(model, "forward") else readNet(model, config))
        if not isinstance(net, Net):
            base = next(each for each in cls.__mro__ if each.__module__ == __name__)
            return cast(Self, getattr(require("cv2").dnn, base.__name__)(net))
        self = super().__new__(cls)
        self._net = net
        return self

    def __init__(self, model: Any = None, config: Any = "", *, network: Any = None) -> None:
        self._net: Net
        self._outputs = self._net.getUnconnectedOutLayersNames()
        shape = next(iter(self._net.source.declared_inputs.values()), ())
        self.setInputParams(size=shape[:1:-1])

    def setInputParams(
        self,
        scale: Any = 1.0,
        size: Sequence[int] = (),
        mean: Any = 0,
        swapRB: bool = False,
        crop: bool = False,
    ) -> None:
        self._scale, self._size, self._mean, self._swap, self._crop = scale, tuple(size), mean, swapRB, crop

    def setInputSize(self, size: Any = None, height: int | None = None, *, width: int | None = None) -> Self:
        self._size = tuple(size) if height is None else (width or size, height)
        return self

    def setInputScale(self, scale: Any) -> Self:
        self._scale = scale
        return self

    def setInputMean(self, mean: Any) -> Self:
        self._mean = mean
        return self

    def setInputSwapRB(self, swapRB: bool) -> Self:
        self._swap = swapRB
        return self

    def setInputCrop(self, crop: bool) -> Self:
        self._crop = crop
        return self

    def setOutputNames(self, outNames: Sequence[str]) -> Self:
        self._outputs = tuple(outNames)
        return self

    def setPreferableTarget(self, targetId: int) -> Self:
        self._net.setPreferableTarget(targetId)
        return self

    def setPreferableBackend(self, backendId: int) -> Self:
        """A hint for OpenCV's engines, none of which runs this net."""
        return self

    def enableWinograd(self, useWinograd: bool) -> Self:
        self._net.enableWinograd(useWinograd)
        return self

    @property
    def _is_rcnn(self) -> bool:
        return "im_info" in self._net.source.declared_inputs

    @also_opencvs()
    def predict(self, frame: Array) -> tuple[Array, ...]:
        if len(self._size) != 2:
            raise Error("the size of the net's input is not known", remedy="Call setInputSize first.")
        blob = require("cv2").dnn.blobFromImage(
            frame, 1.0, self._size, self._mean, bool(self._swap), bool(self._crop)
        )
        scales = np.ravel(self._scale)[: blob.shape[1]].astype(np.float32)
        blob *= (scales[::-1] if self._swap else scales).reshape(-1, 1, 1)
        self._net.setInput(blob)
        if self._is_rcnn:
            self._net.setInput(np.array([[*self._size[::-1], _ZOOM]]), "im_info")
        return tuple(self._net.forward(self._outputs))


class ClassificationModel(Model):
    _softmax = False

    def setEnableSoftmaxPostProcessing(self, enable: bool) -> Self:
        self._softmax = enable
        return self

    def getEnableSoftmaxPostProcessing(self) -> bool:
        return self._softmax

    def classify(self, frame: Array) -> tuple[int, float]:
        scores = self.predict(frame)[0].ravel()
        best = scores.max()
        return int(scores.argmax()), float(1 / np.exp(scores - best).sum() if self._softmax else best)


class DetectionModel(Model):
    _across_classes = False

    def setNmsAcrossClasses(self, value: bool) -> Self:
        self._across_classes = value
        return self

    def getNmsAcrossClasses(self) -> bool:
        return self._across_classes

    @also_opencvs()
    def detect(
        self, frame: Array, confThreshold: float = 0.5, nmsThreshold: float = 0.0
    ) -> tuple[Any, Any, Any]:
        """Classes, scores, and boxes of (left, top, width, height) in pixels; or three empty tuples."""
        kind = self._net.getLayer(self._outputs[-1]).type
        if kind not in _READERS:
            raise Error(f"this net ends in a {kind} layer, so it is neither an SSD nor a YOLO")
        rows = np.concatenate([output.reshape(-1, output.shape[-1]) for output in self.predict(frame)])
        size = np.array(self._size if self._is_rcnn else frame.shape[1::-1], np.int32)
        classes, scores, corners, sides = _READERS[kind](rows, confThreshold, size.astype(np.float32))
        corners = corners.clip(0, size - 1)
        boxes = np.hstack([corners, sides.clip(1, size - corners)])

        kept = np.arange(len(boxes))
        if nmsThreshold:
            groups = (
                [kept] if self._across_classes else [kept[classes == label] for label in np.unique(classes)]
            )
            suppress = require("cv2").dnn.NMSBoxes
            kept = np.array(
                [
                    group[i]
                    for group in groups
                    for i in suppress(boxes[group], scores[group], confThreshold, nmsThreshold)
                ],
                int,
            )
        return (classes[kept], scores[kept], boxes[kept]) if kept.size else ((), (), ())


def _whole(numbers: Array) -> Array:
    """Towards zero, as C does it."""
    return np.asarray(np.nan_to_num(numbers).clip(-1e9, 1e9).astype(np.int32))


def _of_ssd(rows: Array, least: float, size: Array) -> tuple[Array, ...]:
    rows = rows[rows[:, 2] >= least]
    corners = _whole(rows[:, 3:])
    # A box that would be tiny in pixels is in fractions of the picture.
    in_fractions = (corners[:, 2:] - corners[:, :2] < 2).any(1, keepdims=True)
    corners = np.where(in_fractions, _whole(rows[:, 3:] * np.tile(size, 2)), corners)
    return _whole(rows[:, 1]), rows[:, 2], corners[:, :2], corners[:, 2:] - corners[:, :2] + 1


def _of_yolo(rows: Array, least: float, size: Array) -> tuple[Array, ...]:
    rows = rows[rows[:, 5:].max(1) >= least]
    centres, sides = _whole(rows[:, :2] * size), _whole(rows[:, 2:4] * size)
    return rows[:, 5:].argmax(1).astype(np.int32), rows[:, 5:].max(1), centres - sides // 2, sides


_READERS = {"DetectionOutput": _of_ssd, "Region": _of_yolo}
