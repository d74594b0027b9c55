"""Layers that rescale a blob by statistics: its own, or stored ones."""

from collections.abc import Sequence
from math import prod

from netc.graph import Value, Window, ops
from netc.graph.value import Operand
from netc.layers.caffe.arithmetic import aligned
from netc.layers.caffe.unit_length import unit_pixels
from netc.layers.layer import Layer
from netc.layers.registry import lowers


def moments(x: Value, axes: tuple[int, ...] | None = None) -> tuple[Value, Value]:
    """The mean and the biased variance over `axes`, or else of each channel."""
    axes = (0, *range(2, x.rank)) if axes is None else axes
    mean = ops.reduce_mean(x, axes=axes)
    # The variance's derivative by the mean is 0, and saying so saves the gradient a pass over x.
    centred = x - ops.stop_gradient(mean)
    return mean, ops.reduce_mean(centred * centred, axes=axes)


def standardized(x: Value, mean: Value, variance: Value, eps: float, under_root: bool = True) -> Value:
    return (x - mean) * (1 / (ops.sqrt(variance + eps) if under_root else ops.sqrt(variance) + eps))


def running_sums(layer: Layer, channels: int) -> list[Value]:
    """BatchNorm's three blobs: the decayed sums of means, of variances and of ones."""
    return [layer.blob((size,), learned=False) for size in (channels, channels, 1)]


def batch_normalized(
    layer: Layer, x: Value, sums: Sequence[Value], *, from_batch: bool, eps: float, fraction: float
) -> Value:
    """`x` standardized by the `running_sums`, or by its own statistics, which then enter those sums."""
    means, variances, weight = map(layer.current, sums)
    under_root = layer.proto.batch_norm_param.add_eps_before_sqrt
    if not from_batch:
        share = ops.where(weight, 1 / weight, 0)
        mean, variance = (aligned(ops.stop_gradient(total * share), x) for total in (means, variances))
        return standardized(x, mean, variance, eps, under_root)
    mean, variance = moments(x)
    count = ops.as_value(prod(x.shape[:1] + x.shape[2:]))
    unbiased = variance * (count / ops.maximum(count - 1, 1))
    terms = mean.reshape(-1), unbiased.reshape(-1), ops.as_value(1)
    for blob, term in zip(sums, terms, strict=True):
        layer.update(blob, layer.current(blob) * fraction + term)
    return standardized(x, mean, variance, eps, under_root)


def _with_moving_averages(
    layer: Layer, x: Value, averages: Sequence[Value], *, from_batch: bool, eps: float, fraction: Operand
) -> Value:
    """As `batch_normalized`, for the forks whose blobs are the mean and the biased variance themselves."""
    mean, variance = (aligned(ops.stop_gradient(layer.current(blob).reshape(-1)), x) for blob in averages)
    if from_batch:
        mean, variance = moments(x)
        for blob, new in zip(averages, (mean, variance), strict=True):
            new = new.reshape(*blob.shape)
            layer.update(blob, new + (layer.current(blob) - new) * fraction)
    return standardized(x, mean, variance, eps)


def _affine(x: Value, scale: Value, shift: Value) -> Value:
    return x * aligned(scale.reshape(-1), x) + aligned(shift.reshape(-1), x)


def _fused_batch_norm(layer: Layer, x: Value, from_batch: bool) -> Value:
    """NVCaffe's. Its version 0.15 has the scale and bias before the statistics, and later ones after."""
    param, shape = layer.proto.batch_norm_param, x.shape[1:2]

    def affine_blobs() -> list[Value]:
        scale = layer.blob(shape, param.scale_filler if param.HasField("scale_filler") else 1.0)
        return [scale, layer.blob(shape, param.bias_filler)]

    old = len(layer.stored) == 5 and layer.stored[4].size == 1 and not (shape == (1,) and param.scale_bias)
    first = affine_blobs() if old else []
    averages = [layer.blob(shape, learned=False) for _ in range(2)]
    layer.blob((1,), 1.0, learned=False)
    fraction: Operand = param.moving_average_fraction
    if from_batch:
        # The first two batches replace the averages.
        batches = layer.state(())
        layer.update(batches, batches + 1)
        fraction = (batches > 1) * fraction
    eps = param.eps if old else max(param.eps, 1e-5)
    y = _with_moving_averages(layer, x, averages, from_batch=from_batch, eps=eps, fraction=fraction)
    return _affine(y, *(first or affine_blobs()))


@lowers("BatchNorm")
def batch_norm(layer: Layer, x: Value) -> Value:
    """Standardizes each channel. NVCaffe's and Intel's, with five blobs, also scale and shift it."""
    param = layer.proto.batch_norm_param
    layer.check_rank(x, 1)
    maps = x.reshape(x.shape[0], 1) if x.rank == 1 else x
    from_batch = not param.use_global_stats if param.HasField("use_global_stats") else layer.training
    is_intels = any(map(param.HasField, ("filler", "use_weight_bias", "bias_term")))
    fused = param.scale_bias or param.HasField("scale_filler") or param.HasField("bias_filler")
    if (fused or len(layer.stored) == 5) and not is_intels:
        # NVCaffe always tests with its averages.
        return _fused_batch_norm(layer, maps, from_batch and layer.training).reshape(*x.shape)
    if param.update_global_stats and layer.trainable and layer.training and not from_batch:
        remedy = "Remove this field to keep them as they are, or set use_global_stats: false."
        cause = "uses its stored statistics, and netc cannot also update them"
        raise layer.error(cause, "batch_norm_param.update_global_stats", remedy)
    sums, fraction = running_sums(layer, maps.shape[1]), param.moving_average_fraction
    y = batch_normalized(layer, maps, sums, from_batch=from_batch, eps=param.eps, fraction=fraction)
    if is_intels and len(layer.stored) > 3:
        # Only its MKL engines scale and shift, which the weights tell.
        y *= aligned(layer.blob(maps.shape[1:2]), y)
        y = y + aligned(layer.blob(maps.shape[1:2]), y) if param.bias_term else y
    return y.reshape(*x.shape)


@lowers("BN")
def bn(layer: Layer, x: Value) -> Value:
    """Batch norm with scale and shift: SegNet's with two blobs, or PSPNet's with four."""
    param = layer.proto.bn_param
    layer.check_rank(x, 2)
    shape = 1, x.shape[1], 1, 1
    written = {descriptor.name for descriptor, _ in param.ListFields()}
    is_pspnets = len(layer.stored) == 4 or written - {"scale_filler", "shift_filler", "bn_mode"}
    if param.icnet if "icnet" in written else is_pspnets:
        affine = [
            layer.blob(shape, f, learned=not param.frozen) for f in (param.slope_filler, param.bias_filler)
        ]
        averages = [layer.blob(shape, first, learned=False) for first in (0.0, float(param.frozen))]
        from_batch = layer.training and not param.frozen
        x = _with_moving_averages(
            layer, x, averages, from_batch=from_batch, eps=param.eps, fraction=param.momentum
        )
    else:
        affine = [layer.blob(shape, filler) for filler in (param.scale_filler, param.shift_filler)]
        if param.bn_mode == param.LEARN:
            x = standardized(x, *moments(x), 1e-9)
    return _affine(x, *affine)


@lowers("MVN")
def mean_variance_normalization(layer: Layer, x: Value) -> Value:
    """Standardizes each item, or each channel of each item. The top has four axes at least."""
    param = layer.proto.mvn_param
    x = x.reshape(*x.shape, *(1,) * (4 - x.rank))
    mean, variance = moments(x, tuple(range(1 if param.across_channels else 2, x.rank)))
    y = x - mean
    if param.normalize_variance:
        # Caffe differentiates as if eps were part of the deviation, which also keeps flat maps finite.
        deviation = ops.stop_gradient(ops.sqrt(variance) + param.eps)
        y /= ops.with_gradient(deviation, variance / (2 * deviation))
    return y


@lowers("LRN")
def local_response_normalization(layer: Layer, x: Value) -> Value:
    """Divides by the energy of neighbouring channels, or of neighbouring pixels."""
    param = layer.proto.lrn_param
    layer.check_rank(x, 4, 4)
    if param.local_size % 2 == 0:
        raise layer.error(f"needs an odd local_size, not {param.local_size}", "lrn_param.local_size")
    if param.norm_region == param.ACROSS_CHANNELS:
        layer.check_size(ops.with_size(x.shape, 1, x.shape[1] + param.local_size))
        return ops.lrn(x, size=param.local_size, alpha=param.alpha, beta=param.beta, bias=param.k)
    # Within a channel, Caffe ignores k.
    border = (param.local_size // 2,) * 2
    layer.check_window(x, Window.of(border, before=border))
    energy = ops.average_pool(ops.padded(x * x, border, border), window=Window.of([param.local_size] * 2))
    return x * ops.power(energy * param.alpha + 1, exponent=-param.beta)


@lowers("Normalize")
def normalize(layer: Layer, x: Value) -> Value | list[Value]:
    """Scales each item, or each pixel, to a learned length (SSD). Without a blob, to 1 (face forks)."""
    param = layer.proto.norm_param
    layer.check_rank(x, 2)
    # SSD's nets always have a norm_param, so a bare layer that starts on a vector is the face forks'.
    fresh = layer.trainable and not (
        layer.proto.HasField("norm_param") or layer.stored or layer.lacks_weights
    )
    if layer.proto.HasField("normalize_param") or (fresh and prod(x.shape[2:]) == 1):
        return unit_pixels(layer, x)
    filler = param.scale_filler if param.HasField("scale_filler") else 1.0
    only_axes = {field.name for field, _ in param.ListFields()} <= {"across_spatial"}
    if not (only_axes and layer.lacks_weights):
        length = layer.blob(() if param.channel_shared else x.shape[1:2], filler)
    elif param.HasField("across_spatial") or prod(x.shape[2:]) == 1:
        length = ops.as_value(1)
    else:
        remedy = "Say which with norm_param { across_spatial: true } or false."
        raise layer.error(
            "has no settings and no blob: some forks scale each item, others each pixel", remedy=remedy
        )
    energy = ops.reduce_sum(x * x, axes=tuple(range(1, x.rank if param.across_spatial else 2)))
    return x / ops.sqrt(energy + param.eps) * aligned(length, x)


@lowers("Softmax")
def softmax(layer: Layer, x: Value) -> Value:
    """Softmax along one axis."""
    return ops.softmax(x, axis=layer.axis("softmax_param.axis", x))
