"""A whole cfg with its weights."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from netc.errors import check_choice
from netc.files import AnyPath
from netc.frontends.darknet import forks, ports
from netc.frontends.darknet.builder import TRANSLATORS, Builder, stop_gradients
from netc.frontends.darknet.cfg import Section, read_sections
from netc.frontends.darknet.heads import join_boxes
from netc.frontends.darknet.weights import Fit, Slot, WeightsFile, write
from netc.graph import Array, Shape
from netc.graph.dim import NamedShapes
from netc.ir import Model, Preprocessing, Source, Weights
from netc.proto.schema import NetParameter

DIALECTS = forks.ALEXEYAB, forks.PJREDDIE, "pjreddie-cpu", *ports.PORTS

# Weights that fit settle these keys of a convolutional or connected section, since they decide its size.
_SIZING = "filters", "output", "size", "groups", "batch_normalize"


@dataclass(frozen=True)
class Network:
    """The model, with what training needs besides: the keys, and the way back to a weights file."""

    model: Model
    options: Section  # [net]
    sections: list[Section]
    slots: list[Slot]
    seen: int  # The images that the weights were trained on.
    fit: Fit

    def stopped_at(self, index: int) -> Model:
        """The model, with no gradient for a section and those before it."""
        model = self.model.with_layers(self.model.layers)
        stop_gradients(model.layers, range(index + 1))
        return model

    def read_weights(self, source: Source) -> tuple[Weights, int]:
        """Those of another whole file for this net, and the pictures that they have seen."""
        file = WeightsFile.read(source)
        return Weights(file.name, file.cut(self.slots, file.fit(self.slots, None)[1])), file.seen

    def save(self, path: AnyPath, blobs: Mapping[str, Sequence[Array]], seen: int) -> None:
        """Write a weights file from each layer's blobs."""
        write(path, self.slots, blobs, _fork(self.model.dialect), seen)


def dialect_of(cfg: Source) -> str | None:
    """The port or the fork that a cfg's own words point to, if any."""
    sections = forks.canonical(read_sections(cfg))
    return port.name if (port := ports.tell(sections)) else forks.tell(sections)


def read(cfg: Source, weights: Source | None, dialect: str | None, inputs: NamedShapes) -> Model:
    return load(cfg, weights, dialect, inputs).model


def load(
    cfg: Source,
    weights: Source | None = None,
    dialect: str | None = None,
    inputs: NamedShapes | None = None,
    partial: bool = False,
) -> Network:
    """Read the files. `inputs` may give `data` another shape; `partial` weights only start a training.

    A key with two readings is refused, unless the `dialect` is given: then it is read as that Darknet does.
    """
    if dialect is not None:
        check_choice("dialect of Darknet", dialect, DIALECTS)
    written = read_sections(cfg)
    sections = forks.canonical(written)
    file = None if weights is None else WeightsFile.read(weights)
    port = ports.PORTS.get(dialect) if dialect else ports.tell(sections)
    told = forks.ALEXEYAB if port else dialect or forks.tell(sections)
    shape = (inputs or {}).get("data")

    def at_stake(kind: str, key: str) -> bool:
        settled = file and kind in ("convolutional", "connected") and key in _SIZING
        return dialect is None and (partial or (forks.computes(kind, key) and not settled))

    net = _start(sections, told or (file and file.fork) or forks.ALEXEYAB, at_stake, port)
    stored, fit = None, Fit.WHOLE
    try:
        _translate(net, shape)
        if net.strided_shortcut and not told and not net.pjreddie:
            net = _start(sections, forks.PJREDDIE, at_stake)
            _translate(net, shape)
        if file:
            fit, count = file.fit(net.slots, _last_before_losses(net) if partial else None)
            stored = Weights(file.name, file.cut(net.slots, count))
            if not partial:
                _doubt_unloaded(net)
    finally:
        _warn([net.options, *net.sections])

    layers, origins = zip(*net.phased_layers(), strict=True)
    proto = NetParameter(name=Path(cfg.name).stem.encode(errors="replace").decode(), layer=layers)
    steps = _preprocessing(net, sowson=any(section.kind == "yolo4" for section in written))
    model = Model(proto, origins, cfg.name, net.dialect, stored, steps, port=port.name if port else "")
    return Network(model, net.options, net.sections, net.slots, file.seen if file else 0, fit)


def _fork(dialect: str) -> str:
    return dialect.removesuffix("-cpu")


def _start(
    sections: list[Section],
    dialect: str,
    at_stake: Callable[[str, str], bool],
    port: ports.Port | None = None,
) -> Builder:
    sections = [forks.as_read_by(_fork(dialect), section, at_stake) for section in sections]
    return Builder([*map(port.reading, sections)] if port else sections, dialect, port)


def _translate(net: Builder, shape: Sequence[int | str] | None) -> None:
    net.input("data", _input_shape(net.options, shape))
    for section in net.sections:
        net.translate(TRANSLATORS[section.kind])
    skipped = (i for i, each in enumerate(net.sections) if each.flag("onlyforward") and not net.pjreddie)
    stop_gradients(net.layers, [*range(net.stop + 1), *skipped])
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


def _last_before_losses(net: Builder) -> list[Section]:
    """For each loss, the last section with weights before it, whose size goes with the count of classes."""
    lines = [slot.section.where.line for slot in net.slots]
    counts = (bisect_left(lines, origin.where.line) for layer, origin in net.layers if layer.loss_weight)
    return [net.slots[count - 1].section for count in dict.fromkeys(counts) if count]


def _doubt_unloaded(net: Builder) -> None:
    for slot in net.slots:
        key = "dontload" if slot.section.flag("dontload") else "numload"
        if slot.stored_shape != slot.shape and (key == "dontload" or slot.spread):
            cause = f"under {key}, {slot.layer.partition('/')[0]} keeps untrained values"
            remedy = "That is for the start of a training. Remove the line, and give weights that it saved."
            slot.section.doubt(cause, key, remedy)


def _preprocessing(net: Builder, sowson: bool) -> Preprocessing:
    """As each fork's own commands do it. YOLOv1's always stretches."""
    steps = Preprocessing("RGB", 1 / 255, fit="stretch" if net.boxes else "crop", align_corners=not net.port)
    if net.boxes and net.boxes[-1][0].kind == "detection":
        return steps
    letterbox = net.pjreddie or sowson or (net.boxes and (net.port or net.options.flag("letter_box")))
    return replace(steps, fit="letterbox") if letterbox else steps


def _warn(sections: list[Section]) -> None:
    """Once each, and in the order of the file."""
    found = {str(warning): warning for section in sections for warning in section.warnings}
    for warning in sorted(found.values(), key=lambda warning: warning.where.line if warning.where else 0):
        warnings.warn(warning, stacklevel=2)
