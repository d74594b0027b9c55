"""The sections with weights: convolutions of every kind, inner products and batch norm."""

from dataclasses import dataclass
from math import prod, sqrt
from typing import Any

from netc.frontends.darknet.activations import activate
from netc.frontends.darknet.builder import TRAINING, Blob, Builder, translates
from netc.frontends.darknet.cfg import Section
from netc.frontends.darknet.resampling import antialias, per_axis, strides
from netc.frontends.darknet.weights import OUTER_EPSILON, ROLLING_FACTOR, ROLLING_FRACTION, Form, Slot
from netc.graph import Shape


@dataclass(frozen=True)
class Geometry:
    """How a convolution slides. Darknet widens the padding by the dilation."""

    size: int
    padding: int
    stride: tuple[int, int] = (1, 1)
    dilation: int = 1
    groups: int = 1

    @classmethod
    def of(cls, section: Section, stride: tuple[int, int], size: int = 1) -> "Geometry":
        size = section.count("size", size)
        padding = section.integer("padding", 0, least=0)
        padding = size // 2 if section.flag("pad") else padding
        dilation = section.count("dilation") if size > 1 else 1
        if dilation > 1 and 2 * padding != size - 1:
            cause = (
                "Darknet computes garbage for a dilated convolution unless its size is odd and it is padded"
            )
            raise section.error(cause, "dilation", "Give it an odd size and pad=1.")
        if padding * dilation > 1 << 16:
            raise section.error(
                f"a padding of {padding * dilation} is past the limit of {1 << 16}", "padding"
            )
        return cls(size, padding, stride, dilation, max(section.integer("groups", 1), 1))

    def output(self, x: Shape, filters: int) -> Shape:
        steps = zip(x[1:], self.stride, strict=True)
        return filters, *((n + 2 * self.padding - self.size) // stride + 1 for n, stride in steps)

    def filters(self, section: Section, channels: int, filters: int) -> Shape:
        if channels % self.groups or filters % self.groups:
            cause = f"{channels} input channels and {filters} filters cannot be cut into {self.groups} groups"
            raise section.error(cause, "groups", "Choose a number of groups that divides both.")
        return filters, channels // self.groups, self.size, self.size

    def fields(self) -> dict[str, Any]:
        """As a ConvolutionParameter, without the fields that have their default."""
        fields = {
            "kernel_size": [self.size],
            "pad": [self.padding * self.dilation],
            "stride": per_axis(self.stride),
        }
        fields |= {"dilation": [self.dilation]} if self.dilation > 1 else {}
        return fields | ({"group": self.groups} if self.groups > 1 else {})


def spread(shape: Shape) -> float:
    """The scale of Darknet's initial values, for weights with a row for each output."""
    return sqrt(2 / prod(shape[1:]))


def filler(shape: Shape, normal: bool = False) -> dict[str, Any]:
    scale = spread(shape)
    return {"type": "gaussian", "std": scale} if normal else {"type": "uniform", "min": -scale, "max": scale}


def batch_norm_fields(net: Builder) -> dict[str, Any]:
    fields: dict[str, Any] = {"moving_average_fraction": ROLLING_FRACTION}
    fields |= {"eps": OUTER_EPSILON**2} if net.dialect == "pjreddie-cpu" else {}
    fields |= {"eps": net.port.epsilon} if net.port else {}
    return fields | ({"use_global_stats": True} if net.fixed else {})


def statistics(net: Builder, scale: tuple[str, int], mean: tuple[str, int], count: int) -> list[Slot]:
    """The slots of a batch norm's scales, means and variances. Each pair is a layer and a blob's index."""
    section, (layer, index) = net.section, mean
    rows = (
        0
        if section.flag("dontloadscales") and section.kind != "batchnorm"
        else _loaded_filters(section, count)
    )
    variance = Form.CPU_VARIANCE if net.dialect == "pjreddie-cpu" else Form.VARIANCE
    return [
        Slot(section, *scale, (count,), initial=1, rows=rows),
        Slot(section, layer, index, (count,), Form.MEAN, rows=rows, factor=index + 2),
        Slot(section, layer, index + 1, (count,), variance, rows=rows, factor=index + 2),
        Slot(section, layer, index + 2, (1,), Form.FACTOR, initial=ROLLING_FACTOR, rows=0),
    ]


def _loaded_filters(section: Section, filters: int) -> int:
    loaded = section.integer("numload", 0, least=0) if section.kind == "convolutional" else 0
    if loaded > filters:
        raise section.error(f"numload is {loaded}, but the layer has only {filters} filters", "numload")
    return loaded or filters


def _normalize(net: Builder, y: Blob, biased: bool = True) -> tuple[Slot, list[Slot]]:
    """Scale and shift the top of the last layer, a BatchNorm. Gives the bias's slot, and the others."""
    norm = net.last
    for _ in range(3):
        norm.param.add(lr_mult=0, decay_mult=0)
    multipliers = [net.multipliers(decay=False)] * (1 + biased)
    scale = net.in_place("Scale", y, role="scale", param=multipliers, scale_param={"bias_term": biased})
    count = y.shape[0]
    bias = Slot(net.section, scale.name, 1, (count,), rows=_loaded_filters(net.section, count))
    return bias, statistics(net, (scale.name, 0), (norm.name, 0), count)


def _finish(net: Builder, y: Blob, normalized: bool) -> tuple[Slot, list[Slot]]:
    """Give the last layer its multipliers, and a bias or a batch norm, whose slots are returned."""
    layer, count = net.last, y.shape[0]
    layer.param.add(**net.multipliers(decay=True))
    if normalized:
        net.in_place("BatchNorm", y, role="batch_norm", batch_norm_param=batch_norm_fields(net))
        return _normalize(net, y)
    layer.param.add(**net.multipliers(decay=False))
    return Slot(net.section, layer.name, 1, (count,), rows=_loaded_filters(net.section, count)), []


@translates("convolutional")
def convolutional(net: Builder, section: Section, x: Blob) -> Blob:
    x, filters, stride = net.map(x), section.count("filters"), strides(section)
    xnor = section.flag("xnor")
    if xnor and not net.pjreddie and section.integer("groups", 1) > 1:
        section.warn("like Darknet, netc ignores groups in an xnor convolution", "groups")
        del section.entries["groups"]
    geometry = Geometry.of(section, (1, 1) if section.flag("antialiasing") else stride)
    shape = geometry.filters(section, x.shape[0], filters)
    owner = _owner(net, section, shape)
    normalized = net.sections[owner].flag("batch_normalize") | net.sections[owner].flag("cbn")

    initial = filler(shape, normal=net.pjreddie)
    fields = {
        "num_output": filters,
        "bias_term": not normalized,
        "weight_filler": initial,
    } | geometry.fields()
    binary: dict[str, Any] = {
        "binary_convolution_param": {"xnor": xnor, "border": -1 if xnor and not net.pjreddie else 0}
    }
    type, more = ("BinaryConvolution", binary) if section.flag("binary") or xnor else ("Convolution", {})
    output = geometry.output(x.shape, filters)
    y = net.add(type, x, shape=output, step=max(geometry.stride), convolution_param=fields, **more)

    form = Form.FLIPPED if section.flag("flipped") else Form.SAME
    rows = _loaded_filters(section, filters)
    weights = Slot(section, net.last.name, 0, shape, form, spread=spread(shape), rows=rows)
    bias, batch_norm = _finish(net, y, normalized)
    if batch_norm and is_cross_normalized(net.sections[owner]) and not (net.pjreddie or net.fixed):
        net.types_in_training[batch_norm[-1].layer] = "Darknet:CrossBatchNorm"
    if owner != net.index:
        _share(net, owner)
    else:
        net.slots += [bias, *batch_norm, weights]

    # Darknet hands the signs straight to the next layer, unless another section needs the values.
    bare = section.flag("bin_output") and xnor and net.index not in net.joined
    y = antialias(net, activate(net, y, "logistic", **({"include": TRAINING} if bare else {})), stride)
    return net.add("Coordinates", y, role="coordconv") if section.flag("coordconv") else y


def is_cross_normalized(section: Section) -> bool:
    return section.flag("cbn") or section.integer("batch_normalize", 0) == 2


def _owner(net: Builder, section: Section, shape: Shape) -> int:
    """The section whose weights this one has: an earlier one that it shares them with, or itself."""
    owner = net.index
    if "share_index" in section:
        index = net.source("share_index", section.integer("share_index"))
        owner, theirs = net.filters.get(index, (index, ()))
        if theirs != shape:
            cause = (
                f"share_index names layer {index}, which is not a convolution with filters of {list(shape)}"
            )
            raise section.error(cause, "share_index")
    net.filters[net.index] = owner, shape
    return owner


def _share(net: Builder, owner: int) -> None:
    """Give the current section's blobs the names, and so the contents, of the owner's."""
    theirs, ours = ([layer for layer in net.layers_of(i) if layer.param] for i in (owner, net.index))
    for source, layer in zip(theirs, ours, strict=True):
        for i, (spec, copy) in enumerate(zip(source.param, layer.param, strict=True)):
            spec.name = f"{source.name}/blob{i}"
            copy.CopyFrom(spec)


@translates("deconvolutional")
def deconvolutional(net: Builder, section: Section, x: Blob) -> Blob:
    x, filters, normalized = net.map(x), section.count("filters"), section.flag("batch_normalize")
    geometry = Geometry.of(section, strides(section))
    stride, size = geometry.stride[0], geometry.size
    initial = {"type": "gaussian", "std": 0.02}
    fields = {
        "num_output": filters,
        "bias_term": not normalized,
        "weight_filler": initial,
    } | geometry.fields()
    output = filters, *((n - 1) * stride + size - 2 * geometry.padding for n in x.shape[1:])
    y = net.add("Deconvolution", x, shape=output, step=1 / stride, convolution_param=fields)
    weights = Slot(section, net.last.name, 0, (x.shape[0], filters, size, size))
    bias, batch_norm = _finish(net, y, normalized)
    net.slots += [bias, *batch_norm, weights]
    return activate(net, y, "logistic")


@translates("connected")
def connected(net: Builder, section: Section, x: Blob) -> Blob:
    return activate(net, inner_product(net, section, x, section.count("output")), "logistic")


def inner_product(net: Builder, section: Section, x: Blob, outputs: int) -> Blob:
    """With its bias or batch norm."""
    shape, normalized = (outputs, x.size), section.flag("batch_normalize")
    fields = {"num_output": shape[0], "bias_term": not normalized, "weight_filler": filler(shape)}
    y = net.add("InnerProduct", x, shape=shape[:1], inner_product_param=fields)
    weights = Slot(section, net.last.name, 0, shape, Form.MATRIX)
    bias, batch_norm = _finish(net, y, normalized)
    net.slots += [bias, weights, *batch_norm]
    return y


@translates("local")
def local(net: Builder, section: Section, x: Blob) -> Blob:
    x, filters, size = net.map(x), section.count("filters"), section.count("size")
    geometry = Geometry(size, section.integer("pad", 0, least=0), strides(section))
    output = geometry.output(x.shape, filters)
    if geometry.padding and output != Geometry(1, 0, geometry.stride).output(x.shape, filters):
        cause = f"Darknet computes garbage for [local] with size {size} and pad {geometry.padding}"
        raise section.error(cause, "pad", "Here pad is the border itself: give 0, or half of an odd size.")
    shape = prod(output[1:]), filters, x.shape[0] * size**2
    fields = {"num_output": filters, "weight_filler": filler(shape[1:])} | geometry.fields()
    multipliers = [net.multipliers(decay=True), net.multipliers(decay=False)]
    y = net.add(
        "Local", x, shape=output, step=geometry.stride[0], convolution_param=fields, param=multipliers
    )
    net.slots += [Slot(section, net.last.name, 1, output), Slot(section, net.last.name, 0, shape)]
    return activate(net, y, "logistic")


@translates("batchnorm")
def batchnorm(net: Builder, section: Section, x: Blob) -> Blob:
    y = net.add("BatchNorm", x, batch_norm_param=batch_norm_fields(net))
    bias, rest = _normalize(net, y, biased=not net.pjreddie)
    net.slots += rest if net.pjreddie else [bias, *rest]
    return y


@translates("implicit")
def implicit(net: Builder, section: Section, x: Blob) -> Blob:
    filters, atoms = section.count("filters", 128), section.count("atoms")
    mean, std = section.real("mean", 0), abs(section.real("std", 0.2))
    initial = {"type": "uniform", "min": mean - std, "max": mean + std}
    fields = {"filters": filters, "atoms": atoms, "filler": initial}
    multipliers = [net.multipliers(decay=True)]
    y = net.add("Implicit", net.data, shape=(filters, atoms, 1), implicit_param=fields, param=multipliers)
    net.slots.append(Slot(section, net.last.name, 0, y.shape))
    return y
