"""The Crop of the HED fork, which has no offsets: it works them out from the layers before it."""

from fractions import Fraction

from netc.errors import Error, warn
from netc.ir import Model
from netc.proto.schema import LayerParameter

# Cell i of a blob lies over the position step * i + start of the input: one pair for each spatial axis.
Alignment = list[tuple[Fraction, Fraction]]

_AS_THE_INPUT: Alignment = [(Fraction(1), Fraction(0))] * 2


def write_crop_offsets(model: Model) -> Model:
    """Give each bare Crop the offsets that line its first bottom up with its second."""
    model = model.with_layers(model.layers)
    alignments: dict[str, Alignment] = {}
    for layer, origin in model.layers:
        bottoms = [alignments[bottom] for bottom in layer.bottom] or [_AS_THE_INPUT]
        if layer.type == "Crop" and len(bottoms) == 2 and not layer.HasField("crop_param"):
            for (step, start), (wanted_step, wanted_start) in zip(*bottoms, strict=True):
                offset = (wanted_start - start) / step
                if step != wanted_step or offset.denominator != 1 or not 0 <= offset < 2**32:
                    cause = f'Crop layer "{layer.name}" cannot line up its bottoms by whole cells'
                    raise Error(cause, origin.where, 'Write its offsets, or do without the dialect "hed".')
                layer.crop_param.offset.append(int(offset))
        if layer.type == "SigmoidCrossEntropyLoss":
            warn("the HED fork balances the classes in this loss, and netc does not", origin.where)
        aligned = [_through(layer, axis, *pair) for axis, pair in enumerate(bottoms[0])]
        alignments.update(dict.fromkeys(layer.top, aligned))
    return model


def _through(layer: LayerParameter, axis: int, step: Fraction, start: Fraction) -> tuple[Fraction, Fraction]:
    """The alignment of a layer's top, from that of its first bottom."""
    if layer.type == "Crop":
        return step, start + step * _for_axis(list(layer.crop_param.offset), axis, 0)
    if layer.type not in ("Convolution", "Deconvolution", "Pooling"):
        return step, start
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
    centre, stride = Fraction(dilation * (kernel - 1), 2) - pad, max(stride, 1)
    if layer.type == "Deconvolution":
        return step / stride, start - step / stride * centre
    return step * stride, start + step * centre


def _for_axis(numbers: list[int], axis: int, default: int) -> int:
    return ([default] * 2 + list(numbers) * 2)[axis - 2]
