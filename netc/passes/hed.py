"""The HED fork, and the FCN branch that it grew from, whose Crop works its offsets out from the net.

BVLC's Crop came later, under the same name. Without offsets it crops at 0.
RCF has both, and calls HED's AutoCrop.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from netc.errors import Error
from netc.ir import Model
from netc.proto.schema import LayerParameter

# Cell i of a blob lies over the position step * i + start of the input: one pair for each spatial axis.
Alignment = list[tuple[Fraction, Fraction]]

_AS_THE_INPUT: Alignment = [(Fraction(1), Fraction(0))] * 2


def read_as_its_fork(model: Model) -> Model:
    """The net with "bvlc" or "hed" for the open dialect "caffe". HED's gets its offsets and its loss."""
    if any(map(_is_auto_crop, model.proto.layer)):
        model = _with_offsets(model, _is_auto_crop)
    if model.dialect not in ("caffe", "hed"):
        return model
    if model.dialect == "caffe" and not _crops_as_hed(model):
        return replace(model, dialect="bvlc")
    # The FCN branch has BVLC's loss. Only HED has this data layer.
    balanced = model.dialect == "hed" or any(x.type == "ImageLabelmapData" for x in model.proto.layer)
    model = _with_offsets(model)
    for layer in model.proto.layer:
        if balanced and layer.type == "SigmoidCrossEntropyLoss":
            layer.type = "BalancedSigmoidCrossEntropyLoss"
    return replace(model, dialect="hed")


def _is_bare_crop(layer: LayerParameter) -> bool:
    return layer.type == "Crop" and len(layer.bottom) == 2 and not layer.HasField("crop_param")


def _is_auto_crop(layer: LayerParameter) -> bool:
    return layer.type == "AutoCrop" and len(layer.bottom) == 2 and not layer.HasField("crop_param")


def _crops_as_hed(model: Model) -> bool:
    """What the file tells of its fork. It is refused if it tells nothing, and the forks would differ."""
    crops = [layer for layer in model.proto.layer if layer.type == "Crop"]
    if not crops or not all(map(_is_bare_crop, crops)):
        return False
    try:
        shifted = [pair for pair in _with_offsets(model).layers if any(pair[0].crop_param.offset)]
    except Error:
        return False  # That fork would not have built this net.
    if not shifted:
        return False
    # The fork's nets pad their input by far more than a kernel. A crop at 0 would give mostly padding.
    first = next((layer for layer in model.proto.layer if layer.type == "Convolution"), LayerParameter())
    if any(pad >= span for span, _, pad in (_window(first, axis) for axis in (0, 1))):
        return True
    if any(layer.type == "Input" and "type" in origin.fields for layer, origin in model.layers):
        return False  # The fork is older than this layer.
    layer, origin = shifted[0]
    cause = (
        f'Crop layer "{layer.name}" has no offsets: BVLC\'s Caffe takes 0, but the HED and FCN forks'
        f" take {list(layer.crop_param.offset)}, which lines its bottoms up"
    )
    remedy = "Write them, as in crop_param { offset: 0 }. Or choose with --dialect bvlc or --dialect hed."
    raise Error(cause, origin.where, remedy)


def _with_offsets(model: Model, aligns: Callable[[LayerParameter], bool] = _is_bare_crop) -> Model:
    """A copy in which each layer that `aligns` is a Crop, with the offsets that line its bottoms up."""
    model = model.with_layers(model.layers)
    alignments: dict[str, Alignment] = {}
    for layer, origin in model.layers:
        bottoms = [alignments[bottom] for bottom in layer.bottom] or [_AS_THE_INPUT]
        if aligns(layer):
            layer.type = "Crop"
            for (step, start), (wanted_step, wanted_start) in zip(*bottoms, strict=True):
                offset = (wanted_start - start) / step
                if step != wanted_step or offset.denominator != 1 or not 0 <= offset < 2**32:
                    cause = f'Crop layer "{layer.name}" cannot line up its bottoms by whole cells'
                    raise Error(
                        cause,
                        origin.where,
                        'Write it as a Crop with offsets, or do without the dialect "hed".',
                    )
                layer.crop_param.offset.append(int(offset))
        aligned = [_through(layer, axis, *pair) for axis, pair in enumerate(bottoms[0])]
        alignments.update(dict.fromkeys(layer.top, aligned))
    return model


def _through(layer: LayerParameter, axis: int, step: Fraction, start: Fraction) -> tuple[Fraction, Fraction]:
    """The alignment of a layer's top, from that of its first bottom."""
    if layer.type == "Crop":
        return step, start + step * _for_axis(list(layer.crop_param.offset), axis, 0)
    if layer.type not in ("Convolution", "Deconvolution", "Pooling"):
        return step, start
    span, stride, pad = _window(layer, axis)
    centre = Fraction(span - 1, 2) - pad
    if layer.type == "Deconvolution":
        return step / stride, start - step / stride * centre
    return step * stride, start + step * centre


def _window(layer: LayerParameter, axis: int) -> tuple[int, int, int]:
    """How many cells the layer's kernel spans along a spatial axis, its stride and its pad."""
    param = layer.pooling_param if layer.type == "Pooling" else layer.convolution_param
    written = {
        field.name: [value] if isinstance(value, int) else value for field, value in param.ListFields()
    }
    kernel, stride, pad, dilation = (
        _for_axis(
            written.get(f"{field.removesuffix('_size')}_{'hw'[axis]}") or written.get(field, []), axis, n
        )
        for field, n in (("kernel_size", 1), ("stride", 1), ("pad", 0), ("dilation", 1))
    )
    return dilation * (kernel - 1) + 1, max(stride, 1), pad


def _for_axis(numbers: list[int], axis: int, default: int) -> int:
    return ([default] * 2 + list(numbers) * 2)[axis - 2]
