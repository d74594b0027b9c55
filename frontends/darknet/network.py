"""A whole cfg with its weights."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from netc.errors import check_choice
from netc.files import AnyPath
from netc.frontends.darknet import forks
from netc.frontends.darknet.builder import TRANSLATORS, Builder
from netc.frontends.darknet.cfg import Section, read_sections
from netc.frontends.darknet.heads import join_boxes
from netc.frontends.darknet.weights import Slot, WeightsFile, write
from netc.graph import Array, Shape
from netc.ir import Model, Preprocessing, Source, Weights
from netc.proto.schema import NetParameter

DIALECTS = forks.ALEXEYAB, forks.PJREDDIE, "pjreddie-cpu"

Inputs = Mapping[str, Sequence[int | str]]


@dataclass(frozen=True)
class Network:
    """The model, with what training needs besides: the keys, and the way back to a weights file."""

    model: Model
    options: Section  # [net]
    sections: list[Section]
    slots: list[Slot]
    seen: int  # The images that the weights were trained on.

    def save(self, path: AnyPath, blobs: Mapping[str, Sequence[Array]], seen: int) -> None:
        """Write a weights file from each layer's blobs."""
        write(path, self.slots, blobs, _fork(self.model.dialect), seen)


def read(cfg: Source, weights: Source | None, dialect: str | None, inputs: Inputs) -> Model:
    return load(cfg, weights, dialect, inputs).model


def load(
    cfg: Source,
    weights: Source | None = None,
    dialect: str | None = None,
    inputs: Inputs | None = None,
    partial: bool = False,
) -> Network:
    """Read the files. `inputs` may give `data` another shape; `partial` weights only start a training."""
    if dialect is not None:
        check_choice("dialect of Darknet", dialect, DIALECTS)
    sections = forks.canonical(read_sections(cfg))
    file = None if weights is None else WeightsFile.read(weights)
    told = dialect or forks.tell(sections)
    shape = (inputs or {}).get("data")

    net = _start(sections, told or (file and file.fork) or forks.ALEXEYAB)
    try:
        _translate(net, shape)
        if net.strided_shortcut and not told and not net.pjreddie:
            net = _start(sections, forks.PJREDDIE)
            _translate(net, shape)
        stored = Weights(file.name, file.cut(net.slots, _trunk(net) if partial else None)) if file else None
    finally:
        _warn([net.options, *net.sections])

    proto = NetParameter(
        name=Path(cfg.name).stem.encode(errors="replace").decode(), layer=[layer for layer, _ in net.layers]
    )
    origins = tuple(origin for _, origin in net.layers)
    model = Model(proto, origins, cfg.name, net.dialect, stored, preprocessing=_preprocessing(net))
    return Network(model, net.options, net.sections, net.slots, file.seen if file else 0)


def _fork(dialect: str) -> str:
    return dialect.removesuffix("-cpu")


def _start(sections: list[Section], dialect: str) -> Builder:
    return Builder([forks.as_read_by(_fork(dialect), section) for section in sections], dialect)


def _translate(net: Builder, shape: Sequence[int | str] | None) -> None:
    net.input("data", _input_shape(net.options, shape))
    for section in net.sections:
        net.translate(TRANSLATORS[section.kind])
    if net.boxes:
        join_boxes(net)

    # Caffe returns every blob that nothing reads, and Darknet only the last.
    layers = [layer for layer, _ in net.layers if not layer.include]
    read = {blob for layer in layers for blob in layer.bottom if blob not in layer.top}
    read |= {boxes.name for _, boxes in net.boxes} or {net.outputs[-1].name}
    if unread := list(dict.fromkeys(blob for layer in layers for blob in layer.top if blob not in read)):
        net.append(net.options, name="unused", type="Silence", bottom=unread)


def _input_shape(options: Section, given: Sequence[int | str] | None) -> Shape:
    """One item's shape. The cfg's size is the example for an axis that is dynamic."""
    shape: Shape = tuple(options.integer(key, 0, least=0) for key in ("channels", "height", "width"))
    if not all(shape) and "inputs" in options:
        shape = (options.count("inputs"),)
    if given is not None:
        if len(given) != 1 + len(shape):
            axes = "batch, channels, height and width" if len(shape) == 3 else "batch and inputs"
            raise options.error(f"the shape given for data is {list(given)}, but its axes are {axes}")
        shape = tuple(
            own if isinstance(size, str) else int(size) for size, own in zip(given[1:], shape, strict=True)
        )
    if min(shape) < 1:
        raise options.error(
            "the input has no size", remedy="Give [net] a width, a height and channels, or inputs."
        )
    return shape


def _trunk(net: Builder) -> int:
    """How many slots come before the last that precedes a head, whose size goes with the count of classes."""
    losses = [origin.where.line for layer, origin in net.layers if layer.loss_weight]
    return sum(not losses or slot.section.where.line < losses[0] for slot in net.slots) - 1


def _preprocessing(net: Builder) -> Preprocessing:
    """As each fork's own commands do it. YOLOv1's always stretches."""
    steps = Preprocessing("RGB", 1 / 255, fit="stretch" if net.boxes else "crop", align_corners=True)
    if net.boxes and net.boxes[-1][0].kind == "detection":
        return steps
    letterbox = net.pjreddie or (net.boxes and net.options.flag("letter_box"))
    return replace(steps, fit="letterbox") if letterbox else steps


def _warn(sections: list[Section]) -> None:
    """Once each, and in the order of the file."""
    found = {str(warning): warning for section in sections for warning in section.warnings}
    for warning in sorted(found.values(), key=lambda warning: warning.where.line if warning.where else 0):
        warnings.warn(warning, stacklevel=2)
