"""Cross mini-batch normalization (CmBN), which a cfg asks for with cbn=1 or batch_normalize=2."""

from math import prod

from netc.graph import Value, ops
from netc.layers.caffe.normalization import running_sums, standardized
from netc.layers.layer import Layer
from netc.layers.registry import lowers


@lowers("Darknet:CrossBatchNorm")
def cross_batch_norm(layer: Layer, x: Value) -> Value:
    """BatchNorm in TRAIN, by the statistics of an update's passes so far, which the input `pass` counts."""
    layer.check_rank(x, 4, 4)
    layer.static(*x.shape)
    param, axes, count = layer.proto.batch_norm_param, (0, 2, 3), prod((x.shape[0], *x.shape[2:]))
    share = 1 / layer.input("pass", ())

    def so_far(new: Value) -> Value:
        old = layer.state(new.shape)
        layer.update(old, average := old + (ops.stop_gradient(new) - old) * share)
        return average

    # Darknet divides the sum of squares by count - 1 (fast_v_cbn_kernel in blas_kernels.cu).
    own_mean = ops.reduce_mean(x, axes=axes)
    mean, square = so_far(own_mean), so_far(ops.reduce_sum(x * x, axes=axes) / max(count - 1, 1))
    variance = ops.maximum(square - mean * mean, 0)
    terms = mean.reshape(-1), variance.reshape(-1), ops.as_value(1)
    for blob, term in zip(running_sums(layer, x.shape[1]), terms, strict=True):
        layer.update(blob, layer.current(blob) * param.moving_average_fraction + term)

    # The gradient is plain batch norm's, as if this pass alone had given these statistics.
    own_variance = ops.reduce_mean((x - mean) * (x - mean), axes=axes)
    statistics = ops.with_gradient(mean, own_mean), ops.with_gradient(variance, own_variance)
    return standardized(x, *statistics, param.eps)
