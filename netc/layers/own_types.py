"""Telling netc's own layers for Darknet from the layers of Caffe's forks that have the same type.

The registry holds them as "Darknet:Yolo" and so on. A net may leave the prefix out, as the frontend does,
if the layer bears netc's mark.
"""

import re

from netc.proto.schema import LayerParameter

PREFIX = "Darknet:"

# The types that each field marks.
_MARKS = {
    "activation_param": "Activation",
    "binary_convolution_param": "BinaryConvolution",
    "blur_param": "Blur",
    "cell_param": "GRUCell LSTMCell RNNCell",
    "channel_max_param": "ChannelMax",
    "cost_param": "CostLoss",
    "crop_to_size_param": "CropToSize",
    "detection_param": "Detection DetectionLoss",
    "detections_param": "Detections",
    "history_param": "History",
    "implicit_param": "Implicit",
    "lrn_param": "Normalization",
    "padded_pooling_param": "PaddedPooling",
    "region_param": "Region RegionLoss",
    "reorg_param": "Reorg",
    "select_param": "Select",
    "shortcut_param": "Shortcut",
    "tree_param": "TreeSoftmax",
    "yolo_param": "Yolo YoloLoss",
}
_MARK_OF = {type: field for field, types in _MARKS.items() for type in types.split()}
_NAMED_AFTER_A_SECTION = re.compile(r"layer\d+(/\w+)?")


def is_marked(layer: LayerParameter) -> bool:
    """Whether it has netc's parameters for its type or, where a type has none, the frontend's name for it."""
    if (field := _MARK_OF.get(layer.type)) is None:
        return bool(_NAMED_AFTER_A_SECTION.fullmatch(layer.name))
    marked = any(descriptor.name == field for descriptor, _ in layer.ListFields())
    # Forks have a yolo_param and a region_param too, and mostly leave the anchors to the application.
    return marked and (field not in ("region_param", "yolo_param") or bool(getattr(layer, field).anchors))
