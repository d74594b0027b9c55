"""The sections that end a net: the heads of detectors, softmax, and the losses that training gives them.

A head's loss is a layer of the TRAIN phase that reads the head's output. The gradient of that output goes
to the head's input unchanged, since Darknet assigns it by hand.
"""

import os
import re
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from netc.errors import Error
from netc.frontends.darknet.builder import TRAINING, Blob, Builder, only_on_a_gpu, translates
from netc.frontends.darknet.cfg import LARGEST_FILE, Section
from netc.frontends.darknet.ports import YOLOR
from netc.ir import Source
from netc.proto.schema import TEST, DetectionParameter, RegionParameter, YoloParameter

_OVERLAPS = "iou", "giou", "diou", "ciou"
_NMS_KINDS = "default", "greedynms", "diounms"
MOST_ANCHORS = 1000


def _scalars(section: Section, message: type[Message]) -> dict[str, Any]:
    """The section's numbers and flags that have a field of their name in the message."""
    readers = {
        FieldDescriptor.TYPE_BOOL: section.flag,
        FieldDescriptor.TYPE_UINT32: section.count,
        FieldDescriptor.TYPE_INT32: section.integer,
        FieldDescriptor.TYPE_FLOAT: section.real,
    }
    single = (each for each in message.DESCRIPTOR.fields if each.name in section and each.default_value != [])
    return {
        each.name: readers[each.type](each.name, each.default_value)
        for each in single
        if each.type in readers
    }


def _anchors(section: Section) -> list[float]:
    """`num` pairs, of which Darknet takes 0.5 for any that is missing."""
    count, anchors = 2 * section.count("num"), section.reals("anchors")
    if count > 2 * MOST_ANCHORS:
        raise section.error(f"num is {count // 2}, and the limit is {MOST_ANCHORS}", "num")
    if anchors and len(anchors) != count:
        effect = "takes 0.5 for the rest" if len(anchors) < count else "ignores the rest"
        cause = f"num={count // 2} asks for {count} numbers, but anchors has {len(anchors)}"
        section.warn(f"{cause}: like Darknet, netc {effect}", "anchors")
    return (anchors + [0.5] * count)[:count]


def _check_inputs(net: Builder, found: int, needed: int, formula: str) -> None:
    """Complain at the `filters` of the layer before the head, which is the line to mend."""
    if found != needed:
        before = net.sections[net.index - 1] if net.index else net.options
        key = "output" if before.kind == "connected" else "filters"
        head = f"[{net.section.kind}] of line {net.section.where.line}"
        remedy = f"Set {key}={needed}, or mend the head." if key in before else ""
        raise before.error(
            f"this gives {found} channels, but the {head} needs {formula} = {needed}", key, remedy
        )


def _loss(net: Builder, type: str, *bottoms: Blob, **fields: Any) -> None:
    net.add(type, *bottoms, role="loss", shape=(), loss_weight=[1], include=TRAINING, **fields)
    net.last.top[0] = f"layer{net.index}/cost"


def _detector(net: Builder, type: str, bottoms: list[Blob], boxes: int, classes: int, **fields: Any) -> Blob:
    """A head has two tops: its input after the logistic function, and its decoded boxes."""
    y, decoded = net.add_many(type, bottoms, [bottoms[0].shape, (boxes, 5 + classes)], **fields)
    net.last.top[1] = f"layer{net.index}/boxes"
    net.boxes.append((net.section, Blob(net.last.top[1], decoded.shape)))
    truths = net.input("boxes", (net.section.count("max", 90 if net.pjreddie else 200), 5))
    _loss(net, f"{type}Loss", y, truths, *bottoms[1:], **fields)
    return y


@translates("yolo", "Gaussian_yolo")
def yolo(net: Builder, section: Section, x: Blob) -> Blob:
    x, anchors, classes = net.map(x), _anchors(section), section.count("classes", 20)
    count = len(anchors) // 2
    mask = section.integers("mask") or list(range(count))
    if outside := [index for index in mask if not 0 <= index < count]:
        cause = f"mask names anchor {outside[0]}, but with num={count} they are 0 to {count - 1}"
        raise section.error(
            cause, "mask", "Set num to the number of pairs in anchors, for all heads together."
        )
    gaussian = section.kind == "Gaussian_yolo"
    extra = 9 if gaussian else 5
    _check_inputs(
        net, x.shape[0], (classes + extra) * len(mask), f"({classes} classes + {extra}) x {len(mask)} anchors"
    )

    fields = _scalars(section, YoloParameter) | {"anchors": anchors, "mask": mask}
    if net.pjreddie:
        fields |= {"pjreddie": True, "iou_normalizer": 1}
    else:
        fields["iou_loss"] = section.choice("iou_loss", ("mse", *_OVERLAPS), "mse", otherwise="iou")
        fields["iou_thresh_kind"] = section.choice("iou_thresh_kind", _OVERLAPS, "iou", otherwise="iou")
        fields["counters_per_class"] = counters = section.reals("counters_per_class")
        if counters and len(counters) != classes:
            raise section.error(
                f"there are {len(counters)} counters for {classes} classes", "counters_per_class"
            )
    if net.port is YOLOR:
        # Its head decodes as new_coords does, but applies the logistic function itself.
        x, fields = net.add("Sigmoid", x, role="logistic"), fields | {"new_coords": True, "scale_x_y": 2}
    if gaussian:
        point = section.choice(
            "yolo_point", ("center", "left_top", "right_bottom"), "center", otherwise="center"
        )
        fields |= {"gaussian": True, "yolo_point": point}
    return _detector(
        net, "Yolo", [x, net.map(net.data)], x.size // (classes + extra), classes, yolo_param=fields
    )


@translates("region")
def region(net: Builder, section: Section, x: Blob) -> Blob:
    x, anchors, classes = net.map(x), _anchors(section), section.count("classes", 20)
    count, entries = len(anchors) // 2, classes + section.integer("coords", 4, least=4) + 1
    _check_inputs(
        net, x.shape[0], entries * count, f"({classes} classes + {entries - classes}) x {count} anchors"
    )
    fields = _scalars(section, RegionParameter) | {"anchors": anchors}
    if net.pjreddie:
        fields |= {"pjreddie": True, "logistic": not section.flag("softmax"), "classfix": 0}
    tree = {"tree_param": {"parent": _tree(section, classes)}} if "tree" in section else {}
    return _detector(net, "Region", [x], x.size // entries, classes, region_param=fields, **tree)


@translates("detection")
def detection(net: Builder, section: Section, x: Blob) -> Blob:
    side, count, classes = section.count("side", 7), section.count("num"), section.count("classes")
    if section.integer("coords", 1) != 4:
        raise section.error("a box has four coordinates", "coords", "Set coords=4.")
    formula = f"{side} x {side} cells x ({classes} classes + 5 x {count} boxes)"
    _check_inputs(net, x.size, side**2 * (classes + 5 * count), formula)
    fields = _scalars(section, DetectionParameter)
    return _detector(net, "Detection", [net.flat(x)], side**2 * count, classes, detection_param=fields)


def join_boxes(net: Builder) -> None:
    """Add the layer that gives `detections`. The last head says how to pick from them."""
    last, like = net.boxes[-1]
    for section, boxes in net.boxes:
        if boxes.shape[1] != like.shape[1]:
            cause = f"this head has {boxes.shape[1] - 5} classes, but that of line {last.where.line} has"
            raise section.error(
                f"{cause} {like.shape[1] - 5}", "classes", "Give every head the same classes."
            )
    kinds = (*_NMS_KINDS, "cornersnms") if last.kind == "Gaussian_yolo" else _NMS_KINDS
    fields = {
        "nms_kind": last.choice("nms_kind", kinds, "default", otherwise="default"),
        "beta_nms": last.real("beta_nms", 0.6),
        "descend_tree": net.pjreddie and "tree" in last,
    }
    wires = {"bottom": [boxes.name for _, boxes in net.boxes], "top": ["detections"]}
    net.append(
        last,
        name="detections",
        type="Detections",
        include=[{"phase": TEST}],
        detections_param=fields,
        **wires,
    )


def _tree(section: Section, classes: int) -> list[int]:
    """Each class's parent. Darknet looks for the file in the working folder; netc also beside the cfg."""
    written = Path(section.text("tree").replace("\\", "/"))
    folder = Path(section.where.file).parent
    path = next(filter(os.path.isfile, [written, folder / written, folder / written.name]), None)
    if path is None:
        raise section.error(
            f"cannot find {written}", "tree", "Run from the folder it starts in, or put it beside the cfg."
        )
    parents: list[int] = []
    for line, where in Source.read(path, LARGEST_FILE, "tree").lines():
        match = re.match(r"\s*\S+\s+(-?[0-9]{1,9})", line)
        if not -1 <= (parent := int(match[1]) if match else -1) < len(parents):
            raise Error(
                f"the parent of class {len(parents)} must be an earlier class or -1, not {parent}", where
            )
        parents.append(parent)
    if len(parents) != classes:
        raise section.error(f"{path} has {len(parents)} classes, but this layer has {classes}", "tree")
    return parents


def _straight_through(net: Builder, y: Blob, x: Blob) -> Blob:
    net.in_place("StraightThrough", y, x, role="straight_through", include=TRAINING)
    return y


@translates("softmax")
def softmax(net: Builder, section: Section, x: Blob) -> Blob:
    groups, temperature = section.count("groups"), section.real("temperature", 1)
    if temperature < 1e-30:
        raise section.error(f"temperature is {temperature:g}, but must be above 0", "temperature")
    if x.size % groups:
        raise section.error(f"{x.size} values cannot be cut into {groups} groups", "groups")
    if section.flag("spatial") and net.dialect != "pjreddie-cpu":
        raise only_on_a_gpu(section, "spatial")
    y = x = net.flat(x)
    if "tree" in section:
        y = net.add(
            "TreeSoftmax", x, tree_param={"parent": _tree(section, x.size), "temperature": temperature}
        )
    else:
        if temperature != 1:
            y = net.add("Power", y, role="temperature", power_param={"scale": 1 / temperature})
        if groups > 1:
            shape = {"shape": {"dim": [0, groups, -1]}}
            y = net.add("Reshape", y, role="groups", shape=(groups, x.size // groups), reshape_param=shape)
        y = net.flat(net.add("Softmax", y, softmax_param={"axis": len(y.shape)}))
    _straight_through(net, y, x)
    if not section.flag("noloss"):
        _loss(net, "LabelLoss", y, net.input("labels", y.shape))
    return y


@translates("logistic")
def logistic(net: Builder, section: Section, x: Blob) -> Blob:
    y = _straight_through(net, net.add("Sigmoid", x), x)
    _loss(net, "LogisticLoss", y, net.input("targets", y.shape))
    return y


@translates("iseg")
def iseg(net: Builder, section: Section, x: Blob) -> Blob:
    x, classes, ids = net.map(x), section.count("classes", 20), section.count("ids", 32)
    _check_inputs(net, x.shape[0], classes + ids, f"{classes} classes + {ids} ids")
    shapes = [(count, *x.shape[1:]) for count in (classes, ids)]
    scores, embedding = net.add_many("Slice", [x], shapes, "classes", slice_param={"slice_point": [classes]})
    return net.add("Concat", net.add("Sigmoid", scores, role="logistic"), embedding, shape=x.shape)


@translates("cost")
def cost(net: Builder, section: Section, x: Blob) -> None:
    kind = section.choice("type", ("sse", "masked", "smooth", "seg", "L1", "wgan"), "sse", otherwise="sse")
    classifies = net.index > 0 and net.sections[net.index - 1].kind == "softmax"
    truth = net.input("labels" if classifies else "targets", x.shape)
    _loss(net, "CostLoss", x, truth, cost_param={"type": kind, "scale": section.real("scale", 1)})


@translates("contrastive")
def contrastive(net: Builder, section: Section, x: Blob) -> None:
    """It acts in training alone, which refuses it."""
