"""Darknet's layers with weights that Caffe lacks."""

from itertools import product
from math import prod

from netc.graph import Value, Window, ops
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def window_of(layer: Layer) -> Window:
    defaults = {"kernel_size": 1, "stride": 1, "pad": 0, "dilation": 1}
    kernel, stride, pad, dilation = (
        layer.per_axis(f"convolution_param.{f}", 2, d) for f, d in defaults.items()
    )
    return Window.of(kernel, stride, pad, dilation=dilation)


def _signs(x: Value) -> Value:
    return (x > 0) * 2 - 1


def binary_conv(layer: Layer, x: Value, w: Value, window: Window, groups: int) -> Value:
    """Each filter is replaced by its signs, times its mean magnitude. Gradients pass straight through."""
    settings = layer.proto.binary_convolution_param
    w = ops.with_gradient(_signs(w) * ops.reduce_mean(ops.abs(w), axes=(1, 2, 3)), w)
    if settings.xnor:
        x = ops.with_gradient(_signs(x), ops.clip(x, low=-1.0, high=1.0))
    if settings.border and not layer.training:
        x = ops.padded(x, window.before, window.after, settings.border)
        window = Window.of(window.kernel, window.stride, dilation=window.dilation)
    return ops.conv(x, w, window=window, groups=groups)


@lowers("Darknet:BinaryConvolution")
def binary_convolution(layer: Layer, x: Value) -> Value:
    """A convolution with binary filters and, under xnor, binary inputs."""
    layer.check_rank(x, 4, 4)
    conv, window = layer.proto.convolution_param, window_of(layer)
    groups = layer.positive("convolution_param.group")
    w = layer.blob((conv.num_output, x.shape[1] // groups, *window.kernel), conv.weight_filler)
    y = binary_conv(layer, x, w, window, groups)
    return y + layer.blob((conv.num_output,)).reshape(-1, 1, 1) if conv.bias_term else y


@lowers("Darknet:Local")
def local(layer: Layer, x: Value) -> Value:
    """A convolution with other filters and biases at every position."""
    layer.check_rank(x, 4, 4)
    conv, window = layer.proto.convolution_param, window_of(layer)
    (batch, channels), (rows, columns) = x.shape[:2], window.positions(x.shape[2:])
    places, filters, patch = rows * columns, conv.num_output, channels * prod(window.kernel)
    layer.check_unrolled(prod(window.kernel), "cells in its kernel")
    w, bias = layer.blob((places, filters, patch), conv.weight_filler), layer.blob((filters, rows, columns))

    x = ops.padded(x, window.before, window.after)
    taps = []
    for row, column in product(*map(range, window.kernel)):
        tap = ops.slice(x, axis=2, start=row, length=rows, step=window.stride[0])
        tap = ops.slice(tap, axis=3, start=column, length=columns, step=window.stride[1])
        taps.append(tap.reshape(batch, channels, 1, places))
    # With each position's patch as one group of channels, this is a grouped convolution of one cell.
    patches = ops.concat(*taps, axis=2).transpose(0, 3, 1, 2).reshape(batch, places * patch, 1, 1)
    y = ops.conv(patches, w.reshape(places * filters, patch, 1, 1), window=Window.of((1, 1)), groups=places)
    return y.reshape(batch, rows, columns, filters).transpose(0, 3, 1, 2) + bias


@lowers("Darknet:Implicit")
def implicit(layer: Layer, like: Value) -> Value:
    """A learned constant, once for each item of the bottom."""
    layer.check_rank(like, 1)
    settings = layer.proto.implicit_param
    values = layer.blob((settings.filters, settings.atoms, 1), settings.filler)
    return ops.broadcast(values, shape=(like.shape[0], *values.shape))
