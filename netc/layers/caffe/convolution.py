"""Convolution and its relatives, with any number of spatial axes."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

import numpy as np

from netc.graph import Dim, Shape, Value, Window, ops
from netc.graph.rewrites import conv_of_vectors
from netc.layers.caffe.arithmetic import aligned, check_alike
from netc.layers.caffe.padding import uneven
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


def _geometry(layer: Layer, x: Value, transposed: bool = False) -> tuple[int, Window]:
    """The channel axis, and the window over the axes after it."""
    param = layer.proto.convolution_param
    axis = layer.axis("convolution_param.axis", x)
    count = x.rank - axis - 1

    def sizes(stem: str, field: str, default: int) -> Shape:
        if not (param.HasField(f"{stem}_h") or param.HasField(f"{stem}_w")):
            return layer.per_axis(f"convolution_param.{field}", count, default)
        if count != 2 or getattr(param, field):
            cause = f"can have {stem}_h and {stem}_w only on two spatial axes, and not beside {field}"
            raise layer.error(cause, f"convolution_param.{field}")
        return getattr(param, f"{stem}_h"), getattr(param, f"{stem}_w")

    kernel, stride = sizes("kernel", "kernel_size", 0), sizes("stride", "stride", 1)
    dilation = layer.per_axis("convolution_param.dilation", count, param.hole)
    for field, numbers in ("kernel_size", kernel), ("stride", stride), ("dilation", dilation):
        if 0 in numbers:
            raise layer.error(f"needs a {field} of 1 or more on each axis", f"convolution_param.{field}")
    window = Window.of(kernel, stride, sizes("pad", "pad", 0), dilation=dilation)
    padded = uneven(layer, "convolution_param", window, x.shape[axis + 1 :])
    if transposed and (padded != window or param.pad_type):
        raise layer.error("can have neither pad_type nor pad_l and its kin", "convolution_param")
    layer.check_window(x, padded)
    return axis, window if transposed else _reaching(padded, x.shape[axis + 1 :])


def _reaching(window: Window, sizes: Shape) -> Window:
    """Caffe's division rounds towards 0, so a window may pass the map's end by less than a stride."""
    after = []
    for size, least, stride, pad in zip(sizes, window.overhang, window.stride, window.after, strict=True):
        lacking = 0 if isinstance(size, Dim) else least - size
        after.append(pad + lacking if 0 < lacking < stride else pad)
    return replace(window, after=tuple(after))


def _batched(x: Value, axis: int, function: Callable[[Value], Value]) -> Value:
    """`function` of `x`, with all axes before the channels taken as one batch."""
    y = function(x.reshape(prod(x.shape[:axis]), *x.shape[axis:]))
    return y.reshape(*x.shape[:axis], *y.shape[1:])


def _filtered(
    layer: Layer, bottoms: tuple[Value, ...], outputs: int, groups: int, transposed: bool = False
) -> list[Value]:
    """Each bottom under the same filters and bias. 0 `outputs` or `groups` stands for one per channel."""
    param = layer.proto.convolution_param
    check_alike(layer, *bottoms)
    axis, window = _geometry(layer, bottoms[0], transposed)
    channels = bottoms[0].shape[axis]
    outputs, groups = outputs or channels, groups or channels
    if channels % groups or outputs % groups:
        cause = f"cannot split {channels} channels and {outputs} outputs into {groups} groups"
        raise layer.error(cause, "convolution_param.group")
    rows, columns = (channels, outputs) if transposed else (outputs, channels)
    filters = layer.blob((rows, columns // groups, *window.kernel), param.weight_filler)
    bias = layer.blob((outputs,), param.bias_filler) if param.bias_term else None
    primitive = ops.conv_transpose if transposed else ops.conv

    def apply(x: Value) -> Value:
        if window.kernel:
            y = primitive(x, filters, window=window, groups=groups)
        else:
            y = conv_of_vectors(primitive, x, filters, window=window, groups=groups)
        return y if bias is None else y + aligned(bias, y)

    return [_batched(x, axis, apply) for x in bottoms]


def _counts(layer: Layer) -> tuple[int, int]:
    return layer.positive("convolution_param.num_output"), layer.positive("convolution_param.group")


@lowers("Convolution", bottoms=at_least(1))
def convolution(layer: Layer, *bottoms: Value) -> list[Value]:
    """Cross-correlation, with groups and dilation. Several bottoms share the filters."""
    if (integers := layer.proto.quantization_param).force_u8_input:
        if not integers.scale_in or integers.scale_in[0] <= 0:
            raise layer.error("needs a positive scale_in beside force_u8_input", "quantization_param")
        bottoms = tuple(x / integers.scale_in[0] for x in bottoms)
    return _filtered(layer, bottoms, *_counts(layer))


@lowers("Deconvolution", bottoms=at_least(1))
def deconvolution(layer: Layer, *bottoms: Value) -> list[Value]:
    """The transpose of Convolution."""
    return _filtered(layer, bottoms, *_counts(layer), transposed=True)


@lowers("ConvolutionDepthwise", "ConvolutionDepthWise")
def convolution_depthwise(layer: Layer, x: Value) -> list[Value]:
    """One filter for each channel, whatever `num_output` and `group` say (ShuffleNet forks)."""
    return _filtered(layer, (x,), 0, 0)


@lowers("DepthwiseConvolution", "DepthWiseConvolution", bottoms=at_least(1))
def depthwise_convolution(layer: Layer, *bottoms: Value) -> list[Value]:
    """Convolution whose `group` and `num_output` default to the count of channels (MobileNet forks)."""
    param = layer.proto.convolution_param
    return _filtered(layer, bottoms, param.num_output, param.group if param.HasField("group") else 0)


@lowers("Convolution3D")
def convolution_3d(layer: Layer, x: Value) -> Value:
    """Convolution over [N, C, time, H, W] (C3D)."""
    param = layer.proto.convolution3d_param
    layer.check_rank(x, 5, 5)
    kernel = param.kernel_depth, param.kernel_size, param.kernel_size
    stride = param.temporal_stride, param.stride, param.stride
    window = Window.of(kernel, stride, (param.temporal_pad, param.pad, param.pad))
    layer.check_window(x, window)
    outputs = layer.positive("convolution3d_param.num_output")
    y = ops.conv(x, layer.blob((outputs, x.shape[1], *kernel), param.weight_filler), window=window)
    return y + aligned(layer.blob((outputs,), param.bias_filler), y) if param.bias_term else y


@lowers("Im2col")
def im2col(layer: Layer, x: Value) -> Value:
    """The cells of each window, as channels."""
    axis, window = _geometry(layer, x)
    channels, cells = x.shape[axis], prod(window.kernel)
    if not window.kernel:
        return x
    layer.check_blob((channels, cells, cells))
    picks = np.tile(np.eye(cells, dtype=np.float32), (channels, 1)).reshape(-1, 1, *window.kernel)
    return _batched(x, axis, lambda x: ops.conv(x, ops.as_value(picks), window=window, groups=channels))
