"""Layers that rescale a blob by statistics: its own, or stored ones."""

from collections.abc import Sequence
from math import prod

from netc.graph import Value, Window, ops
from netc.layers.caffe.arithmetic import aligned
from netc.layers.caffe.pooling import padded
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def moments(x: Value, axes: tuple[int, ...] | None = None) -> tuple[Value, Value]:
    """The mean and the biased variance over `axes`, or else of each channel."""
    axes = (0, *range(2, x.rank)) if axes is None else axes
    mean = ops.reduce_mean(x, axes=axes)
    # The variance's derivative by the mean is 0, and saying so saves the gradient a pass over x.
    centred = x - ops.stop_gradient(mean)
    return mean, ops.reduce_mean(centred * centred, axes=axes)


def standardized(x: Value, mean: Value, variance: Value, eps: float) -> Value:
    return (x - mean) * (1 / ops.sqrt(variance + eps))


def running_sums(layer: Layer, channels: int) -> list[Value]:
    """BatchNorm's three blobs: the decayed sums of means, of variances and of ones."""
    return [layer.blob((size,), learned=False) for size in (channels, channels, 1)]


def batch_normalized(
    layer: Layer, x: Value, sums: Sequence[Value], *, from_batch: bool, eps: float, fraction: float
) -> Value:
    """`x` standardized by the `running_sums`, or by its own statistics, which then enter those sums."""
    means, variances, weight = map(layer.current, sums)
    if not from_batch:
        share = ops.where(weight, 1 / weight, 0)
        mean, variance = (aligned(ops.stop_gradient(total * share), x) for total in (means, variances))
        return standardized(x, mean, variance, eps)
    mean, variance = moments(x)
    count = ops.as_value(prod(x.shape[:1] + x.shape[2:]))
    terms = mean.reshape(-1), variance.reshape(-1) * (count / ops.maximum(count - 1, 1)), 1
    for blob, term in zip(sums, terms, strict=True):
        layer.update(blob, layer.current(blob) * fraction + term)
    return standardized(x, mean, variance, eps)


@lowers("BatchNorm")
def batch_norm(layer: Layer, x: Value) -> Value:
    """Standardizes each channel."""
    param = layer.proto.batch_norm_param
    layer.check_rank(x, 1)
    maps = x.reshape(x.shape[0], 1) if x.rank == 1 else x
    stored = param.use_global_stats if param.HasField("use_global_stats") else not layer.training
    sums = running_sums(layer, maps.shape[1])
    y = batch_normalized(
        layer, maps, sums, from_batch=not stored, eps=param.eps, fraction=param.moving_average_fraction
    )
    return y.reshape(*x.shape)


@lowers("MVN")
def mean_variance_normalization(layer: Layer, x: Value) -> Value:
    """Standardizes each item, or each channel of each item."""
    param = layer.proto.mvn_param
    layer.check_rank(x, 2)
    maps = x.reshape(*x.shape, 1) if x.rank == 2 else x
    mean, variance = moments(maps, tuple(range(1 if param.across_channels else 2, maps.rank)))
    y = maps - mean
    if param.normalize_variance:
        # Caffe differentiates as if eps were part of the deviation, which also keeps flat maps finite.
        deviation = ops.stop_gradient(ops.sqrt(variance) + param.eps)
        y /= ops.with_gradient(deviation, variance / (2 * deviation))
    return y.reshape(*x.shape)


@lowers("LRN")
def local_response_normalization(layer: Layer, x: Value) -> Value:
    """Divides by the energy of neighbouring channels, or of neighbouring pixels."""
    param = layer.proto.lrn_param
    layer.check_rank(x, 4, 4)
    if param.local_size % 2 == 0:
        raise layer.error(f"needs an odd local_size, not {param.local_size}", "lrn_param.local_size")
    if param.norm_region == param.ACROSS_CHANNELS:
        return ops.lrn(x, size=param.local_size, alpha=param.alpha, beta=param.beta, bias=param.k)
    # Within a channel, Caffe ignores k.
    border = (param.local_size // 2,) * 2
    energy = ops.average_pool(padded(x * x, border, border), window=Window.of([param.local_size] * 2))
    return x * ops.power(energy * param.alpha + 1, exponent=-param.beta)


@lowers("Normalize")
def normalize(layer: Layer, x: Value) -> Value:
    """Scales each item, or each pixel, to a learned length (SSD)."""
    param = layer.proto.norm_param
    layer.check_rank(x, 2)
    filler = param.scale_filler if param.HasField("scale_filler") else 1.0
    length = layer.blob(() if param.channel_shared else x.shape[1:2], filler)
    energy = ops.reduce_sum(x * x, axes=tuple(range(1, x.rank if param.across_spatial else 2)))
    return x / ops.sqrt(energy + param.eps) * aligned(length, x)


@lowers("Softmax")
def softmax(layer: Layer, x: Value) -> Value:
    """Softmax along one axis."""
    return ops.softmax(x, axis=layer.axis("softmax_param.axis", x))
