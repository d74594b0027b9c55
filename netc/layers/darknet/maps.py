"""Darknet's layers that pool, move or join the cells of maps."""

import numpy as np

from netc.graph import Shape, Value, Window, ops
from netc.layers.caffe.pooling import LOWEST
from netc.layers.darknet.augmentation import random_crop
from netc.layers.layer import Layer
from netc.layers.registry import at_least, lowers


@lowers("Darknet:PaddedPooling")
def padded_pooling(layer: Layer, x: Value) -> Value:
    """Pooling whose padding may be uneven, and never counts."""
    layer.check_rank(x, 4, 4)
    pool = layer.proto.padded_pooling_param
    before, after = pool.padding // 2, pool.padding - pool.padding // 2
    if after >= pool.size:
        raise layer.error("has windows that lie wholly in its padding", "padded_pooling_param.padding")
    window = Window.of((pool.size, pool.size), (pool.stride_y, pool.stride_x), before, after)
    return (ops.average_pool if pool.average else ops.max_pool)(x, window=window)


@lowers("Darknet:ChannelMax")
def channel_max(layer: Layer, x: Value) -> Value:
    """Output g is the maximum over the channels g, g + out_channels, and so on."""
    layer.check_rank(x, 2)
    outputs = layer.positive("channel_max_param.out_channels")
    x = ops.extended(x, 1, 0, -x.shape[1] % outputs, LOWEST)
    rounds = x.reshape(*ops.with_size(x.shape, 1, x.shape[1] // outputs, outputs))
    return ops.reduce_max(rounds, axes=(1,)).reshape(*ops.with_size(x.shape, 1, outputs))


@lowers("Darknet:Blur")
def blur(layer: Layer, x: Value) -> Value:
    """A strided binomial blur of each channel, of size 2 or 3, against aliasing."""
    layer.check_rank(x, 4, 4)
    settings, channels = layer.proto.blur_param, x.shape[1]
    taps = np.array([1, 1]) / 2 if settings.size == 2 else np.array([1, 2, 1]) / 4
    filters = np.tile(np.outer(taps, taps), (channels, 1, 1, 1))
    window = Window.of(filters.shape[2:], (settings.stride_y, settings.stride_x), (len(taps) - 1) // 2)
    return ops.conv(x, ops.as_value(filters), window=window, groups=channels)


@lowers("Darknet:CropToSize")
def crop_to_size(layer: Layer, x: Value) -> Value:
    """The middle of a map or, in TRAIN and with `augmentation`, any part."""
    layer.check_rank(x, 4, 4)
    sizes = [layer.positive(f"crop_to_size_param.{field}") for field in ("crop_height", "crop_width")]
    if layer.training and layer.proto.crop_to_size_param.HasField("augmentation"):
        return random_crop(layer, x, *sizes)
    for axis, length in enumerate(sizes, 2):
        x = ops.slice(x, axis=axis, start=(x.shape[axis] - length) // 2, length=length)
    return x


@lowers("Darknet:Coordinates")
def coordinates(layer: Layer, x: Value) -> Value:
    """Each cell's column, row and distance from the middle, in place of the first three channels."""
    layer.check_rank(x, 4, 4)
    rows, columns = x.shape[2:]
    across = ops.iota(length=columns) * 2 / ops.as_value(columns) - 1
    down = (ops.iota(length=rows) * 2 / ops.as_value(rows) - 1).reshape(rows, 1)
    channel = ops.iota(length=x.shape[1]).reshape(x.shape[1], 1, 1)
    for index, plane in enumerate([across, down, ops.sqrt(across * across + down * down)]):
        x = ops.where(ops.equal(channel, index), plane, x)
    return x


@lowers("Darknet:Reorg")
def reorg(layer: Layer, x: Value) -> Value:
    """Trade rows and columns for channels, or back, in one of Darknet's orders or in YOLOR's."""
    layer.check_rank(x, 4, 4)
    settings, s = layer.proto.reorg_param, layer.positive("reorg_param.stride")
    batch, channels, rows, columns = x.shape
    if settings.extra:
        return ops.extended(x.reshape(batch, channels * rows * columns), 1, 0, settings.extra)
    if settings.reverse:
        shape = channels // s**2, rows * s, columns * s
    else:
        shape = channels * s**2, rows // s, columns // s

    if settings.order == settings.CHANNELS_LAST:
        matrix = (rows * columns, channels) if settings.reverse else (channels, rows * columns)
        return x.reshape(batch, *matrix).transpose(0, 2, 1).reshape(batch, *shape)
    if settings.order == settings.COLUMNS_FIRST and not settings.reverse:
        blocks = x.reshape(batch, channels, rows // s, s, columns // s, s)
        return blocks.transpose(0, 5, 3, 1, 2, 4).reshape(batch, *shape)
    # Both orders come from one loop (reorg_cpu in blas.c), which the older one runs with its input's sizes.
    c, h, w = shape if settings.order == settings.SPACE_TO_DEPTH else x.shape[1:]
    if settings.reverse:
        return x.reshape(batch, s, s, c // s**2, h, w).transpose(0, 3, 4, 1, 5, 2).reshape(batch, *shape)
    return x.reshape(batch, c // s**2, h, s, w, s).transpose(0, 3, 5, 1, 2, 4).reshape(batch, *shape)


@lowers("Darknet:Select")
def select(layer: Layer, x: Value) -> Value:
    """The input of YOLOv1's head, with only some of its classes (darkflow)."""
    layer.check_rank(x, 2, 2)
    settings, batch = layer.proto.select_param, x.shape[0]
    bins, classes = layer.positive("select_param.bins"), layer.positive("select_param.classes")
    if not settings.keep or max(settings.keep) >= classes:
        raise layer.error(f"needs to keep some of its {classes} classes", "select_param.keep")
    scores = ops.slice(x, axis=1, start=0, length=bins * classes).reshape(batch, bins, classes)
    kept = ops.take(scores, ops.as_value(list(settings.keep)), axis=2).reshape(
        batch, bins * len(settings.keep)
    )
    return ops.concat(
        kept, ops.slice(x, axis=1, start=bins * classes, length=x.shape[1] - bins * classes), axis=1
    )


@lowers("Darknet:Shortcut", bottoms=at_least(2))
def shortcut(layer: Layer, x: Value, *sources: Value) -> Value:
    """A sum of maps, which may differ in size and channels, and may have learned weights."""
    settings = layer.proto.shortcut_param
    for each in x, *sources:
        layer.check_rank(each, 4, 4)
    terms = [_fitted(source, x.shape) for source in sources]
    if settings.weights_type != "none":
        weights = _normalized_weights(layer, 1 + len(sources), x.shape[1])
        shares = (ops.slice(weights, axis=0, start=i, length=1) for i in range(1 + len(sources)))
        x, *terms = (term * share for term, share in zip([x, *terms], shares, strict=True))
    elif (settings.alpha, settings.beta) != (1, 1):
        overlap = _fitted(ops.broadcast(ops.as_value(1), shape=(1, *sources[0].shape[1:])), x.shape)
        x, terms = x * (overlap * (settings.alpha - 1) + 1), [term * settings.beta for term in terms]
    return sum(terms, x)


def _fitted(source: Value, shape: Shape) -> Value:
    """`source` in another size: a larger one at every s-th cell, a smaller one spread out among zeros."""
    for axis in 1, 2, 3:
        have, want = source.shape[axis], shape[axis]
        ratio = 1 if axis == 1 else int(max(have, want) // min(have, want))
        if have > want:
            source = ops.slice(source, axis=axis, start=0, length=want, step=ratio)
        elif have < want:
            if ratio > 1:
                cells = source.reshape(*ops.with_size(source.shape, axis, have, 1))
                spaced = ops.extended(cells, axis + 1, 0, ratio - 1)
                source = spaced.reshape(*ops.with_size(source.shape, axis, have * ratio))
            source = ops.extended(source, axis, 0, want - have * ratio)
    return source


def _normalized_weights(layer: Layer, terms: int, channels: int) -> Value:
    """As [terms, 1 or channels, 1, 1]."""
    settings = layer.proto.shortcut_param
    weights = layer.blob((terms, channels if settings.weights_type == "per_channel" else 1), 1.0)
    if settings.weights_normalization == "softmax":
        positive = ops.exp(weights - ops.reduce_max(weights, axes=(0,)))
    else:
        positive = ops.maximum(weights, 0.001)
    return (positive / (ops.reduce_sum(positive, axes=(0,)) + 1e-4)).reshape(*weights.shape, 1, 1)
