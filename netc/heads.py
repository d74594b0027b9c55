"""A net's head: what its last layers say about its results."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from netc.proto.schema import LayerParameter

DARKNET_DECODERS = "Yolo", "Region", "Detection"
# The layers that decode boxes and suppress them too. They give rows of image, label, score and corners.
_SUPPRESSING = "DetectionOutput", "YoloDetectionOutput", "Yolov3DetectionOutput"
_DECODERS = *DARKNET_DECODERS, *_SUPPRESSING
# What stands between an SSD's last convolutions and its DetectionOutput.
_GATHERING = "Split", "Permute", "Flatten", "Reshape", "Concat", "Softmax"


@dataclass(frozen=True)
class Postprocessing:
    """What it takes to read a net's output, without its layers. `Head` explains the fields.

    With `descends`, a box's class is found from the tree's root down, as in pjreddie's fork.
    """

    kind: Literal["yolo", "ssd"] | None = None
    classes: int = 0
    tree: Sequence[int] = ()
    descends: bool = False
    diou_beta: float | None = None
    y_first: bool = False


class Head:
    """That of the net which has these layers. `end` is the layer that gives a detector's boxes."""

    def __init__(self, layers: Iterable[LayerParameter]) -> None:
        self._layers = [*layers]
        self.end = self._last("Detections", *_SUPPRESSING)

    @property
    def kind(self) -> Literal["yolo", "ssd"] | None:
        """None for a net that is no detector. An SSD does its own NMS, and a YOLO leaves it to the caller."""
        if self.end is None:
            return None
        return "yolo" if self.end.type == "Detections" else "ssd"

    @property
    def classes(self) -> int:
        """How many a detector tells apart, also in training, where it has no `end`. 0 for any other net."""
        if (decoder := self._last(*_DECODERS)) is None:
            return 0
        if decoder.type == "DetectionOutput":
            return decoder.detection_output_param.num_classes
        if decoder.type in _SUPPRESSING:
            # Their labels start at 1, as if there were a background.
            version = decoder.type.removesuffix("DetectionOutput").lower()
            return int(getattr(decoder, f"{version}_detection_output_param").num_classes) + 1
        return int(getattr(decoder, f"{decoder.type.lower()}_param").classes)

    @property
    def tree(self) -> list[int]:
        """Each class's parent, or -1 for a root. It is empty if the classes form no tree."""
        layer = self._last("Region", "TreeSoftmax")
        return [*layer.tree_param.parent] if layer else []

    @property
    def diou_beta(self) -> float | None:
        """The exponent of the distance-IoU in a YOLO's NMS, or None for plain IoU."""
        assert self.end
        settings = self.end.detections_param
        # Despite its name, greedynms also subtracts the distance (diounms_sort in box.c).
        return {"greedynms": 0.6, "diounms": settings.beta_nms}.get(settings.nms_kind)

    @property
    def y_first(self) -> bool:
        """Whether an SSD's corners are (y, x), as in nets that came from TensorFlow."""
        return any(layer.prior_box_param.yx_order for layer in self._layers)

    @property
    def postprocessing(self) -> Postprocessing:
        if self.end is None:
            return Postprocessing(tree=self.tree)
        descends = self.end.detections_param.descend_tree
        return Postprocessing(self.kind, self.classes, self.tree, descends, self.diou_beta, self.y_first)

    @property
    def decoding(self) -> list[LayerParameter]:
        """The layers that hold the anchors, and all else that it takes to make boxes of the `raw_blobs`."""
        return [
            layer for layer in self._layers if layer.type in (*_DECODERS, "PriorBox", "PriorBoxClustered")
        ]

    @property
    def raw_blobs(self) -> list[str]:
        """The maps that a detector's last convolutions give. A net that is no detector has none."""
        blobs = (blob for layer in self._layers for blob, _ in self._sources(layer, _predictions(layer)))
        return [*dict.fromkeys(blobs)]

    @property
    def box_predictors(self) -> list[LayerParameter]:
        """The layers that give an SSD's offsets, map by map, also in training, if its classes share them."""
        layer = self._last("DetectionOutput", "MultiBoxLoss")
        if not (
            layer and layer.detection_output_param.share_location and layer.multibox_loss_param.share_location
        ):
            return []
        return [maker for _, maker in self._sources(layer, layer.bottom[:1])]

    def _sources(self, reader: LayerParameter, bottoms: list[str]) -> Iterator[tuple[str, LayerParameter]]:
        """The blobs that were gathered into some of a layer's bottoms, each with its maker."""
        passed = _GATHERING if reader.type in ("DetectionOutput", "MultiBoxLoss") else ("Split",)
        pending = bottoms[::-1]
        while pending:
            maker = self._makers[blob := pending.pop()]
            if maker.type in passed:
                pending += maker.bottom[::-1]
            else:
                yield blob, maker

    @cached_property
    def _makers(self) -> dict[str, LayerParameter]:
        return {top: layer for layer in self._layers for top in layer.top if top not in layer.bottom}

    def _last(self, *types: str) -> LayerParameter | None:
        return next((layer for layer in reversed(self._layers) if layer.type in types), None)


def _predictions(layer: LayerParameter) -> list[str]:
    """The bottoms from which a layer decodes boxes, without priors and pictures."""
    if layer.type != "DetectionOutput":
        return layer.bottom[: len(layer.bottom) if layer.type in _SUPPRESSING else layer.type in _DECODERS]
    if len(layer.bottom) > 5:
        return layer.bottom[:-1]  # Synopsys's, with each map's own.
    return layer.bottom[:2] + (layer.bottom[3:] if len(layer.bottom) == 5 else [])
